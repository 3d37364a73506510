"""The keywords of patience, blocking, overflow, breakdowns and batches of arrivals: bad input and remarks."""

import re

import numpy as np
import pytest

import gqsim as gq

AT_ONCE = gq.Deterministic(0)
ONWARD, BACK = {"web": {"db": 1}}, {"db": {"web": 1}}


def pair(**changes):
    return gq.Network(**{"arrival": {"web": 1}, "service": 2, "names": ["web", "db"]} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"patience": {"db": -1}}, "Queue 'db': patience is -1"),
        ({"p_abandon": {"db": {"web": 0.7, "db": 0.7}}}, "Queue 'db': p_abandon sums to 1.4"),
        ({"abandon_in_service": {"db": "yes"}}, "Queue 'db': abandon_in_service is 'yes'"),
        ({"when_full": {"db": "blocking"}}, "Queue 'db': when_full is 'blocking'. Did you mean 'block'?"),
        ({"capacity": 1, "p_overflow": ONWARD | BACK}, "p_overflow goes round in a cycle at queues 'web', 'db'"),
        ({"capacity": 1, "p_overflow": {"db": {"db": 0.5}}}, "p_overflow goes round in a cycle at queue 'db'"),
        ({"failure": {"db": 1}}, "Queue 'db': it has failure, but no repair"),
        ({"signal_breaks": {"db": True}, "repair": {"web": 1}}, "Queue 'db': it has signal_breaks, but no repair"),
        ({"failure": {"db": AT_ONCE}, "repair": 1}, "Queue 'db': failure is Deterministic(0), which is endless"),
        ({"arrival_batch": {"web": 0}}, "Queue 'web': arrival_batch is 0. Give a whole number from 1 to 1,000,000"),
        ({"arrival_batch": "all"}, "Queue 'web': arrival_batch is 'all'. Give a whole number from 1 to"),
        ({"arrival_batch": {2: 0.5, 10**7: 0.5}}, "Give a whole number from 1 to 1,000,000"),
        ({"arrival_batch": {1: 0.5, 2: 0.6}}, "Its chances sum to 1.1"),
        ({"patience": AT_ONCE, "p_abandon": {"db": {"db": 1}}}, "Patience takes no time at queue 'db'"),
        (
            {"patience": {"web": AT_ONCE}, "p_abandon": ONWARD, "service": [1, AT_ONCE], "p_plus": BACK},
            "Service takes no time at queue 'db', and customers can circle",
        ),
        (
            {"patience": {"web": AT_ONCE}, "p_abandon": ONWARD, "capacity": {"db": 1}, "p_overflow": BACK},
            "Patience takes no time at queue 'web', and customers can circle",
        ),
    ],
)
def test_bad_input_names_the_queue(changes, message):
    with pytest.raises(gq.ModelError, match=re.escape(message)):
        pair(**changes)


@pytest.mark.parametrize(
    ("changes", "remark"),
    [
        ({"patience": 1, "discipline": "ps"}, "patience does nothing at queues 'web', 'db': nobody ever waits"),
        ({"patience": {"db": 1}, "servers": np.inf}, "patience does nothing at queue 'db'"),
        ({"patience": {"db": 1}, "capacity": 1}, "patience does nothing at queue 'db'"),
        ({"abandon_in_service": True}, "no patience to run out of"),
        ({"p_abandon": ONWARD}, "p_abandon does nothing at queue 'web'"),
        ({"when_full": {"db": "block"}, "p_plus": ONWARD}, "it has no capacity"),
        ({"when_full": {"web": "block"}, "capacity": 2}, "only a customer served at another queue is blocked"),
        ({"p_overflow": ONWARD}, "p_overflow does nothing at queue 'web'"),
        ({"repair": {"db": 1}}, "repair does nothing at queue 'db'"),
        ({"signal_breaks": True, "repair": 1}, "no signal comes there"),
        ({"arrival_batch": {"db": 2}}, "arrival_batch does nothing at queue 'db'"),
    ],
)
@pytest.mark.parametrize("classes", [{}, {"classes": ["x", "y"], "arrival": {("web", "y"): 1}}], ids=["none", "two"])
def test_an_option_that_can_do_nothing_is_remarked_on(changes, remark, classes):
    (note,) = pair(**changes | classes).notes
    assert remark in note


@pytest.mark.parametrize(
    "changes",
    [
        {"patience": 1, "discipline": "ps", "abandon_in_service": True},
        {"patience": 1, "capacity": 1, "failure": 1, "repair": 1},  # who comes during a repair has to wait
        {"patience": 1, "capacity": 1, "servers": gq.Schedule([0, 1], [1, 0], 2)},
        {"patience": {"web": AT_ONCE}, "p_abandon": ONWARD, "p_plus": BACK},
        {"when_full": "block", "capacity": 2, "p_plus": ONWARD},
        {"arrival_batch": 2},
    ],
)
def test_options_that_act_are_not(changes):
    assert pair(**changes).notes == []
