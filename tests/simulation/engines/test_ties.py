"""Times that tie on paper tie in the run."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support import DISCIPLINES

import gqsim as gq
from gqsim import Deterministic, Trace
from gqsim.simulation.engines.ticks import Ticks

engines = pytest.mark.parametrize("engine", ["event", "simpy"])


def just_enough_servers(gap, servers, service):
    return gq.Network(arrival=gap, service=service, servers=servers, capacity=servers)


@engines
@pytest.mark.parametrize(
    ("gap", "servers", "service"),
    [
        (Deterministic(0.1), 3, Deterministic(0.3)),
        (Deterministic(0.1), 3, Deterministic(3 * 0.1)),
        (Deterministic(1 / 3), 3, Deterministic(1)),
        (Deterministic(1 / 7), 5, Deterministic(5 / 7)),
        (Deterministic(1.1e-9), 7, Deterministic(7.7e-9)),
        (Deterministic(1234.5678), 3, Deterministic(3703.7034)),
        (Trace([0.1, 0.2, 0.4], repeat=True), 3, Trace([0.7], repeat=True)),
        (Trace(np.diff(np.arange(2000) * 0.1)), 3, Deterministic(0.3)),
        (stats.rv_discrete(values=([0.1, 0.2], [0.9, 0.1]))(), 3, Deterministic(0.3)),
        (Deterministic(0.1), 11, stats.bernoulli(0.9, loc=0.1)),
        (Deterministic(0.1), 20, stats.binom(2, 0.99)),
    ],
)
def test_a_server_that_is_free_just_in_time_loses_nobody(engine, gap, servers, service):
    net = just_enough_servers(gap, servers, service)
    horizon = 1000 / net.arrival[0]
    assert gq.simulate(net, horizon, engine=engine).losses == 0
    assert gq.simulate(net.replace(servers=servers - 1, capacity=servers - 1), horizon, engine=engine).losses > 0


@engines
def test_a_near_miss_is_no_tie(engine):
    for service in (0.3000000001, 0.3 + 1e-13):
        net = just_enough_servers(Deterministic(0.1), 3, Deterministic(service))
        assert gq.simulate(net, 1, engine=engine).losses == 2


@engines
def test_events_at_the_horizon_and_at_the_times_of_a_transient_happen(engine):
    net = gq.Network(arrival=Deterministic(0.1), service=0)
    assert [gq.simulate(net, k / 10, engine=engine).arrivals for k in range(1, 30)] == list(range(1, 30))
    for times in (np.arange(200) / 10, np.arange(200) * 0.1, np.linspace(0, 19.9, 200), np.arange(200) / 10 + 0.0999):
        found = gq.transient(net, times, replications=2, engine=engine)
        assert found.mean_length.mean[:, 0].tolist() == list(range(200))


def paced_after_a_random_start(arrival, fastest=1):
    """Queue 1 lets one customer through to queue 0 each 0.1, from the random time at which it became busy."""
    return gq.Network(
        arrival=[0, arrival, 0.01],
        service=[Deterministic(0.7), Deterministic(0.1), fastest],
        servers=[7, 1, 1],
        capacity=[7, np.inf, np.inf],
        p_plus={1: {0: 1}},
    )


@engines
def test_ties_after_a_random_start(engine, seed):
    run = gq.simulate(
        paced_after_a_random_start(50), 3, replications=200 if engine == "event" else 10, engine=engine, seed=seed
    )
    assert np.sum(run.losses) == 0


@pytest.mark.parametrize("fastest", [1e7, 1e9, 1e13])
def test_ties_survive_moves_of_the_clocks_origin(fastest, seed):
    """A very fast queue makes the origin move often, as it would otherwise once in 4e9 events."""
    net = just_enough_servers([Deterministic(0.1), 1], 3, [Deterministic(0.3), fastest])
    run = gq.simulate(net, 1e4, warmup=0, seed=seed)
    assert (run.losses, run.final_state[0]) == (0, 3)
    assert run.load.mean[1] == pytest.approx(1 / fastest / 3, rel=0.1)  # seven standard errors
    if fastest < 1e9:  # beyond that the origin moves within one service, and a random start is rounded
        assert gq.simulate(paced_after_a_random_start(11, fastest), 1e4, seed=seed).losses == 0


def test_ties_survive_more_ticks_than_a_double_can_count():
    net = just_enough_servers(Deterministic(0.12345678901), 3, Deterministic(0.37037036703))
    run = gq.simulate(net, 3e5)
    assert (run.losses, run.arrivals) == (0, int(3e5 / 0.12345678901))


@pytest.mark.slow
@pytest.mark.parametrize("discipline", DISCIPLINES[:4])
@given(seed=st.integers(0), servers=st.integers(1, 3), per_unit=st.sampled_from([3, 10, 70, 1000]))
def test_the_unit_of_time_changes_no_visit(discipline, seed, servers, per_unit):
    """Against the twin's exact arithmetic on whole numbers, through a tandem, signals, triggers and preemption."""

    def visits(engine, per_unit):
        rng = np.random.default_rng(seed)

        def trace(mean):
            return Trace(rng.integers(0, 2 * mean + 1, 300) / per_unit)

        net = gq.Network(
            arrival=[trace(2), trace(3), 0],
            negative_arrival=[trace(5), trace(4), trace(6)],
            service=[trace(servers), trace(servers), trace(2)],
            p_plus={0: {1: 1}},
            p_minus={2: {0: 1}},
            trigger_plus={1: {2: 1}},
            servers=servers,
            capacity=4,
            discipline=discipline,
        )
        frame = gq.simulate(net, 40 / per_unit, initial=[4, 0, 1], engine=engine, records=True).records.to_frame()
        frame[["arrival", "start", "end", "service"]] *= per_unit
        return frame.sort_values(["customer", "queue"], ignore_index=True)

    expected = visits("simpy", 1)
    for engine in ("event", "simpy"):
        pd.testing.assert_frame_equal(visits(engine, per_unit), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("discipline", ["fcfs", "lcfs_preemptive", "ps"])
def test_ties_after_a_random_start_are_the_twins(discipline, rng):
    for scale in (0.01, 1, 7):
        burst = Trace(np.append(scale * rng.random(), np.zeros(30)))
        net = gq.Network(
            arrival=[0, burst],
            service=[Trace(rng.integers(1, 8, 31) / 10) for _ in range(2)],
            capacity=[3, np.inf],
            discipline=[discipline, "fcfs"],
            p_plus={1: {0: 1}},
        )
        frames = (gq.simulate(net, 40, records=True, engine=e).records.to_frame() for e in ("event", "simpy"))
        pd.testing.assert_frame_equal(*(f.sort_values(["customer", "queue"], ignore_index=True) for f in frames))


@engines
def test_every_measure_is_in_the_models_unit_of_time(engine):
    net = gq.Network(arrival=Deterministic(0.25), service=Deterministic(0.1))
    run = gq.simulate(net, 100.25, warmup=0.25, sojourn=True, histogram=2, trace=True, engine=engine)
    found = [run.load, run.mean_length, run.throughput, run.sojourn_served, run.end_to_end.sojourn_served]
    assert_allclose([np.ravel(estimate.mean)[0] for estimate in found], [0.4, 0.4, 4, 0.1, 0.1])
    assert_allclose(run.length_distribution(0).mean, [0.6, 0.4, 0])
    assert run.trace.time[:3].tolist() == [0.25, 0.35, 0.5]


@given(st.lists(st.fractions(Fraction(1, 12), 50, max_denominator=12), min_size=1, max_size=8))
def test_the_tick_is_the_longest_that_serves(fractions):
    ticks = Ticks.of(Deterministic(float(fraction)) for fraction in fractions)
    assert ticks.per_unit == np.lcm.reduce([fraction.denominator for fraction in fractions])


@pytest.mark.parametrize(("digits", "mean"), [(1, 1), (3, 50), (6, 1000), (9, 0.01)])
def test_a_long_trace_keeps_the_digits_that_it_was_recorded_with(digits, mean, rng):
    gaps = np.round(rng.uniform(mean, 2 * mean, 100_000), digits)
    assert Ticks.of([Trace(gaps)]).per_unit == 10**digits


def test_laws_without_a_tick_neither_get_one_nor_spoil_it(rng):
    others = [Trace(rng.exponential(1, 10_000)), Deterministic(np.pi), Deterministic(1e30), Deterministic(1e-300)]
    assert Ticks.of(others) == Ticks()
    assert Ticks.of([*others, Trace([0.1, np.e, 0.25])]).per_unit == 20


@engines
def test_a_server_that_is_shared_for_ever_keeps_its_pace(engine, seed):
    """Each sharing divides the time again, in a closed loop that never rests. The work done is the time passed."""
    service = [Trace([0.1, 0.7, 0.2], repeat=True), Deterministic(0.3)]
    net = gq.Network(service=service, discipline="ps", p_plus=[[0, 1], [1, 0]])
    run = gq.simulate(net, 300, initial=[4, 3], warmup=0, records=True, engine=engine, seed=seed)
    assert_allclose(np.bincount(run.records.queue, run.records.service), 300 * run.load.mean)


@pytest.mark.parametrize(
    ("law", "per_unit"),
    [
        (stats.zipf(1.5), 1),
        (stats.poisson(3, loc=0.25), 4),
        (stats.rv_discrete(values=([0.1, 0.25], [0.5, 0.5])), 20),
        (stats.gamma(2, loc=0.5), None),
    ],
)
def test_discrete_laws_have_a_tick(law, per_unit):
    ticks = Ticks.of(gq.Network(service=law).compiled.laws["service"].values())
    assert (ticks.per_unit if ticks.longest else None) == per_unit
