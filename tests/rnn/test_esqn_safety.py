"""Synthetic series with the faults of real ones, against the last value and scikit-learn's ridge autoregression.

The limits are wider than what the benchmark finds on real series, since one event decides most of each error here.
"""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV

from gqsim.rnn import ESQN
from gqsim.rnn.reservoirs.mixing import DISCORD, blend

STEPS, TRAIN, LAGS = 1500, 1000, 50
TIME = np.arange(STEPS)
WAVE = np.sin(2 * np.pi * TIME / 24)

KINDS = {
    "level shift": lambda rng: WAVE + rng.normal(0, 0.3, STEPS) + 20 * (TIME > 1200),
    "new peaks": lambda rng: (1 + WAVE) ** 2 * np.where(TIME > 1200, 3, 1) + rng.normal(0, 0.2, STEPS),
    "spikes": lambda rng: WAVE + rng.normal(0, 0.1, STEPS) + 50 * np.isin(TIME, [170, 433, 611, 905, 1130, 1377]),
    "trend": lambda rng: (TIME / 100) ** 2 + rng.normal(0, 0.2, STEPS),
    "growing season": lambda rng: np.exp(TIME / 400) * (2 + WAVE + rng.normal(0, 0.1, STEPS)),
    "counts": lambda rng: rng.poisson(0.4 + 0.3 * WAVE).astype(float),
    "stuck": lambda rng: np.where(TIME // 100 == 12, 0, 10 + 3 * WAVE + rng.normal(size=STEPS)),
    "constant in training": lambda rng: 5 + (rng.normal(size=STEPS) * (TIME > TRAIN)).cumsum(),
    "calm nights": lambda rng: np.maximum(WAVE, 0) * rng.normal(1, 0.15, STEPS),
    "random walk": lambda rng: 1e9 + rng.normal(size=STEPS).cumsum(),
}


def small(seed):
    return ESQN(30, n_trials=10, progress=False, random_state=seed)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def baseline_error(series, origins, horizons):
    """Of the better of the last value and the autoregression. An origin is the number of values known."""
    changes = np.diff(series) / (np.diff(series[:TRAIN]).std() or 1)
    rows = sliding_window_view(changes[: TRAIN - 1], LAGS + 1)
    ridge = RidgeCV(np.logspace(-3, 4, 8)).fit(rows[:, :-1], rows[:, -1])
    paths = sliding_window_view(changes, LAGS)[origins - 1 - LAGS]
    for _ in range(max(horizons)):
        paths = np.column_stack([paths, ridge.predict(paths[:, -LAGS:])])
    moves = (np.diff(series[:TRAIN]).std() or 1) * paths[:, LAGS:].cumsum(1)[:, np.subtract(horizons, 1)]
    actual = series[origins[:, None] + horizons - 1] - series[origins - 1, None]
    return min(rms(actual), rms(actual - moves))


@pytest.mark.parametrize("kind", KINDS)
def test_one_step_is_never_much_worse_than_the_baselines(kind, rng, seed):
    series = KINDS[kind](rng)
    model, limit = small(seed).fit(series[:TRAIN]), 1.08 * baseline_error(series, np.arange(TRAIN, STEPS), [1])
    assert rms((model.predict(series[:-1]) - series[1:])[TRAIN - 1 :]) < limit
    for learning in ("rls", "lms"):
        stream = model.stream(learning)
        stream.predict(series[: TRAIN - 1])
        assert rms(stream.learn(series[TRAIN - 1 : -1], series[TRAIN:]) - series[TRAIN:]) < limit


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_many_steps_are_never_much_worse_than_the_baselines(kind, rng, seed):
    series, origins = KINDS[kind](rng), np.arange(TRAIN, STEPS - 12, 7)
    model = small(seed).fit(series[:TRAIN])
    stream, errors = model.stream(), []
    for origin, piece in zip(origins, np.split(series, origins), strict=False):
        stream.predict(piece)
        errors.append(stream.forecast(12) - series[origin : origin + 12])
    assert rms(errors) < 1.25 * baseline_error(series, origins, np.arange(1, 13))
    assert np.abs(model.forecast(series, 3000) - series[-1]).max() < 10 * np.ptp(series)


@pytest.mark.parametrize("kind", KINDS)
def test_targets_some_steps_ahead_in_other_units_are_as_safe(kind, rng, seed):
    series = KINDS[kind](rng)
    inputs, targets = np.column_stack([rng.normal(size=STEPS), series])[:-5], 3 * series[5:] + 1
    errors = (small(seed).fit(inputs[: TRAIN - 5], targets[: TRAIN - 5]).predict(inputs) - targets)[TRAIN - 1 :]
    if kind == "constant in training":  # nothing then shows that the targets follow the inputs
        assert rms(errors) <= 1.001 * rms(targets[TRAIN - 1 :] - targets[0])
    else:
        assert rms(errors) < 1.25 * 3 * baseline_error(series, np.arange(TRAIN, STEPS - 4), [5])


def test_other_targets_follow_a_shift_of_the_inputs(rng, seed):
    inputs = lfilter([1], [1, -0.8], rng.normal(size=STEPS)) + 30 * (TIME > 1100)
    clean = lfilter([0.5, 0.3, 0.2], [1], inputs) + 0.3 * np.tanh(inputs)
    targets = clean + rng.normal(0, 0.05, STEPS)
    assert rms((small(seed).fit(inputs[:TRAIN], targets[:TRAIN]).predict(inputs) - clean)[1150:]) < 0.15 * 30


def test_a_season_beyond_the_autoregressions_reach_is_found(rng, seed):
    series = np.resize(rng.normal(size=168), STEPS) + rng.normal(0, 0.2, STEPS)
    assert rms((small(seed).fit(series[:TRAIN]).predict(series[:-1]) - series[1:])[TRAIN:]) < 0.3


@pytest.mark.parametrize("length", [12, 20, 45])
def test_a_short_series_stays_near_its_last_value(length, rng, seed):
    series = rng.normal(size=length + 300).cumsum()
    model = small(seed).fit(series[:length])
    assert rms((model.predict(series[:-1]) - series[1:])[length:]) < 1.15 * rms(np.diff(series)[length:])
    assert np.isfinite(model.forecast(series[:1], 5)).all()


@pytest.mark.parametrize("ahead", [1, 4])
def test_a_series_that_gets_stuck_is_soon_predicted_to_stay(ahead, rng, seed):
    series = 10 + 3 * WAVE + rng.normal(0, 0.2, STEPS)
    series[1200:] = series[1200]
    model = small(seed).fit(series[:TRAIN], series[ahead : TRAIN + ahead])
    assert_array_equal(model.predict(series)[1206:], series[1200])
    assert_array_equal(model.stream().learn(series[:-ahead], series[ahead:])[1206:], series[1200])
    if ahead == 1:
        assert_array_equal(model.forecast(series[:1207], 30), series[1200])


def test_calm_nights_are_not_taken_for_a_stuck_series(rng, seed):
    """Not even the first that a call sees, or one that is a step longer than any before."""
    series = KINDS["calm nights"](rng)
    series[1201] = 0
    model = small(seed).fit(series[:TRAIN])
    assert model.forecast(series[:1202], 12).max() > 0.3
    assert model.forecast(series[1177:1200], 12).any()


def test_unrelated_series_of_any_size_can_share_a_fit(rng, seed):
    echo = lfilter([1], [1, 0, 0, 0, 0, 0, 0, 0.95], rng.normal(size=STEPS))
    several = [1e-9 * echo, 1e9 * rng.normal(size=STEPS).cumsum(), KINDS["growing season"](rng)]
    model = small(seed).fit([series[:TRAIN] for series in several])
    for series in several:
        limit = 1.1 * baseline_error(series, np.arange(TRAIN, STEPS), [1])
        assert rms((model.predict(series[:-1]) - series[1:])[TRAIN - 1 :]) < limit


def test_a_blend_keeps_a_move_that_the_models_agree_on_and_shortens_another():
    """The last value is 10. Both means are 11, and the models that have weight lie 0 and 2 from them."""
    predictions, weights = np.array([[10.0, 11, 11], [10, 9, 13]]), np.array([0, 0.5, 0.5])
    assert_allclose(blend(predictions, weights, 1), [11, 11])
    assert_allclose(blend(predictions, weights, 10**9), [11, 10 + 1 / (1 + (2 * DISCORD) ** 2)])


@pytest.mark.parametrize("parts", [1, pytest.param(2, marks=pytest.mark.slow)], ids=["one series", "several"])
@pytest.mark.parametrize("ahead", [1, 4])
def test_outputs_do_not_depend_on_the_pieces_or_on_later_steps(ahead, parts, rng, seed):
    series = np.column_stack([KINDS["level shift"](rng), KINDS["growing season"](rng)])
    series[1300:1320] = series[1300]
    model = small(seed).fit(np.split(series[:TRAIN], parts), np.split(series[ahead : TRAIN + ahead], parts))
    cuts = np.unique([1, 2, *rng.integers(1, STEPS - 4, 6).tolist(), *range(1199, 1206), 1302, 1305])
    inputs, targets = series[:-ahead], series[ahead:]
    stream = model.stream()
    assert_array_equal(np.vstack([stream.predict(piece) for piece in np.split(inputs, cuts)]), model.predict(inputs))
    stream = model.stream()
    pieces = [stream.learn(u, y) for u, y in zip(np.split(inputs, cuts), np.split(targets, cuts), strict=True)]
    assert_array_equal(np.vstack(pieces), model.stream().learn(inputs, targets))


def test_a_longer_forecast_begins_with_the_shorter_one(rng, seed):
    series = KINDS["growing season"](rng)[:300]
    model = small(seed).fit(series)
    assert_allclose(model.forecast(series, 400)[:20], model.forecast(series, 20), rtol=1e-9)


@pytest.mark.parametrize("memory", [0.0, 0.8, 1.0])
def test_intervals_are_as_wide_as_those_of_the_true_autoregression(memory, rng, seed):
    """One interval's width is within about 15% of the truth, so the mean of 20 from distant origins is well inside."""
    series = lfilter([1], [1, -memory], rng.normal(size=9000))
    stream, widths = small(seed).fit(series[:3000]).stream(), []
    stream.predict(series[:3000])
    for piece in np.split(series[3000:], 20):
        stream.predict(piece)
        values, lower, upper = stream.forecast(10, interval=0.9)
        assert_allclose(upper - values, values - lower)
        widths.append(upper - values)
    exact = 1.645 * np.sqrt(np.cumsum(memory ** (2 * np.arange(10))))
    assert_allclose(np.mean(widths, axis=0), exact, rtol=0.25)
