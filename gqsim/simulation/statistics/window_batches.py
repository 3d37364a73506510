"""A run's sums by window, gathered from its slices or from its replications into nearly independent batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.simulation.engines.windows import VISITS, WindowSums, window_width
from gqsim.simulation.request import Request
from gqsim.simulation.timetable import FEWEST_SLICES

BATCHES = 32
"""At most. Their histograms take much memory, and more would hardly narrow Student's interval."""

MOST_SUMS = 2**25
"""In the groups of replications together, which are fewer where windows are very many."""


@dataclass(frozen=True)
class WindowBatches:
    """Their histograms are cumulative: of those served within each bin's end, and then of all who waited no longer."""

    total: WindowSums
    """As one batch. It gives the estimates."""
    batches: WindowSums
    """Their spread gives the errors. A single one gives none."""
    share_kept: float = 1.0
    """Of the batches' time, in `total`: less than all if they include a warm-up that was found afterwards."""

    @classmethod
    def of_slices(cls, slices: WindowSums) -> WindowBatches:
        batches = slices if len(slices.time) <= BATCHES else slices.each(_joined)
        return cls(_cumulative(batches.summed()), _cumulative(batches))


def _joined(slices: np.ndarray) -> np.ndarray:
    batches = np.empty((BATCHES, *slices.shape[1:]))
    for batch, part in zip(batches, np.array_split(slices, BATCHES), strict=True):
        part.sum(0, out=batch)
    return batches


def _cumulative(sums: WindowSums) -> WindowSums:
    """In whole numbers that are as small as will do, since a sweep keeps them for every variant."""
    whole = np.min_scalar_type(int(sums.visits[..., VISITS].sum(-1).max(initial=0)))
    waits = np.empty(sums.waits.shape, whole)
    for batch, counts in zip(waits, sums.waits, strict=True):
        batch[:] = counts.astype(np.int64).cumsum(-1)
        batch[..., 1, :] += batch[..., 0, :]
    return WindowSums(sums.time.copy(), sums.kernel_sums.copy(), sums.visits.copy(), sums.misses.copy(), waits)


class WindowEnsemble:
    """Replications' sums, folded in so that memory does not grow with their number: by slice, and by group."""

    def __init__(self, request: Request, replications: int) -> None:
        groups = min(replications, BATCHES, max(MOST_SUMS // window_width(request), FEWEST_SLICES))
        self._by_group, self._count = WindowSums.zeros(request, groups), 0
        self._by_slice: WindowSums | None = None

    def add(self, slices: WindowSums) -> None:
        group = self._count % len(self._by_group.time)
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
        share_kept = total.time.sum() / self._by_slice.time.sum()
        return WindowBatches(_cumulative(total), _cumulative(self._by_group), share_kept)
