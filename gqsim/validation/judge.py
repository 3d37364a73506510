"""How far a correct run can stray from the truth, going by the run alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.estimate import Estimate, t_quantile
from gqsim.measures import MEASURES
from gqsim.simulation import Run
from gqsim.validation.places import RunByPlace
from gqsim.verdict import ROUNDING, Evidence

RESOLUTION = 0.1
"""A row is tested if chance explains no more than this share of its value. A default run gets to about 0.04."""

ERROR_POWER, FURTHEST_SCALING = 1.5, 2.0
"""A low estimate tends to have a low standard error, which is therefore scaled up to the expected value, by at most
this factor. It grows like the square root of a count, and like the square of a length near load 1."""

UNSETTLED_MARGIN = 2
"""The interval of a queue that has not settled rests on rough models, which say little of its far tail."""

FEW_DEPARTURES = 1000
"""Before so many, a queue that has not settled may not even have begun to fill, and its intervals cannot show that."""

BEYOND_ANY_LENGTH = 20
"""A stable queue holds this many times its mean about once in e ** 20."""

BASE_MEASURES = ("load", "mean_length", "throughput", "kill_rate", "loss_rate", "abandon_rate")
"""Those that every run and every solution has, and that the others' sizes are judged from."""


@dataclass(frozen=True)
class Judge:
    """Each row may exceed its tolerance on one side with probability `tail`."""

    seen: RunByPlace
    tail: float

    @property
    def run(self) -> Run:
        return self.seen.run

    def stretched(self, found: Estimate) -> np.ndarray:
        """The interval's reach, stretched from 95% to this test's level."""
        return t_quantile(self.run.dof, self.tail) / t_quantile(self.run.dof) * found.reach

    def tolerance(self, found: Estimate, expected: np.ndarray) -> np.ndarray:
        """Where theory has no word on how much the run should scatter."""
        with np.errstate(divide="ignore", invalid="ignore"):
            scaling = np.clip(np.nan_to_num(expected / found.mean, nan=1), 1, FURTHEST_SCALING) ** ERROR_POWER
        by_chance = np.maximum(self.stretched(found), t_quantile(self.run.dof, self.tail) * found.stderr * scaling)
        return by_chance * np.where(self.seen.settled, 1, UNSETTLED_MARGIN) + ROUNDING * np.abs(expected)

    def unless_too_early(self, evidence: Evidence) -> Evidence:
        """With no theory of how long the start lasts, a queue that has hardly begun cannot disagree."""
        departures = self._departure_rate() * self.run.horizon
        excused = evidence.disagrees & ~self.seen.settled & ~self.seen.growing & (departures < FEW_DEPARTURES)
        return evidence.where(~excused, Evidence.decided(agrees=~excused, disagrees=~excused))

    def _departure_rate(self) -> np.ndarray:
        return np.sum([self.seen.estimate(rate).mean for rate in ("throughput", "kill_rate", "abandon_rate")], axis=0)

    def with_infinities(self, evidence: Evidence, measure: str, expected: np.ndarray) -> Evidence:
        """Judge afresh the rows in which either side is infinite."""
        seen, found = self.seen, self.seen.estimate(measure)
        ours, theirs = np.isinf(found.mean), np.isinf(expected)
        if not (ours | theirs).any():
            return evidence
        surely_finite = seen.settled & np.isfinite(found.high)
        surely_infinite = ours & (~seen.growing | self._has_outgrown(measure, expected))
        disagrees = np.where(theirs, surely_finite, surely_infinite)
        return evidence.where(~(ours | theirs), Evidence.decided(agrees=ours & theirs, disagrees=disagrees))

    def _has_outgrown(self, measure: str, expected: np.ndarray) -> np.ndarray:
        """Whether a queue has gained far more than it would in filling up to what is expected."""
        growth, length = self.seen.growth_rate, expected
        if MEASURES[measure].unit == "time":
            length = np.where(np.isfinite(expected), expected, 0) * self._departure_rate()
        gained = (growth.mean - self.stretched(growth)) * self.run.horizon
        return gained > BEYOND_ANY_LENGTH * (1 + length)


def distance(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """NaN unless both are finite."""
    return np.abs(np.where(np.isfinite(found), found, np.nan) - np.where(np.isfinite(expected), expected, np.nan))


def by_their_sums(evidence: dict[str, Evidence], undefined: dict[str, np.ndarray]) -> dict[str, Evidence]:
    """Where a ratio is `undefined`, for want of customers or of a finite length, its row is that of its numerator."""
    found = dict(evidence)
    for measure in evidence:
        numerator = MEASURES[measure].ratio_of
        if numerator is not None:
            found[measure] = evidence[measure].where(~undefined[measure], evidence[numerator])
    return found
