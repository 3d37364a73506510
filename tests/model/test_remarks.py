import numpy as np
import pytest

import gqsim as gq


def pair(**changes):
    return gq.Network(**{"arrival": 1, "service": 2, "names": ["web", "db"]} | changes)


SIGNALS = {"negative_arrival": 0.5}


@pytest.mark.parametrize(
    ("changes", "remark"),
    [
        ({"batch": 3}, "batch does nothing at queues 'web', 'db': no signal comes there. It is the number"),
        ({"batch": {"db": 3}, "negative_arrival": {"web": 1}}, "batch does nothing at queue 'db'"),
        ({"batch": 3, "capacity": 1, **SIGNALS}, "room for only one"),
        ({"batch": {"web": 3}, "trigger_plus": {"web": {"db": 1}}, **SIGNALS}, "every signal there is a trigger"),
        ({"servers": 5, "capacity": {"db": 2}}, "capacity is below servers at queue 'db'"),
        ({"servers": np.inf, "signal_hit": "per_server", **SIGNALS}, "Signals never hit at queues 'web', 'db'"),
        ({"discipline": {"db": "ps"}, "protect_service": True, **SIGNALS}, "Signals never hit at queue 'db'"),
        ({"signal_hit": "per_server", **SIGNALS}, "with one server"),
        ({"signal_hit": "per_server", "servers": 2}, "signal_hit does nothing"),
        ({"victim": "oldest"}, "victim does nothing"),
        ({"victim": "oldest", "batch": "all", **SIGNALS}, "takes everyone"),
        ({"protect_service": True}, "protect_service does nothing"),
        ({"trigger_minus": [[0, 1], [1, 0]]}, "trigger_minus does nothing"),
        ({"trigger_plus": {"web": {"db": 0.5}}}, "trigger_plus does nothing at queue 'web'"),
        ({"discipline": "lcfs", "servers": np.inf}, "nobody ever waits"),
        ({"service": [0, 1], "p_plus": {"web": {"db": 0.5}}}, "p_plus does nothing at queue 'web'"),
    ],
)
def test_an_option_that_can_do_nothing_is_remarked_on(changes, remark):
    (note,) = pair(**changes).notes
    assert remark in note


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"batch": 3, "negative_arrival": {"db": 1}},
        {"batch": {"db": 3}, "arrival": 0, "p_minus": {"web": {"db": 1}}},  # customers may be there from the start
        {"batch": {"db": 3}, "negative_arrival": {"web": 1}, "trigger_minus": {"web": {"db": 0.5}}},
        {"servers": 3, "capacity": 3},
        {"servers": [1, 3], "signal_hit": "per_server", **SIGNALS},
    ],
)
def test_options_that_act_are_not(changes):
    assert pair(**changes).notes == []


def test_remarks_are_printed_under_a_solution():
    assert "batch does nothing" in str(gq.solve(pair(batch=3))).splitlines()[-1]
