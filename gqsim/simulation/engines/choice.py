"""The engines by name, and how "auto" chooses among them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError, suggest
from gqsim.simulation import request as checks
from gqsim.simulation.engines.durations import durations_of
from gqsim.simulation.engines.rules import beyond_basic
from gqsim.simulation.request import Request

ENGINES = ("auto", "markov", "event", "simpy")

SMALL_CALENDAR = 1024
STEP_COST, JUMP_COST = 1.0, 8.0
"""The relative times of one uniformized step, and of one event without null steps."""


@dataclass(frozen=True)
class Choice:
    engine: str
    uniformized: bool = False


class Kernel(Protocol):
    """A network's state and its dynamics; cysrc/kernel.pyx has the contract."""

    now: float
    events: int
    arrivals: int
    exits: int
    kills: int
    losses: int

    def advance(self, until: float, row: np.ndarray) -> None: ...

    def advance_through(self, times: np.ndarray, lengths: np.ndarray) -> int: ...

    def lengths(self) -> np.ndarray: ...


def make_kernel(
    choice: Choice, request: Request, stream: np.random.SeedSequence, observer: _engine.Observer | None
) -> Kernel:
    net, bits = request.net, np.random.SFC64(stream)
    if choice.uniformized:
        return _engine.UniformizedKernel(net.compiled.transitions.wiring, None, request.initial, bits, observer)
    if choice.engine == "markov":
        return _engine.JumpKernel(net.compiled.transitions.wiring, request.rules, request.initial, bits, observer)
    if (choice.engine == "simpy" or request.follows_customers) and request.initial.sum(
        dtype=float
    ) > checks.MOST_CUSTOMERS:
        raise checks.too_many_customers(net, request.initial)
    rng = np.random.Generator(bits)
    if choice.engine == "simpy":
        from gqsim.simulation.engines.twin import SimPyKernel

        return SimPyKernel(net, request.initial, rng, observer)
    durations, streams, services = durations_of(net.compiled, rng)
    common = (
        net.compiled.transitions.wiring,
        request.rules,
        request.initial,
        bits,
        observer,
        durations,
        streams,
    )
    if request.follows_customers:
        return _engine.CustomerKernel(*common, services, checks.MOST_CUSTOMERS)
    return _engine.EventKernel(*common)


def choose_engine(engine: str, request: Request, horizon: float | None, cost: float | None = None) -> Choice:
    """`cost` is `cost_alone`, if that is known already."""
    if engine not in ENGINES:
        raise ModelError(f"There is no engine named {engine!r}. {suggest(engine, ENGINES)}")
    obstacle = _obstacle_to_markov(request)
    if engine == "markov" and obstacle:
        raise ModelError(f'The markov engine cannot run {obstacle}. Use engine="event" or "auto".')
    if engine in ("event", "simpy") or obstacle:
        return Choice("event" if engine == "auto" else engine)
    net = request.net
    if (
        not beyond_basic(net)
        and (cost or cost_alone(request, horizon)) >= STEP_COST * net.compiled.transitions.total_rate
    ):
        return Choice("markov", uniformized=True)
    # A calendar of a few queues is quicker than a search among several groups of rates.
    alike = net.service.max() <= 1.25 * net.service.min() and "servers" not in net.compiled.options
    return Choice("event" if engine == "auto" and len(net) <= SMALL_CALENDAR and not alike else "markov")


def _obstacle_to_markov(request: Request) -> str | None:
    net = request.net
    for option in ("trace", "sojourn", "records"):
        if getattr(request, option):
            return f"{option}=True, as it keeps only lengths"
    for key, laws in net.compiled.laws.items():
        i = next(iter(laws))
        return f"the {key} times of queue {net.compiled.names[i]!r}, which are {laws[i]!r}"
    return None


def cost_alone(request: Request, horizon: float | None) -> float:
    """Of a unit of time in a basic network, by the better of the two Markov kernels.

    If the rates alone do not tell which, a short pilot counts events. It starts empty, so it errs against
    uniformization, and the other kernel is never much slower.
    """
    links, n = request.net.compiled.transitions, len(request.net)
    uniformizing = STEP_COST * links.total_rate
    steps = links.total_rate * (horizon or np.inf) if links.total_rate else 0
    if JUMP_COST * links.outside_rate >= uniformizing or steps < 20_000:
        return uniformizing
    if links.outside_rate == 0:
        return uniformizing / 2
    pilot = make_kernel(Choice("markov"), Request(request.net, np.zeros(n, np.int64)), np.random.SeedSequence(0), None)
    half = min(steps / 400, 5_000 + 20 * n) / links.total_rate
    row, events = np.zeros(4 * n), 0
    for until in (half, 2 * half):
        events = pilot.events
        while pilot.now < until:
            pilot.advance(until, row)
    return min(uniformizing, JUMP_COST * max((pilot.events - events) / half, links.outside_rate))
