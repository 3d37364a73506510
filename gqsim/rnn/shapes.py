"""Flat input as the table that it stands for, with any column names kept."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def dimensions(values: ArrayLike) -> int:
    """Also of an object that can be turned into an array, and nothing more."""
    return values.ndim if hasattr(values, "ndim") else np.asarray(values).ndim


def as_rows(values: ArrayLike) -> Any:
    """A single row as a table of one."""
    if dimensions(values) != 1:
        return values
    return values.to_frame().T if hasattr(values, "to_frame") else np.reshape(values, (1, -1))


def as_columns(series: ArrayLike) -> Any:
    """A number, or a flat series, as a table of one column."""
    return np.reshape(np.asarray(series), (-1, 1)) if dimensions(series) < 2 else series


def as_steps(values: ArrayLike, channels: int) -> Any:
    """With several channels, a flat list of as many values is one step of them all."""
    one_step = channels > 1 and dimensions(values) == 1 and np.asarray(values).size == channels
    return as_rows(values) if one_step else as_columns(values)
