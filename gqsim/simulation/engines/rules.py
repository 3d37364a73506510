"""A network's options, as the plain data that the kernels take."""

from __future__ import annotations

from gqsim import _engine
from gqsim.model import Network, kernel_rules
from gqsim.simulation.engines.durations import end_of_first_trace
from gqsim.solver import refill_ratios


def last_traced_arrival(net: Network) -> float:
    """When the first trace of arrivals, of either sign, runs out; infinite if none does."""
    return end_of_first_trace(net.compiled)


def rules_of(net: Network) -> _engine.Rules:
    return kernel_rules(net.compiled, refill_ratios(net))
