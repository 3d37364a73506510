"""`Refitter`: linear models that a stream fits to the series that it is given.

Models shared by several series suit none of them if the series differ in scale or kind. These stand beside the
shared ones, and like them are weighted by their recent errors.
"""

from __future__ import annotations

import numpy as np

from gqsim.rnn.reservoirs.linear import Linear
from gqsim.rnn.reservoirs.panel import MOST_LAGS, fit_autoregressions
from gqsim.rnn.reservoirs.predictor import Predictor
from gqsim.rnn.reservoirs.series import Lead
from gqsim.rnn.threads import blas_threads

MODELS = 3
"""As many as `fit_autoregressions` gives."""

FIRST_FIT = 16
GROWTH = 0.2
"""They are fitted again when the series has grown by this share, or by FITTED_STEPS."""

FITTED_STEPS = 2500
"""Each fit is to at most so many of the latest steps."""


class Refitter:
    """Adds its models to the end of the predictor's panels, and keeps them up to date there."""

    def __init__(self, predictor: Predictor, lead: Lead) -> None:
        self._predictor, self._lead = predictor, lead
        self._seen, self._next_fit = 0, FIRST_FIT
        predictor.window = max(predictor.window, MOST_LAGS + 1)
        for panel, channel in zip(predictor.panels, lead.channels, strict=True):
            panel += [Linear.smoothed(channel, 1)] * MODELS

    def predict(self, history: np.ndarray, steps: int) -> np.ndarray:
        """As `Predictor.linear`. Each output is by models that were fitted to earlier steps alone."""
        end, pieces = history.shape[1] - steps, []
        while end < history.shape[1]:
            count = min(history.shape[1] - end, self._next_fit - self._seen)
            end, self._seen = end + count, self._seen + count
            pieces.append(self._predictor.linear(history[:, :end], count))
            if self._seen == self._next_fit:
                self._fit(history[:, end - min(self._seen, FITTED_STEPS) : end].T)
                self._next_fit += min(int(GROWTH * self._seen), FITTED_STEPS)
        return np.concatenate(pieces, axis=-1)

    def _fit(self, series: np.ndarray) -> None:
        with blas_threads(0):
            for panel, channel in zip(self._predictor.panels, self._lead.channels, strict=True):
                panel[-MODELS:] = fit_autoregressions(np.ascontiguousarray(series), int(channel), self._lead.steps)
