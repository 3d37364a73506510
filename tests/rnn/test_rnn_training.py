import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from support import most_failures

from gqsim.rnn import RNNClassifier, RNNRegressor
from gqsim.rnn.training.data import Moments, Rows
from gqsim.rnn.training.layers import Stack
from gqsim.rnn.training.objective import CrossEntropy, Objective, SquaredError
from gqsim.rnn.training.shallow import Shallow

pytestmark = pytest.mark.filterwarnings("ignore::gqsim.rnn.ExtrapolationWarning")
shapes = pytest.mark.parametrize("sizes", [[3, 2], [3, 4, 2], [2, 3, 4, 3]], ids=str)
recurrence = pytest.mark.parametrize("recurrent", [False, True])
losses = pytest.mark.parametrize("loss", [SquaredError(), CrossEntropy()], ids=["squared", "entropy"])


def objective_of(rng, sizes, recurrent, loss):
    stack, inputs = Stack(sizes, recurrent=recurrent), rng.random((sizes[0], 7))
    targets = np.eye(sizes[-1])[:, rng.integers(sizes[-1], size=7)]
    return Objective(stack, loss, inputs, targets, rng.uniform(0.5, 2, 7), alpha=0.3), stack.start(rng, inputs) + 0.02


def differences(function, at, step=1e-6):
    return np.array([(function(at + h) - function(at - h)) / (2 * step) for h in step * np.eye(len(at))])


@shapes
@recurrence
@losses
def test_gradients_match_finite_differences(sizes, recurrent, loss, rng):
    objective, weights = objective_of(rng, sizes, recurrent, loss)
    assert_allclose(objective.evaluate(weights)[1], differences(objective.value, weights), atol=1e-6, rtol=1e-5)


@shapes
@recurrence
@losses
def test_gauss_newton_is_the_hessian_where_the_fit_is_perfect(sizes, recurrent, loss, rng):
    objective, weights = objective_of(rng, sizes, recurrent, loss)
    objective.targets = loss.prediction(
        loss.gain * (objective.stack.forward(weights, objective.inputs)[-1].output - 0.5)
    )
    hessian = differences(lambda w: objective.evaluate(w)[1], weights)
    assert_allclose(objective.gauss_newton(weights), hessian, atol=1e-4, rtol=1e-4)


@losses
@pytest.mark.parametrize("outputs", [1, 3])
def test_shallow_gradients_match_finite_differences_for_each_network(loss, outputs, rng):
    network, inputs = Shallow(rng.random(3), rng.uniform(0.2, 1, 3), 4, outputs), rng.random((7, 3))
    targets, alpha, toll = np.eye(outputs)[:, rng.integers(outputs, size=7)], np.array([0.3, 2]), np.array([0.1, 0])
    theta = rng.uniform(0.1, 1, (2, network.size)) * rng.choice([-1, 1], (2, network.size))
    done = network.forward(theta, inputs)
    gradient = network.backward(theta, done, loss(done.scores, targets)[1], alpha, toll)

    def value(k, point):
        alone = network.forward(point[None], inputs)
        charges = alpha[k] * network.penalty(point[None], alone) + toll[k] * alone.inhibition.sum()
        return loss(alone.scores, targets)[0].sum() + charges

    for k in range(2):
        assert_allclose(gradient[k], differences(partial(value, k), theta[k]), atol=1e-5, rtol=1e-5)


def test_moments_add_up_to_those_of_all_the_rows(rng):
    table, weights = rng.normal(5, 2, (20, 3)), rng.random(20)
    both = Moments.of(table[:1], weights[:1]) + Moments.of(table[1:], weights[1:])
    assert_allclose(both.mean, np.average(table, 0, weights))
    assert_allclose(both.variance, np.diag(np.cov(table.T, aweights=weights, ddof=0)))


def test_no_row_is_validated_against_one_with_the_same_features(rng, seed):
    rows = Rows.distinct(rng.integers(6, size=(200, 2)).astype(float), rng.random((200, 1)), np.ones(200))
    folds = rows.folds(3, 1000, seed)
    assert (folds.sum(0) == 1).all()
    for held in folds:
        assert not set(map(tuple, rows.features[held])) & set(map(tuple, rows.features[~held]))


def truth_table(bits):
    X = np.array(list(itertools.product([0, 1], repeat=bits)))
    return X, X.sum(1) % 2


ANGLES = np.linspace(0, 2 * np.pi, 25)[:, None]


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", [truth_table(2), truth_table(4), (ANGLES, np.sin(ANGLES[:, 0]))], ids=["xor", "parity", "sine"]
)
def test_levenberg_marquardt_succeeds_from_most_starts(task, seed):
    """With the settings that a search would choose, since it would take 55 fits for each start on the sine."""
    X, y = task
    options = {"solver": "lm", "alpha": 1e-5, "bins": 4 if X is ANGLES else 1, "max_iter": 60}
    errors = [
        np.mean((RNNRegressor(**options, random_state=seed // 2 + k).fit(X, y).predict(X) - y) ** 2) for k in range(20)
    ]
    assert np.sum(np.array(errors) > 0.01) <= most_failures(20, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["lbfgs", "lm", "adam", "gd"])
@recurrence
def test_every_solver_learns_raw_data(solver, recurrent, rng, seed):
    X = rng.uniform(-1, 1, (120, 2))
    y = np.column_stack([X[:, 0] - X[:, 1], X[:, 0] * X[:, 1] + X[:, 1]]) * [1e6, 1e-6] - 5
    X = X * [1e-5, 1e4] - 300
    iterations = {"gd": 25, "adam": 600}.get(solver, 150)
    model = RNNRegressor(6, solver=solver, recurrent=recurrent, alpha=1e-3, max_iter=iterations, random_state=seed)
    assert model.fit(X[:90], y[:90]).score(X[90:], y[90:]) > (0.5 if solver == "gd" else 0.8)
    assert len(model.loss_curve_) == model.n_iter_ <= iterations
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_defaults_regularise_noise_and_follow_sharp_bends(rng, seed):
    X = rng.uniform(0, 19, (400, 1))
    assert RNNRegressor(random_state=seed).fit(X[:300], np.sin(X[:300, 0])).score(X[300:], np.sin(X[300:, 0])) > 0.97
    X, y = rng.normal(size=(1100, 10)), rng.normal(size=1100)
    assert RNNRegressor(random_state=seed).fit(X[:100], y[:100]).score(X[100:], y[100:]) > -0.3
    assert RNNRegressor(alpha=1e-6, random_state=seed).fit(X[:100], y[:100]).score(X[100:], y[100:]) < -0.3


@pytest.mark.slow
def test_defaults_classify_digits(seed):
    X, y = datasets.load_digits(return_X_y=True)
    model = RNNClassifier(random_state=seed).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.95


def test_one_wild_value_does_not_flatten_a_feature(rng, seed):
    X = rng.random((200, 1))
    y = X[:, 0] > 0.5
    X[y.argmax()] = 1e9
    assert RNNClassifier(alpha=0.1, random_state=seed).fit(X, y).score(X, y) > 0.9


def test_defaults_regularise_a_handful_of_rows(rng, seed):
    X = rng.normal(size=(1000, 3))
    y = X @ [1, 2, 0] + rng.normal(size=1000)
    scores = [RNNRegressor(random_state=seed).fit(X[k : k + 20], y[k : k + 20]).score(X, y) for k in range(0, 100, 20)]
    assert np.median(scores) > 0.45


def test_a_heavy_tail_is_kept_whole(rng, seed):
    x = np.append(rng.random(480), rng.uniform(50, 100, 20))[:, None]
    assert_allclose(RNNRegressor(random_state=seed).fit(x, x[:, 0]).predict([[60], [90]]), [60, 90], rtol=0.05)


def test_defaults_fit_a_truth_table_however_often_it_is_repeated():
    X, y = truth_table(5)
    assert RNNClassifier(random_state=0).fit(np.tile(X, (9, 1)), np.tile(y, 9)).score(X, y) == 1


def test_pipelines_grid_search_and_data_frames(seed):
    iris = datasets.load_iris(as_frame=True)
    X, y = iris.data, pd.Series(iris.target_names[iris.target])
    pipeline = make_pipeline(PolynomialFeatures(1), RNNClassifier(4, max_iter=100, random_state=seed))
    search = GridSearchCV(pipeline, {"rnnclassifier__alpha": [1.0, 1e9]}, scoring="neg_log_loss", cv=3).fit(X, y)
    assert search.best_params_ == {"rnnclassifier__alpha": 1.0}
    assert cross_val_score(search.best_estimator_, X, y).mean() > 0.9
    model = RNNClassifier(4, alpha=1).fit(X, y)
    assert model.to_network(X.iloc[3]) == model.to_network(X.iloc[[3]])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(X[X.columns[::-1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden_layer_sizes": (3, 0)}, "whole numbers above 0"),
        ({"solver": "newton"}, "'solver' parameter"),
        ({"solver": "lm", "hidden_layer_sizes": 5000}, 'solver="lbfgs"'),
        ({"solver": "lm", "noise": 0.1}, 'solver="adam"'),
    ],
)
def test_a_failed_fit_is_explained_and_loses_nothing(options, message):
    X, y = truth_table(2)
    model = RNNRegressor(3).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(*truth_table(3))
    assert_allclose(model.predict(X), before)
