"""Prepare a series that is to predict itself: spikes and drift would each defeat a reservoir."""

from __future__ import annotations

import numpy as np

from gqsim.rnn.scaling import fences


def without_spikes(series: np.ndarray) -> np.ndarray:
    """Each wild value replaced by the last sane one. It cannot be foreseen, and least squares would serve it alone."""
    floor, ceiling = fences(series, 2)
    sane = (floor <= series) & (series <= ceiling)
    latest = np.maximum.accumulate(np.where(sane, np.arange(len(series))[:, None], sane.argmax(0)))
    return np.take_along_axis(series, latest, axis=0)


def drifts(series: np.ndarray) -> np.ndarray:
    """Which channels have a level that moves about as far as they vary around it, and so will leave their range."""
    thirds = np.array_split(series, 3)
    return np.ptp([part.mean(0) for part in thirds], axis=0) > 1.5 * np.mean([part.std(0) for part in thirds], axis=0)


def differences(series: np.ndarray, channels: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """The series with `channels` as changes since the step before, of which the first has none unless it is given."""
    if not channels.any():
        return series
    return series - channels * np.vstack([series[0] if before is None else before, series[:-1]])
