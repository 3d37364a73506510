import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import large_network, random_network, scattered

import gqsim as gq


@pytest.mark.parametrize("overload", [1, 4])
def test_derivatives_match_finite_differences(overload, rng):
    net = random_network(rng, 4)
    net = net.replace(arrival=net.arrival * [overload, 1, 1, 1], p_plus=net.p_plus + 1e-3, p_minus=net.p_minus + 1e-3)
    net = net.replace(negative_arrival=net.negative_arrival + 0.01)
    weights = rng.normal(size=4)
    found = gq.sensitivity(net, weights)
    for key in ("arrival", "negative_arrival", "service", "p_plus", "p_minus"):
        value = getattr(net, key)
        for index in np.ndindex(value.shape):
            step = np.zeros(value.shape)
            step[index] = 1e-7
            up, down = (gq.solve(net.replace(**{key: value + sign * step})).load @ weights for sign in (1, -1))
            assert getattr(found, key)[index] == pytest.approx((up - down) / 2e-7, abs=1e-6), (key, index)


def test_a_sparse_network_gets_sparse_derivatives(rng):
    net = large_network(rng, 3000)
    found = gq.sensitivity(net, "q7")
    assert found.p_plus.nnz == net.p_plus.nnz
    up, down = (gq.solve(net.replace(p_plus=net.p_plus * (1 + step))).load[7] for step in (1e-6, -1e-6))
    assert (found.p_plus * net.p_plus).sum() == pytest.approx((up - down) / 2e-6, rel=1e-5)
    assert np.all(np.diff(found.to_frame().derivative.abs()) <= 0)


def test_a_batch_equals_its_rows_solved_one_by_one(rng):
    net = random_network(rng, 5)
    arrival = rng.exponential(2, (300, 5)) * (rng.random((300, 5)) < 0.5)
    expected = [gq.solve(net.replace(arrival=row)).load for row in arrival]
    assert_allclose(gq.solve_loads(net, arrival=arrival), expected, rtol=1e-11)


def test_a_batch_copes_with_slow_loops_and_bad_rows():
    loop = gq.Network(service=1, p_plus=0.999999)
    assert_allclose(gq.solve_loads(loop, arrival=[[5e-7], [0], [1]]).ravel(), [0.5, 0, 1], rtol=1e-8)
    with pytest.raises(gq.ModelError, match="'q0': arrival is -1"):
        gq.solve_loads(loop, arrival=[[1], [-1]])
    with pytest.raises(gq.ModelError, match="rows of 1 numbers"):
        gq.solve_loads(loop, arrival=[[1, 2]])


@pytest.mark.parametrize("in_use", [True, False])
def test_derivatives_by_triggers_and_resets_match_finite_differences(in_use, rng):
    net = random_network(rng, 3, most_load=0.35)
    net = net.replace(negative_arrival=net.negative_arrival + 0.2, batch=[1, {2: 0.5, "all": 0.5}, 3])
    if in_use:
        net = net.replace(
            trigger_plus=rng.random((3, 3)) / 7,
            trigger_minus=rng.random((3, 3)) / 7,
            reset_arrival=0.05,
            p_reset=rng.random((3, 3)) * net.p_exit[:, None] / 9,
        )
    weights = rng.normal(size=3)
    found, load = gq.sensitivity(net, weights), gq.solve(net).load
    keys = ("reset_arrival", "p_reset", "trigger_plus", "trigger_minus")
    for key in (*keys, "service", "negative_arrival"):
        value = getattr(net, key)
        for index in np.ndindex(value.shape):
            step = np.zeros(value.shape)
            step[index] = 1e-7
            slope = (gq.solve(net.replace(**{key: value + step})).load - load) @ weights / 1e-7
            assert getattr(found, key)[index] == pytest.approx(slope, abs=1e-5), (key, index)
    assert set(found.to_frame().by) & set(keys) == (set(keys) if in_use else set())


def test_derivatives_by_sparse_triggers_at_several_servers(rng):
    net = large_network(rng, 700, servers=2, signal_hit="per_server", trigger_plus=scattered(rng, 700, 2, 0.5))
    up, down = (gq.solve(net.replace(trigger_plus=net.trigger_plus * (1 + h))).load.sum() for h in (1e-6, -1e-6))
    found = gq.sensitivity(net, 1.0).trigger_plus
    assert (found * net.trigger_plus).sum() == pytest.approx((up - down) / 2e-6, rel=1e-5)
