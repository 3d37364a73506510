"""Lone queues with classes or batches of arrivals: against the oracle, and against formulas worked out on paper."""

import numpy as np
import pytest
from customer_chain import CustomerChain
from numpy.testing import assert_allclose
from scipy import stats
from support import MEASURES

import gqsim as gq

PRIORITIES = ("priority", "priority_preemptive")


def lone(arrival, service, **rules):
    return gq.Network(names=["s"], classes=list("xyz")[: len(arrival)], arrival=[arrival], service=[service], **rules)


@pytest.mark.parametrize(
    "rules",
    [
        {"discipline": "fcfs"},
        {"discipline": "lcfs"},
        {"discipline": "random", "victim": "in_service", "negative_arrival": {"s": 0.3, ("s", "y"): 0.5}},
        {"discipline": "fcfs", "victim": "oldest", "negative_arrival": {("s", "y"): 1}, "signal_hit": "per_server"},
        {"discipline": "priority", "priority": ["y", "x"], "victim": "in_service", "negative_arrival": 0.4},
        {"discipline": "priority_preemptive", "victim": "in_service", "negative_arrival": {("s", "x"): 0.4}},
    ],
)
def test_the_oracle_agrees(rules):
    """The load is under 0.05, so that cutting the oracle off changes a wait by under 1e-4."""
    net = lone([0.03, 0.02], [2, 0.7], **rules)
    found, truth = gq.solve(net, "formula").by_class, CustomerChain(net, cap=5).by_class()
    for measure in (*MEASURES, "mean_wait"):
        assert_allclose(getattr(found, measure), truth[measure], rtol=1e-4, err_msg=measure)


@pytest.mark.parametrize(
    "rules",
    [
        {"servers": 3, "capacity": 3, "discipline": "priority_preemptive"},
        {"capacity": 1, "negative_arrival": {("s", "x"): 1, "s": 0.5}},
        {
            "capacity": 4,
            "servers": 2,
            "discipline": "ps",
            "negative_arrival": {("s", "y"): 1},
            "signal_hit": "per_server",
        },
        {"capacity": 4, "discipline": "lcfs_preemptive", "negative_arrival": 0.5, "victim": "oldest"},
        {"capacity": 4, "service": [1, 1], "servers": 2},
    ],
)
def test_finite_room(rules):
    net = lone(**{"arrival": [1, 2], "service": [2, 0.7]} | rules)
    found, chain = gq.solve(net, "formula"), CustomerChain(net)
    for measure in (*MEASURES, "mean_wait", "prob_lost"):
        assert_allclose(getattr(found.by_class, measure), chain.by_class()[measure], rtol=1e-10, err_msg=measure)
    law = np.bincount(chain.rewards["mean_length"][:, 0, 1].astype(int), chain.stationary, 6)
    assert_allclose(found.length_distribution(("s", "y"), 5), law, atol=1e-12)


def test_cobham_with_general_laws():
    laws = [gq.Deterministic(1), stats.uniform(0, 2), 0.5]
    residual = np.cumsum([0.2 * 1, 0.3 * 4 / 3, 0.1 * 8]) / 2
    stretch, means = np.array([1 * 0.8, 0.8 * 0.5, 0.5 * 0.3]), np.array([1, 1, 2])
    found = gq.solve(lone([0.2, 0.3, 0.1], laws, discipline="priority"))
    assert found.method == "formula"
    assert_allclose(found.by_class.mean_wait[0], residual[-1] / stretch)
    found = gq.solve(lone([0.2, 0.3, 0.1], laws, discipline="priority_preemptive"))
    assert_allclose(found.by_class.mean_response[0], means / [1, 0.8, 0.5] + residual / stretch)
    assert found.probability([0]) == pytest.approx(0.3)
    with pytest.raises(gq.NoProductFormError, match="only that it is empty"):
        found.length_distribution(("s", "x"))


def test_batches_keep_the_work_whatever_the_order():
    """Kleinrock's conservation law. With exponential services the work present is each length over its rate."""
    batches = {("s", "x"): {1: 0.5, 4: 0.5}, ("s", "z"): 3}
    nets = [lone([0.2, 0.3, 0.1], [2, 1, 3], arrival_batch=batches, discipline=rule) for rule in ("fcfs", *PRIORITIES)]
    work = [gq.solve(net).by_class.mean_length[0] @ [1 / 2, 1, 1 / 3] for net in nets]
    squares = 0.2 * (2.5 + 8.5) / 4 + 0.3 * 2 + 0.1 * (3 + 9) / 9
    assert_allclose(work, squares / (2 * (1 - 0.65)))


def test_batches_without_classes():
    found = gq.solve(gq.Network(arrival=0.3, arrival_batch={1: 0.5, 2: 0.5}, service=1))
    assert found.method == "formula"
    assert_allclose([found.mean_length[0], found.throughput[0]], [12 / 11, 0.45])
    # Three unit services at once are one of three units, and the members wait 0, 1 and 2 more.
    found = gq.solve(gq.Network(arrival=0.2, arrival_batch=3, service=gq.Deterministic(1)))
    assert found.mean_wait[0] == pytest.approx(0.2 * 9 / (2 * 0.4) + 1)


@pytest.mark.parametrize(("discipline", "wait"), [("priority", 1 / 0.8), ("priority_preemptive", 0.2 / 0.8)])
def test_an_overloaded_class_leaves_the_urgent_ones_exact(discipline, wait):
    found = gq.solve(lone([0.2, 2, 0.1], [1, 1, stats.pareto(1.5)], discipline=discipline))
    assert found.by_class.saturated.tolist() == [[False, True, True]]
    assert_allclose(found.by_class.mean_wait, [[wait, np.inf, np.inf]])
    assert_allclose(found.by_class.throughput, [[0.2, 0.8, 0]])
    assert_allclose(found.by_class.growth_rate, [[0, 1.2, 0.1]])
    assert not found.stable
    assert "'s' (class 'y'), 's' (class 'z')" in found.notes[0]


def test_an_overloaded_line_serves_the_classes_as_they_come():
    assert_allclose(gq.solve(lone([1, 3], [1, 3])).by_class.throughput, [[0.5, 1.5]])


def test_a_heavy_tail_reaches_urgent_classes_only_without_preemption():
    waits = [
        gq.solve(lone([0.2, 0.1], [1, stats.pareto(1.5)], discipline=rule)).by_class.mean_wait for rule in PRIORITIES
    ]
    assert_allclose(waits, [[[np.inf, np.inf]], [[0.25, np.inf]]])


def test_one_class_has_the_formulas_of_a_network_without_classes():
    rules = {"service": [gq.Deterministic(1), 2], "negative_arrival": 0.3, "batch": ["all", 1]}
    law = stats.uniform(0, 2)
    found = gq.solve(gq.Network(classes=["x", "y"], arrival={(0, "y"): 0.8, (1, "x"): law}, **rules))
    plain = gq.solve(gq.Network(arrival=[0.8, law], **rules))
    assert_allclose(found.by_class.mean_length, np.diag(plain.mean_length)[:, ::-1])
    assert_allclose(found.length_distribution((1, "x")), plain.length_distribution(1))


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ({"servers": 2}, "several servers"),
        ({"negative_arrival": 1}, 'victim "in_service"'),
        ({"negative_arrival": 1, "victim": "in_service", "batch": 2}, "remove batches"),
        ({"negative_arrival": {("s", "x"): 1}, "victim": "oldest", "discipline": "fcfs"}, "aimed at a class"),
        ({"arrival_batch": 2, "discipline": "lcfs"}, "arrive in batches"),
        ({"arrival_batch": 2, "discipline": "ps"}, 'under "ps"'),
        ({"arrival": [gq.Deterministic(9), 0.1]}, "not a Poisson stream"),
        ({"service": [1, stats.pareto(0.5)]}, "infinite"),
    ],
)
def test_refusals(rules, reason):
    with pytest.raises(gq.NoProductFormError, match=reason):
        gq.solve(lone(**{"arrival": [0.1, 0.1], "service": [1, 2], "discipline": "priority"} | rules), "formula")
