from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import HuberRegressor, Ridge

import gqsim as gq
from gqsim.rnn import ESQN, RNNRegressor
from gqsim.rnn.reservoirs.online import Rule


def delayed_product(U):
    return np.column_stack([np.roll(U[:, 0], 1) * np.roll(U[:, 1], 2), np.roll(U[:, 0], 4)])


U = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
Y = delayed_product(U)


@pytest.fixture(scope="module")
def model():
    return ESQN(60, n_trials=80, random_state=0).fit(U[:1000], Y[:1000])


def nmse(found, truth):
    return np.mean((found - truth) ** 2 / truth.var(0))


def test_it_remembers_and_multiplies(model):
    assert nmse(model.predict(U)[1000:], Y[1000:]) < 0.03


def test_a_step_is_one_sweep_of_the_traffic_equations(model):
    state, plus, minus = model.rest_, model.w_plus_.toarray()[:, 4:], model.w_minus_.toarray()[:, 4:]
    for u, found in zip(U[:30], model.transform(U[:30]), strict=True):
        loads = np.append(model.to_network(u).arrival[:4] / model.rate_[:4], state)
        state = np.minimum(1, (model.bias_[4:] + loads @ plus) / (model.rate_[4:] + loads @ minus))
        assert_allclose(found, state, rtol=1e-12)


def test_a_constant_input_leads_to_the_steady_state(model):
    assert np.all((model.w_plus_ + model.w_minus_).sum(1) <= model.rate_)
    settled = model.transform(np.tile(U[0], (50_000, 1)))[-1]
    assert_allclose(settled, gq.solve(model.to_network(U[0])).load[4:], rtol=1e-8)


@pytest.mark.parametrize("learning", ["rls", "lms"])
def test_streaming_in_pieces_equals_one_pass_exactly(model, learning, rng):
    cuts = np.unique([*rng.integers(1, 1500, 6).tolist(), 700, 701])
    stream = model.stream(learning)
    assert_array_equal(np.vstack([stream.predict(piece) for piece in np.split(U, cuts)]), model.predict(U))
    stream = model.stream(learning)
    pieces = [stream.learn(u, y) for u, y in zip(np.split(U, cuts), np.split(-Y, cuts), strict=True)]
    assert_array_equal(np.vstack(pieces), model.stream(learning).learn(U, -Y))


@pytest.mark.parametrize(("learning", "options"), [("rls", {"forgetting": 0.99}), ("lms", {"step_size": 0.5})])
def test_an_online_readout_follows_a_drift_and_leaves_the_model_alone(model, learning, options):
    before, drifted = model.predict(U), Y + np.linspace(0, 2, 1500)[:, None]
    learnt = model.stream(learning, **options).learn(U, drifted)
    assert nmse(learnt[1000:], drifted[1000:]) < 0.05 * nmse(before[1000:], drifted[1000:])
    assert_array_equal(model.predict(U), before)


def test_rls_without_forgetting_is_ridge_regression_on_everything(rng):
    first, second, wanted = rng.normal(size=(50, 6)), rng.normal(size=(70, 6)), rng.normal(size=(120, 2))
    gram = first.T @ first + 0.3 * np.eye(6)
    fitted = SimpleNamespace(gram_factor_=np.linalg.cholesky(gram).T.copy(), ridge_=0.3)
    rule = Rule(fitted, np.linalg.solve(gram, first.T @ wanted[:50]).T.copy(), "rls", 1, 0.1)
    rule(second, wanted[50:])
    assert_allclose(rule.weights, Ridge(0.3, fit_intercept=False).fit(np.vstack([first, second]), wanted).coef_)


def test_many_runs_step_as_each_would_alone(model, rng):
    reservoir, drive, states = model._reservoir(), rng.random((5, 4)), rng.random((5, 60))
    alone = [reservoir.run(row[None], state.copy())[0] for row, state in zip(drive, states, strict=True)]
    assert_allclose(reservoir.step(drive, states), alone, rtol=1e-12)


def test_the_linear_part_alone_remembers_but_cannot_multiply(model):
    errors = np.mean((model.without_reservoir().predict(U) - Y)[1000:] ** 2, axis=0) / Y.var(0)
    assert errors[0] > 0.8
    assert errors[1] < 1e-6
    assert model.validation_error_ < model.linear_validation_error_ / 10


def test_inputs_far_outside_the_training_range_fall_back_on_the_linear_part(model):
    far = U + 30
    assert np.abs(model.predict(far) - model.without_reservoir().predict(far))[100:].max() < 0.1


def test_inputs_somewhat_outside_the_training_range_do_no_harm(model):
    assert nmse(model.predict(1.15 * U)[1000:], delayed_product(1.15 * U)[1000:]) < 0.06


def test_a_forecast_continues_a_noisy_series(rng, seed):
    time = np.arange(1100)
    clean = pd.DataFrame({"a": 50 + np.sin(time / 4), "b": np.sin(time / 4) * np.cos(time / 7)})
    seen = (clean + rng.normal(0, 0.01, clean.shape))[:1070]
    model = ESQN(40, n_trials=40, random_state=seed).fit(seen)
    forecast = model.forecast(seen, 30)
    assert_allclose(forecast.iloc[0], model.predict(seen).iloc[-1])
    assert nmse(forecast.to_numpy(), clean[1070:].to_numpy()) < 0.1


@pytest.mark.parametrize("readout", [HuberRegressor(max_iter=2000), RNNRegressor(4, alpha=1e-3, max_iter=300)], ids=str)
def test_any_regressor_can_read_out(readout):
    targets = np.roll(U, 1, axis=0)
    model = ESQN(10, readout=readout, n_trials=20, random_state=0).fit(U[:500], targets[:500])
    assert nmse(model.predict(U)[500:], targets[500:]) < 0.1
    with pytest.raises(gq.ModelError, match="ridge"):
        model.stream().learn(U, targets)


@pytest.mark.slow
def test_a_forecast_of_a_clean_chaotic_series_does_not_blow_up():
    z = np.full(25_000, 1.2)
    for t in range(170, len(z) - 1):  # Mackey-Glass
        z[t + 1] = z[t] + 0.02 * z[t - 170] / (1 + z[t - 170] ** 10) - 0.01 * z[t]
    series = z[3000::10]
    forecast = ESQN(n_trials=40, random_state=0).fit(series[:2000]).forecast(series[:2000], 200)
    assert nmse(forecast, series[2000:]) < 0.01


def test_a_spike_in_training_does_not_spoil_the_rest(rng, seed):
    series = np.sin(np.arange(700) / 5) + rng.normal(0, 0.05, 700)
    series[300] += 1000
    predicted = ESQN(30, n_trials=30, random_state=seed).fit(series[:500]).predict(series[:-1])
    assert np.std((predicted - series[1:])[500:]) < 0.09


def test_a_trend_is_followed_past_the_training_range(rng, seed):
    series = np.arange(900) + rng.normal(size=900)
    model = ESQN(30, n_trials=30, random_state=seed).fit(series[:500])
    assert np.std((model.predict(series[:-1]) - series[1:])[500:]) < 1.8
    assert_allclose(model.forecast(series[:500], 100), np.arange(500, 600), atol=15)
    stream = model.stream()
    assert_array_equal(np.append(stream.predict(series[:77]), stream.predict(series[77:])), model.predict(series))


def test_a_row_of_a_data_frame_is_read_by_name():
    frame = pd.DataFrame(U[:100], columns=["a", "b"])
    model = ESQN(5, n_trials=1).fit(frame)
    assert_array_equal(model.stream().predict(frame.iloc[0]), model.predict(frame[:1]))
    with pytest.raises(ValueError, match="feature names"):
        model.stream().predict(frame.iloc[0][["b", "a"]])


def test_a_constant_series():
    assert_allclose(ESQN(5, n_trials=3).fit(np.full(50, 7.0)).forecast(np.full(50, 7.0), 3), 7)


def test_bad_input_is_explained(model):
    for call, message in [
        (lambda: ESQN().predict(U), "not fitted"),
        (lambda: ESQN().fit(U, Y[1:]), "a target for each step"),
        (lambda: ESQN(washout=100).fit(U[:105]), "after the washout"),
        (lambda: ESQN(0).fit(U), "n_units is 0"),
        (lambda: ESQN(alpha="big").fit(U), "alpha is 'big'"),
        (lambda: ESQN(readout="lasso").fit(U), "readout is 'lasso'"),
        (lambda: ESQN(washout=-1).fit(U), "washout is -1"),
        (lambda: model.predict(U * np.nan), "NaN"),
        (lambda: model.predict(U[:, 0]), "expecting 2 features"),
        (lambda: model.forecast(U, 5), r"fit\(U\)"),
        (lambda: model.stream().learn(U, Y[:, :1]), "2 outputs"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
