"""`Cohort`: one basic network under many sets of arrival rates, advanced a stretch at a time."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gqsim import _engine
from gqsim.model import CUSTOMER, Network, choose
from gqsim.simulation.engines import kernels
from gqsim.simulation.engines.envelope import DRAWS, LANES, Envelope

TOGETHER = 4 * LANES
"""More would share the cost of drawing a little further, but their errors too."""


class Stretch(NamedTuple):
    """What happened to each member, by queue, and its events in all."""

    lengths: np.ndarray
    services: np.ndarray
    busy_time: np.ndarray
    events: np.ndarray


class Cohort:
    """Member k is `net` with the arrival rates `arrival[k]`.

    Unlike `sweep`, it builds no network for each member and works out no intervals, so it suits very many short runs.
    Members go side by side in groups that share random numbers, or if `independent`, one at a time.
    """

    def __init__(self, net: Network, arrival: np.ndarray, rng: np.random.Generator, *, independent: bool) -> None:
        highest = arrival.max(0)
        model = net.replace(arrival=highest).compiled
        choose([kernels.UNIFORMIZED], model)
        envelope = Envelope.of([model])
        source, target, kind = envelope.links()
        arrives = (source == len(net)) & (kind == CUSTOMER)
        self._wiring, self._mean_steps = envelope.wiring(), envelope.mean_steps()
        self._together, self._bits = 1 if independent else TOGETHER, np.random.SFC64(rng.integers(2**63))

        # Each stream of arrivals has its own row of thresholds. All other transitions share row 0.
        self._rows = (arrives * np.cumsum(arrives)).astype(np.uint32)
        fed = target[arrives]
        self._shares = np.hstack([np.ones((len(arrival), 1)), arrival[:, fed] / highest[fed]])

    def advance(self, members: np.ndarray, lengths: np.ndarray, durations: np.ndarray) -> Stretch:
        """Run each of `members` from its row of `lengths`, for its own duration."""
        sums = np.zeros((len(members), len(_engine.SUMS) * lengths.shape[1]))
        ends, events, speeds = np.empty_like(lengths), np.empty(len(members), np.int64), np.empty(len(members))
        for first in range(0, len(members), self._together):
            group = slice(first, first + self._together)
            # A group ends together, so a member with less time to cover has all its rates lowered.
            longest = durations[group].max()
            speeds[group] = durations[group] / longest
            shares = self._shares[members[group]] * speeds[group, None]
            kernel = _engine.LaneKernel(
                self._wiring,
                self._rows,
                _thresholds(shares),
                None,
                None,
                list(lengths[group]),
                self._bits,
                self._mean_steps,
                False,
            )
            while kernel.now < longest:
                kernel.advance(longest, sums[group])
            for lane in range(len(shares)):
                ends[first + lane], events[first + lane] = kernel.lengths(lane), kernel.counts(lane)["events"]
        by_name = dict(zip(_engine.SUMS, np.split(sums, len(_engine.SUMS), axis=1), strict=True))
        return Stretch(ends, by_name["services"], by_name["busy_time"] * speeds[:, None], events)


def _thresholds(shares: np.ndarray) -> np.ndarray:
    """(banks, rows, lanes), from each member's shares of the highest rates. Spare lanes take no step."""
    thresholds = np.zeros((LANES * math.ceil(len(shares) / LANES), shares.shape[1]), np.uint32)
    thresholds[: len(shares)] = np.rint(shares * DRAWS)
    return thresholds.reshape(-1, LANES, shares.shape[1]).transpose(0, 2, 1).copy()
