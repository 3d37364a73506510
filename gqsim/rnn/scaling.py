"""Map raw data into [0, 1], where it can be a load."""

from __future__ import annotations

import numpy as np


def unit_range(data: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Each column's lower end and span, with `margin` of its range to spare at both ends.

    A few wild values would squeeze all others together, so the range stops at three times the width of the
    middle 90% beyond it. A constant column gets an infinite span, since nothing was learnt about it.
    """
    low, high = data.min(0), data.max(0)
    sample = np.sort(data[:: len(data) // 1000 + 1], axis=0)
    tail = len(sample) // 20
    inner_low, inner_high = sample[tail], sample[-1 - tail]
    reach = np.where(inner_high > inner_low, 3 * (inner_high - inner_low), np.inf)
    low, high = np.maximum(low, inner_low - reach), np.minimum(high, inner_high + reach)
    return low - margin * (high - low), np.where(high > low, (1 + 2 * margin) * (high - low), np.inf)


def to_unit(data: np.ndarray, low: np.ndarray, span: np.ndarray) -> np.ndarray:
    unit = data - low
    unit /= span
    return np.clip(unit, 0, 1, out=unit)


def with_mirror(unit: np.ndarray) -> np.ndarray:
    """The columns x, then 1 - x: a neuron can only add what it hears, so each input comes both ways up."""
    return np.hstack([unit, 1 - unit])


def in_bins(unit: np.ndarray, bins: int) -> np.ndarray:
    """Each column as `bins` columns that fill up one after another, like a thermometer."""
    if bins == 1:
        return unit
    return np.clip(unit[:, :, None] * bins - np.arange(bins), 0, 1).reshape(len(unit), -1)
