"""Formulas for lone queues."""

import math
import pickle
from functools import cache

import numpy as np
import pytest
from cases import BY_FATE, WASTEFUL
from numpy.testing import assert_allclose
from scipy import stats
from support import DISCIPLINES, MEASURES, assert_estimates

import gqsim as gq

ALL_MEASURES = (*MEASURES, "mean_queued", "growth_rate", "positive_rate_in", "signal_rate_in")


@cache
def disguised(rate, form):
    """An exponential law, in a form that the model takes for a general one."""
    if form == "phases":
        return gq.PhaseType([1, 0], [[-3 * rate, 2 * rate], [0, -rate]])
    return stats.truncexpon(500, scale=1 / rate)


def solve(**model):
    return gq.solve(gq.Network(**model), method="formula")


@pytest.mark.parametrize("form", ["phases", "density"])
@pytest.mark.parametrize("discipline", ["fcfs", "ps"])
@pytest.mark.parametrize("arrival", [1e-9, 1.5, 4])
@pytest.mark.parametrize(("signals", "batch"), [(0, 1), (1e-9, 1), (0.7, 1), (1e-9, "all"), (0.7, "all"), (1e6, "all")])
def test_an_exponential_law_gives_the_product_form(form, discipline, arrival, signals, batch):
    model = {"negative_arrival": signals, "batch": batch, "discipline": discipline, "victim": "in_service"}
    expected = gq.solve(gq.Network(arrival=arrival, service=2, **model))
    found = [solve(arrival=arrival, service=disguised(2, form), **model)]
    if batch == 1:
        found.append(solve(arrival=disguised(arrival, form), service=2, **model))
    # Where rare catastrophes alone hold a queue down, the traffic equations' 1 - load has few digits.
    rtol = 1e-9 if expected.load < 1 - 1e-6 or expected.saturated else 1e-5
    for solution in found:
        assert (solution.method, solution.stable) == ("formula", expected.stable)
        for measure in ALL_MEASURES:
            assert_allclose(getattr(solution, measure), getattr(expected, measure), rtol=rtol, err_msg=measure)
        up_to = 12 if batch == 1 else 0
        assert_allclose(solution.length_distribution(0, up_to), expected.length_distribution(0, up_to), rtol=10 * rtol)


LONE_QUEUES = {
    "pollaczek-khinchine": {"service": stats.uniform(0, 1.4), "discipline": "random"},
    "discrete": {"service": stats.poisson(0.6), "discipline": "lcfs"},
    "killed in service": {"service": gq.Deterministic(1), "negative_arrival": 1, "victim": "oldest"},
    "killed under lcfs": {
        "service": stats.lognorm(1),
        "negative_arrival": 1,
        "victim": "in_service",
        "discipline": "lcfs",
    },
    **{
        f"catastrophes under {rule}": {
            "service": gq.Deterministic(1.5),
            "negative_arrival": 0.3,
            "batch": "all",
            "discipline": rule,
        }
        for rule in DISCIPLINES
    },
    "samples": {"service": gq.Empirical([0, 0.5, 0.5, 3]), "negative_arrival": 0.5, "victim": "oldest"},
    "catastrophes and a mixture": {
        "service": gq.Mixture([gq.Deterministic(0.5), stats.gamma(2), stats.uniform(1, 2)], [0.6, 0.2, 0.2]),
        "negative_arrival": 0.5,
        "batch": "all",
    },
    "renewal": {"arrival": gq.Deterministic(1), "service": 1, "negative_arrival": 0.5},
    "bursty renewal": {"arrival": stats.gamma(0.3, scale=3), "service": 2},
    "shared and finite": {"service": gq.Deterministic(2.5), "discipline": "ps", "servers": 2, "capacity": 5},
    "preemptive and finite": {
        "service": gq.Deterministic(2),
        "discipline": "lcfs_preemptive",
        "capacity": 3,
        "negative_arrival": 0.4,
    },
}


@pytest.mark.parametrize("name", LONE_QUEUES)
def test_simulation_agrees(name, seed):
    solution = solve(**{"arrival": 1} | LONE_QUEUES[name])
    run = gq.simulate(solution.network, 4e5, histogram=True, seed=seed)
    for measure in (*MEASURES, "loss_rate"):
        assert_estimates(getattr(run, measure), getattr(solution, measure))
    means_only = name.startswith("catastrophes") and not name.endswith(("ps", "preemptive"))
    up_to = 0 if means_only else 3
    law = pickle.loads(pickle.dumps(solution)).length_distribution(0, up_to)
    assert_estimates(run.length_distribution(0)[: up_to + 1], law, floor=0.005)
    assert solution.busy_probability([True]) == pytest.approx(1 - law[0])
    if means_only:
        with pytest.raises(gq.NoProductFormError, match=r"'q0'.*no length but zero"):
            solution.probability([1])


def test_known_values():
    model, expected = BY_FATE["md1_kill_in_service"]
    assert_allclose(solve(**model).mean_length, expected["mean_length"], rtol=1e-12)
    model, expected = WASTEFUL
    assert_allclose(solve(**model).growth_rate, expected["growth_rate"], rtol=1e-12)
    assert_allclose(solve(arrival=1, service=stats.gamma(4 / 9, scale=1.575)).mean_length, 0.7 + 0.49 * 3.25 / 0.6)
    assert_allclose(solve(arrival=1e-12, service=gq.Deterministic(1)).mean_wait, 0.5e-12, rtol=1e-9)
    assert solve(arrival=1, service=gq.Deterministic(0)).throughput == 1


@pytest.mark.parametrize("law", [gq.Deterministic(0.7), stats.uniform(0, 1.4), stats.gamma(0.5, scale=1.2)])
def test_the_law_of_the_length_has_the_mean_of_the_formula(law):
    solution = solve(arrival=1, service=law)
    found = solution.length_distribution(0, 120)
    assert_allclose([found.sum(), found @ np.arange(121)], [1, solution.mean_length[0]], rtol=1e-9)
    assert solution.probability([100]) == pytest.approx(found[100], rel=1e-9, abs=0)


@pytest.mark.parametrize("law", [stats.pareto(2), stats.lomax(1.5), stats.invweibull(1.7), stats.zipf(2.6)])
def test_no_variance_makes_a_stable_queue_infinitely_long(law):
    solution = solve(arrival=0.1, service=law)
    assert solution.stable
    assert solution.mean_length == solution.mean_wait == np.inf
    assert_allclose([solution.load[0], solution.throughput[0]], [0.1 * law.mean(), 0.1])
    assert "infinite mean length" in solution.notes[0]


def test_no_mean_saturates_it():
    solution = solve(arrival=0.1, service=stats.pareto(0.9))
    assert (solution.stable, solution.throughput, solution.growth_rate) == (False, 0, 0.1)


@pytest.mark.parametrize(
    ("discipline", "victim"),
    [("fcfs", "oldest"), ("ps", "random"), ("lcfs_preemptive", "newest"), ("lcfs_preemptive", "oldest")],
)
@pytest.mark.parametrize("signals", [0, 0.3])
def test_overload(discipline, victim, signals, seed):
    model = {"service": gq.Deterministic(1), "victim": victim, "discipline": discipline}
    solution = gq.solve(gq.Network(arrival=2, negative_arrival=signals, **model))
    assert (solution.method, solution.stable) == ("formula", False)
    run = gq.simulate(solution.network, 2e5, seed=seed)
    # Counts of some 1e5 events are within 0.5%, and the disciplines differ by over 50%.
    assert_allclose(run.throughput.mean, solution.throughput, rtol=0.04)
    assert_allclose(run.final_state / 2e5, solution.growth_rate, rtol=0.04)


def test_lone_queues_stand_beside_a_network():
    net = gq.Network(
        arrival=[0.5, 1, 0, gq.Deterministic(1)],
        service=[gq.Deterministic(1), 2, 4, 2],
        p_plus={1: {2: 1}},
    )
    solution = gq.solve(net)
    root = 0.20318786997997998  # σ = exp(-2 (1 - σ))
    assert_allclose(solution.mean_length, [0.75, 1, 1 / 3, 0.5 / (1 - root)], rtol=1e-12)
    assert solution.probability([1, 0, 0, 0]) == pytest.approx(0.5 * math.expm1(0.5) * 0.5 * 0.75 * 0.5)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"p_plus": [[0.1]]}, "not a lone queue"),
        ({"servers": 2}, "several servers"),
        ({"capacity": 3}, "capacity"),
        ({"negative_arrival": 1}, "in_service"),
        ({"negative_arrival": 1, "batch": 2, "victim": "oldest"}, "batches"),
        ({"negative_arrival": 1, "batch": "all", "protect_service": True}, "immune"),
        ({"negative_arrival": gq.Deterministic(1), "victim": "oldest"}, "Poisson"),
        ({"service": gq.Trace([1], repeat=True)}, "trace"),
        ({"arrival": gq.Trace([2], repeat=True), "service": 1}, "trace"),
        ({"arrival": stats.uniform(1, 2)}, "neither"),
        ({"arrival": stats.pareto(0.5), "service": 1}, "infinite"),
    ],
)
def test_what_no_formula_covers_is_refused(changes, reason):
    with pytest.raises(gq.NoProductFormError, match=f"'q0'.*{reason}"):
        solve(**{"arrival": 0.5, "service": gq.Deterministic(1)} | changes)
