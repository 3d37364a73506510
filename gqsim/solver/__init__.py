"""The analytic side: `solve` and its exact methods, and what follows from the traffic equations."""

from gqsim.solver.batch import solve_loads
from gqsim.solver.equations import Equations
from gqsim.solver.fluctuations import Fluctuations
from gqsim.solver.means import ByClass
from gqsim.solver.methods import METHODS, solve
from gqsim.solver.product_form import gets_resets, has_product_form
from gqsim.solver.resets import refill_ratios
from gqsim.solver.sensitivity import Sensitivity, sensitivity
from gqsim.solver.solution import METHOD_LABELS, LengthLaw, Solution
from gqsim.solver.traffic import solve_traffic

__all__ = [
    "METHODS",
    "METHOD_LABELS",
    "ByClass",
    "Equations",
    "Fluctuations",
    "LengthLaw",
    "Sensitivity",
    "Solution",
    "gets_resets",
    "has_product_form",
    "refill_ratios",
    "sensitivity",
    "solve",
    "solve_loads",
    "solve_traffic",
]
