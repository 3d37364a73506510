"""Rows that miss 1 by the rounding of their digits."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gqsim as gq


def loop(row, **changes):
    return gq.Network(**{"service": 1, "p_plus": [row] * len(row)} | changes)


ROUNDED = [
    [0.333333] * 3,
    [0.33] * 3,
    [0.166667] * 6,
    [0.17] * 6,
    [0.667, 0.33],
    [0.86, 0.1, 0.03],
    [0.75, 0.166667, 0.0833333],
    [0.3333333333] * 3,
]


@pytest.mark.parametrize("row", ROUNDED)
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_a_closed_loop_with_rounded_rows_keeps_its_customers(row, dtype):
    net = loop(np.array(row, dtype))
    assert not net.p_exit.any()
    assert_allclose(net.p_plus.sum(1), 1, rtol=1e-14)
    assert gq.simulate(net, 1e4, initial=2).exits == 0
    assert net == gq.Network.from_dict(net.to_dict()) == pickle.loads(pickle.dumps(net)) == net.replace()
    with pytest.raises(gq.NoProductFormError, match="neither enter nor leave"):
        gq.solve(net)


@given(st.integers(0), st.integers(3, 12), st.integers(4, 10), st.sampled_from("fg"))
def test_any_closed_network_survives_being_rounded(seed, n, digits, style):
    exact = np.random.default_rng(seed).dirichlet(np.full(n, 20), n)
    net = gq.Network(service=1, p_plus=[[float(f"{p:.{digits}{style}}") for p in row] for row in exact])
    assert not net.p_exit.any()
    assert_allclose(net.p_plus, exact, atol=3 * 10.0**-digits)


def test_half_precision_is_rounding_too():
    assert not loop(np.full(3, 1 / 3, np.float16)).p_exit.any()


def test_the_scaling_is_remarked_on():
    assert "queues 'q0', 'q1', 'q2' miss 1 only by the rounding" in loop([0.333333] * 3).notes[0]


@pytest.mark.parametrize("row", [[0.999999], [0.3] * 3, [0.5, 0.49], [0.5, 0.499999], [0.01] * 90, [0.9, 0.09]])
def test_an_exit_that_rounding_cannot_explain_is_kept(row):
    net = loop(row)
    assert_allclose(net.p_exit, 1 - sum(row))
    assert net.notes == []


@pytest.mark.parametrize("row", [[0.4] * 3, [0.55, 0.46], [0.334] * 3, [1.000001]])
def test_an_excess_that_rounding_cannot_explain_is_refused(row):
    with pytest.raises(gq.ModelError, match="'q0': p_plus sums to"):
        loop(row)


@pytest.mark.parametrize("row", [[0.33] * 3, [0.95, 0.049], [0.9, 0.05, 0.049]])
def test_with_arrivals_a_doubtful_row_stays_the_way_out(row):
    net = loop(row, arrival={0: 1e-4})
    assert gq.solve(net).throughput.sum() == pytest.approx(1e-4 / (1 - sum(row)))
    assert "may be rounding" in net.notes[0]


def test_with_arrivals_a_row_that_is_plainly_rounded_is_whole():
    assert not gq.solve(loop([0.333333] * 3, arrival=1e-8)).stable


def test_a_changed_copy_is_judged_by_the_typed_rows():
    closed = loop([0.33] * 3)
    assert closed.replace(arrival=1e-3) == loop([0.33] * 3, arrival=1e-3)
    assert_allclose(gq.solve_loads(closed, arrival=[[1e-3] * 3]), 0.1)
    assert closed.to_dict()["queue"]["q0"]["p_plus"]["q1"] == 0.33


def test_only_the_part_with_no_other_way_out_is_changed():
    third = [0.333333] * 3
    net = gq.Network(service=1, p_plus=[[*third, 0, 0]] * 3 + [[0, 0, *third], [0, 0, 0, 0, 0]])
    assert_allclose(net.p_exit, [0, 0, 0, 1e-6, 1])


@pytest.mark.parametrize("row", [[0.333333] * 3, [0.166667] * 6])
def test_rounded_triggers_destroy_nobody(row):
    n = len(row)
    net = gq.Network(service=1, negative_arrival=1, p_plus=np.eye(n), trigger_plus=[row] * n)
    assert not net.compiled.p_kill.any()
    assert net.compiled.transitions.closed().all()


@pytest.mark.parametrize(("weight", "rate"), [(0.333333, 1), (0.666667, 2), (3.33, 10), (0.222222, 0.666667)])
def test_rounded_weights_sum_to_their_rate(weight, rate):
    net = gq.Network.from_weights(w_plus=np.full((3, 3), weight), rate=rate)
    assert not net.p_exit.any()
    assert_allclose(net.w_plus, rate / 3)
    assert net == gq.Network.from_dict(net.to_dict())


@pytest.mark.parametrize(("row", "rate"), [([1.5, 1.5, 1.1], 4), ([125, 125, 151], 400), ([0.333] * 3, 0)])
def test_weights_that_are_too_large_are_still_refused(row, rate):
    with pytest.raises(gq.ModelError, match="rate constraint"):
        gq.Network.from_weights(w_plus=[row] * 3, rate=rate)


def test_a_batch_law_may_be_rounded():
    net = gq.Network(service=1, batch=dict.fromkeys([1, 2, 3], 0.333333))
    assert net.batch[0] == pytest.approx(dict.fromkeys([1, 2, 3], 1 / 3), rel=1e-14)
    with pytest.raises(gq.ModelError, match=r"sum to 0\.9"):
        net.replace(batch=dict.fromkeys([1, 2, 3], 0.3))


def test_a_remainder_just_below_zero_is_no_link():
    assert 1 - 0.9 - 0.1 < 0
    assert loop([0.9, 0.1, 1 - 0.9 - 0.1]) == loop([0.9, 0.1, 0])
