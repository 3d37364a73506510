"""ESQNs and streams that were stored in format 1. They have no linear part, and go on predicting as they did."""

from __future__ import annotations

import sys

import numpy as np

from gqsim.errors import ModelError
from gqsim.rnn.reservoirs import stream
from gqsim.rnn.reservoirs.online import Rule
from gqsim.rnn.reservoirs.predictor import encode
from gqsim.rnn.reservoirs.readout import Features, read_out
from gqsim.rnn.reservoirs.series import differences


class Stream(stream.Stream):
    """The readout gives the whole output, or a drifting channel's whole change, and learning changes its weights."""

    def _start(self) -> None:
        self._previous: np.ndarray | None = None
        self._rule: Rule | None = None
        self._coming = np.empty(0)
        """The last output, as a change where the channel drifts."""

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state)
        if "_rule" in state:
            return
        self._labels, self._rule, self._coming = None, None, state["_latest"]
        if state["_learnt"]:
            self._rule = Rule(self._model, state["_weights"], self.learning, self.forgetting, self.step_size)
            self._rule.factor, self._rule.steps = state["_factor"], state["_learnt"]

    def _advance(self, inputs: np.ndarray, targets: np.ndarray | None) -> np.ndarray:
        model = self._model
        features = self._features_after(differences(inputs, model.differenced_, self._previous), self.state)
        level = inputs * model.differenced_ if model.differenced_.any() else 0.0
        if targets is None:
            outputs = self._read_out(features, "coef_")
        else:
            if self._rule is None:
                self._rule = Rule(model, model.coef_.copy(), self.learning, self.forgetting, self.step_size)
            outputs = self._rule(features, (targets - level - model.target_mean_) / model.target_spread_)
            outputs = outputs * model.target_spread_ + model.target_mean_
        self._previous, self._coming = inputs[-1].copy(), outputs[-1].copy()
        return outputs + level

    def _look_ahead(self, latest: np.ndarray, steps: int, interval: float | None) -> tuple[np.ndarray, None]:
        if interval is not None:
            raise ModelError("This model was fitted by an earlier gqsim, which had no intervals. Fit it again.")
        model, state, coming = self._model, self.state.copy(), self._coming
        low, values = model.input_low_, np.empty((steps, len(coming)))
        high = low + np.where(np.isfinite(model.input_span_), model.input_span_, 0)
        for value in values:
            value[:] = np.clip(coming, low, high)
            coming = self._read_out(self._features_after(value[None], state), "forecast_coef_")[0]
        return np.where(model.differenced_, self._previous + values.cumsum(0), values), None

    def _features_after(self, inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        drive, centred = encode(self._model, inputs)
        return Features(self._model.state_centre_, self._model.state_scale_)(self._reservoir.run(drive, state), centred)

    def _read_out(self, features: np.ndarray, fitted_weights: str) -> np.ndarray:
        """By the weights learnt online if there are any, and else by the model's attribute of that name."""
        model = self._model
        if model.readout_ is not None:
            outputs = model.readout_.predict(features[:, : len(self.state) + model.n_features_in_])
            return np.reshape(outputs, (len(features), -1))
        weights = getattr(model, fitted_weights) if self._rule is None else self._rule.weights
        return read_out(features, weights) * model.target_spread_ + model.target_mean_


def answer_to_old_module_names() -> None:
    """Pickles name each class by its module, and in format 1 those were directly under gqsim.rnn."""
    for old, new in {"esqn": "esqn", "reservoir": "reservoir", "tuning": "readout", "stream": "format1"}.items():
        sys.modules[f"gqsim.rnn.{old}"] = sys.modules[f"gqsim.rnn.reservoirs.{new}"]
