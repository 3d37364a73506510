"""The sums that a replication keeps by window. cysrc/measurement/windows.pxd says how they are booked."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gqsim import _engine
from gqsim.simulation.request import DOUBLINGS, Request
from gqsim.simulation.timetable import Slicing

MOST_BINS = 2**17
"""In the histograms of one slice's windows together, unless even the coarsest take more."""

FEWEST_BITS, MOST_BITS = 2, 5
"""Each doubling of the wait has 2**bits bins."""

VISITS, STAY, STAY_SQUARED, WAIT, WAIT_SQUARED = range(len(_engine.VISIT_SUMS))
SERVED, KILLED, MOVED, LOST, PRESENT, ABANDONED = range(len(_engine.FATES))


class WindowSums(NamedTuple):
    """The first two axes of each array are for slices (or batches of them) and for windows."""

    time: np.ndarray
    kernel_sums: np.ndarray
    """(..., kinds of sum, places)"""
    visits: np.ndarray
    """(..., places, fates, kinds of sum)"""
    misses: np.ndarray
    """(..., places)"""
    waits: np.ndarray
    """(..., places, served or not, bins)"""

    @classmethod
    def zeros(cls, request: Request, slices: int) -> WindowSums:
        return cls(*(np.zeros((slices, request.timetable.windows, *shape)) for shape in _shapes(request)))

    def each(self, change: Callable[[np.ndarray], np.ndarray]) -> WindowSums:
        return WindowSums(*map(change, self))

    def part(self, slices: slice) -> WindowSums:
        """A view."""
        return self.each(lambda sums: sums[slices])

    def summed(self) -> WindowSums:
        """As one slice."""
        return self if len(self.time) == 1 else self.each(lambda sums: sums.sum(0, keepdims=True))

    def add(self, other: WindowSums) -> None:
        for ours, theirs in zip(self, other, strict=True):
            ours += theirs


def wait_bits(request: Request) -> int:
    bins_a_doubling = MOST_BINS // (request.timetable.windows * len(request.model) * 2 * (DOUBLINGS + 1))
    return min(max(bins_a_doubling.bit_length() - 1, FEWEST_BITS), MOST_BITS)


def wait_edges(request: Request) -> np.ndarray:
    """Where each bin of waits ends: (places, bins). The first holds those of zero, and the last has no end."""
    steps = 2 ** wait_bits(request)
    doublings, step = np.divmod(np.arange(DOUBLINGS * steps + 1), steps)
    edges = np.concatenate([[0.0], 2.0**doublings * (1 + step / steps), [np.inf]])
    return request.shortest_sojourns[: len(request.model), None] * edges


def _shapes(request: Request) -> list[tuple[int, ...]]:
    n = len(request.model)
    bins = 3 + (DOUBLINGS << wait_bits(request)) if request.sojourn else 0
    return [(), (len(request.kernel_sums), n), (n, len(_engine.FATES), len(_engine.VISIT_SUMS)), (n,), (n, 2, bins)]


def window_width(request: Request) -> int:
    """How many sums a slice's windows hold."""
    windows = request.timetable.windows
    return windows and windows * sum(int(np.prod(shape)) for shape in _shapes(request))


class WindowKeeper:
    """Keeps a table of windows for each of `slices`, which begin at `start` and last `span` each."""

    def __init__(self, request: Request, start: float, span: float, slices: int) -> None:
        timetable = request.timetable
        self.start, self.length, self.sums = start, timetable.window, WindowSums.zeros(request, slices)
        slots = slices * timetable.windows
        time, kernel_sums, *others = (sums.reshape(slots, *sums.shape[2:]) for sums in self.sums)
        self.book = _engine.WindowBook(
            time,
            kernel_sums.reshape(slots, -1),
            *others,
            request.shortest_sojourns,
            wait_bits(request),
            self.length,
            timetable.windows,
            round(start / self.length),
            max(round(span / self.length), timetable.windows),
        )

    @classmethod
    def to_horizon(cls, request: Request, slicing: Slicing) -> WindowKeeper:
        """Only where a steady state is sought do the windows follow the run's slices, and leave out its warm-up."""
        timetable = request.timetable
        if timetable.is_folded_steady:
            keeper = cls(request, slicing.start, slicing.span, slicing.count)
        else:
            keeper = cls(request, slicing.start if timetable.period else 0.0, slicing.end, 1)
        keeper.book.end = slicing.end
        return keeper

    def merge_pairs(self) -> None:
        """Make the slices twice as long. There is an odd one, for those who come just as the last whole one ends."""
        for sums in self.sums:
            half = len(sums) // 2
            for k in range(half):
                np.add(sums[2 * k], sums[2 * k + 1], out=sums[k])
            sums[half], sums[half + 1 :] = sums[-1], 0
        self.book.double_slices()

    def count_present(self, record_those_present: Callable[[], None]) -> float:
        """Book those who came in some window and have yet to leave, in place of any earlier count."""
        present = self.sums.visits[..., PRESENT, VISITS]
        present[:] = 0
        record_those_present()
        return present.sum()
