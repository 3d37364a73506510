"""What a unit of a model's time costs, by a uniformized kernel and by one that takes event after event.

Costs are counted in work, from the rates and from a short pilot on a fixed seed, so no choice depends on a clock.
The unit is one step of the basic uniformized kernel. `python benchmarks/choice.py` checks the choices that follow.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gqsim import _engine
from gqsim.model import Compiled, has_operations
from gqsim.simulation.engines.kernels import LINES, UNIFORMIZED
from gqsim.simulation.engines.labels import label_kernel, steps_of
from gqsim.simulation.engines.moves import move_kernel, scheduled_streams
from gqsim.simulation.request import Request

STEP_COST, MOVE_COST, BRANCH_COST = 1.0, 1.6, 12.0
"""Of a basic step; of a step in the kernel of moves; and what is added if that is not plain."""

FCFS_STEP_COST = 2.3
"""Of a step that follows customers. The sums of sojourns are left out, since they cost the same in any kernel."""

RACE_COST, EVENT_COST, OPERATION_COST = 6.0, 10.0, 25.0
"""Of an event in the race; in another kernel of lengths or lines; and where customers are followed through rooms."""

IF_HELD_UP = 1.5
"""An event in the kernel of lines costs so many times as much where servers are blocked or break down."""

CELLS_IN_CACHE, MOST_FOR_CELLS = 40_000, 1.5
"""How the cost of an event with classes grows with the number of places, as for `LINKS_IN_CACHE`."""

LABEL_STEP_COST, LABELS_IN_CACHE, MOST_FOR_LABELS = 3.0, 60_000, 2
"""Of a step in the kernel of labels, and how that grows with its table, as for `LINKS_IN_CACHE`."""

LONE_EVENT_COST = 5.5
"""In place of `EVENT_COST` at a lone queue. Each doubling of the queues adds one, until that is reached."""

LINKS_IN_CACHE, MOST_FOR_MISSES = 25_000, 3
"""A table of moves takes once more as long for every so many links, up to so many times."""

SPAN_COST, SPAN_COST_A_QUEUE = 30.0, 6.0
"""Of each change in a schedule, in the kernel of moves."""

FEWEST_STEPS, FEWEST_STEPS_A_LINK = 20_000, 20
"""A shorter run would not repay a pilot, or a table of moves."""

PILOT_SHARE, PILOT_STEPS, PILOT_STEPS_A_QUEUE = 1 / 400, 5_000, 20
"""Each half of a pilot covers the time of this share of the run's steps, or of so many steps if that is less."""

FILLING, MOST_DOUBLINGS = 1.2, 8
"""A pilot whose events come this many times faster than before is doubled, while it stays within its share."""

EVENTS_A_STEP = 10
"""Endless servers may give a pilot far more events than its rates foretell. Past so many times, it is cut short."""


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
    if UNIFORMIZED.accepts(request.model):
        return _basic_costs(request, steps)
    if steps < max(FEWEST_STEPS, FEWEST_STEPS_A_LINK * len(links.rate)):
        return Costs(np.inf, EVENT_COST * links.total_rate)
    if request.model.classes:
        return _costs_with_labels(request, steps)
    return _costs_with_moves(request, horizon, steps)


def _basic_costs(request: Request, steps: float) -> Costs:
    links = request.model.transitions
    uniformized = (FCFS_STEP_COST if request.sojourn else STEP_COST) * links.total_rate
    if steps < FEWEST_STEPS:
        return Costs(uniformized, uniformized)
    event_cost = RACE_COST if can_race(request) else _event_cost(request.model)
    if event_cost * links.outside_rate >= uniformized:
        return Costs(uniformized, uniformized)
    pilot = _engine.JumpKernel(links.wiring, request.rules, _lasting(request), np.random.SFC64(0), None)
    (events,) = _pilot_rates(pilot, ["events"], request, links.total_rate, steps)
    return Costs(uniformized, event_cost * max(events, links.outside_rate))


def _costs_with_labels(request: Request, run_steps: float) -> Costs:
    model, (_, tables, rate) = request.model, steps_of(request.model)
    pilot = label_kernel(request, np.random.SFC64(0), None, pilot_from=_lasting(request))
    (events,) = _pilot_rates(pilot, ["events"], request, rate, run_steps)
    event_cost = _event_cost(model) if LINES.accepts(model) else OPERATION_COST
    event_cost *= min(1 + len(model) / CELLS_IN_CACHE, MOST_FOR_CELLS)
    misses = min(1 + len(tables) / LABELS_IN_CACHE, MOST_FOR_LABELS)
    return Costs(misses * LABEL_STEP_COST * rate, event_cost * max(events, model.transitions.outside_rate))


def _costs_with_moves(request: Request, horizon: float | None, run_steps: float) -> Costs:
    model, links = request.model, request.model.transitions
    servers = np.where(np.isinf(model.servers), 1, np.minimum(model.servers, model.capacity))
    rate = links.outside_rate + model.service @ servers + (model.repair @ (model.failure > 0))
    pilot = move_kernel(request, np.random.SFC64(0), None, pilot_from=_lasting(request))
    counts = ["events", "steps_drawn", "steps_not_plain"]
    events, steps, branches = _pilot_rates(pilot, counts, request, rate, run_steps)

    thinned, changes, share = _under_schedules(model, horizon)
    events = share * max(events, links.outside_rate)
    branches = events if request.flows else share * branches
    misses = min(1 + len(links.rate) / LINKS_IN_CACHE, MOST_FOR_MISSES)
    uniformized = misses * MOVE_COST * (max(steps, rate) + thinned) + BRANCH_COST * branches
    uniformized += changes * (SPAN_COST + SPAN_COST_A_QUEUE * len(model))
    if has_operations(model) and not LINES.accepts(model):
        return Costs(uniformized, events * OPERATION_COST)
    is_held_up = not model.features.isdisjoint({"when_full=block", "failure"})
    return Costs(uniformized, events * _event_cost(model) * (IF_HELD_UP if is_held_up else 1))


def _event_cost(model: Compiled) -> float:
    return min(LONE_EVENT_COST + math.log2(len(model)), EVENT_COST)


def _lasting(request: Request) -> np.ndarray:
    """The initial customers who circulate for good. A pilot starts with them alone, so it errs against uniformizing."""
    if not request.initial.any():
        return request.initial
    closed = request.model.transitions.closed()
    if request.model.classes:  # the customers are in the cells
        closed[: request.model.queues.size] = False
    return request.initial * (closed & request.model.service[closed].all())


def _pilot_rates(pilot: _engine.Kernel, counts: list[str], request: Request, rate: float, steps: float) -> np.ndarray:
    """Of the kernel's `counts`, the first of which is its events, in the pilot's second half.

    `rate` is about that of the steps, and the whole run will have so many `steps`.
    """
    row = np.zeros(request.layout["measures"].stop)
    until = min(PILOT_SHARE * steps, PILOT_STEPS + PILOT_STEPS_A_QUEUE * len(request.model)) / rate
    before, rates = np.zeros(len(counts)), np.zeros(len(counts))
    for doublings in range(MOST_DOUBLINGS):
        start, most_events = pilot.now, EVENTS_A_STEP * until * rate
        while pilot.now < until and (pilot.events <= most_events or pilot.now == start):
            pilot.advance(until, row)
        after = np.array([getattr(pilot, count) for count in counts])
        earlier, rates, before = rates, (after - before) / (pilot.now - start), after
        if doublings and (rates[0] <= FILLING * earlier[0] or until * rate > PILOT_SHARE * steps):
            break
        until = 2 * pilot.now
    return rates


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
