"""How many customers a signal removes, as flat tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class BatchTable(NamedTuple):
    """Each distinct batch law once, however many queues share it."""

    law: np.ndarray
    """Which law each queue has."""
    first: np.ndarray
    """The entries of law k are first[k]:first[k + 1], by rising size."""
    size: np.ndarray
    """Infinite for "all"."""
    probability: np.ndarray
    tail: np.ndarray
    """The probability of this size or a larger one."""


def batch_table(batch: np.ndarray) -> BatchTable:
    """From each queue's entry, which is a size or a mapping from sizes to probabilities."""
    if batch.strides == (0,):  # one entry for all
        law, distinct = np.zeros(len(batch), np.int32), [batch[0]]
    else:
        keys = [(id(entry),) if isinstance(entry, Mapping) else entry for entry in batch]
        entries = dict(zip(keys, batch, strict=True))
        positions = {key: k for k, key in enumerate(entries)}
        law, distinct = np.array([positions[key] for key in keys], np.int32), list(entries.values())
    columns = [_columns(entry if isinstance(entry, Mapping) else {entry: 1.0}) for entry in distinct]
    first = np.cumsum([0, *(len(size) for size, _, _ in columns)])
    return BatchTable(law, first, *(np.concatenate(column) for column in zip(*columns, strict=True)))


def _columns(law: Mapping[int | str, float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pairs = sorted((np.inf if size == "all" else size, probability) for size, probability in law.items() if probability)
    size, probability = np.array(pairs, float).T
    return size, probability, np.cumsum(probability[::-1])[::-1]


def largest_batch(batch: np.ndarray) -> np.ndarray:
    """The most that one signal can take from each queue; infinite for a catastrophe."""
    table = batch_table(batch)
    return table.size[table.first[1:] - 1][table.law]


def removed_moment(batch: np.ndarray, present: np.ndarray, power: int = 1) -> np.ndarray:
    """The mean of the number, raised to `power`, that one signal takes from each queue if `present` are there."""
    table, present = batch_table(batch), np.asarray(present, float)
    moment = np.empty(len(batch))
    queues_by_law = np.split(np.argsort(table.law), np.cumsum(np.bincount(table.law))[:-1])
    for k, queues in enumerate(queues_by_law):
        own = slice(table.first[k], table.first[k + 1])
        size = table.size[own]
        # A batch smaller than the queue is taken whole, and any other takes all who are there.
        smaller = np.minimum(np.searchsorted(size, present[queues]), len(size) - 1)
        of_smaller = np.append(0, np.cumsum(table.probability[own][:-1] * size[:-1] ** power))
        moment[queues] = of_smaller[smaller] + table.tail[own][smaller] * np.minimum(present[queues], size[-1]) ** power
    return moment
