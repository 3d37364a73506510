"""`Predictor`: the arithmetic of a fitted ESQN, which streams, forecasts and training share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gqsim.rnn.reservoirs.linear import Linear
from gqsim.rnn.reservoirs.readout import Correction, Features, read_out
from gqsim.rnn.reservoirs.series import Lead
from gqsim.rnn.scaling import to_unit, with_mirror
from gqsim.rnn.spiking.export import CEILING

if TYPE_CHECKING:
    from gqsim.rnn.reservoirs.esqn import ESQN


def encode(model: ESQN, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The input neurons' loads, and the inputs for the readout, which are centred but not clipped."""
    drive = CEILING * with_mirror(to_unit(inputs, model.input_low_, model.input_span_))
    return drive, 6 * ((inputs - model.input_low_) / model.input_span_ - 0.5)


class Predictor:
    """A history has shape (..., channels, time). With a lead, all predictions here are in the inputs' units."""

    def __init__(self, model: ESQN) -> None:
        self.model = model
        self.lead = None if model.lead_ is None else Lead(**model.lead_)
        self.panels = [[Linear.restore(stored) for stored in panel] for panel in model.linear_]
        self.window = max(2, *(linear.window for panel in self.panels for linear in panel))

    def optimism(self, models: int) -> np.ndarray:
        """(targets, models): of the linear models, then of any that use the reservoir."""
        linear = [[model.optimism for model in panel] for panel in self.panels]
        return np.column_stack([linear, *[self.model.optimism_] * (models - len(linear[0]))])

    def linear(self, history: np.ndarray, steps: int) -> np.ndarray:
        """(targets, models, steps): what every linear model predicts after each of the last `steps`."""
        return np.array([[model.predict(history, steps) for model in panel] for panel in self.panels])

    def base(self, chosen: list[int], history: np.ndarray, steps: int) -> np.ndarray:
        """(..., steps, targets): what one chosen linear model of each target predicts."""
        models = [panel[k] for panel, k in zip(self.panels, chosen, strict=True)]
        return np.stack([model.predict(history, steps) for model in models], axis=-1)

    def readout_inputs(self, centred: np.ndarray, latest: np.ndarray, base: np.ndarray) -> np.ndarray:
        """The inputs, then the base's predictions, with which a readout that knows better can cancel them."""
        origin = self.model.target_mean_ if self.lead is None else latest[:, self.lead.channels]
        return np.hstack([centred, (base - origin) / self.model.target_spread_])

    def features(self, states: np.ndarray, centred: np.ndarray, latest: np.ndarray, base: np.ndarray) -> np.ndarray:
        features = Features(self.model.state_centre_, self.model.state_scale_, self.model.n_products_)
        return features(states, self.readout_inputs(centred, latest, base))

    def level(self, latest: np.ndarray) -> np.ndarray | float:
        """What the user's own readout leaves out of its targets: the latest values of channels that drift."""
        return 0.0 if self.lead is None else (latest * self.model.differenced_)[:, self.lead.channels]

    def own_readout_inputs(self, features: np.ndarray) -> np.ndarray:
        return features[:, : len(self.model.rest_) + self.model.n_features_in_]

    def corrected(self, by: Correction, features: np.ndarray, latest: np.ndarray, base: np.ndarray) -> np.ndarray:
        """The base's predictions plus as much of the reservoir's correction as can be trusted."""
        model = self.model
        if model.readout_ is None:
            corrections = read_out(features, by.weights) * model.target_spread_
        else:
            predicted = np.reshape(model.readout_.predict(self.own_readout_inputs(features)), base.shape)
            corrections = predicted + self.level(latest) - base
        return base + np.where(model.corrected_, by.trusted(corrections, features), 0)
