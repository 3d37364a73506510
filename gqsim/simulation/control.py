"""How long to run: to a horizon, or until the estimates are precise; once, or in replications."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from gqsim.simulation.basins import with_other_basins
from gqsim.simulation.budget import Budget
from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.deadlock import DeadlockError
from gqsim.simulation.engines.replication import Ending, Replication
from gqsim.simulation.engines.windows import WindowKeeper, window_width
from gqsim.simulation.growing_run import GrowingRun, slice_count
from gqsim.simulation.histograms import Histograms
from gqsim.simulation.parallel import Pool, Share, blocks
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import Ensemble
from gqsim.simulation.statistics.precision import imprecision, is_precise
from gqsim.simulation.statistics.summary import Summary
from gqsim.simulation.statistics.window_batches import WindowBatches, WindowEnsemble
from gqsim.simulation.timetable import FEWEST_SLICES, Slicing

FURTHEST_GUESS = 10
"""An interval more than this many times too wide says little about how long the run must be."""

TOWARDS_DEADLOCK = 4
"""Replications are made this many times longer, again and again, until all have deadlocked or the budget ends."""

Outcome = tuple[Summary, list[Ending]]


def replicate(
    request: Request, choice: Choice, seed: int, which: range, slicing: Slicing, report: Share
) -> list[tuple[np.ndarray, Ending]]:
    """The slices and the ending of each of these replications. One that deadlocks ends there, with empty slices."""
    results: list[tuple[np.ndarray, Ending]] = []

    def report_time(time: float, _: int) -> None:
        report((len(results) + time / slicing.horizon) / len(which))

    for k in which:
        windows = WindowKeeper.to_horizon(request, slicing) if request.window else None
        replication = Replication(choice, request, np.random.SeedSequence(seed, spawn_key=(k,)), report_time, windows)
        kept = slicing.count if choice.in_step else 0
        histograms = Histograms(request, slicing.longest_cut, kept) if request.sojourn else None
        try:
            slices = replication.slices(slicing, histograms)
        except DeadlockError:
            slices = np.zeros((slicing.count, request.slice_width))
        ending = replication.ending()
        ending.histograms = None if ending.deadlock else histograms
        if windows is not None and not ending.deadlock:
            replication.follow_those_present(slicing.end)
            ending.windows = windows.sums
        results.append((slices if histograms else request.with_totals(slices), ending))
    return results


def whole_slices(slicing: Slicing, slices: np.ndarray, ending: Ending) -> np.ndarray:
    """A replication's slices, with the bins of its histograms too if it kept those."""
    if ending.histograms is None or not len(ending.histograms.slices):
        return slices
    return slicing.per_unit_of_time(ending.histograms.slices.copy())


def summary_of_one(request: Request, slicing: Slicing, slices: np.ndarray, ending: Ending) -> Summary:
    """Of a single run to a horizon. It takes over the ending's windows and histograms."""
    if ending.deadlock:
        return Summary.of_deadlock(request, [ending])
    summary = Summary.of_one(request, slices, ending.histograms, slicing.warmup, slicing.end, slicing.start)
    ending.histograms = None
    if ending.windows is not None:
        kept = ending.windows.part(slice(_windows_cut(summary), None))
        summary.windows, ending.windows = WindowBatches.of_slices(kept), None
    return summary


def _windows_cut(summary: Summary) -> int:
    """Windows that follow a run through time leave out no warm-up."""
    return summary.diagnosis.cut if summary.request.timetable.is_folded_steady else 0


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
        count = slice_count(self.request, horizon * replications)
        return self.in_slices(Slicing.of(self.request.timetable, self.warmup, horizon, count), replications)

    def in_slices(
        self, slicing: Slicing, replications: int, watch: Callable[[np.ndarray], None] = lambda _: None
    ) -> Outcome:
        """`watch` sees the slices of each of several replications, in order, unless it deadlocked."""
        request = self.request
        sums = slicing.count * (request.width + window_width(request))
        size = max(min(replications // (8 * self.pool.width), 2**19 // sums), 1)
        tasks = [(request, self.choice, self.seed, which, slicing) for which in blocks(replications, size)]
        if replications == 1:
            ((slices, ending),) = replicate(*tasks[0], self.pool.progress.update)
            return self._probed(summary_of_one(request, slicing, slices, ending)), [ending]

        ensemble = Ensemble(request.ratios, request.little_sums, request.timetable.is_set_time)
        histograms = Histograms(request, slicing.longest_cut) if request.sojourn else None
        endings = []
        windows = WindowEnsemble(request, replications) if request.window else None
        with closing(self.pool.map(replicate, tasks)) as parts:
            for slices, ending in chain.from_iterable(parts):
                ensemble.add(slices)
                if not ending.deadlock:
                    watch(whole_slices(slicing, slices, ending))
                if windows is not None and ending.windows is not None:
                    windows.add(ending.windows)
                    ending.windows = None
                if histograms is not None and ending.histograms is not None:
                    histograms.sums += ending.histograms.sums
                    ending.histograms = None
                endings.append(ending)
        if any(ending.deadlock for ending in endings):
            return Summary.of_deadlock(request, endings), endings
        summary = Summary.of_many(request, ensemble, histograms, self.warmup, slicing.end, slicing.start)
        if windows is not None:
            summary.windows = windows.batches(_windows_cut(summary))
        return self._probed(summary), endings

    def to_precision(self, precision: float, budget: Budget, replications: int) -> Outcome:
        if replications == 1:
            return self._extend(precision, budget, budget.first, key=(0,))
        # A pilot on a stream of its own finds the horizon, so that none of the replications decides its own end.
        pilots_budget, ceiling = Budget(budget.first // (4 * replications)), budget.first / (replications + 1)
        _, endings = self._extend(precision * replications**0.5, pilots_budget, ceiling, key=(0, 1))
        start, horizon, spent = self.warmup or 0.0, endings[0].time, endings[0].events
        if endings[0].deadlock:
            horizon = TOWARDS_DEADLOCK * max(start, horizon or 1 / (self.request.model.transitions.total_rate or 1))
        timetable = self.request.timetable
        horizon = max(horizon, start + FEWEST_SLICES * timetable.period)
        while True:
            summary, endings = self.to_horizon(timetable.rounded_down(horizon), replications)
            events = sum(ending.events for ending in endings)
            spent += events
            if not summary.deadlock:
                budget.review(summary, precision, events, horizon * replications)
            affordable = 0.9 * (budget.events - spent) / (events + 1)
            if summary.deadlock:
                if summary.deadlock.count == replications or affordable < TOWARDS_DEADLOCK or events == 0:
                    return summary, endings
                horizon *= TOWARDS_DEADLOCK
                continue
            if is_precise(summary, precision).all() or affordable < 1.5 or events == 0:
                return summary, endings
            if budget.has_tried(spent) and is_futile(summary, precision, affordable):
                return summary, endings
            horizon = start + (horizon - start) * min(max(2.0, 1.2 * lengthening(summary, precision)), affordable)

    def _probed(self, summary: Summary) -> Summary:
        if summary.deadlock:
            return summary
        return with_other_basins(summary, self.choice, self.seed, lambda *_: None)

    def _extend(self, precision: float, budget: Budget, ceiling: float, key: tuple[int, ...]) -> Outcome:
        """One run, made longer until its estimates will do."""

        def report(_: float, events: int) -> None:
            self.pool.progress.update(events / budget.events)

        stream = np.random.SeedSequence(self.seed, spawn_key=key)
        run = GrowingRun(self.choice, self.request, stream, report, self.warmup, budget, ceiling)
        try:
            run.warm_up()
            return run.finish(self._until_precise(run, precision))
        except DeadlockError:
            endings = [run.replication.ending()]
            return Summary.of_deadlock(self.request, endings), endings

    def _until_precise(self, run: GrowingRun, precision: float) -> Summary:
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
            run.budget.review(summary, precision, run.work, run.duration)
            may_give_up = run.budget.has_tried(run.work) and is_futile(summary, precision, 1 / run.spent)
            if run.replication.is_still() and (seems_done or not summary.traffic.departures.any()):
                return summary
            if is_growth_confirmed and (seems_done or may_give_up):
                summary = self._probed(summary)
                is_hopeless = run.budget.has_tried(run.work) and is_futile(summary, precision, 1 / run.spent)
                if is_hopeless or is_precise(summary, precision).all():
                    return summary
            if is_growth_confirmed and run.budget.is_plainly_short(summary, precision, run.work):
                return self._probed(replace(summary, gave_up=True))
        return self._probed(replace(run.summary(), budget_spent=True))
