"""The engines by name, and how "auto" chooses among them."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError, suggest
from gqsim.simulation.request import Request

ENGINES = ("auto", "markov", "event", "simpy")

BREAK_EVEN = 0.15
"""The share of uniformized steps that must be events for that to beat the event calendar."""


class Kernel(Protocol):
    """A network's state and its dynamics; cysrc/kernel.pyx has the contract."""

    now: float
    events: int
    arrivals: int
    exits: int
    kills: int

    def advance(self, until: float, row: np.ndarray) -> None: ...

    def lengths(self) -> np.ndarray: ...


def make_kernel(
    engine: str, request: Request, stream: np.random.SeedSequence, observer: _engine.Observer | None
) -> Kernel:
    bits = np.random.SFC64(stream)
    if engine == "simpy":
        from gqsim.simulation.twin import SimPyKernel

        return SimPyKernel(request.net, request.initial, np.random.Generator(bits), observer)
    kind = _engine.UniformizedKernel if engine == "markov" else _engine.EventKernel
    return kind(request.net._transitions.wiring, request.initial, bits, observer)


def choose_engine(engine: str, request: Request, horizon: float | None) -> str:
    if engine not in ENGINES:
        raise ModelError(f"There is no engine named {engine!r}. {suggest(engine, ENGINES)}")
    if engine == "markov" and request.trace:
        raise ModelError('The markov engine has no event times to trace. Use engine="event" or "auto".')
    if engine != "auto":
        return engine
    return "markov" if not request.trace and _uniformizing_pays(request, horizon) else "event"


def _uniformizing_pays(request: Request, horizon: float | None) -> bool:
    """Whether enough steps would be events, judged by a short pilot if the rates alone do not tell.

    The pilot starts empty, so it errs towards the event engine, which is never much slower.
    """
    transitions, n = request.net._transitions, len(request.net)
    steps = transitions.total_rate * (horizon or np.inf) if transitions.total_rate else 0
    if transitions.outside_rate >= BREAK_EVEN * transitions.total_rate or steps < 20_000:
        return True
    if transitions.outside_rate == 0:
        return False
    pilot = _engine.EventKernel(transitions.wiring, np.zeros(n, np.int64), np.random.SFC64(0), None)
    half = min(steps / 400, 5_000 + 20 * n) / transitions.total_rate
    row, events = np.zeros(4 * n), 0
    for until in (half, 2 * half):
        events = pilot.events
        while pilot.now < until:
            pilot.advance(until, row)
    return pilot.events - events >= BREAK_EVEN * transitions.total_rate * half
