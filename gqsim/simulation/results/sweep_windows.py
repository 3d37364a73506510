"""`SweepWindows`: the windows of many variants, side by side."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate
from gqsim.simulation.results.measured import Measured
from gqsim.simulation.results.windows import Windows, WindowWaits


class SweepWindows(Measured):
    """`sweep.windows`: as `run.windows`, with a first axis for the variants. Each run's own has the table."""

    def __init__(self, labels: Sequence[Hashable], each: Sequence[Windows]) -> None:
        self._labels, self._each = labels, each
        self.start, self.end = each[0].start, each[0].end
        for label, windows in zip(labels, each, strict=True):
            if not np.array_equal(windows.start, self.start):
                raise ModelError(f"Variant {label!r} has other windows than the first. Read each run's windows.")

    def estimate(self, measure: str) -> Estimate:
        """Any measure, by name."""
        return _stacked([windows.estimate(measure) for windows in self._each])

    @property
    def by_class(self) -> SweepWindows:
        """The same with a last axis for classes."""
        return SweepWindows(self._labels, [windows.by_class for windows in self._each])

    @property
    def waits(self) -> SweepWindowWaits:
        """The service level and the quantiles of the wait. Needs `sojourn=True`."""
        return SweepWindowWaits([windows.waits for windows in self._each])

    def __repr__(self) -> str:
        return "\n\n".join(f"Variant {label!r}: {each}" for label, each in zip(self._labels, self._each, strict=True))


class SweepWindowWaits:
    """`sweep.windows.waits`: as `run.windows.waits`, with a first axis for the variants."""

    def __init__(self, each: Sequence[WindowWaits]) -> None:
        self._each = each

    @property
    def by_class(self) -> SweepWindowWaits:
        """The same with a last axis for classes."""
        return SweepWindowWaits([waits.by_class for waits in self._each])

    def within(self, t: float, fate: str | None = None) -> Estimate:
        """The share who waited at most `t`; with `fate="served"`, who also were served."""
        return _stacked([waits.within(t, fate) for waits in self._each])

    def quantile(self, q: float) -> Estimate:
        """The wait that a share `q` did not exceed, whatever their fate."""
        return _stacked([waits.quantile(q) for waits in self._each])


def _stacked(estimates: list[Estimate]) -> Estimate:
    if len({estimate.mean.shape for estimate in estimates}) > 1:
        raise ModelError("The networks differ in their queues or their classes. Read each run's windows.")
    return Estimate.stacked(estimates)
