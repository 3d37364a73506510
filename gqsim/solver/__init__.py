"""The analytic side: the traffic equations and the product form that follows from them."""

from gqsim.solver.batch import solve_loads
from gqsim.solver.equations import Equations
from gqsim.solver.fluctuations import Fluctuations
from gqsim.solver.product_form import METHODS, gets_resets, has_product_form
from gqsim.solver.sensitivity import Sensitivity, sensitivity
from gqsim.solver.solution import Solution, solve

__all__ = [
    "METHODS",
    "Equations",
    "Fluctuations",
    "Sensitivity",
    "Solution",
    "gets_resets",
    "has_product_form",
    "sensitivity",
    "solve",
    "solve_loads",
]
