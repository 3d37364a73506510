"""Classes, patience, blocking, breakdowns and shifts, in scenarios without chance that are worked out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from replays import replication

import gqsim as gq
from gqsim import Deterministic, Schedule, Trace
from gqsim._engine import FATES, HAPPENINGS
from gqsim.simulation.timetable import Slicing

pytestmark = pytest.mark.parametrize("engine", ["event", "simpy"])

LATER = 1000


def at(*times):
    """A stream that comes at these times."""
    return Trace(np.diff([0, *times, LATER]))


def visits(engine, horizon=50, **model):
    """Each as (customer, place, arrival, start or None, end or None, fate), by customer."""
    net = gq.Network(**model)
    run = replication(net, engine, records=True)
    run.skip_to(horizon)

    def time(value):
        return None if np.isnan(value) else round(value, 9)

    return [
        (
            int(v["customer"]),
            net.compiled.names[v["queue"]],
            *map(time, v[["arrival", "start", "end"]]),
            FATES[v["fate"]],
        )
        for v in np.sort(run.ending().logs["records"], order=["customer", "arrival", "end"])
    ]


def outcomes(engine, **model):
    """(start, end, fate) of each visit."""
    return [visit[3:] for visit in visits(engine, **model)]


def means(engine, horizon, **model):
    run = replication(gq.Network(**model), engine)
    (row,) = run.slices(Slicing.even(0, horizon, 1))
    return dict(zip(run.request.kernel_sums, run.request.part("measures", row), strict=True))


def two_classes(high, low, **changes):
    return {"classes": ["high", "low"], "arrival": [[at(*high), at(*low)]], "service": Deterministic(4)} | changes


# Classes.


def test_priority_waits_for_a_service_to_end_and_preemption_resumes_it(engine):
    model = two_classes(high=[3], low=[1, 2])
    assert outcomes(engine, discipline="priority", **model) == [(1, 5, "served"), (9, 13, "served"), (5, 9, "served")]
    found = outcomes(engine, discipline="priority_preemptive", **model)
    assert found == [(1, 9, "served"), (9, 13, "served"), (3, 7, "served")]
    found = outcomes(engine, discipline="priority_preemptive", priority=["low", "high"], **model)
    assert found == [(1, 5, "served"), (5, 9, "served"), (9, 13, "served")]


def test_preemption_takes_the_server_of_the_newest_of_the_least_urgent(engine):
    found = outcomes(engine, **two_classes(high=[3], low=[1, 2], servers=2, discipline="priority_preemptive"))
    assert found == [(1, 5, "served"), (2, 8, "served"), (3, 7, "served")]


def test_an_aimed_signal_sees_only_its_class(engine):
    model = two_classes(high=[1, 4], low=[2, 3], negative_arrival={(0, "low"): at(4.5)})
    assert [fate for *_, fate in outcomes(engine, **model)] == ["served", "served", "killed", "served"]
    assert [fate for *_, fate in outcomes(engine, batch="all", **model)] == ["served", "killed", "killed", "served"]
    assert [fate for *_, fate in outcomes(engine, victim="in_service", **model)] == ["served"] * 4


def test_the_victims_own_class_decides_whether_a_signal_is_a_trigger(engine):
    model = two_classes(high=[1], low=[2], negative_arrival=at(3), batch=2, trigger_plus={(0, "low"): {(0, "high"): 1}})
    assert visits(engine, **model) == [
        (0, "q0/high", 1, 1, 5, "served"),
        (1, "q0/low", 2, None, 3, "moved"),
        (1, "q0/high", 3, 5, 9, "served"),
    ]
    assert outcomes(engine, victim="oldest", **model) == [(1, 3, "killed"), (None, 3, "killed")]


# Patience.


def test_one_whose_patience_ends_as_a_server_comes_free_is_served(engine):
    model = {"arrival": at(0.1, 0.2, 0.2), "service": Deterministic(0.3), "patience": Deterministic(0.2)}
    assert outcomes(engine, **model) == [(0.1, 0.4, "served"), (0.4, 0.7, "served"), (None, 0.4, "abandoned")]
    found = outcomes(engine, abandon_in_service=True, **model)
    assert found == [(0.1, 0.3, "abandoned"), (0.3, 0.4, "abandoned"), (0.4, 0.4, "abandoned")]


def test_what_is_left_of_patience_runs_again_after_a_preemption(engine):
    """The second customer waits from 2 to 5 and from 6 on, and has patience for 5."""
    model = two_classes(high=[1, 6], low=[2], discipline="priority_preemptive", patience=Deterministic(5))
    assert outcomes(engine, **model) == [(1, 5, "served"), (5, 8, "abandoned"), (6, 10, "served")]


def test_a_retry_comes_back_after_its_back_off_with_new_patience(engine):
    found = visits(
        engine,
        names=["api", "pause"],
        arrival={"api": at(1, 2)},
        service=[Deterministic(7), Deterministic(3)],
        servers=[1, np.inf],
        patience={"api": Deterministic(2)},
        p_abandon={"api": {"pause": 1}},
        p_plus={"pause": {"api": 1}},
    )
    assert found[1:] == [
        (1, "api", 2, None, 4, "abandoned"),
        (1, "pause", 4, 4, 7, "served"),
        (1, "api", 7, 8, 15, "served"),
    ]


# Full queues.


def test_a_batch_joins_one_by_one_and_the_rest_overflows(engine):
    found = visits(
        engine, arrival=[at(1), 0], arrival_batch=4, service=Deterministic(2), capacity=[2, 1], p_overflow={0: {1: 1}}
    )
    assert found == [
        (0, "q0", 1, 1, 3, "served"),
        (1, "q0", 1, 3, 5, "served"),
        (2, "q0", 1, None, 1, "lost"),
        (2, "q1", 1, 1, 3, "served"),
        (3, "q0", 1, None, 1, "lost"),
        (3, "q1", 1, None, 1, "lost"),
    ]


LINE = {
    "arrival": [at(1, 1, 1), 0],
    "service": [Deterministic(1), Deterministic(5)],
    "capacity": [np.inf, 1],
    "when_full": "block",
    "p_plus": {0: {1: 1}},
}


def test_a_blocked_customer_keeps_its_server_and_is_immune(engine):
    """The second is blocked from 3 to 7, and the third from 8 to 12."""
    expected = [(1, 2), (2, 7), (2, 7), (7, 12), (7, 12), (12, 17)]
    assert [found[:2] for found in outcomes(engine, negative_arrival=[at(9), 0], **LINE)] == expected
    sums = means(engine, 20, **LINE)
    assert_allclose(sums["blocked_time"], [8 / 20, 0])
    assert_allclose(sums["busy_time"], [3 / 20, 15 / 20])
    assert_allclose(sums["waiting_time"], [7 / 20, 0])
    assert_allclose(sums["length_time"], [18 / 20, 15 / 20])


def test_the_steps_of_a_blocked_customer(engine):
    run = replication(gq.Network(**LINE), engine, trace=True)
    run.skip_to(7)
    steps = [(s["time"], s["queue"], HAPPENINGS[s["kind"]], s["length"]) for s in run.ending().logs["trace"][-5:]]
    assert steps == [
        (3, 0, "service", 2),
        (3, 0, "block", 2),
        (7, 1, "service", 0),
        (7, 0, "unblock", 1),
        (7, 1, "arrival", 1),
    ]


def test_the_first_blocked_moves_first_and_an_arrival_from_outside_is_lost(engine):
    found = visits(
        engine,
        arrival=[at(2), at(1), at(0.5, 4)],
        service=[Deterministic(1), Deterministic(1), Deterministic(5)],
        capacity=1,
        when_full="block",
        p_plus={0: {2: 1}, 1: {2: 1}},
    )
    assert [(visit[0], visit[2], visit[5]) for visit in found if visit[1] == "q2"] == [
        (0, 0.5, "served"),
        (1, 5.5, "served"),
        (2, 10.5, "served"),
        (3, 4, "lost"),
    ]


RING = {"service": [Deterministic(2), Deterministic(3)], "when_full": "block", "p_plus": [[0, 1], [1, 0]]}


def test_a_deadlock_has_its_time_and_its_queues(engine):
    deadlock = gq.simulate(gq.Network(capacity=1, population=1, **RING), 100, engine=engine).deadlock
    assert (deadlock.time, deadlock.queues) == (3, ("q0", "q1"))


def test_a_knot_is_a_deadlock_once_no_shift_can_bring_another_server(engine):
    """One customer at the first queue is blocked from 2, and the other waits for a server that has gone home."""
    model = {"capacity": [2, 1], "population": [1, 1], "arrival": [at(1.5), 0], **RING}
    net = gq.Network(servers=[Schedule([0, 1, 20], [2, 1, 1]), 1], **model)
    assert gq.simulate(net, 50, engine=engine).deadlock.time == 20


@pytest.mark.parametrize("rescue", [{"patience": {0: Deterministic(10)}}, {"negative_arrival": {0: at(10)}}])
def test_a_knot_that_a_waiting_customer_can_leave_is_no_deadlock(engine, rescue):
    found = visits(engine, capacity=[2, 1], population=[2, 1], **RING, **rescue)
    assert found[:2] == [(0, "q0", 0, 0, 10, "served"), (0, "q1", 10, 10, 13, "served")]


# Breakdowns.


def test_a_breakdown_pauses_service_but_not_patience_and_signals_miss(engine):
    """Down from 3 to 7, and from 10 to 14."""
    model = {"failure": Deterministic(3), "repair": Deterministic(4), "service": Deterministic(4), "servers": 2}
    model |= {"arrival": at(1, 4, 6), "patience": Deterministic(2), "negative_arrival": at(5)}
    assert outcomes(engine, **model) == [(1, 9, "served"), (None, 6, "abandoned"), (7, 15, "served")]
    sums = means(engine, 16, **model)
    assert_allclose([sums["down_time"], sums["busy_time"], sums["waiting_time"]], [[8 / 16], [4 / 16], [3 / 16]])


def test_a_service_that_ends_as_the_queue_fails_is_complete(engine):
    model = {"arrival": at(0.1, 0.1), "service": Deterministic(0.2), "failure": Deterministic(0.3)}
    assert outcomes(engine, repair=Deterministic(1), **model) == [(0.1, 0.3, "served"), (0.3, 1.5, "served")]


def test_a_signal_breaks_the_queue_before_the_next_in_line_is_taken(engine):
    model = {"arrival": at(1, 1), "service": Deterministic(4), "negative_arrival": at(2), "victim": "oldest"}
    assert outcomes(engine, signal_breaks=True, repair=Deterministic(3), **model) == [
        (1, 2, "killed"),
        (5, 9, "served"),
    ]


# Shifts.


def test_services_in_progress_finish_after_their_shift_and_no_other_starts(engine):
    model = {"servers": Schedule([0, 3, 10], [2, 1, 0], 20), "arrival": at(1, 2, 2, 2, 2), "service": Deterministic(4)}
    assert [found[:2] for found in outcomes(engine, **model)] == [(1, 5), (2, 6), (6, 10), (20, 24), (20, 24)]
    sums = means(engine, 20, **model)
    assert_allclose([sums["busy_time"], sums["staff_time"]], [[12 / 40], [15 / 40]])


@pytest.mark.parametrize("unit", [1, 0.1, 1 / 3])
def test_ties_at_a_shifts_end_go_to_the_shift(engine, unit):
    """A server that comes free as its shift ends takes nobody; one that comes on as patience ends is in time."""
    servers = Schedule([0, 3 * unit], [1, 0], 7 * unit)
    model = {
        "servers": servers,
        "arrival": Deterministic(7 * unit),
        "arrival_batch": 2,
        "service": Deterministic(3 * unit),
    }
    found = visits(engine, 700 * unit, patience=Deterministic(7 * unit), **model)
    assert {visit[5] for visit in found} == {"served", "abandoned", "present"}
    starts = [visit[3] for visit in found if visit[5] == "served"]
    assert_allclose(starts, 7 * unit * np.arange(1, 100))
    assert [visit[0] for visit in found if visit[5] == "served"] == [0, 1, *range(2, 196, 2)]


def test_shared_servers_change_at_once(engine):
    model = {"servers": Schedule([0, 3, 5, 8], [2, 1, 0, 2]), "discipline": "ps", "arrival": at(1, 1, 6)}
    found = outcomes(engine, service=Trace([4, 5, 1]), **model)
    assert found == [(1, 9.5, "served"), (1, 10.5, "served"), (6, 9.5, "served")]


def test_shared_work_that_is_done_as_the_last_shift_ends_does_not_stay_overnight(engine):
    model = {"servers": Schedule([0, 0.7], [1, 0], 24), "discipline": "ps", "arrival": at(0.1, 0.1, 0.1)}
    found = outcomes(engine, service=Trace([0.2, 0.2, 0.3]), **model)
    assert found == [(0.1, 0.7, "served"), (0.1, 0.7, "served"), (0.1, 24.1, "served")]
