"""The long-run distribution of a finite Markov chain, with every probability to about twelve digits."""

from gqsim.solver.stationary.classes import long_run_probabilities
from gqsim.solver.stationary.iteration import NotConvergedError

__all__ = ["NotConvergedError", "long_run_probabilities"]
