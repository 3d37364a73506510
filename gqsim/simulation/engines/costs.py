"""What a unit of a model's time costs, by a uniformized kernel and by one that takes event after event.

Costs are counted in work, from the rates and from a short pilot on a fixed seed, so no choice depends on a clock.
The unit is one step of the basic uniformized kernel. `python benchmarks/choice.py` checks the choices that follow.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gqsim import _engine
from gqsim.model import Compiled, has_operations
from gqsim.simulation.engines.kernels import LINES, UNIFORMIZED
from gqsim.simulation.engines.moves import move_kernel, scheduled_streams
from gqsim.simulation.request import Request

STEP_COST, MOVE_COST, BRANCH_COST = 1.0, 1.6, 12.0
"""Of a basic step; of a step in the kernel of moves; and what is added if that is not plain."""

EVENT_COST, OPERATION_COST = 8.0, 18.0
"""Of an event where lengths tell all; and where customers are followed for patience, blocking or breakdowns."""

SPAN_COST, SPAN_COST_A_QUEUE = 30.0, 6.0
"""Of each change in a schedule, in the kernel of moves."""

FEWEST_STEPS, FEWEST_STEPS_A_LINK = 20_000, 20
"""A shorter run would not repay a pilot, or a table of moves."""

PILOT_SHARE, PILOT_STEPS, PILOT_STEPS_A_QUEUE = 1 / 400, 5_000, 20
"""Each half of a pilot covers the time of this share of the run's steps, or of so many steps if that is less."""


class Costs(NamedTuple):
    uniformized: float
    event_by_event: float


def can_race(request: Request) -> bool:
    """Whether cysrc/kernels/race can run it: a basic model with no observer, whose rates fit its whole ticks."""
    model = request.model
    is_observed = request.width > request.layout["measures"].stop or request.trace or request.records or request.window
    if is_observed or len(model) > _engine.MOST_RACING or not UNIFORMIZED.accepts(model):
        return False
    rates = np.append(model.service, model.transitions.outside_rate or model.service[0])
    return bool(rates.max() < _engine.WIDEST_RACE * rates.min())


def costs_of(request: Request, horizon: float | None) -> Costs:
    """For a request that one of the uniformized kernels can run."""
    links = request.model.transitions
    steps = links.total_rate * (horizon or np.inf) if links.total_rate else 0
    pilot_steps = min(PILOT_SHARE * steps, PILOT_STEPS + PILOT_STEPS_A_QUEUE * links.size)
    if UNIFORMIZED.accepts(request.model):
        return _basic_costs(request, steps, pilot_steps)
    if steps < max(FEWEST_STEPS, FEWEST_STEPS_A_LINK * len(links.rate)):
        return Costs(np.inf, EVENT_COST * links.total_rate)
    return _costs_with_moves(request, horizon, pilot_steps)


def _basic_costs(request: Request, steps: float, pilot_steps: float) -> Costs:
    links = request.model.transitions
    uniformized = STEP_COST * links.total_rate
    if EVENT_COST * links.outside_rate >= uniformized or steps < FEWEST_STEPS:
        return Costs(uniformized, uniformized)
    pilot = _engine.JumpKernel(links.wiring, request.rules, _lasting(request), np.random.SFC64(0), None)
    half, row = pilot_steps / links.total_rate, np.zeros(request.layout["measures"].stop)
    _advance(pilot, half, row)
    events = pilot.events
    _advance(pilot, 2 * half, row)
    return Costs(uniformized, EVENT_COST * max((pilot.events - events) / half, links.outside_rate))


def _costs_with_moves(request: Request, horizon: float | None, pilot_steps: float) -> Costs:
    model, links = request.model, request.model.transitions
    servers = np.where(np.isinf(model.servers), 1, np.minimum(model.servers, model.capacity))
    rate = links.outside_rate + model.service @ servers + (model.repair @ (model.failure > 0))
    pilot = move_kernel(request, np.random.SFC64(0), None, pilot_from=_lasting(request))
    half, row = pilot_steps / rate, np.zeros(request.layout["measures"].stop)
    _advance(pilot, half, row, 10 * pilot_steps)
    before = np.array([pilot.events, pilot.steps_drawn, pilot.steps_not_plain])
    start = pilot.now
    _advance(pilot, start + half, row, 20 * pilot_steps)
    counts = np.array([pilot.events, pilot.steps_drawn, pilot.steps_not_plain]) - before
    events, steps, branches = counts / ((pilot.now - start) or half)

    thinned, changes, share = _under_schedules(model, horizon)
    events = share * max(events, links.outside_rate)
    branches = events if request.flows else share * branches
    uniformized = MOVE_COST * (max(steps, rate) + thinned) + BRANCH_COST * branches
    uniformized += changes * (SPAN_COST + SPAN_COST_A_QUEUE * len(model))
    needs_rooms = has_operations(model) and not LINES.accepts(model)
    return Costs(uniformized, events * (OPERATION_COST if needs_rooms else EVENT_COST))


def _lasting(request: Request) -> np.ndarray:
    """The initial customers who circulate for good. A pilot starts with them alone, so it errs against uniformizing."""
    if not request.initial.any():
        return request.initial
    closed = request.model.transitions.closed()
    return request.initial * (closed & request.model.service[closed].all())


def _advance(kernel: _engine.Kernel, until: float, row: np.ndarray, most_events: float = np.inf) -> None:
    while kernel.now < until and kernel.events <= most_events:
        kernel.advance(until, row)


def _under_schedules(model: Compiled, horizon: float | None) -> tuple[float, float, float]:
    """Beside a pilot at steady rates: the rates of further steps and of changes, and the share of events to expect."""
    schedules = [schedule for _, _, schedule in scheduled_streams(model)]
    thinned, changes, share = 0.0, 0.0, 1.0
    for schedule in schedules:
        thinned += schedule.peak - schedule.mean if schedule.period else 0
    for schedule in {id(schedule): schedule for schedule in schedules}.values():
        changes += len(schedule.times) / (schedule.period or horizon or np.inf)
        mean = float(schedule.integral(horizon)) / horizon if horizon else schedule.mean
        share = min(share, mean / (schedule.mean if schedule.period else schedule.peak))
    return thinned, changes, share
