"""Routing matrices, held as lists of links so that a sparse one is never made dense."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.names import Names
from gqsim.model.values import as_float, ask_for_a_number, frozen, is_list, is_number, show

ROUNDING = 1e-12
"""A row of probabilities this close to 1 sums to 1."""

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
    coarse: bool = False
    """Whether it was given in single precision."""

    @classmethod
    def parse(cls, key: str, matrix: Any, names: Names) -> Links:
        """Read a nested list, a dense or sparse array, or a dict of dicts by name."""
        if hasattr(matrix, "tocoo"):
            _check_shape(key, matrix.shape, names)
            entries, sparse = _sparse_entries(matrix), True
        elif isinstance(matrix, Mapping):
            entries, sparse = _named_entries(key, matrix, names), names.size > LARGEST_DENSE
        elif matrix is None or (is_number(matrix) and matrix == 0):
            entries, sparse = _named_entries(key, {}, names), names.size > LARGEST_DENSE
        else:
            entries, sparse = _dense_entries(key, matrix, names), False
        source, target, value = entries
        good = (value >= 0) & (value < np.inf)
        if not good.all():
            k = good.argmin()
            remedy = "Give a finite number, zero or more"
            if value[k] < 0:
                stem = key.partition("_")[0]
                remedy += f": the sign of a link comes from its matrix, {stem}_plus or {stem}_minus"
            raise names.error(source[k], f"{key} to {names[target[k]]!r} is {value[k]}. {remedy}.")
        kept = slice(None) if value.all() else value > 0
        source, target = (frozen(ends[kept].astype(np.int32)) for ends in (source, target))
        return cls(
            names.size, source, target, frozen(value[kept]), sparse, getattr(matrix, "dtype", None) == np.float32
        )

    @classmethod
    def of(cls, dense: np.ndarray) -> Links:
        """From an array that is known to be valid."""
        source, target = np.nonzero(dense)
        return cls(
            len(dense), source.astype(np.int32), target.astype(np.int32), dense[source, target].astype(float), False
        )

    def row_sums(self) -> np.ndarray:
        return np.bincount(self.source, self.value, self.size).astype(float, copy=False)

    def over(self, divisor: np.ndarray) -> Links:
        """Each row divided by its entry of `divisor`."""
        return replace(self, value=frozen(self.value / divisor[self.source]))

    def times(self, factor: np.ndarray) -> Links:
        """Each row multiplied by its entry of `factor`."""
        return replace(self, value=frozen(self.value * factor[self.source]))

    def matrix(self) -> Any:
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


def unrounded(parts: dict[str, Links], whole: np.ndarray | float = 1.0) -> dict[str, Links]:
    """`parts`, with the rows that single precision alone keeps from summing to `whole` made to do so."""
    if not any(links.coarse for links in parts.values()):
        return parts
    total = np.sum([links.row_sums() for links in parts.values()], axis=0)
    excess = np.divide(total, whole, out=np.ones(len(total)), where=np.abs(total - whole) < 1e-6 * whole)
    return {key: replace(links.over(excess), coarse=False) for key, links in parts.items()}


def leftover(parts: Mapping[str, Links], names: Names) -> np.ndarray:
    """What the rows of `parts` together leave of 1; an error if they exceed it."""
    total = np.sum([links.row_sums() for links in parts.values()], axis=0)
    if total.max() > 1 + ROUNDING:
        i = (total > 1 + ROUNDING).argmax()
        used = " + ".join(key for key, links in parts.items() if i in links.source)
        raise names.error(
            i, f"{used} sums to {total[i]:.13g}. These are probabilities: lower them to a sum of at most 1."
        )
    return frozen(np.where(total < 1 - ROUNDING, 1 - total, 0.0))


Entries = tuple[np.ndarray, np.ndarray, np.ndarray]


def _check_shape(key: str, shape: tuple[int, ...], names: Names) -> None:
    n = names.size
    if shape != (n, n):
        raise ModelError(
            f"{key} has shape {shape}, but the number of queues is {n}. "
            f"Give a {n} x {n} matrix, with a row for each source and a column for each target."
        )


def _sparse_entries(matrix: Any) -> Entries:
    rows = matrix.tocsr().astype(float)
    rows.sum_duplicates()
    return np.repeat(np.arange(rows.shape[0], dtype=np.int32), np.diff(rows.indptr)), rows.indices, rows.data


def _named_entries(key: str, matrix: Mapping[Any, Any], names: Names) -> Entries:
    sources, targets, values = [], [], []
    for source, row in matrix.items():
        i = names.index(source, f"{key}: ")
        if not isinstance(row, Mapping):
            raise names.error(i, f"{key} is {show(row)}. Give a number for each target, by its name.")
        where = f"Queue {names[i]!r}, {key}: "
        for target, value in row.items():
            j = names.index(target, where)
            sources.append(i)
            targets.append(j)
            values.append(_entry(key, value, i, j, names))
    source, target = np.array(sources, np.int64), np.array(targets, np.int64)
    order = np.argsort(source * names.size + target, kind="stable")
    return source[order], target[order], np.array(values, float)[order]


def _dense_entries(key: str, matrix: Any, names: Names) -> Entries:
    if hasattr(matrix, "columns") and all(isinstance(label, str) for label in [*matrix.index, *matrix.columns]):
        return _named_entries(key, matrix.to_dict("index"), names)
    if not is_list(matrix) and names.size == 1:
        matrix = [[matrix]]
    try:
        dense = np.asarray(matrix)
    except ValueError:
        i = next((i for i, row in enumerate(matrix) if not is_list(row) or len(row) != names.size), 0)
        problem = f"its row of {key} is {show(matrix[i])}. Give a number for each of the {names.size} queues."
        raise names.error(min(i, names.size - 1), problem) from None
    _check_shape(key, dense.shape, names)
    if dense.dtype.kind not in "fiub":
        cells = np.ndenumerate(np.asarray(matrix, object))
        dense = np.reshape([_entry(key, value, i, j, names) for (i, j), value in cells], dense.shape)
    source, target = np.nonzero(dense)
    return source, target, dense[source, target].astype(float)


def _entry(key: str, value: Any, source: int, target: int, names: Names) -> float:
    if not is_number(value):
        problem = f"{key} to {names[target]!r} is {show(value)}. {ask_for_a_number(value)}"
        raise names.error(source, problem)
    return as_float(value)
