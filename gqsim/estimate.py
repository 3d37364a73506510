"""`Estimate`: simulated values with their 95% confidence intervals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Real
from types import EllipsisType

import numpy as np
from numpy.typing import ArrayLike

from gqsim.tables import Columns, Table

PARTS = ("mean", "stderr", "low", "high")

Values = np.ndarray | float
_Axis = int | np.integer | slice | list[int] | np.ndarray | EllipsisType | None
Index = _Axis | tuple[_Axis, ...]

RARE_EVENTS = 2
"""Occurrences added to a limit beyond Student's. If none was seen that makes about 4 in all, and the exact
97.5% limit for the mean of a Poisson count of zero is 3.7."""

LOPSIDED = 2
"""An interval that reaches this many times further on one side is printed by its ends, and not with a ±."""

MOST_PLACES = 7
"""A reach whose second digit is further from the decimal point than this is printed with an exponent."""


@lru_cache(maxsize=256)
def t_quantile(dof: float, tail: float = 0.025) -> float:
    """The point beyond which Student's t with `dof` degrees of freedom has probability `tail`."""
    from scipy.special import stdtrit

    return -float(stdtrit(dof, tail))


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Table):
    """Simulated values, each with its 95% confidence interval.

    Every measure of a simulation is an estimate. It holds four arrays of one shape, which usually have an entry for
    each queue. Indexing an estimate indexes all four, and a format such as `f"{estimate[0]:.2f}"` writes one entry with
    its ±. To change its unit, multiply or divide it by a positive number. For other arithmetic, use the arrays.

    Attributes
    ----------
    mean : ndarray
        The estimated values.
    stderr : ndarray
        Their standard errors.
    low, high : ndarray
        The ends of the intervals. An interval need not be symmetric, since it allows for events that the run saw seldom
        or never. The ends are NaN where a single path cannot show its own error.
    reach : ndarray
        How far each interval goes from its mean, on its longer side.

    Examples
    --------
    >>> import gqsim as gq
    >>> load = gq.simulate(gq.Network(arrival=[1, 2], service=4), 1e6).load
    >>> load.mean.round(2)
    array([0.25, 0.5 ])
    >>> bool(load.low[1] < load.mean[1] < load.high[1])
    True
    """

    mean: np.ndarray
    stderr: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, mean: np.ndarray, stderr: np.ndarray, dof: float, rise: Values = 0.0, fall: Values = 0.0) -> Estimate:
        """Student's interval, widened for events that are too rare to show in the standard error.

        `rise` is what one more such event would add to the mean, and `fall` what one would take away. Where
        there were many they change nothing, and where there were few or none they give about the Poisson limits.
        """
        t = t_quantile(dof)
        below = t * np.hypot(stderr, fall) + RARE_EVENTS * fall
        above = t * np.hypot(stderr, rise) + RARE_EVENTS * rise
        return cls(mean, stderr, mean - below, mean + above)

    @classmethod
    def exact(cls, value: np.ndarray) -> Estimate:
        return cls(value, np.zeros_like(value), value, value)

    @classmethod
    def unknown(cls, size: int) -> Estimate:
        return cls(*np.full((len(PARTS), size), np.nan))

    @classmethod
    def stacked(cls, estimates: Sequence[Estimate]) -> Estimate:
        return cls(*(np.array([getattr(each, part) for each in estimates]) for part in PARTS))

    @classmethod
    def joined(cls, estimates: Sequence[Estimate]) -> Estimate:
        """All their entries, in one row."""
        return cls(*(np.concatenate([np.ravel(getattr(each, part)) for each in estimates]) for part in PARTS))

    @property
    def reach(self) -> np.ndarray:
        """How far each interval goes from its mean, on its longer side; zero where the mean is not finite."""
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(self.mean), np.maximum(self.high - self.mean, self.mean - self.low), 0.0)

    def widened(self, below: Values, above: Values) -> Estimate:
        """With room for a further, independent error of up to so much either way."""
        with np.errstate(invalid="ignore"):
            low = self.mean - np.hypot(self.mean - self.low, below)
            high = self.mean + np.hypot(self.high - self.mean, above)
        return Estimate(self.mean, self.stderr, low, high)

    def steepened(self, scale: Values) -> Estimate:
        """For a quantity like 1 / (1 - load), whose error grows with it, so that low estimates seem too exact.

        The upper limit is that of an interval for the reciprocal. It is infinite once the reach comes to `scale`.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            above = self.high - self.mean
            above = np.where(above > 0, above / np.maximum(1 - above / scale, 0), above)
        return Estimate(self.mean, self.stderr, self.low, np.where(np.isinf(self.high), np.inf, self.mean + above))

    def without_interval(self) -> Estimate:
        """For the figures of one path, whose error the path does not show."""
        return Estimate(self.mean, *(np.full(np.shape(self.mean), np.nan) for _ in PARTS[1:]))

    def within(self, least: Values, most: Values = np.inf) -> Estimate:
        """Cut to the values that the quantity can take."""
        mean, low, high = (np.minimum(np.maximum(part, least), most) for part in (self.mean, self.low, self.high))
        return Estimate(mean, self.stderr, low, high)

    def where(self, condition: np.ndarray, otherwise: Estimate | float) -> Estimate:
        """These entries where `condition` holds, and elsewhere another estimate's, or one value with no interval."""
        if not isinstance(otherwise, Estimate):
            value = np.full(np.shape(self.mean), otherwise)
            otherwise = Estimate(value, self.stderr, value, value)
        return Estimate(*(np.where(condition, getattr(self, part), getattr(otherwise, part)) for part in PARTS))

    def minus(self, other: Estimate) -> Estimate:
        """Subtract an independent estimate, such as that of a run with another seed.

        Each limit takes in the other's error on the opposite side. To measure a small difference between two networks,
        `gqsim.sweep` is sharper.

        Parameters
        ----------
        other : Estimate
            The estimate to subtract.

        Returns
        -------
        Estimate
            The difference, with its interval.
        """
        with np.errstate(invalid="ignore"):
            gap, stderr = self.mean - other.mean, np.hypot(self.stderr, other.stderr)
            moved = Estimate(gap, stderr, self.low - other.mean, self.high - other.mean)
            widened = moved.widened(other.high - other.mean, other.mean - other.low)
            return widened.where(np.isfinite(gap), Estimate(gap, stderr, self.low - other.high, self.high - other.low))

    def __getitem__(self, index: Index) -> Estimate:
        if isinstance(index, str):
            raise IndexError(f"An estimate is indexed by position, not by name. Give net.index({index!r}).")
        return Estimate(self.mean[index], self.stderr[index], self.low[index], self.high[index])

    def __mul__(self, factor: float) -> Estimate:
        """In another unit. Only a plain number will do, since the error of a product of estimates is not known."""
        if not isinstance(factor, Real):
            return NotImplemented
        if not 0 < float(factor) < np.inf:
            raise ValueError(f"The factor is {factor}. An estimate can be scaled only by a finite number above 0.")
        return Estimate(*(getattr(self, part) * float(factor) for part in PARTS))

    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a NumPy number on the left leaves the product to this class

    def __truediv__(self, divisor: float) -> Estimate:
        return self * (1 / float(divisor)) if isinstance(divisor, Real) else NotImplemented

    def reshape(self, *shape: int) -> Estimate:
        return Estimate(*(np.reshape(getattr(self, part), shape) for part in PARTS))

    def transposed(self) -> Estimate:
        return Estimate(*(getattr(self, part).T for part in PARTS))

    def contains(self, value: ArrayLike) -> np.ndarray:
        """Tell whether each interval holds a value.

        One 95% interval in twenty misses by chance. To test many values at once, use `compare`.

        Parameters
        ----------
        value : float or array_like
            One value for all the entries, or one for each.

        Returns
        -------
        ndarray of bool
            True where the value lies from `low` to `high`.
        """
        return np.less_equal(self.low, value) & np.less_equal(value, self.high)

    def __format__(self, spec: str) -> str:
        """One entry in a format for numbers: ".2f" gives "0.51 ± 0.01". The ± is the reach, so it never understates."""
        if not spec:
            return str(self)
        if np.size(self.mean) != 1:
            raise TypeError(
                f"The format {spec!r} is for one entry, and this estimate has the shape {np.shape(self.mean)}. "
                "Index it first, as in run.load[0]."
            )
        mean, reach = self.mean.item(), self.reach.item()
        if not np.isfinite(mean) or np.isnan(reach):
            return format(mean, spec)
        return f"{format(mean, spec).removesuffix('%')} ± {format(reach, spec).lstrip(' +')}"

    def title(self) -> str:
        return "Estimate with 95% interval" + (f", shape {self.mean.shape}" if np.ndim(self.mean) > 1 else "")

    def columns(self) -> Columns:
        return {part: np.ravel(getattr(self, part)) for part in PARTS}

    def shown_columns(self) -> Columns:
        if np.ndim(self.mean) < 2:
            return self.columns()
        return {"index": _Positions(self.mean.shape), **self.columns()}

    def named_columns(self, name: str) -> Columns:
        """Columns for a wider table: name, name_stderr, name_low, name_high."""
        return {name if part == "mean" else f"{name}_{part}": column for part, column in self.columns().items()}


class _Positions:
    """A table column that says where each entry of an array stands, as "[2, 0]"."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    def __len__(self) -> int:
        return int(np.prod(self.shape))

    def __getitem__(self, row: int) -> str:
        return str([int(k) for k in np.unravel_index(row, self.shape)])


class PlusMinus:
    """A table column that writes an estimate as "0.5074 ± 0.0012", only for the rows that are printed."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate.reshape(-1)

    @cached_property
    def _reach(self) -> np.ndarray:
        return self.estimate.reach

    def __len__(self) -> int:
        return len(self.estimate.mean)

    def __getitem__(self, row: int) -> str:
        mean, low, high = (float(part[row]) for part in (self.estimate.mean, self.estimate.low, self.estimate.high))
        reach = float(self._reach[row])
        if np.isnan(mean):
            return f"{low:.4g} or more" if low > 0 else "-"
        if np.isinf(mean) or np.isnan(reach) or reach <= 1e-12 * abs(mean):
            return f"{mean:.5g}"
        shorter = min(high - mean, mean - low)
        if reach > max(LOPSIDED * shorter, 0.01 * abs(mean)) or np.isinf(reach):
            digits = 3 if shorter == 0 or shorter > 0.01 * abs(mean) else 4
            return f"{mean:.{digits}g} ({low:.{digits}g} to {high:.{digits}g})"
        decimals = 1 - int(np.floor(np.log10(reach)))
        mean, reach = round(mean, decimals) + 0.0, round(reach, decimals)  # the sum turns -0.0 into 0.0
        if abs(decimals) <= MOST_PLACES:
            return f"{mean:.{max(decimals, 0)}f} ± {reach:.{max(decimals, 0)}f}"
        digits = int(np.floor(np.log10(abs(mean)))) + decimals if mean else 0
        return f"{mean:.{max(digits, 0)}e} ± {reach:.1e}"
