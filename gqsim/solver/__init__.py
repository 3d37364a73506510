"""The analytic side: the traffic equations and the product form that follows from them."""

from gqsim.solver.solution import Solution, solve

__all__ = ["Solution", "solve"]
