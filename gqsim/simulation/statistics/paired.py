"""Differences between runs that share their random numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gqsim.estimate import Estimate
from gqsim.simulation.statistics.averages import batch_means
from gqsim.simulation.statistics.summary import Summary

PAIRED_SLICES = 32
"""Kept of each run."""

OFTEN = 0.75
"""Runs that differ in under this share of their slices differ only now and then, perhaps by much when they do."""


@dataclass
class Paired:
    """A run's summary, and each summed measure in coarse slices from `start` on: (slices, queues)."""

    summary: Summary
    series: dict[str, np.ndarray]
    start: float

    @classmethod
    def of(cls, summary: Summary, slices: np.ndarray, start: float) -> Paired:
        count = min(len(slices), PAIRED_SLICES)
        series = summary.request.series(slices)
        return cls(
            summary, {name: rows.reshape(count, -1, rows.shape[1]).mean(1) for name, rows in series.items()}, start
        )

    def minus(self, other: Paired, measure: str, unpaired: Estimate) -> Estimate:
        """Slice by slice, at the queues where that can be trusted, and elsewhere `unpaired`."""
        if measure not in self.series or measure not in other.series:
            return unpaired
        ours, theirs = self.summary, other.summary
        span = (ours.stretch.end - self.start) / len(self.series[measure])
        cut = math.ceil((max(ours.stretch.start, theirs.stretch.start) - self.start) / span - 1e-9)
        gaps = (self.series[measure] - other.series[measure])[cut:]

        averages = batch_means(gaps)
        one_more = np.maximum(ours.one_more(measure), theirs.one_more(measure)) / (span * len(gaps))
        rise, fall = np.maximum(one_more, averages.jump), np.maximum(one_more, -averages.jump)
        doubt = ours.doubt_about(measure) + theirs.doubt_about(measure)
        paired = Estimate.of(averages.mean, averages.stderr, averages.dof, rise, fall).widened(doubt, doubt)

        differs = np.abs(gaps) > 1e-9 * np.abs(other.series[measure][cut:])
        trusted = (differs.mean(0) >= OFTEN) & ours.settled & theirs.settled & np.isfinite(unpaired.mean)
        return paired.where(trusted, unpaired)
