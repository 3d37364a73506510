"""The exact steady state of any network with exponential or phase-type times, from its Markov chain."""

from gqsim.solver.chain.method import CHAIN, solve_chain

__all__ = ["CHAIN", "solve_chain"]
