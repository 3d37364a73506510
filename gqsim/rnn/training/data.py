"""The rows that a network is trained on."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

FEWEST_TO_VALIDATE = 6
TABLE_COVERAGE = 0.75
"""Rows that hold this share of all the patterns that there can be are a table: little that is new can come."""
FEWEST_NOISY_PATTERNS = 30
"""A table whose patterns have several answers each is still validated if it has this many to hold out from."""


@dataclass
class Rows:
    """Distinct rows. Those with equal features are neighbours, and have the same number in `pattern`."""

    features: np.ndarray
    targets: np.ndarray
    """(rows, outputs): standardised values, or one-hot classes."""
    weights: np.ndarray
    pattern: np.ndarray

    @classmethod
    def distinct(cls, features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Rows:
        """Merge equal rows, summing their weights, in an order that does not depend on the given one.

        So a weight of 2 is exactly a repeated row, and a weight of 0 a missing one.
        """
        if not weights.any():
            raise ValueError("Every sample weight is zero. Give at least one row a positive weight.")
        table = np.hstack([features, targets])[weights > 0] + 0.0  # adding turns -0.0 into 0.0
        order = np.argsort(np.ascontiguousarray(table).view(f"V{table.shape[1] * table.itemsize}").ravel())
        table, columns = table[order], features.shape[1]
        changed = np.vstack([np.ones(table.shape[1], bool), table[1:] != table[:-1]])
        first = np.flatnonzero(changed.any(1))
        if len(first) < len(table):
            table, changed = table[first], changed[first]
        summed = np.add.reduceat(weights[weights > 0][order], first)
        return cls(table[:, :columns], table[:, columns:], summed, np.cumsum(changed[:, :columns].any(1)) - 1)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def patterns(self) -> int:
        return int(self.pattern[-1]) + 1

    @property
    def ambiguous(self) -> bool:
        """Whether the same features come with different targets."""
        return self.patterns < len(self)

    def can_be_validated(self) -> bool:
        """Not if the rows are too few, or are a table, for which held-out patterns would be the wrong test."""
        if self.patterns < FEWEST_TO_VALIDATE:
            return False
        if self.ambiguous and self.patterns >= FEWEST_NOISY_PATTERNS:
            return True
        if not 2 <= self.features.shape[1] <= math.log2(len(self)) + 1:
            return True
        levels = [len(np.unique(feature)) for feature in self.features.T]
        repeated = max(levels) <= 2 or self.weights.mean() >= 5
        return not (repeated and self.patterns >= TABLE_COVERAGE * math.prod(levels))

    def folds(self, parts: int, wanted_rows: int, seed: int) -> np.ndarray:
        """(folds, rows) masks of held-out rows: enough of `parts` equal parts to hold `wanted_rows`.

        Each is spread evenly over the targets, and no row is validated against one with the same features.
        """
        first = np.flatnonzero(np.diff(self.pattern, prepend=-1))
        shuffle = np.random.default_rng(seed).random(len(first))
        part = np.empty(len(first), int)
        part[np.lexsort([shuffle, *self.targets[first, :32].T])] = (np.arange(len(first)) + parts // 2) % parts
        used = min(math.ceil(wanted_rows * parts / len(self)), parts)
        return part[self.pattern] == np.arange(used)[:, None]


@dataclass
class Moments:
    """The weighted mean and variance of each column of all the rows seen."""

    weight: float
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, weights: np.ndarray) -> Moments:
        shares = weights / weights.sum()
        mean = table[0] + np.einsum("i,ij->j", shares, table - table[0])  # exact for a constant column
        return cls(float(weights.sum()), mean, np.einsum("i,ij->j", shares, (table - mean.astype(table.dtype)) ** 2))

    def __add__(self, other: Moments) -> Moments:
        weight = self.weight + other.weight
        share, shift = other.weight / weight, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * other.variance
        return Moments(weight, self.mean + share * shift, variance)

    @property
    def spread(self) -> np.ndarray:
        return np.sqrt(self.variance)

    def standardise(self, table: np.ndarray) -> np.ndarray:
        return (table - self.mean) / np.where(self.variance > 0, self.spread, 1)
