"""`ESQN`: the Echo State Queueing Network."""

from __future__ import annotations

from dataclasses import asdict
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import check_array, check_random_state, get_tags
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from gqsim.errors import ModelError
from gqsim.model.network import Network
from gqsim.progress import Progress
from gqsim.rnn import storage
from gqsim.rnn.reservoirs.reservoir import Reservoir, unit_names
from gqsim.rnn.reservoirs.series import differences, drifts, without_spikes
from gqsim.rnn.reservoirs.stream import Stream
from gqsim.rnn.reservoirs.tuning import MOST_STEPS, PENALTIES, Features, Series, ridge_factor, tune
from gqsim.rnn.scaling import to_unit, unit_range, with_mirror
from gqsim.rnn.shapes import as_columns, as_steps
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.rnn.spiking.export import CEILING
from gqsim.rnn.threads import blas_threads

MARGIN = 0.25
"""Inputs may leave the training range by this share of it before the reservoir sees them clipped."""

FEWEST_STEPS = 10


class ESQN(storage.Storable, RegressorMixin, BaseEstimator):
    """A fixed reservoir of random neurons driven by a series, and a trained readout.

    Each step is one sweep of the traffic equations: a unit reads the inputs now, and the units a step ago.
    Series have shape (steps,) or (steps, channels).

    Parameters
    ----------
    n_units : int
        The reservoir's size, up to 5,000.
    readout : "ridge" or a regressor
        Ridge regression on the states, their squares and the inputs; or any regressor on the states and inputs.
    washout : int, optional
        First steps that training leaves out: 200, or a tenth of a shorter series.
    alpha : float or "auto"
        The ridge penalty per step, on standardised features.
    n_trials : int
        Reservoir designs that `fit` tries on the last fifth of the series.
    progress : bool
    random_state : int, RandomState or None

    Attributes
    ----------
    w_plus_, w_minus_ : sparse (neurons, neurons)
        Spike rates among the input neurons, which come first, and the units.
    rate_, bias_ : (neurons,)
    rest_ : (n_units,)
        The units' steady loads under the mean training input. `predict` and `transform` start there.
    differenced_ : (channels,)
        Which channels of a series that predicts itself drift, so that the reservoir sees their steps instead.
    design_, alpha_, washout_, validation_error_
        What tuning chose, and the ridge readout's squared error on the last fifth, over the targets' variance.

    Examples
    --------
    >>> wave = np.sin(np.arange(600) / 5)
    >>> model = ESQN(30, random_state=0).fit(wave[:500])
    >>> bool(np.abs(model.forecast(wave[:500], 100) - wave[500:]).max() < 0.01)
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_units": [Interval(Integral, 1, 5000, closed="both")],
        "readout": [StrOptions({"ridge"}), HasMethods(["fit", "predict"]), None],
        "washout": [Interval(Integral, 0, None, closed="left"), None],
        "alpha": [Interval(Real, 1e-15, None, closed="left"), StrOptions({"auto"})],
        "n_trials": [Interval(Integral, 1, None, closed="left")],
        "progress": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_units: int = 100,
        *,
        readout: Any = "ridge",
        washout: int | None = None,
        alpha: float | str = "auto",
        n_trials: int = 300,
        progress: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_units = n_units
        self.readout = readout
        self.washout = washout
        self.alpha = alpha
        self.n_trials = n_trials
        self.progress = progress
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "w_plus_")

    @storage.all_or_nothing
    def fit(self, U: Any, y: Any = None) -> Self:
        """Learn y[t] from U[..t]. Without `y`, learn the next step of U, as `forecast` needs."""
        self._validate_params()
        if isinstance(self.readout, type):
            raise TypeError(f"readout is a class. Give an instance: {self.readout.__name__}().")
        inputs = validate_data(self, as_columns(U), dtype=float)
        self.flat_output_ = np.ndim(U if y is None else y) == 1
        if y is None:
            inputs, targets = inputs[:-1], inputs[1:]
        else:
            targets = check_array(as_columns(y), dtype=float, input_name="y")
            if len(targets) != len(inputs):
                raise ModelError(
                    f"U has {len(inputs):,} steps and y has {len(targets):,}. Give a target for each step."
                )
        self.washout_ = min(200, len(inputs) // 10) if self.washout is None else self.washout
        if len(inputs) - self.washout_ < FEWEST_STEPS:
            raise ModelError(
                f"The series has {len(inputs):,} steps and the washout is {self.washout_:,}. "
                f"Give at least {FEWEST_STEPS} steps after the washout."
            )
        self.predicts_next_ = targets.shape == inputs.shape and np.allclose(targets[:-1], inputs[1:], atol=0)
        self.differenced_ = np.zeros(inputs.shape[1], bool)
        if self.predicts_next_:
            whole = without_spikes(np.vstack([inputs, targets[-1:]]))
            self.differenced_ = drifts(whole)
            whole = differences(whole, self.differenced_, None)
            inputs, targets = whole[:-1], whole[1:]
        self.input_low_, self.input_span_ = unit_range(inputs, MARGIN)
        self.target_mean_, self.target_spread_ = targets.mean(0), np.where(targets.std(0) > 0, targets.std(0), 1)
        series = Series(*self._encode(inputs), (targets - self.target_mean_) / self.target_spread_, self.washout_)
        self._fit_reservoir(series)
        self._fit_readout(series, targets)
        return self

    def _fit_reservoir(self, series: Series) -> None:
        seed = int(check_random_state(self.random_state).randint(2**31))
        penalties = PENALTIES if isinstance(self.alpha, str) else np.array([self.alpha])
        with Progress("tuning", self.progress) as bar, blas_threads(0):
            design = tune(series, self.n_units, self.n_trials, penalties, seed, bar)
        recent = series.last(max(MOST_STEPS, 20 * self.n_units))
        self.validation_error_, self.alpha_ = recent.validate(design, self.n_units, seed, penalties)
        circuit = design.build(self.n_units, self.n_features_in_, seed)
        self.w_plus_, self.w_minus_, self.rate_, self.bias_ = (
            circuit.w_plus,
            circuit.w_minus,
            circuit.rate,
            circuit.bias,
        )
        self.rest_ = circuit.loads(series.drive.mean(0, keepdims=True), first=series.drive.shape[1])[0]
        self.design_ = asdict(design)

    def _fit_readout(self, series: Series, targets: np.ndarray) -> None:
        kept = slice(series.washout, None)
        states, inputs = self._reservoir().run(series.drive, self.rest_.copy())[kept], series.inputs[kept]
        features = Features.of(states)
        self.state_centre_, self.state_scale_ = features.centre, features.scale
        if hasattr(self.readout, "fit"):
            self.readout_ = _seeded_clone(self.readout, self.random_state, targets.shape[1])
            linear = features(states, inputs)[:, : self.n_units + self.n_features_in_]
            self.readout_.fit(linear, targets[kept, 0] if targets.shape[1] == 1 else targets[kept])
            return
        gram, moment = np.zeros(()), np.zeros(())
        for start in range(0, len(states), 8192):
            rows = slice(start, start + 8192)
            block = features(states[rows], inputs[rows])
            gram, moment = gram + block.T @ block, moment + block.T @ series.targets[kept][rows]
        while True:
            try:
                self.gram_factor_ = np.ascontiguousarray(ridge_factor(gram, self.alpha_ * len(states)))
                break
            except linalg.LinAlgError:  # the penalty is below the Gram matrix's rounding error
                self.alpha_ *= 10
        self.readout_, self.ridge_ = None, self.alpha_ * len(states)
        self.coef_ = np.ascontiguousarray(linalg.cho_solve((self.gram_factor_, False), moment).T)
        if self.predicts_next_:
            ridges = self.ridge_ * 10.0 ** np.arange(max(round(-np.log10(self.alpha_)), 1))
            readouts = [linalg.cho_solve((ridge_factor(gram, ridge), False), moment).T.copy() for ridge in ridges]
            self.forecast_coef_ = min(
                readouts, key=lambda weights: self._free_run_error(weights, states, targets[kept])
            )

    def _free_run_error(self, weights: np.ndarray, states: np.ndarray, targets: np.ndarray) -> float:
        """How far forecasts from ten points stray. The readout that is best for one step is often unstable here."""
        stream, steps, errors = self.stream(), min(400, len(states) // 3), []
        for start in np.linspace(0, len(states) - steps, 10).astype(int):
            found = stream._run_free(weights, states[start], targets[start], steps)
            errors.append(((found - targets[start : start + steps]) / self.target_spread_) ** 2)
        return float(np.mean(errors))

    def _encode(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The input neurons' loads, and the inputs for the readout, which are centred but not clipped."""
        drive = CEILING * with_mirror(to_unit(inputs, self.input_low_, self.input_span_))
        return drive, 6 * ((inputs - self.input_low_) / self.input_span_ - 0.5)

    def _inputs(self, U: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, as_steps(U, self.n_features_in_), reset=False, dtype=float)

    def _circuit(self) -> Circuit:
        check_is_fitted(self)
        return Circuit(
            self.w_plus_, self.w_minus_, self.rate_, self.bias_, unit_names(2 * self.n_features_in_, len(self.rest_))
        )

    def _reservoir(self) -> Reservoir:
        return Reservoir(self._circuit(), 2 * self.n_features_in_)

    def _check_whole(self) -> None:
        """Raise unless the attributes of a loaded model fit together."""
        units, channels = len(self.rest_), self.n_features_in_
        width = 2 * units + channels + 1
        shapes = {
            "state_centre_": (units,),
            "state_scale_": (units,),
            "input_low_": (channels,),
            "differenced_": (channels,),
            "input_span_": (channels,),
        }
        shapes |= dict.fromkeys(["rate_", "bias_"], (units + 2 * channels,))
        matrices = dict.fromkeys(["w_plus_", "w_minus_"], (units + 2 * channels, units + 2 * channels))
        if self.readout_ is None:
            matrices |= {"forecast_coef_": (channels, width)} if self.predicts_next_ else {}
            matrices |= {"coef_": (len(self.target_mean_), width), "gram_factor_": (width, width)}
        if any(getattr(self, name).shape != shape for name, shape in [*shapes.items(), *matrices.items()]):
            raise ValueError("its arrays do not fit together")

    def transform(self, U: Any) -> np.ndarray:
        """The units' loads after each step, starting from rest: (steps, n_units)."""
        drive = self._encode(differences(self._inputs(U), self.differenced_, None))[0]
        return self._reservoir().run(drive, self.rest_.copy())

    def predict(self, U: Any) -> np.ndarray:
        """The output for each step, starting from rest; so the first few are made with no memory to go on."""
        return self.stream().predict(U)

    def forecast(self, U: Any, steps: int) -> np.ndarray:
        """The `steps` values after the series U, each predicted from those before."""
        stream = self.stream()
        stream.predict(U)
        return stream.forecast(steps)

    def stream(self, learning: str = "rls", *, forgetting: float = 0.999, step_size: float = 0.1) -> Stream:
        """A run that starts from rest and keeps its state between calls. See `Stream`."""
        check_is_fitted(self)
        return Stream(self, learning, forgetting, step_size)

    def to_network(self, u: Any) -> Network:
        """The G-network whose loads the reservoir settles to if the input stays at `u`."""
        drive = self._encode(self._inputs(u) * ~self.differenced_)[0]
        return self._circuit().networks(drive)[0]


def _seeded_clone(readout: Any, random_state: Any, outputs: int) -> Any:
    """A fresh readout that the ESQN's seed fixes too, and that copes with the number of outputs."""
    readout = clone(readout, safe=False)
    if not isinstance(readout, BaseEstimator):
        return readout
    if readout.get_params().get("random_state", 0) is None:
        readout.set_params(random_state=random_state)
    if outputs > 1 and not get_tags(readout).target_tags.multi_output:
        from sklearn.multioutput import MultiOutputRegressor

        return MultiOutputRegressor(readout)
    return readout
