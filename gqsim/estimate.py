"""`Estimate`: simulated values with their 95% confidence intervals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from gqsim.tables import Columns, Table


@lru_cache(maxsize=256)
def t_quantile(dof: float, tail: float = 0.025) -> float:
    """The point beyond which Student's t with `dof` degrees of freedom has probability `tail`."""
    from scipy.special import stdtrit

    return -float(stdtrit(dof, tail))


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Table):
    """Four arrays of one shape. Indexing an estimate indexes all four."""

    mean: np.ndarray
    stderr: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, mean: np.ndarray, stderr: np.ndarray, dof: float, grain: Any = 0.0, most: Any = np.inf) -> Estimate:
        """Student's interval for a quantity between 0 and `most`.

        `grain` is what one more occurrence would add to the mean. Allowing for it changes nothing where
        there are many, and where there are few or none it gives about the exact Poisson upper limit.
        """
        reach = t_quantile(dof) * np.hypot(stderr, grain)
        mean = np.minimum(mean, most)
        return cls(mean, stderr, np.maximum(mean - reach, 0), np.minimum(mean + reach + 2 * grain, most))

    @classmethod
    def stacked(cls, estimates: Sequence[Estimate]) -> Estimate:
        return cls(
            *(np.array([getattr(each, part) for each in estimates]) for part in ("mean", "stderr", "low", "high"))
        )

    def __getitem__(self, index: Any) -> Estimate:
        return Estimate(self.mean[index], self.stderr[index], self.low[index], self.high[index])

    def reshape(self, *shape: int) -> Estimate:
        return Estimate(*(part.reshape(shape) for part in (self.mean, self.stderr, self.low, self.high)))

    def contains(self, value: Any) -> np.ndarray:
        """Whether each interval holds its entry of `value`."""
        return (self.low <= value) & (value <= self.high)

    def title(self) -> str:
        return "Estimate with 95% interval" + (f", shape {self.mean.shape}" if np.ndim(self.mean) > 1 else "")

    def columns(self) -> Columns:
        return {part: np.ravel(getattr(self, part)) for part in ("mean", "stderr", "low", "high")}

    def named_columns(self, name: str) -> Columns:
        """Columns for a wider table: name, name_stderr, name_low, name_high."""
        return {name if part == "mean" else f"{name}_{part}": column for part, column in self.columns().items()}


class PlusMinus:
    """A table column that writes an estimate as "0.5074 ± 0.0012", only for the rows that are printed."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate.reshape(-1)

    def __len__(self) -> int:
        return len(self.estimate.mean)

    def __getitem__(self, row: int) -> str:
        entry = self.estimate[row]
        if np.isnan(entry.mean):
            return f"{entry.low:.4g} or more" if entry.low > 0 else "-"
        if np.isinf(entry.mean):
            return "inf"
        if np.isinf(entry.high):
            return f"{entry.low:.4g} or more"
        reach = max(entry.high - entry.mean, entry.mean - entry.low)
        if reach <= 1e-12 * abs(entry.mean):
            return f"{entry.mean:.5g}"
        decimals = 1 - int(np.floor(np.log10(reach)))
        if 0 <= decimals <= 7:
            return f"{entry.mean:.{decimals}f} ± {reach:.{decimals}f}"
        return f"{entry.mean:.5g} ± {reach:.2g}"
