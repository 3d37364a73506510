"""Runs that cannot see everything: they must cover the truth, and say why they have not converged."""

import class_cases
import hard_cases
import numpy as np
import operation_cases
import pytest
from hard_cases import FORK, RIVALS, SWAP, lognormal, pareto, rare_huge_job
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import assert_estimates, most_failures, random_mix

import gqsim as gq
from gqsim import Network
from gqsim.measures import MEASURES

CASES = hard_cases.CASES | class_cases.CASES | operation_cases.CASES
LONG_RUNS = (
    "Erlang A",
    "Erlang A in overload, 100 replications",
    "service level of 110 servers, 30 replications",
    "a retry storm that no run falls into",
    "retrials in overload",
    "breakdowns",
    "at load 0.9",
    "at load 0.99",
    "capacity 110 at load 0.9",
)
TWO_TEAMS = np.kron([[0, 1], [1, 0]], np.full((3, 3), 1 / 3))
BRIEF = {"max_events": 3e6}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name not in LONG_RUNS])
def test_every_interval_covers(name, seed):
    """An interval that covers 90% fails this once in a million. Those that were too narrow covered under half."""
    trials, misses = 30, 0
    allowed = most_failures(trials, 0.1)
    for k in range(trials):
        misses += ~np.array(list(CASES[name](seed + k).covered.values()))
        assert misses.max() <= allowed
        if misses.max() + (trials - 1 - k) <= allowed:  # the trials that are left could not make it fail
            break


@pytest.mark.slow
@pytest.mark.parametrize(
    ("net", "options", "reason"),
    [
        (Network(arrival=0.1, service=pareto(2.1)), {}, "Rare, long durations"),
        (Network(arrival=1000, servers=np.inf, service=lognormal(3)), {}, "Rare, long durations"),
        (Network(arrival=0.5, service=rare_huge_job(1e-9, 200_000)), {}, "Rare, long durations"),
        (Network(arrival=rare_huge_job(1e-9, 10**9), service=2), {}, "Rare, long durations"),
        (Network(arrival=1, service=0.5, negative_arrival=pareto(2.05)), {}, "Rare, long durations"),
        (Network(arrival=gq.Trace([1.0] * 10**6 + [4.0] * 10**6, repeat=True), service=2), {}, "whole cycles"),
        (Network(arrival=1, service=gq.Trace([0.1] * 2 * 10**6 + [1e4], repeat=True)), {}, "whole cycles"),
        (Network(arrival=[1, 0], service=[2, 1e-9]), {"initial": [0, 5]}, "yet to leave"),
        (Network(service=1, p_plus=[[0, 1], [1 - 1e-10, 0]]), {"initial": [5, 0]}, "yet to leave"),
        (Network(service=[1, 9], p_plus=[[0, 1], [1, 0]], capacity=[99, 20]), {"initial": [30, 0]}, "yet to leave"),
        (RIVALS, {}, "more than one basin"),
        (RIVALS.replace(arrival=[90, 80]), {"initial": [0, 90]}, "more than one basin"),
        (Network(arrival=60, service=1, servers=np.inf, p_minus=TWO_TEAMS, batch=3), {}, "more than one basin"),
        (FORK, {"initial": [1, 0, 0]}, "Chance decides"),
        (Network(service=1, p_plus=[[0, 0.5], [0, 1]]), {"initial": [9, 0]}, "Chance decides"),
    ],
)
def test_a_run_that_cannot_know_says_why(net, options, reason, seed):
    for length in (BRIEF, {"horizon": 3e5 / net.compiled.transitions.total_rate}):
        run = gq.simulate(net, seed=seed, **options, **length)
        assert not run.converged
        assert reason in str(run)


@pytest.mark.parametrize(
    ("net", "initial"),
    [
        (Network(arrival=0.7, service=stats.gamma(0.5, scale=2)), None),
        (Network(arrival=lognormal(0.8), service=stats.weibull_min(0.8, scale=0.4)), None),
        (Network(arrival=0.4, service=pareto(6)), None),
        (Network(arrival=0.5, service=pareto(1.5), negative_arrival=0.3, victim="oldest"), None),
        (Network(arrival=0.5, service=pareto(2.5), discipline="ps"), None),
        (Network(arrival=0.8, service=1, capacity=10), None),
        (Network(arrival=100, service=1, servers=110, capacity=110), None),
        (Network(arrival=gq.Trace([1, 2, 0, 3], repeat=True), service=1), None),
        (RIVALS.replace(arrival=[3, 3]), None),
        (gq.example("recurrent").replace(service=stats.gamma(2, scale=0.25)), None),
        (Network(service=[1, 2], p_plus=[[0, 1], [1, 0]]), [5, 0]),
        (Network(service=[1, 1, 2], p_plus=[[0, 1, 0], [0, 0, 1], [0, 1, 0]]), [5, 0, 0]),
        (Network(arrival=[1, 0], service=[2, 1e-3]), [0, 5]),
        (Network(arrival=2, service=lognormal(1.2), capacity=50), None),
        (Network(arrival=[2, 0], service=[lognormal(1), 2], p_plus=[[0, 1], [0, 0]]), None),
        (Network(service=[lognormal(1.2), 2, 3], p_plus=[[0, 0.5, 0.5], [1, 0, 0], [1, 0, 0]]), [100, 0, 0]),
    ],
)
def test_ordinary_models_converge_promptly(net, initial, seed):
    run = gq.simulate(net, initial=initial, seed=seed)
    assert run.converged
    assert run.events < 2e7  # most take under two million


def test_a_run_too_short_to_look_for_another_basin_claims_nothing(seed):
    run = gq.simulate(RIVALS.replace(arrival=[3e4, 3e4]), 15, seed=seed)
    assert run.mean_length.contains(15_000).all()
    assert "another basin" in str(run)


def test_a_given_warm_up_is_judged_by_what_it_leaves_in(seed):
    net, options = Network(arrival=0.5, service=1), {"replications": 10, "seed": seed}
    assert gq.simulate(net, warmup=1, **options).converged
    run = gq.simulate(net, 1e4, initial=100, warmup=1, **options)
    assert not run.converged
    assert "The start still shows" in str(run)


@pytest.mark.parametrize(
    ("net", "initial"),
    [
        (Network(service=1, p_plus=[[1 - 1e-8, 1e-8], [1e-8, 1 - 1e-8]]), [5, 0]),
        (Network(service=1, p_plus=np.eye(2), negative_arrival=1e-8, trigger_plus=SWAP), [5, 0]),
        (Network(service=[gq.Deterministic(1), gq.Deterministic(1 + 1e-7)], p_plus=SWAP), [10, 0]),
    ],
)
def test_a_closed_part_that_has_not_mixed_claims_nothing(net, initial, seed):
    run = gq.simulate(net, initial=initial, seed=seed, max_events=1e6)
    assert not run.converged
    assert run.mean_length.contains(sum(initial) / 2).all()


def test_replications_weigh_the_closed_parts(seed):
    run = gq.simulate(FORK, 300, initial=[1, 0, 0], replications=2000, seed=seed)
    assert_estimates(run.mean_length, [0, 3 / 8, 5 / 8], within=0.08)
    assert "Chance" not in str(run)


def test_a_whole_trace_is_averaged(seed):
    run = gq.simulate(Network(arrival=gq.Trace([1.0] * 5000 + [4.0] * 5000, repeat=True), service=2), seed=seed)
    assert run.converged
    assert_estimates(run.load, 0.2)


@pytest.mark.parametrize(
    "net",
    [
        Network(arrival=1.3, service=pareto(1.8), servers=2),
        Network(arrival=0.7, service=pareto(1.4), servers=2),
        Network(arrival=0.5, service=pareto(1.8), negative_arrival=0.1, protect_service=True),
        Network(arrival=0.5, service=pareto(1.8), negative_arrival=0.1),
        Network(arrival=0.2, service=stats.invweibull(1.8)),
        Network(arrival=0.2, service=stats.zipf(3)),
        Network(arrival=1, service=stats.invweibull(0.4), servers=np.inf),
    ],
)
def test_an_infinite_mean_is_called_so(net, seed):
    run = gq.simulate(net, 1e4, seed=seed)
    assert run.mean_length.low[0] == np.inf
    assert "infinite" in str(run) or not run.stable


@pytest.mark.parametrize(
    ("net", "initial"),
    [
        (Network(arrival=0.7, service=pareto(1.8), servers=2), None),
        (Network(arrival=0.5, service=pareto(1.8), negative_arrival=0.8, protect_service=True), None),
        (Network(arrival=0.5, service=pareto(1.8), capacity=50), None),
        (Network(arrival=0.5, service=rare_huge_job(1e-5, 10**4)), None),
        (Network(service=[2, 1], p_plus=[[0, 1], [1, 0]]), [100_000, 0]),
        (Network(arrival=[0.1, 0], service=[2, 1], p_plus=[[0, 1], [0, 0]]), [100_000, 0]),
        (Network(arrival=gq.Trace([0.1] * 200_000), service=1), None),
        (Network(arrival=gq.Trace([0.5] * 100_000 + [1e6], repeat=True), service=1), None),
        (Network(arrival=2, service=1, negative_arrival=1e-7, batch=10**8), None),
    ],
)
def test_a_finite_mean_is_not_called_infinite(net, initial, seed):
    for k in range(5):
        run = gq.simulate(net, 2e4, initial=initial, seed=seed + k)
        assert run.stable
        assert np.isfinite(run.mean_length.mean).all()


def test_a_heavy_tail_is_felt_downstream_and_not_upstream(seed):
    net = Network(arrival=[0.3, 0, 0, 0], service=[1, pareto(1.8), 0.5, 2], p_plus=np.eye(4, k=1))
    high = gq.simulate(net, 1e5, seed=seed).mean_length.high
    assert high[0] < 0.5
    assert high[1] == high[2] == np.inf
    assert high[3] < 0.3  # it keeps up with the queue before it, however long that is


@pytest.mark.slow
def test_millions_of_servers_get_a_length(seed):
    run = gq.simulate(Network(arrival=4e5, service=1, servers=5e5), max_events=2.5e7, seed=seed)
    assert_estimates(run.mean_length, 4e5, within=0.02)


def test_an_overloaded_queue_says_why_it_has_no_quantiles(seed):
    run = gq.simulate(Network(arrival=2, service=1), 1e4, sojourn=True, seed=seed)
    for table in (run.sojourns, run.end_to_end):
        assert np.isnan(table.quantile(0.99).mean).all()
        assert "ever more customers" in str(table)
    assert np.isnan(run.end_to_end.prob_served.mean)


def test_those_turned_away_anywhere_are_not_served_end_to_end(seed):
    net = Network(arrival=[2, 0], service=[50, 1], p_plus=[[0, 1], [0, 0]], capacity=[np.inf, 3])
    run = gq.simulate(net, 1e5, sojourn=True, seed=seed)
    assert_estimates(run.end_to_end.prob_served, 7 / 15)
    assert run.prob_served.mean.tolist() == [1, 1]


def test_the_loss_rate_and_the_quantiles_are_part_of_the_promise(seed):
    run = gq.simulate(Network(arrival=0.95, service=1, capacity=4), precision=0.004, seed=seed)
    assert run.converged
    assert run.loss_rate.reach <= 0.004 * run.loss_rate.mean
    alike = Network(arrival=gq.Deterministic(1), service=stats.uniform(0.3, 0.4))
    options = {"horizon": 3200, "precision": 0.02, "seed": seed}  # the means are precise before the 99th percentile
    assert "short of the precision" not in str(gq.simulate(alike, **options))
    assert not gq.simulate(alike, sojourn=True, **options).converged


LAWS = [1.0, 0.0, 1e-9, gq.Deterministic(0.5), gq.Trace([0, 1.5], repeat=True), pareto(1.5), stats.levy(), lognormal(1)]


@pytest.mark.slow
@given(seed=st.integers(0), horizon=st.sampled_from([1e-3, 5, 300]), replications=st.sampled_from([1, 3]))
def test_every_interval_holds_its_own_mean(seed, horizon, replications):
    rng = np.random.default_rng(seed)
    net = random_mix(rng, 3, product_form=False)
    laws = {key: [LAWS[k] for k in rng.integers(len(LAWS), size=3)] for key in ("arrival", "service")}
    net = net.replace(**laws, capacity=np.where(rng.random(3) < 0.5, np.inf, 4))
    options = {"flows": True, "histogram": 3, "pattern": True, "sojourn": True, "initial": rng.integers(3, size=3)}
    run = gq.simulate(net, horizon, replications=replications, seed=seed, **options)
    others = [run.flows.rate, run.length_distribution(0), run.busy_pattern, run.end_to_end.prob_served]
    others += [run.sojourns.quantile(0.9), run.sojourns.second_moment("killed"), run.end_to_end.sojourn_served]
    for estimate in [*map(run.estimate, MEASURES), *others]:
        known = ~np.isnan(estimate.mean)
        assert np.all(estimate.contains(estimate.mean) | ~known)
        assert np.all((estimate.low >= 0) | ~known)
    assert run.converged or run.notes
