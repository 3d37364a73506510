"""The readout: features of the reservoir's state, ridge regression on them, and how far to trust the result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gqsim import _engine

PROBES = 8
"""A state's leverage is estimated from this many random projections: to within a factor of two or so, which is enough
to tell a familiar state from one whose leverage is thousands of times larger."""

GRAM_ROWS = 8192

CACHED_VALUES = 2**15
"""Features are made in blocks of about this many states' loads, which stay in cache."""


@dataclass
class Features:
    """Standardised states, the inputs, the states' squares, a constant, then `products` sets of products of states."""

    centre: np.ndarray
    scale: np.ndarray
    products: int = 0

    @classmethod
    def of(cls, states: np.ndarray, products: int = 0) -> Features:
        centre, deviation = states.mean(0), states.std(0)
        # A unit that hardly moved in training, stuck at 0 or 1 say, would turn any later movement into a huge value.
        return cls(centre, 1 / np.maximum(deviation, 1e-4 * centre + 1e-3 * deviation.mean() + 1e-12), products)

    def __call__(self, states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        units = states.shape[1]
        features = np.empty((len(states), 2 * units + inputs.shape[1] + 1))
        _engine.expand(states, np.ascontiguousarray(inputs), self.centre, self.scale, features)
        if not self.products:
            return features
        # Each unit is paired with units far from it around the ring, which are the least like it.
        standard = features[:, :units]
        distances = [units * (3 - k) // 7 for k in range(self.products)]
        return np.hstack([features, *(standard * np.roll(standard, distance, axis=1) for distance in distances)])


def blocks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))


def ridge_factor(gram: np.ndarray, ridge: float) -> np.ndarray:
    """The upper triangular R with R'R = gram + ridge I."""
    return linalg.cholesky(gram + ridge * np.eye(len(gram)), check_finite=False)


def firm_factor(gram: np.ndarray, penalty: float, rows: int) -> tuple[np.ndarray, float]:
    """`ridge_factor` at a penalty per row; and that penalty, raised if it was below the Gram matrix's rounding."""
    rounding = np.finfo(float).eps * np.trace(gram) / rows
    while True:
        try:
            return np.ascontiguousarray(ridge_factor(gram, penalty * rows)), penalty
        except linalg.LinAlgError:
            if not penalty < 1e3 * rounding:
                raise
            penalty *= 10


def ridge_weights(factor: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """(targets, features)"""
    return np.ascontiguousarray(linalg.cho_solve((factor, False), moment, check_finite=False).T)


class Ridge:
    """The ridge regression of `targets` on the features of states and inputs, which are never all held at once."""

    def __init__(self, features: Features, states: np.ndarray, inputs: np.ndarray, targets: np.ndarray) -> None:
        self._features, self._states, self._inputs, self.targets = features, states, inputs, targets
        self.gram, self.moment = np.zeros(()), np.zeros(())
        for block, wanted in self.blocks():
            self.gram, self.moment = self.gram + block.T @ block, self.moment + block.T @ wanted

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Features and targets."""
        for rows in blocks(len(self.targets), GRAM_ROWS):
            yield self._features(self._states[rows], self._inputs[rows]), self.targets[rows]


def read_out(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`features @ weights.T`, summed in an order that does not depend on the number of rows."""
    outputs = np.empty((len(features), len(weights)))
    _engine.read_out(features, weights, outputs)
    return outputs


def draw_probes(factor: np.ndarray, seed: int) -> np.ndarray:
    """Rows whose products with features f have the mean square f' (R'R)^-1 f, which is the leverage of f."""
    draws = np.random.default_rng(seed).standard_normal((len(factor), PROBES))
    return np.ascontiguousarray(linalg.solve_triangular(factor, draws, check_finite=False).T)


def leverage(features: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """How unlike the training rows each row is. The readout's error there grows as its square root."""
    projections = read_out(features, probes)
    return np.vecdot(projections, projections) / len(probes)


@dataclass
class Correction:
    """A readout of what one linear model of each target misses, with the limits of trust in it."""

    base: list[int]
    """Which linear model, by target."""
    weights: np.ndarray
    probes: np.ndarray
    most_leverage: float
    largest: np.ndarray

    def trusted(self, corrections: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The corrections in full up to `most_leverage`, fading beyond it, and never above `largest` in size."""
        trust = self.most_leverage / np.maximum(leverage(features, self.probes), self.most_leverage)
        return np.clip(corrections * trust[:, None], -self.largest, self.largest)
