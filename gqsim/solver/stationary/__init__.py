"""The long-run distribution of a finite Markov chain, with every probability to about twelve digits."""

from gqsim.solver.stationary.classes import long_run_probabilities

__all__ = ["long_run_probabilities"]
