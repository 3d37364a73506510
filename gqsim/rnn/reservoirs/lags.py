"""Features for linear models: each is a weighted sum of a series' latest changes, the latest first.

Ridge regression shrinks a small feature more than a large one, so their sizes say what to expect before any data:
that recent changes matter more than old ones, and that a season repeats.
"""

from __future__ import annotations

import numpy as np

LONGEST_MEMORY = 4200
"""No feature reaches further back: two weeks of five-minute steps."""

LONGEST_MEAN = 256


def recent(lags: int, longest_mean: int) -> list[np.ndarray]:
    """The latest changes one by one, and the distance from the means of the last 4, 8, 16, ... values."""
    features = [np.eye(1, lag + 1, lag)[0] / np.sqrt(lag + 1) for lag in range(lags)]
    length = 4
    while length <= min(longest_mean, LONGEST_MEAN):
        features.append((1 - np.arange(length) / length) / (2 * np.sqrt(length)))
        length *= 2
    return features


def seasonal(periods: list[int], fading: float, lead: int, steps: int) -> list[np.ndarray]:
    """What earlier seasons did at this point, and before it. Each season counts `fading` times the one after it."""
    features, usual_changes = [], []
    for period in periods:
        usual = _usual_change(period, fading, steps)
        usual_changes.append(usual)
        features += [np.convolve(np.append(0, usual), before) for before in recent(min(3, period - 1), min(period, 64))]
        # Over several steps ahead, the latest season that is wholly known lies further back.
        known = np.append(np.zeros((lead - 1) // period * period), usual)
        coming = np.convolve(known, np.ones(lead))[lead - 1 :] / np.sqrt(lead)
        features.append(3 * coming)
        # A season that comes a little early, or is blurred by noise.
        features += [coming[shift:] / 2 for shift in (1, 2) if period > 4 * shift]
        for reach in (4, 16):
            if period > 8 * reach:
                features.append(np.convolve(coming[reach:], np.ones(2 * reach + 1)) / np.sqrt(2 * reach + 1))
    if len(usual_changes) == 2:
        features.append(np.convolve(np.append(0, usual_changes[0]), usual_changes[1])[:LONGEST_MEMORY])
    return features


def _usual_change(period: int, fading: float, steps: int) -> np.ndarray:
    """The mean of the changes one, two, ... periods before the coming one."""
    seasons = max(1, min(int(3 / (1 - fading)), min(steps, LONGEST_MEMORY) // period)) if fading else 1
    shares = fading ** np.arange(seasons)
    weights = np.zeros(seasons * period)
    weights[period - 1 :: period] = shares / shares.sum()
    return weights


def stacked(features: list[np.ndarray]) -> np.ndarray:
    """(features, lags)"""
    matrix = np.zeros((len(features), max(map(len, features))))
    for row, feature in zip(matrix, features, strict=True):
        row[: len(feature)] = feature
    return matrix
