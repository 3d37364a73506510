"""What scikit-learn's users expect of the classifier and the regressor."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import gqsim.rnn
from gqsim.rnn import ExtrapolationWarning, RNNClassifier, RNNRegressor
from gqsim.rnn.estimators.parameters import RULES
from gqsim.rnn.threads import blas_threads
from gqsim.rnn.training import search
from gqsim.rnn.training.calibration import Calibration, calibrate

pytestmark = pytest.mark.filterwarnings("ignore::gqsim.rnn.ExtrapolationWarning")
X, Y = datasets.load_iris(return_X_y=True)


@pytest.mark.slow
@parametrize_with_checks(
    [
        RNNRegressor(),
        RNNClassifier(),
        RNNRegressor(4, max_iter=40),
        RNNClassifier(4, max_iter=40),
        RNNRegressor(3, solver="lm", recurrent=True, alpha=0.1, max_iter=15),
        RNNClassifier((6, 5), solver="adam", alpha=0.1, max_iter=100),
        RNNRegressor(8, spike_budget=10_000, alpha=0.1, max_iter=40),
        RNNClassifier(8, spike_budget=10_000, max_iter=40),
        RNNRegressor(3, solver="gd", learning_rate=0.03, max_iter=20),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_no_private_part_of_scikit_learn_is_imported():
    private = re.compile(r"^\s*(from|import) sklearn.*[ .]_[a-z]", re.MULTILINE)
    folder = Path(gqsim.rnn.__file__).parent
    files = [*folder.glob("*.py"), *folder.glob("estimators/*.py"), *folder.glob("training/*.py")]
    assert [file.name for file in files if private.search(file.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("name", RNNClassifier().get_params())
@pytest.mark.parametrize("value", [-1, np.nan, "many"])
def test_every_parameter_is_checked(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter .* Give {re.escape(RULES[name][0])}"):
        RNNClassifier(**{name: value}).fit(X, Y)


@pytest.mark.slow
@pytest.mark.parametrize("strength", [0, 1, 3])
def test_probabilities_are_near_the_true_ones(strength, rng, seed):
    """Synthetic classes with known probabilities, among many features that mean nothing."""
    features = rng.normal(size=(4400, 15))
    true = expit(strength * features[:, 0] - 0.5)
    y = rng.random(4400) < true
    model = RNNClassifier(random_state=seed).fit(features[:400], y[:400])
    assert log_loss(y[400:], model.predict_proba(features[400:])) < log_loss(y[400:], true[400:]) + 0.08


def test_labels_that_are_noise_get_no_confidence(rng, seed):
    features, y = rng.normal(size=(1200, 10)), rng.random(1200) < 0.5
    chosen = RNNClassifier(random_state=seed).fit(features[:200], y[:200])
    overfitted = RNNClassifier(solver="adam", alpha=0.01, bins=5, random_state=seed).fit(features[:200], y[:200])
    losses = [log_loss(y[200:], model.predict_proba(features[200:])) for model in (chosen, overfitted)]
    assert losses[0] < np.log(2) + 0.07 < losses[1]


def test_calibration_undoes_a_known_overconfidence(rng):
    logits = rng.normal(0, 1.5, 20_000)
    second = rng.random(20_000) < expit(logits)
    scores, targets = 4 * np.array([0 * logits, logits]), np.array([~second, second], float)
    found = calibrate(scores, targets, np.ones(20_000), np.log([0.5, 0.5]))
    assert found.sharpness == pytest.approx(1 / 4, rel=0.2)  # a step of the grid; a standard error is under 2%


def test_the_calibration_reaches_the_probabilities(monkeypatch):
    def log_odds(sharpness):
        monkeypatch.setattr(search, "calibrate", lambda *given: Calibration(sharpness))
        monkeypatch.setattr(search, "SHALLOW_ALPHAS", (2,) * 9)
        return np.diff(RNNClassifier(bins=1, random_state=0).fit(X, Y).predict_log_proba(X))

    assert_allclose(log_odds(0.5), log_odds(1.0) / 2, atol=1e-9)


def test_a_noisy_table_gets_no_certainties():
    features = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 5, axis=0)
    y = [0, 0, 0, 1, 1, 0, 1, 1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0]
    assert RNNClassifier(random_state=0).fit(features, y).predict_proba([[1, 0]])[0, 1] > 0.01


def test_auto_chooses_the_solver_by_cost(rng):
    def solver(rows, columns, **options):
        features = rng.random((rows, columns))
        return RNNRegressor(**options).fit(features, features[:, 0]).solver_

    assert solver(300, 8, alpha=1, max_iter=1) == "lbfgs"
    assert solver(15_000, 8, alpha=1, max_iter=1) == "adam"
    assert solver(300, 200, alpha=1, max_iter=1) == "adam"
    assert solver(300, 8, alpha=1, max_iter=1, hidden_layer_sizes=(80, 80)) == "adam"
    assert solver(50, 2) == "adam"


def test_a_regressor_follows_a_trend_past_its_rows_and_says_where_it_stops(rng, seed):
    frame = pd.DataFrame(rng.uniform(0, 10, (200, 2)), columns=["size", "age"])
    model = RNNRegressor(random_state=seed).fit(frame, 3 * frame["size"] - frame["age"])
    near = pd.DataFrame({"size": [14, -4, 5], "age": [5, 5, 14]})
    with warnings.catch_warnings(action="error"):
        assert_allclose(model.predict(near), [37, -17, 1], atol=2)  # clipping would be off by 12, 12 and 4
    far = pd.DataFrame({"size": [5, 5, 5], "age": [5, 100, -6]})
    assert model.out_of_range(far).tolist() == [False, True, True]
    with pytest.warns(ExtrapolationWarning, match="2 of 3 rows.*row 1, 'age' is 100") as caught:
        model.predict(far)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_a_margin_gives_more_room(solver, seed):
    x = np.linspace(0, 1, 50)[:, None]
    model = RNNRegressor(solver=solver, alpha=1e-3, margin=2, random_state=seed).fit(x, x[:, 0])
    assert model.out_of_range([[2.9], [3.1]]).tolist() == [False, True]
    assert model.predict([[2]]) == pytest.approx(2, abs=0.5)


def test_a_classifier_warns_only_of_rows_that_are_far_out_or_change_a_constant():
    model = RNNClassifier(alpha=1, max_iter=5).fit([[0, 7], [1, 7]], [0, 1])
    assert model.out_of_range([[1.4, 7], [1.6, 7], [0.5, 8]]).tolist() == [False, True, True]
    with pytest.warns(ExtrapolationWarning, match="column 0"):
        model.predict_proba([[-9, 7]])


@pytest.mark.parametrize("options", [{}, {"alpha": 1, "max_iter": 30}], ids=str)
def test_a_class_with_no_weight_is_kept_and_never_predicted(options, seed):
    model = RNNClassifier(random_state=seed, **options)
    without = clone(model).fit(X[Y != 1], Y[Y != 1]).predict_proba(X)
    for fitted in (clone(model).fit(X, Y, Y != 1), model.set_params(class_weight={1: 0}).fit(X, Y)):
        assert fitted.classes_.tolist() == [0, 1, 2]
        assert_allclose(fitted.predict_proba(X), np.insert(without, 1, 0, axis=1), atol=1e-12)
    assert 1 not in model.predict_simulated(X[[0, 149]], seed)


def test_class_weights_are_weights_on_rows(seed):
    features, y = X[:120], np.array(["a", "b", "c"])[Y[:120]]
    model = RNNClassifier(random_state=seed)
    weighted = clone(model).fit(features, y, np.where(y == "c", 2, 0.8)).predict_proba(X)
    for class_weight in ("balanced", {"a": 0.8, "b": 0.8, "c": 2}):
        assert_allclose(model.set_params(class_weight=class_weight).fit(features, y).predict_proba(X), weighted)
    with pytest.raises(ValueError, match=r"names \['C'\]"):
        model.set_params(class_weight={"C": 2}).fit(features, y)


@pytest.mark.parametrize("solver", ["lbfgs", "lm", "adam", "gd"])
def test_a_warm_start_goes_on_from_the_last_fit(solver, seed):
    model = RNNRegressor(4, solver=solver, alpha=0.01, max_iter=4, warm_start=True, random_state=seed)
    for _ in range(5):
        model.fit(X[:, :3], X[:, 3])
    assert len(model.loss_curve_) == 20
    assert min(model.loss_curve_[4:]) < min(model.loss_curve_[:4])
    with pytest.raises(ValueError, match="change of hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=5).fit(X[:, :3], X[:, 3])


@pytest.mark.slow
@pytest.mark.parametrize("batch", [1, 20])
def test_a_stream_is_learnt_whatever_its_first_batch(batch, rng, seed):
    features = rng.normal(100, 10, (500 * batch, 2))
    y, model = 1e4 * (features[:, 0] - features[:, 1]), RNNRegressor(random_state=seed)
    for k in range(0, len(y), batch):
        model.partial_fit(features[k : k + batch], y[k : k + batch])
    assert model.score(features, y) > 0.9
    assert_allclose(model.input_span_, 1.1 * np.ptp(features, axis=0))


def test_a_stream_may_bring_a_class_late(rng, seed):
    model = RNNClassifier(random_state=seed).partial_fit(X[:10], Y[:10], classes=[0, 1, 2])
    for rows in rng.integers(150, size=(150, 30)):
        model.partial_fit(X[rows], Y[rows])
    assert model.score(X, Y) > 0.9
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=r"y holds \[3\]"):
        model.partial_fit(X[:1], [3])
    assert_array_equal(model.predict_proba(X), before)
    with pytest.raises(ValueError, match="first call"):
        RNNClassifier().partial_fit(X, Y)
    assert not hasattr(RNNClassifier(solver="lm"), "partial_fit")


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"alpha": 0.1}], ids=str)
def test_partial_fit_keeps_what_fit_learnt_and_takes_in_new_ground(options, seed):
    x = np.linspace(0, 1, 100)[:, None]
    model = RNNRegressor(random_state=seed, **options).fit(x, x[:, 0] ** 2)
    assert model.partial_fit(x[::10], x[::10, 0] ** 2).score(x, x[:, 0] ** 2) > 0.95
    for _ in range(150):
        model.partial_fit(3 * x, 9 * x[:, 0] ** 2)
    assert model.score(3 * x, 9 * x[:, 0] ** 2) > 0.9


def test_overlapping_fits_give_the_blas_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = blas_threads(0), blas_threads(0)
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
