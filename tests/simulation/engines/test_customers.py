"""General laws, disciplines and victims, customer by customer."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cases import BY_FATE, WASTEFUL
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import DISCIPLINES, VICTIMS, assert_estimates, most_failures

import gqsim as gq
from gqsim import Deterministic, Trace
from gqsim.simulation import checks
from gqsim.simulation.engines import replication

engines = pytest.mark.parametrize("engine", ["event", "simpy"])
G_QUEUE = gq.Network(arrival=1, negative_arrival=0.5, service=1)


def visits(engine, horizon=20, initial=None, **model):
    return gq.simulate(gq.Network(**model), horizon, initial=initial, engine=engine, records=True).records


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_FATE)
@pytest.mark.parametrize(
    "options", [{"horizon": 2e6}, {"horizon": 1e5, "replications": 16}], ids=["long", "replicated"]
)
def test_closed_forms_by_fate(name, options, seed):
    model, expected = BY_FATE[name]
    run = gq.simulate(gq.Network(**model), sojourn=True, seed=seed, **options)
    others = {"prob_busy": run.load, "second_moment_sojourn_served": run.sojourns.second_moment("served")}
    for key, value in expected.items():
        assert_estimates(others[key] if key in others else getattr(run, key), value, within=0.08)


def test_immune_service_and_the_other_known_rules(seed):
    def run(**rules):
        return gq.simulate(G_QUEUE.replace(**rules), 2e6, sojourn=True, seed=seed)

    assert_estimates(run(protect_service=True).mean_length, 2.25, within=0.02)
    assert_estimates(run(discipline="lcfs_preemptive").sojourns.second_moment(), 24, within=0.1)
    assert_estimates(run(negative_arrival=0.3, service=stats.gamma(2, scale=0.4)).sojourn_served, 1.843530, within=0.02)
    assert_estimates(run().miss_rate, 0.5 / 3, within=0.02)


def test_catastrophes_with_gamma_service(seed):
    def transform(s):
        return (1 + 0.6 * s) ** -2

    empty = 0.5 / optimize.brentq(lambda s: 0.5 + 1 - transform(s) - s, 0.5, 2)
    served = 0.5 * (1 - empty) * transform(0.5) / (1 - transform(0.5))
    run = gq.simulate(G_QUEUE.replace(service=stats.gamma(2, scale=0.6), batch="all"), 1e6, sojourn=True, seed=seed)
    for estimate, truth in ((run.load, 1 - empty), (run.prob_served, served), (run.mean_length, (1 - served) / 0.5)):
        assert_estimates(estimate, truth, within=0.01)


def test_general_arrivals_and_erlangs_loss_formula(seed):
    root = optimize.brentq(lambda s: np.exp(-1.5 * (1 - s)) - s, 0, 0.99)  # D/M/1
    run = gq.simulate(gq.Network(arrival=Deterministic(1), service=1.5), 1e6, seed=seed)
    assert_estimates(run.mean_length, (1 / 1.5) / (1 - root), within=0.02)
    lognormal = stats.lognorm(1, scale=np.exp(-0.5))
    run = gq.simulate(gq.Network(arrival=2, service=lognormal, servers=3, capacity=3), 5e5, seed=seed)
    assert_estimates(run.loss_rate, 2 * stats.poisson.pmf(3, 2) / stats.poisson.cdf(3, 2), within=0.02)


def test_stability_depends_on_the_victim(seed):
    net = gq.Network(**WASTEFUL[0])
    run = gq.simulate(net, 1e6, sojourn=True, seed=seed)
    assert run.growing.all()
    assert np.isnan(run.sojourn_served.mean).all()
    assert_estimates(run.growth_rate, WASTEFUL[1]["growth_rate"], within=0.1)
    assert not gq.simulate(net, seed=seed).stable
    assert gq.simulate(net.replace(victim="newest"), 1e6, seed=seed).stable


def test_quantiles_per_queue_and_end_to_end(seed):
    run = gq.simulate(gq.tandem(1, [2, 2], 1), 1e6, sojourn=True, seed=seed)
    for q in (0.1, 0.5, 0.99):
        assert_estimates(run.sojourns.quantile(q), stats.expon.ppf(q), within=0.07)
        assert_estimates(run.end_to_end.quantile(q), stats.gamma.ppf(q, 2), within=0.07)
    assert run.end_to_end.prob_served.mean == 1
    assert np.isnan(run.sojourns.quantile(0.5, "killed").mean).all()
    fixed = gq.simulate(gq.Network(arrival=1, service=Deterministic(5.3), servers=np.inf), 1e3, sojourn=True)
    assert fixed.sojourns.quantile(0.9).contains(5.3)
    assert len(run.sojourns.to_frame()) == 2
    assert "end to end" in str(run.end_to_end)


@pytest.mark.slow
def test_sojourn_intervals_cover(seed):
    runs = [gq.simulate(G_QUEUE.replace(victim="oldest"), 2e4, sojourn=True, seed=seed + k) for k in range(300)]
    for read, truth in (
        (lambda run: run.prob_served, 2 / 3),
        (lambda run: run.sojourn_killed, 2),
        (lambda run: run.sojourns.quantile(0.9), 2 * np.log(10)),
    ):
        estimates = [read(run) for run in runs]
        assert sum(not estimate.contains(truth) for estimate in estimates) <= most_failures(300, 0.06)
        assert 0.7 < np.mean([e.stderr for e in estimates]) / np.std([e.mean for e in estimates]) < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("discipline", "victim"), [("random", "random"), ("lcfs", "in_service"), ("random", "oldest"), ("ps", "in_service")]
)
def test_random_choices_match_the_twins(discipline, victim, seed):
    net = gq.Network(arrival=2.4, negative_arrival=0.5, service=stats.uniform(0, 2), servers=2, capacity=8, batch=2)
    net = net.replace(discipline=discipline, victim=victim)
    fast, twin = (
        gq.simulate(net, time, sojourn=True, engine=e, seed=seed) for e, time in (("event", 1e6), ("simpy", 1e4))
    )
    for read in (lambda run: run.sojourn_killed, lambda run: run.sojourns.second_moment(), lambda run: run.prob_served):
        assert_estimates(read(twin), read(fast).mean, within=0.4)


@pytest.mark.slow
@pytest.mark.parametrize(("discipline", "victim"), list(itertools.product(DISCIPLINES[:4], VICTIMS[:2])))
@given(seed=st.integers(0), servers=st.integers(1, 3), protect=st.booleans(), batch=st.sampled_from([1, 2, "all"]))
def test_engine_and_twin_agree_visit_for_visit_when_nothing_is_random(
    discipline, victim, seed, servers, protect, batch
):
    rng = np.random.default_rng(seed)

    def trace(mean):  # whole numbers make ties, which sharing's fractions would break by rounding
        return Trace(rng.uniform(0, 2 * mean, 300) if discipline == "ps" else rng.integers(0, 2 * mean + 1, 300))

    model = {
        "arrival": [trace(1), trace(3), 0],
        "negative_arrival": [trace(5), trace(4), trace(6)],
        "service": [trace(servers), trace(servers), trace(2)],
        "p_plus": {0: {1: 1}},
        "p_minus": {2: {0: 1}},
        "trigger_plus": {1: {2: 1}},
        "servers": servers,
        "capacity": 6,
    } | {"discipline": discipline, "victim": victim, "protect_service": protect, "batch": batch}
    frames = (visits(engine, 40, [4, 0, 1], **model).to_frame() for engine in ("event", "simpy"))
    pd.testing.assert_frame_equal(*(frame.sort_values(["customer", "queue"], ignore_index=True) for frame in frames))


@engines
def test_a_killed_customers_completion_does_not_fire_later(engine):
    found = visits(engine, arrival=Trace([0, 3]), negative_arrival=Trace([2]), service=Deterministic(5))
    assert (found.fate.tolist(), found.end.tolist(), found.service.tolist()) == (["killed", "served"], [2, 8], [2, 5])


@engines
def test_a_catastrophe_frees_each_server_once(engine):
    model = {"arrival": Trace([0, 0, 0, 2, 0, 0, 0]), "negative_arrival": Trace([1]), "service": Deterministic(5)}
    found = visits(engine, servers=3, batch="all", **model)
    assert found.end.tolist() == [1, 1, 1, 7, 7, 7, 12]


@engines
@pytest.mark.parametrize("discipline", DISCIPLINES)
def test_no_visit_gets_more_service_than_its_stay(engine, discipline):
    found = visits(engine, 300, arrival=0.1, service=stats.gamma(2, scale=0.25), p_plus=0.9, discipline=discipline)
    served = found.fate == "served"
    assert np.all(found.service[served] <= (found.end - found.arrival)[served])
    assert len(found) > len(set(found.customer))


@engines
def test_a_customer_still_in_service_is_reported_as_present(engine):
    found = visits(engine, 10, arrival=Trace([0, 1]), service=Deterministic(11))
    assert (found.fate.tolist(), found.service.tolist()) == (["present"] * 2, [10, 0])
    assert_allclose([found.start, found.end], [[0, np.nan], [np.nan] * 2])


@engines
def test_at_one_time_completions_come_first_then_customers_then_signals(engine):
    found = visits(engine, arrival=Trace([0, 5]), negative_arrival=Trace([5]), service=Deterministic(5), capacity=1)
    assert (found.fate.tolist(), found.end.tolist()) == (["served", "killed"], [5, 5])


@engines
def test_when_a_trace_runs_out(engine):
    with pytest.raises(gq.ModelError, match=r"'q0'.*ran out.*repeat=True"):
        visits(engine, arrival=Deterministic(1), service=Trace([0.5]))
    assert visits(engine, 4, arrival=Trace([1, 1, 1]), service=Trace([0.5, 0.25], repeat=True)).end.tolist() == [
        1.5,
        2.25,
        3.5,
    ]
    with pytest.raises(gq.ModelError, match="Give a horizon"):
        gq.simulate(gq.Network(arrival=Trace([1]), service=1), engine=engine)


@pytest.mark.slow
@pytest.mark.parametrize(("discipline", "victim"), list(itertools.product(DISCIPLINES, VICTIMS)))
def test_a_backlog_of_a_million_under_every_rule(discipline, victim, seed):
    """Any step that walked the line would make this take hours."""
    net = G_QUEUE.replace(arrival=10, discipline=discipline, victim=victim, servers=2)
    run = gq.simulate(net, 1.5e5, sojourn=True, seed=seed)
    assert_estimates(run.growth_rate, 7.5)


def test_long_times_do_not_disturb_customers(seed):
    net = gq.Network(
        arrival=[1e-3, 0], service=[Deterministic(500), 1e9], p_plus=[[0, 1], [0, 0]], discipline=["ps", "fcfs"]
    )
    run = gq.simulate(net, 1e8, sojourn=True, records=True, seed=seed)
    assert_estimates(run.sojourn_served, [1000, 1e-9], floor=0)
    assert_allclose(run.records.service[(run.records.queue == 0) & (run.records.fate == "served")], 500, rtol=1e-6)


def test_limits_end_a_run_with_an_explanation(monkeypatch):
    monkeypatch.setattr(checks, "MOST_CUSTOMERS", 1000)
    monkeypatch.setattr(replication, "MOST_AT_ONE_TIME", 10**5)
    for options in ({"horizon": 1e4}, {"horizon": 1, "initial": 2000}):
        with pytest.raises(gq.ModelError, match=r"'q0': it holds .* followed one by one"):
            gq.simulate(G_QUEUE.replace(arrival=5), sojourn=True, **options)
    with pytest.raises(gq.ModelError, match="clock has stood"):
        gq.simulate(gq.Network(arrival=1, service=stats.bernoulli(1e-15), p_plus=1), 100)
    with pytest.raises(gq.ModelError, match=r"markov engine does not support the service times of queue 'q0'"):
        gq.simulate(G_QUEUE.replace(service=Deterministic(1)), engine="markov")
    with pytest.raises(gq.ModelError, match="sojourn=True"):
        _ = gq.simulate(G_QUEUE, 1).sojourn_served


def test_a_recording_counts_whole_and_its_end_is_noted():
    run = gq.simulate(gq.Network(arrival=Trace(np.ones(1000)), service=Deterministic(0.5)), 2000)
    assert run.load.mean == pytest.approx([0.25])
    assert not run.converged
    assert run.notes == ["A trace of arrivals ran out at time 1000. The averages include the time after it."]


def test_infinite_variance_gives_no_finite_mean_length_unless_the_server_is_shared(seed):
    net = gq.Network(arrival=0.5, service=stats.pareto(1.9, scale=0.2))
    run = gq.simulate(net, 1e5, sojourn=True, seed=seed)
    assert np.isinf(run.mean_length.mean).all()
    assert np.isinf(run.sojourn_served.mean).all()
    assert "so heavy a tail" in str(run)
    assert np.isfinite(gq.simulate(net.replace(discipline="ps"), 1e5, seed=seed).mean_length.mean).all()
