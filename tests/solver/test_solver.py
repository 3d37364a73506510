import numpy as np
import pytest
from cases import PRODUCT_FORM
from chain import Chain
from numpy.testing import assert_allclose
from scipy import sparse
from support import large_network, random_network, scattered

import gqsim as gq
from gqsim.solver import equations


@pytest.mark.parametrize("name", PRODUCT_FORM)
def test_known_answers(name):
    model, expected, tolerance = PRODUCT_FORM[name]
    solution = gq.solve(gq.Network(**model))
    for key, value in expected.items():
        found = solution.probability(0) if key == "prob_all_empty" else getattr(solution, key)
        assert_allclose(found, value, rtol=tolerance, err_msg=key)
    assert solution.residual < 1e-12


@pytest.mark.parametrize("trial", range(5))
def test_product_form_is_the_markov_chains_steady_state(rng, trial):
    net = random_network(rng, 2, most_load=0.5)
    solution, chain = gq.solve(net), Chain(net, cap=35)
    for measure, value in chain.measures().items():
        assert_allclose(getattr(solution, measure), value, rtol=1e-7)
    joint = chain.stationary().reshape(36, 36)
    assert solution.probability([2, 1]) == pytest.approx(joint[2, 1])
    assert solution.probability({"q1": 3}) == pytest.approx(joint[:, 3].sum())
    assert solution.busy_probability([True, False]) == pytest.approx(joint[1:, 0].sum())
    assert solution.busy_probability({"q0": False}) == pytest.approx(joint[0].sum())
    assert_allclose(solution.length_distribution("q0", 5), joint.sum(1)[:6], rtol=1e-7)


def assert_balanced(net, solution):
    """The traffic equations, written out again."""
    served = solution.load * net.service
    plus, drain = net.arrival + served @ net.p_plus, net.service + net.negative_arrival + served @ net.p_minus
    assert_allclose(solution.load, np.minimum(1, plus / drain), rtol=1e-11, atol=1e-250)


def hard_network(rng):
    n = rng.integers(1, 12)
    weights = rng.random((n, 2 * n)) ** 4 * (rng.random((n, 2 * n)) < rng.uniform(0.1, 1))
    weights[:, n:] *= rng.choice([0, 1e-6, 1, 100])
    weights[np.arange(n), rng.integers(n, size=n)] += 1e-3
    weights *= (1 - 10 ** rng.uniform(rng.choice([-10, -1]), 0, (n, 1))) / weights.sum(1, keepdims=True)
    decades = rng.choice([1, 3, 9])
    arrival, negative, service = 10 ** rng.uniform(-decades, decades, (3, n))
    arrival *= (rng.random(n) < 0.6) * rng.choice([1, 1e-6])
    negative *= rng.random(n) < rng.choice([0, 0.5])
    return gq.Network(
        arrival=arrival, negative_arrival=negative, service=service, p_plus=weights[:, :n], p_minus=weights[:, n:]
    )


@pytest.mark.slow
def test_hard_networks_converge(rng):
    for _ in range(2000):
        net = hard_network(rng)
        assert_balanced(net, gq.solve(net))


def test_a_long_chain_of_ever_slower_queues():
    n = 50_000
    service = np.linspace(3, 1.5, n)[::-1]
    net = gq.Network(arrival={n - 1: 1}, service=service, p_plus=sparse.eye_array(n, k=-1))
    assert_allclose(gq.solve(net).load, 1 / service)


@pytest.mark.parametrize("shape", ["ring", "mixed"])
def test_large_nearly_closed_networks(rng, shape):
    n, leak = 5000, 1e-6
    ring = sparse.eye_array(n, k=1) + sparse.eye_array(n, k=1 - n)
    routes = ring if shape == "ring" else (ring + scattered(rng, n, 3, 1)) / 2
    net = gq.Network(arrival=rng.random(n) * leak / 10, service=1, p_plus=routes * (1 - leak))
    solution = gq.solve(net)
    assert_balanced(net, solution)
    assert solution.throughput.sum() * leak == pytest.approx(net.arrival.sum(), rel=1e-6)


def test_a_large_network_with_saturated_parts(rng):
    net = large_network(rng, 20_000, arrival=rng.uniform(0, 1.2, 20_000))
    solution = gq.solve(net)
    assert 0 < solution.saturated.sum() < 20_000
    assert_balanced(net, solution)


@pytest.mark.parametrize(("arrival", "stable"), [(2.49, True), (2.5, False), (2.51, False)])
def test_the_tandems_stability_limit(arrival, stable):
    solution = gq.solve(gq.tandem(arrival, [9, 1], 0.7))  # stable while 0.7 λ < 1 + 0.3 λ
    assert solution.stable == stable
    assert ("'q1'" in " ".join(solution.notes)) != stable
    assert solution.growth_rate[1] == pytest.approx(max(0.4 * arrival - 1, 0))


def test_a_closed_part_is_refused_by_name():
    loop = {"a": {"b": 1}, "b": {"a": 1}}
    net = gq.Network(names=["open", "a", "b"], arrival={"open": 0.5}, service=1, p_plus=loop)
    with pytest.raises(gq.NoProductFormError, match=r"queues 'a', 'b'.*initial"):
        gq.solve(net)
    for way_out in ({"negative_arrival": {"a": 1}}, {"p_minus": {"open": {"b": 1}}}, {"p_plus": {"b": {"a": 0.9}}}):
        assert gq.solve(net.replace(**way_out)).load.tolist() == [0.5, 0, 0]


def test_a_queue_that_only_signals_drain():
    assert gq.solve(gq.Network(arrival=1, negative_arrival=4, service=0)).load == pytest.approx([0.25])
    assert gq.solve(gq.Network(arrival=1, service=0)).saturated.all()


def test_an_unconverged_answer_is_never_returned(monkeypatch):
    monkeypatch.setattr(equations.LinearSolver, "solve", lambda *_: None)
    with pytest.raises(ArithmeticError, match="did not converge"):
        gq.solve(gq.Network(**PRODUCT_FORM["slow_fixed_point"][0]))
