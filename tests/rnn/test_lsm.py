import pickle
from unittest import mock

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import gqsim as gq
from gqsim.rnn import LSM, load
from gqsim.rnn.liquids import learning
from gqsim.rnn.liquids.liquid import Liquid
from gqsim.rnn.liquids.running import Runner


def small(**options):
    return LSM(**{"n_units": 20, "max_events": 3000, "time_scale": 1, "n_wirings": 1, "random_state": 0, **options})


@pytest.fixture
def U(rng):
    return rng.normal(size=(30, 5, 2))


Y = np.resize(["a", "b", "c"], 30)


def repeated_runs(liquid, sequence, count, rng):
    return Runner(liquid).activity(np.array([sequence] * count), learning.fresh_seeds(count, rng), lambda _: None)


def test_customers_pass_along_a_chain_and_its_tail_signals_the_target():
    heads, targets = np.array([0, 3]), np.array([4, 1])
    liquid = Liquid(5, heads, targets, np.ones((1, 2)), np.zeros(2), time_scale=0.25)
    assert liquid.network([2.0, 7.0]) == gq.Network(
        names=["unit0", "unit1", "unit2", "unit3", "unit4"],
        arrival=[2, 0, 0, 7, 0],
        service=4,
        servers=np.inf,
        p_plus={"unit0": {"unit1": 1}, "unit1": {"unit2": 1}, "unit3": {"unit4": 1}},
        p_minus={"unit2": {"unit4": 1}, "unit4": {"unit1": 1}},
    )


def test_a_chain_fires_as_its_linear_equations_say(rng):
    """Its tail signals a unit that nobody reaches. The counts are Poisson, and each bound is passed once in 1e8."""
    stay, drive, runs = 0.8, np.array([3.0, 0, 1, 2]), 50
    liquid = Liquid(4, np.array([0, 3]), np.array([3, 3]), np.array([[1.0, 0]]), np.zeros(2), stay, gain=200)
    flows = np.zeros((7, 7))  # among the outside, three backlogs and three counts of spikes
    for k in (1, 2, 3):
        flows[k, k], flows[k + 3, k] = -1 / stay, 1 / stay
    flows[2, 1] = flows[3, 2] = 1 / stay
    state = np.eye(7)[0]
    for value in drive:
        flows[1, 0], state[4:] = 200 * value, 0
        state = linalg.expm(flows) @ state
    spikes = repeated_runs(liquid, drive[:, None], runs, rng)[0].sum(0)
    low, high = stats.poisson.interval(1 - 1e-8, runs * state[4:])
    assert np.all((low <= spikes[:3]) & (spikes[:3] <= high))
    assert spikes[3] == 0


@pytest.mark.slow
def test_to_network_on_the_event_engine_gives_the_activity_that_is_read_out(U, rng):
    """Six standard errors, for each of 21 means of 150 runs: less than one false alarm in a million."""
    U = np.tile(U, (1, 3, 1))
    model = small(time_scale=0.4).fit(U, Y)
    assert model.window_ < 15
    net, theirs = model.to_network(U[0]), []
    for seed in rng.integers(2**31, size=150):
        run = gq.simulate(net, 15, warmup=0, trace=True, engine="event", seed=int(seed))
        last = (run.trace.kind == "service") & (run.trace.time > 14)
        theirs.append([*np.bincount(run.trace.queue[last], minlength=20), run.events])
    liquid, sequence = Liquid(**model.liquid_), learning.scaled(U, model.input_range_)[0]
    activity, events = repeated_runs(liquid, sequence, 150, rng)
    ours = np.column_stack([activity * liquid.arrivals(sequence)[1] / liquid.gain, events])
    error = np.sqrt((ours.var(0) + np.var(theirs, 0)) / 150)
    assert np.all(np.abs(ours.mean(0) - np.mean(theirs, 0)) <= 6 * error + 0.05)
    assert error[-1] < 0.02 * events.mean()


@pytest.mark.slow
def test_it_learns_a_delayed_xor_that_emptied_queues_cannot(rng, seed):
    """Guessing passes 0.7 on 200 sequences once in 1e8."""
    bits = rng.integers(2, size=(600, 12))
    y = bits[:, -2] ^ bits[:, -3]
    model = LSM(max_events=50_000, time_scale=0.25, random_state=seed)
    assert model.fit(bits[:400], y[:400]).score(bits[400:], y[400:]) > 0.8
    assert model.fit(bits[:400, -1:], y[:400]).score(bits[400:, -1:], y[400:]) < 0.7


@pytest.mark.slow
def test_the_time_scale_follows_how_long_ago_the_answer_came(rng, seed):
    U = rng.normal(size=(120, 24))
    model = small(n_units=60, max_events=20_000, time_scale="auto", random_state=seed)
    assert model.fit(U, U[:, -1] > 0).time_scale_ <= 0.5
    assert model.fit(U, U[:, :12].sum(1) > 0).time_scale_ >= 1


def test_the_wiring_kept_is_one_that_reads_the_channel_that_matters(rng):
    U = rng.normal(size=(100, 1, 6))
    wirings = [Liquid.random(6, U[:, 0], rng) for _ in range(2)]
    wirings[1].input_weights[:, 0], wirings[0].input_weights[0, 0] = np.eye(6)[0], 0
    y = U[:, 0, 0] > 0
    for order in (wirings, wirings[::-1]):
        with mock.patch.object(Liquid, "random", side_effect=order):
            kept = small(n_units=6, n_wirings=2).fit(U, y).liquid_
        assert_array_equal(kept["input_weights"], wirings[1].input_weights)


def test_the_readout_is_ridge_and_its_error_is_that_of_leaving_each_row_out(rng, monkeypatch):
    monkeypatch.setattr(learning, "PENALTIES", [3.0])
    activity, targets = rng.poisson(20, (12, 4)), rng.choice([-1.0, 1.0], (12, 1))
    standard = activity / (activity.std(0) + 1)
    readout = learning.fit_readout(activity, targets)
    expected = Ridge(3).fit(standard, targets[:, 0]).predict(standard)
    assert_allclose(activity @ readout.weights[0] + readout.intercept, expected, atol=1e-9)
    others = ~np.eye(12, dtype=bool)
    left_out = np.array([Ridge(3).fit(standard[rows], targets[rows, 0]).predict(standard[~rows]) for rows in others])
    assert_allclose(readout.error, np.mean(1 / (1 + np.exp(2 * left_out * targets / learning.NARROW_LEAD))))


def test_no_sequence_passes_the_budget_and_a_dimmed_one_keeps_its_activity(U, rng):
    model = small(max_events=100_000).fit(U, Y)
    liquid = Liquid(**model.liquid_)
    assert 10_000 < model.events_ < 100_000
    extremes = [np.tile(corner, (5, 1)) for corner in [(-9, -9), (-9, 9), (9, -9), (9, 9)]]
    loud = min(extremes, key=lambda sequence: liquid.arrivals(sequence)[1])
    assert liquid.arrivals(loud)[1] < liquid.gain / 2
    dimmed, events = repeated_runs(liquid, loud, 10, rng)
    full = repeated_runs(Liquid(**model.liquid_ | {"max_events": 1e9}), loud, 2, rng)[0]
    assert events.max() <= 100_000
    assert_allclose(dimmed.mean(), full.mean(), rtol=0.1)


def test_an_answer_depends_on_the_seed_and_the_sequence_alone(U):
    model = small(time_scale="auto").fit(U, Y)
    scores = model.decision_function(U)
    assert_array_equal(small(time_scale="auto").fit(U, Y).decision_function(U), scores)
    assert_array_equal(model.transform(U[::-2]), model.transform(U)[::-2])
    assert not np.allclose(small(time_scale="auto", random_state=1).fit(U, Y).decision_function(U), scores)


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**1020])
def test_the_units_of_a_channel_do_not_matter(U, unit):
    other = U * [unit, 1]
    assert_array_equal(small().fit(other, Y).transform(other), small().fit(U, Y).transform(U))


@pytest.mark.parametrize("units", [1, 2, 20])
def test_constant_and_outlying_inputs_give_finite_scores(U, units):
    for train in (np.zeros_like(U), U * [1, 0], U):
        assert np.isfinite(small(n_units=units).fit(train, Y).decision_function(1e300 * U[:3])).all()


def test_it_is_saved_and_pickled(U, tmp_path):
    model = small().fit(U, Y)
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.decision_function(U), model.decision_function(U))
        assert_array_equal(copy.predict(U), model.predict(U))
        assert (copy.events_, copy.to_network(U[0])) == (model.events_, model.to_network(U[0]))


@pytest.mark.parametrize(
    "damage",
    [
        {"targets": np.full(4, 20)},
        {"heads": np.array([0, 3, 3, 9])},
        {"units": 10**9},
        {"time_scale": 1e-12},
        {"bias": np.full(4, np.nan)},
        {"input_weights": np.ones((3, 4))},
        {"max_events": 1e30},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_liquid_is_not_loaded(U, damage, tmp_path):
    model = small().fit(U, Y)
    model.liquid_ |= damage
    model.save(tmp_path / "model")
    with pytest.raises(gq.ModelError, match="is damaged"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    "options",
    [
        {"n_units": 0},
        {"n_units": 10**6},
        {"max_events": 10},
        {"time_scale": "slow"},
        {"time_scale": 0},
        {"n_wirings": 0},
        {"progress": 2},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(U, options):
    with pytest.raises(gq.ModelError, match=next(iter(options))):
        small(**options).fit(U, Y)


def test_bad_data_are_refused_and_leave_the_model_as_it_was(U):
    with pytest.raises(NotFittedError):
        small().to_network(U[0])
    model, gap = small().fit(U, Y), U.copy()
    before, gap[7, 3, 1] = model.decision_function(U), np.nan
    for message, call in {
        "sequence 7, at step 3 of channel 1": lambda: model.fit(gap, Y),
        "differ in shape": lambda: model.fit([U[0], U[1, :3]], [0, 1]),
        "30 sequences and y has shape": lambda: model.fit(U[:, :2], Y[:5]),
        "one class": lambda: model.fit(U[:, :2], np.ones(30)),
        "continuous": lambda: model.fit(U, U[:, 0, 0]),
        "dates": lambda: model.fit(np.zeros((30, 2), "datetime64[s]"), Y),
        "Reshape": lambda: model.predict(U[None]),
        r"= \(4, 2\), and the model was fitted on \(5, 2\)": lambda: model.predict(U[:, 1:]),
        r"= \(5, 1\)": lambda: model.predict(U[:, :, :1]),
        r"to \(sequences, steps, channels\)": lambda: model.predict(U[0]),
        "one sequence": lambda: model.to_network(U),
        "Give a fitted LSM": lambda: gq.plot.liquid(U, U[0]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert_array_equal(model.decision_function(U), before)


def test_the_raster_has_a_dot_for_each_spike(U):
    model = small().fit(U, Y)
    dots = gq.plot.liquid(model, U[0], max_events=2000, seed=1, ax=Figure().subplots()).lines[0]
    run = gq.simulate(model.to_network(U[0], max_events=2000), 5, warmup=0, trace=True, seed=1)
    assert 100 < run.events <= 2000
    assert_allclose(np.bincount(dots.get_ydata(), minlength=20), 5 * run.throughput.mean)


@pytest.mark.slow
@parametrize_with_checks([small(time_scale=0.5)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
