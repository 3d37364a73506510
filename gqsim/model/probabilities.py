"""Check the lists of numbers that define a law."""

from __future__ import annotations

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.digits import total_is_one
from gqsim.model.values import as_float, is_number, plain_array, show

SUMMING_ERROR = 1e-14
"""Probabilities that miss 1 by no more are left as they are, so that a law comes back from its file unchanged."""


def number_array(key: str, given: object) -> np.ndarray:
    """A new array of finite floats, of any shape."""
    entries = np.array(given, object) if isinstance(given, list | tuple) else plain_array(key, given)
    if not all(map(is_number, entries.ravel().tolist())):
        raise ModelError(f"{key} is {show(given)}. Give plain numbers, and as many in each row.")
    values = np.array([as_float(entry) for entry in entries.ravel().tolist()]).reshape(entries.shape)
    if not np.isfinite(values).all():
        raise ModelError(f"{key} is {show(given)}. Give finite numbers.")
    return values + 0.0  # which turns -0.0 into 0.0


def probabilities(key: str, given: object) -> np.ndarray:
    """A list that sums to 1. One that misses by the rounding of its digits is scaled."""
    values = number_array(key, given)
    if values.ndim != 1 or not len(values) or values.min() < 0:
        raise ModelError(f"{key} is {show(given)}. Give a flat list of probabilities.")
    if not total_is_one(values):
        raise ModelError(f"{key} is {show(given)}, which sums to {values.sum():.10g}. Make it sum to 1.")
    return values if abs(values.sum() - 1) <= SUMMING_ERROR else values / values.sum()
