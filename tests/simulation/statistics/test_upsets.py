"""Growth and convergence under patience, blocking, overflow, breakdowns and batches of arrivals."""

import numpy as np
import pytest
from hard_cases import pareto
from operation_cases import (
    BACK,
    ERLANG,
    ONWARD,
    RING,
    STORMY,
    WARDS,
    impatient_callers,
    line,
    with_breakdowns,
    with_retries,
)
from scipy import stats
from support import assert_estimates

import gqsim as gq
from gqsim import Deterministic, Network

HALF_LOAD = Network(arrival=0.5, service=1)
RETRIALS = Network(
    arrival=[1.2, 0], service=[1, 0.2], servers=[1, np.inf], capacity=[2, np.inf], p_overflow=ONWARD, p_plus=BACK
)
BRIEF = {"max_events": 2e6}


@pytest.mark.parametrize(
    ("net", "truths"),
    [
        (Network(arrival=9, service=1, servers=10, patience=0.5), impatient_callers(9, 10, stats.expon(scale=2))),
        (HALF_LOAD.replace(failure=0.05, repair=0.5), with_breakdowns(0.5, 0.05, 2, 8)),
        (Network(arrival=0.2, service=1, arrival_batch=3), {"mean_length": 3, "load": 0.6}),
        (WARDS.replace(arrival=[10, 0]), None),
        (line(0.5, [8, 2], failure=0.05, repair=0.5), None),
    ],
    ids=["patience", "breakdowns", "batches", "overflow", "blocking"],
)
def test_ordinary_models_converge_promptly(net, truths):
    run = gq.simulate(net)
    assert run.converged
    assert run.events < 2e7
    if truths is None:
        solution = gq.solve(net)
        truths = {measure: getattr(solution, measure) for measure in run.shown_measures()}
    for measure, truth in truths.items():
        assert_estimates(run.estimate(measure), truth, floor=3e-3)


def test_what_cannot_happen_is_exactly_zero_and_is_not_shown():
    plain = gq.simulate(HALF_LOAD, 1e3)
    for measure in ("abandon_rate", "prob_abandon", "blocked", "downtime"):
        assert plain.estimate(measure).high == 0
        assert measure not in str(plain)
    run = gq.simulate(line(0.5, [np.inf, 2], patience=[1, 0], failure=[0, 0.1], repair=1), 1e3)
    possible = {"abandon_rate": [1, 0], "blocked": [1, 0], "downtime": [0, 1], "loss_rate": [0, 0]}
    assert {measure: (run.estimate(measure).high > 0).tolist() for measure in possible} == possible
    assert run.arrivals == run.exits + run.abandons + run.final_state.sum()


@pytest.mark.parametrize(
    ("net", "rates"),
    [
        (Network(arrival=0.8, service=1, failure=0.1, repair=0.2), [0.8 - 2 / 3]),
        (Network(arrival=0.4, service=1, arrival_batch=3), [0.2]),
        (Network(arrival=2, service=1, patience=1, discipline="ps"), [1]),
        (line(0.8, [np.inf, 1]), [0.8 - 2 / 3, 0]),
        (line(2, [np.inf, 1], servers=[np.inf, 1]), [1, 0]),
    ],
    ids=["downtime", "batches", "nobody waits", "blocking", "blocked at endless servers"],
)
def test_overload_is_found(net, rates):
    run = gq.simulate(net, 3e5)
    assert run.growing.tolist() == [rate > 0 for rate in rates]
    assert_estimates(run.growth_rate, rates, within=0.2, floor=0.02)


@pytest.mark.parametrize(
    "net",
    [
        Network(arrival=2, service=1, patience=1e-6),
        Network(arrival=2, service=1, patience=1e-6, discipline="ps", abandon_in_service=True),
        with_retries(2, 0.99, patience=[1e-4, 0]),
        line(2, [np.inf, 3], servers=[np.inf, 1], service=[1e-6, 3]),
        line(2, [np.inf, 3], servers=[10**7, 1], service=[1e-6, 3]),
        HALF_LOAD.replace(failure=Deterministic(1e6), repair=Deterministic(1e5)),
        line(0.5, [np.inf, 3], failure=[0, Deterministic(1e6)], repair=[0, Deterministic(1e5)]),
    ],
    ids=[
        "patience",
        "patience under sharing",
        "retries that end",
        "endless servers",
        "many servers",
        "in a repair",
        "blocked by a repair",
    ],
)
def test_a_queue_that_rises_only_for_a_while_is_not_growing(net):
    run = gq.simulate(net, 1.05e6, warmup=1e6) if net.compiled.can_break.any() else gq.simulate(net, 5e4)
    assert run.growth_rate.mean[0] > 0.4
    assert run.stable
    assert not run.converged


@pytest.mark.slow
@pytest.mark.parametrize("net", [with_retries(1.2, 1), RETRIALS], ids=["giving up", "overflow"])
def test_retries_in_overload_grow_and_end_the_run_early(net):
    run = gq.simulate(net, max_events=2e7)
    assert run.growing.tolist() == np.isinf(net.capacity).tolist()
    assert run.events < 1e7
    assert not run.converged
    assert np.isinf(run.abandon_rate.high[0] + run.loss_rate.high[0])
    assert "Retries pile up without bound" in str(run)


@pytest.mark.parametrize(
    ("net", "length"),
    [
        (HALF_LOAD.replace(failure=1e-11, repair=1e-7), with_breakdowns(0.5, 1e-11, 1e7, 2e14)["mean_length"]),
        (HALF_LOAD.replace(failure=Deterministic(1e9), repair=Deterministic(1e7)), 0.5 * 1e14 / 1.01e9),
        (HALF_LOAD.replace(arrival_batch={1: 1 - 1e-10, 10**6: 1e-10}), 51),
        (line(0.5, [np.inf, 9], failure=[0, 1e-11], repair=[0, 1e-7]), 1000),
    ],
    ids=["a rare breakdown", "a breakdown that is not yet due", "a rare batch", "a rare breakdown downstream"],
)
def test_what_the_run_never_met_keeps_it_from_converging(net, length):
    run = gq.simulate(net, **BRIEF)
    assert not run.converged
    assert run.mean_length.contains(length)[0]
    assert "the run has seen too few of them" in str(run)


def test_a_run_that_lies_within_one_repair_says_nothing_of_the_time_up():
    net = Network(arrival=[0.7, 0], service=[5e5, 2], p_plus=ONWARD, failure=[1, 0], repair=[Deterministic(1e6), 0])
    run = gq.simulate(net, 1e4)
    assert not run.converged
    assert run.throughput.contains(0.5).all()
    assert run.load.contains(0.25)[1]
    # Each spell up sends it 500,000 customers at once, whom it takes a quarter of a cycle to serve.
    assert run.mean_length.contains(5e5 / 8)[1]


def test_a_handful_of_breakdowns_is_not_enough():
    net = HALF_LOAD.replace(failure=Deterministic(1e4), repair=Deterministic(100))
    assert not gq.simulate(net, 1e5).converged


def test_repairs_with_no_variance_make_lengths_infinite_unless_customers_give_up():
    net = line(0.2, [np.inf, 2], failure=[0, 0.01], repair=[0, pareto(1.8)])
    assert np.isinf(gq.simulate(net, 1e4).mean_length.mean).tolist() == [True, False]
    assert np.isfinite(gq.simulate(net.replace(patience=0.1), 1e4).mean_length.mean).all()


def test_patience_keeps_the_length_finite_behind_long_services():
    net = Network(arrival=0.5, service=pareto(1.8), patience=0.1)
    assert np.isfinite(gq.simulate(net, 1e5).mean_length.mean).all()


def test_probes_find_a_storm_of_retries_that_runs_away():
    run = gq.simulate(STORMY, **BRIEF)
    assert not run.converged
    assert np.isinf(run.mean_length.high).all()
    assert "a storm of retries can keep itself going" in str(run)


@pytest.mark.slow
def test_probes_find_a_storm_in_which_some_give_up_for_good():
    net = with_retries(0.3, 0.98, service=[ERLANG, 0.2], abandon_in_service=True, patience=[Deterministic(20), 0])
    calm, storm = gq.simulate(net, 1e5), gq.simulate(net, 2e4, initial=[600, 150])
    assert calm.mean_length.mean[0] < 1
    assert storm.throughput.mean[0] < 0.1
    assert not calm.converged
    assert not storm.converged
    # With nobody served, each customer makes 50 tries of 20.
    assert calm.mean_length.high[0] > 0.8 * 0.3 * 50 * 20
    assert storm.mean_length.low[0] < 1


def test_retries_that_die_out_are_no_storm():
    assert gq.simulate(with_retries(0.6, 0.3, service=[ERLANG, 0.2], abandon_in_service=True), precision=0.1).converged


@pytest.mark.slow
def test_a_probe_that_deadlocks_is_reported():
    net = Network(
        arrival=[0.05, 0],
        service=1,
        p_plus=[[0, 0.9], [0.9, 0]],
        p_minus=[[0, 0.001], [0.001, 0]],
        capacity=20,
        when_full="block",
    )
    # Both queues start full in one probe, and their first two services deadlock it four times in five.
    notes = [note for _ in range(10) for note in gq.simulate(net, 1e3).notes]
    assert any("A run from a fuller start deadlocked" in note for note in notes)


def test_a_closed_ring_with_blocking_keeps_its_customers():
    run = gq.simulate(RING)
    assert run.converged
    assert run.mean_length.mean.sum() == pytest.approx(5)
