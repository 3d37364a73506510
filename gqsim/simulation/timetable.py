"""How a run's time is divided: into periods, slices and windows. docs/guide/schedules.md gives the rules."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import Compiled, Given, as_float, common_period, is_number, schedule_that_ends, show, whole_times
from gqsim.simulation.engines.durations import end_of_first_trace

FEWEST_SLICES = 8
"""A run always fills these, whatever its budget. With fewer periods there are no batch means, and no warm-up."""

MOST_WINDOWS, MOST_WITH_WAITS = 100_000, 10_000
"""Times the number of queues, and of classes at each; the second with `sojourn=True`. So many take 30 MB a slice."""

LAST_WINDOW = 2.0**40
"""Past so many windows from time 0, the clock's rounding is a five-hundredth of one."""


@dataclass(frozen=True)
class Timetable:
    period: float = 0.0
    """The run is measured in whole periods of this length; 0 if it is not."""
    no_steady_state: str = ""
    """If the run is about a set time: why, as the start of a sentence."""
    could_settle: bool = True
    """False if there is a steady state, and the run is too short to look for it."""
    window: float = 0.0
    """The length of one; 0 for none."""
    windows: int = 0
    """In a period, or in the whole run if there is none."""

    @property
    def is_set_time(self) -> bool:
        return bool(self.no_steady_state)

    @property
    def is_folded_steady(self) -> bool:
        """Whether the run seeks the steady state of schedules that repeat."""
        return bool(self.period) and not self.is_set_time

    def rounded_up(self, time: float) -> float:
        """To whole periods."""
        if not self.period:
            return time
        periods, fills = whole_times(time, self.period)
        return time if fills else (periods + 1) * self.period

    def rounded_down(self, time: float) -> float:
        if not self.period:
            return time
        periods, fills = whole_times(time, self.period)
        return time if fills else periods * self.period

    def periods_between(self, start: float, end: float) -> int:
        return round(end / self.period) - round(start / self.period)


@dataclass(frozen=True)
class Slicing:
    """The slices of a run to a horizon. They last `span` each, but the last goes on to `end`."""

    start: float
    span: float
    count: int
    end: float
    horizon: float
    """Any part of a period after `end` is simulated, and not measured."""
    warmup: float | None
    """As it was given; None if it is to be found."""

    @classmethod
    def of(cls, timetable: Timetable, warmup: float | None, horizon: float, count: int) -> Slicing:
        """Into `count` slices; or, since slices hold whole periods, into fewer than twice as many."""
        start, end = warmup or 0.0, timetable.rounded_down(horizon)
        if timetable.is_set_time:
            count = FEWEST_SLICES
        if not timetable.is_folded_steady:
            return cls(start, (end - start) / count, count, end, horizon, warmup)
        periods = timetable.periods_between(start, end)
        size = max(periods // count, 1)
        count, left_over = divmod(periods, size)
        if warmup is None:  # the warm-up will take the first slice in any case
            start = left_over * timetable.period
        return cls(start, size * timetable.period, count, end, horizon, warmup)

    @classmethod
    def even(cls, start: float, end: float, count: int) -> Slicing:
        """With no regard to periods."""
        return cls.of(Timetable(), start, end, count)

    @property
    def longest_cut(self) -> int:
        """The most slices that may be left out as a warm-up."""
        return self.count // 2 if self.warmup is None else 0

    def ends(self) -> list[float]:
        return [*(self.start + k * self.span for k in range(1, self.count)), self.end]

    def per_unit_of_time(self, rows: np.ndarray) -> np.ndarray:
        """From the slices' sums, in place. The mean of the rows is that of the whole time, even if the last is long."""
        last_span = self.end - self.start - (self.count - 1) * self.span
        if last_span <= self.span * (1 + 1e-9):
            rows /= self.span
            return rows
        means = rows.sum(0) / (self.end - self.start)
        rows[-1] *= self.span / last_span
        rows *= np.divide(means, rows.mean(0), out=np.zeros(len(means)), where=means > 0)
        return rows


def timetable_for(
    model: Compiled, horizon: float | None, warmup: float | None, window: Given, sojourn: bool
) -> tuple[Timetable, float | None]:
    """And the warm-up to use. The horizon and the warm-up have been checked."""
    timetable, period = Timetable(), common_period(model)
    if ending := schedule_that_ends(model):
        timetable = Timetable(no_steady_state=f"There is no steady state, since {ending} does not repeat")
        if horizon is None:
            raise ModelError(f"{timetable.no_steady_state}. Give a horizon, or give the schedule a period.")
    elif period and end_of_first_trace(model) == np.inf:
        timetable = _in_periods(period, horizon, warmup)
    if timetable.is_set_time or warmup is not None:
        warmup = timetable.rounded_up(warmup or 0.0)
    if window is not None:
        most = (MOST_WITH_WAITS if sojourn else MOST_WINDOWS) // len(model)
        timetable = _with_windows(timetable, period, horizon, window, most)
    return timetable, warmup


def _in_periods(period: float, horizon: float | None, warmup: float | None) -> Timetable:
    timetable = Timetable(period)
    if horizon is None:
        return timetable
    periods = timetable.periods_between(timetable.rounded_up(warmup or 0.0), timetable.rounded_down(horizon))
    if periods >= FEWEST_SLICES:
        return timetable
    covered = f"{periods} whole period{'s' * (periods > 1)}" if periods > 0 else "no whole period"
    reason = f"The run covers {covered} of {period:g}, and it takes {FEWEST_SLICES} or more to find the steady state"
    return Timetable(period if periods > 0 else 0.0, reason, could_settle=False)


def _with_windows(
    timetable: Timetable, period: float | None, horizon: float | None, given: Given, most: int
) -> Timetable:
    window = as_float(given) if is_number(given) else np.nan
    if not 1e-200 < window < 1e200:
        raise ModelError(f"window is {show(given)}. Give the length of one: a finite time above 0.")
    covered = timetable.period or horizon
    if covered is None:
        raise ModelError("Without schedules that repeat, window= follows a run from time 0. Give a horizon.")
    count, fills = whole_times(covered, window)
    if period and not whole_times(period, window)[1]:
        nearest = max(round(period / window), 1)
        raise ModelError(
            f"window is {window:.12g}, which does not divide the schedules' period of {period:.12g}. "
            f"Give one that does, such as {period:.12g} / {nearest}."
        )
    count += not fills
    if count > most:
        raise ModelError(
            f"window is {window:g}, which makes {float(count):,.9g} windows, and this run can have {most:,}. "
            "Give a longer window."
        )
    check_last_window(horizon or 0.0, window)
    return replace(timetable, window=window, windows=count)


def check_last_window(time: float, window: float) -> None:
    if time > LAST_WINDOW * window:
        raise ModelError(
            f"At time {time:g} the clock is too coarse for windows of {window:g}. "
            "Give a longer window, or a shorter horizon."
        )
