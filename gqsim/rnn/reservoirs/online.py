"""`Learner`: a stream's running adjustment to the fitted readout."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.rnn.reservoirs.mixing import SHORT_MEMORY, Delay, Smoother, Weigher
from gqsim.rnn.reservoirs.readout import read_out

if TYPE_CHECKING:
    from gqsim.rnn.reservoirs.esqn import ESQN

LARGEST_ADJUSTMENT = 3.0
"""In root mean squares of the recent errors that it is meant to remove. A larger one is the readout gone astray."""

PRIOR = 0.03
"""The learner's weight beside the fitted model's 1, while their errors are alike."""


class Rule:
    """Recursive least squares or normalised least mean squares, on `weights`, which it changes in place."""

    def __init__(self, model: ESQN, weights: np.ndarray, learning: str, forgetting: float, step_size: float) -> None:
        self.weights, self.steps = weights, 0
        self.factor = model.gram_factor_.copy() if learning == "rls" else None
        self._ridge, self._forgetting, self._step_size = model.ridge_, forgetting, step_size

    def __call__(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's outputs, made before its targets correct the weights."""
        targets, outputs = np.ascontiguousarray(targets), np.empty(targets.shape)
        if self.factor is None:
            _engine.learn_lms(features, targets, self.weights, outputs, self._step_size)
        else:
            memory = self.factor, self._forgetting, self._ridge, self.steps
            _engine.learn_rls(features, targets, self.weights, outputs, *memory)
        self.steps += len(features)
        return outputs


class Learner:
    """Learns what the reservoir's predictions miss, and is listened to as far as that beats the fitted model."""

    def __init__(self, model: ESQN, learning: str, forgetting: float, step_size: float) -> None:
        self._rule = Rule(model, np.zeros_like(model.coef_), learning, forgetting, step_size)
        self._usual_error, targets = model.usual_error_, len(model.coef_)
        self._missed = Smoother(2 * SHORT_MEMORY, np.zeros(targets))
        self._weigher = Weigher((targets, 2), prior=np.array([1, PRIOR]))
        self._largest, self.share = np.zeros(targets), np.zeros(targets)
        self._largest_before, self._share_before = Delay(1, self._largest), Delay(1, self.share)

    def learn(self, features: np.ndarray, corrected: np.ndarray, fitted: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The outputs, from the reservoir's `corrected` predictions and the whole `fitted` model's."""
        missed = truth - corrected
        largest = LARGEST_ADJUSTMENT * np.sqrt(self._missed(missed**2))
        limit = self._largest_before(largest)
        learnt = corrected + np.clip(self._rule(features, missed), -limit, limit)
        errors = np.stack([fitted - truth, learnt - truth], axis=-1)
        shares = self._weigher((errors / self._usual_error[:, None]) ** 2)[..., 1]
        self._largest, self.share = largest[-1], shares[-1]
        return fitted + self._share_before(shares) * (learnt - fitted)

    def predict(self, features: np.ndarray, corrected: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """The outputs by what has been learnt so far."""
        learnt = corrected + np.clip(read_out(features, self._rule.weights), -self._largest, self._largest)
        return fitted + self.share * (learnt - fitted)
