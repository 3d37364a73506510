"""Look for a second basin: a state that the network would also stay in, had it started elsewhere.

Queues that keep each other down with signals can settle with either side on top, and one run shows one of
them. Retries that waste work can keep themselves going once there are many. So short probes start from other
states, and are followed until they look like the run. A network with a product form has one peak, and needs none.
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
from gqsim.simulation.statistics.doubts import RATES, SHARES, UNSEEN, Doubt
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

TRIES = 10
"""A probe for a retry storm starts as if each customer made up to this many tries."""

STORM_EVENTS = 8
"""With retries a probe can have far more events than the run in the same time. It may take this many times as many."""

REASON = (
    "Runs from other starts stay at other lengths of {queues}, so the network has more than one basin. "
    "The intervals span those that were found."
)
UNTRIED = "Signals keep some queues far down, and the run is too short to look for another basin of {queues}."
STORM = (
    "Runs from other starts stay at other lengths of {queues}: a storm of retries can keep itself going. "
    "The intervals span calm and storm."
)
UNTRIED_STORM = "The run is too short to tell whether a storm of retries could keep itself going at {queues}."
DEADLOCKED = "A run from a fuller start deadlocked, so this one shows no steady state of {queues}."


def contested_queues(request: Request) -> np.ndarray:
    """Those that signals could keep in more than one basin."""
    model, outlook = request.model, request.outlook
    if not (model.options or model.laws) or outlook.replays or has_product_form(request.net.compiled):
        return np.zeros(len(model), bool)
    return outlook.competing & outlook.sustained


def with_other_basins(summary: Summary, choice: Choice, seed: int, report: Report) -> Summary:
    """The same summary, with whatever doubt the probes raise."""
    if summary.stretch.is_terminating:
        return summary
    outlook, kinds = summary.request.outlook, []
    if (contested := contested_queues(summary.request)).any():
        kinds.append(Probes(summary, contested))
    if (stormy := outlook.detours.may_storm & outlook.sustained).any() and not outlook.replays:
        kinds.append(StormProbes(summary, stormy))
    found = [doubt for probes in kinds if (doubt := probes.doubt(choice, seed, report))]
    return replace(summary, other_basin=max(found, key=lambda doubt: doubt.time_share.max())) if found else summary


class OutOfEventsError(Exception):
    """A probe has spent its events, and has shown nothing."""


class Probes:
    reason, untried = REASON, UNTRIED

    def __init__(self, summary: Summary, contested: np.ndarray) -> None:
        self.summary, self.contested, self.traffic = summary, contested, summary.traffic
        traffic, model, stretch = summary.traffic, summary.request.model, summary.stretch
        self.watched = contested & ~summary.diagnosis.growing
        self.event_rate = model.transitions.outside_rate + (traffic.served + traffic.abandoned).sum()
        self.most_events = max(self.event_rate * stretch.observed, CHEAP)

        length = np.where(self.watched, traffic.length, 0.0)
        unhindered = np.minimum(quotient(traffic.departures + traffic.lost, model.service), model.servers)
        self.kept_down = self.watched & (unhindered > FULL + 2 * length)
        rival = min(length.max(), self.most_events / (100 * contested.sum()))
        self.full = np.minimum(FULL + 2 * np.maximum(np.maximum(length, unhindered), rival), model.capacity)

    def doubt(self, choice: Choice, seed: int, report: Report) -> Doubt | None:
        downstream = self.traffic.outlook.downstream
        try:
            if self.are_affordable():
                return self._spanning_all_basins(choice, seed, report)
        except DeadlockError:
            return replace(Doubt.total(DEADLOCKED, downstream(self.contested)), lasting=True)
        except OutOfEventsError:
            pass
        return Doubt.total(self.untried, downstream(self.kept_down)) if self.kept_down.any() else None

    def _spanning_all_basins(self, choice: Choice, seed: int, report: Report) -> Doubt | None:
        means = self.traffic.averages
        below, above = ({name: np.zeros(len(self.contested)) for name in means} for _ in range(2))
        time_share = 0.0
        for k, start in enumerate(self.starts(np.random.default_rng(seed))):
            weight, elsewhere = self.follow(start, choice, np.random.SeedSequence(seed, spawn_key=(0, 2, k)), report)
            time_share = max(time_share, weight)
            for name in elsewhere:
                # A quarter more, as the probe's own average is rough.
                gap = 1.25 * weight * (elsewhere[name] - means[name])
                below[name], above[name] = np.maximum(below[name], -gap), np.maximum(above[name], gap)
        if time_share == 0:
            return None
        affected = self.traffic.outlook.downstream(self.contested)
        below, above = ({name: np.where(affected, gap, 0.0) for name, gap in side.items()} for side in (below, above))
        return Doubt(self.reason, below, above, time_share * affected, lasting=time_share == 1)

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
            yield self._start_with(np.where(filled, self.full[queues], 0))

    def _start_with(self, lengths: np.ndarray) -> np.ndarray:
        """At the contested queues."""
        start = self.summary.request.initial.copy()
        start[self.contested] = lengths
        present = self.traffic.outlook.rivals.at_queue(start)  # classes share their queue's room
        return np.where(present > self.traffic.model.capacity, self._share_of_room(start, present), start)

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
        now, span, alike = 0.0, timetable.rounded_up(min(draining / 16 or np.inf, limit / 8)), 0
        limit = max(limit, 8 * timetable.period)
        last_event = STORM_EVENTS * self.most_events if judged.outlook.detours.has_diversions else np.inf
        away_until = 0.0
        elsewhere: dict[str, np.ndarray] = {}
        while alike < 2 and now < limit and not self._has_run_away(elsewhere):
            row = np.zeros(request.width)
            if not replication.fill(row, now + span, last_event):
                break
            now += span
            averages = judged.series_in(row / span)
            if self._is_like_the_run(averages["mean_length"]):
                alike += 1
            else:
                alike, away_until, elsewhere = 0, now, averages
                span = max(span, timetable.rounded_up(now / 4))
        if alike and (alike == 2 or now >= limit):
            # One more stay of that length is what the run may have missed.
            return min(UNSEEN * max(away_until - draining, 0.0) / stretch.observed, 1.0), elsewhere
        if not elsewhere:
            raise OutOfEventsError
        return 1.0, self._other_basin(elsewhere, has_had_time=now >= draining)

    def _has_run_away(self, last: dict[str, np.ndarray]) -> bool:
        """Whether a probe with these `last` averages need be followed no further."""
        return False

    def _other_basin(self, last: dict[str, np.ndarray], *, has_had_time: bool) -> dict[str, np.ndarray]:
        """Its averages, from the `last` ones of a probe that has not come back."""
        runs_away = self.traffic.outlook.can_grow & (last["mean_length"] > 2 * self.full)
        found = {name: last[name] for name in (*SHARES, *RATES) if name in last}
        return found | {"mean_length": np.where(runs_away, np.inf, last["mean_length"])}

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


class StormProbes(Probes):
    """One starts with so many customers that none is served in time, and one with none."""

    reason, untried = STORM, UNTRIED_STORM

    def __init__(self, summary: Summary, contested: np.ndarray) -> None:
        super().__init__(summary, contested)
        traffic, model = self.traffic, self.traffic.model
        self.kept_down = self.watched
        # Even a light load has a storm if the line is long enough, so the servers' capacity sets its size.
        usual = np.maximum(traffic.departures + traffic.lost, np.nan_to_num(traffic.service_capacity, posinf=0))
        first_tries = np.where(contested & traffic.outlook.detours.diverts, usual, 0.0)
        retries = traffic.when_overrun(1 - 1 / TRIES).carried(first_tries, ~contested, accuracy=0.05)[0]
        self.tries = 1 + retries.max() / max(first_tries.max(), np.finfo(float).tiny)
        self.stay = np.where(contested, traffic.stay_unserved, 0.0)
        self.full = np.minimum(np.maximum(self.full, 2 * (usual + retries) * self.stay), model.capacity)

    def starts(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        yield self._start_with(self.full[self.contested])
        yield self._start_with(np.zeros(self.contested.sum()))

    def _time_to_drain(self) -> float:
        """Everyone in the loop must get through its slowest queue, unless they give up for good before."""
        traffic, customers = self.traffic, self.full[self.watched].sum()
        spare = np.maximum(traffic.service_capacity - traffic.served, traffic.departures / (2 + traffic.length))
        time = customers / max(spare[self.watched].min(), np.finfo(float).tiny ** 0.5)
        if (traffic.outlook.detours.retry_loop[self.watched] < 0).all():
            time = min(time, np.log(1 + customers) * self.tries * self.stay.sum())
        return 4 * max(time, self.stay.max(), np.finfo(float).tiny ** 0.5)

    def _has_run_away(self, last: dict[str, np.ndarray]) -> bool:
        in_a_loop = self.watched & (self.traffic.outlook.detours.retry_loop >= 0)
        return bool(last) and last["mean_length"][in_a_loop].sum() > 2 * self.full[in_a_loop].sum()

    def _other_basin(self, last: dict[str, np.ndarray], *, has_had_time: bool) -> dict[str, np.ndarray]:
        can_grow = self.traffic.outlook.can_grow & self.watched
        runs_away = last["mean_length"][can_grow].sum() > self.full[can_grow].sum()
        if not (runs_away or has_had_time):
            raise OutOfEventsError
        found = super()._other_basin(last, has_had_time=has_had_time)
        if runs_away:
            for name in found.keys() & {"mean_length", *RATES}:
                rises = (
                    can_grow if name == "mean_length" else self.contested & (found[name] > self.traffic.averages[name])
                )
                found[name] = np.where(rises, np.inf, found[name])
        return found
