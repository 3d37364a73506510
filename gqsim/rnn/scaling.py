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
