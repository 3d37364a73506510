"""What a liquid state machine takes from its training data: the inputs' range, a liquid, and the readout."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gqsim.rnn.liquids.liquid import MEAN_CHAIN, Liquid
from gqsim.rnn.liquids.running import Runner
from gqsim.rnn.threads import blas_threads

OUTLYING = 0.001
"""This share of a channel's values, at each end, does not count towards its range."""

BEYOND_RANGE = 0.5
"""Inputs may leave the range by this share of it, and are then clipped."""

SHORTEST_SCALE, MOST_SCALES = 0.25, 6
"""In steps: on a shorter time scale most chains are passed within the last step. No more than so many are tried."""

TRIAL_SEQUENCES, TRIAL_SHARE, FEWEST_TRIAL_EVENTS = 400, 0.2, 50_000
"""A liquid is tried on so many sequences, with this share of the budget, or so many events if it has them."""

PENALTIES = np.logspace(-1, 4, 11)
"""On standardised activity. Its noise is a penalty already, so smaller ones change nothing."""

NARROW_LEAD = 0.1
"""A right answer whose score leads by about this little counts partly as a mistake, so that the count is smooth."""


def input_range(sequences: np.ndarray) -> np.ndarray:
    """Each channel's low and high: (2, channels). One that is constant but for rare values keeps those."""
    values = sequences.reshape(-1, sequences.shape[2])
    low, high = np.quantile(values, OUTLYING, 0, method="lower"), np.quantile(values, 1 - OUTLYING, 0, method="higher")
    return np.where(low < high, [low, high], [values.min(0), values.max(0)])


def scaled(sequences: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """With the range from 0 to 1. A channel that was constant is 0."""
    low, high = limits / 2  # halves, whose differences cannot overflow
    with np.errstate(over="ignore"):
        shares = (sequences / 2 - low) / np.where(low < high, high - low, np.inf)
    return np.clip(shares, -BEYOND_RANGE, 1 + BEYOND_RANGE)


@dataclass(frozen=True)
class Readout:
    weights: np.ndarray
    intercept: np.ndarray
    error: float
    """The smoothed share of mistakes, leaving out one sequence at a time."""


def fit_readout(activity: np.ndarray, targets: np.ndarray) -> Readout:
    """Ridge regression on targets of 1 and -1, with the penalty of least error.

    One singular value decomposition gives every penalty's fit, and its residuals as if each row had been left out.
    """
    centre, spread = activity.mean(0), activity.std(0) + 1  # a unit that hardly fires is not magnified
    mean, readouts = targets.mean(0), []
    with blas_threads(activity.size * min(activity.shape)):
        left, singular, right = np.linalg.svd((activity - centre) / spread, full_matrices=False)
        projected = left.T @ (targets - mean)
        for penalty in PENALTIES:
            kept = singular**2 / (singular**2 + penalty)
            leverage = left**2 @ kept + 1 / len(targets)
            residuals = (targets - mean - (left * kept) @ projected) / (1 - leverage[:, None])
            weights = (projected.T * singular / (singular**2 + penalty)) @ right / spread
            readouts.append(Readout(weights, mean - weights @ centre, _mistakes(targets - residuals, targets)))
    return min(readouts, key=lambda readout: readout.error)


def _mistakes(scores: np.ndarray, targets: np.ndarray) -> float:
    """Squared errors would favour a short memory, which has little noise, over one that tells more classes apart."""
    if targets.shape[1] == 1:
        scores, targets = np.hstack([-scores, scores]), np.hstack([-targets, targets])
    lead = scores[targets > 0] - np.where(targets > 0, -np.inf, scores).max(1)
    return float(expit(-lead / NARROW_LEAD).mean())


def time_scales(steps: int) -> np.ndarray:
    """Doubling, or rising faster, up to the one at which a chain of mean length holds the whole sequence."""
    doublings = max(math.ceil(math.log2(steps / MEAN_CHAIN / SHORTEST_SCALE)), 1)
    return SHORTEST_SCALE * 2 ** np.linspace(0, doublings, min(doublings + 1, MOST_SCALES))


@dataclass
class Search:
    """Compares liquids by their readouts' errors, in cheaper runs of some of the sequences."""

    sequences: np.ndarray
    targets: np.ndarray
    max_events: int
    rng: np.random.Generator
    report: Callable[[float], None]

    def best_liquid(self, units: int, wirings: int, time_scale: float | None) -> Liquid:
        """First a time scale for one wiring, unless it is given; then a wiring for that time scale."""
        inputs = self.sequences.reshape(-1, self.sequences.shape[2])
        first, *others = (Liquid.random(units, inputs, self.rng) for _ in range(wirings))
        if time_scale and not others:
            return first.tuned(time_scale, self.max_events, self.sequences)
        scales = [time_scale] if time_scale else time_scales(self.sequences.shape[1]).tolist()
        chosen = self.rng.permutation(len(self.sequences))[:TRIAL_SEQUENCES]
        budget = max(TRIAL_SHARE * self.max_events, min(FEWEST_TRIAL_EVENTS, self.max_events))
        sequences, trials = self.sequences[chosen], len(scales) + len(others)
        tried: list[Liquid] = []
        errors: list[float] = []

        def attempt(wiring: Liquid, scale: float) -> None:
            tried.append(wiring.tuned(scale, budget, sequences))
            activity, _ = Runner(tried[-1]).activity(
                sequences, fresh_seeds(len(chosen), self.rng), lambda share: self.report((len(errors) + share) / trials)
            )
            errors.append(fit_readout(activity, self.targets[chosen]).error)

        for scale in scales:
            attempt(first, scale)
        best_scale = scales[np.argmin(errors)]
        for wiring in others:
            attempt(wiring, best_scale)
        return tried[np.argmin(errors)].tuned(best_scale, self.max_events, self.sequences)


def fresh_seeds(count: int, rng: np.random.Generator) -> list[list[int]]:
    """In training even equal sequences get noise of their own, or the readout would learn the noise."""
    return rng.integers(2**63, size=(count, 1)).tolist()
