"""Routing matrices, held as lists of links so that a sparse one is never made dense."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import labels
from gqsim.model.names import Names
from gqsim.model.values import (
    Given,
    as_float,
    ask_for_a_number,
    by_position,
    frozen,
    is_dict,
    is_frame,
    is_list,
    is_number,
    is_series,
    is_sparse,
    per_queue,
    plain_array,
    show,
)

Matrix: TypeAlias = Any
"""A NumPy array or a SciPy sparse array, which have no type in common."""

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Sources, targets and values."""

ZERO_BUT_FOR_ROUNDING = 1e-15
"""An entry no further below zero than this share of its row is zero, as 1 - 0.9 - 0.1 is."""

MOST_TARGETS_SHOWN = 3

LARGEST_DENSE = 500
"""A matrix given by name, or not at all, reads back as a sparse array above this many queues."""


@dataclass(frozen=True, eq=False)
class Links:
    """The non-zero entries of a square matrix, in row order."""

    size: int
    source: np.ndarray
    target: np.ndarray
    value: np.ndarray
    sparse: bool
    single: bool = False
    """Whether it was given in single precision."""
    row_unit: np.ndarray | None = None
    """If it was given as weights, the rate by which each row has been divided."""

    @classmethod
    def parse(cls, key: str, matrix: Given, names: Names) -> Links:
        """Read a nested list, a dense or sparse array, a data frame, or a dict of dicts by name."""
        if isinstance(matrix, Links):
            return matrix if matrix.size == names.size else cls.parse(key, matrix.matrix(), names)
        if matrix is None or (is_number(matrix) and matrix == 0):
            return cls(names.size, _NO_QUEUES, _NO_QUEUES, _NO_VALUES, names.size > LARGEST_DENSE)
        if is_sparse(matrix):
            entries, sparse = _sparse_entries(key, matrix, names), True
        elif is_dict(matrix):
            entries, sparse = _named_entries(key, matrix, names), names.size > LARGEST_DENSE
        elif is_frame(matrix):
            entries, sparse = _frame_entries(key, matrix, names), False
        else:
            matrix = _dense(key, matrix, names)
            entries, sparse = _dense_entries(matrix), False
        source, target, value = _positive(key, entries, names)
        single = _is_single(matrix)
        return cls(
            names.size, frozen(source.astype(np.int32)), frozen(target.astype(np.int32)), frozen(value), sparse, single
        )

    @classmethod
    def of(cls, dense: np.ndarray) -> Links:
        """From an array that is known to be valid."""
        source, target = np.nonzero(dense)
        return cls(
            len(dense), source.astype(np.int32), target.astype(np.int32), dense[source, target].astype(float), False
        )

    @classmethod
    def from_entries(cls, key: str, entries: Mapping[tuple[int, int], float], names: Names) -> Links:
        """From numbers by source and target."""
        source, target = np.array(list(entries), np.int64).reshape(-1, 2).T
        in_order = _in_row_order(source, target, np.array(list(entries.values()), float), names)
        source, target, value = _positive(key, in_order, names)
        return cls(names.size, frozen(source.astype(np.int32)), frozen(target.astype(np.int32)), frozen(value), True)

    @classmethod
    def summed(cls, size: int, source: np.ndarray, target: np.ndarray, value: np.ndarray) -> Links:
        """From valid entries in any order. Those with the same ends are added up."""
        ends, position = np.unique((source.astype(np.int64) * size + target)[value > 0], return_inverse=True)
        source, target = (each.astype(np.int32) for each in np.divmod(ends, size))
        total = np.bincount(position, value[value > 0]).astype(float, copy=False)
        return cls(size, source, target, total, size > LARGEST_DENSE)

    def row_sums(self) -> np.ndarray:
        return np.bincount(self.source, self.value, self.size).astype(float, copy=False)

    def over(self, divisor: np.ndarray) -> Links:
        """Each row divided by its entry of `divisor`."""
        return replace(self, value=frozen(self.value / divisor[self.source]))

    def times(self, factor: np.ndarray) -> Links:
        """Each row multiplied by its entry of `factor`."""
        return Links(self.size, self.source, self.target, frozen(self.value * factor[self.source]), self.sparse)

    def matrix(self) -> Matrix:
        """A read-only array, dense or sparse as it was given."""
        if self.sparse:
            from scipy.sparse import csr_array

            starts = np.searchsorted(self.source, np.arange(self.size + 1, dtype=np.int32))
            return csr_array((self.value, self.target, starts.astype(np.int32)), (self.size, self.size))
        dense = np.zeros((self.size, self.size))
        dense[self.source, self.target] = self.value
        return frozen(dense)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Links) and all(
            np.array_equal(getattr(self, part), getattr(other, part)) for part in ("source", "target", "value")
        )


class RouteColumn:
    """A column that spells out each queue's links, only for the rows that are printed."""

    def __init__(self, links: Links, names: Names, first: int = 0) -> None:
        self.links, self.names, self.first = links, names, first

    def __getitem__(self, position: int) -> str:
        queue = self.first + position
        row = slice(*np.searchsorted(self.links.source, np.array([queue, queue + 1], np.int32)))
        targets, values = self.links.target[row], self.links.value[row]
        if len(targets) > MOST_TARGETS_SHOWN:
            return f"{values.sum():.4g} over {len(targets):,} queues"
        return ", ".join(f"{self.names[j]}: {p:.4g}" for j, p in zip(targets, values, strict=True))


_NO_QUEUES, _NO_VALUES = frozen(np.empty(0, np.int32)), frozen(np.empty(0))


def _is_single(matrix: Given) -> bool:
    if is_frame(matrix):
        return any(dtype == np.float32 for dtype in matrix.dtypes)
    return getattr(matrix, "dtype", None) == np.float32


def _positive(key: str, entries: Entries, names: Names) -> Entries:
    """The entries above zero; an error for one that is below, or is not finite."""
    source, target, value = entries
    kept = (value > 0) & (value < np.inf)
    if np.count_nonzero(kept) == len(kept):
        return entries
    row_total = np.bincount(source[kept], value[kept], names.size)
    good = (value >= -ZERO_BUT_FOR_ROUNDING * row_total[source]) & (value < np.inf)
    if not good.all():
        k = good.argmin()
        remedy = "Give a finite number, zero or more"
        if value[k] < 0:
            stem = key.partition("_")[0]
            remedy += f": the sign of a link comes from its matrix, {stem}_plus or {stem}_minus"
        raise names.error(source[k], f"{key} to {names[target[k]]!r} is {value[k]}. {remedy}.")
    return source[kept], target[kept], value[kept]


def _check_shape(key: str, shape: tuple[int, ...], names: Names) -> None:
    n = names.size
    if shape != (n, n):
        raise ModelError(
            f"{key} has shape {shape}, but the number of queues is {n}. "
            f"Give a {n} x {n} matrix, with a row for each source and a column for each target."
        )


def _sparse_entries(key: str, matrix: Matrix, names: Names) -> Entries:
    _check_shape(key, matrix.shape, names)
    if matrix.dtype.kind not in "fiub":
        raise ModelError(f"{key} holds entries of type {matrix.dtype}. Give real numbers.")
    rows = matrix.tocsr().astype(float)
    rows.sum_duplicates()
    return np.repeat(np.arange(rows.shape[0], dtype=np.int32), np.diff(rows.indptr)), rows.indices, rows.data


def _named_entries(key: str, matrix: Mapping[object, Given], names: Names) -> Entries:
    sources, targets, values = [], [], []
    for i, row in by_position(key, matrix, names).items():
        if not (is_dict(row) or is_series(row)):
            raise names.error(i, f"{key} is {show(row)}. Give a number for each target, by its name.")
        for j, value in by_position(f"Queue {names[i]!r}, {key}", row, names).items():
            sources.append(i)
            targets.append(j)
            values.append(checked_entry(key, value, i, j, names))
    return _in_row_order(np.array(sources, np.int64), np.array(targets, np.int64), np.array(values, float), names)


def _in_row_order(source: np.ndarray, target: np.ndarray, value: np.ndarray, names: Names) -> Entries:
    order = np.argsort(source * names.size + target, kind="stable")
    return source[order], target[order], value[order]


def _frame_entries(key: str, frame: Given, names: Names) -> Entries:
    if labels.is_default(frame.index) or labels.is_default(frame.columns):
        _check_shape(key, frame.shape, names)
    sources, targets = (np.array(side, np.int64) for side in labels.frame_positions(key, frame, names))
    cells = plain_array(key, frame)
    if cells.dtype.kind not in "fiub":
        checked = [
            checked_entry(key, value, int(sources[i]), int(targets[j]), names)
            for (i, j), value in np.ndenumerate(cells)
        ]
        cells = np.reshape(checked, cells.shape)
    row, column = np.nonzero(cells)
    return _in_row_order(sources[row], targets[column], cells[row, column].astype(float), names)


def _dense(key: str, matrix: Given, names: Names) -> np.ndarray:
    if not is_list(matrix) and names.size == 1:
        matrix = [[matrix]]
    if isinstance(matrix, list | tuple) and len(matrix) == names.size and is_series(matrix[0]):
        matrix = [per_queue(key, row, names) for row in matrix]
    try:
        dense = plain_array(key, matrix)
    except ModelError:
        raise
    except ValueError:
        i = next((i for i, row in enumerate(matrix) if not is_list(row) or len(row) != names.size), 0)
        problem = f"its row of {key} is {show(matrix[i])}. Give a number for each of the {names.size} queues."
        raise names.error(min(i, names.size - 1), problem) from None
    _check_shape(key, dense.shape, names)
    if dense.dtype == np.float16:  # so coarse that its digits are best taken as typed ones
        return dense.astype(str).astype(float)
    if dense.dtype.kind not in "fiub":
        cells = np.ndenumerate(np.asarray(matrix, object))
        dense = np.reshape([checked_entry(key, value, i, j, names) for (i, j), value in cells], dense.shape)
    return dense


def _dense_entries(dense: np.ndarray) -> Entries:
    source, target = np.nonzero(dense)
    return source, target, dense[source, target].astype(float)


def checked_entry(key: str, value: object, source: int, target: int, names: Names) -> float:
    if not is_number(value):
        problem = f"{key} to {names[target]!r} is {show(value)}. {ask_for_a_number(value)}"
        raise names.error(source, problem)
    return as_float(value)
