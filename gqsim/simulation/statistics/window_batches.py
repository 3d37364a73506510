"""A run's sums by window, gathered from its slices or from its replications into nearly independent batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.simulation.engines.windows import WindowSums
from gqsim.simulation.request import Request

BATCHES = 32
"""At most. Their histograms take much memory, and more would hardly narrow Student's interval."""


@dataclass(frozen=True)
class WindowBatches:
    total: WindowSums
    """As one batch. It gives the estimates."""
    batches: WindowSums
    """Their spread gives the errors. A single one gives none."""
    share_kept: float = 1.0
    """Of the batches' time, in `total`: less than all if they include a warm-up that was found afterwards."""

    @classmethod
    def of_slices(cls, slices: WindowSums) -> WindowBatches:
        parts = np.array_split(np.arange(len(slices.time)), min(len(slices.time), BATCHES))
        batches = slices.each(lambda sums: np.array([sums[part[0] : part[-1] + 1].sum(0) for part in parts]))
        return cls(batches.summed(), _compact(batches))


def _compact(batches: WindowSums) -> WindowSums:
    """With the histograms as small whole numbers, since a sweep keeps them for every variant."""
    return batches._replace(waits=batches.waits.astype(np.min_scalar_type(int(batches.waits.max(initial=0)))))


class WindowEnsemble:
    """Replications' sums, folded in so that memory does not grow with their number: by slice, and by group."""

    def __init__(self, request: Request, replications: int) -> None:
        self._by_group, self._count = WindowSums.zeros(request, min(replications, BATCHES)), 0
        self._by_slice: WindowSums | None = None

    def add(self, slices: WindowSums) -> None:
        group = self._count % BATCHES
        self._by_group.part(slice(group, group + 1)).add(slices.summed())
        self._count += 1
        if self._by_slice is None:
            self._by_slice = slices
        else:
            self._by_slice.add(slices)

    def batches(self, cut: int) -> WindowBatches:
        """Leaving out the first `cut` slices."""
        assert self._by_slice is not None
        total = self._by_slice.part(slice(cut, None)).summed()
        return WindowBatches(total, _compact(self._by_group), total.time.sum() / self._by_slice.time.sum())
