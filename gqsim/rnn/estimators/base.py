"""`RNNRegressor` and `RNNClassifier`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from gqsim.errors import ModelError
from gqsim.model.network import Network
from gqsim.progress import Progress
from gqsim.rnn import storage
from gqsim.rnn.scaling import bin_edges, in_bins, to_unit, unit_range, with_mirror
from gqsim.rnn.shapes import as_rows
from gqsim.rnn.spiking import readout, verification
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.rnn.spiking.export import CEILING, assemble, bound_loads, neuron_names
from gqsim.rnn.threads import blas_threads
from gqsim.rnn.training.fitting import Setting, Training, default_iterations, distinct_rows
from gqsim.rnn.training.layers import Stack
from gqsim.rnn.training.objective import CrossEntropy, Objective, SquaredError, log_softmax
from gqsim.rnn.training.optimisers import OPTIMISERS

DEFAULT_WIDTH = {"lbfgs": 24, "adam": 64, "lm": 10, "gd": 10}
MOST_WEIGHTS = 200_000_000
MOST_LM_WEIGHTS = 6000


class RandomNeuralNetwork(storage.Storable, BaseEstimator):
    """What the regressor and the classifier share.

    Parameters
    ----------
    hidden_layer_sizes : int or tuple of int, optional
        By default one layer: 24 neurons for "lbfgs", 64 for "adam" (128 from 256 features), and 10 for "lm" and "gd".
    solver : {"auto", "lbfgs", "lm", "adam", "gd"}
        L-BFGS, Levenberg-Marquardt, Adam, or Gelenbe's gradient descent. "auto" is Adam on large data, else L-BFGS.
    recurrent : bool
        Whether the neurons of each hidden layer also send spikes to one another.
    alpha : float or "auto"
        The L2 penalty, against the sum of the rows' losses. "auto" chooses by cross-validation.
    noise : float or "auto"
        For Adam: the share of input values that training swaps between rows. "auto" chooses it along with
        an automatic alpha, and is otherwise 0.
    bins : int or "auto"
        Pairs of input neurons for each feature, each covering a part of its range. More let the network bend
        more sharply. "auto" chooses 1, 4 or 16 along with an automatic alpha, and is otherwise 1.
    max_iter : int, optional
        Steps, or passes over the data for "adam" and "gd". The default suits the solver and the data.
    tol : float
        "lbfgs" and "lm" stop when 20 steps lower the objective by less than this share.
    learning_rate : float, optional
        For "adam" (0.25, relative to a layer's starting weights) and "gd" (0.01; 0.0025 for classes).
    progress : bool
        Whether a long fit shows a bar in a terminal or notebook.
    random_state : int, RandomState or None

    Attributes
    ----------
    w_plus_, w_minus_ : (neurons, neurons), sparse above 4,096 neurons
        Spike rates from each neuron to each. The order is inputs x, inputs 1 - x, hidden layers, outputs.
    rate_, bias_ : (neurons,)
        Firing rates, and rates of excitatory spikes from outside apart from the data.
    layer_sizes_ : list of int
    output_gain_, output_offset_ : (outputs,)
        A score is gain * load + offset.
    solver_, alpha_, noise_, bins_, n_iter_, loss_curve_
        What the final fit used, and its objective after each iteration.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", Interval(Integral, 1, None, closed="left"), None],
        "solver": [StrOptions({"auto", *OPTIMISERS})],
        "recurrent": ["boolean"],
        "alpha": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
        "noise": [Interval(Real, 0, 1, closed="left"), StrOptions({"auto"})],
        "bins": [Interval(Integral, 1, 1000, closed="both"), StrOptions({"auto"})],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "tol": [Interval(Real, 0, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither"), None],
        "progress": ["boolean"],
        "random_state": ["random_state"],
    }
    _loss: ClassVar[SquaredError]
    _margin: ClassVar[float]

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | None = None,
        *,
        solver: str = "auto",
        recurrent: bool = False,
        alpha: float | str = "auto",
        noise: float | str = "auto",
        bins: int | str = "auto",
        max_iter: int | None = None,
        tol: float = 1e-3,
        learning_rate: float | None = None,
        progress: bool = True,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.solver = solver
        self.recurrent = recurrent
        self.alpha = alpha
        self.noise = noise
        self.bins = bins
        self.max_iter = max_iter
        self.tol = tol
        self.learning_rate = learning_rate
        self.progress = progress
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "w_plus_")

    def _rows(self, X: np.ndarray, targets: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, ...]:
        weights = _check_sample_weight(sample_weight, X, dtype=float, ensure_non_negative=True)
        if not weights.any():
            raise ValueError("Every sample weight is zero. Give at least one row a positive weight.")
        return distinct_rows(X, targets, weights)

    def _train(self, X: np.ndarray, targets: np.ndarray, row_weights: np.ndarray) -> None:
        solver = self._choose_solver(X)
        low, span = unit_range(X, self._margin)
        unit = to_unit(X, low, span)

        @cache
        def objective_for(bins: int) -> Objective:
            stack = self._stack(X.shape[1] * bins, targets.shape[1], solver)
            return Objective(stack, self._loss, in_bins(unit, bin_edges(unit, bins)).T, targets.T.copy(), row_weights)

        asked: list[Any] = [None if isinstance(value, str) else value for value in (self.alpha, self.noise, self.bins)]
        seed = int(check_random_state(self.random_state).randint(2**31))
        iterations = self.max_iter or default_iterations(solver, len(X))
        work = len(X) * objective_for(asked[2] or 1).stack.size * (solver != "adam")
        with Progress("training", self.progress) as bar, blas_threads(work):
            training = Training(objective_for, solver, iterations, self.tol, self.learning_rate, seed, bar)
            blocks, chosen = training.run(Setting(*asked))

        self.alpha_, self.noise_, self.bins_ = astuple(chosen)
        self.output_gain_ = self._loss.gain * bound_loads(blocks)
        self.output_offset_ = np.full(targets.shape[1], -self._loss.gain / 2)
        circuit = assemble(blocks)
        self.w_plus_, self.w_minus_, self.rate_, self.bias_ = (
            circuit.w_plus,
            circuit.w_minus,
            circuit.rate,
            circuit.bias,
        )
        self.layer_sizes_ = [2 * X.shape[1] * self.bins_, *(len(block.bias) for block in blocks)]
        self.input_low_, self.input_span_, self.bin_edges_ = low, span, bin_edges(unit, self.bins_)
        self.solver_, self.loss_curve_, self.n_iter_ = solver, training.curve, len(training.curve)

    def _choose_solver(self, X: np.ndarray) -> str:
        noisy = not isinstance(self.noise, str) and self.noise > 0
        if self.solver != "auto":
            if noisy and self.solver != "adam":
                raise ValueError(f'noise is {self.noise}, which solver {self.solver!r} cannot use. Give solver="adam".')
            return self.solver
        wide = isinstance(self, ClassifierMixin) and len(X) >= 500 and X.shape[1] >= 40
        return "adam" if noisy or wide or len(X) >= 20_000 else "lbfgs"

    def _stack(self, features: int, outputs: int, solver: str) -> Stack:
        given = self.hidden_layer_sizes
        width = DEFAULT_WIDTH[solver] * (2 if solver == "adam" and features >= 256 else 1)
        hidden = np.ravel(width if given is None else given).tolist()
        if not all(isinstance(size, int) and size > 0 for size in hidden):
            raise ValueError(f"hidden_layer_sizes is {given!r}. Give whole numbers above 0, such as (20, 10).")
        stack = Stack([features, *hidden, outputs], recurrent=self.recurrent)
        if stack.size > (most := MOST_LM_WEIGHTS if solver == "lm" else MOST_WEIGHTS):
            remedy = 'Use fewer neurons, or solver="lbfgs".' if solver == "lm" else "Use fewer neurons."
            raise ValueError(f"The network has {stack.size:,} weights, and {solver!r} takes {most:,}. {remedy}")
        return stack

    def _circuit(self) -> Circuit:
        check_is_fitted(self)
        return Circuit(self.w_plus_, self.w_minus_, self.rate_, self.bias_, neuron_names(self.layer_sizes_))

    def _drive(self, X: Any) -> np.ndarray:
        """The input neurons' loads."""
        check_is_fitted(self)
        unit = to_unit(validate_data(self, X, reset=False, dtype=float), self.input_low_, self.input_span_)
        return CEILING * with_mirror(in_bins(unit, self.bin_edges_))

    def _scores(self, X: Any) -> np.ndarray:
        loads = self._circuit().loads(self._drive(X), first=sum(self.layer_sizes_[:-1]))
        return loads * self.output_gain_ + self.output_offset_

    def _check_whole(self) -> None:
        """Raise unless the attributes of a loaded model fit together."""
        loads = self._circuit().loads(np.zeros((1, 2 * self.bins_ * len(self.input_low_ + self.input_span_))))
        outputs = {self.layer_sizes_[-1], len(self.output_gain_), len(getattr(self, "classes_", self.output_offset_))}
        if loads.shape[1] != sum(self.layer_sizes_) or len(outputs) > 1 or not np.isfinite(loads).all():
            raise ValueError("its arrays do not fit together")

    def loads(self, X: Any) -> np.ndarray:
        """Every neuron's activation, with shape (rows, neurons)."""
        return self._circuit().loads(self._drive(X))

    def to_network(self, x: Any) -> Network:
        """The G-network whose loads are the activations for one row."""
        drive = self._drive(as_rows(x))
        if len(drive) != 1:
            raise ModelError(f"to_network takes one row, and was given {len(drive):,}. Call it for each.")
        return self._circuit().networks(drive)[0]

    def verify(
        self, X: Any, seed: int | None = None, *, events: float | None = None, simulated: Self | None = None
    ) -> verification.Verification:
        """Simulate the network for each row, and test that it behaves as its weights say.

        `events` is the length of each row's run. To see the test fail, pass as `simulated` a model with
        other weights, which is then run in this one's place.
        """
        if not isinstance(simulated, RandomNeuralNetwork | None):
            raise TypeError("simulated must be a fitted model like this one, such as a copy with other weights.")
        actual = None if simulated is None else simulated._circuit()
        return verification.verify(self._circuit(), self._drive(as_rows(X)), seed, events, actual, self.progress)

    def _simulated_scores(self, X: Any, seed: int | None, max_events: float, wanted: readout.Wanted) -> np.ndarray:
        circuit, drive = self._circuit(), self._drive(X)
        return readout.scores(
            circuit, drive, self.output_gain_, self.output_offset_, wanted, seed, max_events, self.progress
        )


class RNNRegressor(RegressorMixin, RandomNeuralNetwork):
    """A random neural network for regression, with one output or several.

    `RandomNeuralNetwork`, its base class, and docs/learning.md list the parameters and attributes.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 50)[:, None]
    >>> RNNRegressor(random_state=0).fit(X, X[:, 0] ** 2).predict([[2.0]]).round()
    array([4.])
    """

    _loss, _margin = SquaredError(), 0.05

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @storage.all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        X, targets, weights = self._rows(X, np.asarray(y, float).reshape(len(y), -1), sample_weight)
        centre = np.average(targets, axis=0, weights=weights)
        spread = np.sqrt(np.average((targets - centre) ** 2, axis=0, weights=weights))
        self._train(X, (targets - centre) / np.where(spread > 0, spread, 1), weights)
        self.output_gain_, self.output_offset_ = self.output_gain_ * spread, self.output_offset_ * spread + centre
        self.target_spread_ = spread
        return self

    def predict(self, X: Any) -> np.ndarray:
        return _flat_if_single(self._scores(X))

    def predict_simulated(
        self, X: Any, seed: int | None = None, *, precision: float = 0.05, max_events: float = readout.MOST_EVENTS
    ) -> np.ndarray:
        """Predict from the share of time that the output neurons are excited in a simulation.

        Each row runs until its 95% interval reaches `precision` times the training targets' standard deviation.
        """
        check_is_fitted(self)
        wanted = readout.to_precision(precision, self.target_spread_)
        return _flat_if_single(self._simulated_scores(X, seed, max_events, wanted))


def _flat_if_single(outputs: np.ndarray) -> np.ndarray:
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


class RNNClassifier(ClassifierMixin, RandomNeuralNetwork):
    """A random neural network for classification, with an output neuron for each class.

    `RandomNeuralNetwork`, its base class, and docs/learning.md list the parameters and attributes.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> RNNClassifier(random_state=0).fit(X, ["no", "yes", "yes", "no"]).predict(X).tolist()
    ['no', 'yes', 'yes', 'no']
    """

    _loss, _margin = CrossEntropy(), 0.0

    @storage.all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        X, labels, weights = self._rows(X, labels[:, None], sample_weight)
        present, labels = np.unique(labels.astype(int), return_inverse=True)
        self._train(X, (labels.reshape(-1, 1) == np.arange(len(present))).astype(float), weights)
        self.classes_ = classes[present]
        return self

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return log_softmax(self._scores(X).T).T

    def predict_simulated(
        self, X: Any, seed: int | None = None, *, max_events: float = readout.MOST_EVENTS
    ) -> np.ndarray:
        """Predict from the share of time that the output neurons are excited in a simulation.

        Each row runs until one class is clearly ahead, or the leaders are shown to be all but tied.
        """
        best = self._simulated_scores(X, seed, max_events, readout.to_tell_the_leader).argmax(1)
        return self.classes_[best]
