"""The Markov chain with classes and with queues as they are run, in any mix, against oracles that share no code."""

import pickle

import numpy as np
import pytest
from customer_chain import CustomerChain, TooManyStatesError
from scipy import stats
from support import OPERATIONS, SIGNALS, assert_estimates, mix_and_chain, small_mix

import gqsim as gq
from gqsim import Network, NoProductFormError
from gqsim.solver.chain import search
from gqsim.solver.chain.layout import Layout, Line

SUMS = ("load", "mean_length", "throughput", "kill_rate", "loss_rate", "abandon_rate", "blocked", "downtime")
RATIOS = ("mean_response", "mean_wait", "prob_lost", "prob_abandon")
SHAPES = [(1, 2, (3, 4)), (1, 3, (3,)), (2, 2, (1, 2)), (2, 0, (2, 3)), (3, 0, (1, 2))]
"""Queues, classes, and the capacities to choose from."""


def by_chain(net, **options):
    return gq.solve(net, "chain", **options)


def of_cells(result):
    return result.by_class if result.network.classes else result


def assert_same(ours, theirs, measures=SUMS, rtol=1e-8):
    for measure in measures:
        expected = theirs[measure] if isinstance(theirs, dict) else getattr(theirs, measure)
        np.testing.assert_allclose(getattr(ours, measure), expected, rtol, atol=1e-12, err_msg=measure)


def some_rules(rng):
    return [rule for rule in (*SIGNALS, *OPERATIONS) if rng.random() < 0.6]


def erlang(phases, mean):
    return stats.gamma(phases, scale=mean / phases)


def uneven(rate):
    return gq.PhaseType([0.8, 0.2], [[-4 * rate, 0], [0, -rate / 4]])


def with_laws(rng, net):
    """About a third of its durations have two phases."""
    cells = [(queue, name) for queue in net.names for name in net.classes] or net.names

    def some(key, places):
        rates = np.ravel(getattr(net, key)).tolist()
        return {
            place: (erlang(2, 1 / rate) if rng.random() < 0.5 else uneven(rate))
            if rate and rng.random() < 0.35
            else rate
            for place, rate in zip(places, rates, strict=True)
        }

    return net.replace(
        **{key: some(key, cells) for key in ("service", "patience")},
        **{key: some(key, net.names) for key in ("failure", "repair")},
    )


def two_classes(high, low, **options):
    return Network(names=["s"], classes=["high", "low"], arrival={("s", "high"): high, ("s", "low"): low}, **options)


def with_retries(arrival, share, **options):
    """Customers time out, in service too, and this share of them try again after a back-off."""
    model = {"servers": {"back": np.inf}, "patience": {"api": 0.3}, "abandon_in_service": {"api": True}}
    routes = {"p_abandon": {"api": {"back": share}}, "p_plus": {"back": {"api": 1}}}
    return Network(names=["api", "back"], arrival={"api": arrival}, **routes, **model | options)


class WholeOrder(Layout):
    """Keeps every customer's class, phases and place in the line, under the model's own rules."""

    def __init__(self, model, every_class):
        super().__init__(model, every_class=True)
        self.discipline, self.victim = model.discipline, model.victim

    def _lines_of(self, i):
        return [Line(i, "present", "ordered")] if self.cells[i] else []


def with_whole_order(net, monkeypatch, max_states):
    with monkeypatch.context() as patch:
        patch.setattr(search, "Layout", WholeOrder)
        return by_chain(net, max_states=max_states)


@pytest.mark.parametrize(("queues", "classes", "capacities"), SHAPES)
@pytest.mark.slow
def test_any_mix_gives_the_independent_chain(queues, classes, capacities, rng):
    for _ in range(15):
        net, oracle = mix_and_chain(rng, queues, classes, using=some_rules(rng), capacities=capacities, most_states=250)
        ours = of_cells(by_chain(net))
        assert_same(ours, oracle.by_class() if classes else oracle.measures(), (*SUMS, *RATIOS))
        fates = ours.throughput + ours.kill_rate + ours.loss_rate + ours.abandon_rate
        assert ours.positive_rate_in == pytest.approx(fates, rel=1e-9)


@pytest.mark.parametrize(("queues", "classes", "capacities"), SHAPES[:4])
@pytest.mark.slow
def test_what_a_state_leaves_out_changes_nothing(queues, classes, capacities, rng, monkeypatch):
    checked = 0
    while checked < 40:
        net = with_laws(rng, small_mix(rng, queues, classes, using=some_rules(rng), capacities=capacities))
        try:
            whole = with_whole_order(net, monkeypatch, max_states=2000)
        except NoProductFormError:
            continue
        assert_same(of_cells(by_chain(net)), of_cells(whole), (*SUMS, "mean_queued", "busy_servers"))
        checked += 1


@pytest.mark.parametrize("case", range(8))
@pytest.mark.slow
def test_phases_against_simulation(case, rng, seed):
    queues, classes, capacities = SHAPES[case % 4]
    while True:
        net = with_laws(rng, small_mix(rng, queues, classes, capacities=capacities))
        try:
            exact = of_cells(by_chain(net, max_states=5000))
            break
        except NoProductFormError:
            continue
    run = of_cells(gq.simulate(net, 2e5, seed=seed))
    for measure in ("load", "mean_length", "throughput", "downtime"):
        assert_estimates(run.estimate(measure), getattr(exact, measure), floor=3e-3)


@pytest.mark.parametrize("discipline", ["priority", "fcfs", "lcfs", "random"])
@pytest.mark.parametrize("service", [1, uneven(1)])
def test_servers_that_treat_classes_alike_forget_them(discipline, service, monkeypatch):
    patience = {("s", "high"): 0.7, ("s", "low"): 0.2}
    net = two_classes(1, 2, service=service, patience=patience, servers=3, capacity=5, discipline=discipline)
    ours, whole = by_chain(net), with_whole_order(net, monkeypatch, None)
    assert ours.states < whole.states / 3
    assert_same(ours.by_class, whole.by_class, (*SUMS, *RATIOS, "busy_servers"))
    assert ours.length_distribution(("s", "low"), 5) == pytest.approx(whole.length_distribution(("s", "low"), 5))


def test_lengths_of_queues_and_of_classes(rng):
    net, oracle = mix_and_chain(rng, 2, 2, capacities=(2,), most_states=400)
    solution, lengths, p = pickle.loads(pickle.dumps(by_chain(net))), oracle.rewards["mean_length"], oracle.stationary
    of_cell, of_queue = lengths[:, 0, 1].astype(int), lengths[:, 1].sum(1).astype(int)
    assert solution.length_distribution(("q0", "c1"), 2) == pytest.approx(np.bincount(of_cell, p, 3))
    assert solution.length_distribution("q1", 2) == pytest.approx(np.bincount(of_queue, p, 3))
    assert solution.probability({("q0", "c1"): 1, "q1": 0}) == pytest.approx(p @ ((of_cell == 1) & (of_queue == 0)))
    assert solution.busy_probability({("q0", "c1"): True}) == pytest.approx(p @ (of_cell > 0))


def test_chance_may_decide_who_is_served_first():
    # The first to be served takes the one place at q1 for good.
    net = Network(
        classes=["a", "b"],
        service={"q0": 1, "q1": 0},
        capacity=[4, 1],
        discipline="random",
        p_plus={"q0": {"q1": 1}},
        population={("q0", "a"): 1, ("q0", "b"): 3},
        names=["q0", "q1"],
    )
    assert by_chain(net).by_class.mean_length[1] == pytest.approx([1 / 4, 3 / 4])


# Queues that are cut.


def test_priorities_give_cobhams_waits():
    solution = by_chain(two_classes(0.3, 0.5, service={("s", "high"): erlang(2, 1), "s": 1.25}, discipline="priority"))
    residual = (0.3 * 1.5 + 0.5 * 2 * 0.8**2) / 2
    assert solution.by_class.mean_wait[0] == pytest.approx([residual / 0.7, residual / 0.7 / 0.3], rel=1e-9)
    assert set(solution.cut) == {"s/high", "s/low"}


@pytest.mark.parametrize("discipline", ["ps", "priority_preemptive", "priority"])
def test_lengths_beyond_the_cut_of_several_classes(discipline):
    solution = by_chain(two_classes(0.1, 0.2, service=1, discipline=discipline))
    assert solution.length_distribution("s", 90) == pytest.approx(0.7 * 0.3 ** np.arange(91), rel=1e-6, abs=0)


def test_a_large_call_centre_is_erlang_a_in_all():
    centre = {"service": 1, "servers": 200, "patience": 0.5}
    solution = by_chain(two_classes(80, 120, discipline="priority", **centre))
    lengths = np.arange(1, 600)
    weights = np.cumprod(200 / (np.minimum(lengths, 200) + 0.5 * np.maximum(lengths - 200, 0)))
    assert solution.mean_length == pytest.approx(weights @ lengths / (1 + weights.sum()), rel=1e-9)
    assert solution.states < 20_000
    # While all servers are busy, the urgent callers who wait are a birth-and-death chain of their own.
    waiting = np.arange(1, 80)
    urgent = np.cumprod(80 / (200 + 0.5 * waiting))
    all_busy = weights[199:].sum() / (1 + weights.sum())
    assert solution.by_class.mean_queued[0, 0] == pytest.approx(all_busy * (urgent @ waiting) / (1 + urgent.sum()))


def test_many_preemptive_servers_leave_the_urgent_class_to_itself():
    net = two_classes(8, 10, service=1, servers=20, patience=1, discipline="priority_preemptive")
    assert by_chain(net).by_class.mean_length[0] == pytest.approx([8, 10], rel=1e-9)  # patience is as quick as service


def test_the_cut_spares_a_class_that_circulates():
    net = Network(
        names=["cpu", "think"],
        classes=["open", "closed"],
        arrival={("cpu", "open"): 0.6},
        service=1,
        discipline="ps",
        population={("think", "closed"): 3},
        p_plus={("cpu", "closed"): {"think": 1}, ("think", "closed"): {"cpu": 1}},
    )
    assert_same(by_chain(net).by_class, gq.solve(net, "product_form").by_class)


def test_the_cut_neither_blocks_nor_overflows():
    line = Network(arrival=[0.6, 0], service=1, p_plus=[[0, 1], [0, 0]], when_full="block", p_overflow=[[0, 1], [0, 0]])
    solution = by_chain(line)
    assert solution.mean_length == pytest.approx([1.5, 1.5], rel=1e-9)
    assert not solution.blocked.any()
    assert not solution.loss_rate.any()


@pytest.mark.parametrize("case", range(3))
@pytest.mark.slow
def test_a_cut_queue_is_the_limit_of_finite_ones(case, rng):
    while True:
        net = small_mix(rng, 2, 0, capacities=(1, 2))
        net = net.replace(capacity=[np.inf, net.capacity[1]], arrival=net.arrival / 5, discipline="fcfs")
        try:
            ours = by_chain(net, max_states=800)
            oracle = CustomerChain(net, cap=ours.cut["q0"] + 5, most_states=1000)
            break
        except (NoProductFormError, TooManyStatesError):
            continue
    assert_same(ours, oracle.measures(), rtol=1e-7)


def test_closed_forms_of_queues_as_they_are_run():
    batches = Network(arrival=0.02, arrival_batch=25, service=1)
    assert by_chain(batches).mean_length == pytest.approx(0.5 * 26 / (2 * 0.5), rel=1e-9)
    retrials = Network(
        arrival=[0.8, 0],
        service=[1, 0.5],
        servers=[1, np.inf],
        capacity=[1, np.inf],
        p_overflow=[[0, 1], [0, 0]],
        p_plus=[[0, 0], [1, 0]],
    )
    assert by_chain(retrials).mean_length == pytest.approx([0.8, 0.8**2 / 0.2 * (1 + 1 / 0.5)], rel=1e-9)
    breakdowns = by_chain(Network(arrival=0.5, service=1, failure=erlang(2, 10), repair=uneven(0.5)))
    assert (breakdowns.downtime, breakdowns.load) == pytest.approx((2 / 12, 0.5), rel=1e-9)


def test_the_cut_reaches_as_far_as_a_retry_storm_could():
    def shared(arrival, retried):
        options = {"discipline": "ps", "patience": 2, "abandon_in_service": True, "p_abandon": [[retried]]}
        return Network(arrival=arrival, service=erlang(2, 1), **options)

    assert by_chain(shared(0.05, 0.9997)).cut["q0"] > 0.05 / 0.0003 / 2
    # A cut at 22 would settle. Yet beyond 75 so few finish in time that the queue grows, to over 400.
    with pytest.raises(NoProductFormError, match="retry storm could at queue 'q0'"):
        by_chain(shared(0.03, 0.99997), max_states=50_000)


@pytest.mark.parametrize(
    ("net", "queue"),
    [
        (two_classes(0.6, 0.9, service={("s", "high"): 1, ("s", "low"): 2}), "'s'"),
        (two_classes(0.6, 0.5, service=1, discipline="ps"), "'s'"),
        (
            two_classes(1.5, 0.5, service=1, discipline="priority", patience={("s", "high"): 0.1}),
            r"'s' \(class 'low'\)",
        ),
        (two_classes(0.6, 0.8, service=1, discipline="ps", negative_arrival={("s", "low"): 0.1}), "'s'"),
        (Network(arrival=0.9, service=1, failure=0.1, repair=0.5), "'q0'"),
        (Network(arrival=0.3, service=1, arrival_batch=4), "'q0'"),
        (
            Network(arrival=[0.8, 0], service=1, capacity=[np.inf, 2], when_full="block", p_plus=[[0, 1], [0, 0]]),
            "'q0'",
        ),
        (with_retries(1.1, 1, service=1), "'api'"),
        # The back-off is nearly always empty. Once it is long it keeps the server so crowded that few finish in time.
        (
            with_retries(
                0.05,
                1,
                service=[erlang(3, 1), 1],
                patience={"api": 1.5},
                discipline={"api": "ps"},
                capacity={"api": 25},
                p_overflow={"api": {"back": 1}},
            ),
            "'back'",
        ),
    ],
)
def test_an_unstable_class_or_queue_is_named_and_gets_no_length(net, queue):
    with pytest.raises(NoProductFormError, match=f"no steady state, because of queues? {queue}"):
        by_chain(net)


# Refusals.


def test_a_deadlock_is_no_steady_state():
    ring = {"service": 1, "capacity": 2, "when_full": "block", "p_plus": [[0, 0.5, 0], [0, 0, 0.5], [0, 0.5, 0]]}
    with pytest.raises(NoProductFormError, match="deadlock at queues 'q1', 'q2':"):
        gq.solve(Network(arrival=[1e-6, 0, 0], **ring))
    assert by_chain(Network(arrival=[1, 0, 0], patience=[0, 0, 0.1], **ring)).throughput.all()
    closed = Network(service=1, capacity=4, when_full="block", p_plus=[[0, 1], [1, 0]], population=[4, 3])
    assert by_chain(closed).throughput == pytest.approx([0.75, 0.75])
    with pytest.raises(NoProductFormError, match="deadlock"):
        by_chain(closed.replace(population=[4, 4]))


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (two_classes(0.3, 0.4, service={("s", "high"): 1, ("s", "low"): 2}), "at least [0-9,]+ states"),
        (two_classes(0.3, 0.4, service=1, capacity=30), "about 2,[0-9]00,000,000 states"),
        (Network(arrival=1, service=1, patience=erlang(3, 1), capacity=40), "too large"),
        (
            with_retries(0.01, 1, service=[erlang(2, 1), 1], discipline={"api": "ps"}),
            "retry storm could at queues 'api'",
        ),
        (Network(arrival=1, service=1, patience=gq.Deterministic(1), capacity=3), "patience times of queue 'q0'"),
        (Network(arrival=gq.Schedule([0, 1], [1, 2], period=2), service=3), "schedule"),
        (Network(arrival=1, service=1, capacity=3, arrival_batch=10**6), "batches of 1,000,000 at queue 'q0'"),
        (Network(arrival=[1, 0], service=1, capacity=1, arrival_batch=30, p_overflow=[[0, 0.5], [0, 0]]), "ways"),
    ],
)
def test_what_is_out_of_reach_is_refused(net, message):
    with pytest.raises(NoProductFormError, match=message) as refusal:
        by_chain(net)
    assert "simulate" in str(refusal.value)
