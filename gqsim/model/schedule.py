"""`Schedule`: a rate or a number of servers that changes through time."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.values import (
    IN_A_UNIT,
    LARGEST_RATE,
    ByQueue,
    Given,
    as_float,
    ask_for_a_number,
    frozen,
    is_clock_time,
    is_dict,
    is_list,
    is_number,
    plain_array,
    show,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

KEYS = ("times", "values", "period")


class Schedule:
    """A rate, or a number of servers, that changes through time.

    Give one to a `Network` as its `arrival`, `negative_arrival` or `servers`. You can multiply or divide a schedule by
    a number, and add or subtract one. A model with a schedule has no exact solution; see docs/guide/schedules.md.

    Parameters
    ----------
    times : array_like
        The times at which the value changes. They start at 0, and rise.
    values : array_like
        `values[k]` holds from `times[k]` until the next time. The values are rates of a Poisson process, or whole
        numbers of servers, and may be zero.
    period : float, optional
        The time after which the schedule starts again. Without one, the last value holds for ever.

    Attributes
    ----------
    times, values : ndarray
        The two arguments, as read-only arrays.
    period : float or None
        The period.
    durations : ndarray
        How long each value holds. The last is infinite if there is no period.
    peak : float
        The largest value.
    mean : float
        The average over one period, or the last value if there is no period.

    Examples
    --------
    >>> import gqsim as gq
    >>> shifts = gq.Schedule([0, 8, 18], [1, 5, 2], period=24)
    >>> shifts.at([7.5, 8, 33])
    array([1., 5., 5.])
    >>> (2 * shifts + 1).values
    array([ 3., 11.,  5.])
    """

    def __init__(self, times: ArrayLike, values: ArrayLike, period: float | None = None) -> None:
        self.times, self.values = _numbers("times", times), _numbers("values", values)
        if len(self.times) != len(self.values):
            raise ModelError(
                f"The schedule has {len(self.times):,} times and {len(self.values):,} values. "
                "Give one value for each time: the one that holds from then on."
            )
        if self.times[0] != 0:
            raise ModelError(f"The schedule's first time is {self.times[0]:g}. Start it at 0, with a value for then.")
        falls = np.flatnonzero(np.diff(self.times) <= 0)
        if len(falls):
            before, after = self.times[falls[0] : falls[0] + 2]
            raise ModelError(f"The schedule's time {after:g} follows {before:g}. Give times that rise.")
        if period is not None and not (is_number(period) and self.times[-1] < as_float(period) <= LARGEST_RATE):
            remedy = f"Give a finite time above its last one, {self.times[-1]:g}, or none if it does not repeat."
            raise ModelError(
                f"The schedule's period is {show(period)}. {IN_A_UNIT if is_clock_time(period) else remedy}"
            )
        self.period = None if period is None else float(period)

    @property
    def durations(self) -> np.ndarray:
        """How long each value holds. The last is infinite if there is no period."""
        return np.diff(self.times, append=self.period or np.inf)

    @cached_property
    def peak(self) -> float:
        return float(self.values.max())

    @cached_property
    def mean(self) -> float:
        """In the long run: over one period, or else the last value."""
        return float(self.values @ self.durations / self.period if self.period else self.values[-1])

    def at(self, times: ArrayLike) -> np.ndarray:
        """Give the value that holds at each of some times.

        Parameters
        ----------
        times : float or array_like
            The times, which may lie beyond the first period.

        Returns
        -------
        ndarray
            The values, in the shape of `times`.
        """
        within = np.mod(times, self.period) if self.period else times
        return self.values[np.maximum(np.searchsorted(self.times, within, side="right") - 1, 0)]

    def integral(self, times: ArrayLike) -> np.ndarray:
        """Give the integral from time 0, which is the arrivals to expect, or the servers' time on duty.

        Parameters
        ----------
        times : float or array_like
            The times up to which to integrate.

        Returns
        -------
        ndarray
            The integrals, in the shape of `times`.
        """
        periods, within = np.divmod(times, self.period) if self.period else (0.0, np.asarray(times))
        k = np.maximum(np.searchsorted(self.times, within, side="right") - 1, 0)
        return periods * self.mean * (self.period or 0.0) + self._so_far[k] + self.values[k] * (within - self.times[k])

    @cached_property
    def _so_far(self) -> np.ndarray:
        """The integral at each of `times`."""
        return np.append(0.0, np.cumsum(self.values[:-1] * np.diff(self.times)))

    def to_dict(self) -> dict[str, object]:
        """As it stands in a model file."""
        period = {} if self.period is None else {"period": self.period}
        return {"times": self.times.tolist(), "values": self.values.tolist(), **period}

    def __mul__(self, factor: float) -> Schedule:
        return Schedule(self.times, self.values * factor, self.period) if is_number(factor) else NotImplemented

    def __truediv__(self, divisor: float) -> Schedule:
        return Schedule(self.times, self.values / divisor, self.period) if is_number(divisor) else NotImplemented

    def __add__(self, more: float) -> Schedule:
        return Schedule(self.times, self.values + more, self.period) if is_number(more) else NotImplemented

    def __sub__(self, fewer: float) -> Schedule:
        return self + -fewer if is_number(fewer) else NotImplemented

    __rmul__, __radd__ = __mul__, __add__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schedule):
            return NotImplemented
        same_steps = np.array_equal(self.times, other.times) and np.array_equal(self.values, other.values)
        return self.period == other.period and same_steps

    def __hash__(self) -> int:
        return hash((len(self.times), self.peak, self.period))

    def __repr__(self) -> str:
        period = "" if self.period is None else f", period {self.period:g}"
        return f"Schedule({len(self.values):,} values, {self.values.min():g} to {self.peak:g}{period})"


def _numbers(key: str, given: Given) -> np.ndarray:
    key = f"The schedule's {key}"
    if not is_list(given) or not len(given) or len(getattr(given, "shape", [0])) != 1:
        raise ModelError(f"{key} are {show(given)}. Give a list of numbers.")
    entries = plain_array(key, given) if hasattr(given, "shape") else given
    if not (isinstance(entries, np.ndarray) and entries.dtype.kind in "fiu"):
        for entry in entries:
            if not is_number(entry):
                raise ModelError(f"{key} include {show(entry)}. {ask_for_a_number(entry)}")
        entries = [as_float(entry) for entry in entries]
    numbers = np.array(entries, float) + 0.0
    good = (numbers >= 0) & (numbers <= LARGEST_RATE)
    if not good.all():
        raise ModelError(f"{key} include {numbers[good.argmin()]:g}. Give finite numbers, zero or more.")
    return frozen(numbers)


def is_schedule(value: object) -> bool:
    """Whether it is a `Schedule`, or the table that stands for one in a file."""
    if not is_dict(value) or isinstance(value, ByQueue):
        return isinstance(value, Schedule)
    return any(key in value and is_list(value[key]) for key in ("times", "values"))


def holds_a_schedule(given: Given) -> bool:
    """Whether an argument is a schedule, or has one for some queue."""
    entries = given.values() if is_dict(given) else given if isinstance(given, list | tuple) else ()
    return is_schedule(given) or any(map(is_schedule, entries))


def as_schedule(value: Schedule | Mapping[str, Given]) -> Schedule:
    if isinstance(value, Schedule):
        return value
    if not {"times", "values"} <= set(value) <= set(KEYS):
        given = ", ".join(map(str, value))
        raise ModelError(f"The schedule was given {given}. It takes times, values, and optionally period.")
    return Schedule(**value)
