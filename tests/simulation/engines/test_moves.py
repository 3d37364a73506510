"""The kernel of elementary moves, whether or not "auto" would choose it: against the oracle, and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import OPERATIONS, SIGNALS, large_network, mix_and_chain, random_mix
from test_mixes import pairs_to_compare

import gqsim as gq
from gqsim import _engine
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines.choice import Choice, choose_engine
from gqsim.simulation.engines.moves import can_move
from gqsim.simulation.engines.replication import Replication
from gqsim.simulation.timetable import Slicing

SLICES, ERRORS = 64, 8
"""A mean of 64 slices is 8 standard errors off once in 3e10 times, and this file has some 2,000 means."""

FEW_EVENTS = 60
"""Of something so rare that the slices do not tell its variance, a run may be this many from its mean."""


def by_moves(net, seed, initial=None, **wanted):
    request = parse_request(net, initial, **wanted)
    run = Replication(Choice("markov", uniformized=True), request, np.random.SeedSequence(seed), lambda *_: None)
    assert isinstance(run.kernel, _engine.MoveKernel)
    return run


def slices_of(run, horizon):
    rows = run.slices(Slicing.even(horizon / SLICES, horizon * (1 + 1 / SLICES), SLICES))
    end = run.ending()
    assert (
        run.request.initial.sum() + end.arrivals == end.exits + end.kills + end.losses + end.abandons + end.state.sum()
    )
    return rows


def assert_mean(values, truth, horizon, name=""):
    reach = ERRORS * values.std(0, ddof=1) / len(values) ** 0.5 + FEW_EVENTS / horizon
    assert (abs(values.mean(0) - truth) <= reach).all(), f"{name}: {values.mean(0)}\n{truth}"


MIXES = {
    "signals": (*SIGNALS, "overflow", "arrival_batch"),
    "plain signals": ("signals", "batch"),
    "patience": ("signals", "patience", "overflow"),
    "blocking": ("signals", "batch", "blocking"),
    "breakdowns": ("signals", "breakdowns", "patience", "blocking"),
    "everything": (*SIGNALS, *OPERATIONS),
}


@pytest.mark.slow
@pytest.mark.parametrize("mix", MIXES)
def test_random_mixes_give_the_oracles_sums(mix, rng, seed):
    checked = 0
    while checked < 4:
        net, chain = mix_and_chain(rng, 2 + checked % 2, 0, most_states=300, using=MIXES[mix], signal_breaks=False)
        if can_move(parse_request(net, None), []):
            run = by_moves(net, seed, flows=checked == 2)
            for name, values, truth in pairs_to_compare(net, chain, run.request, slices_of(run, 5e5)):
                assert_mean(values, truth, 5e5, f"{net}\n{name}")
            checked += 1


@pytest.mark.parametrize("trial", range(4))
def test_random_mixes_reach_the_product_form(trial, rng, seed):
    net = random_mix(rng, 3, product_form=True)
    run, solution = by_moves(net, seed), gq.solve(net)
    for name, values in run.request.series(slices_of(run, 3e5)).items():
        assert_mean(values, getattr(solution, name), 3e5, name)


def test_flows_and_misses_are_those_of_the_jump_kernel(rng, seed):
    net = random_mix(rng, 3, product_form=False)
    for wanted in ({}, {"flows": True}):
        run = by_moves(net, seed, **wanted)
        jumps = Replication(Choice("markov"), run.request, np.random.SeedSequence(seed + 1), lambda *_: None)
        assert_mean(slices_of(run, 1e5) - slices_of(jumps, 1e5), 0, 1e5)


@pytest.mark.parametrize(("arrival", "servers", "patience"), [(0.9, 1, 0.5), (195, 200, 0.5), (3, 1, 0.01)])
def test_erlang_a(arrival, servers, patience, seed):
    lengths, horizon = np.arange(1000), 2e6 / arrival
    busy, waiting = np.minimum(lengths, servers), np.maximum(lengths - servers, 0)
    weights = np.cumprod(np.append(1, arrival / (busy + patience * waiting)[1:]))
    truth = np.array([busy / servers, waiting, patience * waiting]) @ weights / weights.sum()
    run = by_moves(gq.Network(arrival=arrival, service=1, servers=servers, patience=patience), seed)
    series = run.request.series(slices_of(run, horizon))
    assert_mean(np.hstack([series[name] for name in ("load", "waiting", "abandon_rate")]), truth, horizon)


def test_a_span_that_ends_early_keeps_the_right_time(seed):
    """Endless servers fill from empty, so the spares run short again and again. The length is Poisson."""
    net, runs = gq.Network(arrival=30, service=1, servers=np.inf), 1000
    ends = np.empty((runs, 2))
    for k in range(runs):
        run = by_moves(net, [seed, k])
        row = np.zeros(run.request.width)
        run.fill(row, 0.5)
        ends[k] = run.kernel.lengths()[0], run.request.series(row)["mean_length"][0]
    filled = 1 - np.exp(-0.5)
    assert_mean(ends, [30 * filled, 30 * (0.5 - filled)], np.inf)
    assert ends[:, 0].var() == pytest.approx(30 * filled, rel=0.3)  # 6.5 standard deviations


def test_a_crowd_drains_from_endless_servers(seed):
    times = np.array([1, 5, 10, 1e9])
    lengths = by_moves(gq.Network(service=1, servers=np.inf), seed, initial=10**6).lengths_at(times)[:, 0]
    low, high = stats.binom(10**6, np.exp(-times)).interval(1 - 1e-8)
    assert ((low <= lengths) & (lengths <= high)).all()


def test_a_chain_of_signals_may_outlast_a_call(seed):
    run = by_moves(gq.Network(negative_arrival=1, service=0, trigger_minus=1), seed, initial=10**6)
    row = np.zeros(run.request.width)
    run.fill(row, 40)  # no signal has come by then once in 2e17
    assert (run.kernel.kills, run.kernel.lengths()[0]) == (10**6, 0)
    assert run.request.series(row)["mean_length"] == pytest.approx(10**6 * run.request.series(row)["load"])


def test_streams_follow_their_own_schedules(seed):
    day, once = gq.Schedule([0, 1, 1.5], [2e4, 0, 5e4], period=2), gq.Schedule([0, 3], [1e4, 3e4])
    net = gq.Network(arrival=[day, once, 0, 1e4], negative_arrival=[0, 0, day, 0], service=0)
    times = np.arange(0, 6.5, 0.5)
    changes = abs(np.diff(by_moves(net, seed, initial=[0, 0, 10**6, 0]).lengths_at(times), axis=0))
    expected = np.diff([day.integral(times), once.integral(times), day.integral(times), 1e4 * times]).T
    assert (abs(changes - expected) <= 6 * expected**0.5).all()


def test_the_loads_at_a_time_leave_out_stopped_servers(seed):
    net = gq.Network(service=1, servers=2, p_plus=1, population=2, failure=1, repair=3)
    times, loads = np.arange(1, 4001) * 5.0, np.empty((4000, 1))
    by_moves(net, seed).lengths_at(times, loads)
    assert_allclose(loads.mean(), 0.75, atol=0.045)  # 6.5 standard deviations


def test_it_is_not_used_where_a_deadlock_may_come():
    def ring(population, **more):
        model = {"service": 1, "capacity": 2, "when_full": "block", "p_plus": np.roll(np.eye(3), 1, 1)}
        return can_move(parse_request(gq.Network(**model | more), population), [])

    assert ring([2, 2, 1])
    assert not ring([2, 2, 2])
    assert not ring([0, 0, 0], arrival=0.1)
    assert ring([0, 0, 0], arrival=0.1, negative_arrival=0.1)
    assert not ring([0, 0, 0], arrival=0.1, negative_arrival=0.1, servers=2)


def test_it_is_chosen_where_few_steps_would_be_null(rng):
    def is_chosen(net, horizon=1e7, **wanted):
        return choose_engine("auto", parse_request(net, None, **wanted), horizon).uniformized

    assert is_chosen(large_network(rng, 100, batch=2))
    assert is_chosen(gq.Network(arrival=195, service=1, servers=200, patience=0.5))
    assert is_chosen(gq.Network(service=[1, 2], servers=[np.inf, 3], p_plus=1 - np.eye(2), population=[8, 0]))
    assert not is_chosen(large_network(rng, 100, batch=2), histogram=True)
    assert not is_chosen(gq.Network(arrival=1, service=1, servers=200))
    assert not is_chosen(gq.Network(service=1, servers=2, population=100))
    assert not is_chosen(gq.Network(arrival=gq.Schedule([0, 10], [1, 0]), service=2))
