"""How long to run: to a horizon, or until the estimates are precise; once, or in replications."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.replication import Ending, Replication
from gqsim.simulation.parallel import Pool, Share, blocks
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import Ensemble
from gqsim.simulation.statistics.diagnosis import can_grow, diagnose
from gqsim.simulation.statistics.summary import Summary

FEWEST_EVENTS = 500_000
"""A run with no horizon is not judged before it has had these, or a quarter of its budget."""

WANDERING = 0.7
"""A queue whose slices are this correlated when the budget ends cannot be told from a critical one."""

Outcome = tuple[Summary, list[Ending]]


def slice_count(request: Request, horizon: float = np.inf) -> int:
    """64, but fewer where rows are so wide that memory matters, or there is next to nothing to put in them."""
    rate = request.net.compiled.transitions.total_rate
    if rate < 500 / horizon:
        return 8
    if request.width > 2**19 or rate < 1000 / horizon:
        return 16
    return 32 if request.width > 2**18 else 64


def replicate(
    request: Request, choice: Choice, seed: int, which: range, start: float, end: float, count: int, report: Share
) -> list[tuple[np.ndarray, Ending]]:
    """The slices and the ending of each of these replications."""
    results: list[tuple[np.ndarray, Ending]] = []
    for k in which:
        stream = np.random.SeedSequence(seed, spawn_key=(k,))
        replication = Replication(
            choice, request, stream, lambda time, _: report((len(results) + time / end) / len(which))
        )
        results.append((replication.slices(start, end, count), replication.ending()))
    return results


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
            return Summary.of_one(self.request, slices, self.warmup, horizon), [ending]

        ensemble, endings = Ensemble(self.request.ratios), []
        with closing(self.pool.map(replicate, tasks)) as parts:
            for slices, ending in chain.from_iterable(parts):
                ensemble.add(slices)
                endings.append(ending)
        span = (horizon - start) / count
        found = diagnose(ensemble.mean_slices(), self.request.net, span, self.warmup, replications)
        start += found.cut * span
        return Summary(
            self.request, found, ensemble.averages(found.cut), start, (horizon - start) * replications
        ), endings

    def to_precision(self, precision: float, budget: int, replications: int) -> Outcome:
        if replications == 1:
            return self._extend(precision, budget, key=(0,))
        # A pilot on a stream of its own finds the horizon, so that none of the replications decides its own end.
        _, endings = self._extend(precision * replications**0.5, budget // (4 * replications), (0, 1))
        start, horizon, spent = self.warmup or 0.0, endings[0].time, endings[0].events
        while True:
            summary, endings = self.to_horizon(horizon, replications)
            events = sum(ending.events for ending in endings)
            spent += events
            stretch = min(
                max(2.0, 1.2 * min(summary.imprecision().max() / precision, 10) ** 2),
                0.9 * (budget - spent) / (events + 1),
            )
            if summary.meets(precision) or stretch < 1.5 or events == 0:
                return summary, endings
            horizon = start + (horizon - start) * stretch

    def _extend(self, precision: float, budget: int, key: tuple[int, ...]) -> Outcome:
        """Add slices until the estimates will do, merging pairs whenever the rows are full."""
        stream = np.random.SeedSequence(self.seed, spawn_key=key)
        replication = Replication(
            self.choice, self.request, stream, lambda _, events: self.pool.progress.update(events / budget)
        )
        kernel, start, count = replication.kernel, self.warmup or 0.0, slice_count(self.request)
        replication.skip_to(start)
        fewest, last = kernel.events + min(FEWEST_EVENTS, budget // 4), kernel.events + budget
        span = (fewest - kernel.events) / count / (self.request.net.compiled.transitions.total_rate or 1.0)
        span = max(span, start * 1e-9)
        rows, filled = np.zeros((2 * count, self.request.width)), 0
        growing_before, foreseen = np.zeros(len(self.request.net), bool), np.inf

        def summary() -> Summary:
            return Summary.of_one(self.request, rows[:filled] / span, self.warmup, start + filled * span)

        while True:
            events = kernel.events
            if not replication.fill(rows[filled], start + (filled + 1) * span, last if filled >= 8 else np.inf):
                break
            filled += 1
            if filled >= count and kernel.events + 2 * (kernel.events - events) > last:
                break
            if filled == 2 * count:
                rows[:count] = rows[::2] + rows[1::2]
                rows[count:], filled, span = 0, count, 2 * span
            if filled in (count, 3 * count // 2) and (kernel.events >= fewest or replication.is_still()):
                so_far = summary()
                # Stopping at the first narrow interval would favour those that are narrow by luck, so the check
                # before must have foreseen it. Growth too must show twice, lest a queue be only filling up.
                growing, time = so_far.diagnosis.growing, filled * span
                if time >= foreseen and so_far.meets(precision) and (growing <= growing_before).all():
                    return so_far, [replication.ending()]
                growing_before, foreseen = growing, time * min(so_far.imprecision().max() / precision, 10) ** 2

        final = summary()
        wandering = (final.diagnosis.correlation > WANDERING) & ~final.diagnosis.growing & can_grow(self.request.net)
        final.measures.mean[1, wandering], final.measures.high[1, wandering] = np.nan, np.inf
        return final, [replication.ending()]
