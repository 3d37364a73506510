"""The three outcomes of holding measurements against theory, shared by `compare` and `verify`.

Each row of a check has a *distance* from theory, a *tolerance* (the distance that chance explains) and a
*resolution* (the largest tolerance that still makes the row a test of anything).

| the row | when |
|---|---|
| disagrees | its distance is above its tolerance |
| agrees | it is not, and the tolerance is within the resolution |
| is inconclusive | otherwise: it would have passed even if theory were far off |
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gqsim.estimate import t_quantile

Outcome = Literal["agrees", "disagrees", "inconclusive"]

FALSE_ALARMS = 0.01
"""The most often that a correct simulation is said to disagree, however many rows and attempts there are."""

ROUNDING = 1e-9
"""A relative distance that sums of floating-point numbers can leave."""


def tail_probability(rows: int, attempt: int = 0) -> float:
    """How often one of `rows` may fall outside its tolerance on one side.

    Half of the false alarms are shared out over the rows and their two sides (Bonferroni). A check that is
    run again, for longer, gets a quarter as many at each further `attempt`, so all of them together use two
    thirds. The last third is a reserve for skew.
    """
    return FALSE_ALARMS / 4 / rows / 4**attempt


def tolerances(stderr: np.ndarray, dof: int, expected_stderr: np.ndarray, tail: float) -> np.ndarray:
    """How far averages may lie from theory by chance.

    An average that is too low tends to have too low a standard error, so the one that theory expects is a floor.
    """
    return np.maximum(t_quantile(dof, tail) * stderr, t_quantile(np.inf, tail) * expected_stderr)


@dataclass(frozen=True)
class Evidence:
    """What each row of a check shows."""

    gap: np.ndarray
    """The distance from theory as a share of the tolerance. Above 1, the row disagrees."""
    shortfall: np.ndarray
    """The tolerance as a share of the resolution. Above 1 the row is untested, and a run about `shortfall`
    squared times as long would test it."""

    @classmethod
    def of(cls, distance: np.ndarray, tolerance: np.ndarray, resolution: np.ndarray) -> Evidence:
        """A row with no measurement, whose distance or tolerance is NaN, is untested."""
        measured = ~(np.isnan(distance) | np.isnan(tolerance))
        return cls(
            gap=np.where(measured, _share(distance, tolerance), 0.0),
            shortfall=np.where(measured, _share(tolerance, resolution), np.inf),
        )

    @classmethod
    def decided(cls, agrees: np.ndarray, disagrees: np.ndarray) -> Evidence:
        """Rows that are decided with no distance to measure. Those that neither agree nor disagree are untested."""
        return cls(gap=np.where(disagrees, np.inf, 0.0), shortfall=np.where(agrees | disagrees, 0.0, np.inf))

    def where(self, condition: np.ndarray, otherwise: Evidence) -> Evidence:
        """These rows where `condition` holds, and elsewhere those of other evidence."""
        gap = np.where(condition, self.gap, otherwise.gap)
        return Evidence(gap, np.where(condition, self.shortfall, otherwise.shortfall))

    @property
    def disagrees(self) -> np.ndarray:
        return self.gap > 1

    @property
    def untested(self) -> np.ndarray:
        return ~self.disagrees & (self.shortfall > 1)

    @property
    def agrees(self) -> np.ndarray:
        return ~self.disagrees & ~self.untested

    @property
    def outcomes(self) -> np.ndarray:
        """Of each row."""
        words = np.array(["agrees", "disagrees", "inconclusive"], object)
        return words[self.disagrees + 2 * self.untested]

    @property
    def outcome(self) -> Outcome:
        """Of all the rows together."""
        if self.disagrees.any():
            return "disagrees"
        return "inconclusive" if self.untested.any() else "agrees"


class Verdict:
    """A result that holds `evidence`, and is true only if that shows agreement."""

    evidence: Evidence

    @property
    def outcome(self) -> Outcome:
        """One of "agrees", "disagrees" and "inconclusive"."""
        return self.evidence.outcome

    @property
    def agrees(self) -> bool:
        """Whether every row was tested, and none is further from theory than chance explains."""
        return self.outcome == "agrees"

    @property
    def conclusive(self) -> bool:
        return self.outcome != "inconclusive"

    def __bool__(self) -> bool:
        return self.agrees


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """part / whole, where nothing is no share of anything, and an infinite whole holds every part."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((part == 0) | np.isinf(whole), 0.0, part / whole)
