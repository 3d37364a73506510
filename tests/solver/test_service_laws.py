"""The product form with service laws: where it holds, and that it is refused where it fails."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import lambertw
from support import MEASURES, assert_estimates, random_network

import gqsim as gq
from gqsim.solver.service_laws import settle

SYMMETRIC = [
    {"discipline": "ps", "victim": "random", "servers": 1},
    {"discipline": "ps", "victim": "in_service", "servers": 1},
    {"discipline": "ps", "victim": "random", "servers": 3},
    {"discipline": "ps", "victim": "in_service", "servers": 2},
    {"discipline": "lcfs_preemptive", "victim": "newest", "servers": 1},
    {"discipline": "lcfs_preemptive", "victim": "in_service", "servers": 1},
    {"discipline": "lcfs_preemptive", "victim": "oldest", "servers": 1},
    {"discipline": "lcfs_preemptive", "victim": "random", "servers": 1},
    {"discipline": "fcfs", "victim": "newest", "servers": np.inf},
]


def solve(net):
    return gq.solve(net, method="product_form")


def random_law(rng, mean):
    shape = rng.choice([0.4, 4])
    laws = [gq.Deterministic(mean), stats.gamma(shape, scale=mean / shape), stats.uniform(0, 2 * mean)]
    return laws[rng.integers(len(laws))]


def assert_simulation_agrees(net, seed, horizon=1e5):
    solution, run = solve(net), gq.simulate(net, horizon, histogram=True, seed=seed)
    for measure in (*MEASURES, "loss_rate"):
        assert_estimates(getattr(run, measure), getattr(solution, measure), within=0.1)
    assert_estimates(run.length_distribution(0)[:2], solution.length_distribution(0, 1), within=0.1, floor=0.01)


@pytest.mark.parametrize("rules", SYMMETRIC, ids=lambda rules: "-".join(map(str, rules.values())))
def test_an_open_network_with_signals_and_triggers(rules, rng, seed):
    net = random_network(rng, 3, most_load=0.5)
    net = net.replace(
        service=[random_law(rng, 1 / net.service[0]), random_law(rng, 1 / net.service[1]), net.service[2]],
        negative_arrival=net.service / 2,
        trigger_plus=0.2 * rng.dirichlet(np.ones(3), 3),
        trigger_minus=0.3 * rng.dirichlet(np.ones(3), 3),
        batch=[{1: 0.3, 3: 0.5, "all": 0.2} if rules["servers"] == 1 else 1, 1, 3],
        signal_hit="per_server",
        **rules | {"servers": [rules["servers"], rules["servers"], 1]},
    )
    assert_simulation_agrees(net, seed)


@pytest.mark.parametrize("rules", [*SYMMETRIC, {"servers": 4, "victim": "random"}], ids=str)
def test_a_closed_network_with_triggers(rules, rng, seed):
    net = gq.Network(
        service=[random_law(rng, 1), random_law(rng, 0.7), stats.gamma(3, scale=0.2)],
        p_plus=rng.dirichlet(np.full(3, 3), 3),
        negative_arrival=[1, 0.5, 0],
        trigger_plus=rng.dirichlet(np.ones(3), 3),
        signal_hit="per_server",
        population=[4, 0, 0],
        **rules,
    )
    assert_simulation_agrees(net, seed)


@pytest.mark.parametrize("discipline", ["ps", "lcfs_preemptive"])
@pytest.mark.parametrize(("arrival", "signals"), [(0.5, 0.3), (1, 1e-3), (20, 0.1)])
def test_catastrophes_agree_with_their_formula(discipline, arrival, signals):
    model = {"service": stats.uniform(0, 2), "batch": "all", "victim": "random", "discipline": discipline}
    net = gq.Network(arrival=arrival, negative_arrival=signals, **model)
    found, expected = solve(net), gq.solve(net, method="formula")
    for measure in MEASURES:
        assert_allclose(getattr(found, measure), getattr(expected, measure), rtol=1e-9)


def test_one_customer_never_waits_whatever_the_discipline():
    net = gq.Network(service=[gq.Deterministic(1), gq.Deterministic(3)], p_plus=[[0, 1], [1, 0]], population=[1, 0])
    assert_allclose(solve(net).load, [0.25, 0.75])


def test_without_signals_only_the_mean_matters():
    heavy = stats.pareto(1.5, scale=0.2)
    assert_allclose(solve(gq.Network(arrival=1, service=heavy, discipline="ps")).mean_length, 1.5)
    endless = solve(gq.Network(arrival=5, service=heavy, servers="inf"))
    assert_allclose(endless.length_distribution(0, 9), stats.poisson(3).pmf(range(10)))


def test_signals_cut_short_a_service_of_infinite_mean():
    """Lévy's law has the transform exp(-sqrt(2 s))."""
    net = gq.Network(arrival=1, negative_arrival=2, service=stats.levy(), discipline="lcfs_preemptive")
    assert_allclose([solve(net).throughput, solve(net).load], [[math.exp(-2)], [-math.expm1(-2) / 2]], rtol=1e-9)


@pytest.mark.parametrize(("size", "gain"), [(1, 0.5), (1, 50), (3, 5), (61, 4)])
def test_strong_feedback_of_signals_settles(size, gain):
    """Each queue's served customers are the next one's signals, so ν = λ B*(ν) at each."""
    outside, law = 2 * gain, gq.Deterministic(1)
    p_minus = np.roll(np.eye(size), 1, axis=1)
    net = gq.Network(arrival=gain, negative_arrival=outside, service=law, p_minus=p_minus, discipline="lcfs_preemptive")
    assert_allclose(solve(net).throughput, lambertw(gain * math.exp(-outside)).real, rtol=1e-9)


@pytest.mark.parametrize(("size", "gain"), [(1, 50), (3, 50), (61, 2.5)])
def test_rates_that_plain_substitution_would_swing_about_are_found(size, gain):
    signals, residual = settle(lambda rates: gain * np.exp(-np.roll(rates, 1)), np.linspace(1, 2, size))
    assert_allclose(signals, lambertw(gain).real, rtol=1e-10)
    assert residual < 1e-10


@pytest.mark.parametrize(("servers", "offered"), [(1, 0.5), (30, 3), (200, 190), (5, 1e9)])
def test_erlang_b_holds_for_any_law(servers, offered):
    inverse = 1.0
    for k in range(1, servers + 1):
        inverse = 1 + inverse * k / offered
    solution = solve(gq.Network(arrival=offered, service=stats.uniform(0, 2), servers=servers, capacity=servers))
    assert_allclose([solution.prob_lost[0], solution.probability([servers])], 1 / inverse, rtol=1e-12)
    assert_allclose([solution.mean_response[0], solution.mean_wait[0]], [1, 0], rtol=1e-12)
    assert solution.probability([servers + 1]) == 0


def test_erlang_b_with_signals_beside_another_queue(seed):
    net = gq.Network(
        arrival=[3, 0.5],
        negative_arrival=[2, 0],
        service=[gq.Deterministic(1), 1],
        servers=[4, 1],
        capacity=[3, "inf"],
        signal_hit="per_server",
        victim="random",
    )
    assert_simulation_agrees(net, seed)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"service": gq.Trace([1, 2], repeat=True)}, "independent"),
        ({"service": stats.pareto(0.8)}, "infinite"),
        ({"service": stats.invweibull(0.9)}, "infinite"),
        ({"service": gq.Deterministic(0)}, "zero"),
        ({"discipline": "fcfs"}, 'needs "ps"'),
        ({"discipline": "lcfs_preemptive", "servers": 2}, "at one server"),
        ({"negative_arrival": 1}, "victim"),
        ({"arrival": [2, 0]}, "saturated"),
        ({"arrival": 0, "p_plus": [[0, 1], [1, 0]], "population": [2, 0]}, "in step"),
        ({"reset_arrival": [0, 0.1], "service": [gq.Deterministic(1), 1]}, "resets"),
        ({"servers": 2, "capacity": 2}, "capacity"),
    ],
)
def test_what_is_not_covered_is_refused(changes, reason):
    model = {"arrival": [0.5, 0], "service": gq.Deterministic(1), "discipline": "ps", "p_plus": [[0, 1], [0, 0]]}
    with pytest.raises(gq.NoProductFormError, match=f"'q0'.*{reason}"):
        solve(gq.Network(**model | changes))
