"""The uniformized kernel for classes, whether or not "auto" would choose it: against the oracle, and closed forms."""

import mmap
from pathlib import Path

import numpy as np
import pytest
from customer_chain import CustomerChain
from numpy.testing import assert_allclose
from support import PRIORITIES, assert_estimates, mix_and_chain
from test_mixes import by_place, pairs_to_compare
from test_moves import assert_mean

import gqsim as gq
from gqsim import _engine
from gqsim.simulation import checks
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines.choice import Choice, can_uniformize, choose_engine
from gqsim.simulation.engines.replication import Replication
from gqsim.simulation.timetable import Slicing

VICTIMS = {
    "fcfs": ("newest", "oldest", "in_service"),
    "ps": ("random", "in_service"),
    **dict.fromkeys(PRIORITIES, ("newest", "in_service")),
}
RULES = [(discipline, victim) for discipline, victims in VICTIMS.items() for victim in victims]


def by_labels(net, seed, initial=None):
    request = parse_request(net, initial)
    assert can_uniformize(request)
    run = Replication(Choice("markov", uniformized=True), request, np.random.SeedSequence(seed), lambda *_: None)
    assert isinstance(run.kernel, _engine.LabelKernel)
    return run


def signalled_mix(rng, classes, rules, capacity):
    """With one of `rules` for each queue, and its oracle. Each queue gets signals, from outside and from the first."""
    names = [f"q{i}" for i in range(len(rules))]
    discipline, victim = (dict(zip(names, each, strict=True)) for each in zip(*rules, strict=True))
    signals = {"negative_arrival": dict.fromkeys(names, 0.5), "p_minus": {("q0", "c0"): {names[-1]: 0.3}}}
    fixed = {"discipline": discipline, "victim": victim, "servers": 1, **signals}
    return mix_and_chain(rng, len(rules), classes, using=(), capacities=(capacity,), **fixed)


def check_against(chain, net, seed, horizon=3e5):
    run = by_labels(net, seed)
    rows, end = run.slices(Slicing.even(50, 50 + horizon, 64)), run.ending()
    for name, values, truth in pairs_to_compare(net, chain, run.request, rows):
        assert_mean(values, truth, horizon, f"{name}\n{net}")
    assert end.arrivals == end.exits + end.kills + end.losses + end.state[: len(net)].sum()


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES, ids=" ".join)
def test_each_discipline_and_victim_gives_the_oracles_sums(rule, rng, seed):
    for classes, rules, capacity in (3, [rule], 4), (2, [rule, RULES[rng.integers(len(RULES))]], 2):
        net, chain = signalled_mix(rng, classes, rules, capacity)
        check_against(chain, net, seed)


def test_a_signal_that_takes_one_who_waits_interrupts_no_service(seed):
    rates = {"arrival": np.ones((1, 3)), "service": [[5, 5, 0.2]], "negative_arrival": {0: 2}}
    net = gq.Network(names=["q"], classes=["a", "b", "c"], **rates, capacity=3, discipline="priority")
    check_against(CustomerChain(net), net, seed)


@pytest.mark.slow
@pytest.mark.parametrize("discipline", VICTIMS)
def test_a_start_with_customers_has_the_oracles_transient(discipline, rng):
    """The urgent class is the later one, so the server must choose only once all stand in line."""
    model = {"classes": ["a", "b"], "service": {(0, "a"): 0.5, (0, "b"): 2}, "negative_arrival": {0: 0.7}}
    net = gq.Network(names=["q"], **model, priority=["b", "a"], discipline=discipline, victim=VICTIMS[discipline][0])
    chain, times = CustomerChain(net, initial=[[2, 2]]), np.array([0, 0.4, 1.5])
    loads = np.zeros((1000, len(times), 3))
    lengths = np.array([by_labels(net, rng.integers(2**60), [[2, 2]]).lengths_at(times, each) for each in loads])
    for k, time in enumerate(times):
        exact = chain.by_class(chain.at(time))
        assert_mean(lengths[:, k], by_place(net, exact["mean_length"]), 1e4)
        assert_mean(loads[:, k], by_place(net, exact["load"]), 1e4)


@pytest.mark.slow
@pytest.mark.parametrize("discipline", PRIORITIES)
def test_long_lines_keep_their_order_as_they_grow_and_shrink(discipline, seed):
    """The queue is seldom empty, so served customers' entries must be dropped from its line, and signals reach deep."""
    rates = {"arrival": [[1, 1]], "service": [[0.9, 0.1]], "negative_arrival": {0: 1.25}}
    net = gq.Network(names=["q"], classes=["urgent", "other"], **rates, capacity=40, discipline=discipline)
    request = parse_request(net, None)
    general = Replication(Choice("event"), request, np.random.SeedSequence(seed), lambda *_: None)
    ours, theirs = (run.slices(Slicing.even(1e4, 1e6, 64)) for run in (by_labels(net, seed), general))
    assert_mean(ours - theirs, 0, 1e6)


@pytest.mark.slow
def test_those_who_stay_keep_their_order_when_served_entries_are_dropped(seed):
    """Urgent customers fill the line with entries many times during one stay of the others, whom signals tell apart."""
    rates = {"arrival": [[1, 0.006, 0.006]], "service": [[4, 0.003, 0.003]], "negative_arrival": {0: 0.01}}
    net = gq.Network(names=["q"], classes=["a", "b", "c"], **rates, capacity=5, discipline="priority_preemptive")
    check_against(CustomerChain(net), net, seed, horizon=1e7)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="tracemalloc does not see the kernel's memory")
@pytest.mark.parametrize("discipline", PRIORITIES)
def test_served_customers_take_no_memory_at_a_queue_that_is_never_empty(discipline, seed):
    """An entry takes a byte. The limit is a third of what those of all who were served would take."""

    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    rates = {"arrival": [[1.5, 0.01]], "service": 1}
    net = gq.Network(names=["q"], classes=["urgent", "other"], **rates, capacity=200, discipline=discipline)
    run, served = by_labels(net, seed), 2e7
    before = resident_bytes()
    run.skip_to(served)
    assert run.ending().exits > 0.99 * served
    assert resident_bytes() - before < served / 3


def test_the_most_classes_under_preemption_have_cobhams_lengths(seed):
    classes, arrival, service = [f"c{k}" for k in range(15)], np.full((1, 15), 0.05), np.linspace([2], [0.8], 15).T
    net = gq.Network(names=["q"], classes=classes, arrival=arrival, service=service, discipline="priority_preemptive")
    free = 1 - np.cumsum(arrival / service)
    sojourn = (1 / service + np.cumsum(arrival / service**2) / free) / np.append(1, free[:-1])
    run = by_labels(net, seed)
    rows = run.slices(Slicing.even(100, 2e6, 64))
    assert_mean(rows[:, run.request.totals["length_time"]][:, 1:], arrival * sojourn, 2e6)


def test_a_closed_network_keeps_its_customers_and_has_its_product_form(seed):
    net = gq.Network(
        names=["x", "y"],
        classes=["a", "b"],
        service={("x", "a"): 2, ("x", "b"): 0.7, "y": 1},
        p_plus=[[0, 1], [1, 0]],
        discipline={"x": "ps"},
        population={("x", "a"): 70, ("y", "b"): 3},
    )
    run, exact = gq.simulate(net, 1e6, seed=seed), gq.solve(net).by_class
    assert run.engine == "markov"
    assert_allclose(run.by_class.mean_length.mean.sum(0), [70, 3])
    for name in ("load", "mean_length", "throughput"):
        assert_estimates(getattr(run.by_class, name), getattr(exact, name), within=0.1)


def test_a_queue_that_grows_without_end_is_stopped(monkeypatch, seed):
    monkeypatch.setattr(checks, "MOST_CUSTOMERS", 1000)
    with pytest.raises(gq.ModelError, match="customers"):
        by_labels(gq.Network(classes=["a", "b"], arrival=np.ones((1, 2)), service=1), seed).skip_to(1e5)


def test_auto_chooses_it_where_few_steps_are_wasted_and_nothing_more_is_asked():
    def is_chosen(net, **wanted):
        return choose_engine("auto", parse_request(net, None, **wanted), 1e8).uniformized

    net = gq.Network(names=["x", "y"], classes=["a", "b"], arrival=np.full((2, 2), 0.3), service=1)
    assert is_chosen(net)
    assert not is_chosen(net.replace(service={"x": 1000}))
    assert not any(is_chosen(net, **{output: True}) for output in ("sojourn", "flows", "histogram", "trace"))
    assert not is_chosen(net.replace(servers=2))
    assert not is_chosen(net.replace(negative_arrival={("x", "a"): 0.1}))
    assert not is_chosen(gq.Network(classes=[f"c{k}" for k in range(16)], arrival=np.full((1, 16), 0.05), service=1))
