"""Reasons why a run's averages may be further from the steady state than their own spread suggests.

Each function looks for one reason, and gives a `Doubt` that says by how much, or None.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gqsim.estimate import Estimate
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.diagnosis import Diagnosis
from gqsim.simulation.statistics.traffic import Traffic

RATES = ("throughput", "kill_rate", "loss_rate", "abandon_rate", "miss_rate")
SHARES = ("load", "blocked", "downtime")

MARGIN = 2
"""A doubt is this many times the error that is expected, since that comes from a rough model of the cause."""

DRIFT_MEMORIES = 6
"""A length that drifts may go on so for this many memories. Near load 1 its slowest mode takes four, and a run
that is too short understates the memory too."""

STRAIGHT = 0.9
"""Slices that are this correlated lie close to a line, which shows nothing of where it will end."""

CYCLES = 2
"""Of a repeating trace that a run must measure, since a backlog from one cycle can carry into the next."""

UNSEEN = 4
"""What is expected fewer times than this may well not have happened at all: e ** -4 is 2%."""


@dataclass(frozen=True)
class Stretch:
    """The time that a run's averages cover."""

    start: float
    end: float
    replications: int = 1
    is_set_time: bool = False
    """Whether its schedules leave it no steady state to find."""

    @property
    def is_terminating(self) -> bool:
        """Replications with no warm-up estimate the average from the start to the horizon, and no steady state."""
        return self.is_set_time or (self.start == 0 and self.replications > 1)

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def observed(self) -> float:
        """Over all replications."""
        return self.duration * self.replications


@dataclass(frozen=True)
class Doubt:
    """Each array has an entry for each queue."""

    reason: str
    """A sentence for the run's notes, with {queues} in place of those concerned. Empty if the run is just too short."""
    below: Mapping[str, np.ndarray]
    """How far the truth may lie below the average, by measure."""
    above: Mapping[str, np.ndarray]
    time_share: np.ndarray
    """The share of time that the queue may spend in states that the run has missed."""
    lasting: bool = False
    """Whether running on is unlikely to remove it."""
    infinite: np.ndarray | None = None
    """Where the mean length is known to be infinite."""

    @classmethod
    def total(cls, reason: str, queues: np.ndarray) -> Doubt:
        """That the run says nothing about the steady state of these queues."""
        anything = dict.fromkeys(("mean_length", *SHARES, *RATES), np.where(queues, np.inf, 0.0))
        return cls(reason, anything, anything, queues.astype(float))


def short_run(traffic: Traffic, diagnosis: Diagnosis, stretch: Stretch) -> Doubt | None:
    """Some queues remember too much of the run: their slices are alike by chance, and they are still filling."""
    short, memory = ~diagnosis.long_enough, diagnosis.memory
    if stretch.is_terminating or not short.any():
        return None
    # What a queue gains is missing from all that are downstream, until it is full.
    drift = np.where(diagnosis.growing, 0.0, diagnosis.drift)
    customers, signals = traffic.carried(drift, diagnosis.growing, accuracy=0.05)
    missing = MARGIN * (np.abs(customers) + np.abs(signals))
    start_weight = np.exp(-quotient(np.full(len(short), stretch.end), 4 * memory, np.inf))
    if traffic.outlook.replays:  # then the start is part of what was asked for
        drift, missing, start_weight = (np.zeros(len(short)) for _ in range(3))

    length = DRIFT_MEMORIES * np.abs(drift) * memory + MARGIN * start_weight * traffic.length
    if stretch.replications == 1:
        # A correlated series has the error of one sample for each few memories.
        correlation = np.clip(diagnosis.correlation, 0, 0.99)
        remembered = np.maximum(4 * memory / stretch.duration, (1 + correlation) / (1 - correlation) / 32)
        length = length + MARGIN * diagnosis.spread * np.sqrt(np.minimum(remembered, 1))
        length = np.where((correlation > STRAIGHT) & (drift != 0), np.inf, length)
    length = np.where(short, length, 0.0) + missing * memory
    errors = {"mean_length": length}
    for name in RATES:
        poisson_noise = np.sqrt(traffic.averages.get(name, 0.0) * diagnosis.visits / stretch.observed)
        errors[name] = np.where(short, MARGIN * poisson_noise, 0.0) + missing + MARGIN * np.abs(drift)
    load = quotient(errors["throughput"], traffic.service_capacity)
    errors["load"] = load = load + np.where(short, MARGIN * start_weight * traffic.load, 0.0)
    errors["blocked"] = share = np.minimum(load + np.minimum(length / (1 + traffic.length), 1), 1)
    impatience = traffic.model.patience * traffic.model.can_abandon
    errors["abandon_rate"] += np.where(impatience > 0, length, 0.0) * impatience
    if traffic.outlook.detours.has_retry_loop:  # the rates of going round follow the number who do
        in_loop = traffic.outlook.detours.in_loop
        relative = quotient(in_loop(length), in_loop(traffic.length))
        for name, rate in traffic.going_round.items():
            errors[name] += np.where(rate > 0, relative, 0.0) * rate
    return Doubt("", errors, errors, share)


def customers_yet_to_leave(traffic: Traffic) -> Doubt | None:
    """Initial customers are still where none will be in the end, or are more than their closed part can keep."""
    outlook = traffic.outlook
    if outlook.replays or not outlook.initial.any() or outlook.links.fed.all():
        return None
    unfinished = outlook.passed_through & (traffic.length > 0)
    closed = outlook.closed_part >= 0
    if "capacity" in outlook.model.options and closed.any():
        part = outlook.closed_part[closed]
        population = np.bincount(part, traffic.length[closed])[part] * (1 - 1e-9)
        unfinished[closed] = (population > outlook.model.capacity[closed]) & outlook.detours.loses_for_good[closed]
    if not unfinished.any():
        return None
    reason = "Initial customers have yet to leave for good, so there is no steady state yet at {queues}."
    return Doubt.total(reason, outlook.downstream(unfinished) & outlook.occupied & ~outlook.links.fed)


def retries_without_end(traffic: Traffic, growing: np.ndarray) -> Doubt | None:
    """Where retries pile up, the rates at which customers go round rise for ever too."""
    outlook, loop = traffic.outlook, traffic.outlook.detours.retry_loop
    if not (storm := growing & (loop >= 0)).any():
        return None
    reason = "Retries pile up without bound, so the rates at {queues} are those of this run and no steady state."
    return replace(Doubt.total(reason, outlook.downstream(storm) & outlook.occupied), lasting=True)


def closed_parts_left_to_chance(traffic: Traffic, stretch: Stretch) -> Doubt | None:
    """Each replication shows only one of the ways in which the initial customers can end up."""
    outlook = traffic.outlook
    if not outlook.initial.any() or not outlook.undecided.any():
        return None
    share = np.where(outlook.undecided > 0, min(UNSEEN / stretch.replications, 1.0), 0.0)
    at_work = np.minimum(outlook.undecided + traffic.length, outlook.model.servers)
    rate = share * (at_work * outlook.model.service + traffic.departures)
    errors = {"load": share, "blocked": share, "mean_length": share * outlook.undecided, **dict.fromkeys(RATES, rate)}
    reason = (
        "Chance decides for good how many customers end up at {queues}, and a run shows one outcome. "
        "Give replications, a thousand or so."
    )
    return Doubt(reason, errors, errors, share, lasting=True)


def traces_not_yet_repeated(traffic: Traffic, stretch: Stretch) -> Doubt | None:
    """The part of a trace that has not been read could hold anything."""
    outlook = traffic.outlook
    unread = np.zeros(outlook.size, bool)
    for key, i, trace in outlook.traces:
        rate = _rate_of_draws(traffic, key, i, trace.typical)
        unread[i] |= rate * stretch.duration < CYCLES * len(trace.durations)
    if outlook.replays or not unread.any():
        return None
    unread &= outlook.occupied & ~outlook.passed_through
    reason = f"A repeating trace has not been through {CYCLES} whole cycles, so little is known of {{queues}}."
    return Doubt.total(reason, outlook.downstream(unread) & outlook.occupied)


def _rate_of_draws(traffic: Traffic, key: str, i: int, typical: float) -> float:
    """From the law of a keyword at queue i; infinite if the law has no effect."""
    model = traffic.model
    if key == "service" or (key == "patience" and model.can_abandon[i]):
        return traffic.departures[i]
    if key in ("failure", "repair") and model.can_break[i]:
        down = traffic.averages["downtime"][i]
        return (down if key == "repair" else 1 - down) / typical
    return np.inf if key in ("patience", "repair") else 1 / typical


def slow_trips_in_a_closed_part(traffic: Traffic, trip: np.ndarray, stretch: Stretch) -> Doubt | None:
    """Time that a fixed population spends on trips which the run saw few of is missing from all its other queues.

    `trip` is about how long one lasts from each queue, and zero where the run has seen enough.
    """
    outlook = traffic.outlook
    if not outlook.initial.any() or not (closed := outlook.closed_part >= 0).any():
        return None
    part = outlook.closed_part[closed]
    longest, share, away = (np.zeros(outlook.size) for _ in range(3))
    np.maximum.at(longest, part, trip[closed])
    share[closed] = np.minimum(UNSEEN * longest[part] / stretch.observed, 1)
    away[closed] = np.bincount(part, np.where(trip > 0, traffic.length, 0.0)[closed])[part]

    # More customers may go on such trips, and those who were on one may come back.
    below = {"load": share * traffic.load, "mean_length": share * traffic.length}
    below |= dict.fromkeys(RATES, share * traffic.departures)
    at_work = np.minimum(away, outlook.model.servers)
    above = {"load": share * at_work / outlook.model.servers, "mean_length": share * away}
    above |= dict.fromkeys(RATES, share * at_work * outlook.model.service)
    return Doubt("", below, above, share)


def start_left_in(traffic: Traffic, diagnosis: Diagnosis, sampled: Mapping[str, Estimate]) -> Doubt | None:
    """The warm-up that the user gave has left in a stretch that is unlike the rest, by more than `chance`."""
    errors = {}
    for name in sampled.keys() & diagnosis.start_bias.keys():
        bias = diagnosis.start_bias[name]
        errors[name] = np.where(MARGIN * np.abs(bias) > sampled[name].stderr, MARGIN * bias, 0.0)
    if not errors:
        return None
    errors["mean_length"][diagnosis.growing] = 0
    below = {name: np.maximum(error, 0) for name, error in errors.items()}
    above = {name: np.maximum(-error, 0) for name, error in errors.items()}
    share = np.minimum(quotient(np.abs(errors["mean_length"]), traffic.length), 1)
    reason = "The start still shows at {queues} after the warm-up that was given. Give a longer one, or leave it out."
    return Doubt(reason, below, above, share)
