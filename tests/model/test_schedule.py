import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gqsim as gq
from gqsim import Schedule, _engine

DAY = Schedule([0, 8, 18], [0, 5, 2], period=24)
ONCE = Schedule([0, 8, 18], [1, 5, 0])


def test_a_value_holds_from_its_time_on():
    assert_array_equal(DAY.at([0, 7.9, 8, 18, 23.9, 24, 32]), [0, 0, 5, 2, 2, 0, 5])
    assert_array_equal(ONCE.at([0, 8, 18, 32]), [1, 5, 0, 0])
    assert (DAY.peak, DAY.mean, ONCE.mean) == (5, 62 / 24, 0)


@pytest.mark.parametrize("schedule", [DAY, ONCE])
def test_the_integral_is_the_sum_of_small_steps_and_can_be_undone(schedule, rng):
    edges = np.arange(0, 100.25, 0.25)
    assert_allclose(schedule.integral(edges[1:]), np.cumsum(schedule.at(edges[:-1])) / 4)
    amounts = np.sort(rng.uniform(0, schedule.integral(100), 50))
    times = arrival_times(schedule, np.diff(amounts, prepend=0))
    assert_allclose(schedule.integral(times), amounts)
    assert schedule.at(times).all()


def arrival_times(schedule, draws):
    """In two blocks, and in ticks of a tenth."""
    arrivals = _engine.ScheduledArrivals(schedule.times, schedule.values, schedule.period, 10)
    return np.concatenate([arrivals.gaps(block.copy()) for block in np.array_split(draws, 2)]).cumsum() / 10


def test_nothing_comes_after_the_last_rate_of_zero():
    assert_allclose(arrival_times(ONCE, np.array([8.5, 50, 1, 1])), [8.1])
    assert not len(arrival_times(Schedule([0], [0], period=1), np.ones(2)))


def test_a_gap_may_span_many_periods_or_last_into_an_endless_stretch():
    assert_allclose(arrival_times(DAY, np.array([62e6 + 5, 46.0])), [24e6 + 9, 24e6 + 18.5], rtol=1e-12)
    assert_allclose(arrival_times(Schedule([0, 1], [0, 2]), np.array([1, 1e9])), [1.5, 1.5 + 5e8])


@pytest.mark.parametrize("key", ["arrival", "negative_arrival", "servers"])
@pytest.mark.parametrize("classes", [None, ["x"]])
@pytest.mark.parametrize("schedule", [DAY, ONCE])
def test_a_schedule_is_kept_changed_and_stored(key, classes, schedule, tmp_path):
    plain = gq.Network(names=["a", "b"], classes=classes, service=1)
    net = plain.replace(**{key: {"b": schedule}})
    b = ("b", "x") if classes and key == "arrival" else "b"
    assert net.schedule(key, b) == schedule
    assert plain.schedule(key, b) is None
    assert f"{key}=schedule" in net.compiled.features
    assert repr(schedule) in str(net)
    assert net == plain.replace(**{key: {"b": schedule.to_dict()}}) == pickle.loads(pickle.dumps(net))
    assert net != plain.replace(**{key: {"b": Schedule(schedule.times, schedule.values, 25)}})
    assert net.replace(service=2).schedule(key, b) == schedule
    assert net.replace(**{key: {"b": 1}}).schedule(key, b) is None
    for name in ("model.toml", "model.json"):
        net.to_file(tmp_path / name)
        assert gq.Network.from_file(tmp_path / name) == net


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [1]), "2 times and 1 values"),
        (([1, 2], [1, 2]), "first time is 1"),
        (([0, 2, 2], [1, 2, 3]), "time 2 follows 2"),
        (([0, 1], [1, -2]), "values include -2"),
        (([0, 1], [1, np.nan]), "values include nan"),
        (([0, "08:00"], [1, 2]), "times include '08:00'"),
        (([], []), "times are []"),
        (([0, 8], [1, 2], 8), "period is 8. Give a finite time above its last one"),
        (([0, 8], [1, 2], np.inf), "period is inf"),
    ],
)
def test_a_bad_schedule_is_refused(arguments, message):
    with pytest.raises(gq.ModelError, match=re.escape(message)):
        Schedule(*arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"servers": {"b": Schedule([0, 1], [1, 1.5])}}, "Queue 'b': servers: The schedule's values include 1.5"),
        ({"arrival": {"b": {"times": [1], "values": [1]}}}, "Queue 'b': arrival: The schedule's first time is 1"),
        ({"arrival": {"times": [0], "values": [1], "perod": 3}}, "It takes times, values, and optionally period"),
        ({"service": DAY}, "service is given a schedule, which only arrival, negative_arrival, servers take"),
        ({"capacity": {"b": DAY.to_dict()}}, "capacity is given a schedule"),
        ({"patience": [1, DAY]}, "patience is given a schedule"),
    ],
)
def test_a_schedule_that_does_not_suit_its_keyword_is_refused(changes, message):
    with pytest.raises(gq.ModelError, match=re.escape(message)):
        gq.Network(**{"names": ["a", "b"], "service": 1} | changes)


@pytest.mark.parametrize("key", ["arrival", "negative_arrival", "servers"])
@pytest.mark.parametrize("classes", [None, ["x"]])
def test_arithmetic_on_what_reads_back_keeps_the_schedule(key, classes):
    plain = gq.Network(names=["a", "b"], classes=classes, service=1)
    net = plain.replace(**{key: {"b": DAY}})
    b = ("b", "x") if classes and key == "arrival" else "b"
    assert net.replace(**{key: getattr(net, key)}) == net
    changed = net.replace(**{key: (4 * getattr(net, key) + 4) / 2 - 1})
    assert changed.schedule(key, b) == Schedule([0, 8, 18], [1, 11, 5], period=24)
