"""Simulated results by class: their shapes and tables, and what a run says of a class that it has seen little of."""

import pickle

import numpy as np
import pytest
from class_cases import lone_queue
from hard_cases import pareto
from support import assert_estimates

import gqsim as gq
from gqsim import Network

FIRST, SECOND = ("cpu", "web"), ("cpu", "batch")
SWITCHING = Network(
    names=["cpu", "disk"],
    classes=["web", "batch"],
    arrival={FIRST: 0.3, SECOND: 0.2},
    service=1,
    p_plus={FIRST: {"disk": 0.5}, SECOND: {("disk", "web"): 0.25, "disk": 0.5}},
)
"""With one rate of service, each queue is an M/M/1 queue whose customers' classes are drawn by their rates."""
RATES = np.array([[0.3, 0.2], [0.2, 0.1]])
STAYS = np.array([2, 1 / 0.7])


@pytest.fixture(scope="module")
def run():
    return gq.simulate(SWITCHING, 1e6, sojourn=True, flows=True, histogram=3)


def test_measures_by_class_and_their_totals(run):
    lengths = RATES * STAYS[:, None]
    for name, truth in {"load": RATES, "throughput": RATES, "mean_length": lengths}.items():
        assert_estimates(run.by_class.estimate(name), truth)
        assert_estimates(run.estimate(name), truth.sum(1))
        assert run.by_class.estimate(name).mean.sum(1) == pytest.approx(run.estimate(name).mean)
    assert_estimates(run.by_class.mean_wait, np.tile(STAYS[:, None] - 1, 2))
    assert run.by_class.final_state.sum(1).tolist() == run.final_state.tolist()


def test_sojourns_by_class_at_a_queue_and_from_end_to_end(run):
    assert_estimates(run.by_class.sojourns.quantile(0.9), np.tile(STAYS[:, None] * np.log(10), 2), within=0.1)
    assert_estimates(run.by_class.sojourn_served, np.tile(STAYS[:, None], 2))
    journeys = STAYS[0] + np.array([0.5, 0.75]) * STAYS[1]
    assert_estimates(run.by_class.end_to_end.sojourn_served, journeys)
    assert_estimates(run.end_to_end.sojourn_served, journeys @ [0.6, 0.4])


def test_the_length_of_one_class_is_geometric(run):
    ratio = 0.3 / (1 - 0.2)
    assert_estimates(run.length_distribution(FIRST)[:3], (1 - ratio) * ratio ** np.arange(3))
    assert_estimates(run.length_distribution("cpu")[:3], 0.5 * 0.5 ** np.arange(3))


def test_flows_between_classes_and_between_queues(run):
    assert_estimates(run.flows.between(SECOND, ("disk", "web")), 0.05)
    assert_estimates(run.flows.between(SECOND, "disk"), 0.15)
    assert_estimates(run.flows.between("cpu", "disk"), 0.3)
    assert_estimates(run.flows.between(None, "cpu"), 0.5)
    assert run.flows.between(FIRST, ("disk", "batch")).mean == 0


def test_tables_show_the_classes_and_frames_are_tidy(run):
    sweep = gq.sweep([SWITCHING, SWITCHING.replace(service=2)], 100)
    over_time = gq.transient(SWITCHING, [1, 2, 3], replications=10)
    for table, repeats in ((run, 1), (run.sojourns, 1), (sweep, 2), (over_time, 3)):
        frame = table.to_frame()
        assert list(zip(frame["queue"], frame["class"], strict=True))[:2] == [FIRST, SECOND]
        assert len(frame) == 4 * repeats
        assert str(table).count("(all)") == 2 * repeats
    assert run.to_frame()["load"].tolist() == run.by_class.load.mean.ravel().tolist()
    assert over_time.to_frame()["mean_length"].tolist() == over_time.by_class.mean_length.mean.ravel().tolist()
    assert str(pickle.loads(pickle.dumps(run))) == str(run)


def test_a_network_without_classes_has_no_results_by_class():
    net = Network(arrival=1, service=2)
    for result in (gq.simulate(net, 10), gq.sweep([net], 10), gq.transient(net, [1], replications=2)):
        with pytest.raises(gq.ModelError, match="no classes"):
            result.by_class  # noqa: B018


def test_a_path_and_its_records_tell_the_classes_apart():
    net = Network(
        classes=["a", "b"],
        arrival=[[gq.Trace([1.0]), 0]],
        negative_arrival=gq.Trace([1.5, 9.0]),
        batch=2,
        service=gq.Deterministic(2),
        discipline="priority_preemptive",
    )
    run = gq.simulate(net, 11, initial={(0, "b"): 2}, trace=True, records=True)
    steps = run.trace.to_frame()[["time", "class", "kind", "length", "class_length"]].to_numpy().tolist()
    assert steps == [
        [1, "a", "arrival", 3, 1],
        [1.5, "a", "kill", 2, 0],
        [1.5, "b", "kill", 1, 1],
        [2.5, "b", "service", 0, 0],
        [10.5, "", "miss", 0, 0],
    ]
    assert run.trace.lengths((0, "b"))[1].tolist() == [2, 1, 0, 0]
    visits = run.records.to_frame().sort_values("customer")[["class", "fate", "service"]].to_numpy().tolist()
    assert visits == [["b", "served", 2], ["b", "killed", 0], ["a", "killed", 0.5]]


@pytest.mark.slow
def test_a_transient_by_class(seed):
    net = Network(classes=["a", "b"], service=1, discipline="priority_preemptive")
    found = gq.transient(net, [1], replications=20_000, initial=[[1, 1]], seed=seed)
    first, both = np.exp(-1), 2 * np.exp(-1)  # that one service, or two, have not ended
    assert_estimates(found.by_class.mean_length[0, 0], [first, both])
    assert_estimates(found.by_class.load[0, 0], [first, both - first])
    assert_estimates(found.load[0], [both])


def test_differences_by_class(seed):
    (plain, before), (ranked, after) = (lone_queue([0.3, 0.3], [1, 1], rule) for rule in ("fcfs", "priority"))
    found = gq.sweep([plain, ranked], 5e5, seed=seed)
    assert_estimates(found.by_class.difference()[1], after["mean_length"] - before["mean_length"], within=0.3)
    assert_estimates(found.difference()[1], [0], floor=0.1)


@pytest.mark.parametrize("length", [{"horizon": 1e5}, {"max_events": 2e6}])
def test_a_rare_class_has_not_converged_because_the_totals_have(length, seed):
    run = gq.simulate(lone_queue([0.3, 1e-4], [1, 1], "fcfs")[0], seed=seed, **length)
    assert_estimates(run.mean_length, [0.3001 / 0.6999])
    assert not run.converged
    assert "class 'c1'" in str(run)


def test_a_slow_class_that_never_came_leaves_the_others_in_doubt(seed):
    net, truth = lone_queue([0.5, 1e-12], [1, 1e-7], "fcfs")
    run = gq.simulate(net, 1e5, seed=seed)
    assert run.by_class.mean_length.contains(truth["mean_length"]).all()
    assert "seldom comes and is slow" in str(run)


@pytest.mark.parametrize(
    ("arrival", "discipline", "growing"),
    [
        ([0.6, 0.8], "priority", [False, True]),
        ([1.4, 1e-5], "priority_preemptive", [True, True]),
        ([1.4, 1e-5], "fcfs", [True, True]),
        ([0.014] * 100, "fcfs", [True] * 100),
    ],
)
def test_which_classes_grow(arrival, discipline, growing, seed):
    run = gq.simulate(lone_queue(arrival, [1] * len(arrival), discipline)[0], 1e5, seed=seed)
    assert run.by_class.growing[0].tolist() == growing
    assert np.isinf(run.by_class.mean_length.mean[0]).tolist() == growing
    assert run.growing.tolist() == [True]


@pytest.mark.parametrize(
    ("discipline", "is_spared"), [("fcfs", False), ("priority", False), ("priority_preemptive", True)]
)
def test_a_heavy_tail_makes_the_length_infinite_for_those_who_wait_behind_it(discipline, is_spared, seed):
    net = Network(classes=["a", "b"], arrival=[[0.3, 0.2]], service=[[1, pareto(1.8)]], discipline=discipline)
    run = gq.simulate(net, 1e5, seed=seed, sojourn=True)
    assert np.isfinite(run.by_class.mean_length.mean[0]).tolist() == [is_spared, False]
    assert np.isfinite(run.by_class.end_to_end.sojourn_served.mean).tolist() == [is_spared, False]


@pytest.mark.slow
@pytest.mark.parametrize(("arrival", "discipline"), [([0.3, 1, 0.1], "priority_preemptive"), ([1.3, 1e-6, 0.1], "ps")])
def test_a_starved_class_does_not_keep_a_run_from_ending(arrival, discipline, seed):
    run = gq.simulate(lone_queue(arrival, [1] * 3, discipline)[0], seed=seed, max_events=2e7)
    assert run.converged
    assert run.by_class.growing[0, 1:].all()
    assert_estimates(run.load, [1])
