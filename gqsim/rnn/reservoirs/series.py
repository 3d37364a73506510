"""What a training series is like: its spikes, its drift, its seasons, and whether the targets are its own future."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from scipy import signal

from gqsim.rnn.scaling import fences

LONGEST_PERIOD = 2100
"""A week of five-minute steps fits."""

FEWEST_SEASONS = 2.5

STEPS_IN_A_DAY = (24, 48, 96, 144, 288)
"""Where one of these is a period, a week is worth trying too."""

SAME_VALUES = 1e-4
"""Two series that differ by less than this share of their changes' size differ by rounding alone."""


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


def spread(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 if it is constant: something to divide by."""
    deviation = values.std(0)
    return np.where(deviation > 1e-14 * np.abs(values).max(0), deviation, 1)


def likely_periods(series: np.ndarray) -> list[int]:
    """Lags at which the autocorrelation of a flat series, or of its changes, peaks. Ranks keep spikes out of it."""
    longest = min(int(len(series) / FEWEST_SEASONS), LONGEST_PERIOD)
    periods: set[int] = set()
    for values in (_ranks(np.diff(series)), signal.detrend(_ranks(series))):
        centred = values - values.mean()
        if centred.std() < 0.1:  # constant, or a straight line
            continue
        correlation = signal.correlate(centred, centred)[len(centred) - 1 :][: longest + 2] / (centred @ centred)
        periods |= _peaks(correlation, luck=2 / np.sqrt(len(series)))
    weeks = {7 * period for period in periods if period in STEPS_IN_A_DAY and 7 * period <= longest}
    return sorted(periods | weeks)


def _ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2


def _peaks(correlation: np.ndarray, luck: float) -> set[int]:
    """The three strongest peaks, the highest one well beyond them, and the peaks of which those are multiples."""
    lags, shape = signal.find_peaks(correlation, prominence=0)
    strength = np.minimum(correlation[lags], shape["prominences"])
    strongest = [int(lags[k]) for k in np.argsort(-strength)[:3] if strength[k] > luck]
    if not strongest:
        return set()
    found = set(strongest)
    beyond = lags[lags > 2.5 * strongest[0]]
    if len(beyond):
        found.add(int(beyond[correlation[beyond].argmax()]))
    for period in list(found):
        parts = {round(period / k) for k in range(2, 13)} & set(lags.tolist())
        found |= {part for part in parts if correlation[part] > 0.6 * correlation[period]}
    return found


@dataclass
class Lead:
    """Says that target j at step t is input `channels[j]` at step t + `steps`, or its change until then.

    It may be in other units: times `slope[j]`, plus `offset[j]`.
    """

    steps: int
    channels: np.ndarray
    is_change: np.ndarray
    slope: np.ndarray
    offset: np.ndarray

    @classmethod
    def next_step(cls, channels: int) -> Lead:
        return cls(1, np.arange(channels), np.zeros(channels, bool), np.ones(channels), np.zeros(channels))

    def is_next_step(self, channels: int) -> bool:
        converted = (self.slope != 1).any() or self.offset.any() or self.is_change.any()
        return self.steps == 1 and not converted and np.array_equal(self.channels, np.arange(channels))

    def as_future(self, targets: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The inputs' future values that the targets stand for."""
        return (targets - self.offset) / self.slope + np.where(self.is_change, inputs[:, self.channels], 0)

    def as_targets(self, future: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return (future - np.where(self.is_change, inputs[:, self.channels], 0)) * self.slope + self.offset


def find_lead(inputs: list[np.ndarray], targets: list[np.ndarray]) -> Lead | None:
    """How the targets are the inputs' own future in every series, if they are."""
    longest, width = int(np.argmax([len(series) for series in inputs])), inputs[0].shape[1]
    for steps in _likely_leads(inputs[longest], targets[longest]):
        future = np.vstack([series[steps:] for series in inputs])
        candidates = np.hstack([future, future - np.vstack([series[:-steps] for series in inputs])])
        wanted = np.vstack([series[:-steps] for series in targets])
        matches = list(takewhile(bool, (_matching_column(candidates, target, j) for j, target in enumerate(wanted.T))))
        if len(matches) == wanted.shape[1]:
            columns, slope, offset = np.array(matches).T
            return Lead(steps, columns.astype(int) % width, columns >= width, slope, offset)
    return None


def _likely_leads(inputs: np.ndarray, targets: np.ndarray) -> list[int]:
    """One step, then the shifts at which the first target's changes are most like those of some input."""
    changes, wanted = np.diff(inputs, axis=0), np.diff(targets[:, :1], axis=0)
    likeness = signal.fftconvolve(changes / spread(changes), wanted[::-1], axes=0)[len(wanted) :]
    likeness = np.abs(likeness[: len(inputs) // 2]).max(1)
    return [1, *(np.argsort(-likeness)[:8] + 1).tolist()]


def _matching_column(candidates: np.ndarray, target: np.ndarray, first: int) -> tuple[int, float, float] | None:
    """The column that is the target, perhaps in other units, with the slope and offset. `first` is tried first."""
    columns = np.roll(np.arange(candidates.shape[1]), -first).tolist()
    tolerance = SAME_VALUES * np.abs(np.diff(target)).mean()
    for column in columns:
        if np.abs(candidates[:, column] - target).max() <= tolerance:
            return column, 1.0, 0.0
    for column in columns:
        centred = candidates[:, column] - candidates[:, column].mean()
        if not centred.any() or tolerance == 0:
            continue
        slope = centred @ (target - target.mean()) / (centred @ centred)
        if np.abs(slope * centred + target.mean() - target).max() <= tolerance:
            return column, slope, target.mean() - slope * candidates[:, column].mean()
    return None
