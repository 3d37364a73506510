"""The dynamics in plain SimPy: a lesson to read, and an oracle for the compiled engines.

It is written for clarity. An event costs time in proportion to the customers present. Read it in this order:

    station     one queue: who is served, who gives up, and when the servers stop
    world       how customers go from queue to queue
    signals     whom a signal takes
    books       what is measured
    clock       times and durations
    kernel      the contract that every engine keeps
"""

from gqsim.simulation.engines.twin.kernel import SimPyKernel

__all__ = ["SimPyKernel"]
