"""Models that are trained for a budget of events answer within it, on the real engines."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import most_failures

import gqsim as gq
from gqsim.rnn import RNNClassifier, RNNRegressor
from gqsim.rnn.scaling import with_mirror
from gqsim.rnn.spiking import counting, export
from gqsim.rnn.training.layers import Stack
from gqsim.rnn.training.spikes import Meter, measured
from gqsim.simulation import Cohort

pytestmark = pytest.mark.filterwarnings("ignore::gqsim.rnn.ExtrapolationWarning")
X, Y = datasets.load_iris(return_X_y=True)
BUDGET = 10_000
SHAPES = [[3, 2], [3, 4, 2], [2, 4, 3, 2]]
RARE = 1e-6
"""The chance that a statistical assertion here fails on a sound engine."""


@pytest.fixture(scope="module")
def model():
    return RNNClassifier(spike_budget=BUDGET, alpha=1, random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def regressor():
    return RNNRegressor(spike_budget=BUDGET, alpha=1, random_state=0).fit(X[:, :2], X[:, 2:] * [1, 1000])


def settled_meter(sizes, rng):
    """Random weights with no inhibitory bias, and a meter that has found their peaks."""
    stack = Stack(sizes)
    weights, inputs = rng.exponential(0.3, stack.size), rng.random((sizes[0], 7))
    for layer, part in zip(stack.layers, stack.split(weights), strict=True):
        part[layer.size :, -1] = 0
    meter = Meter(stack)
    meter.traffic(weights, inputs)
    return meter, weights, inputs


def plain_run(net, events, seed):
    """A run of about so many events from empty, which uses nothing of the estimator."""
    horizon = events / (net.arrival.sum() + gq.solve(net).throughput.sum())
    return gq.simulate(net, horizon, warmup=0, seed=seed), horizon


@pytest.mark.parametrize("sizes", SHAPES)
def test_the_gradient_of_the_noisy_answer_matches_finite_differences(sizes, rng):
    meter, weights, inputs = settled_meter(sizes, rng)
    draws, worth = rng.normal(size=(2, sizes[-1], 7))

    def value(weights):
        return np.vdot(worth, measured(meter.forward(weights, inputs), 100, draws)[0])

    bill = meter.forward(weights, inputs)
    _, by_true, by_events = measured(bill, 100, draws)
    gradient = meter.backward(bill, worth * by_true, (worth * by_events).sum(0))
    slopes = [(value(weights + step) - value(weights - step)) / 2e-7 for step in 1e-7 * np.eye(len(weights))]
    assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-5)


def test_training_counts_the_events_of_the_exported_network(rng):
    meter, weights, inputs = settled_meter([3, 5, 1], rng)
    meter.stack.split(weights)[-1][1:] = 0
    bill, blocks = meter.forward(weights, inputs), meter.stack.blocks(weights.copy())
    scale = export.bound_loads(blocks)
    nets = export.assemble(blocks, 1e9).networks(export.CEILING * with_mirror(inputs.T))
    events = [net.arrival.sum() + gq.solve(net).throughput.sum() for net in nets]
    assert_allclose(bill.events, np.array(events) * scale / 1e9, rtol=1e-6)


@pytest.mark.slow
def test_in_a_plain_simulation_the_right_class_fires_most(rng, seed):
    """Digits, of which about 96% come out right. The bound allows for 92%, and a model without a budget gets 15%."""
    images, digits = datasets.load_digits(return_X_y=True)
    order = rng.permutation(len(digits))
    test, train = order[:100], order[100:]
    model = RNNClassifier(spike_budget=BUDGET, alpha=1, noise=0.1, random_state=seed).fit(images[train], digits[train])
    runs = [gq.simulate(model.to_network(images[k]), max_events=BUDGET, warmup=0, seed=seed + int(k)) for k in test]
    answers = model.classes_[[run.throughput.mean[-10:].argmax() for run in runs]]
    assert np.sum(answers != digits[test]) <= most_failures(100, 0.08)
    assert np.mean([run.events for run in runs]) == pytest.approx(BUDGET, rel=0.05)
    assert np.sum(model.predict_simulated(images[test], seed) != digits[test]) <= most_failures(100, 0.08)


@pytest.mark.slow
def test_the_outputs_are_as_noisy_as_training_assumes(regressor, seed):
    """Poisson counts, however few spikes the hidden neurons get. The empty start may take a few percent off."""
    net = regressor.to_network(X[75, :2])
    runs = [plain_run(net, BUDGET, seed + k) for k in range(200)]
    counts = np.array([run.throughput.mean[-1] * horizon for run, horizon in runs])
    assert counts.mean() == pytest.approx(gq.solve(net).throughput[-1] * runs[0][1], rel=0.05)
    low, high = stats.chi2.ppf([RARE, 1 - RARE], 199) / 199
    assert 0.95 * low < counts.var(ddof=1) / counts.mean() < high


@pytest.mark.slow
@pytest.mark.parametrize("independent", [False, True])
def test_each_member_of_a_cohort_runs_its_own_network_for_its_own_time(independent, rng):
    """Every count is over 20,000 and no noisier than Poisson, so 5% is seven standard deviations."""
    net = gq.Network(arrival=[1, 0, 0], service=[4, 3, 2], p_plus={0: {2: 0.7}}, p_minus={1: {2: 0.5}})
    arrival, durations = rng.uniform(1, 2, (80, 3)) * [1, 1, 0], rng.uniform(5e4, 1e5, 70)
    members = rng.permutation(80)[:70]
    found = Cohort(net, arrival, rng, independent=independent).advance(members, np.zeros((70, 3), int), durations)
    exact = [gq.solve(net.replace(arrival=arrival[k])) for k in members]
    assert_allclose(found.services / durations[:, None], [each.throughput for each in exact], rtol=0.05)
    assert_allclose(found.busy_time / durations[:, None], [each.load for each in exact], rtol=0.07)
    assert_array_equal(
        found.events, 2 * found.services[:, :2].sum(1) + found.lengths[:, :2].sum(1) + found.services[:, 2]
    )


@pytest.mark.parametrize("budget", [1000, BUDGET])
def test_no_row_passes_the_budget_and_clear_ones_stop_early(model, budget, seed):
    _, whole = model.predict_simulated(X, seed, max_events=budget, stop_early=False, return_events=True)
    assert 0.85 * budget < whole.min() <= whole.max() <= budget
    answers, events = model.predict_simulated(X, seed, max_events=budget, return_events=True)
    assert events.max() <= budget
    if budget == BUDGET:
        odds = np.sort(model.predict_log_proba(X))
        order = np.argsort(odds[:, -1] - odds[:, -2])
        assert events[order[-50:]].mean() < 0.6 * budget < events[order[:5]].mean()
        assert np.mean(answers == Y) > 0.85


def test_a_stretch_that_would_pass_the_budget_is_not_used(model, monkeypatch, seed):
    monkeypatch.setattr(counting, "SAFETY", 0.0)
    _, events = model.predict_simulated(X, seed, stop_early=False, independent=True, return_events=True)
    assert events.max() <= BUDGET
    assert events.min() < 0.9 * BUDGET


def test_a_regressor_answers_within_its_noise(regressor, seed):
    exact = regressor.predict(X[:, :2])
    found, events = regressor.predict_simulated(X[:, :2], seed, independent=True, return_events=True)
    assert events.max() <= BUDGET
    assert r2_score(exact, found) > 0.9
    rough, fewer = regressor.predict_simulated(X[:, :2], seed, precision=0.6, independent=True, return_events=True)
    assert fewer.mean() < 0.6 * events.mean()
    assert np.sum(np.abs(rough - exact) > 0.6 * regressor.target_spread_) <= most_failures(rough.size, 0.05)


def test_a_seed_repeats_and_independent_rows_have_their_own_noise(regressor, seed):
    rows = np.tile(X[75, :2], (20, 1))
    assert_array_equal(regressor.predict_simulated(rows, seed), regressor.predict_simulated(rows, seed))
    assert len(np.unique(regressor.predict_simulated(rows, seed, independent=True), axis=0)) > 10


@pytest.mark.parametrize("hidden", [(), 8, (8, 6)])
def test_any_depth_is_a_stable_network_whose_busiest_class_is_the_prediction(hidden):
    model = RNNClassifier(hidden, spike_budget=BUDGET, max_iter=100, random_state=0).fit(X[:120], Y[:120])
    corners = np.array(list(itertools.product(*zip(X.min(0), X.max(0), strict=True))))
    rows = np.vstack([X, corners])
    assert model.loads(rows).max() <= export.CEILING + 1e-9
    assert np.all((model.w_plus_ + model.w_minus_).sum(1) <= model.rate_)
    firing = [gq.solve(model.to_network(x)).throughput[-3:] for x in rows[::5]]
    assert_array_equal(np.argmax(firing, axis=1), model.predict(rows[::5]))
    assert model.score(X[:120], Y[:120]) > 0.8


def test_verify_agrees(model):
    """Each try is a false alarm at most 1% of the time."""
    assert any(model.verify(X[:1]).agrees for _ in range(3))


def test_files_pickles_and_pipelines_keep_the_answers(model, tmp_path):
    model.save(tmp_path / "model.npz")
    for twin in gq.rnn.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        assert_array_equal(*(each.predict_simulated(X, 1, return_events=True) for each in (twin, model)))
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, Y)
    assert np.mean(pipeline[-1].predict_simulated(pipeline[:-1].transform(X), 1) == Y) > 0.85


def test_training_goes_on_under_another_budget_but_not_under_none(model):
    further = pickle.loads(pickle.dumps(model)).set_params(spike_budget=2000).partial_fit(X + 0.01, Y)
    assert further.predict_simulated(X, 1, return_events=True)[1].max() <= further.spike_budget_ == 2000
    assert further.score(X, Y) > 0.9
    with pytest.raises(ValueError, match="change of spike_budget"):
        further.set_params(spike_budget=None).partial_fit(X, Y)


def test_data_with_nothing_to_learn(seed):
    quick = {"spike_budget": 1000, "alpha": 1, "max_iter": 50, "random_state": seed}
    assert set(RNNClassifier(**quick).fit(X, Y, sample_weight=Y > 0).predict_simulated(X, seed)) == {1, 2}
    assert set(RNNClassifier(**quick).fit(X, 0 * Y).predict_simulated(X, seed)) == {0}
    assert_array_equal(RNNRegressor(**quick).fit(X, np.full(150, 7.0)).predict_simulated(X, seed), 7)
    assert np.abs(RNNRegressor(**quick).fit(0 * X, Y).predict_simulated(X, seed) - 1).max() < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spike_budget": 999}, "from 1,000"),
        ({"spike_budget": 1500.5}, "whole number"),
        ({"spike_budget": 1e4, "recurrent": True}, "Leave out recurrent=True"),
        ({"spike_budget": 1e4, "solver": "lm"}, "Leave out solver='lm'"),
    ],
)
def test_what_cannot_be_trained_for_a_budget_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        RNNClassifier(**options).fit(X, Y)


def test_a_model_without_a_budget_reports_its_events_and_refuses_the_other_options():
    plain = RNNClassifier(4, alpha=3, max_iter=50, random_state=0).fit(X, Y)
    answers, events = plain.predict_simulated(X[:2], 1, return_events=True)
    assert_array_equal(answers, plain.predict_simulated(X[:2], 1))
    assert events.min() > 1000
    with pytest.raises(ValueError, match="stop_early=False is for a model with a spike_budget"):
        plain.predict_simulated(X[:2], stop_early=False)
