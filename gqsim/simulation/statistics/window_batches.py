"""A run's sums by window, gathered from its slices or from its replications into nearly independent batches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.simulation.engines.windows import WindowSums, window_width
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
        parts = np.array_split(np.arange(len(slices.time)), min(len(slices.time), BATCHES))
        batches = slices.each(lambda sums: np.array([sums[part[0] : part[-1] + 1].sum(0) for part in parts]))
        return cls(_cumulative(batches.summed()), _cumulative(batches))


def _cumulative(sums: WindowSums) -> WindowSums:
    """In whole numbers that are as small as will do, since a sweep keeps them for every variant."""
    whole = np.min_scalar_type(int(sums.waits.sum((-2, -1)).max(initial=0)))
    return sums._replace(waits=sums.waits.astype(whole).cumsum(-1, whole).cumsum(-2, whole))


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
