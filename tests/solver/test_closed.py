"""The product form of closed and mixed networks."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from chain import Chain
from numpy.testing import assert_allclose
from scipy.sparse.linalg import spsolve
from scipy.special import gammaln, logsumexp
from support import MEASURES, assert_estimates

import gqsim as gq


def solve(net):
    return gq.solve(net, method="product_form")


def ring(n):
    return np.roll(np.eye(n), 1, axis=1)


def chain_law(net, cap, closed):
    """The oracle's states in which the `closed` queues hold the whole population, and their probabilities."""
    chain = Chain(net, cap)
    kept = np.flatnonzero(chain.states[:, closed].sum(1) == net.population.sum())
    balance = chain.generator[kept][:, kept].T.tocsc()
    weights = np.append(1, spsolve(balance[1:, 1:], -balance[1:, [0]].toarray().ravel()))
    return chain.states[kept], weights / weights.sum(), chain.kills[kept]


def random_closed(rng, n, population):
    return gq.Network(
        service=rng.uniform(0.3, 3, n),
        p_plus=rng.dirichlet(np.ones(n), n),
        servers=rng.choice([1, 1, 2, 3, np.inf], n),
        negative_arrival=rng.uniform(0.2, 2, n) * (rng.random(n) < 0.5),
        trigger_plus=rng.dirichlet(np.ones(n), n),
        signal_hit="per_server",
        population=rng.multinomial(population, np.ones(n) / n),
    )


@pytest.mark.parametrize("population", [1, 2, 3, 4, 5, 6])
def test_random_closed_networks_match_the_markov_chain(population, rng):
    net = random_closed(rng, 3, population)
    solution, (states, p, kills) = solve(net), chain_law(net, population, [0, 1, 2])
    busy = np.minimum(states, net.servers)
    assert_allclose(solution.mean_length, p @ states, rtol=1e-9)
    assert_allclose(solution.mean_queued, p @ (states - busy), rtol=1e-9)
    assert_allclose(solution.load, p @ busy / net.servers, rtol=1e-9)
    assert_allclose(solution.throughput, p @ busy * net.service, rtol=1e-9)
    assert_allclose(solution.kill_rate, p @ kills, rtol=1e-9)
    assert_allclose([solution.probability(state) for state in states], p, rtol=1e-8)
    for i in range(3):
        law = np.bincount(states[:, i], p, population + 3)
        assert_allclose(solution.length_distribution(i, population + 2), law, rtol=1e-8)
    pattern = (states[:, 0] > 0) & (states[:, 2] == 0)
    assert solution.busy_probability({0: True, 2: False}) == pytest.approx(p[pattern].sum(), rel=1e-8)
    assert solution.probability([population, 1, 0]) == solution.probability([0, 0, 0]) == 0


def test_signals_from_an_open_part_may_move_a_closed_part_s_customers():
    net = gq.Network(
        names=["a", "b", "open"],
        arrival={"open": 0.5},
        service=[1, 2, 2],
        servers=[2, 1, 1],
        signal_hit="per_server",
        p_plus={"a": {"b": 1}, "b": {"a": 1}},
        p_minus={"open": {"a": 0.8}},
        trigger_plus={"a": {"b": 1}},
        population={"a": 3},
    )
    solution = solve(net)
    states, p, kills = chain_law(net.replace(capacity=[3, 3, 22]), 22, [0, 1])
    assert_allclose(solution.mean_length, p @ states, rtol=1e-9)
    assert_allclose(solution.kill_rate, p @ kills, rtol=1e-9)
    assert_allclose([solution.probability(state) for state in states], p, atol=1e-11)
    assert pickle.loads(pickle.dumps(solution)).probability({"a": 1, "open": 2}) == solution.probability({0: 1, 2: 2})


def test_separate_parts_each_get_those_who_end_in_them(seed):
    net = gq.Network(
        names=["door", "a", "b", "x", "y", "open", "leaving", "stuck", "unused"],
        arrival={"open": 1},
        service=[1, 1, 2, 3, 1, 2, 1, 0, 1],
        p_plus={
            "door": {"door": 0.5, "a": 0.2, "b": 0.3},
            **{source: {target: 1} for source, target in ["ab", "ba", "xy", "yx", ("unused", "x")]},
            "leaving": {"open": 0.5},
        },
        population={"door": 2, "b": 1, "y": 5, "open": 4, "leaving": 7, "stuck": 2},
    )
    solution, run = solve(net), gq.simulate(net, 2e5, warmup=200, seed=seed)
    assert_allclose(np.add.reduceat(solution.mean_length, [0, 1, 3, 5, 6, 7, 8]), [0, 3, 5, 1, 0, 2, 0])
    for measure in MEASURES:
        assert_estimates(getattr(run, measure), getattr(solution, measure))


LOOP = {"a": {"b": 1}, "b": {"a": 1}}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"p_plus": {"c": {"a": 0.5}}}, "is random"),
        ({"p_minus": {"c": {"a": 1}}}, "is random"),
        ({"p_plus": {"c": {"a": 1}}, "capacity": {"a": 4}}, "'a'.*capacity"),
        ({"negative_arrival": {"a": 1}, "protect_service": True}, "'a'.*immune"),
        ({"negative_arrival": {"a": gq.Trace([1])}}, "'a'.*negative_arrival times"),
        ({"negative_arrival": {"a": 1}, "trigger_plus": {"a": {"b": 1}}, "servers": 2}, "'a'.*always hit"),
        ({"reset_arrival": {"c": 0.1}}, "'a'.*closed part, in a network with resets"),
    ],
)
def test_what_the_product_form_does_not_cover_is_refused(changes, reason):
    net = gq.Network(names=list("abc"), service=1, p_plus=LOOP, population=[3, 0, 2]).replace(**changes)
    with pytest.raises(gq.NoProductFormError, match=reason):
        solve(net)


def test_room_for_everyone_is_no_limit_and_signals_that_destroy_empty_a_loop():
    net = gq.Network(names=["a", "b"], service=1, p_plus=LOOP, population=[3, 0])
    assert_allclose(solve(net.replace(capacity=3)).length_distribution("a", 3), 0.25)
    assert solve(net.replace(negative_arrival=0.1)).probability([0, 0]) == 1


@pytest.mark.parametrize("method", ["auto", *gq.solver.METHODS])
@pytest.mark.parametrize("population", [0, [0, 0, 4]])
def test_a_closed_part_needs_a_population(method, population):
    net = gq.Network(names=list("abc"), service=1, p_plus=LOOP | {"c": {"c": 1}}, population=population)
    with pytest.raises(gq.NoProductFormError, match=r"'a', 'b'.*Give a population"):
        gq.solve(net, method)


def test_published_examples():
    """The expected values of the tests of Octave's queueing package (a central server) and of LINE (a repairer)."""
    central = gq.Network(service=[1, 0.5, 1.25], p_plus=[[0, 0.3, 0.7], [1, 0, 0], [1, 0, 0]], population=[10, 0, 0])
    assert_allclose(solve(central).mean_length, [7.3719, 1.4136, 1.2144], rtol=9e-5)
    shop = gq.Network(service=[1, 2 / 3], servers=["inf", 1], p_plus=[[0.7, 0.3], [1, 0]], population=[10, 0])
    assert_allclose(solve(shop).mean_length, [2.22202732310341, 7.77797267689659], rtol=1e-13)


def test_tiny_probabilities_keep_their_digits():
    population, servers = 60, 25
    net = gq.Network(service=[1, 1024], servers=["inf", servers], p_plus=ring(2), population=[population, 0])
    weights = [Fraction(1)]
    for n in range(1, population + 1):
        weights.append(weights[-1] * Fraction(population - n + 1, 1024 * min(n, servers)))
    law = np.array([float(weight / sum(weights)) for weight in weights])
    solution = solve(net)
    assert law[-1] < 1e-170
    assert_allclose(solution.length_distribution(1, population), law, rtol=1e-12)
    queued, rate = law @ np.maximum(np.arange(population + 1) - servers, 0), solution.throughput[1]
    assert_allclose(solution.mean_wait, [0, queued / rate], rtol=1e-12)


def test_many_servers_match_a_convolution_in_logarithms(rng):
    population, servers = 1500, np.array([1, 2, 40, 300, 700, np.inf])
    demand = np.minimum(servers, 200) * rng.uniform(0.9, 1, 6)
    net = gq.Network(service=1 / demand, servers=servers, p_plus=ring(6), population=[population, 0, 0, 0, 0, 0])
    lengths = np.arange(population + 1)
    logs = [
        lengths * np.log(d) - gammaln(np.minimum(lengths, c) + 1) - np.maximum(lengths - c, 0) * np.log(min(c, 1e9))
        for d, c in zip(demand, servers, strict=True)
    ]
    others = logs[0]
    for own in logs[1:2] + logs[3:]:
        others = np.array([np.logaddexp.reduce(others[: n + 1] + own[n::-1]) for n in lengths])
    joint = logs[2] + others[::-1]
    law, solution = np.exp(joint - logsumexp(joint)), solve(net)
    assert_allclose(solution.length_distribution(2, population), law, rtol=1e-8, atol=1e-280)
    assert solution.mean_length[2] == pytest.approx(law @ lengths, rel=1e-10)


def test_a_hundred_queues_share_ten_thousand_customers(rng):
    servers = rng.choice([1, 1, 8, 64, 500, np.inf], 100)
    service = rng.uniform(1, 1.5, 100) / np.minimum(servers, 100)
    solution = solve(gq.Network(service=service, servers=servers, p_plus=ring(100), population=100))
    assert solution.mean_length.sum() == pytest.approx(10_000, rel=1e-12)
    assert_allclose(solution.throughput, solution.throughput[0], rtol=1e-12)
    longest = int(solution.mean_length.argmax())
    law = solution.length_distribution(longest, 10_000)
    assert_allclose([law.sum(), law @ np.arange(10_001)], [1, solution.mean_length[longest]], rtol=1e-12)


def test_equal_queues_make_every_state_equally_likely():
    solution = solve(gq.Network(service=1, p_plus=ring(50), population=200))
    assert solution.probability([200] * 50) == pytest.approx(1 / math.comb(10_049, 49), rel=1e-11, abs=0)
    assert_allclose(solution.load, 10_000 / 10_049, rtol=1e-13)


def test_a_population_too_large_to_sum_is_refused_at_once():
    with pytest.raises(gq.NoProductFormError, match=r"2,000,000,000 customers.*too large"):
        solve(gq.Network(service=1, p_plus=ring(2), population=10**9))
