"""How many customers a signal removes, as flat tables."""

from __future__ import annotations

import numpy as np

from gqsim.model.options import BatchLaw


def batch_table(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every queue's batch law as (first, size, chance): queue i's are first[i]:first[i + 1]; "all" is infinite."""
    if batch.strides == (0,) and isinstance(batch[0], int):  # one number for all
        return np.arange(len(batch) + 1), np.full(len(batch), float(batch[0])), np.ones(len(batch))
    laws = [entry if isinstance(entry, BatchLaw) else {entry: 1.0} for entry in batch]
    pairs = [[(np.inf if size == "all" else size, p) for size, p in law.items() if p] for law in laws]
    size, chance = np.array([pair for own in pairs for pair in own], float).T.copy()
    return np.cumsum([0, *map(len, pairs)]), size, chance


def largest_batch(batch: np.ndarray) -> np.ndarray:
    """The most that one signal can take from each queue; infinite for a catastrophe."""
    first, size, _ = batch_table(batch)
    return np.maximum.reduceat(size, first[:-1])


def removed_moment(batch: np.ndarray, present: np.ndarray, power: int = 1) -> np.ndarray:
    """The mean of the number, raised to `power`, that one signal takes from each queue if `present` are there."""
    first, size, probability = batch_table(batch)
    removed = np.minimum(size, np.repeat(present, np.diff(first)))
    return np.add.reduceat(probability * removed**power, first[:-1])
