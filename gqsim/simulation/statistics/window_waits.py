"""The service level and the quantiles of the wait in each window, from histograms: (windows, places)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gqsim.estimate import Estimate, Values, t_quantile
from gqsim.simulation.engines.windows import WAIT, WindowSums, wait_edges
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.stays import ROUNDING
from gqsim.simulation.statistics.wait_grid import has_grid, part_within
from gqsim.simulation.statistics.window_ratios import ADMITTED, WindowRatios, visits

EVERYONE = visits(ADMITTED)

THE_SERVED, ANY_FATE = range(2)
"""The rows of a cumulative histogram."""


class WindowWaitEstimates:
    def __init__(self, windows: WindowRatios) -> None:
        self.windows, self.ends = windows, wait_edges(windows.request)
        self.starts = np.column_stack([self.ends[:, 0], self.ends[:, :-1]])
        self.places, self.last_bin = np.arange(len(self.ends)), self.ends.shape[1] - 1
        self.everyone = windows.total(EVERYONE)
        self.can_wait = windows.can_happen("mean_wait") | (windows.total(visits(ADMITTED, WAIT)).sum(0) > 0)

    def within(self, time: float, served_only: bool) -> Estimate:
        """In the bin that holds `time`, waits are taken to be spread evenly, unless the model has fixed times."""
        windows, row = self.windows, THE_SERVED if served_only else ANY_FATE
        found = (self.ends < time).sum(1)
        start, end = self.starts[self.places, found], self.ends[self.places, found]
        part = np.where(found == 0, 1.0, quotient(time - start, end - start))
        doubt = quotient(self._unevenness(found, row) * (part < 1), self.everyone)
        share = self._share(found, part, row)
        share = share.widened(doubt * part, doubt * (1 - part)).where(self.everyone > 0, share)
        if time > 0 and has_grid(windows.request):
            counts = np.diff(windows.sums.total.waits[0, ..., row, :], prepend=0)
            fixed_part = part_within(windows.request, time, self.ends * (1 + ROUNDING), found, counts)
            mean = self._share(found, np.where(part < 1, fixed_part, part), row).mean
            share = Estimate(mean, share.stderr, np.fmin(share.low, mean), np.fmax(share.high, mean))
        share = windows.open_to_the_unfinished(share.within(0, 1), EVERYONE)
        return windows.reported(share.where(~windows.growing, np.nan))

    def _unevenness(self, found: np.ndarray, row: int) -> np.ndarray:
        """By how many waits a bin differs from its neighbours. Fixed times can put all of them at one point."""
        total, widths = self.windows.sums.total, self.ends - self.starts

        def count_in(k: np.ndarray) -> np.ndarray:
            return (_up_to(total, k, row) - _up_to(total, k - 1, row))[0]

        own, gaps = count_in(found), []
        for beside in (np.clip(found + step, 1, self.last_bin - 1) for step in (-1, 1)):
            scale = np.minimum(widths[self.places, found] / widths[self.places, beside], 2)
            gaps.append(np.abs(own - scale * count_in(beside)))
        return np.minimum(np.maximum(*gaps), own)

    def quantile(self, q: float) -> Estimate:
        """Its interval has every time whose share of waits could be q, and is rounded outwards to whole bins."""
        windows, total, wanted = self.windows, self.windows.sums.total, q * self.everyone
        found = self._first_bin(lambda k: _up_to(total, k, ANY_FATE)[0] >= wanted)
        before, after = (_up_to(total, k, ANY_FATE)[0] for k in (found - 1, found))
        start, end = self.starts[self.places, found], self.ends[self.places, found]
        width = np.where(found < self.last_bin, end - start, np.nan)
        mean = start + quotient(wanted - before, after - before) * width

        unfinished = quotient(windows.unfinished, self.everyone)
        low = self.starts[self.places, self._first_bin(lambda k: self._share(k, 1.0).high + unfinished >= q)]
        high = self.ends[self.places, self._first_bin(lambda k: self._share(k, 1.0).low >= q)]
        low, high = np.where(unfinished > 1 - q, low, np.fmin(low, start)), np.maximum(high, end)
        stderr = (high - low) / (2 * t_quantile(max(windows.dof, 1)))
        estimate = Estimate(mean, stderr, low, high).where(self.everyone > 0, windows.unknown(np.inf))
        return windows.reported(estimate.where(~windows.growing, np.nan))

    def _first_bin(self, is_enough: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """By bisection; the last bin if none is enough."""
        low, high = np.zeros(self.everyone.shape, int), np.full(self.everyone.shape, self.last_bin)
        while (low < high).any():
            middle = (low + high) // 2
            enough = is_enough(middle) | (low == high)
            low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
        return low

    def _share(self, found: np.ndarray, part: Values, row: int = ANY_FATE) -> Estimate:
        """Of those in the bins before the one `found`, and in a `part` of that one."""
        windows, is_open = self.windows, self.can_wait
        if row == THE_SERVED:
            is_open = is_open | windows.can_happen("kill_rate") | windows.can_happen("abandon_rate")

        def within(sums: WindowSums) -> np.ndarray:
            return (1 - part) * _up_to(sums, found - 1, row) + part * _up_to(sums, found, row)

        return windows.missed(windows.share(within, EVERYONE, is_open, of_waits=True), is_open)


def _up_to(sums: WindowSums, bins: np.ndarray, row: int) -> np.ndarray:
    """The waits in each window's and place's own bin and in those before it; none for bin -1."""
    positions = np.broadcast_to(np.maximum(bins, 0), sums.misses.shape)[..., None]
    return np.take_along_axis(sums.waits[..., row, :], positions, -1)[..., 0] * (bins >= 0).astype(float)
