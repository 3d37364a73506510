"""`rational_function` gives the solver's load, or refuses by name."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gqsim as gq
from gqsim.model import Compiled
from gqsim.rnn import rational_function

BASIC = {
    "names": ["x", "h", "y"],
    "arrival": [0.6, 0.1, 0.1],
    "negative_arrival": [0.2, 0.1, 0.3],
    "service": [2, 1, 1],
    "p_plus": {"x": {"h": 0.5}, "h": {"y": 0.6}},
    "p_minus": {"x": {"h": 0.2, "y": 0.2}, "h": {"y": 0.3}},
}
HARMLESS = [("discipline", "ps"), ("discipline", "lcfs_preemptive"), ("victim", "oldest"), ("signal_hit", "per_server")]
REFUSED = [
    ("batch", {"h": 3}),
    ("batch", {"h": "all"}),
    ("batch", {"h": {1: 0.5, 2: 0.5}}),
    ("servers", {"h": 2}),
    ("capacity", {"h": 1}),
    ("protect_service", {"h": True}),
    ("trigger_plus", {"h": {"y": 0.5}}),
    ("trigger_minus", {"h": {"y": 0.5}}),
    ("reset_arrival", {"h": 0.1}),
    ("p_reset", {"h": {"y": 0.1}}),
    ("service", {"h": gq.Deterministic(1)}),
    ("arrival", {"h": stats.uniform(0, 20)}),
    ("negative_arrival", {"h": gq.Deterministic(10)}),
    ("arrival", {"h": gq.Schedule([0, 1], [1, 2], period=2)}),
    ("servers", {"h": gq.Schedule([0, 1], [1, 0], period=2)}),
    ("patience", {"h": 1}),
    ("abandon_in_service", {"h": True}),
    ("p_abandon", {"h": {"y": 0.5}}),
    ("when_full", {"h": "block"}),
    ("p_overflow", {"h": {"y": 0.5}}),
    ("repair", {"h": 1}),
    ("arrival_batch", {"h": 2}),
]


@given(st.integers(1, 3), st.integers(0, 3), st.integers(0))
def test_it_is_the_solvers_load_in_any_three_layers(inputs, hidden, seed):
    rng, n = np.random.default_rng(seed), inputs + hidden + 1
    layer = np.repeat([0, 1, 2], [inputs, hidden, 1])
    p_plus, p_minus = rng.random((2, n, n)) * (rng.random((2, n, n)) < 0.7) * (layer[:, None] < layer) / (2 * n)
    rates = {"arrival": rng.uniform(0, 0.1, n), "negative_arrival": rng.random(n), "service": rng.uniform(1, 2, n)}
    net = gq.Network(**rates, p_plus=p_plus, p_minus=p_minus)
    loads = gq.solve(net).load
    for output in range(n):
        function = rational_function(net, output)
        assert function(*(net.arrival[net.index(name)] for name in function.variables)) == pytest.approx(loads[output])


@pytest.mark.parametrize(("key", "value"), HARMLESS)
def test_options_that_change_no_load_are_taken(key, value):
    net = gq.Network(**BASIC, **{key: value})
    assert rational_function(net)(0.6) == pytest.approx(gq.solve(net).load[-1])


@pytest.mark.parametrize(("key", "value"), REFUSED)
def test_every_other_option_is_refused_with_its_queue(key, value):
    with pytest.raises(gq.ModelError, match=rf"\b{key}\b") as refusal:
        rational_function(gq.Network(**BASIC).replace(**{key: value}))
    assert "'h'" in str(refusal.value)


def test_classes_and_breakdowns_are_refused_by_name():
    with pytest.raises(gq.ModelError, match="the classes 'web', 'batch'"):
        rational_function(gq.example("priority"))
    with pytest.raises(gq.ModelError, match=r"failure.* 'h'"):
        rational_function(gq.Network(**BASIC, failure={"h": 1}, repair={"h": 1}))


def test_an_option_at_its_default_is_no_option():
    assert rational_function(gq.Network(**BASIC, batch=1, servers=1)) == rational_function(gq.Network(**BASIC))


def test_a_feature_that_it_has_not_heard_of_is_refused(monkeypatch):
    monkeypatch.setattr(Compiled, "features", frozenset({"service", "teleport"}))
    monkeypatch.setattr(Compiled, "describe", lambda self, feature: feature)
    with pytest.raises(gq.ModelError, match="teleport"):
        rational_function(gq.Network(**BASIC))


def test_loops_and_deeper_networks_are_refused():
    for p_plus in ({"h": {"h": 0.1}}, {"y": {"h": 0.5}}, {"y": {"y": 0.5}}):
        with pytest.raises(gq.ModelError, match="three layers"):
            rational_function(gq.Network(**BASIC).replace(p_plus={"h": {"y": 0.1}} | p_plus))
