"""The dynamics in plain SimPy: a lesson to read, and an oracle for the compiled engines.

It is written for clarity. An event costs time in proportion to the customers present.
"""

from gqsim.simulation.engines.twin.world import SimPyKernel

__all__ = ["SimPyKernel"]
