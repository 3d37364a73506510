"""The service level and the quantiles of the wait in each window, from histograms: (windows, places)."""

from __future__ import annotations

import numpy as np

from gqsim.estimate import Estimate
from gqsim.simulation.engines.windows import WindowSums, wait_edges
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.windows import ADMITTED, WindowEstimates, visits

EVERYONE = visits(ADMITTED)


class WindowWaitEstimates:
    def __init__(self, windows: WindowEstimates) -> None:
        self.windows, self.ends = windows, wait_edges(windows.request)
        self.starts = np.column_stack([self.ends[:, 0], self.ends[:, :-1]])
        self.places = np.arange(len(self.ends))

    def within(self, time: float, served_only: bool) -> Estimate:
        """Within the bin that holds `time`, waits are taken to be spread evenly."""
        windows = self.windows
        found = (self.ends < time).sum(1)
        start, end = self.starts[self.places, found], self.ends[self.places, found]
        part = np.where(found == 0, 1.0, quotient(time - start, end - start))
        share = self._share(found, part, served_only)

        # They are not, if the bin differs from its neighbours: fixed times can put all its waits at one point.
        counts, width = self._counts(windows.sums.total, served_only)[0], self.ends - self.starts
        density = quotient(counts, np.broadcast_to(width, counts.shape))
        beside = [density[:, self.places, np.clip(found + step, 1, width.shape[1] - 1)] for step in (-1, 1)]
        in_bin = counts[:, self.places, found]
        uneven = np.max([np.abs(in_bin - np.minimum(end - start, time) * each) for each in beside], axis=0)
        doubt = quotient(np.minimum(uneven, in_bin) * (part < 1), windows.total(EVERYONE))
        share = share.widened(doubt * part, doubt * (1 - part)).where(~np.isnan(share.mean), share)
        share = windows.open_to_the_unfinished(share.within(0, 1), EVERYONE)
        return windows.reported(share.where(~windows.growing, np.nan))

    def quantile(self, q: float) -> Estimate:
        """Its interval comes from that of the share within it, and is rounded outwards to whole bins."""
        windows, everyone = self.windows, self.windows.total(EVERYONE)
        shares = np.cumsum(self._counts(windows.sums.total, False)[0], -1) / np.maximum(everyone, 1)[..., None]
        wanted = np.full(everyone.shape, q)
        found, part = _position(shares, wanted)
        share = self._share(found, part, False)
        least, most = q - (share.high - share.mean), q + (share.mean - share.low)
        mean = self._time_at(shares, wanted)
        low, high = self._time_at(shares, least, 0.0), self._time_at(shares, most, 1.0)
        with np.errstate(invalid="ignore"):
            spread = self._time_at(shares, wanted + share.stderr) - self._time_at(shares, wanted - share.stderr)
        estimate = Estimate(np.where(np.isinf(mean), np.nan, mean), spread / 2, low, high)
        estimate = estimate.where(everyone > 0, windows.unknown(np.inf))
        return windows.reported(estimate.where(~windows.growing, np.nan))

    @staticmethod
    def _counts(sums: WindowSums, served_only: bool) -> np.ndarray:
        return sums.waits[..., : 1 if served_only else 2, :].sum(-2, dtype=float)

    def _share(self, last_bin: np.ndarray, part: np.ndarray, served_only: bool) -> Estimate:
        """Of those in the bins before `last_bin`, and in a `part` of that one."""
        windows = self.windows
        weights = np.clip((last_bin + part)[..., None] - np.arange(self.ends.shape[1]), 0, 1)
        is_open = windows.can_happen("mean_wait")
        if served_only:
            is_open = is_open | windows.can_happen("kill_rate") | windows.can_happen("abandon_rate")
        share = windows.share(
            lambda sums: (self._counts(sums, served_only) * weights).sum(-1), EVERYONE, is_open, of_waits=True
        )
        return windows.missed(share, is_open)

    def _time_at(self, shares: np.ndarray, q: np.ndarray, within: float | None = None) -> np.ndarray:
        """Where the cumulative `shares` reach q: by interpolation, or at the start (0) or end (1) of that bin."""
        found, part = _position(shares, q)
        start, end = self.starts[self.places, found], self.ends[self.places, found]
        if within == 0:  # if it lies among those who have yet to leave, it could be anything
            return np.where(np.isinf(end), 0.0, start)
        return np.where(np.isinf(end), np.inf, start + (within or part) * (np.where(np.isinf(end), 0, end) - start))


def _position(shares: np.ndarray, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bin in which the cumulative `shares` reach q, and how far into it."""
    found = np.minimum((shares < q[..., None]).sum(-1), shares.shape[-1] - 1)
    before, after = (np.take_along_axis(shares, np.maximum(k, 0)[..., None], -1)[..., 0] for k in (found - 1, found))
    return found, np.where(found == 0, 1.0, np.clip(quotient(q - before, after - before), 0, 1))
