"""Make class probabilities honest, by a temperature that is fitted to held-out rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.rnn.training.objective import CrossEntropy

SHARPNESSES = np.geomspace(2, 0.02, 31)
"""Inverse temperatures to try. Held-out rows with no mistake would ask for more than 2, on no evidence."""


@dataclass
class Calibration:
    """Scores become sharpness * score + shift."""

    sharpness: float = 1.0
    shift: np.ndarray | float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.sharpness * scores + np.reshape(self.shift, (-1, 1))


def calibrate(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, log_prior: np.ndarray) -> Calibration:
    """The calibration with the least log-loss on held-out `scores`, which like `targets` are (classes, rows).

    Blunter scores move towards the classes' shares, which is all that can be said when nothing was learnt.
    The targets are smoothed as if one more row had been seen, whose class was drawn from those shares.
    """
    doubt = 1 / (len(weights) + 1)
    smoothed = (1 - doubt) * targets + doubt * np.exp(log_prior)[:, None]
    best, least = Calibration(), np.inf
    for sharpness in SHARPNESSES.tolist():
        candidate = Calibration(sharpness, max(1 - sharpness, 0) * log_prior)
        loss = CrossEntropy()(candidate(scores), smoothed)[0] @ weights
        if loss >= least:
            break
        best, least = candidate, loss
    return best
