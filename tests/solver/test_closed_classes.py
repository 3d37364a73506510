"""Closed and mixed networks with classes: against the oracle, mean value analysis, and published figures."""

import itertools
import time

import numpy as np
import pytest
from customer_chain import CustomerChain
from numpy.testing import assert_allclose
from scipy import stats
from support import DISCIPLINES, MEASURES, VICTIMS

import gqsim as gq


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_closed(rng):
    """Classes x and y turn into each other, and z keeps to itself. Routes are few, so overtaking is often not."""
    names = ["a", "b", "c"][: pick(rng, 2, 3)]
    switching = [(queue, kind) for queue in names for kind in "xy"]
    routes, moves = {}, {}
    for cells in (switching, [(queue, "z") for queue in names]):
        ring = [cells[i] for i in rng.permutation(len(cells))[: rng.integers(1, 5)]]
        for cell, onward in zip(ring, ring[1:] + ring[:1], strict=True):
            other = pick(rng, onward, *ring)
            routes[cell] = {onward: 1} if other == onward else {onward: 0.7, other: 0.3}
            moves[cell] = {pick(rng, *ring): 1}
    starts = [next(cell for cell in routes if cell[1] in kinds) for kinds in ("xy", "z")]
    discipline = [pick(rng, "fcfs", "lcfs_preemptive", *DISCIPLINES) for _ in names]
    signals = {"negative_arrival": 0.7, "trigger_plus": moves, "signal_hit": "per_server"}
    return gq.Network(
        names=names,
        classes=["x", "y", "z"],
        population=dict(zip(starts, pick(rng, (2, 1), (1, 2), (2, 2)), strict=True)),
        p_plus=routes,
        service=[rng.uniform(0.5, 2, 3 if rule in ("ps", "lcfs_preemptive") else None) for rule in discipline],
        discipline=discipline,
        servers=[pick(rng, 1, 1, 1, 2, "inf") for _ in names],
        victim=[pick(rng, "random", *VICTIMS) for _ in names],
        **pick(rng, {}, signals),
    )


def covered(draw):
    while True:
        try:
            return gq.solve(draw(), "product_form")
        except gq.NoProductFormError:
            continue


def assert_the_oracle_agrees(found, rng, cap=np.inf, rtol=1e-9):
    """At a `cap` the oracle loses closed customers too, so it is read once it has settled, and before it drains."""
    net = found.network
    chain = CustomerChain(net, cap)
    settled = chain.stationary if cap == np.inf else chain.at(40)
    truth, lengths = chain.by_class(settled), chain.rewards["mean_length"].astype(int)
    for measure in (*MEASURES, "mean_wait"):
        assert_allclose(getattr(found.by_class, measure), truth[measure], rtol, rtol / 100, err_msg=measure)
    of_place = {i: lengths[:, i].sum(1) for i in range(len(net))}
    of_place |= {cell: lengths[:, cell[0], cell[1]] for cell in np.ndindex(lengths.shape[1:])}
    places = list(of_place)
    for _ in range(4):
        chosen, state = [places[i] for i in rng.permutation(len(places))[:4]], rng.integers(len(lengths))
        asked = {place: of_place[place][state] for place in chosen}
        equal = np.all([of_place[place] == length for place, length in asked.items()], 0)
        alike = np.all([(of_place[place] > 0) == (length > 0) for place, length in asked.items()], 0)
        pattern = {place: length > 0 for place, length in asked.items()}
        assert found.probability(asked) == pytest.approx(settled @ equal, abs=rtol)
        assert found.busy_probability(pattern) == pytest.approx(settled @ alike, abs=rtol)
        law = np.bincount(of_place[chosen[0]], settled, 6)[:6]
        assert_allclose(found.length_distribution(chosen[0], 5), law, atol=rtol)


@pytest.mark.parametrize("case", range(16))
def test_random_closed_networks(case, rng):
    assert_the_oracle_agrees(covered(lambda: random_closed(rng)), rng)


@pytest.mark.parametrize("servers", [1, 2, "inf"])
def test_a_closed_class_beside_an_open_one_that_meets_signals(servers, rng):
    net = gq.Network(
        names=["cpu", "think"],
        classes=["web", "user"],
        arrival={("cpu", "web"): 0.1},
        population={("think", "user"): 2},
        service=[[3, 1], [1, 0.5]],
        servers={"cpu": servers},
        discipline="ps",
        victim="random",
        signal_hit="per_server",
        negative_arrival={"cpu": 0.5, ("cpu", "web"): 1},
        p_plus={("cpu", "user"): {"think": 1}, ("think", "user"): {"cpu": 1}},
        p_minus={("cpu", "web"): {"cpu": 0.5}},
        trigger_plus={("cpu", "user"): {"think": 1}},
    )
    assert_the_oracle_agrees(gq.solve(net, "product_form"), rng, cap=7, rtol=1e-4)


@pytest.mark.parametrize("discipline", ["fcfs", "lcfs_preemptive"])
def test_classes_that_cannot_overtake_are_refused(discipline):
    ring = gq.Network(
        classes=["x", "y"], service=[1, 2], p_plus=[[0, 1], [1, 0]], population=[[2, 2], [0, 0]], discipline=discipline
    )
    with pytest.raises(gq.NoProductFormError, match="unable to overtake"):
        gq.solve(ring, "product_form")


def central_server(population, **rules):
    n = len(rules["service"])
    routes = np.zeros((n, n))
    routes[0, 1:], routes[1:, 0] = 1 / (n - 1), 1
    starts = np.outer(np.arange(n) == 0, population)
    return gq.Network(classes=list("xyzw")[: len(population)], population=starts, p_plus=routes, **rules)


def test_classes_overtake_through_either_of_two_disks(rng):
    assert_the_oracle_agrees(gq.solve(central_server([2, 1, 1], service=[3, 1, 2]), "product_form"), rng)


def test_a_class_without_customers_is_absent_but_a_network_without_any_is_refused():
    found = gq.solve(central_server([3, 0], service=[3, 1, 2]))
    assert_allclose(found.by_class.mean_length.sum(0), [3, 0])
    with pytest.raises(gq.NoProductFormError, match="Give a population"):
        gq.solve(central_server([0, 0], service=[3, 1, 2]))


def test_mean_value_analysis_agrees(rng):
    population, service = (12, 7, 9), rng.uniform(0.1, 10, (5, 3))
    demand = np.array([1, 0.25, 0.25, 0.25, 0.25])[:, None] / service
    lengths = {}
    for present in itertools.product(*(range(count + 1) for count in population)):
        seen = [
            lengths[(*present[:k], n - 1, *present[k + 1 :])].sum(1) if n else np.zeros(5)
            for k, n in enumerate(present)
        ]
        stay = demand * (1 + np.transpose(seen))
        lengths[present] = stay * present / stay.sum(0)
    found = gq.solve(central_server(population, service=service, discipline="ps"))
    assert_allclose(found.by_class.mean_length, lengths[population], rtol=1e-11)


@pytest.mark.parametrize("population", [(50, 50, 50), (3000, 40), (100_000,)])
def test_alike_classes_add_up_at_large_populations(population):
    rules = {"service": [0.01, 1e-3, 2, 0.3, 1e6], "servers": ["inf", 30, 1, 4, 2]}
    net = central_server(population, **rules)
    routes = [[0, 0.25, 0.25, 0.25, 0.25], *[[1, 0, 0, 0, 0]] * 4]
    pooled = gq.solve(gq.Network(p_plus=routes, population=[sum(population), 0, 0, 0, 0], **rules))
    found, share = gq.solve(net), np.divide(population, sum(population))
    for measure in ("mean_length", "mean_queued", "throughput"):
        assert_allclose(getattr(found.by_class, measure), np.outer(getattr(pooled, measure), share), rtol=1e-9)


@pytest.mark.parametrize("case", range(6))
def test_rates_far_apart_keep_the_population(case, rng):
    population = pick(rng, (600, 300), (40, 2, 60), (1, 5000))
    service = 10 ** rng.uniform(-8, 8, (4, len(population)))
    servers = [pick(rng, 1, 1, 3, "inf") for _ in range(4)]
    found = gq.solve(central_server(population, service=service, servers=servers, discipline="ps"))
    assert_allclose(found.by_class.mean_length.sum(0), population, rtol=1e-9)
    assert (found.load <= 1 + 1e-9).all()


@pytest.mark.parametrize("population", [(400, 400, 400), (10**6,) * 4, (10**9,)])
def test_too_large_a_sum_is_refused_at_once(population):
    started = time.process_time()
    with pytest.raises(gq.NoProductFormError, match="too large to sum"):
        gq.solve(central_server(population, service=[1, 2, 3], discipline="ps"), "product_form")
    assert time.process_time() - started < 2


def test_bolch_two_servers_a_shared_one_and_a_delay():
    """Bolch, Greiner, de Meer and Trivedi, Queueing Networks and Markov Chains, page 337."""
    net = gq.Network(
        classes=["a", "b"],
        service=[[5, 5], [2.5, 1 / 0.6], [1, 0.5]],
        servers=[2, 1, "inf"],
        discipline={"q1": "ps"},
        population=[[2, 1], [0, 0], [0, 0]],
        p_plus={(0, "a"): {1: 0.6, 2: 0.4}, (0, "b"): {1: 0.3, 2: 0.7}, 1: {0: 1}, 2: {0: 1}},
    )
    found = gq.solve(net, "product_form").by_class
    assert_allclose(found.mean_length, [[0.428, 0.108], [0.726, 0.158], [0.845, 0.734]], rtol=0.01)
    assert_allclose(found.throughput[0], [2.113, 0.524], rtol=0.01)


def test_bolch_two_open_and_two_closed_classes():
    """The same book's example 8.6."""
    net = gq.Network(
        classes=["o1", "o2", "c1", "c2"],
        arrival=[[0.5, 0.25, 0, 0], [0] * 4],
        population=[[0, 0, 1, 1], [0] * 4],
        service=1 / np.array([[0.4, 0.8, 0.3, 0.5], [0.6, 1.6, 0.5, 0.8]]),
        discipline="ps",
        p_plus={(0, 0): {1: 0.5}, (0, 1): {1: 0.6}, (0, 2): {0: 0.5, 1: 0.5}, (0, 3): {0: 0.6, 1: 0.4}, 1: {0: 1}},
    )
    expected = [[8.822, 11.028, 0.582, 0.624], [5.383, 10.766, 0.418, 0.376]]
    assert_allclose(gq.solve(net, "product_form").by_class.mean_length, expected, rtol=0.004)


def test_schwetman_users_at_a_processor_and_four_disks():
    """Schwetman, technical report CSD-TR-330, figure 6."""
    disks = ["d1", "d2", "d3", "d4"]
    returns = {"a": {"think": 0.9, "cpu": 0.1}, "b": {"think": 0.05, "cpu": 0.95}}
    net = gq.Network(
        names=["think", "cpu", *disks],
        classes=["a", "b"],
        service=[[0.2, 0.1], [100, 10], *[[1 / 0.035] * 2] * 4],
        servers={"think": "inf"},
        discipline={"cpu": "ps"},
        population={("think", "a"): 40, ("think", "b"): 4},
        p_plus={"think": {"cpu": 1}, "cpu": dict.fromkeys(disks, 0.25)}
        | {(disk, kind): row for disk in disks for kind, row in returns.items()},
    )
    expected = [[39.457941, 2.772704], [0.192262, 1.008198], [0.087449, 0.054775]]
    assert_allclose(gq.solve(net).by_class.mean_length[:3], expected, rtol=3e-5)


def test_only_the_mean_of_a_law_matters_at_symmetric_queues():
    net = gq.Network(
        classes=["a", "b"],
        service=[[stats.gamma(2, scale=1 / 3), gq.Mixture([3, 10], [0.5, 0.5])], [1, 1]],
        servers=["inf", 1],
        discipline={"q1": "lcfs_preemptive"},
        population=[[2, 2], [0, 0]],
        p_plus=[[0, 1], [1, 0]],
    )
    expected = [[0.308605430321547, 0.1162477715536], [1.69139456967845, 1.8837522284464]]
    assert_allclose(gq.solve(net, "product_form").by_class.mean_length, expected, rtol=1e-9)
