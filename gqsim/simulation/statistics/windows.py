"""Estimates by window. Each is a ratio of two sums, whose error is that of the residual in the batches.

Arrays have the shape (windows, places).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim.estimate import Estimate, Values, t_quantile
from gqsim.measures import MEASURES, magnitudes
from gqsim.model import largest_batch
from gqsim.simulation.engines.windows import (
    ABANDONED,
    KILLED,
    LOST,
    MOVED,
    PRESENT,
    SERVED,
    STAY,
    STAY_SQUARED,
    VISITS,
    WAIT,
    WAIT_SQUARED,
    WindowSums,
)
from gqsim.simulation.statistics import little
from gqsim.simulation.statistics.averages import batch_means, quotient
from gqsim.simulation.statistics.summary import FEW_EVENTS, Summary
from gqsim.simulation.statistics.totals import by_queue

PEAK_SLACK = 2.5
"""A window's interval need only be within this many times the precision, of the measure's peak over the windows. It
has a small part of the run's data, and is read against the others, as in a plot."""

NO_STAFF = 1e-6
"""Servers present for less than this share of a window are the rounding of a shift's end."""

SELDOM = 0.5
"""A window with fewer servers than this on average has none on duty for most of its time."""

LEFT = (SERVED, KILLED, MOVED, ABANDONED)
ADMITTED = (*LEFT, PRESENT)

FATES_COUNTED = {"prob_lost": (LOST,), "prob_abandon": (ABANDONED,), "prob_served": (SERVED,)}
TIMES = {
    "mean_response": (STAY, STAY_SQUARED, LEFT),
    "mean_wait": (WAIT, WAIT_SQUARED, LEFT),
    "sojourn_served": (STAY, STAY_SQUARED, (SERVED,)),
    "sojourn_killed": (STAY, STAY_SQUARED, (KILLED, MOVED)),
    "sojourn_abandoned": (STAY, STAY_SQUARED, (ABANDONED,)),
}
"""For each mean time: its sum, that of its squares, and the fates of the customers that it is about."""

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


def _time(sums: WindowSums) -> np.ndarray:
    return np.broadcast_to(sums.time[..., None], sums.misses.shape)


class WindowEstimates:
    def __init__(self, summary: Summary) -> None:
        assert summary.windows is not None
        self.summary, self.sums = summary, summary.windows
        self.request = summary.request.whole
        self.model, timetable = self.request.model, self.request.timetable
        self._summaries = [by_queue(summary), summary] if self.model.classes else [summary]
        self.dof = len(self.sums.batches.time) - 1
        self.is_steady = timetable.is_folded_steady
        self._shares_doubts = self.is_steady or summary.stretch.is_terminating
        self._found: dict[str, Estimate] = {}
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

    def measure(self, name: str) -> Estimate:
        if name not in self._found:
            if name in TIMES:
                found = self._mean_time(name)
            elif name in FATES_COUNTED:
                found = self._share_of_customers(name)
            else:
                found = self._average(name)
            self._found[name] = self.reported(found)
        return self._found[name]

    # Averages over time.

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
            return _time(sums)
        staff = self._kernel_sum("staff_time")(sums)
        return np.where(staff > NO_STAFF * _time(sums), staff, 0.0)

    def _average(self, name: str) -> Estimate:
        measure = MEASURES[name]
        assert measure.total is not None
        found = self.quotient(self._kernel_sum(measure.total), self._staff if name in little.OF_STAFF else _time)
        possible = self.can_happen(name) | (found.value > 0).any(0)
        is_share, window = measure.unit == "share", self.request.timetable.window
        if measure.unit == "rate":
            one_more = self.burst(found.value, found.stderr) if name != "throughput" else 1.0
            if name == "kill_rate":
                one_more = np.maximum(one_more, np.minimum(self._largest_removal, 1 + self._longest))
        elif name == "downtime":
            one_more = np.minimum(quotient(np.ones(len(self.model)), self.model.repair), window)
        else:
            spare = np.minimum(found.value, 1 - found.value) if is_share else found.value
            one_more = self.burst(spare, found.stderr) * np.minimum(self._size_of_one(STAY, STAY_SQUARED, LEFT), window)
            if is_share:
                one_more = np.minimum(one_more / self.model.servers, window)
        one_more = one_more * possible
        estimate = self.interval(
            found, one_more, 0.0 if measure.unit == "rate" else one_more, 1.0 if is_share else np.inf
        )
        return self._doubted(estimate, name).within(0, 1.0 if is_share else np.inf)

    # Customers, in the window in which they came.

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

    def _share_of_customers(self, name: str) -> Estimate:
        everyone = visits(ADMITTED if name == "prob_served" else (*ADMITTED, LOST))
        if name == "prob_served":
            can_fail = self.can_happen("kill_rate") | self.can_happen("abandon_rate")
            found = self.missed(self.share(visits((SERVED,)), everyone, can_fail), can_fail)
        else:
            found = self._doubted(self.share(visits(FATES_COUNTED[name]), everyone, self.can_happen(name)), name)
        if name == "prob_served" or (name == "prob_abandon" and self.model.can_abandon.any()):
            found = self.open_to_the_unfinished(found, everyone)
        return found.within(0, 1)

    def open_to_the_unfinished(self, share: Estimate, everyone: Term) -> Estimate:
        """They are not counted in a share, and could all come to be."""
        high = share.high + quotient(self.unfinished, self.total(everyone))
        return Estimate(share.mean, share.stderr, share.low, np.minimum(high, 1))

    def _mean_time(self, name: str) -> Estimate:
        kind, squares, fates = TIMES[name]
        found = self.quotient(visits(fates, kind), visits(fates))
        like = "mean_wait" if kind == WAIT else "mean_response"
        one_more = self._size_of_one(kind, squares, fates) * self.burst(found.value, found.stderr)
        one_more = one_more * (self.can_happen(like) | (found.value > 0).any(0))
        estimate = self.interval(found, one_more, np.nan_to_num(found.value))
        estimate = estimate.where(self.unfinished == 0, self.unknown(np.inf))
        if name == like:
            return self._doubted(estimate, name).within(0)
        return self._doubted(estimate, like).within(0).where(~self.growing, np.nan)

    # Rare events, and the run's doubts.

    def can_happen(self, name: str) -> np.ndarray:
        return self._overall(name).high > 0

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
        return quotient(self.total(self._kernel_sum("length_time")), self.total(_time)).max(0)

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
        there = self._largest_batch + quotient(come + self.total(self._kernel_sum("length_time")), self.total(_time))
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

    def imprecision(self) -> np.ndarray:
        """For each queue, or each cell if there are classes, on the scale of a run's precision."""
        size = len(self.summary.request.model)
        if not self.dof:
            return np.zeros(size)
        found = {name: self.measure(name)[:, -size:] for name in self.request.promised_measures}
        # Where a server is seldom present, as long after closing, shares of its time cannot be made precise.
        is_staffed = self.quotient(self._staff, _time).value[:, -size:] * self.model.servers[-size:] >= SELDOM
        found |= {name: found[name].where(is_staffed, 0.0) for name in found if name in little.OF_STAFF}
        peaks = {name: np.fmax.reduce(each.mean) for name, each in found.items()}
        sizes = magnitudes(peaks, classes=size // len(self.request.net))
        return np.max([each.reach.max(0) / sizes[name] for name, each in found.items()], axis=0) / PEAK_SLACK
