"""Intervals, warm-up, stopping and growth. Counts of misses are held to a bound that fails once in a million."""

import numpy as np
import pytest
from scipy import signal, stats
from support import assert_estimates, most_failures

import gqsim as gq
from gqsim.simulation.statistics.averages import Ensemble, batch_means


def queue(load):
    return gq.Network(arrival=1.5 * load, negative_arrival=0.5, service=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "options"),
    [
        (0.5, {"max_events": 4e5, "precision": 0.05}),
        (0.8, {"max_events": 1e6, "precision": 0.08}),
        (0.7, {"horizon": 3e4}),
        (0.5, {"horizon": 3e3, "replications": 5}),
    ],
)
def test_intervals_cover_and_are_not_padded(load, options, seed):
    """Intervals that cover 95% fail this once in a million, and ones that cover 91% fail it nine times in ten."""
    trials = 1500
    runs = [gq.simulate(queue(load), seed=seed + k, **options) for k in range(trials)]
    for measure, truth in (("load", load), ("mean_length", load / (1 - load))):
        estimates = [getattr(run, measure) for run in runs]
        assert sum(not estimate.contains(truth) for estimate in estimates) <= most_failures(trials, 0.05)
        scatter = np.sqrt(np.mean([(estimate.mean - truth) ** 2 for estimate in estimates]))
        claimed = np.sqrt(np.mean([estimate.stderr**2 for estimate in estimates]))
        reach = np.median([estimate.reach for estimate in estimates])
        assert 0.88 < claimed / scatter < 1.15  # 6 standard errors of the ratio
        assert reach < 1.15 * stats.t.ppf(0.975, runs[0].dof) * scatter


@pytest.mark.filterwarnings("error")
def test_deviations_that_cancel_within_a_batch_do_not_overflow():
    """As the residuals of a ratio do, if its only two events fall in one batch."""
    slices = np.zeros((60, 1))
    slices[:2, 0] = 1, -1
    assert batch_means(slices).jump == 0


def test_batch_means_find_the_error_of_a_correlated_series(rng):
    series = signal.lfilter([1], [1, -0.3], rng.normal(size=(200, 20_000)), axis=0)[-96:]
    found = batch_means(series)
    assert np.sqrt(np.mean(found.stderr**2)) == pytest.approx(found.mean.std(), rel=0.05)


def test_an_ensemble_is_the_plain_mean_and_error_for_any_cut(rng):
    slices, ensemble = rng.random((7, 16, 3)), Ensemble()
    for replication in slices:
        ensemble.add(replication)
    means = slices[:, 5:].mean(1)
    assert ensemble.averages(5).mean == pytest.approx(means.mean(0))
    assert ensemble.averages(5).stderr == pytest.approx(means.std(0, ddof=1) / np.sqrt(7))


@pytest.mark.parametrize("options", [{"horizon": 1e6}, {}, {"horizon": 5e5, "replications": 16}])
def test_warmup_outlasts_a_backlog(options, seed):
    net = gq.Network(arrival=[0.5] * 5, service=1)
    run = gq.simulate(net, initial={3: 50_000}, seed=seed, **options)
    assert run.warmup > 1e5  # the backlog drains at 0.5
    assert_estimates(run.mean_length, 1)


@pytest.mark.parametrize("horizon", [None, 1e4])
def test_a_given_warmup_is_used(horizon, seed):
    assert gq.simulate(queue(0.5), horizon, warmup=123, seed=seed).warmup == 123


@pytest.mark.parametrize("replications", [1, 16])
def test_the_run_goes_on_until_it_is_precise(replications, seed):
    run = gq.simulate(queue(0.8), precision=0.01, replications=replications, seed=seed)
    assert run.converged
    assert not run.notes
    assert_estimates(run.mean_length, 4, within=0.011, floor=0)  # 1% of the estimate, which may be above 4


@pytest.mark.parametrize("replications", [1, 4])
def test_a_spent_budget_is_reported(replications, seed):
    run = gq.simulate(queue(0.9), precision=1e-4, max_events=3e6, replications=replications, seed=seed)
    assert not run.converged
    assert 1e6 < run.events <= 3e6
    assert "budget of 3,000,000 events ended" in str(run)


def test_the_budget_holds_when_events_come_in_one_late_flood(seed):
    net = gq.Network(arrival=[1e-12, 0], service=1, p_plus=[[0, 1], [1, 0]])
    run = gq.simulate(net, max_events=1e6, seed=seed)
    assert run.events < 1.5e6
    assert not run.converged


def test_a_horizon_that_is_too_short_is_reported(seed):
    run = gq.simulate(queue(0.99), 300, initial=100, seed=seed)
    assert not run.converged
    assert "too soon" in str(run)


@pytest.mark.parametrize("options", [{}, {"horizon": 1e6}, {"horizon": 1e5, "replications": 16}])
def test_growth_is_found_promptly_and_the_rest_is_still_estimated(options, seed):
    net = gq.Network(arrival=[1.1, 0], service=[1, 2], p_plus=[[0, 1], [0, 0]])
    run = gq.simulate(net, seed=seed, **options)
    assert run.growing.tolist() == [True, False]
    assert run.events < 2e7
    assert run.mean_length.mean[0] == run.mean_length.low[0] == np.inf
    assert_estimates(run.growth_rate[0], 0.1, within=0.2)
    assert_estimates(run.mean_length[1], 1)
    assert "Growing without bound" in str(run)


def test_a_critical_queue_gets_no_trusted_length(seed):
    runs = [gq.simulate(queue(1), max_events=2e6, seed=seed + k) for k in range(40)]
    assert not any(run.converged and run.stable for run in runs)
    assert sum(np.isfinite(run.mean_length.mean[0]) for run in runs) <= most_failures(40, 0.1)


@pytest.mark.parametrize("horizon", [3, 30, 1e3, 3e4])
def test_a_stable_queue_that_is_filling_up_is_not_called_growing(horizon, seed):
    net = gq.Network(arrival=np.full(1000, 0.99), service=1)
    assert gq.simulate(net, horizon, seed=seed).growing.sum() <= most_failures(1000, 1e-6)


def test_a_rarely_visited_queue_gets_an_honest_interval(seed):
    visits = np.geomspace(0.01, 30, 2000)
    run = gq.simulate(gq.Network(arrival=visits / 1e4, service=1), 1e4, seed=seed)
    for estimate in (run.load, run.throughput):
        assert np.sum(~estimate.contains(visits / 1e4)) <= most_failures(2000, 0.05)


@pytest.mark.parametrize(("horizon", "replications"), [(200, 200), (500, 500), (500, 30)])
def test_replications_that_remember_the_start_are_not_trusted(horizon, replications, seed):
    assert not gq.simulate(gq.Network(arrival=0.9, service=1), horizon, replications=replications, seed=seed).converged


def test_many_replications_get_a_longer_warmup(seed):
    run = gq.simulate(gq.Network(arrival=0.8, service=1), 4000, replications=1000, seed=seed)
    assert run.converged
    assert run.warmup > 150  # one run of this length takes under 100
    assert_estimates(run.mean_length, 4, within=0.02)


def test_the_warmup_outlasts_a_start_too_faint_to_show_in_the_replications(rng):
    """The queue's memory is 25, so 30 replications need 135. To get under 100 they must halve it: 0 of 3,000 did."""
    for seed in rng.integers(2**31, size=4):
        assert gq.simulate(gq.Network(arrival=0.8, service=1), 4000, replications=30, seed=int(seed)).warmup > 100


def test_a_run_with_next_to_no_events_is_not_trusted():
    assert not gq.simulate(queue(0.5), 1e-3).converged


def test_a_rare_burst_that_has_not_come_yet_is_allowed_for(seed):
    loop = gq.Network(arrival=[1, 1e-9, 0], service=[2, 1, 1], p_plus=[[0, 0, 0], [0, 0, 1], [0, 0.9999, 0]])
    assert gq.simulate(loop, 1e5, seed=seed).load.high[1] > 1e-5
    trap = gq.Network(arrival=[1, 0], service=[2, 0], p_plus=[[0, 1e-6], [0, 0]])
    assert gq.simulate(trap, seed=seed).growing[1]
