"""Phases, moments and Laplace transforms, against closed forms."""

import math

import numpy as np
import pytest
from scipy import special, stats

import gqsim as gq
from gqsim.model import ending_rates
from gqsim.model.timings import as_law

CLOSED_FORMS = {
    "fixed": (gq.Deterministic(0.5), lambda s: np.exp(-s / 2)),
    "uniform": (stats.uniform(1, 2), lambda s: np.exp(-s) * -np.expm1(-2 * s) / (2 * s)),
    "half-normal": (stats.halfnorm(), lambda s: special.erfcx(s / 2**0.5)),
    "no mean": (stats.levy(), lambda s: np.exp(-np.sqrt(2 * s))),
    "no variance": (stats.pareto(2), lambda s: 2 * special.expn(3, s)),
    "infinite at both ends": (stats.beta(0.5, 0.5), lambda s: special.i0e(s / 2)),
    "infinite at a shift": (stats.nakagami(0.5, loc=1), lambda s: np.exp(-s) * special.erfcx(s / 2**0.5)),
    "narrow": (stats.invgauss(1e-6, scale=1e6), lambda s: np.exp(-2 * s / (1 + np.sqrt(1 + 2e-6 * s)))),
    "gamma": (stats.chi2(3), lambda s: (1 + 2 * s) ** -1.5),
    "binomial": (stats.binom(5, 0.5, loc=0.25), lambda s: np.exp(-s / 4) * ((1 + np.exp(-s)) / 2) ** 5),
    "poisson": (stats.poisson(3), lambda s: np.exp(3 * np.expm1(-s))),
    "geometric": (stats.geom(0.25), lambda s: np.exp(-s) / (4 - 3 * np.exp(-s))),
    "negative binomial": (stats.nbinom(2, 0.5), lambda s: (2 - np.exp(-s)) ** -2),
    "many values": (stats.randint(0, 10**7), lambda s: np.expm1(-s * 1e7) / np.expm1(-s) / 1e7),
    "table": (stats.rv_discrete(values=([0, 2.5], [0.25, 0.75])), lambda s: 0.25 + 0.75 * np.exp(-2.5 * s)),
    "samples": (gq.Empirical([0, 2, 2, 2]), lambda s: 0.25 + 0.75 * np.exp(-2 * s)),
    "phases": (gq.PhaseType([1, 0], [[-2, 2], [0, -3]]), lambda s: 6 / (2 + s) / (3 + s)),
    "mixture": (gq.Mixture([2, gq.Deterministic(1)], [0.5, 0.5]), lambda s: 1 / (2 + s) + np.exp(-s) / 2),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_transform_keeps_its_relative_accuracy(name):
    given, transform = CLOSED_FORMS[name]
    law = as_law(given)
    for s in (1e-9, 1e-3, 1, 200, 1e9):
        assert law.laplace(s) == pytest.approx(transform(s), rel=2e-11, abs=0)
        assert law.one_minus_laplace(s) == pytest.approx(1 - transform(s), rel=2e-11, abs=1e-15)
    near_zero = math.sqrt(2e-30) if name == "no mean" else 1e-30 * law.mean
    assert law.one_minus_laplace(1e-30) == pytest.approx(near_zero, rel=2e-11, abs=0)


@pytest.mark.parametrize(
    ("law", "order", "moment"),
    [
        (stats.pareto(2.01), 2, 201),
        (stats.pareto(2), 2, np.inf),
        (stats.invweibull(1.8), 2, np.inf),
        (stats.invweibull(2.5), 2, math.gamma(0.2)),
        (stats.lognorm(4), 3, math.exp(72)),
        (stats.lognorm(1e-4, scale=1e-20), 2, 1e-40 * math.exp(2e-8)),
        (stats.weibull_min(0.2, loc=1), 2, math.gamma(11) + 2 * math.gamma(6) + 1),
        (stats.zipf(3.5), 2, special.zeta(1.5) / special.zeta(3.5)),
        (stats.geom(1e-6), 2, (2 - 1e-6) * 1e12),
        (stats.rv_histogram(([1, 0, 3], [0, 1, 2, 3]), density=False), 2, 1 / 12 + 19 / 4),
        (gq.PhaseType([1, 0], [[-1, 1], [0, -1]]), 3, 24),
        (gq.Mixture([1, stats.pareto(1.5)], [1 - 1e-9, 1e-9]), 2, np.inf),
        (gq.Mixture([1, stats.pareto(1.5)], [1, 0]), 2, 2),
    ],
)
def test_moments(law, order, moment):
    assert as_law(law).moment(order) == pytest.approx(moment, rel=1e-10, abs=0)


@pytest.mark.parametrize(
    "given",
    [
        stats.erlang(3, scale=2),
        stats.gamma(4.0),
        stats.chi2(6),
        stats.weibull_min(1, scale=3),
        gq.Mixture([3, stats.gamma(2), gq.PhaseType([0.5, 0.5], [[-2, 1], [1, -3]])], [0.2, 0.3, 0.5]),
    ],
)
def test_phases_give_the_same_law(given):
    law = as_law(given)
    initial, generator = law.phases()
    transform = initial @ np.linalg.solve(0.7 * np.eye(len(initial)) - generator, ending_rates(generator))
    assert initial.sum() == pytest.approx(1)
    assert transform == pytest.approx(law.laplace(0.7), rel=1e-12)
    assert initial @ np.linalg.solve(-generator, np.ones(len(initial))) == pytest.approx(law.mean)


@pytest.mark.skipif(not hasattr(stats, "make_distribution"), reason="needs SciPy's random variables")
def test_random_variables_have_phases_too():
    gamma = stats.make_distribution(stats.gamma)
    assert as_law(2 * gamma(a=3)).phases()[1][0].tolist() == pytest.approx([-0.5, 0.5, 0])
    assert as_law(stats.Mixture([gamma(a=1), gamma(a=2)], weights=[0.25, 0.75])).phases()[0].tolist() == [0.25, 0.75, 0]
    assert as_law(gamma(a=2.001)).phases() is None
    assert as_law(gamma(a=0.3) + 1).laplace(2) == pytest.approx(math.exp(-2) * 3**-0.3, rel=1e-11)


def test_other_laws_have_no_phases():
    others = [stats.gamma(2.5), stats.gamma(2, loc=1), stats.gamma(1e6), stats.lognorm(1), gq.Trace([1])]
    others += [gq.Empirical([1]), gq.Mixture([1, gq.Deterministic(1)], [0.5, 0.5])]
    assert [as_law(law).phases() for law in others] == [None] * len(others)


def test_an_exponential_law_in_any_guise_is_a_rate():
    guises = [stats.gamma(1, scale=0.5), stats.chi2(2, scale=0.25), gq.PhaseType([1], [[-2]]), gq.Mixture([2], [1])]
    assert gq.Network(service=guises) == gq.Network(service=[2] * 4)


def test_a_trace_has_no_transform():
    with pytest.raises(gq.ModelError, match="Empirical"):
        gq.Trace([1, 2]).laplace(1)
