"""Flat input as the table that it stands for, with any column names kept."""

from typing import Any

import numpy as np


def as_rows(values: Any) -> Any:
    """A single row as a table of one."""
    if np.ndim(values) != 1:
        return values
    return values.to_frame().T if hasattr(values, "to_frame") else np.reshape(values, (1, -1))


def as_columns(series: Any) -> Any:
    """A number, or a flat series, as a table of one column."""
    return np.reshape(np.asarray(series), (-1, 1)) if np.ndim(series) < 2 else series


def as_steps(values: Any, channels: int) -> Any:
    """With several channels, a flat list of as many values is one step of them all."""
    return as_rows(values) if channels > 1 and np.shape(values) == (channels,) else as_columns(values)
