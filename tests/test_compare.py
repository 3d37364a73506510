"""The verdict beyond the open product form, and against a second run or given figures.

Counts of false alarms are held to a bound that fails once in a million.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import most_failures

import gqsim as gq

RECURRENT = gq.example("recurrent")
REPAIR = gq.Network(service=[0.1, 1], servers=[np.inf, 2], p_plus=[[0, 1], [1, 0]], population=[15, 0])
GAMMA = gq.Network(arrival=0.7, service=stats.gamma(2.5, scale=0.4))
THIRD = gq.Network(arrival=1, service=3)
NO_VARIANCE = gq.Network(arrival=0.1, service=stats.pareto(1.9))


def agrees(comparison_for, seed):
    """A right theory is disagreed with once in 100 at most, so one of three tries may be."""
    outcomes = [comparison_for(seed + k).outcome for k in range(3)]
    return "agrees" in outcomes and "inconclusive" not in outcomes


@pytest.mark.parametrize("net", [REPAIR, GAMMA, THIRD.replace(service=gq.Deterministic(0.8))])
def test_an_ordinary_model_is_tested_in_an_ordinary_run(net, seed):
    assert agrees(lambda seed: gq.validate(net, 3e5, seed=seed), seed)


@pytest.mark.parametrize(
    ("simulated", "solved"),
    [(REPAIR.replace(service=[0.1, 1.04]), REPAIR), (GAMMA.replace(service=stats.gamma(1.5, scale=2 / 3)), GAMMA)],
)
@pytest.mark.parametrize("by", ["solution", "run", "figures"])
def test_a_small_error_is_caught(simulated, solved, by, seed):
    solution = gq.solve(solved)
    expected = {"solution": solution, "figures": {"mean_length": solution.mean_length}}.get(by)
    expected = gq.simulate(solved, 5e5, seed=seed + 1) if expected is None else expected
    assert gq.compare(gq.simulate(simulated, 5e5, seed=seed), expected).outcome == "disagrees"


@pytest.mark.slow
@pytest.mark.parametrize("horizon", [30, 3e3])
@pytest.mark.parametrize("net", [REPAIR, GAMMA, gq.tandem(0.9, [1] * 10, 1)])
def test_false_alarms_are_rare(net, horizon, seed):
    solution = gq.solve(net)
    runs = [gq.simulate(net, horizon, seed=seed + k) for k in range(400)]
    figures = {measure: getattr(solution, measure) for measure in ("load", "mean_length", "mean_wait")}
    for expected in ([solution] * 200, [figures] * 200, runs[200:]):
        outcomes = [gq.compare(run, each).outcome for run, each in zip(runs[:200], expected, strict=True)]
        assert outcomes.count("disagrees") <= most_failures(200, 0.01)


def test_validate_solves_for_the_initial_state_by_the_method_given(seed):
    comparison = gq.validate(REPAIR, 100, initial=[0, 4], method="product_form")
    assert comparison.solution.mean_length.sum() == pytest.approx(4)
    assert comparison.measures[4:] == ("mean_response", "mean_wait")
    with pytest.raises(gq.NoProductFormError):
        gq.validate(GAMMA, 100, method="product_form")


def test_unseen_tails_leave_it_open(seed):
    net = gq.Network(arrival=1, service=gq.Mixture([2, gq.Deterministic(1e6)], [1 - 1e-12, 1e-12]))
    assert gq.validate(net, 1e5, seed=seed).outcome == "inconclusive"


def test_an_infinite_mean_agrees_only_with_another(seed):
    light = NO_VARIANCE.replace(service=gq.Deterministic(1.9 / 0.9))
    runs = {net: gq.simulate(net, 1e6, seed=seed) for net in (NO_VARIANCE, light)}
    for simulated, run in runs.items():
        for other in runs:
            solution = gq.solve(other)
            for expected in (solution, runs[other], {"mean_wait": solution.mean_wait}):
                row = gq.compare(run, expected).to_frame().set_index("measure").loc["mean_wait"]
                if simulated is not other:
                    assert row.outcome == "disagrees"
                elif other is NO_VARIANCE:
                    assert row.outcome == "agrees"


def test_two_runs_are_compared_by_fate_if_both_follow_customers(seed):
    queue = gq.Network(arrival=1, negative_arrival=0.5, service=1)
    newest, oldest = (gq.simulate(queue.replace(victim=rule), 1e5, sojourn=True) for rule in ("newest", "oldest"))
    assert "sojourn_killed" in gq.compare(newest, oldest).verdict
    assert "other run" in str(gq.compare(newest, oldest))
    follow = lambda seed: gq.simulate(THIRD, 1e5, sojourn=True, seed=seed)  # noqa: E731
    assert agrees(lambda seed: gq.compare(follow(seed), follow(seed + 10)), seed)


def test_growth_is_held_against_a_run_or_a_figure(seed):
    def run(arrival, seed=seed):
        return gq.simulate(THIRD.replace(arrival=arrival), 1e6, seed=seed)

    assert agrees(lambda seed: gq.compare(run(6, seed), run(6, seed + 10)), seed)
    assert gq.compare(run(6), run(6.5)).outcome == "disagrees"
    assert gq.compare(run(6), {"mean_length": np.inf}).agrees
    assert gq.compare(run(6), {"mean_response": 5}).outcome == "disagrees"
    assert gq.compare(run(1), {"mean_length": np.inf}).outcome == "disagrees"


@pytest.mark.parametrize(
    ("service", "figure", "outcome"),
    [
        (1 / 3, 0.333, "agrees"),
        (1 / 3, 0.33, "agrees"),
        (0.5003, 0.5, "agrees"),
        (1 / 3, 0.334, "disagrees"),
        (1 / 3, 0.3, "disagrees"),
        (1 / 3, 1 / 3.001, "disagrees"),
    ],
)
def test_a_figure_is_as_exact_as_its_digits(service, figure, outcome):
    clockwork = gq.Network(arrival=gq.Deterministic(1), service=gq.Deterministic(service))
    assert gq.compare(gq.simulate(clockwork, 1e6), {"load": figure}).outcome == outcome


@pytest.mark.parametrize("values", [[None, 0.39], [np.nan, 0.39], {"db": 0.39}, pd.Series({"db": 0.39})])
def test_only_the_figures_given_are_rows(values):
    comparison = gq.compare(gq.simulate(RECURRENT, 1e3), {"load": values, "mean_wait": None})
    assert comparison.to_frame()[["queue", "measure", "theory"]].to_numpy().tolist() == [["db", "load", 0.39]]
    assert "web" not in str(comparison).split("\n")[2]


def test_a_small_figure_is_not_agreed_with_for_want_of_evidence(seed):
    run = gq.simulate(THIRD.replace(capacity=30), 1e5, seed=seed)
    assert gq.compare(run, {"prob_lost": 1e-6}).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ({}, "no figure"),
        ({"laod": 1}, "load"),
        ({"load": [1, 2, 3]}, "length 3"),
        ({"load": {"dv": 1}}, "db"),
        ({"load": [0.5, "0.5"]}, "'db'.* a number"),
        ({"load": -1}, "zero or more"),
        ({"prob_served": 1}, "sojourn=True"),
    ],
)
def test_bad_figures(figures, message):
    with pytest.raises(gq.ModelError, match=message):
        gq.compare(gq.simulate(RECURRENT, 10), figures)


@pytest.mark.parametrize(("arrival", "capacity"), [(0.9, 10), (0.5, 64), (2, 30), (1, 15)])
def test_a_finite_queue_is_tested_in_an_ordinary_run(arrival, capacity, seed):
    net = gq.Network(arrival=arrival, service=1, capacity=capacity)
    assert "loss_rate" in gq.validate(net, 10).measures
    assert agrees(lambda seed: gq.validate(net, 5e5, seed=seed), seed)


@pytest.mark.slow
def test_a_queue_that_has_yet_to_fill_does_not_disagree(seed):
    net = gq.Network(arrival=1.1, service=1, capacity=1000)
    solution = gq.solve(net)
    for expected in (solution, {"mean_length": solution.mean_length}, gq.simulate(net, 1e6)):
        outcomes = [gq.compare(gq.simulate(net, 20, seed=seed + k), expected).outcome for k in range(100)]
        assert outcomes.count("inconclusive") >= 100 - most_failures(100, 0.01)


def test_validate_passes_on_the_limit_of_states():
    with pytest.raises(gq.NoProductFormError, match="max_states"):
        gq.validate(THIRD.replace(capacity=1000), 10, max_states=50)
