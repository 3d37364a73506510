"""How long to run: to a horizon, or until the estimates are precise; once, or in replications."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from gqsim.simulation.basins import with_other_basins
from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.deadlock import DeadlockError
from gqsim.simulation.engines.replication import Ending, Replication
from gqsim.simulation.parallel import Pool, Share, blocks
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import Ensemble
from gqsim.simulation.statistics.precision import imprecision, is_precise
from gqsim.simulation.statistics.summary import Summary

FEWEST_EVENTS = 500_000
"""A run with no horizon is not judged before it has had these, or a quarter of its budget."""

FEWEST_SLICES = 8
"""A run always fills these, whatever its budget."""

WORTH_TRYING = 0.1
"""The share of its budget that a run spends on doubts which the whole budget would probably not remove."""

FURTHEST_GUESS = 10
"""An interval more than this many times too wide says little about how long the run must be."""

TOWARDS_DEADLOCK = 4
"""Replications are made this many times longer, again and again, until all have deadlocked or the budget ends."""

Outcome = tuple[Summary, list[Ending]]


def slice_count(request: Request, horizon: float = np.inf) -> int:
    """64, but fewer where rows are so wide that memory matters, or there is next to nothing to put in them."""
    rate = request.model.transitions.total_rate
    if rate < 500 / horizon:
        return FEWEST_SLICES
    if request.width > 2**19 or rate < 1000 / horizon:
        return 16
    return 32 if request.width > 2**18 else 64


def replicate(
    request: Request, choice: Choice, seed: int, which: range, start: float, end: float, count: int, report: Share
) -> list[tuple[np.ndarray, Ending]]:
    """The slices and the ending of each of these replications. One that deadlocks ends there, with empty slices."""
    results: list[tuple[np.ndarray, Ending]] = []
    for k in which:
        stream = np.random.SeedSequence(seed, spawn_key=(k,))
        replication = Replication(
            choice, request, stream, lambda time, _: report((len(results) + time / end) / len(which))
        )
        try:
            slices = request.with_totals(replication.slices(start, end, count))
        except DeadlockError:
            slices = np.zeros((count, request.width))
        results.append((slices, replication.ending()))
    return results


def lengthening(summary: Summary, precision: float) -> float:
    """How many times as long the run must be to reach the precision."""
    return min(imprecision(summary).max() / precision, FURTHEST_GUESS) ** 2


def is_futile(summary: Summary, precision: float, longer: float) -> bool:
    """Whether all that is amiss would still be so in a run that many times `longer`."""
    if not summary.doubted.any():
        return False
    return bool((summary.out_of_reach(precision, longer) | is_precise(summary, precision)).all())


@dataclass
class Experiment:
    request: Request
    choice: Choice
    seed: int
    warmup: float | None
    pool: Pool

    def to_horizon(self, horizon: float, replications: int) -> Outcome:
        start, count = self.warmup or 0.0, slice_count(self.request, horizon * replications)
        size = max(min(replications // (8 * self.pool.width), 2**19 // (count * self.request.width)), 1)
        tasks = [
            (self.request, self.choice, self.seed, which, start, horizon, count) for which in blocks(replications, size)
        ]
        if replications == 1:
            ((slices, ending),) = replicate(*tasks[0], self.pool.progress.update)
            if ending.deadlock:
                return Summary.of_deadlock(self.request, [ending]), [ending]
            return self._probed(Summary.of_one(self.request, slices, self.warmup, horizon)), [ending]

        ensemble, endings = Ensemble(self.request.ratios, self.request.little_sums), []
        with closing(self.pool.map(replicate, tasks)) as parts:
            for slices, ending in chain.from_iterable(parts):
                ensemble.add(slices)
                endings.append(ending)
        if any(ending.deadlock for ending in endings):
            return Summary.of_deadlock(self.request, endings), endings
        return self._probed(Summary.of_many(self.request, ensemble, self.warmup, horizon)), endings

    def to_precision(self, precision: float, budget: int, replications: int) -> Outcome:
        if replications == 1:
            return self._extend(precision, budget, key=(0,))
        # A pilot on a stream of its own finds the horizon, so that none of the replications decides its own end.
        _, endings = self._extend(precision * replications**0.5, budget // (4 * replications), key=(0, 1))
        start, horizon, spent = self.warmup or 0.0, endings[0].time, endings[0].events
        if endings[0].deadlock:
            horizon = TOWARDS_DEADLOCK * max(start, horizon or 1 / (self.request.model.transitions.total_rate or 1))
        while True:
            summary, endings = self.to_horizon(horizon, replications)
            events = sum(ending.events for ending in endings)
            spent += events
            affordable = 0.9 * (budget - spent) / (events + 1)
            if summary.deadlock:
                if summary.deadlock.count == replications or affordable < TOWARDS_DEADLOCK or events == 0:
                    return summary, endings
                horizon *= TOWARDS_DEADLOCK
                continue
            if is_precise(summary, precision).all() or affordable < 1.5 or events == 0:
                return summary, endings
            if spent >= WORTH_TRYING * budget and is_futile(summary, precision, affordable):
                return summary, endings
            horizon = start + (horizon - start) * min(max(2.0, 1.2 * lengthening(summary, precision)), affordable)

    def _probed(self, summary: Summary) -> Summary:
        return with_other_basins(summary, self.choice, self.seed, lambda *_: None)

    def _extend(self, precision: float, budget: int, key: tuple[int, ...]) -> Outcome:
        """One run, made longer until its estimates will do."""
        stream = np.random.SeedSequence(self.seed, spawn_key=key)
        replication = Replication(
            self.choice, self.request, stream, lambda _, events: self.pool.progress.update(events / budget)
        )
        try:
            return self._until_precise(replication, precision, budget)
        except DeadlockError:
            endings = [replication.ending()]
            return Summary.of_deadlock(self.request, endings), endings

    def _until_precise(self, replication: Replication, precision: float, budget: int) -> Outcome:
        run = _GrowingRun(replication, self.warmup, budget)
        was_growing, foreseen = np.zeros(1, bool), np.inf
        while run.go_to_next_check():
            summary = run.summary()
            # Stopping at the first narrow interval would favour those that are narrow by luck. So the run must
            # also be as long as the previous check foresaw that it would need to be.
            is_long_enough, foreseen = run.duration >= foreseen, run.duration * lengthening(summary, precision)
            # Growth too must show twice, lest a queue be only filling up.
            growing = summary.diagnosis.growing
            is_growth_confirmed, was_growing = (growing <= was_growing).all(), growing
            seems_done = is_long_enough and is_precise(summary, precision).all()
            may_give_up = run.spent >= WORTH_TRYING and is_futile(summary, precision, 1 / run.spent)
            if replication.is_still() and (seems_done or not summary.traffic.departures.any()):
                return summary, [replication.ending()]
            if is_growth_confirmed and (seems_done or may_give_up):
                summary = self._probed(summary)
                is_hopeless = run.spent >= WORTH_TRYING and is_futile(summary, precision, 1 / run.spent)
                if is_hopeless or is_precise(summary, precision).all():
                    return summary, [replication.ending()]
        return self._probed(replace(run.summary(), budget_spent=True)), [replication.ending()]


class _GrowingRun:
    """A replication whose slices are merged in pairs whenever the rows are full, so that memory stays flat."""

    def __init__(self, replication: Replication, warmup: float | None, budget: int) -> None:
        self.replication, self.request, self.kernel = replication, replication.request, replication.kernel
        self.warmup, self.start, self.budget = warmup, warmup or 0.0, budget
        replication.skip_to(self.start)
        self.first_event, self.fewest_events = self.kernel.events, min(FEWEST_EVENTS, budget // 4)
        self.count = slice_count(self.request)
        self.span = self.fewest_events / self.count / (self.request.model.transitions.total_rate or 1.0)
        self.span = max(self.span, self.start * 1e-9)
        self.rows, self.filled = np.zeros((2 * self.count, self.request.width)), 0

    @property
    def duration(self) -> float:
        return self.filled * self.span

    @property
    def spent(self) -> float:
        """The share of the budget."""
        return (self.kernel.events - self.first_event) / self.budget

    def go_to_next_check(self) -> bool:
        """Run until half as long again, or a third. False if the budget ends first."""
        count, last_event = self.count, self.first_event + self.budget
        while True:
            before, until = self.kernel.events, self.start + (self.filled + 1) * self.span
            limit = last_event if self.filled >= FEWEST_SLICES else np.inf
            if not self.replication.fill(self.rows[self.filled], until, limit):
                return False
            self.filled += 1
            if self.filled >= count and self.kernel.events + 2 * (self.kernel.events - before) > last_event:
                return False
            if self.filled == 2 * count:
                self.rows[:count] = self.rows[::2] + self.rows[1::2]
                self.rows[count:], self.filled, self.span = 0, count, 2 * self.span
            has_had_enough = self.kernel.events - self.first_event >= self.fewest_events
            if self.filled in (count, 3 * count // 2) and (has_had_enough or self.replication.is_still()):
                return True

    def summary(self) -> Summary:
        slices = self.request.with_totals(self.rows[: self.filled] / self.span)
        return Summary.of_one(self.request, slices, self.warmup, self.start + self.duration)
