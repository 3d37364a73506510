"""The product form and the formulas against the Markov chain, which follows each customer's phase."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import DISCIPLINES, MEASURES, VICTIMS

import gqsim as gq

ERLANG = stats.gamma(2, scale=0.5)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_law(rng):
    rate = rng.uniform(1, 2)
    return pick(rng, stats.gamma(2, scale=0.5 / rate), gq.Mixture([3 * rate, rate / 2], [0.7, 0.3]))


def assert_the_chain_agrees(solution, up_to=3):
    chain = gq.solve(solution.network, "chain")
    for measure in (*MEASURES, "loss_rate", "mean_wait", "mean_response", "positive_rate_in", "signal_rate_in"):
        assert_allclose(getattr(solution, measure), getattr(chain, measure), rtol=1e-8, err_msg=measure)
    assert_allclose(solution.length_distribution(0, up_to), chain.length_distribution(0, up_to), rtol=1e-8)
    everywhere = [True] * len(solution.load)
    assert solution.busy_probability(everywhere) == pytest.approx(chain.busy_probability(everywhere), rel=1e-8)


def symmetric_rules(rng):
    evenly = pick(rng, "random", "in_service")
    return pick(
        rng,
        {"discipline": "ps", "victim": evenly, "servers": pick(rng, 1, 2)},
        {"discipline": "lcfs_preemptive", "victim": pick(rng, *VICTIMS)},
        {"discipline": pick(rng, *DISCIPLINES), "victim": evenly, "servers": 3},
    )


@pytest.mark.parametrize("case", range(10))
def test_closed_networks_with_laws_and_triggers(case, rng):
    net = gq.Network(
        service=[random_law(rng), random_law(rng), 1],
        p_plus=rng.dirichlet(np.ones(3), 3),
        negative_arrival=rng.uniform(0, 2, 3),
        trigger_plus=rng.dirichlet(np.ones(3), 3),
        signal_hit="per_server",
        population=[2, 0, 1],
        **symmetric_rules(rng),
    )
    assert_the_chain_agrees(gq.solve(net, "product_form"))


@pytest.mark.parametrize("case", range(6))
def test_a_shared_server_that_meets_its_own_signals(case, rng):
    net = gq.Network(
        arrival=0.5,
        negative_arrival=0.3,
        service=random_law(rng),
        p_plus=[[0.2]],
        p_minus=[[0.5]],
        trigger_plus=[[0.1]],
        trigger_minus=[[0.2]],
        batch=pick(rng, 1, 2, {1: 0.5, "all": 0.5}),
        discipline="ps",
        victim=pick(rng, "random", "in_service"),
    )
    assert_the_chain_agrees(gq.solve(net, "product_form"))


@pytest.mark.parametrize("case", range(6))
def test_symmetric_queues_with_finite_room(case, rng):
    model = {"arrival": 2, "negative_arrival": 0.7, "signal_hit": "per_server", "capacity": 3}
    assert_the_chain_agrees(gq.solve(gq.Network(service=random_law(rng), **model, **symmetric_rules(rng)), "formula"))


@pytest.mark.parametrize("discipline", ["fcfs", "lcfs", "random", "ps"])
@pytest.mark.parametrize(("signals", "batch"), [(0, 1), (0.5, 1), (0.5, "all")])
def test_one_server(discipline, signals, batch, rng):
    model = {"negative_arrival": signals, "batch": batch, "discipline": discipline, "victim": "in_service"}
    solution = gq.solve(gq.Network(arrival=0.4, service=random_law(rng), **model), "formula")
    assert_the_chain_agrees(solution, up_to=8 if batch == 1 else 0)


def test_renewal_arrivals(rng):
    assert_the_chain_agrees(gq.solve(gq.Network(arrival=random_law(rng), negative_arrival=1, service=3), "formula"))


@pytest.mark.parametrize(
    "changes",
    [
        {"discipline": "fcfs", "victim": "in_service"},
        {"discipline": "lcfs", "victim": "in_service"},
        {"discipline": "lcfs_preemptive", "servers": 2, "negative_arrival": 0},
        {"victim": "newest"},
        {"victim": "oldest"},
        {"servers": 4, "victim": "newest"},
        {"batch": 2},
    ],
    ids=str,
)
def test_what_is_refused_does_depend_on_the_law(changes):
    """The exponential rate that would stand in for the law gives another mean length."""
    model = {"arrival": 1, "negative_arrival": 1, "capacity": 4, "signal_hit": "per_server"}
    net = gq.Network(service=ERLANG, **model | {"discipline": "ps", "victim": "random"} | changes)
    solution = gq.solve(net)
    assert solution.method == "chain"
    exponential = gq.solve(net.replace(service=solution.throughput / solution.busy_servers))
    assert abs(exponential.mean_length / solution.mean_length - 1) > 1e-5
