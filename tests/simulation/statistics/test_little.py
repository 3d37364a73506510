"""Simulated responses, waits and shares lost. Counts are held to a bound that fails once in a million."""

import numpy as np
import pytest
from scipy import stats
from support import most_failures

import gqsim as gq

# M/M/2/4 with arrivals at rate 2 holds 0, 1, 2, 3 and 4 customers for 1, 2, 2, 2 and 2 ninths of the time.
FINITE = gq.Network(arrival=2, service=1, servers=2, capacity=4)
OF_FINITE = {"prob_lost": 2 / 9, "mean_wait": 3 / 7, "mean_response": 10 / 7}


def is_near(found, truth):
    """Three times the reach of a 95% interval is missed about once in 100,000."""
    return (np.abs(found.mean - truth) <= 3 * found.reach).all() and (found.reach < 0.2 * truth).all()


@pytest.mark.parametrize("engine", ["markov", "event", "simpy"])
def test_every_engine_gives_them(engine, seed):
    run = gq.simulate(FINITE, 5000, engine=engine, seed=seed)
    for measure, truth in OF_FINITE.items():
        assert is_near(run.estimate(measure), truth)


def test_those_whom_signals_take_count_too(seed):
    run = gq.simulate(gq.Network(arrival=1, negative_arrival=0.5, service=1), 1e6, seed=seed)
    assert is_near(run.mean_response, 2)
    assert is_near(run.mean_wait, 4 / 3)
    assert run.prob_lost.high == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"horizon": 1e4}, {"horizon": 2e3, "replications": 8}, {"horizon": 500, "replications": 200}]
)
def test_the_standard_errors_match_the_spread_over_seeds(options, seed):
    """The spread of 40 runs is outside these limits less than once in a million."""
    runs = [gq.simulate(FINITE, seed=seed + k, **options) for k in range(40)]
    for measure, truth in OF_FINITE.items():
        found = gq.Estimate.stacked([run.estimate(measure) for run in runs])
        assert 0.45 < np.sqrt(np.mean((found.mean - truth) ** 2) / np.mean(found.stderr**2)) < 1.8


def test_an_error_that_both_sides_of_the_ratio_share_cancels(seed):
    run = gq.simulate(gq.Network(arrival=0.5, servers=np.inf, service=gq.Deterministic(1)), 1e5, seed=seed)
    assert run.mean_response.contains(1)
    assert run.mean_response.reach < 0.2 * run.mean_length.reach / run.mean_length.mean


@pytest.mark.parametrize("horizon", [300, 1e4])
def test_rare_waits_and_losses_keep_their_coverage(horizon, seed):
    shares = np.cumprod([1, 1, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6, 1 / 6])
    lost = shares[-1] / shares.sum()
    net = gq.Network(arrival=1, service=1, servers=6, capacity=7)
    runs = [gq.simulate(net, horizon, seed=seed + k) for k in range(100)]
    assert sum(not run.prob_lost.contains(lost) for run in runs) <= most_failures(100, 0.05)
    assert sum(not run.mean_wait.contains(lost / (1 - lost)) for run in runs) <= most_failures(100, 0.05)


def test_where_nobody_waits_comes_or_leaves():
    net = gq.Network(
        arrival=[0.5, 0.5, 0.5, 0, 2],
        service=1,
        servers=[1, np.inf, 2, 1, 1],
        capacity=[np.inf, np.inf, 2, 3, np.inf],
        discipline={0: "ps"},
    )
    run = gq.simulate(net, 1e4)
    np.testing.assert_array_equal(run.mean_wait.high, [0, 0, 0, np.nan, np.inf])
    np.testing.assert_array_equal(run.mean_response.mean[3:], [np.nan, np.inf])
    np.testing.assert_array_equal(run.prob_lost.high[[0, 1, 3, 4]], [0, 0, np.nan, 0])


def test_doubts_about_the_length_carry_over():
    assert gq.simulate(gq.Network(arrival=0.1, service=stats.pareto(1.5)), 1e4).mean_wait.mean == np.inf
    rare_huge_job = gq.Mixture([2, gq.Deterministic(1e5)], [1 - 1e-8, 1e-8])
    run = gq.simulate(gq.Network(arrival=1, service=rare_huge_job), 1e4)
    assert run.mean_wait.contains(rare_huge_job.moment(2) / 2 / (1 - rare_huge_job.mean))


def test_a_sweep_in_lanes_pairs_their_differences(seed):
    rates = 1 + np.arange(16) / 100
    found = gq.sweep([gq.Network(arrival=0.5, service=rate) for rate in rates], 2e5, seed=seed)
    for measure, truth in {"mean_response": 1 / (rates - 0.5), "mean_wait": 0.5 / rates / (rates - 0.5)}.items():
        assert is_near(found.estimate(measure)[:, 0], truth)
        gain = found.difference(measure)[1, 0]
        assert abs(gain.mean - (truth[1] - truth[0])) < 3 * gain.reach < 1.5 * found.estimate(measure).reach[1, 0]
    assert not found.difference("prob_lost").high.any()


@pytest.mark.parametrize(
    ("changes", "more"),
    [
        ({}, []),
        ({"capacity": 3}, ["loss_rate", "prob_lost"]),
        ({"servers": 2}, ["mean_wait"]),
        ({"population": 2}, ["mean_response"]),
        ({"service": gq.Deterministic(0.5)}, ["mean_response", "mean_wait"]),
    ],
)
def test_a_table_shows_what_the_model_makes_interesting(changes, more):
    run = gq.simulate(gq.Network(arrival=1, service=2).replace(**changes), 100)
    assert run.shown_measures() == ["load", "mean_length", "throughput", "kill_rate", *more]


def test_the_share_who_give_up_is_of_all_who_come_though_a_class_piles_up():
    """The urgent class never frees the server, so all of the other give up. They are a quarter of all who come."""
    net = gq.Network(classes=["urgent", "other"], arrival=[[3, 1]], service=1, patience=[[0, 1]], discipline="priority")
    found = gq.simulate(net, 2e4).prob_abandon
    assert is_near(found, 1 / 4)
    assert found.reach < 0.03
