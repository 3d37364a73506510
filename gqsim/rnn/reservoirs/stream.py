"""`Stream`: an ESQN that keeps its state, and can go on learning."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_array

from gqsim import _engine
from gqsim.errors import ModelError
from gqsim.model.values import is_number, show, whole
from gqsim.rnn.reservoirs.series import differences
from gqsim.rnn.reservoirs.tuning import Features
from gqsim.rnn.shapes import as_steps

if TYPE_CHECKING:
    from gqsim.rnn.reservoirs.esqn import ESQN


class Stream:
    """Made by `ESQN.stream`. Feeding it a series in pieces gives exactly what one call would.

    It learns on its own copy of the ridge readout: by "rls", recursive least squares that discounts each
    earlier step by `forgetting`, or by "lms", normalised least mean squares with `step_size`.

    Attributes
    ----------
    state : (n_units,)
        The units' loads now.
    """

    def __init__(self, model: ESQN, learning: str, forgetting: float, step_size: float) -> None:
        if learning not in ("rls", "lms"):
            raise ModelError(f'learning is {learning!r}. Give "rls" or "lms".')
        if not (is_number(forgetting) and 0.9 <= forgetting <= 1):
            raise ModelError(f"forgetting is {show(forgetting)}. Give a factor from 0.9 to 1, such as 0.999.")
        if not (is_number(step_size) and 0 < step_size < 2):
            raise ModelError(f"step_size is {show(step_size)}. Give a number between 0 and 2, such as 0.1.")
        self.learning, self.forgetting, self.step_size = learning, forgetting, step_size
        self.state = model.rest_.copy()
        self._model, self._reservoir = copy.copy(model), model._reservoir()
        self._features = Features(model.state_centre_, model.state_scale_)
        self._weights = model.coef_.copy() if model.readout_ is None else np.empty(0)
        self._factor: np.ndarray | None = None
        self._learnt = 0
        self._previous: np.ndarray | None = None
        self._latest: np.ndarray | None = None

    def predict(self, U: Any) -> np.ndarray:
        """Take in the next steps of the series, and return their outputs."""
        return self._shaped(self._advance(self._model._inputs(U), None))

    def learn(self, U: Any, y: Any) -> np.ndarray:
        """Like `predict`, but after each output correct the readout by its target."""
        model, inputs = self._model, self._model._inputs(U)
        if model.readout_ is not None:
            raise ModelError('Only the ridge readout can learn online. Fit the ESQN with readout="ridge".')
        targets = check_array(as_steps(y, len(self._weights)), dtype=float, input_name="y")
        if targets.shape != (len(inputs), len(self._weights)):
            raise ModelError(
                f"y has shape {targets.shape}. Give {len(inputs):,} steps of {len(self._weights)} outputs."
            )
        return self._shaped(self._advance(inputs, targets))

    def forecast(self, steps: int) -> np.ndarray:
        """The next `steps` values, each fed back as the input after it. The stream itself stays where it is."""
        model = self._model
        if not model.predicts_next_:
            raise ModelError("A forecast needs a model of the series' next step. Fit one with fit(U), giving no y.")
        if self._latest is None:
            raise ModelError("The stream has seen nothing to go on from. Give it the series with predict(U) first.")
        weights = self._weights if self._learnt or model.readout_ is not None else model.forecast_coef_
        values = self._run_free(weights, self.state, self._latest, whole("steps", steps, 1, 10**8))
        return self._shaped(np.where(model.differenced_, self._previous + values.cumsum(0), values))

    def _run_free(self, weights: np.ndarray, state: np.ndarray, latest: np.ndarray, steps: int) -> np.ndarray:
        ahead, values = copy.copy(self), np.empty((steps, len(latest)))
        ahead.state, ahead._weights = state.copy(), weights
        # Errors feed back and can grow, so the forecast stays within the range that the reservoir can follow.
        low, span = self._model.input_low_, self._model.input_span_
        high = low + np.where(np.isfinite(span), span, 0)
        for value in values:
            value[:] = np.minimum(np.maximum(latest, low), high)
            latest = ahead._respond(value[None], None)[0]
        return values

    def _shaped(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0] if self._model.flat_output_ else outputs

    def _advance(self, inputs: np.ndarray, targets: np.ndarray | None) -> np.ndarray:
        """Take in steps as the user gives them; targets and outputs are levels too."""
        model = self._model
        changes, self._previous = differences(inputs, model.differenced_, self._previous), inputs[-1].copy()
        level = inputs * model.differenced_ if model.differenced_.any() else 0.0
        if targets is not None:
            targets = np.ascontiguousarray((targets - level - model.target_mean_) / model.target_spread_)
        return self._respond(changes, targets) + level

    def _respond(self, inputs: np.ndarray, targets: np.ndarray | None) -> np.ndarray:
        model, (drive, centred) = self._model, self._model._encode(inputs)
        outputs = np.empty((len(inputs), len(model.target_mean_)))
        step = 2 ** (15 if model.readout_ is None else 21) // len(self.state) + 1  # a block that stays in cache
        for start in range(0, len(inputs), step):
            rows = slice(start, start + step)
            features = self._features(self._reservoir.run(drive[rows], self.state), centred[rows])
            if model.readout_ is not None:
                linear = features[:, : len(self.state) + inputs.shape[1]]
                outputs[rows] = np.reshape(model.readout_.predict(linear), outputs[rows].shape)
            elif targets is None:
                _engine.read_out(features, self._weights, outputs[rows])
            else:
                self._learn(features, targets[rows], outputs[rows])
        if model.readout_ is None:
            outputs = outputs * model.target_spread_ + model.target_mean_
        self._latest = outputs[-1].copy()
        return outputs

    def _learn(self, features: np.ndarray, targets: np.ndarray, outputs: np.ndarray) -> None:
        if self.learning == "lms":
            _engine.learn_lms(features, targets, self._weights, outputs, self.step_size)
        else:
            if self._factor is None:
                self._factor = self._model.gram_factor_.copy()
            memory = self._factor, self.forgetting, self._model.ridge_, self._learnt
            _engine.learn_rls(features, targets, self._weights, outputs, *memory)
        self._learnt += len(features)
