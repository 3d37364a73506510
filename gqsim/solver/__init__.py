"""The analytic side: the traffic equations and the product form that follows from them."""

from gqsim.solver.batch import solve_loads
from gqsim.solver.family import has_product_form
from gqsim.solver.sensitivity import Sensitivity, sensitivity
from gqsim.solver.solution import Solution, solve

__all__ = ["Sensitivity", "Solution", "has_product_form", "sensitivity", "solve", "solve_loads"]
