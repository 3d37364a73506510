"""The histograms of sojourns and waits, which make up nearly all of a row and so are not kept slice by slice."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import Averages


class Histograms:
    """A run's whole rows, added up over stages of several slices. A slice itself keeps its `unbinned` columns alone.

    The warm-up is found once the run is over, and must end where a stage starts. Stages start at slices 0, 1, 2, 3, 4,
    6, 8, 12 and so on, and the last at `last_start`.
    """

    def __init__(self, request: Request, last_start: int, kept: int = 0) -> None:
        doublings = range(last_start.bit_length() + 1)
        self.starts = sorted({0, *(min(factor << k, last_start) for k in doublings for factor in (1, 3))})
        self.sums = np.zeros((len(self.starts), request.width))
        """Only their bins are whole."""
        self._waited = np.zeros(request.shapes["waited"]).ravel()
        self.slices = np.zeros((kept, request.width))
        """The whole rows of all the slices, if they are `kept`: a sweep pairs its variants by them."""

    def add(self, request: Request, k: int, row: np.ndarray, *, will_go_on: bool) -> np.ndarray:
        """Take in slice k from the row that an observer adds to, and return its unbinned columns.

        Those are cleared. So are the bins, unless the run `will_go_on` to fill another slice of the same stage.
        """
        waited = request.with_totals(row[None])[0, request.layout["waited"]]
        so_far = waited.copy()
        waited -= self._waited  # these are read from the bins
        unbinned, self._waited = row[request.unbinned], so_far
        if will_go_on and not len(self.slices) and self._stage_of(k + 1) == self._stage_of(k):
            row[request.unbinned] = 0
            return unbinned
        self.sums[self._stage_of(k)] += row
        self.slices[k : k + 1] = row
        row[:] = self._waited[:] = 0
        return unbinned

    def merge_pairs(self) -> None:
        """Follow slices that have been merged in pairs. Twice a stage's start is another's, so none is split."""
        for stage, start in enumerate(self.starts[1:], 1):
            self.sums[self._stage_of(start // 2)] += self.sums[stage]
            self.sums[stage] = 0

    def widen(self, request: Request, unbinned: Averages, cut: int, observed: float) -> Averages:
        """From the averages of the unbinned columns, those of all. A bin has a mean and no error.

        `observed` is the time that the slices from `cut` on cover, in all replications together.
        """
        mean, (stderr, jump) = self.sums[self._stage_of(cut) :].sum(0) / observed, np.zeros((2, request.width))
        columns = request.unbinned
        mean[columns], stderr[columns], jump[columns] = unbinned.mean, unbinned.stderr, unbinned.jump
        return replace(unbinned, mean=mean, stderr=stderr, jump=jump)

    def _stage_of(self, k: int) -> int:
        return bisect_right(self.starts, k) - 1
