"""Ratios of sums by window: their errors from the batches, and the allowances for rare events and the run's doubts.

Arrays have the shape (windows, places).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim.estimate import Estimate, Values, t_quantile
from gqsim.model import largest_batch
from gqsim.simulation.engines.windows import (
    ABANDONED,
    KILLED,
    LOST,
    MOVED,
    PRESENT,
    SERVED,
    VISITS,
    WAIT,
    WindowSums,
)
from gqsim.simulation.statistics import little
from gqsim.simulation.statistics.averages import batch_means, quotient
from gqsim.simulation.statistics.summary import FEW_EVENTS, Summary
from gqsim.simulation.statistics.totals import by_queue

NO_STAFF = 1e-6
"""Servers present for less than this share of a window are the rounding of a shift's end."""

LEFT = (SERVED, KILLED, MOVED, ABANDONED)
ADMITTED = (*LEFT, PRESENT)

Term = Callable[[WindowSums], np.ndarray]
"""Picks or adds up some sums: (batches, windows, places)."""


@dataclass(frozen=True)
class Quotient:
    value: np.ndarray
    """NaN where there is nothing to divide by."""
    stderr: np.ndarray
    jump: np.ndarray
    """What one of the rare events that show in the batches adds, with its sign."""
    bottom: np.ndarray


def visits(fates: tuple[int, ...], kind: int = VISITS) -> Term:
    return lambda sums: sums.visits[..., fates, kind].sum(-1)


def time_covered(sums: WindowSums) -> np.ndarray:
    return np.broadcast_to(sums.time[..., None], sums.misses.shape)


class WindowRatios:
    def __init__(self, summary: Summary) -> None:
        assert summary.windows is not None
        self.summary, self.sums = summary, summary.windows
        self.request = summary.request.whole
        self.model, timetable = self.request.model, self.request.timetable
        self._summaries = [by_queue(summary), summary] if self.model.classes else [summary]
        self.dof = len(self.sums.batches.time) - 1
        self.is_steady = timetable.is_folded_steady
        self._shares_doubts = self.is_steady or summary.stretch.is_terminating
        self._of_the_run: dict[str, Estimate] = {}

    def of_the_run(self, read: Callable[[Summary], np.ndarray]) -> np.ndarray:
        """Something that the run as a whole has for each queue, and for each cell: (places,)."""
        return np.concatenate([read(summary) for summary in self._summaries])

    def total(self, term: Term) -> np.ndarray:
        return term(self.sums.total)[0]

    def quotient(self, top: Term, bottom: Term) -> Quotient:
        below = self.total(bottom)
        value = quotient(self.total(top), below, np.nan)
        if not self.dof:
            return Quotient(value, np.zeros(value.shape), np.zeros(value.shape), below)
        tops, bottoms = top(self.sums.batches), bottom(self.sums.batches)
        residuals = tops - quotient(tops.sum(0), bottoms.sum(0)) * bottoms
        spread = batch_means(residuals.reshape(len(tops), -1))
        scale = quotient(np.full(value.shape, float(len(tops))), bottoms.sum(0))
        stderr, jump = (scale * each.reshape(value.shape) for each in (spread.stderr, spread.jump))
        return Quotient(value, stderr / self.sums.share_kept**0.5, jump / self.sums.share_kept, below)

    def interval(self, found: Quotient, more: Values, less: Values, most: float = np.inf) -> Estimate:
        """`more` and `less` are what one rare event could add to the upper sum, and take from it."""
        each = quotient(np.ones(found.value.shape), found.bottom)
        rise, fall = np.maximum(more * each, found.jump), np.maximum(less * each, -found.jump)
        estimate = Estimate.of(found.value, found.stderr, max(self.dof, 1), rise, fall).within(0, most)
        return estimate.where(found.bottom > 0, self.unknown(most))

    def unknown(self, most: float) -> Estimate:
        return Estimate(*(np.full(self.unfinished.shape, part) for part in (np.nan, np.nan, 0.0, most)))

    def reported(self, found: Estimate) -> Estimate:
        return found if self.dof else found.without_interval()

    def _kernel_sum(self, total: str) -> Term:
        if total == "losses":
            return visits((LOST,))
        if total == "misses":
            return lambda sums: sums.misses
        if total not in self.request.kernel_sums:
            return lambda sums: np.zeros(sums.misses.shape)
        return lambda sums: sums.kernel_sums[:, :, self.request.kernel_sums.index(total)]

    def _staff(self, sums: WindowSums) -> np.ndarray:
        """The time for which the servers were present, as a share of the most that there are."""
        if "servers" not in self.model.schedules:
            return time_covered(sums)
        staff = self._kernel_sum("staff_time")(sums)
        return np.where(staff > NO_STAFF * time_covered(sums), staff, 0.0)

    @cached_property
    def unfinished(self) -> np.ndarray:
        """Those who had not left when the run stopped following them."""
        return self.total(visits((PRESENT,)))

    def share(self, top: Term, bottom: Term, is_open: np.ndarray, *, of_waits: bool = False) -> Estimate:
        """Of customers. Where it is not `is_open`, all share one fate."""
        found = self.quotient(top, bottom)
        rarer = np.minimum(found.value, 1 - found.value)
        one_more = self.burst(rarer, found.stderr, of_waits=of_waits) * (is_open | (rarer > 0).any(0))
        return self.interval(found, one_more, one_more, 1.0)

    def open_to_the_unfinished(self, share: Estimate, everyone: Term) -> Estimate:
        """They are not counted in a share, and could all come to be."""
        high = share.high + quotient(self.unfinished, self.total(everyone))
        return Estimate(share.mean, share.stderr, share.low, np.minimum(high, 1))

    def can_happen(self, name: str) -> np.ndarray:
        """The run may not say, where only initial customers pass."""
        return self._overall(name).high != 0

    def _overall(self, name: str) -> Estimate:
        if name not in self._of_the_run:
            self._of_the_run[name] = Estimate.joined([little.estimate_of(each, name) for each in self._summaries])
        return self._of_the_run[name]

    @cached_property
    def growing(self) -> np.ndarray:
        return self.of_the_run(lambda summary: summary.diagnosis.growing) & self.is_steady

    @cached_property
    def _largest_removal(self) -> np.ndarray:
        return self.of_the_run(lambda summary: summary.request.outlook.largest_removal)

    @cached_property
    def _longest(self) -> np.ndarray:
        """The mean length in the most crowded window."""
        return quotient(self.total(self._kernel_sum("length_time")), self.total(time_covered)).max(0)

    def _size_of_one(self, kind: int, squares: int, fates: tuple[int, ...]) -> np.ndarray:
        """A long stay or wait: the mean weighted by itself, in the window where that is longest.

        Whoever is held up overnight shows there, and the like may be yet to be seen in the window before.
        """
        seen = quotient(self.total(visits(fates, squares)), self.total(visits(fates, kind))).max(0)
        alone = self.of_the_run(lambda each: quotient(np.ones(len(each.traffic.length)), each.traffic.lone_rate))
        if kind == WAIT:  # for the first of the servers to finish
            alone = alone / self.model.servers
        found = np.maximum(seen, alone)
        return np.where(found > 0, found, self.request.timetable.window)

    def burst(self, amount: np.ndarray, stderr: np.ndarray, *, of_waits: bool = False) -> np.ndarray:
        """How many customers one rare event affects, where too few were seen for the spread to show it.

        A long wait is shared by all who come in a long spell of congestion, who are about the square of a burst.
        """
        size = np.minimum(self._crowding ** (2 if of_waits else 1), self._most_affected)
        return np.where(stderr >= FEW_EVENTS * amount, size, 1.0)

    @cached_property
    def _largest_batch(self) -> float:
        return float(largest_batch(self.model.arrival_batch).max()) if "arrival_batch" in self.model.options else 1.0

    @cached_property
    def _crowding(self) -> np.ndarray:
        """(1 + load) / (1 - load) batches, at the queue's highest load. A stoppage can hold up any number."""
        model = self.model
        if model.can_break.any() or "when_full=block" in model.features:
            return np.full(len(model), np.inf)
        load = quotient(self.total(self._kernel_sum("busy_time")), self.total(self._staff))
        # With nobody on duty the load is that of overrun, which says nothing of the other windows.
        highest = np.where(self._is_closed, 0.0, load).max(0)[model.queue_of]
        is_held_up = self._is_closed | np.roll(self._is_closed, 1, axis=0)
        return np.where(is_held_up, np.inf, self._largest_batch * quotient(1 + highest, 1 - highest, np.inf))

    @cached_property
    def _is_closed(self) -> np.ndarray:
        """Whether no server is on duty at any time in the window."""
        found, timetable = np.zeros(self.unfinished.shape, bool), self.request.timetable
        edges = np.arange(timetable.windows + 1) * timetable.window
        for place, schedule in self.model.schedules.get("servers", {}).items():
            found[:, place] = np.diff(schedule.integral(edges)) < NO_STAFF * timetable.window
        return found

    @cached_property
    def _most_affected(self) -> np.ndarray:
        """All who are there in one window, in as many periods as the queue remembers."""
        timetable = self.request.timetable
        come = self.total(visits((*ADMITTED, LOST))) * timetable.window
        there = come + self.total(self._kernel_sum("length_time"))
        there = self._largest_batch + quotient(there, self.total(time_covered))
        if not self.is_steady:
            return there
        return there * (1 + self.of_the_run(lambda summary: summary.diagnosis.memory) / timetable.period)

    def _doubted(self, found: Estimate, like: str) -> Estimate:
        """With all that the run's own interval allows for beyond its spread, and in proportion in a higher window."""
        if not (self._shares_doubts and self.dof):
            return found
        overall = self._overall(like)
        with np.errstate(invalid="ignore", over="ignore"):
            by_chance = np.nan_to_num(t_quantile(self.summary.averages.dof) * overall.stderr)
            below, above = (
                np.sqrt(np.maximum(np.nan_to_num(reach, posinf=np.inf) ** 2 - by_chance**2, 0))
                for reach in (overall.mean - overall.low, overall.high - overall.mean)
            )
            scale = np.fmax(quotient(found.mean, np.broadcast_to(overall.mean, found.mean.shape)), 1)
        found = found.widened(below * scale, above * scale).where(~np.isnan(found.mean), found)
        # Where the run has no finite mean, no window has one.
        is_unbounded = np.isinf(overall.high) & ~np.isfinite(overall.mean) & self.is_steady
        return found.where(~is_unbounded, self.unknown(np.inf)).where(~np.isinf(overall.mean), np.inf)

    def missed(self, share: Estimate, is_open: np.ndarray) -> Estimate:
        """A share of customers, allowing for the time in states that the run has missed."""
        missed = self.of_the_run(lambda summary: summary.missed_time) * (is_open & self._shares_doubts)
        return share.widened(missed, missed).within(0, 1).where(~np.isnan(share.mean), share)
