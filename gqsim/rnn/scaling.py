"""Map raw data into [0, 1], where it can be a load."""

from __future__ import annotations

import numpy as np


def fences(data: np.ndarray, widths: float) -> tuple[np.ndarray, np.ndarray]:
    """Beyond these a value is wild: among the outer 0.5% of its column, and `widths` times the rest's range away."""
    sample = np.sort(data[:: len(data) // 1000 + 1], axis=0)
    tail = (len(sample) + 180) // 200
    low, high = sample[tail], sample[-1 - tail]
    reach = np.where(high > low, widths * (high - low), np.inf)
    return low - reach, high + reach


def unit_range(data: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Each column's lower end and span, with `margin` of its range to spare at both ends.

    A wild value would squeeze all others together, so it is left outside. A constant column gets an infinite
    span, since nothing was learnt about it.
    """
    low, high = data.min(0), data.max(0)
    floor, ceiling = fences(data, 50)
    if (low < floor).any() or (high > ceiling).any():
        low, high = (
            data.min(0, where=data >= floor, initial=np.inf),
            data.max(0, where=data <= ceiling, initial=-np.inf),
        )
    return low - margin * (high - low), np.where(high > low, (1 + 2 * margin) * (high - low), np.inf)


def to_unit(data: np.ndarray, low: np.ndarray, span: np.ndarray) -> np.ndarray:
    unit = data - low
    unit /= span
    return np.clip(unit, 0, 1, out=unit)


def with_mirror(unit: np.ndarray) -> np.ndarray:
    """The columns x, then 1 - x: a neuron can only add what it hears, so each input comes both ways up."""
    return np.hstack([unit, 1 - unit])


def bin_edges(unit: np.ndarray, bins: int) -> np.ndarray:
    """(columns, bins + 1) edges from 0 to 1, with about as many rows in each bin."""
    even = np.linspace(0, 1, bins + 1)
    edges = np.tile(even, (unit.shape[1], 1))
    if bins > 1:
        edges[:, 1:-1] += (1 - 1e-6) * (np.quantile(unit, even[1:-1], axis=0).T - even[1:-1])
    return edges


def in_bins(unit: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each column as one column a bin. They fill up one after another, like a thermometer."""
    if edges.shape[1] == 2:
        return unit
    return np.clip((unit[:, :, None] - edges[:, :-1]) / np.diff(edges), 0, 1).reshape(len(unit), -1)
