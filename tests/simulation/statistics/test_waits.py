"""The service level, quantiles of the wait, and the fates of those who give up or are turned away."""

import numpy as np
import pytest
from hard_cases import erlang_b
from operation_cases import ONWARD, impatient_callers, with_retries
from scipy import stats
from support import assert_estimates

import gqsim as gq
from gqsim import Deterministic, Network


@pytest.mark.parametrize("patience", [stats.expon(scale=2), Deterministic(0.5)], ids=["exponential", "fixed"])
def test_waits_agree_with_the_formula_for_impatient_callers(patience):
    run = gq.simulate(Network(arrival=9, service=1, servers=10, patience=patience), 1e5, sojourn=True)
    truths = impatient_callers(9, 10, patience, (0, 0.25))
    for time in (0, 0.25):
        assert_estimates(run.waits.within(time), truths[f"within {time:g}"], within=0.03)
    assert_estimates(run.waits.quantile(0.99), truths["wait 0.99"])
    assert_estimates(run.sojourn_abandoned, truths["sojourn_abandoned"])
    assert_estimates(run.sojourns.share("abandoned"), truths["prob_abandon"])


def test_the_service_level_has_an_interval_where_nobody_has_given_up_yet():
    """At about one such queue in three, the shares of the histogram's bins add up to just over 1."""
    desks = Network(arrival=np.ones(30), service=1, servers=3, patience=1e-12)
    level = gq.simulate(desks, 3001, sojourn=True).waits.within(100, "served")
    assert level.mean == pytest.approx(1)
    assert (level.low > 0.5).all()
    assert level.high == pytest.approx(1)


@pytest.mark.parametrize("patience", [0.3, 0.5, 1 / 3])
def test_the_waits_of_zero_and_of_a_fixed_patience_are_exact(patience):
    net = Network(arrival=1, service=1, patience=Deterministic(patience))
    run = gq.simulate(net, 1e4, warmup=0, sojourn=True, records=True)
    visits = run.records
    fates, started = visits.fate[visits.fate != "present"], (visits.start == visits.arrival)[visits.fate != "present"]
    assert run.waits.within(0).mean == pytest.approx(started.mean())
    assert run.waits.within(patience * (1 - 1e-6)).mean == pytest.approx(np.mean(fates == "served"), abs=1e-5)
    for estimate, truth in [
        (run.waits.within(patience), 1),
        (run.waits.quantile(0.3), 0),
        (run.waits.quantile(0.9), patience),
    ]:
        assert estimate.low == estimate.high == truth
    assert run.sojourn_abandoned.mean == patience


def test_an_interval_holds_waits_that_all_fall_on_one_time():
    net = Network(arrival=Deterministic(4), arrival_batch=2, service=Deterministic(1.3))
    waits = gq.simulate(net, 1e4, sojourn=True).waits
    assert waits.within(1.3).contains(1)
    assert waits.within(1.299).contains(0.5)
    assert waits.quantile(0.9).contains(1.3)
    assert waits.quantile(0.9).reach < 0.02


SECONDS = np.arange(1, 91)
FIXED_WAITS = {
    "at a bin's edge": ({"arrival": Deterministic(4), "arrival_batch": 2, "service": Deterministic(1)}, (0.999, 1)),
    "inside a bin": ({"arrival": Deterministic(4), "arrival_batch": 2, "service": Deterministic(1.3)}, (1.299, 1.3)),
    "among random waits": ({"arrival": 0.2, "arrival_batch": 3, "service": Deterministic(0.3)}, (0.3, 0.5, 0.6)),
    "with patience": ({"arrival": 0.2, "arrival_batch": 3, "service": Deterministic(1), "patience": 0.2}, (1, 2)),
    "beside another": ({"arrival": 0.2, "arrival_batch": 2, "service": [Deterministic(1), Deterministic(0.371)]}, (1,)),
    "whole seconds": ({"arrival": Deterministic(130), "arrival_batch": 2, "service": gq.Empirical(SECONDS)}, (20, 70)),
    "none are alike": ({"arrival": 0.7, "service": Deterministic(1)}, (0.5, 1, 2)),
}


@pytest.mark.parametrize(("model", "times"), FIXED_WAITS.values(), ids=FIXED_WAITS)
def test_those_who_wait_exactly_the_time_are_within_it(model, times, seed):
    """The records are of the same run, so the only error is from the random waits that share a bin with the time."""
    net = Network(**model)
    horizon = 2e4 / net.arrival[0]
    run = gq.simulate(net, horizon, warmup=0, window=horizon, sojourn=True, records=True, seed=seed)
    visits = run.records.to_frame().query("queue == 'q0' and fate != 'present'")
    waits = visits.start.fillna(visits.end) - visits.arrival
    for time in times:
        is_within = waits <= time + 1e-7
        for fate, truth in (None, is_within.mean()), ("served", (is_within & (visits.fate == "served")).mean()):
            assert run.waits.within(time, fate).contains(truth)[0]
            for found in run.waits.within(time, fate)[0], run.windows.waits.within(time, fate)[0, 0]:
                assert found.mean == pytest.approx(truth, abs=0.005)


def test_each_class_counts_those_who_wait_exactly_the_time():
    arrival = {("desk", "first"): Deterministic(4), ("desk", "second"): Deterministic(4)}
    net = Network(names=["desk"], classes=["first", "second"], arrival=arrival, service=Deterministic(1.3))
    run = gq.simulate(net, 1e4, warmup=0, window=5e3, sojourn=True)
    for waits in run.by_class.waits, run.windows.by_class.waits:
        assert waits.within(1.3).mean == pytest.approx(1)
        assert waits.within(1.299).mean.mean() == pytest.approx(0.5)


def test_each_class_has_its_own_longest_wait():
    patience = {"desk": {"hasty": Deterministic(1), "calm": Deterministic(3)}}
    net = Network(
        names=["desk"],
        classes=["hasty", "calm"],
        arrival={"desk": {"hasty": 1, "calm": 1}},
        service=1,
        patience=patience,
    )
    run = gq.simulate(net, 1e4, sojourn=True)
    assert run.by_class.waits.quantile(0.99).mean.tolist() == [[1, 3]]
    assert run.waits.within(1).high < 0.9
    assert run.waits.within(3).low == 1


def test_waits_where_nobody_can_wait_nobody_comes_and_a_queue_grows():
    net = Network(arrival=[0.5, 0, 2], service=1, discipline=["ps", "fcfs", "fcfs"])
    waits = gq.simulate(net, 1e4, sojourn=True).waits
    np.testing.assert_array_equal(waits.within(0).low, [1, np.nan, np.nan])
    np.testing.assert_array_equal(waits.quantile(0.9).high, [0, np.nan, np.nan])
    assert "ever longer, or ever more, at queue 'q2'" in str(waits)


def test_waits_refuse_what_they_cannot_answer():
    net = Network(arrival=0.5, service=1)
    with pytest.raises(gq.ModelError, match="sojourn=True"):
        gq.simulate(net, 10).waits.within(1)
    run = gq.simulate(net, 10, sojourn=True)
    with pytest.raises(gq.ModelError, match="t is -1"):
        run.waits.within(-1)
    with pytest.raises(gq.ModelError, match="q is 95"):
        run.waits.quantile(95)
    with pytest.raises(gq.ModelError, match="no fate 'lost'"):
        run.sojourns.share("lost")


def test_a_journey_goes_on_through_overflow():
    """Two groups of servers that are tried in turn lose as many as one group of them all."""
    net = Network(arrival=[5, 0], service=1, servers=[4, 2], capacity=[4, 2], p_overflow=ONWARD)
    journeys = gq.simulate(net, 5e4, sojourn=True).end_to_end
    assert_estimates(journeys.share("lost"), erlang_b(5, 6))
    assert_estimates(journeys.prob_served, 1 - erlang_b(5, 6))
    assert "share_lost" in str(journeys)


def test_a_journey_goes_on_through_retries():
    net = with_retries(0.9, 0.5, patience=[0.5, 0])
    journeys, exact = gq.simulate(net, 2e5, sojourn=True).end_to_end, gq.solve(net)
    assert_estimates(journeys.share("abandoned"), 0.5 * exact.abandon_rate[0] / 0.9)
    everyone_retries = gq.simulate(with_retries(0.7, 1), 1e4, sojourn=True).end_to_end
    assert everyone_retries.prob_served.low == 1
    assert everyone_retries.share("abandoned").high == 0
