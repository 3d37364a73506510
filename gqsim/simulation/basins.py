"""Look for a second basin: a state that the network would also stay in, had it started elsewhere.

Queues that keep each other down with signals can settle with either side on top, and one run shows one of
them. So short probes start from other states, and are followed until they look like the run. A network with a
product form has one peak, and needs none.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.deadlock import DeadlockError
from gqsim.simulation.engines.replication import Replication, Report
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.doubts import RATES, UNSEEN, Doubt
from gqsim.simulation.statistics.summary import Summary
from gqsim.simulation.views import finest
from gqsim.solver import has_product_form

FULL = 20
"""Customers at a full queue, beyond twice what it would hold if no signal came."""

EACH_ALONE = 4
"""Up to this many competing queues are each filled alone. More are filled in halves."""

BAND = 4
"""Standard deviations within which a probe's lengths are like the run's, beyond one customer."""

PATIENCE = 1 / 16
"""The share of the run's time that a probe gets, beyond what it needs to drain."""

CHEAP = 100_000
"""Events that probes may take even if the run itself had fewer."""

REASON = (
    "Runs from other starts stay at other lengths of {queues}, so the network has more than one basin. "
    "The intervals span those that were found."
)
UNTRIED = "Signals keep some queues far down, and the run is too short to look for another basin of {queues}."

DEADLOCKED = "A run from a fuller start deadlocked, so this one shows no steady state of {queues}."


def contested_queues(request: Request) -> np.ndarray:
    """Those that could be in more than one basin."""
    model, outlook = request.model, request.outlook
    if not (model.options or model.laws) or outlook.replays or has_product_form(request.net.compiled):
        return np.zeros(len(model), bool)
    return outlook.competing & outlook.sustained


def with_other_basins(summary: Summary, choice: Choice, seed: int, report: Report) -> Summary:
    """The same summary, with whatever doubt the probes raise."""
    contested = contested_queues(summary.request)
    if summary.stretch.is_terminating or not contested.any():
        return summary
    probes = Probes(summary, contested)
    if not probes.are_affordable():
        if not probes.kept_down.any():
            return summary
        return replace(summary, other_basin=Doubt.total(UNTRIED, summary.request.outlook.downstream(probes.kept_down)))
    means = summary.request.series(summary.averages.mean)
    below, above = ({name: np.zeros(len(contested)) for name in means} for _ in range(2))
    time_share = 0.0
    for k, start in enumerate(probes.starts(np.random.default_rng(seed))):
        stream = np.random.SeedSequence(seed, spawn_key=(0, 2, k))
        try:
            weight, elsewhere = probes.follow(start, choice, stream, report)
        except DeadlockError:
            doubt = Doubt.total(DEADLOCKED, summary.request.outlook.downstream(contested))
            return replace(summary, other_basin=replace(doubt, lasting=True))
        time_share = max(time_share, weight)
        for name in elsewhere:
            # A quarter more, as the probe's own average is rough.
            gap = 1.25 * weight * (elsewhere[name] - means[name])
            below[name], above[name] = np.maximum(below[name], -gap), np.maximum(above[name], gap)
    if time_share == 0:
        return summary
    affected = summary.request.outlook.downstream(contested)
    below, above = ({name: np.where(affected, gap, 0.0) for name, gap in side.items()} for side in (below, above))
    return replace(summary, other_basin=Doubt(REASON, below, above, time_share * affected, lasting=time_share == 1))


class Probes:
    def __init__(self, summary: Summary, contested: np.ndarray) -> None:
        self.summary, self.contested, self.traffic = summary, contested, summary.traffic
        traffic, model, stretch = summary.traffic, summary.request.model, summary.stretch
        self.watched = contested & ~summary.diagnosis.growing
        self.event_rate = model.transitions.outside_rate + traffic.served.sum()
        self.most_events = max(self.event_rate * stretch.observed, CHEAP)

        length = np.where(self.watched, traffic.length, 0.0)
        unhindered = np.minimum(quotient(traffic.departures + traffic.lost, model.service), model.servers)
        self.kept_down = self.watched & (unhindered > FULL + 2 * length)
        rival = min(length.max(), self.most_events / (100 * contested.sum()))
        self.full = np.minimum(FULL + 2 * np.maximum(np.maximum(length, unhindered), rival), model.capacity)

    def are_affordable(self) -> bool:
        return self.watched.any() and 10 * self.full[self.contested].sum() <= self.most_events

    def starts(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """All the contested queues full, and then some of them. The other queues start as the run did."""
        queues = np.flatnonzero(self.contested)
        if len(queues) <= EACH_ALONE:
            choices = [queues == i for i in queues]
        else:
            share_killed = quotient(self.traffic.killed, self.traffic.departures)[queues]
            choices = [share_killed > np.median(share_killed), rng.random(len(queues)) < 0.5]
        for filled in [np.ones(len(queues), bool), *choices]:
            start = self.summary.request.initial.copy()
            start[queues] = np.where(filled, self.full[queues], 0)
            present = self.traffic.outlook.rivals.at_queue(start)  # classes share their queue's room
            start = np.where(present > self.traffic.model.capacity, self._share_of_room(start, present), start)
            yield start

    def _share_of_room(self, start: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Customers who were there at the run's start stay, since they may be a closed population."""
        initial, capacity = self.summary.request.initial, np.minimum(self.traffic.model.capacity, present)
        kept = np.where(self.contested, 0, initial)
        all_kept = self.traffic.outlook.rivals.at_queue(kept)
        return kept + ((start - kept) * quotient(capacity - all_kept, present - all_kept)).astype(np.int64)

    def follow(
        self, start: np.ndarray, choice: Choice, stream: np.random.SeedSequence, report: Report
    ) -> tuple[float, dict[str, np.ndarray]]:
        """The share of time that the network may spend where this start leads, and its averages there."""
        stretch, request = self.summary.stretch, self.summary.request.starting_from(start)
        judged = finest(request)
        draining = self._time_to_drain()
        limit = min(draining + PATIENCE * stretch.duration, self.most_events / self.event_rate)
        replication = Replication(choice, request, stream, report)
        timetable = self.summary.request.timetable  # only whole periods can be held against the run
        now, span, alike = 0.0, timetable.rounded_up(min(draining / 16, limit / 8)), 0
        limit = max(limit, 8 * timetable.period)
        away_until, elsewhere = 0.0, {}
        while alike < 2 and now < limit:
            row = np.zeros(request.width)
            replication.fill(row, now + span)
            now += span
            averages = judged.series_in(row / span)
            if self._is_like_the_run(averages["mean_length"]):
                alike += 1
            else:
                alike, away_until, elsewhere = 0, now, averages
                span = max(span, timetable.rounded_up(now / 4))
        if alike:
            # One more stay of that length is what the run may have missed.
            return min(UNSEEN * max(away_until - draining, 0.0) / stretch.observed, 1.0), elsewhere
        runs_away = judged.outlook.can_grow & (elsewhere["mean_length"] > 2 * self.full)
        elsewhere["mean_length"] = np.where(runs_away, np.inf, elsewhere["mean_length"])
        return 1.0, {name: elsewhere[name] for name in ("load", "mean_length", *RATES) if name in elsewhere}

    def _time_to_drain(self) -> float:
        """For full queues to come down to the run's lengths, with room to spare, if there is only one basin."""
        traffic, watched = self.traffic, self.watched
        spare = np.maximum(traffic.service_capacity - traffic.served, traffic.departures / (2 + traffic.length))
        each = np.maximum(quotient(self.full, spare), np.log(1 + self.full) * traffic.stay)
        return 4 * float((each * self.summary.diagnosis.visits)[watched].max())

    def _is_like_the_run(self, length: np.ndarray) -> bool:
        traffic = self.traffic
        deviation = np.maximum(traffic.waiting + np.sqrt(traffic.busy_servers), self.summary.diagnosis.spread)
        return bool((np.abs(length - traffic.length) <= 1 + BAND * deviation)[self.watched].all())
