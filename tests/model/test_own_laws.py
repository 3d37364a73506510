"""`PhaseType`, `Empirical` and `Mixture`."""

import pickle

import numpy as np
import pytest
from scipy import stats

import gqsim as gq
from gqsim.model.tails import tail_of

LAWS = {
    "coxian": gq.PhaseType([1, 0], [[-2, 1], [0, -4]]),
    "stiff loop": gq.PhaseType([0.5, 0.5], [[-1e7, 1e7], [1e7 - 2, -1e7]]),
    "samples": gq.Empirical([0.1, 0.3, 0.3, 2]),
    "hyperexponential": gq.Mixture([4, 0.5], [0.75, 0.25]),
    "nested": gq.Mixture([stats.uniform(1, 1), gq.Mixture([3, gq.Deterministic(0)], [0.5, 0.5])], [0.333, 0.667]),
}
each_law = pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)


def nested(depth):
    law = 1.0
    for _ in range(depth):
        law = {"distribution": "mixture", "laws": [law], "weights": [1]}
    return law


@each_law
def test_independent_draws_follow_the_law(law, rng):
    """Six standard errors: each comparison fails once in 500 million."""
    draws = law.sampler(rng)(40_000)
    for s in np.array([0.1, 1, 10]) / law.mean:
        decayed = np.exp(-s * draws)
        pairs = decayed[::2] * decayed[1::2]
        assert abs(decayed.mean() - law.laplace(s)) < 6 * stats.sem(decayed)
        assert abs(pairs.mean() - law.laplace(s) ** 2) < 6 * stats.sem(pairs)


@each_law
@pytest.mark.parametrize("suffix", ["toml", "json"])
def test_files_and_pickles_keep_it(law, suffix, tmp_path):
    net = gq.Network(arrival=[law, 1], service=[1, law])
    net.to_file(tmp_path / f"net.{suffix}")
    law.sampler(np.random.default_rng())
    assert gq.Network.from_file(tmp_path / f"net.{suffix}") == net == pickle.loads(pickle.dumps(net))
    assert [net.law("service", 1) == other for other in LAWS.values()].count(True) == 1


@pytest.mark.parametrize("engine", ["event", "simpy"])
@pytest.mark.parametrize("name", ["coxian", "samples", "nested"])
def test_an_engine_gives_the_load_of_a_queue_whose_signals_end_services(name, engine):
    """Three times the reach of a 95% interval is missed about once in 100,000."""
    law = LAWS[name]
    net = gq.Network(arrival=0.5, negative_arrival=1, service=law, victim="in_service")
    load = gq.simulate(net, 4000 if engine == "simpy" else 2e5, engine=engine).load
    assert abs(load.mean - 0.5 * law.one_minus_laplace(1)) < 3 * load.reach < 0.1


@pytest.mark.parametrize("engine", ["event", "simpy"])
@pytest.mark.parametrize(
    "gaps",
    [
        gq.Empirical(np.diff(np.arange(0, 100, 0.3))),
        gq.Mixture([gq.Deterministic(0.3), gq.Empirical([0.6])], [0.5, 0.5]),
    ],
)
def test_decimal_durations_tie(gaps, engine):
    """A service ends just as the next customer comes, who then finds room."""
    net = gq.Network(arrival=gaps, service=gq.Empirical([0.1, 0.1 + 0.2]), capacity=1)
    run = gq.simulate(net, 300, engine=engine)
    assert run.arrivals > 500
    assert run.losses == 0


@each_law
def test_the_tail_holds_the_second_moment(law):
    assert tail_of(law).excess(2, np.array(0.0)) == pytest.approx(law.moment(2), rel=0.3)


@pytest.mark.parametrize(
    "law",
    [
        gq.Mixture([2, gq.Deterministic(1e5)], [1 - 1e-8, 1e-8]),
        gq.PhaseType([1 - 1e-8, 1e-8], [[-2, 0], [0, -1e-5]]),
        gq.Empirical(np.append(np.full(10**6, 0.5), 1e4)),
    ],
)
def test_a_long_duration_that_a_run_has_not_drawn_is_doubted(law):
    run = gq.simulate(gq.Network(arrival=1, service=law), 5000)
    load = law.mean
    assert not run.converged
    assert run.mean_length.contains(load + law.moment(2) / 2 / (1 - load)).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gq.PhaseType([0.5, 0.4], -np.eye(2)), "sums to 0.9"),
        (lambda: gq.PhaseType([1, 0], [[-1, 1], [0]]), "as many in each row"),
        (lambda: gq.PhaseType([1, 0], [[-1]]), "2 rows of 2"),
        (lambda: gq.PhaseType([1, 0], [[-1, 1], [0, 0]]), "leave out the state"),
        (lambda: gq.PhaseType([1, 0], [[-1, -1], [0, -1]]), "Off the diagonal"),
        (lambda: gq.PhaseType([1, 0], [[-1, 2], [0, -1]]), "Row 0 of generator sums to 1"),
        (lambda: gq.PhaseType([1, 0], [[-0.1 - 0.2, 0.3], [1, -1]]), "never ends"),
        (lambda: gq.PhaseType([1, 0], [[-1e20, 1], [0, -1]]), "brief phases"),
        (lambda: gq.PhaseType([1], [[np.nan]]), "finite"),
        (lambda: gq.PhaseType(np.eye(500)[0], -np.eye(500)), "at most 200"),
        (lambda: gq.Empirical([]), "at least one"),
        (lambda: gq.Empirical([1, -1]), "Entry 1"),
        (lambda: gq.Empirical(np.array([1], "timedelta64[s]")), "unit"),
        (lambda: gq.Mixture([1, 2], [1, 3]), "sums to 4"),
        (lambda: gq.Mixture([1, 2], [1]), "one for each"),
        (lambda: gq.Mixture([1, 0], [0.5, 0.5]), "Law 1 .* Deterministic"),
        (lambda: gq.Mixture([gq.Trace([1])], [1]), "Empirical"),
        (lambda: gq.Mixture(["fast"], [1]), "a rate or a law"),
        (lambda: gq.Network(service=nested(2000)), "nested too deeply"),
        (lambda: gq.Mixture([stats.norm()], [1]), "as low as"),
        (lambda: gq.Network(service={"distribution": "mixture", "laws": [1]}), "'q0'.* takes laws, weights"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(gq.ModelError, match=message):
        make()
