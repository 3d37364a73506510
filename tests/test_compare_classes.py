"""The verdict on models with classes, and with queues as they are run. Each false alarm has a chance under 1%."""

import numpy as np
import pytest
from support import most_failures

import gqsim as gq

URGENT = gq.Network(names=["s"], classes=["x", "y"], arrival=[[0.3, 0.3]], service=1, discipline="priority")
REVERSED = URGENT.replace(priority=["y", "x"])
CALLS = gq.Network(arrival=1, service=1, capacity=4, patience=0.5, failure=0.1, repair=1)


def test_correct_runs_seldom_disagree(seed):
    solution = gq.solve(URGENT)
    outcomes = [gq.compare(gq.simulate(URGENT, 3e5, seed=seed + k), solution).outcome for k in range(8)]
    assert outcomes.count("disagrees") <= most_failures(8, 0.01)
    assert "agrees" in outcomes


@pytest.mark.parametrize("by", ["solution", "run", "figures"])
def test_a_wrong_order_of_classes_is_caught_though_the_totals_are_right(by, seed):
    expected = gq.solve(URGENT)
    if by == "run":
        expected = gq.simulate(URGENT, 1e5, seed=seed + 1)
    if by == "figures":
        expected = {"mean_length": expected.by_class.mean_length}
    comparison = gq.compare(gq.simulate(REVERSED, 1e5, seed=seed), expected)
    assert comparison.outcome == "disagrees"
    assert "queue 's' (class '" in comparison.verdict
    lengths = comparison.to_frame().query("measure == 'mean_length'").set_index("class")
    assert lengths.outcome[["x", "y"]].tolist() == ["disagrees"] * 2


def test_a_class_that_goes_astray_gets_a_row(seed):
    rules = {"classes": ["x", "y"], "arrival": {(0, "x"): 0.5}, "service": [1, 1]}
    run = gq.simulate(gq.Network(p_plus={0: {(1, "y"): 1}}, **rules), 2e4, seed=seed)
    frame = gq.compare(run, gq.solve(gq.Network(p_plus={0: {1: 1}}, **rules))).to_frame().query("measure == 'load'")
    assert frame["class"].tolist() == ["(all)", "x", "(all)", "x", "y"]
    assert frame.outcome.tolist()[-2:] == ["disagrees"] * 2


def test_a_rare_class_is_not_passed_untested(seed):
    frame = gq.validate(URGENT.replace(arrival=[[0.5, 1e-4]]), 2e5, seed=seed).to_frame()
    assert not frame.query("`class` == 'y' and measure == 'throughput'").agrees.any()


def test_a_class_that_is_never_served_can_agree(seed):
    net = gq.Network(classes=["x", "y"], arrival=[[2, 0.1]], service=1, discipline="priority")
    rows = gq.validate(net, 1e5, seed=seed).to_frame().query("`class` == 'y' and measure == 'throughput'")
    assert rows.agrees.tolist() == [True]


def test_figures_are_totals_unless_they_name_a_class(seed):
    run = gq.simulate(URGENT, 1e4, seed=seed)
    figures = {"load": 0.6, "throughput": {("s", "y"): 0.3}, "mean_wait": np.array([[6 / 7, np.nan]])}
    rows = gq.compare(run, figures).to_frame()[["class", "measure", "theory"]].values.tolist()
    assert rows == [["(all)", "load", 0.6], ["x", "mean_wait", 6 / 7], ["y", "throughput", 0.3]]
    with pytest.raises(gq.ModelError, match="class 'y': the expected load is -1"):
        gq.compare(run, {"load": [[0.3, -1]]})


def test_only_totals_are_compared_with_a_network_without_classes(seed):
    run = gq.simulate(URGENT, 1e4, seed=seed)
    assert "class" not in gq.compare(run, gq.solve(gq.Network(arrival=0.6, service=1))).to_frame()
    with pytest.raises(gq.ModelError, match="same classes"):
        gq.compare(run, gq.solve(gq.Network(classes=["y", "x"], arrival=[[0.3, 0.3]], service=1)))


def test_validate_solves_for_the_initial_classes(seed):
    net = gq.Network(classes=["x", "y"], service=[1, 2], p_plus=[[0, 1], [1, 0]], discipline="ps")
    solution = gq.validate(net, 100, initial=[[2, 0], [0, 3]], seed=seed).solution
    np.testing.assert_allclose(solution.by_class.mean_length.sum(0), [2, 3])


@pytest.mark.parametrize(("change", "measure"), [({"patience": 0.7}, "prob_abandon"), ({"repair": 0.7}, "downtime")])
def test_wrong_patience_and_repairs_are_caught(change, measure, seed):
    run, other = gq.simulate(CALLS.replace(**change), 2e5, seed=seed), gq.simulate(CALLS, 2e5, seed=seed + 1)
    assert gq.compare(run, other).to_frame().set_index("measure").outcome[measure] == "disagrees"


def test_a_deadlocked_run_never_agrees(seed):
    losing = gq.Network(arrival=[1, 0], service=1, capacity=1, p_plus=[[0, 1], [0.5, 0]])
    run = gq.simulate(losing.replace(when_full="block"), 1e4, seed=seed)
    assert run.deadlock
    for expected, outcome in [(gq.solve(losing), "disagrees"), ({"load": 0}, "disagrees"), (run, "inconclusive")]:
        comparison = gq.compare(run, expected)
        assert comparison.outcome == outcome
        assert "deadlock" in comparison.verdict
        assert comparison.verdict in str(comparison)
    assert gq.compare(gq.simulate(losing, 1e4, seed=seed), run).outcome == "inconclusive"
