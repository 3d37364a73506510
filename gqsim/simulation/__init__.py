"""The simulated side: engines, run control and output statistics."""

from gqsim.simulation.run import Run
from gqsim.simulation.simulate import simulate

__all__ = ["Run", "simulate"]
