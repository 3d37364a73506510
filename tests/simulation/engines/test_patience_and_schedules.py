"""Patience and schedules against closed forms, and what a long run must keep flat."""

import subprocess
import sys

import numpy as np
import pytest
from replays import replication
from scipy import integrate, stats
from support import slow_if_twin

import gqsim as gq
from gqsim import Deterministic, Schedule
from gqsim.simulation.timetable import Slicing

engines = pytest.mark.parametrize("engine", ["event", slow_if_twin("simpy")])


def assert_means(rows, truth, within):
    """Of 64 or more independent rows: 7 standard errors, which a correct engine exceeds once in 5e8 for each column."""
    error = rows.std(0, ddof=1) / len(rows) ** 0.5
    assert (abs(rows.mean(0) - truth) <= 7 * error).all(), f"{rows.mean(0)} against {truth}"
    assert (error <= within * np.abs(truth)).all(), "too vague to test"


def sums(net, engine, seed, names, horizon, slices=64):
    run = replication(net, engine, seed)
    rows = run.slices(Slicing.even(horizon / slices, horizon * (1 + 1 / slices), slices))
    return rows[:, [run.request.kernel_sums.index(name) for name in names]]


@pytest.mark.parametrize("engine", ["markov", "event", slow_if_twin("simpy")])
def test_erlang_a(engine, seed):
    arrival, servers, patience, lengths = 4.5, 4, 0.5, np.arange(200)
    busy, waiting = np.minimum(lengths, servers), np.maximum(lengths - servers, 0)
    weights = np.cumprod(np.append(1, arrival / (busy + patience * waiting)[1:]))
    truth = np.array([busy / servers, waiting, patience * waiting]) @ weights / weights.sum()
    net = gq.Network(arrival=arrival, service=1, servers=servers, patience=patience)
    horizon, within = (3000, 0.08) if engine == "simpy" else (1e5, 0.015)
    assert_means(sums(net, engine, seed, ["busy_time", "waiting_time", "abandons"], horizon), truth, within)


@engines
def test_a_fixed_patience_gives_barrers_formula(engine, seed):
    """The share who give up in an M/M/1 queue where nobody waits longer than 2."""
    load, decay = 0.8, np.exp(-(1 - 0.8) * 2)
    share = (1 - load) * load * decay / (1 - load**2 * decay)
    net = gq.Network(arrival=load, service=1, patience=Deterministic(2))
    horizon, within = (1e4, 0.08) if engine == "simpy" else (1e6, 0.01)
    assert_means(sums(net, engine, seed, ["abandons"], horizon), load * share, within)


DAY = Schedule([0, 1, 1.5, 3], [2, 12, 0, 5], period=4)


@engines
@pytest.mark.parametrize("service", [1.0, Deterministic(1.25)], ids=["exponential", "fixed"])
def test_endless_servers_under_a_schedule_hold_a_poisson_number(engine, service, seed):
    """Its mean is the integral of the earlier rate times the chance that a service lasts so long."""
    periods, phases = 400 if engine == "simpy" else 20_000, np.array([0.5, 1.25, 2.5, 3.5])
    lasts = (lambda age: np.exp(-age)) if service == 1.0 else (lambda age: age < 1.25)
    ages = np.arange(0.0005, 30, 0.001)
    means = np.array([integrate.trapezoid(DAY.at(phase - ages) * lasts(ages), ages) for phase in phases])
    times = 8 * np.arange(3, periods)[:, None] + phases  # every other period, so all but independent
    run = replication(gq.Network(arrival=DAY, service=service, servers=np.inf), engine, seed)
    lengths = run.lengths_at(times.ravel()).reshape(times.shape)
    assert_means(lengths, means, 0.06)
    assert_means(lengths <= np.floor(means), stats.poisson.cdf(np.floor(means), means), 0.08)


@engines
def test_a_schedule_that_does_not_repeat_keeps_its_last_rate(engine, seed):
    def arrivals(last):
        net = gq.Network(arrival=Schedule([0, 1, 2], [0, 400, last]), service=Deterministic(100), servers=np.inf)
        return np.diff(replication(net, engine, seed).lengths_at([0, 1, 2, 6])[:, 0])

    for last in (0, 50):
        expected = np.array([0, 400, 4 * last])
        assert (abs(arrivals(last) - expected) <= 6 * expected**0.5).all()


@engines
def test_signals_follow_their_schedule(engine, seed):
    net = gq.Network(negative_arrival=Schedule([0, 1], [0, 300], 2), service=0, population=1000)
    kills = -np.diff(replication(net, engine, seed).lengths_at([0, 1, 2, 3, 4])[:, 0])
    assert (abs(kills - [0, 300, 0, 300]) <= [0, 105, 0, 105]).all()  # six standard deviations


LONG_TIME_OUTS = """
import pathlib, gqsim as gq
net = gq.Network(arrival=0.8, service=1, patience=gq.Deterministic(1e9))
for horizon in (1e5, 5e6):
    gq.simulate(net, horizon, seed=0)
    print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory, in kB, as Linux gives it")
def test_cancelled_time_outs_leave_nothing_behind():
    """Four million of them, at only eight bytes each, would be 32 MB."""
    output = subprocess.run([sys.executable, "-c", LONG_TIME_OUTS], capture_output=True, text=True, check=True).stdout
    before, after = map(int, output.split())
    assert after - before < 8000


def test_nor_do_they_in_the_twin(seed):
    run = replication(gq.Network(arrival=0.8, service=1, patience=Deterministic(1e9)), "simpy", seed)
    run.skip_to(4000)
    assert len(run.kernel.env._queue) < 1100
