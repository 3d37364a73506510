"""The simulated side: engines, run control and output statistics."""

from gqsim.simulation.results.run import Run
from gqsim.simulation.simulate import simulate
from gqsim.simulation.sweep import Sweep, sweep
from gqsim.simulation.transient import Transient, transient

__all__ = ["Run", "Sweep", "Transient", "simulate", "sweep", "transient"]
