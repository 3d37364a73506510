"""The compiled arithmetic on a run's slices, against the same in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gqsim import _engine
from gqsim.simulation.statistics import averages

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROWS = [2, 3, 19, 41, 64, 131]


def awkward_series(rng, rows):
    """More than two blocks of columns, within wider rows: walks, noise, rare jumps, constants and non-numbers."""
    noise = rng.normal(size=(rows, 100))
    series = np.hstack([noise.cumsum(0), 5 + noise, noise / 100 + (rng.random((rows, 100)) < 0.05)])
    series *= rng.choice([1, -1, 1e100, 1e-100], 300)
    series[:, 1:6] = 0, 0.25, 1, 1, 1
    series[rows // 2, 3:6] = np.nan, np.inf, -np.inf
    series[:, 6] = 1 + 1e-4 * noise[:, 0]
    return series[:, 1:]


def assert_alike(found, expected, unit):
    """To within rounding, in each column's own unit."""
    assert_allclose(found / unit, expected / unit, rtol=1e-7, atol=1e-7)


def unit_of(series):
    return np.nan_to_num(series.std(0)) + (series == series[0]).all(0) + ~np.isfinite(series).all(0)


def lag_correlation(series):
    centred = series - series.mean(0)
    spread = (centred**2).sum(0) + len(series) * (1e-4 * series.mean(0)) ** 2 + 1e-300
    return (centred[1:] * centred[:-1]).sum(0) / spread


@pytest.mark.parametrize("rows", [1, *ROWS])
def test_means_variances_and_correlations(rows, rng):
    series = awkward_series(rng, rows)
    (mean, variance, correlation), unit = _engine.describe(series), unit_of(series)
    assert_alike(mean, series.mean(0), unit)
    assert_alike(variance, series.var(0), unit**2)
    assert_alike(correlation, lag_correlation(series), 1)


@pytest.mark.parametrize("rows", ROWS)
def test_the_means_and_variances_of_steps(rows, rng):
    series = awkward_series(rng, rows)
    series = series[:, np.isfinite(series).all(0)].copy(order="C")
    (mean, variance), steps, unit = _engine.describe_steps(series), np.diff(series, axis=0), unit_of(series)
    assert_alike(mean, steps.mean(0), unit)
    assert_alike(variance, steps.var(0, ddof=1), unit**2)


@pytest.mark.parametrize("rows", ROWS)
def test_errors_and_jumps_by_batches(rows, rng):
    series = awkward_series(rng, rows)
    found, unit, size = averages.batch_means(series), unit_of(series), max(rows // 20, 1)
    centred = series - series.mean(0)
    batches = np.split(centred, range(size + rows % size, rows, size))
    variance = sum(batch.sum(0) ** 2 / len(batch) for batch in batches) / (len(batches) - 1) / rows
    assert found.dof == len(batches) - 1
    assert_alike(found.mean, series.mean(0), unit)
    assert_alike(found.stderr, np.sqrt(variance * (1 + 2 / size * np.maximum(lag_correlation(series), 0))), unit)
    second, third = ((centred / unit) ** 2).mean(0), ((centred / unit) ** 3).mean(0)
    jump = averages.quotient(third, second)
    squared = np.sign(jump) * np.maximum(jump**2 - second, 0)  # a root would magnify the rounding near zero
    for scaled in (found.jump * rows / unit, averages.typical_jump(second, third)):
        assert_alike(scaled * np.abs(scaled), squared, 1)


@pytest.mark.parametrize("most_combined", [1, 100, 2**20])
def test_covariances_do_not_depend_on_how_many_batches_are_combined_at_once(most_combined, rng, monkeypatch):
    monkeypatch.setattr(averages, "MOST_COMBINED", most_combined)
    series = 1e6 + rng.normal(size=(65, 12)).cumsum(1)
    found = averages.batch_means(series, combine=lambda rows: rows.reshape(-1, 3, 4)).covariance
    batches = series[2:].reshape(21, 3, 3, 4).mean(1)
    for queue in range(4):
        assert_allclose(found[..., queue], np.cov(batches[..., queue].T) / 21, atol=1e-8)


def test_the_lead_in_is_that_of_the_last_column_to_enter_its_band():
    series = np.array([[9, -9, 9, np.nan], [0, -9, 9, 9], [9, -1, 9, 9], [9, -9, 9, 9]])
    assert _engine.rows_outside(series, np.zeros(4), np.array([1, 1, np.inf, 1])) == 2
    assert _engine.rows_outside(series, np.zeros(4), np.ones(4)) == 4
    assert _engine.rows_outside(series[:0], np.zeros(4), np.ones(4)) == 0
