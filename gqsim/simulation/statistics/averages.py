"""Means and their standard errors: by batch means within one run, or across replications."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gqsim.simulation.statistics.diagnosis import lag_correlation

BATCHES = 20
BLOCK = 2**14
"""Columns handled at a time, which bounds the temporary arrays."""


@dataclass
class Averages:
    mean: np.ndarray
    stderr: np.ndarray
    dof: int
    ratio_stderr: np.ndarray | None = None
    """For pairs of columns (a, b): the standard error of a - r b, where r is the quotient of their means."""


Pairs = tuple[np.ndarray, np.ndarray] | None


def quotient(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)


def batch_means(slices: np.ndarray, pairs: Pairs = None) -> Averages:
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
    if pairs is None:
        return Averages(mean, stderr, batches - 1)
    top, bottom = pairs
    residuals = slices[:, top] - quotient(mean[top], mean[bottom]) * slices[:, bottom]
    return Averages(mean, stderr, batches - 1, batch_means(residuals.reshape(count, -1)).stderr.reshape(top.shape))


class Moments:
    """The mean and standard error of arrays that come one at a time (Welford's method)."""

    def __init__(self, pairs: Pairs = None) -> None:
        self.count, self.pairs = 0, pairs
        self.mean = self._squares = self._products = np.zeros(())

    def add(self, value: np.ndarray) -> None:
        self.count += 1
        gap = value - self.mean
        self.mean = self.mean + gap / self.count
        remaining = value - self.mean
        self._squares = self._squares + gap * remaining
        if self.pairs is not None:
            self._products = self._products + gap[..., self.pairs[0]] * remaining[..., self.pairs[1]]

    def averages(self, index: Any = ...) -> Averages:
        """Of all the entries, or of `index` along the first axis."""
        mean, squares, pairings = self.mean[index].copy(), self._squares[index], self.count * (self.count - 1)
        found = Averages(mean, np.sqrt(squares / pairings), self.count - 1)
        if self.pairs is not None:
            top, bottom = self.pairs
            r = quotient(mean[top], mean[bottom])
            residual = squares[top] - 2 * r * self._products[index] + r * r * squares[bottom]
            found.ratio_stderr = np.sqrt(np.maximum(residual, 0) / pairings)
        return found


class Ensemble:
    """Replications' slices, folded in so that memory does not grow with their number.

    The warm-up is found from the mean of them all, so moments are kept for every cut that it might choose.
    """

    def __init__(self, pairs: Pairs = None) -> None:
        self._total = np.zeros(())
        self._by_cut = Moments(pairs)

    def add(self, slices: np.ndarray) -> None:
        count = len(slices)
        self._total = self._total + slices
        tail_sums = np.cumsum(slices[::-1], axis=0)[::-1][: count // 2 + 1]
        self._by_cut.add(tail_sums / (count - np.arange(len(tail_sums)))[:, None])

    def mean_slices(self) -> np.ndarray:
        return self._total / self._by_cut.count

    def averages(self, cut: int) -> Averages:
        return self._by_cut.averages(cut)
