"""Means and their standard errors: by batch means within one run, or across replications."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.simulation.diagnosis import lag_correlation

BATCHES = 20
BLOCK = 2**14
"""Columns handled at a time, which bounds the temporary arrays."""


@dataclass
class Averages:
    mean: np.ndarray
    stderr: np.ndarray
    dof: int


def batch_means(slices: np.ndarray) -> Averages:
    """Join the slices into 20 to 39 batches, if there are that many, and treat those as nearly independent."""
    count, width = slices.shape
    size = max(count // BATCHES, 1)
    batches = count // size
    mean, stderr = np.empty(width), np.empty(width)
    for start in range(0, width, BLOCK):
        columns = slice(start, start + BLOCK)
        mean[columns], correlation = lag_correlation(slices[:, columns])
        joined = slices[count - batches * size :, columns].reshape(batches, size, -1).sum(1)
        joined -= joined.sum(0) / batches
        variance = np.einsum("ij,ij->j", joined, joined) / ((batches - 1) * size * count)
        # Neighbouring batches are still correlated across their boundary, by about 1/size of the slices'.
        stderr[columns] = np.sqrt(variance * (1 + 2 / size * np.maximum(correlation, 0)))
    return Averages(mean, stderr, batches - 1)


class Moments:
    """The mean and standard error of arrays that come one at a time (Welford's method)."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self._squares = np.zeros(())

    def add(self, value: np.ndarray) -> None:
        self.count += 1
        gap = value - self.mean
        self.mean = self.mean + gap / self.count
        self._squares = self._squares + gap * (value - self.mean)

    def averages(self) -> Averages:
        return Averages(self.mean, np.sqrt(self._squares / (self.count * (self.count - 1))), self.count - 1)


class Ensemble:
    """Replications' slices, folded in so that memory does not grow with their number.

    The warm-up is found from the mean of them all, so moments are kept for every cut that it might choose.
    """

    def __init__(self) -> None:
        self._total = np.zeros(())
        self._by_cut = Moments()

    def add(self, slices: np.ndarray) -> None:
        count = len(slices)
        self._total = self._total + slices
        tail_sums = np.cumsum(slices[::-1], axis=0)[::-1][: count // 2 + 1]
        self._by_cut.add(tail_sums / (count - np.arange(len(tail_sums)))[:, None])

    def mean_slices(self) -> np.ndarray:
        return self._total / self._by_cut.count

    def averages(self, cut: int) -> Averages:
        every = self._by_cut.averages()
        return Averages(every.mean[cut].copy(), every.stderr[cut].copy(), every.dof)
