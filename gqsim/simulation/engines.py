"""The engines by name, and how "auto" chooses among them."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError, suggest
from gqsim.simulation import request as checks
from gqsim.simulation.request import Request
from gqsim.simulation.rules import beyond_basic, samplers_of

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
    losses: int

    def advance(self, until: float, row: np.ndarray) -> None: ...

    def lengths(self) -> np.ndarray: ...


def make_kernel(
    engine: str, request: Request, stream: np.random.SeedSequence, observer: _engine.Observer | None
) -> Kernel:
    net, bits = request.net, np.random.SFC64(stream)
    if engine == "markov":
        return _engine.UniformizedKernel(net._transitions.wiring, None, request.initial, bits, observer)
    if (engine == "simpy" or request.follows_customers) and request.initial.sum(dtype=float) > checks.MOST_CUSTOMERS:
        raise checks.too_many_customers(net, request.initial)
    rng = np.random.Generator(bits)
    if engine == "simpy":
        from gqsim.simulation.twin import SimPyKernel

        return SimPyKernel(net, request.initial, rng, observer)
    samplers, streams, services = samplers_of(net, rng)
    common = (
        net._transitions.wiring,
        request.rules,
        request.initial,
        bits,
        observer,
        _engine.Durations(samplers),
        streams,
    )
    if request.follows_customers:
        return _engine.CustomerKernel(*common, services, checks.MOST_CUSTOMERS)
    return _engine.EventKernel(*common)


def choose_engine(engine: str, request: Request, horizon: float | None) -> str:
    if engine not in ENGINES:
        raise ModelError(f"There is no engine named {engine!r}. {suggest(engine, ENGINES)}")
    obstacle = _obstacle_to_markov(request)
    if engine == "markov" and obstacle:
        raise ModelError(f'The markov engine cannot run {obstacle}. Use engine="event" or "auto".')
    if engine != "auto":
        return engine
    return "markov" if not obstacle and _uniformizing_pays(request, horizon) else "event"


def _obstacle_to_markov(request: Request) -> str | None:
    net = request.net
    for option in ("trace", "sojourn", "records"):
        if getattr(request, option):
            return f"{option}=True, as it has no event times"
    for key, laws in net._laws.items():
        i = next(iter(laws))
        return f"the {key} times of queue {net._names[i]!r}, which are {laws[i]!r}"
    return next(iter(beyond_basic(net)), None)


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
    pilot = make_kernel("event", Request(request.net, np.zeros(n, np.int64)), np.random.SeedSequence(0), None)
    half = min(steps / 400, 5_000 + 20 * n) / transitions.total_rate
    row, events = np.zeros(4 * n), 0
    for until in (half, 2 * half):
        events = pilot.events
        while pilot.now < until:
            pilot.advance(until, row)
    return pilot.events - events >= BREAK_EVEN * transitions.total_rate * half
