"""The service level and the quantiles of the wait, from a histogram whose first bin has the waits of exactly zero."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from gqsim.estimate import Estimate
from gqsim.simulation.request import MOMENTS, WAIT_MARKS
from gqsim.simulation.statistics import little
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.stays import ABANDONED, ROUNDING, SERVED, Stays
from gqsim.simulation.statistics.summary import FEW_EVENTS
from gqsim.simulation.statistics.wait_grid import has_grid, part_within

FINE_BITS = 4
"""With this many, and only exponential times, waits are spread so evenly within a bin that its width adds no error."""


class WaitEstimates:
    """Of all who were let in, whatever their fate. Each estimate has an entry for each queue."""

    def __init__(self, stays: Stays) -> None:
        self.stays, self.summary, self.request = stays, stays.summary, stays.request
        self.size, self.queues = len(self.request.model), np.arange(len(self.request.model))
        self._sums = self.request.part("waits", self.summary.averages.mean)
        self.rate = self._sums[:, 0]
        self.customers = np.maximum(self.rate * stays.observed, 1e-100)
        shortest, self.longest = stays.fixed_patience
        all_wait_it_out = np.isfinite(shortest) & (shortest == self.longest) & ~self.request.model.abandon_in_service
        at_longest = all_wait_it_out * quotient(stays.sums[:-1, ABANDONED, 0], self.rate)

        steps = 2**self.request.sojourn_bits
        doublings, step = np.divmod(np.arange(self._sums.shape[1] - MOMENTS - 2), steps)
        scale = np.concatenate([[0], 2.0**doublings * (1 + step / steps), [np.inf]])
        self.ends = np.minimum(self.request.shortest_sojourns[: self.size, None] * scale, self.longest[:, None])
        """Of each bin, the first being zero."""
        shares = np.cumsum(self._sums[:, MOMENTS:], axis=1)
        self.shares = np.minimum(quotient(shares, shares[:, -1:]), 1 - at_longest[:, None])
        """Of those who waited no longer than each end, less those who used up a fixed patience."""

    def _within(self, time: float, shares: np.ndarray) -> Estimate:
        times = np.full(self.size, time)
        share = self._around(self._share_at(times, shares), times)
        model = self.request.whole.model
        if time > 0 and (model.laws or model.schedules or self.request.sojourn_bits < FINE_BITS):
            # Fixed times can put all the waits of a bin at one point, so the limits are rounded outwards.
            least = shares[self.queues, self._bin_of(times * (1 - ROUNDING)) - 1]
            most = shares[self.queues, self._bin_of(times * (1 + ROUNDING))]
            share = Estimate(share.mean, share.stderr, share.low + least - share.mean, share.high + most - share.mean)
        if time > 0 and has_grid(self.request):
            share = replace(share, mean=self._share_with_fixed_times(time, shares))
        return share

    def _share_with_fixed_times(self, time: float, shares: np.ndarray) -> np.ndarray:
        ends = self.ends * (1 - ROUNDING)  # a wait that is exactly at a bin's end is counted in the next
        found, in_bins = np.minimum((ends < time).sum(1), ends.shape[1] - 1), np.diff(shares, prepend=0)
        part = part_within(self.request, time, ends, found, in_bins)
        return shares[self.queues, found] - (1 - part) * in_bins[self.queues, found]

    def served_within(self, time: float) -> Estimate:
        """The share who waited no longer, and were served. Its interval allows for the errors of both."""
        unserved, served = (
            self.request.part("unserved_waits", self.summary.averages.mean),
            self.stays.share(SERVED)[:-1],
        )
        if not unserved.size:
            return self.within(time)
        shares = quotient(np.cumsum(self._sums[:, MOMENTS:] - unserved, axis=1), self.rate[:, None])
        shares = np.clip(shares, 0, 1)  # if all were served, rounding can take their sum past 1
        found = self._within(time, shares).widened(served.mean - served.low, served.high - served.mean)
        is_open = little.can_wait(self.summary) & (time < self.longest * (1 - ROUNDING))
        found = self._if_known(found.where(is_open, served).within(0, 1), 1.0)
        return found.where(served.low != 1, self.within(time))

    def within(self, time: float) -> Estimate:
        share, times = self._within(time, self.shares), np.full(self.size, time)
        is_open = little.can_wait(self.summary) & (times < self.longest * (1 - ROUNDING))
        return self._if_known(share.within(0, 1), 1.0).where(
            is_open | ~self._is_visited, Estimate.exact(np.ones(self.size))
        )

    def quantile(self, q: float) -> Estimate:
        """Its interval comes from that of the share within it, and is rounded outwards to whole bins."""
        wanted = np.full(self.size, q)
        mean = self._time_at(wanted)
        share = self._around(wanted, mean)
        low, high = self._time_at(2 * q - share.high, part=0.0), self._time_at(2 * q - share.low, part=1.0)
        if self.summary.short_run is not None:  # all waits may be longer, or shorter, than they have been
            below, above = (doubt[:-1] for doubt in self.stays.relative_doubt(1))
            short = ~self.summary.diagnosis.long_enough
            low = np.where(short, low * (1 - below), low)
            high = np.where(short & (high > 0), np.maximum(high, self.ends[:, 1]) * (1 + above), high)
        with np.errstate(invalid="ignore"):
            spread = self._time_at(np.minimum(q + share.stderr, 1 - 1e-12)) - self._time_at(q - share.stderr)
        found = Estimate(np.where(np.isinf(mean), np.nan, mean), spread / 2, low, np.minimum(high, self.longest))
        is_open = little.can_wait(self.summary) | ~self._is_visited
        return self._if_known(found, self.longest).where(is_open, Estimate.exact(np.zeros(self.size)))

    @cached_property
    def _is_visited(self) -> np.ndarray:
        outlook = self.request.outlook
        return ((self.rate > 0) | (outlook.occupied & ~outlook.passed_through)) & self.stays.steady[:-1]

    def _if_known(self, found: Estimate, most: np.ndarray | float) -> Estimate:
        """Anything where nobody has come yet, and NaN where nobody will or the queue grows."""
        missing, zero = np.full(self.size, np.nan), np.zeros(self.size)
        return found.where(self.rate > 0, Estimate(missing, missing, zero, zero + most)).where(self._is_visited, np.nan)

    def _bin_of(self, times: np.ndarray) -> np.ndarray:
        return np.minimum((self.ends < times[:, None]).sum(1), self.ends.shape[1] - 1)

    def _share_at(self, times: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Within its bin, waits are taken to be spread evenly."""
        found = self._bin_of(times)
        before = np.maximum(found - 1, 0)
        start, end = self.ends[self.queues, before], self.ends[self.queues, found]
        least, most = shares[self.queues, before], shares[self.queues, found]
        return least + np.minimum(quotient(times - start, end - start), 1) * (most - least)

    def _time_at(self, q: np.ndarray, part: float | None = None) -> np.ndarray:
        """Where the shares reach q: by interpolation, or at the start (0) or end (1) of that bin."""
        reached = (self.shares < q[:, None]).sum(1)
        found = np.minimum(reached, self.ends.shape[1] - 1)
        before = np.maximum(found - 1, 0)
        start, end = self.ends[self.queues, before], self.ends[self.queues, found]
        least, most = self.shares[self.queues, before], self.shares[self.queues, found]
        parts = quotient(q - least, most - least) if part is None else np.full(self.size, part)
        time = start + np.where(parts > 0, end - start, 0.0) * parts
        return np.where(reached > found, self.longest, time)

    def _around(self, share: np.ndarray, times: np.ndarray) -> Estimate:
        """The interval of the `share` of customers that the run saw wait no longer than `times`."""
        cluster = self._cluster(times, share)
        stderr = np.sqrt(share * (1 - share) * cluster)
        # Few clusters may lie beyond that time, or short of it, and their number is then far from normal.
        found = Estimate.of(share, stderr, self.stays.dof, cluster * np.sqrt(1 - share), cluster * np.sqrt(share))
        missed = self.summary.missed_time
        if (start := self.summary.start_left_in) is not None:
            missed = np.maximum(missed, start.time_share)
        return found.widened(missed, missed)

    def _cluster(self, times: np.ndarray, share: np.ndarray) -> np.ndarray:
        """As a share of all customers, how many wait alike: the variance of a share s is s (1 - s) times this.

        The run's spread shows it at each of `WAIT_MARKS`, and the marks on both sides of a time stand for it.
        """
        summary, queues = self.summary, self.queues
        beyond = quotient(self.request.part("waited", summary.averages.mean), self.rate[:, None])
        stderr = quotient(self.stays.residuals_at_marks[:-1], self.rate[:, None])
        rarer = np.minimum(beyond, 1 - beyond)
        shown = quotient(stderr**2, np.where(rarer > ROUNDING, beyond * (1 - beyond), 0.0))
        is_few = stderr >= FEW_EVENTS * rarer - ROUNDING

        marks = self.request.shortest_sojourns[: self.size, None] * WAIT_MARKS
        after = np.minimum((marks < times[:, None]).sum(1), len(WAIT_MARKS) - 1)
        before = np.maximum(after - 1, 0)
        cluster = np.maximum(shown[queues, before], shown[queues, after])
        unseen = np.where(is_few[queues, before] | is_few[queues, after], self._in_a_spell(times, share), 1.0)
        return np.maximum(cluster, unseen / self.customers)

    def _in_a_spell(self, times: np.ndarray, share: np.ndarray) -> np.ndarray:
        """How many customers wait alike where the run has too few such spells to show it."""
        traffic, mean_wait = self.summary.traffic, little.estimate_of(self.summary, "mean_wait")
        first, second = (quotient(self._sums[:, power], self.rate) for power in (1, 2))
        stderr = np.where(np.isfinite(mean_wait.stderr), mean_wait.stderr, 0.0)
        as_for_the_mean = quotient(stderr**2, second - first**2 * (1 - ROUNDING)) * self.customers
        # A long wait is shared by all who come meanwhile.
        longest_seen = self._time_at(self.shares[:, -1], part=0.0)
        meanwhile = self.rate * np.maximum(np.minimum(times, longest_seen) - first, 0) * (traffic.waiting > 0)
        is_extreme = np.minimum(share, 1 - share) * self.customers < self.summary.rare_events.crowd / FEW_EVENTS**2
        return np.maximum(as_for_the_mean, np.where(is_extreme, self.summary.rare_events.crowd + meanwhile, 1.0))
