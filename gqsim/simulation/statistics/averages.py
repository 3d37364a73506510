"""Means and their standard errors: by batch means within one run, or across replications."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gqsim import _engine

BATCHES = 20
"""With fewer, Student's interval is needlessly wide; with more, batches are needlessly short."""

GROUPS = 64
"""Past so many replications, covariances are found from groups of them, to save time. A group is this share of all."""

MOST_COMBINED = 2**20
"""Sums that are combined at a time for a covariance, which bounds the temporary arrays."""


@dataclass
class Averages:
    """Each array has an entry for each column of the slices."""

    mean: np.ndarray
    stderr: np.ndarray
    dof: int
    jump: np.ndarray
    """Where a few events make up most of the spread: what one of them adds to the mean, with its sign."""
    ratio_stderr: np.ndarray | None = None
    """For pairs of columns (a, b): the standard error of a - r b, where r is the quotient of their means."""
    covariance: np.ndarray | None = None
    """Of the means of some combinations of the columns, at each queue: (combinations, combinations, queues)."""


Pairs = tuple[np.ndarray, np.ndarray] | None
Combine = Callable[[np.ndarray], np.ndarray]
"""From rows to linear combinations of their columns: (..., combinations, queues)."""


def quotient(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    found = np.full(np.shape(top), otherwise) if otherwise else np.zeros(np.shape(top))
    return np.divide(top, bottom, out=found, where=bottom > 0)


def typical_jump(second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """The size of the rare jumps behind these central moments; zero if the skewness could be chance."""
    return _engine.typical_jumps(second.ravel(), third.ravel()).reshape(second.shape)


def batch_means(slices: np.ndarray, pairs: Pairs = None, combine: Combine | None = None) -> Averages:
    """Join the slices into 20 to 39 batches, if there are that many, and treat those as nearly independent."""
    count = len(slices)
    size = max(count // BATCHES, 1)
    batches, left_over = divmod(count, size)
    mean, stderr, jump = _engine.batch_errors(np.ascontiguousarray(slices), size)
    found = Averages(mean, stderr, batches - 1, jump)
    if pairs is not None:
        top, bottom = pairs
        residuals = slices[:, top] - quotient(mean[top], mean[bottom]) * slices[:, bottom]
        found.ratio_stderr = batch_means(residuals.reshape(count, -1)).stderr.reshape(top.shape)
    if combine is not None:
        found.covariance = _covariance(slices[left_over:].reshape(batches, size, -1), combine)
    return found


def _covariance(batches: np.ndarray, combine: Combine) -> np.ndarray:
    """Of the combinations' means, from slices by batch: (batches, slices, columns)."""
    count, size, width = batches.shape
    step = max(MOST_COMBINED // width, 1)
    for first in range(0, count, step):
        some = batches[first : first + step]
        combined = combine(some[:, 0] if size == 1 else some.sum(1) / size)
        if first == 0:
            mean, products = np.zeros(combined.shape[1:]), np.zeros((combined.shape[1], *combined.shape[1:]))
        _engine.add_products(combined, first, mean, products)
    products /= count * (count - 1)
    return products


class Ensemble:
    """Replications' slices, folded in so that memory does not grow with their number.

    The warm-up is found from the mean of them all. So for every cut that it might choose, the mean and the
    spread of the replications' averages are kept up to date, by Welford's method.
    In a run about a set time the slices differ by design, so rare events are read from the replications' skewness.
    """

    def __init__(self, pairs: Pairs = None, combine: Combine | None = None, is_set_time: bool = False) -> None:
        """The other arguments are those of `batch_means`."""
        self.count, self.pairs, self.combine, self.is_set_time = 0, pairs, combine, is_set_time
        self._cubes = np.zeros(())
        self._total = self._mean = self._squares = self._products = np.zeros(())
        self._groups, self._grouped, self._grouped_mean, self._between_groups = 0, 0, np.zeros(()), np.zeros(())

    def add(self, slices: np.ndarray) -> None:
        count = len(slices)
        self.count += 1
        if self.count == 1:
            self._total = np.zeros_like(slices)
        self._total += slices
        tail_sums = np.cumsum(slices[::-1], axis=0)[::-1][: count // 2 + 1]
        by_cut = tail_sums / (count - np.arange(len(tail_sums)))[:, None]
        gap = by_cut - self._mean
        self._mean = self._mean + gap / self.count
        remaining = by_cut - self._mean
        if self.is_set_time and self.count > 1:
            step = gap[0] / self.count
            self._cubes = self._cubes + step * ((self.count - 2) * gap[0] * remaining[0] - 3 * self._squares[0])
        self._squares = self._squares + gap * remaining
        if self.pairs is not None:
            self._products = self._products + gap[:, self.pairs[0]] * remaining[:, self.pairs[1]]
        if self.count - self._grouped > self.count // GROUPS:
            self._close_group()

    def _close_group(self) -> None:
        """Add how far the latest replications lie from the earlier ones, in the combinations of the columns."""
        if self.combine is None or self.count == self._grouped:
            return
        moved = self.combine(self._mean - self._grouped_mean)
        weight = self._grouped * self.count / (self.count - self._grouped)
        self._between_groups = self._between_groups + moved[:, :, None] * (weight * moved)[:, None]
        self._groups, self._grouped, self._grouped_mean = self._groups + 1, self.count, self._mean

    def mean_slices(self) -> np.ndarray:
        return self._total / self.count

    def averages(self, cut: int, *, share_inputs: bool = False) -> Averages:
        """Leaving out the first `cut` slices.

        If the replications `share_inputs`, such as a trace or a fixed period, part of their error is common to
        all and is missing from their spread. Batch means of their mean show that part.
        """
        mean, squares, pairings = self._mean[cut].copy(), self._squares[cut], self.count * (self.count - 1)
        over_time = batch_means(self.mean_slices()[cut:], self.pairs, self.combine)
        found = Averages(mean, np.sqrt(squares / pairings), self.count - 1, over_time.jump)
        if self.is_set_time:
            found.jump = typical_jump(squares / self.count, self._cubes / self.count) / self.count
        if self.pairs is not None:
            top, bottom = self.pairs
            ratio = quotient(mean[top], mean[bottom])
            residual = squares[top] - 2 * ratio * self._products[cut] + ratio**2 * squares[bottom]
            found.ratio_stderr = np.sqrt(np.maximum(residual, 0) / pairings)
        if over_time.covariance is not None:
            self._close_group()
            found.covariance = self._between_groups[cut] / ((self._groups - 1) * self.count)
            if share_inputs:
                is_wider = over_time.covariance[0, 0] > found.covariance[0, 0]
                found.covariance = np.where(is_wider, over_time.covariance, found.covariance)
        if share_inputs:
            found.stderr = np.maximum(found.stderr, over_time.stderr)
            if found.ratio_stderr is not None and over_time.ratio_stderr is not None:
                found.ratio_stderr = np.maximum(found.ratio_stderr, over_time.ratio_stderr)
        return found
