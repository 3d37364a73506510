"""Forecasts many steps ahead.

Each model runs free, from now and from earlier steps of the same series. Its errors from those earlier origins
give its weight at each horizon, and the errors of the weighted forecast give the prediction intervals.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from gqsim.rnn.reservoirs.mixing import TINY, Mixer, blend, shares
from gqsim.rnn.reservoirs.panel import LAST_VALUE, PLAIN_AUTOREGRESSION
from gqsim.rnn.reservoirs.predictor import Predictor, encode
from gqsim.rnn.reservoirs.readout import Correction

if TYPE_CHECKING:
    from gqsim.rnn.reservoirs.online import Learner

ORIGINS = 64
OLDEST_ORIGIN = 1500
"""In steps before now. The origins lie closer together towards now, so recent errors count for more."""

FEWEST_STEPS = 12
"""A shorter series has too few origins to learn from."""

POWER, ORIGIN_POWER, ONE_STEP_POWER = 2.0, 1.5, 0.6
"""A model's weight goes as inverse powers of its mean and its typical squared error up to the horizon, and as a
power of its weight for the next step, which is quicker to notice a change but says less at each further step."""

TEXTBOOK_PRIOR = 2.0
REVERTING_PRIOR = 0.1
"""Factors on the weights of the last value and the plain autoregression; and, in a series that drifts, of models
that draw it back. All were chosen on the development series of the benchmark."""

NEAR_ENOUGH = 0.03
"""A loss below this share of all the models' mean earns no more credit: on counts, it may be 0 by luck."""

JUMP_MARGIN = 2.0
"""A jump counts half if its square is this many times the last value's usual squared error at a horizon."""

ROOM = 1.0
"""A path stays within this many times the range of the values seen, on either side of that range."""


class FreeRun:
    """Continues a (channels, time) history from some origins, each given as its age in steps."""

    def __init__(self, predictor: Predictor, history: np.ndarray, ages: np.ndarray) -> None:
        self._predictor, model = predictor, predictor.model
        ends = history.shape[1] - ages
        self._past = np.stack([history[:, end - predictor.window : end] for end in ends])
        self._low = np.minimum(history.min(1), model.value_range_[0])
        self._high = np.maximum(history.max(1), model.value_range_[1])

    def _bounds(self, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """(steps, channels) each. A channel that drifts may go on doing so, at twice its pace in training."""
        model = self._predictor.model
        drift = np.where(model.differenced_, 2 * np.arange(steps)[:, None] / model.n_steps_, 0)
        room = (ROOM + drift) * (self._high - self._low)
        return self._low - room, self._high + room

    def linear(self, k: int, steps: int) -> np.ndarray:
        """(origins, steps, channels), by each channel's k-th linear model."""
        models = [panel[k] for panel in self._predictor.panels]
        if len(models[0].channels) > 1:
            return self._stepwise(lambda past: np.hstack([model.predict(past, 1) for model in models]), steps)
        paths = np.stack([model.run_free(self._past, steps) for model in models], axis=-1)
        return np.clip(np.where(np.isnan(paths), self._past[:, None, :, -1], paths), *self._bounds(steps))

    def reservoir(self, states: np.ndarray, by: Correction, steps: int, learner: Learner | None = None) -> np.ndarray:
        """(origins, steps, channels), from the reservoir's `states` just before each origin's last value."""
        predictor, model = self._predictor, self._predictor.model
        reservoir = model._reservoir()

        def advance(past: np.ndarray) -> np.ndarray:
            nonlocal states
            latest, base = past[..., -1], predictor.base(by.base, past, 1)[:, 0]
            drive, centred = encode(model, latest - past[..., -2] * model.differenced_)
            states = reservoir.step(drive, states)
            features = predictor.features(states, centred, latest, base)
            corrected = predictor.corrected(by, features, latest, base)
            return corrected if learner is None else learner.predict(features, corrected, corrected)

        return self._stepwise(advance, steps)

    def _stepwise(self, advance: Callable[[np.ndarray], np.ndarray], steps: int) -> np.ndarray:
        window, (low, high) = self._past.shape[2], self._bounds(steps)
        paths = np.concatenate([self._past, np.empty((*self._past.shape[:2], steps))], axis=2)
        for step in range(steps):
            paths[..., window + step] = np.clip(advance(paths[..., step : window + step]), low[step], high[step])
        return paths[..., window:].transpose(0, 2, 1)


def actual(history: np.ndarray, ages: np.ndarray, steps: int) -> np.ndarray:
    """(origins, steps, channels): what followed each origin, and NaN where that is still to come."""
    padded = np.vstack([history.T, np.full((steps, len(history)), np.nan)])
    return padded[(history.shape[1] - ages)[:, None] + np.arange(steps)]


class Forecaster:
    """A forecast from the end of `history`, of which the last `seen` steps are real.

    `state` is the reservoir's just before the last step.
    """

    def __init__(
        self, predictor: Predictor, history: np.ndarray, seen: int, state: np.ndarray, learner: Learner | None
    ) -> None:
        self._predictor, self._history, self._learner = predictor, history, learner
        oldest = min(2 * seen // 3, OLDEST_ORIGIN) if seen >= FEWEST_STEPS else 0
        count = min(ORIGINS, oldest)
        ages = np.arange(1, count + 1) + (oldest - count) * (np.arange(count) / ORIGINS) ** 2
        self._ages = np.append(0, ages.astype(int))
        self._furthest = oldest // 2
        """The horizon up to which there are enough origins. What holds there is carried on beyond."""
        self._states = state[None]
        if predictor.model.corrected_.any() or learner is not None:
            self._states = np.vstack([state, self._earlier_states(seen)])

    def _earlier_states(self, seen: int) -> np.ndarray:
        model = self._predictor.model
        series = self._history[:, -seen:].T
        return model._states(series)[len(series) - 2 - self._ages[1:]]

    def _paths(self, origins: int, steps: int) -> np.ndarray:
        """(origins, steps, channels, models)"""
        predictor = self._predictor
        run = FreeRun(predictor, self._history, self._ages[:origins])
        paths = [run.linear(k, steps) for k in range(len(predictor.panels[0]))]
        model, states = predictor.model, self._states[:origins]
        if model.corrected_.any():
            paths.append(run.reservoir(states, Correction(**model.forecast_correction_), steps))
        if self._learner is not None:
            paths.append(run.reservoir(states, Correction(**model.correction_), steps, self._learner))
        return np.stack(paths, axis=-1)

    def forecast(self, steps: int, interval: float | None, mixer: Mixer) -> tuple[np.ndarray, np.ndarray | None]:
        """(steps, channels) values, and the half-widths of their intervals, which need FEWEST_STEPS seen."""
        tested, usual_error = min(steps, self._furthest), self._predictor.model.usual_error_
        ahead = np.arange(1, steps + 1)[:, None]
        if not tested:
            coming = self._paths(1, steps)[0]
            return blend(coming, shares(self._prior_scores(mixer, 1, coming.shape[-1])), ahead), None
        paths = self._paths(len(self._ages), tested)
        coming = paths[0] if steps == tested else self._paths(1, steps)[0]
        errors = (paths[1:] - actual(self._history, self._ages[1:], tested)[..., None]) / usual_error[:, None]
        losses, optimism = np.nanmean(errors**2, axis=0), self._predictor.optimism(coming.shape[-1])
        scores = POWER * np.log(losses.cumsum(0) + TINY) + ORIGIN_POWER * self._typical_log_loss(errors)
        scores += (POWER + ORIGIN_POWER) * np.log(optimism)
        weights = shares(scores + self._prior_scores(mixer, tested, coming.shape[-1]))

        # After a jump the last value is the safer guess, unless the series moves by more than the jump in any case.
        jump = (mixer.surprise[-1] / usual_error) ** 2
        alarm = np.maximum(mixer.alarm[-1], mixer.rout[-1])
        retreat = alarm * jump / (jump + JUMP_MARGIN * losses[..., LAST_VALUE] + TINY)
        retreat = np.where(mixer.stuck[-1], 1, retreat)
        horizon = np.minimum(np.arange(steps), tested - 1)
        last = coming[..., LAST_VALUE]
        values = last + (1 - retreat[horizon]) * (blend(coming, weights[horizon], ahead) - last)
        if interval is None:
            return values, None

        widths = _half_widths(blend(errors, weights, ahead[:tested]), interval) * np.sqrt((weights * optimism).sum(-1))
        widths *= 1 + 1 / np.sqrt(self._ages[-1])  # the errors' size is itself an estimate
        beyond = np.sqrt(np.maximum(ahead / tested, 1))  # as a random walk's errors grow
        return values, np.maximum.accumulate(widths)[horizon] * beyond * usual_error

    def _typical_log_loss(self, errors: np.ndarray) -> np.ndarray:
        """(steps, channels, models). One jump, which all models missed, dominates the mean loss but not this.

        An origin too recent to reach a horizon counts with the steps that it has reached.
        """
        losses = np.nancumsum(errors**2, axis=1)
        losses += NEAR_ENOUGH * losses.mean(-1, keepdims=True) + TINY
        return np.average(np.log(losses), axis=0, weights=1 / np.sqrt(self._ages[1:]))

    def _prior_scores(self, mixer: Mixer, steps: int, models: int) -> np.ndarray:
        """(steps, channels, models): minus the logarithms of the weights before any run from an earlier origin."""
        power = ONE_STEP_POWER / np.sqrt(np.arange(1, steps + 1))
        scores = -power[:, None, None] * np.log(mixer.weights + NEAR_ENOUGH**2)
        scores[..., [LAST_VALUE, PLAIN_AUTOREGRESSION]] -= np.log(TEXTBOOK_PRIOR)
        for channel in np.flatnonzero(self._predictor.model.differenced_):
            reverting = np.flatnonzero([model.reverts for model in self._predictor.panels[channel]])
            scores[:, channel, reverting] -= np.log(REVERTING_PRIOR)
        if scores.shape[-1] < models:  # the learner has no weight for the next step here, so it starts as the best
            scores = np.dstack([scores, scores.min(-1)])
        return scores


def _half_widths(errors: np.ndarray, interval: float) -> np.ndarray:
    """(steps, channels). Each horizon has its own size of error, and all share one shape of distribution."""
    size = np.nanmean(np.abs(errors), axis=0) + np.sqrt(TINY)
    multiple = np.nanquantile(np.abs(errors) / size, interval, axis=(0, 1))
    return multiple * size
