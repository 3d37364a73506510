"""How far numbers may be from what was meant, going by the digits that were typed."""

from __future__ import annotations

import numpy as np

MOST_DIGITS = 12
"""A number with more significant digits was computed, not typed."""

LARGEST_MISS = 0.03
"""The most that rounding is blamed for. Sevenths and sixths to two digits miss 1 by 0.02."""

COMPUTED = 1e-9
"""What arithmetic may leave in a sum of probabilities."""

STRICTLY = 1 - 1e-3
"""Rounding is less than half a unit of the last digit, so 0.5 + 0.49 is not 1. This keeps that so in binary."""


def total_is_one(probabilities: np.ndarray) -> bool:
    """Whether they sum to 1, but for the rounding of their digits."""
    miss = abs(probabilities.sum() - 1)
    explained = rounding_error(probabilities, fewest_digits=2).sum()
    return bool(miss <= COMPUTED or miss < min(explained * STRICTLY, LARGEST_MISS))


def rounding_error(values: np.ndarray, fewest_digits: int, *, single: bool = False) -> np.ndarray:
    """Half a unit of each positive value's last digit, as 0.0005 for 0.333.

    It is zero for whole numbers and those with under `fewest_digits` significant digits, which are taken as exact.
    `single` says that they have passed through single precision.
    """
    most_digits, noise = (6, 1e-7) if single else (MOST_DIGITS, 1e-14)
    error = np.zeros(len(values))
    left = np.flatnonzero((values > 1e-100) & (values != np.rint(values)))
    unit = 10.0 ** np.floor(np.log10(values[left]))
    for digits in range(1, most_digits + 1):
        units = values[left] / unit
        ends_here = np.abs(units - np.rint(units)) <= noise * units
        if digits >= fewest_digits:
            error[left[ends_here]] = unit[ends_here] / 2
        left, unit = left[~ends_here], unit[~ends_here] / 10
    return error
