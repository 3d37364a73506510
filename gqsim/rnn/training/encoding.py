"""From raw features to inputs in [0, 1], each of which drives a pair of neurons."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gqsim.rnn.scaling import to_unit, unit_range

ROUNDING = 1e-9
MOST_ROWS_FOR_EDGES = 20_000


@dataclass
class Encoding:
    """A feature's range is mapped to [0, 1]. An input then rises from 0 to 1 over one bin of that."""

    low: np.ndarray
    span: np.ndarray
    """Infinite for a constant feature, about which nothing was learnt."""
    feature: np.ndarray
    """For each input, the feature that it follows."""
    start: np.ndarray
    end: np.ndarray
    covered: np.ndarray | float = 1.0
    """For training: the share of each bin that is not margin."""

    @classmethod
    def plain(cls, features: np.ndarray, margin: float | np.ndarray) -> Encoding:
        """One input for each feature, which reaches `margin` of its range past both ends."""
        low, span = unit_range(features, 0.0)
        low = low - margin * np.where(np.isfinite(span), span, 0)
        return cls(low, span * (1 + 2 * margin), np.arange(len(low)), np.zeros(len(low)), np.ones(len(low)))

    def divided(self, features: np.ndarray, bins: int) -> Encoding:
        """Each feature's one input as `bins` of them, which fill up one after another like a thermometer."""
        if bins == 1:
            return self
        edges = np.array([_edges(values, bins) for values in self._distinct_values(features)])
        edges[:, 0], edges[:, -1] = 0, 1
        return replace(self, feature=self.feature.repeat(bins), start=edges[:, :-1].ravel(), end=edges[:, 1:].ravel())

    def with_bins(self, features: np.ndarray, bins: int) -> Encoding:
        """Keep each feature's one input, and add up to `bins` more over the values that it takes, if over two."""
        parts = [(self.feature, self.start, self.end, np.ones(len(self.feature)))]
        for k, values in enumerate(self._distinct_values(features) if bins else []):
            if len(values) > 2:
                edges = _edges(values, min(bins, len(values) - 1))
                within = np.diff(edges)
                if len(edges) > 2:  # the outer bins go on through the margins, and so do the slopes at the ends
                    edges[0], edges[-1] = 0, 1
                parts.append((np.full(len(within), k), edges[:-1], edges[1:], within / np.diff(edges)))
        feature, start, end, covered = map(np.concatenate, zip(*parts, strict=True))
        return replace(self, feature=feature, start=start, end=end, covered=covered)

    def _distinct_values(self, features: np.ndarray) -> list[np.ndarray]:
        sample = features[:: len(features) // MOST_ROWS_FOR_EDGES + 1]
        unit = to_unit(np.vstack([sample, features.min(0), features.max(0)]), self.low, self.span)
        return [np.unique(column.round(9)) for column in unit.T]

    def inputs(self, features: np.ndarray, dtype: type = float) -> np.ndarray:
        inputs: np.ndarray = np.empty((len(features), len(self.feature)), dtype)
        step = 2**18 // len(self.feature) + 1
        for first in range(0, len(features), step):
            unit = to_unit(features[first : first + step], self.low, self.span)[:, self.feature]
            unit -= self.start
            unit /= self.end - self.start
            np.clip(unit, 0, 1, out=inputs[first : first + step])
        return inputs

    @property
    def width(self) -> np.ndarray:
        return np.where(np.isfinite(self.span), self.span, 0)

    @property
    def ends(self) -> np.ndarray:
        """(2, features): the least and the greatest values that are not clipped."""
        return np.array([self.low, self.low + self.width])

    def outside(self, features: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
        """Which values are clipped by more than `tolerance` times their feature's range."""
        slack = (tolerance + ROUNDING) * self.width + 4 * np.spacing(np.abs(self.low) + self.width)
        return (features < self.low - slack) | (features > self.low + self.width + slack)

    def widened(self, other: Encoding) -> tuple[Encoding, np.ndarray, np.ndarray]:
        """Take in another's range too. Inputs over a whole range stretch with it, and other bins stay put.

        Also returns each input's factor and shift: its new value is the old one times the first, plus the second.
        """
        low = np.minimum(self.low, other.low)
        width = np.maximum(self.low - low + self.width, other.low - low + other.width)
        span = np.where(width > 0, width, np.inf)
        factor, shift = (self.width / span)[self.feature], ((self.low - low) / span)[self.feature]
        whole = (self.start == 0) & (self.end == 1)
        stays = ~whole & (factor > 0)
        start = np.where(stays, self.start * factor + shift, self.start)
        end = np.where(stays, self.end * factor + shift, self.end)
        if not whole.any():  # then the outer bins must cover the new ground
            start, end = np.where(self.start == 0, 0, start), np.where(self.end == 1, 1, end)
        widened = replace(self, low=low, span=span, start=start, end=end)
        return widened, np.where(whole, factor, 1), np.where(whole, shift, 0)


def _edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Edges that put as many of the sorted, distinct `values` in each bin."""
    if len(values) == 1:
        return np.linspace(0, 1, bins + 1)
    return np.interp(np.linspace(0, len(values) - 1, bins + 1), np.arange(len(values)), values)
