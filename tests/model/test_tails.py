import numpy as np
import pytest
from scipy import stats

from gqsim.model.tails import mean_of, tail_of
from gqsim.model.timings import as_law


@pytest.mark.parametrize(
    ("law", "index"),
    [
        (stats.pareto(2.1, scale=1e-6), 2.1),
        (stats.invweibull(1.8), 1.8),
        (stats.fisk(2.5), 2.5),
        (stats.burr12(2, 1.2), 2.4),
        (stats.halfcauchy(), 1),
        (stats.zipf(3.5), 2.5),
        (stats.lognorm(4), np.inf),
        (stats.weibull_min(0.2), np.inf),
        (stats.poisson(3), np.inf),
        (stats.truncpareto(1.1, 1e6), np.inf),
    ],
)
def test_the_first_infinite_moment(law, index):
    assert tail_of(as_law(law)).index == pytest.approx(index)


@pytest.mark.parametrize("beyond", [2, 1e3, 1e5])
def test_the_excess_of_a_pareto_law(beyond):
    tail = tail_of(as_law(stats.pareto(2.1)))
    assert 1 <= tail.excess(2, np.array(beyond)) / (20 * beyond**-0.1) < 1.25
    assert 1 <= tail.excess(3, np.array(beyond), 1e9) / (3 / 0.9 * (1e9**0.9 - beyond**0.9)) < 1.25
    assert tail.excess(3, np.array(beyond)) == np.inf


def test_an_infinite_mean_that_scipy_gives_as_finite():
    assert mean_of(as_law(stats.invweibull(0.4))) == np.inf
