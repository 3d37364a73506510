"""How a run under schedules is warmed up, measured and stopped."""

import numpy as np
import pytest
from support import assert_estimates

import gqsim as gq
from gqsim import Deterministic, Network, Schedule

DAY = Network(arrival=Schedule([0, 8], [6, 0], period=24), service=2, servers=np.inf)
"""Its mean length over whole periods is 1."""

ONCE = Network(arrival=Schedule([0, 5], [40, 0]), service=10)

CLOCKWORK = Network(arrival=Deterministic(1), service=Deterministic(0.25), servers=Schedule([0, 2.1], [3, 0], period=4))
"""Of each four who come, one waits for 1. One is 0.15 short of done when the shift ends."""


def is_whole(time, period):
    return time / period == pytest.approx(round(time / period), abs=1e-9)


@pytest.mark.parametrize(
    "options",
    [{}, {"replications": 20}, {"warmup": 30}, {"horizon": 24_013}, {"horizon": 2405, "warmup": 5, "replications": 20}],
)
def test_a_run_is_measured_in_whole_periods(options, seed):
    run = gq.simulate(DAY, seed=seed, **options)
    assert run.converged
    assert run.warmup >= max(options.get("warmup", 0), 24)
    assert is_whole(run.warmup, 24)
    assert is_whole(run.observed / run.replications, 24)
    assert run.horizon == options.get("horizon", run.warmup + run.observed / run.replications)
    assert any("whole periods" in note for note in run.notes) == ("horizon" in options)
    assert_estimates(run.mean_length, 1)


@pytest.mark.parametrize("periods", [8, 67, 129, 1003])
@pytest.mark.parametrize("warmup", [None, 4])
def test_load_is_of_the_servers_present_whatever_the_number_of_periods(periods, warmup):
    run = gq.simulate(CLOCKWORK, 4 * (periods + 1) + 1.5, warmup=warmup)
    assert run.load.mean == pytest.approx(1 / (3 * 2.1 + 0.15))
    assert run.mean_length.mean == pytest.approx(0.5)


def test_a_given_warmup_leaves_every_later_period_in(seed):
    run = gq.simulate(DAY, 24 * 132, warmup=24, records=True, seed=seed)
    assert run.throughput.mean * 24 * 131 == pytest.approx((run.records.end > 24).sum())


def test_blocked_is_of_the_servers_present_too():
    """From its first few services on, the first queue's every server holds a blocked customer."""
    shifts = Schedule([0, 50], [2, 6])
    net = Network(
        arrival=[100, 0],
        service=[1e3, 1e-9],
        servers=[shifts, 1],
        capacity=[20, 1],
        when_full="block",
        p_plus=[[0, 1], [0, 0]],
    )
    assert gq.simulate(net, 100).blocked.mean[0] == pytest.approx(1, abs=0.01)


def test_a_queue_that_never_has_a_server_has_no_load(seed):
    run = gq.simulate(Network(arrival=1, service=1, servers=Schedule([0], [0], period=1)), max_events=1e7, seed=seed)
    assert np.isnan(run.load.mean[0])
    assert run.growing[0]
    assert run.converged


def test_schedules_share_their_common_period_or_are_refused(seed):
    def with_periods(arrivals, shifts):
        return Network(
            arrival=Schedule([0, 0.1], [1, 0], arrivals), service=2, servers=Schedule([0, 0.1], [1, 2], shifts)
        )

    assert gq.simulate(with_periods(0.3, 0.2), 60, window=0.1).windows.period == pytest.approx(0.6)
    assert is_whole(gq.simulate(with_periods(24, 7), 1e4, seed=seed).observed, 168)
    with pytest.raises(gq.ModelError, match=r"servers has the period 24.001, and another has 48"):
        gq.simulate(with_periods(48, 24.001), 100)


@pytest.mark.parametrize(("arrival", "grows"), [(60, False), (80, True)])
def test_only_overload_on_average_is_growth(arrival, grows, seed):
    """There are 66.7 servers on average, and as few as 20 or as many as 120."""
    run = gq.simulate(Network(arrival=arrival, service=1, servers=Schedule([0, 8, 18], [20, 120, 40], 24)), seed=seed)
    assert run.converged
    assert run.growing[0] == grows
    assert run.events < 2e7


def test_a_daily_backlog_of_thousands_settles_in_a_hundred_days_or_so(seed):
    """As a fluid it rises by 700 an hour for 8 hours, and falls by 500 and then by 600."""
    run = gq.simulate(Network(arrival=Schedule([0, 8, 16], [200, 1500, 300], 24), service=800), seed=seed)
    assert run.converged
    assert run.horizon < 24 * 400
    assert run.mean_length.mean[0] == pytest.approx((5600 * 4 + 7200 * 4 + 1600**2 / 1200) / 24, rel=0.03)


def test_long_periods_stay_within_the_budget(seed):
    net = Network(arrival=Schedule([0, 5e4], [1, 0.5], period=1e5), service=2)
    run = gq.simulate(net, max_events=2e6, precision=1e-3, seed=seed)
    assert run.events < 2e6
    assert is_whole(run.horizon, 1e5)
    for heavy, options in [
        (net, {"max_events": 1e5}),
        (net.replace(service=200, p_plus=[[0.99]]), {"max_events": 2e6}),
    ]:
        with pytest.raises(gq.ModelError, match="One period of 100000 holds"):
            gq.simulate(heavy, **options)


def test_changes_of_shift_count_towards_the_budget(seed):
    net = Network(arrival=0.5, service=1, servers=Schedule([0, 1e-6], [1, 2], period=2e-6))
    run = gq.simulate(net, max_events=1e6, seed=seed)
    assert run.events < 1.3e6
    assert not run.converged


@pytest.mark.parametrize(("net", "horizon"), [(ONCE, 5), (DAY, 24), (DAY, 100), (DAY, 7)])
def test_one_run_of_a_set_time_has_no_intervals(net, horizon, seed):
    run = gq.simulate(net, horizon, sojourn=True, flows=True, histogram=True, records=True, seed=seed)
    assert (run.warmup, run.replications, run.converged, run.stable) == (0, 1, False, True)
    assert run.throughput.mean * run.observed == pytest.approx((run.records.end <= run.observed).sum())
    others = run.sojourns.quantile(0.5), run.waits.within(1), run.flows.rate, run.length_distribution(0)
    for found in (run.load, run.mean_length, run.mean_wait, run.prob_served, run.growth_rate, *others):
        assert np.isfinite(found.mean).all()
        assert np.isnan([found.stderr, found.low, found.high]).all()
    assert "±" not in f"{run} {run.sojourns}"
    assert "Give replications" in run.notes[0]
    assert all("who left by the end" in table.notes[0] for table in (run.waits, run.sojourns, run.end_to_end))


def test_replications_give_a_set_time_its_intervals(seed):
    """Overloaded from the start, its length is 30 t, and a third more for the idle time at first."""
    run = gq.simulate(ONCE, 5, replications=400, seed=seed)
    assert run.settled.all()
    assert_estimates(run.mean_length, 75.33, within=0.03)
    assert any("Many are still at" in note for note in run.notes)
    assert not run.converged
    assert not gq.simulate(DAY, 24, replications=50, seed=seed).converged


def test_what_has_no_steady_state_or_no_exact_answer_is_refused_by_name():
    with pytest.raises(gq.ModelError, match=r"schedule of arrival at queue 'q0' does not repeat\. Give a horizon"):
        gq.simulate(ONCE)
    for call in (gq.solve, gq.validate):
        with pytest.raises(gq.NoProductFormError, match="the schedule of arrival at queue 'q0'"):
            call(DAY)


def test_a_sweep_measures_each_variant_in_its_own_periods(seed):
    weekly = DAY.replace(arrival=Schedule([0, 56], [12, 0], period=168))
    swept = gq.sweep([DAY, DAY.replace(service=1), weekly, DAY.replace(arrival=1), ONCE], 30_001, seed=seed)
    assert is_whole(swept[0].observed, 24)
    assert is_whole(swept[2].observed, 168)
    assert_estimates(swept.difference()[1:4, 0], [1, 1, -0.5], within=0.1)
    assert np.isnan(swept.difference().low[4, 0])
