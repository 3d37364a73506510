"""The long-run distribution of a Markov chain, against closed forms and exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from gqsim.solver.stationary import long_run_probabilities


def assert_accurate(found, exact):
    assert np.all(np.isfinite(found))
    np.testing.assert_allclose(found, exact, rtol=1e-11, atol=1e-291)


def birth_death(up, down):
    """The rates, and the exact distribution."""
    weights = [Fraction(1)]
    for birth, death in zip(up, down, strict=True):
        weights.append(weights[-1] * Fraction(birth) / Fraction(death))
    total = sum(weights)
    rates = sparse.diags_array([up, down], offsets=[1, -1], format="csr", dtype=float)
    return rates, np.array([float(weight / total) for weight in weights])


@pytest.mark.parametrize(("up", "down"), [(1, 10), (10, 1), (1, 1)])
def test_a_long_queue(up, down):
    rates, exact = birth_death([up] * 1000, [down] * 1000)
    assert_accurate(long_run_probabilities(rates), exact)


def test_closed_classes_are_weighted_from_the_start():
    rates = np.zeros((5, 5))
    rates[0, 1], rates[1, 0], rates[0, 2], rates[1, 3], rates[3, 4], rates[4, 3], rates[2, 2] = 1, 1, 1, 1, 1, 3, 7
    assert_accurate(long_run_probabilities(sparse.csr_array(rates)), [0, 0, 2 / 3, 1 / 4, 1 / 12])
    assert_accurate(long_run_probabilities(sparse.csr_array(rates), start=1), [0, 0, 1 / 3, 1 / 2, 1 / 6])


def test_one_state():
    assert_accurate(long_run_probabilities(sparse.csr_array((1, 1))), [1])


def test_a_random_chain_balances(rng):
    rates = rng.random((60, 60)) * (rng.random((60, 60)) < 0.05) + np.roll(np.eye(60), 1, axis=1)
    found = long_run_probabilities(sparse.csr_array(rates))
    assert_accurate(found @ rates, found * rates.sum(axis=1))
