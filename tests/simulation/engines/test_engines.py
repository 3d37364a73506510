"""Each engine against closed forms and Markov chains; support.assert_estimates states the error rate."""

import _thread
import threading
import tracemalloc

import numpy as np
import pytest
from chain import Chain
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import expm
from support import MEASURES, assert_estimates, large_network, random_network, slow_if_twin

import gqsim as gq
from gqsim.simulation import checks
from gqsim.simulation.engines.choice import choose_engine

EVENTS = {"markov": 1e7, "event": 4e6, "simpy": 6e4}
engines = pytest.mark.parametrize("engine", [slow_if_twin(engine) for engine in EVENTS])


def run_on(engine, net, seed, **options):
    return gq.simulate(net, EVENTS[engine] / net.compiled.transitions.total_rate, engine=engine, seed=seed, **options)


def sharpness(engine):
    return {"within": 0.3, "floor": 0.02} if engine == "simpy" else {"within": 0.04, "floor": 1e-3}


@engines
@pytest.mark.parametrize("trial", range(3))
def test_steady_state_is_the_markov_chains(engine, trial, rng, seed):
    net = random_network(rng, 2, most_load=0.6)
    run = run_on(engine, net, seed)
    for measure, value in Chain(net, cap=35).measures().items():
        assert_estimates(getattr(run, measure), value, **sharpness(engine))


@engines
def test_state_after_a_short_time_is_the_matrix_exponentials(engine, rng, seed):
    net = random_network(rng, 2)
    chain = Chain(net, cap=15)
    exact = expm(chain.generator.toarray() * 0.7)[chain.index[3, 0]]
    ends = gq.simulate(net, 0.7, initial=[3, 0], replications=1500, engine=engine, seed=seed).final_state
    for lengths, states in zip(ends.T, chain.states.T, strict=True):
        for at_most in range(4):  # eight tests at 1e-7 each
            assert stats.binomtest(int((lengths <= at_most).sum()), 1500, exact @ (states <= at_most)).pvalue > 1e-7


@engines
def test_time_averages_are_unbiased_over_a_few_events(engine, seed):
    # A lone customer stays for min(Exp(1), 2).
    run = gq.simulate(gq.Network(service=1), 2, initial=1, warmup=0, replications=2000, engine=engine, seed=seed)
    assert_estimates(run.load, (1 - np.exp(-2)) / 2)


@engines
@given(n=st.integers(1, 6), seed=st.integers(0), overload=st.sampled_from([1, 5]), horizon=st.floats(1e-3, 100))
def test_every_customer_is_accounted_for(engine, n, seed, overload, horizon):
    rng = np.random.default_rng(seed)
    net = random_network(rng, n)
    net, initial = net.replace(arrival=net.arrival * overload), rng.integers(0, 5, n)
    run = gq.simulate(net, horizon, seed=seed, initial=initial, engine=engine, warmup=0, flows=True, histogram=4)
    assert initial.sum() + run.arrivals == run.exits + run.kills + run.final_state.sum()

    flows = run.flows
    customers, inner = flows.kind == "customer", flows.source >= 0
    assert flows.count.sum() == run.events
    assert flows.count[customers & ~inner].sum() == run.arrivals
    assert flows.count[inner & (~customers | (flows.target < 0))].sum() == run.exits
    for i in range(n):
        left = (run.throughput.mean[i] + run.kill_rate.mean[i]) * horizon
        assert initial[i] + flows.count[customers & (flows.target == i)].sum() - run.final_state[i] == pytest.approx(
            left
        )
        shares = run.length_distribution(i).mean
        assert shares.sum() == pytest.approx(1)
        assert shares[1:].sum() == pytest.approx(run.load.mean[i], abs=1e-9)


@engines
def test_flows_lengths_and_busy_pattern(engine, seed):
    net = gq.example("recurrent")
    load = np.array([0.507394, 0.393370])
    run = run_on(engine, net, seed, flows=True, histogram=6, pattern=["db", "web"])
    sharp = sharpness(engine)
    assert_estimates(run.flows.between("web", "db"), load[0] * 2 * 0.4, **sharp)
    assert_estimates(run.flows.between("web", "db", signal=True), load[0] * 2 * 0.2, **sharp)
    assert_estimates(run.flows.between(None, "db", signal=True), 0.1, **sharp)
    assert_estimates(run.flows.between("db", None), load[1] * 2 * 0.4, **sharp)
    assert run.flows.between("db", "db").high == 0
    geometric = [*((1 - load[0]) * load[0] ** np.arange(6)), load[0] ** 6]
    assert_estimates(run.length_distribution("web"), geometric, **sharp)
    assert_estimates(run.busy_pattern, np.outer([1 - load[1], load[1]], [1 - load[0], load[0]]), **sharp)


@engines
def test_a_seed_fixes_the_result_and_measuring_does_not_disturb_it(engine):
    net = gq.example("recurrent")
    first = gq.simulate(net, 500, engine=engine)
    again = gq.simulate(net, 500, engine=engine, seed=first.seed, flows=True, histogram=True)
    other = gq.simulate(net, 500, engine=engine)
    assert first.to_frame().equals(again.to_frame())
    assert other.seed != first.seed
    assert not first.to_frame().equals(other.to_frame())


@pytest.mark.parametrize("engine", ["event", "simpy"])
def test_the_trace_replays_to_the_estimates(engine, rng, seed):
    run = gq.simulate(random_network(rng, 3), 200, initial=[2, 0, 1], warmup=0, trace=True, engine=engine, seed=seed)
    path = run.trace
    assert np.all(np.diff(path.time) >= 0)
    assert np.sum((path.source == -1) | (path.kind == "service")) == run.events
    for i in range(3):
        times, lengths = path.lengths(i)
        changes = [{"arrival": 1, "miss": 0}.get(kind, -1) for kind in path.kind[path.queue == i]]
        assert np.diff(lengths).tolist() == [*changes, 0]
        assert lengths[-1] == run.final_state[i]
        assert np.diff(times) @ lengths[:-1] / 200 == pytest.approx(run.mean_length.mean[i])


def test_a_trace_past_the_limit_is_refused(monkeypatch):
    with pytest.raises(gq.ModelError, match="10,000,000 steps"):
        gq.simulate(gq.example("queue"), 1e10, trace=True)
    monkeypatch.setattr(checks, "MOST_LOGGED", 5000)
    with pytest.raises(gq.ModelError, match="5,000 steps"):
        gq.simulate(gq.Network(service=1, p_plus=1), 1e12, initial=1, trace=True)


@pytest.mark.parametrize("engine", ["markov", "event"])
def test_transitions_of_every_size_keep_their_rates(engine, rng, seed):
    rates = 10 ** rng.uniform(-5, 0, 37)
    run = gq.simulate(gq.Network(arrival=rates, service=0), 1e7 / rates.sum(), engine=engine, seed=seed)
    counts = stats.poisson(rates * run.horizon)
    assert np.all((counts.ppf(1e-8) <= run.final_state) & (run.final_state <= counts.isf(1e-8)))


def test_a_large_network(rng, seed):
    net = large_network(rng, 1000)
    solution = gq.solve(net)
    for engine in ("markov", "event"):
        run = gq.simulate(net, 5e3, engine=engine, seed=seed)
        for measure in ("load", "throughput"):  # the mean of 1,000 errors has a standard deviation of 0.001
            assert getattr(run, measure).mean.mean() == pytest.approx(getattr(solution, measure).mean(), abs=0.006)


def test_uniformization_is_left_when_most_steps_would_be_null(rng):
    def uniformizes(net):
        return choose_engine("markov", checks.parse_request(net, None), 1e9).uniformized

    assert uniformizes(gq.example("recurrent"))
    assert uniformizes(gq.Network(arrival=0.01, service=1, p_plus=0.98))
    assert not uniformizes(large_network(rng, 100, service=10 ** rng.uniform(0, 4, 100)))
    assert not uniformizes(large_network(rng, 100, arrival=1e-3, negative_arrival=0))


@pytest.mark.parametrize("engine", ["markov", "event"])
def test_stiff_networks(engine, rng, seed):
    net = large_network(rng, 30, service=10 ** rng.uniform(0, 1, 30) * 10.0 ** rng.choice([0, 12], 30))
    run, solution = gq.simulate(net, 1e5, engine=engine, seed=seed), gq.solve(net)
    for measure in ("load", "throughput"):
        assert_estimates(getattr(run, measure), getattr(solution, measure), floor=0)


def test_short_services_survive_long_times(seed):
    run = gq.simulate(gq.Network(arrival=1e-9, service=1e9), 1e14, seed=seed)
    assert_estimates(run.load, 1e-18, floor=0)


def test_moving_the_clocks_origin_disturbs_nothing(seed):
    net = gq.Network(arrival=[1e-3, 0], service=[2e-3, 1e9], p_plus=[[0, 1], [0, 0]])
    run = gq.simulate(net, 1e8, engine="event", trace=True, seed=seed)
    assert_estimates(run.load, [0.5, 1e-12], floor=0)
    assert np.all(np.diff(run.trace.time) >= 0)
    assert run.trace.time[-1] > 0.99e8
    with pytest.raises(gq.ModelError, match="too coarse"):
        gq.simulate(net, 1e8, engine="simpy")


def test_an_endless_run_of_a_closed_loop_is_refused():
    with pytest.raises(gq.ModelError, match="limit"):
        gq.simulate(gq.Network(service=[1, 2], p_plus=[[0, 1], [1, 0]]), 1e30, initial=[3, 0])


@pytest.mark.parametrize("engine", ["markov", "event"])
def test_counts_go_past_32_bits(engine, seed):
    run = gq.simulate(gq.Network(arrival=1, service=1), 1e6, initial=10**14, engine=engine, seed=seed)
    assert run.final_state[0] == 10**14 + run.arrivals - run.exits
    assert run.mean_length.mean == pytest.approx(1e14)


def test_memory_does_not_grow_with_the_horizon(rng):
    def peak(horizon):
        tracemalloc.start()
        gq.simulate(net, horizon, flows=True, histogram=True)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    net = large_network(rng, 50)
    gq.simulate(net, 1)
    assert peak(1e5)[0] < 1.5 * peak(1e2)[0]  # which varies by a tenth with the warm-up that is found


@engines
def test_ctrl_c_stops_a_run_that_would_take_days(engine):
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        gq.simulate(gq.example("recurrent"), 1e14, engine=engine)


@engines
def test_networks_where_nothing_happens(engine):
    for net in (gq.Network(service=[1, 1]), gq.Network(service=[0, 0])):
        run = gq.simulate(net, engine=engine)
        assert (run.events, run.converged) == (0, True)
        assert not any(getattr(run, measure).high.any() for measure in MEASURES)


def test_a_closed_loop_keeps_its_population(seed):
    net = gq.Network(service=1, p_plus=[[0, 1], [1, 0]])
    assert_estimates(gq.simulate(net, initial={0: 3}, seed=seed).load, 3 / 4)  # all four splits are equally likely


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, r"horizon is 0.*above 0"),
        ({"horizon": np.inf}, r"horizon is inf"),
        ({"horizon": np.nan}, r"horizon is nan"),
        ({"horizon": "1e6"}, r"horizon is '1e6'"),
        ({"horizon": 1e30}, r"limit is 1e\+15"),
        ({"horizon": 10, "warmup": 10}, r"warmup is 10.*longer horizon"),
        ({"initial": [-1, 2]}, r"'web': initial is -1.*whole number"),
        ({"initial": [0, 1.5]}, r"'db': initial is 1.5"),
        ({"initial": [1]}, r"initial has length 1"),
        ({"seed": -1}, r"seed is -1"),
        ({"precision": 5}, r"precision is 5.*0.01 for 1%"),
        ({"replications": 0}, r"replications is 0"),
        ({"max_events": 10}, r"max_events is 10"),
        ({"max_events": 1000, "replications": 1000}, r"too small for 1,000 replications"),
        ({"engine": "markof"}, r"Did you mean 'markov'"),
        ({"engine": "markov", "trace": True, "horizon": 1}, r'engine="event"'),
        ({"trace": True}, r"Give a horizon"),
        ({"pattern": ["wbe"]}, r"Did you mean 'web'"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(gq.ModelError, match=message):
        gq.simulate(gq.example("recurrent"), **options)
