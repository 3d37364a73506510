"""The engines by name, and how "auto" chooses among them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError, suggest
from gqsim.model import choose, customer_kernel
from gqsim.simulation import checks
from gqsim.simulation.engines.costs import FEWEST_STEPS, Costs, can_race, costs_of
from gqsim.simulation.engines.durations import durations_of
from gqsim.simulation.engines.kernels import CUSTOMERS, EVENT, FCFS, JUMP, MARKOV_CUSTOMERS, SIMPY, UNIFORMIZED
from gqsim.simulation.engines.labels import can_label, label_kernel
from gqsim.simulation.engines.lines import can_line_up, line_kernel
from gqsim.simulation.engines.moves import can_move, move_kernel
from gqsim.simulation.engines.streams import generators_from, with_sampled_times
from gqsim.simulation.request import Request
from gqsim.solver import refill_ratios

CANDIDATES = {
    "auto": (JUMP, EVENT, CUSTOMERS),
    "markov": (JUMP, FCFS, MARKOV_CUSTOMERS),
    "event": (EVENT, CUSTOMERS),
    "simpy": (SIMPY,),
}
"""For each engine, its kernels from the leanest to the most general."""

ENGINES = tuple(CANDIDATES)

OUTPUTS = ("trace", "sojourn", "records", "window")
"""What a request can ask for that some kernels cannot give."""

SMALL_CALENDAR, ALIKE = 1024, 1.25
"""A calendar of so few queues is quicker than a search among groups of rates, unless one group holds them all."""

TINY_CALENDAR = 16
"""One of so few is quicker even then, in a run that is long enough to repay its making."""


@dataclass(frozen=True)
class Choice:
    engine: str
    uniformized: bool = False
    """By one of the basic model's own kernels, or else by that of labels if there are classes and of moves if not."""
    in_step: bool = False
    """Whether each stream and each queue draws from its own generator, as `streams` explains."""


class Kernel(Protocol):
    """A network's state and its dynamics; cysrc/kernels/kernel.pxd has the contract."""

    now: float
    events: int
    arrivals: int
    exits: int
    kills: int
    losses: int
    abandons: int

    def advance(self, until: float, row: np.ndarray) -> None: ...

    def advance_through(self, times: np.ndarray, lengths: np.ndarray, loads: np.ndarray | None = None) -> int: ...

    def lengths(self) -> np.ndarray: ...


def make_kernel(
    choice: Choice, request: Request, stream: np.random.SeedSequence, observer: _engine.Observer | None
) -> Kernel:
    model, initial, bits = request.model, request.initial, np.random.SFC64(stream)
    if choice.uniformized and model.classes:
        return label_kernel(request, bits, observer)
    if choice.uniformized and not UNIFORMIZED.accepts(model):
        return move_kernel(request, bits, observer)
    if choice.uniformized and request.sojourn:
        _check_crowd(request)
        return _engine.FcfsKernel(
            model.transitions.wiring, request.rules, initial, bits, observer, checks.MOST_CUSTOMERS
        )
    if choice.uniformized and observer is None and len(model) <= _engine.MOST_PACKED:
        return _engine.PackedKernel(model.transitions.wiring, initial, bits)
    if choice.uniformized:
        return _engine.UniformizedKernel(model.transitions.wiring, None, initial, bits, observer)
    if choice.engine == "markov" and can_race(request):
        return _engine.RaceKernel(model.transitions.wiring, initial, bits)
    if choice.engine == "markov" and JUMP.accepts(model, _outputs(request)):
        return _engine.JumpKernel(model.transitions.wiring, request.rules, initial, bits, observer)
    follows_customers = choose(CANDIDATES[choice.engine], model, _outputs(request)) is not EVENT
    if follows_customers:
        _check_crowd(request)
    rng = np.random.Generator(bits)
    if choice.engine == "simpy":
        from gqsim.simulation.engines.twin import SimPyKernel

        return SimPyKernel(model, refill_ratios(request.net), initial, rng, observer)
    if choice.in_step:
        model = with_sampled_times(model, request.flows)
    durations, streams, laws = durations_of(model, rng, generators_from(stream) if choice.in_step else None)
    common = (model.transitions.wiring, request.rules, initial, bits, observer, durations, streams)
    if follows_customers and can_line_up(request, _outputs(request)):
        return line_kernel(model, laws, common, checks.MOST_CUSTOMERS)
    if follows_customers:
        return customer_kernel(model, laws, common, checks.MOST_CUSTOMERS)
    return _engine.EventKernel(*common)


def choose_engine(engine: str, request: Request, horizon: float | None, costs: Costs | None = None) -> Choice:
    """`costs` are the request's, if those are known already."""
    if engine not in ENGINES:
        raise ModelError(f"There is no engine named {engine!r}. {suggest(engine, ENGINES)}")
    model, outputs = request.model, _outputs(request)
    kernel = choose(CANDIDATES[engine], model, outputs)
    if kernel is SIMPY:
        return Choice("simpy")

    # A uniformized kernel may do the same job, and sooner.
    if engine != "event" and can_uniformize(request):
        costs = costs or costs_of(request, horizon)
        if costs.uniformized <= costs.event_by_event:
            return Choice("markov", uniformized=True)
    if kernel in (FCFS, MARKOV_CUSTOMERS):
        return Choice("markov")
    if kernel is not JUMP:
        return Choice("event")
    if can_race(request):
        return Choice("markov")
    one_group = model.service.max() <= ALIKE * model.service.min() and "servers" not in model.features
    is_long = horizon is None or model.transitions.outside_rate * horizon > FEWEST_STEPS
    calendar_is_quicker = len(model) <= (SMALL_CALENDAR if not one_group else TINY_CALENDAR if is_long else 0)
    if engine == "auto" and calendar_is_quicker and EVENT.accepts(model, outputs):
        return Choice("event")
    return Choice("markov")


def can_uniformize(request: Request) -> bool:
    model, outputs = request.model, _outputs(request)
    if model.classes:
        return can_label(request, outputs)
    if request.sojourn:
        return FCFS.accepts(model, outputs) and not (request.bins or request.pattern)
    return UNIFORMIZED.accepts(model, outputs) or can_move(request, outputs)


def _check_crowd(request: Request) -> None:
    if request.initial[: len(request.net)].sum(dtype=float) > checks.MOST_CUSTOMERS:
        raise checks.too_many_customers(request.net, request.initial)


def _outputs(request: Request) -> list[str]:
    return [output for output in OUTPUTS if getattr(request, output)]
