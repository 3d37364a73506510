"""A deadlock ends a run, and a network that can deadlock has no steady state."""

import pickle

import numpy as np
import pytest
from customer_chain import CustomerChain, TooManyStatesError
from scipy import stats
from support import assert_estimates, slow_if_twin, small_mix

import gqsim as gq
from gqsim.measures import MEASURES
from gqsim.simulation.statistics.deadlock_risk import queues_at_risk

SWAP = [[0, 1], [1, 0]]
ENGINES = [slow_if_twin(engine) for engine in ("event", "simpy")]

# Each customer is blocked when its service ends, and the later of the two closes the knot.
FULL_PAIR = gq.Network(service=[1, 2], p_plus=SWAP, capacity=1, when_full="block", population=1, names=["a", "b"])
OPEN_PAIR = gq.Network(arrival=[0.5, 0], service=1, p_plus=[[0, 1], [0.5, 0]], capacity=2, when_full="block")


def ring(population, capacity=2, **more):
    p_plus = np.roll(np.eye(3), 1, axis=1)
    return gq.Network(service=1, p_plus=p_plus, capacity=capacity, when_full="block", population=population, **more)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("options", [{}, {"horizon": 50}, {"horizon": 50, "warmup": 10}])
def test_a_deadlock_ends_the_run_at_its_time(engine, options):
    net = FULL_PAIR.replace(service=[gq.Deterministic(3), gq.Deterministic(2)])
    run = gq.simulate(net, engine=engine, **options)
    assert (run.deadlock.time, run.deadlock.queues, run.horizon) == (3, ("a", "b"), 3)
    assert (run.events, run.final_state.tolist()) == (2, [1, 1])
    assert not run.converged
    assert not run.settled.any()
    assert "Deadlock at time 3: queues 'a', 'b' are full" in str(run)


@pytest.mark.parametrize("classes", [None, ["x", "y"]])
def test_a_deadlocked_run_has_its_path_and_no_estimates(classes):
    net = OPEN_PAIR
    if classes:
        routes = {"q0": {"q1": 1}, "q1": {"q0": 0.5}}
        net = gq.Network(
            names=["q0", "q1"],
            classes=classes,
            arrival={("q0", "x"): 0.3, ("q0", "y"): 0.2},
            service=1,
            p_plus=routes,
            capacity=2,
            when_full="block",
        )
    everything = dict.fromkeys(("trace", "records", "sojourn", "flows", "histogram", "pattern"), True)
    run = pickle.loads(pickle.dumps(gq.simulate(net, 1e5, **everything)))
    assert run.deadlock.time == run.horizon == run.trace.time[-1]
    assert run.arrivals == run.exits + run.losses + 4
    assert (run.records.fate == "present").sum() == run.final_state.sum() == 4
    others = [run.growth_rate, run.length_distribution(0), run.busy_pattern, run.sojourns.quantile(0.5)]
    if classes:
        others += map(run.by_class.estimate, MEASURES)
    for estimate in [*map(run.estimate, MEASURES), *others, run.end_to_end.prob_served]:
        assert np.isnan([estimate.mean, estimate.low, estimate.high]).all()
    assert gq.compare(run, {"load": 0.5}).outcome != "agrees"


@pytest.mark.slow
def test_replications_tell_how_many_deadlocked_and_when():
    def chance_by(time):
        return -np.expm1(-time) * -np.expm1(-2 * time)

    every = gq.simulate(FULL_PAIR, replications=300)
    assert every.deadlock.count == 300
    assert stats.kstest(every.deadlock.times, chance_by).pvalue > 1e-6
    some = gq.simulate(FULL_PAIR, 1, replications=300)
    assert stats.binomtest(some.deadlock.count, 300, chance_by(1)).pvalue > 1e-6
    assert f"Deadlock in {some.deadlock.count} of 300 replications" in some.notes[0]
    assert some.horizon == 1
    assert np.isnan(some.load.mean).all()


def test_a_sweep_keeps_the_variants_that_do_not_deadlock():
    found = gq.sweep({"block": OPEN_PAIR, "lose": OPEN_PAIR.replace(when_full="lose")}, 1e5)
    assert [run.deadlock is None for run in found] == [False, True]
    assert_estimates(found.load[1], gq.solve(found[1].network).load)
    assert np.isnan(found.load.mean[0]).all()
    assert np.isnan(found.difference("mean_wait", "lose").mean[0]).all()
    assert "Variant 'block': Deadlock" in str(found)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_transient_carries_on_through_a_deadlock(engine):
    found = gq.transient(OPEN_PAIR.replace(arrival=[5, 0]), [1000], replications=3, engine=engine)
    assert found.mean_length.mean.tolist() == [[2, 2]]


def test_a_deadlock_that_is_only_a_matter_of_time_is_no_steady_state():
    run = gq.simulate(OPEN_PAIR.replace(arrival=[0.1, 0], capacity=40), precision=0.1)
    assert run.deadlock is None
    assert not run.converged
    assert "can fill up and deadlock" in run.notes[-1]


@pytest.mark.parametrize(
    "net",
    [ring([2, 2, 1]), OPEN_PAIR.replace(patience=[0, 1]), OPEN_PAIR.replace(negative_arrival=[0.5, 0])],
    ids=["too few customers", "patience", "signals"],
)
def test_a_cycle_that_cannot_deadlock_converges(net):
    run, exact = gq.simulate(net), CustomerChain(net).measures()
    assert run.converged
    assert run.events < 2e7
    for measure in ("load", "mean_length", "blocked", "mean_wait"):
        assert_estimates(run.estimate(measure), exact[measure])


def test_the_smallest_cycle_decides_whether_a_population_can_deadlock():
    net = ring([2, 2, 1])
    assert not queues_at_risk(net.compiled, net.population).any()
    with_a_short_cut = net.replace(p_plus=[[0, 1, 0], [0, 0, 1], [0.5, 0.5, 0]])
    assert queues_at_risk(with_a_short_cut.compiled, net.population).any()
    assert not queues_at_risk(with_a_short_cut.compiled, np.array([1, 1, 1])).any()


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 2])
def test_every_deadlock_that_the_chain_can_reach_is_foreseen(rng, classes):
    verdicts = []
    while len(verdicts) < 10:
        net = small_mix(rng, 2, classes, when_full="block", capacities=(1, 2))
        try:
            chain = CustomerChain(net, most_states=300)
        except TooManyStatesError:
            continue
        verdicts.append((chain.can_deadlock, queues_at_risk(net.compiled, net.compiled.population).any()))
    assert (True, False) not in verdicts


def watched_pair(other=None, **watcher):
    """A pair that deadlocks unless signals keep coming from a third queue, which has these keywords."""
    queues = {
        "a": {"arrival": 0.5, "service": 1, "capacity": 2, "when_full": "block", "p_plus": {"b": 1}},
        "b": {"service": 1, "capacity": 2, "when_full": "block", "p_plus": {"a": 0.5}},
        "watcher": {"arrival": 1, "service": 1} | watcher,
    }
    return gq.Network.from_dict({"format": 1, "queue": queues | ({"other": other} if other else {})})


ON_A_HIT = {"trigger_minus": {"b": 1}}
HIT_FROM_OUTSIDE = {"negative_arrival": 1} | ON_A_HIT
HIT_BY_ITSELF = {"p_minus": {"watcher": 1}} | ON_A_HIT
NEVER_A_VICTIM = {
    "all are in service": watched_pair(capacity=1, protect_service=True, **HIT_FROM_OUTSIDE),
    "all share the server": watched_pair(capacity=3, discipline="ps", protect_service=True, **HIT_FROM_OUTSIDE),
}
SIGNALS_THAT_STOP = NEVER_A_VICTIM | {
    "the only victim is blocked": OPEN_PAIR.replace(
        capacity=[1, 2], negative_arrival=[0.5, 0], trigger_minus=[[0, 1], [0, 0]]
    ),
    "the only victim has just left": watched_pair(capacity=1, **HIT_BY_ITSELF),
    "the last victim has just started service": watched_pair(capacity=2, protect_service=True, **HIT_BY_ITSELF),
    "the sender waits for a queue that never serves": watched_pair(
        {"service": 0, "capacity": 1, "when_full": "block"}, capacity=1, p_minus={"b": 0.5}, p_plus={"other": 0.5}
    ),
    "nobody overflows to the sender": gq.Network(
        arrival=[0.5, 0, 0, 1, 0],
        service=1,
        p_plus={"q0": {"q1": 1}, "q1": {"q0": 0.5}, "q3": {"q4": 1}},
        p_overflow={"q4": {"q2": 1}},
        p_minus={"q2": {"q1": 1}},
        capacity=[2, 2, 1, 1, 1],
        when_full="block",
        names=["q0", "q1", "q2", "q3", "q4"],
    ),
}


@pytest.mark.parametrize("case", SIGNALS_THAT_STOP)
def test_signals_that_stop_or_never_come_are_no_way_out(case):
    net = SIGNALS_THAT_STOP[case]
    assert CustomerChain(net).can_deadlock
    run = gq.simulate(net, 1e4)
    assert run.can_deadlock
    assert not run.converged


@pytest.mark.parametrize("case", NEVER_A_VICTIM)
def test_a_run_does_not_wait_for_a_trigger_that_has_no_victim(case):
    assert gq.simulate(NEVER_A_VICTIM[case], 1e6).deadlock.queues == ("a", "b")


@pytest.mark.parametrize("watcher", [HIT_FROM_OUTSIDE, HIT_BY_ITSELF])
@pytest.mark.parametrize("room", [{"capacity": 2}, {"capacity": 3, "protect_service": True}])
def test_a_trigger_that_is_sure_of_victims_is_a_way_out(watcher, room):
    net = watched_pair(**watcher, **room)
    run = gq.simulate(net, 1e5)
    assert not run.can_deadlock
    assert_estimates(run.mean_length, CustomerChain(net).measures()["mean_length"], within=0.3)


def test_a_run_ends_when_all_are_held_up_by_a_queue_that_never_serves():
    net = gq.Network(service=[1, 0], p_plus=[[0, 1], [0, 0]], capacity=[5, 1], when_full="block", population=[3, 0])
    assert gq.simulate(net).final_state.tolist() == [2, 1]


def test_a_deadlock_is_not_called_stable_and_its_refusal_does_not_advise_a_simulation():
    pair = gq.Network(service=1, p_plus=[[0, 1], [1, 0]], capacity=1, when_full="block", population=1)
    assert not gq.simulate(pair).stable
    with pytest.raises(gq.NoProductFormError, match=r'can reach a deadlock.*when_full="lose"\.$'):
        gq.solve(pair)
