"""The lean kernel's shifts, breakdowns, blocking, overflow and windows, against the twin and against Markov chains."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from customer_chain import CustomerChain
from numpy.testing import assert_allclose
from replays import replication
from scipy import stats
from test_mixes import check_against

import gqsim as gq
from gqsim import _engine
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines import line_conditions
from gqsim.simulation.engines.choice import choose_engine
from gqsim.simulation.engines.durations import timing_of
from gqsim.simulation.engines.replication import Replication
from gqsim.simulation.engines.windows import WindowKeeper
from gqsim.simulation.timetable import Slicing, Timetable

LONG = 2000
"""A trace of so many random times stands in for a law with a density, and never ties."""


def tying_teams(rng, classes, unit):
    """Nothing is left to chance, and times are whole multiples of `unit` wherever the lean kernel allows it."""
    names, kinds = [f"q{i}" for i in range(rng.integers(1, 5))], [f"c{k}" for k in range(classes)]
    cells = [(queue, kind) for queue in names for kind in kinds] or names
    queue_of = {cell: cell[0] if kinds else cell for cell in cells}

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def tying(mean, among, share, least=0):
        times = {key: unit * np.append(rng.integers(least, 2 * mean + 1, 10), mean) for key in among}
        return {key: gq.Trace(values, repeat=True) for key, values in times.items() if rng.random() < share}

    def shifts():
        times = unit * np.append(0, np.sort(rng.choice(np.arange(1, 12), 3, replace=False)))
        return gq.Schedule(times, [*rng.integers(0, 4, 3), one_of(1, 2)], 12 * unit)

    def links(share, *, onward):
        targets = {cell: [to for to in cells if not onward or queue_of[to] > queue_of[cell]] for cell in cells}
        return {cell: {one_of(*to): 1} for cell, to in targets.items() if to and rng.random() < share}

    has_shifts, blocking = rng.random() < 0.6, [queue for queue in names if rng.random() < one_of(0, 0.9)]
    model = {"servers": {queue: one_of(1, 2, 3, shifts() if has_shifts else 1) for queue in names}}
    model["discipline"] = {queue: one_of("fcfs", "priority" if kinds else "fcfs") for queue in names}
    model["capacity"] = {queue: one_of(3, 4, 6, np.inf) for queue in names}
    model["when_full"] = dict.fromkeys(blocking, "block")
    model |= {"arrival": tying(2 * len(cells), cells, 0.8), "p_plus": links(0.6, onward=rng.random() < 0.7)}
    fixed = {cell: gq.Deterministic(unit * rng.integers(1, 5)) for cell in cells}
    model["service"] = one_of(fixed, tying(3, cells, 1))
    for queue in names:
        is_shared = not blocking and not isinstance(model["servers"][queue], gq.Schedule) and rng.random() < 0.2
        model["discipline"][queue] = "ps" if is_shared else model["discipline"][queue]
        never_tie = [cell for cell in cells if queue_of[cell] == queue and (is_shared or cell in model["p_plus"])]
        model["service"] |= {cell: gq.Trace(rng.exponential(2 * unit, LONG)) for cell in never_tie}
    model["patience"] = tying(3, [cell for cell in cells if queue_of[cell] not in blocking], one_of(0, 1))
    model["failure"] = tying(8, names, one_of(0, 0.7))
    model["repair"] = tying(2, model["failure"], 1)
    model |= {"p_overflow": links(0.5, onward=True), "population": {cell: one_of(0, 1) for cell in cells}}
    if kinds:
        model |= {"classes": kinds, "priority": {queue: rng.permutation(kinds).tolist() for queue in names}}
    return gq.Network(names=names, **model)


def timing_without_long_traces(model):
    laws = [law for by_place in model.laws.values() for law in by_place.values()]
    long = {id(law) for law in laws if isinstance(law, gq.Trace) and len(law.durations) == LONG}
    return replace(timing_of(model), has_ties=timing_of(model).has_ties - long)


def windowed(net, engine, unit):
    """A replication with twelve windows to a period, and its slices of five periods each."""
    request = replace(
        parse_request(net, None, sojourn=True, flows=True), timetable=Timetable(12 * unit, "", True, unit, 12)
    )
    slicing = Slicing(0, 60 * unit, 3, 180 * unit, 180 * unit, 0)
    choice, windows = choose_engine(engine, request, None), WindowKeeper.to_horizon(request, slicing)
    with patch.object(line_conditions, "timing_of", timing_without_long_traces):
        return Replication(choice, request, np.random.SeedSequence(0), lambda *_: None, windows), slicing


def all_sums(run, slicing):
    """Histograms are added up, since rounding may move a time's bin."""
    rows, ending = run.slices(slicing), run.ending()
    found = {name: np.array([run.request.part(name, row) for row in rows]) for name in run.request.shapes}
    found |= {name: found[name][..., :4] for name in ("sojourns", "waits")}
    found["unserved_waits"] = found["unserved_waits"].sum(-1)
    found |= {key: getattr(ending, key) for key in ("state", "events", "arrivals", "exits", "losses", "abandons")}
    run.windows.count_present(run.kernel.record_those_present)
    found |= {f"windows {name}": sums.copy() for name, sums in run.windows.sums._asdict().items()}
    found["windows waits"] = found["windows waits"].sum(-1)
    found["loads"] = np.zeros((20, len(ending.state)))
    found["lengths"] = run.lengths_at(run.request.window * np.arange(181, 201), found["loads"])
    return found


def compare_with_the_twin(rng, classes, unit, is_fast):
    """Tells whether the lean kernel took the model. An idle but fast queue makes the clock's origin move often."""
    net = tying_teams(rng, classes, unit)
    if is_fast:
        model = net.to_dict()
        model["queue"]["fast"] = {"service": 2.0**30}
        net = gq.Network.from_dict(model)
    lean, slicing = windowed(net, "event", unit)
    if not isinstance(lean.kernel, _engine.LineKernel):
        return False
    found = all_sums(lean, slicing)
    for name, values in all_sums(*windowed(net, "simpy", unit)).items():
        assert_allclose(found[name], values, rtol=1e-8, atol=1e-8, err_msg=f"{name}\n{net.to_dict()}")
    return True


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_it_breaks_ties_as_the_twin_does_and_gives_its_sums_and_windows(classes, unit, rng):
    compared = 0
    while compared < 12:
        compared += compare_with_the_twin(rng, classes, unit, is_fast=compared % 2)


@pytest.mark.parametrize("discipline", ["fcfs", "priority"])
def test_blocking_breakdowns_and_overflow_together_have_the_oracles_sums(discipline, seed):
    net = gq.Network(
        names=["first", "second"],
        classes=["a", "b"],
        arrival={("first", "a"): 0.9, ("first", "b"): 0.6},
        service=[[2, 1], [1.5, 1]],
        servers=[2, 1],
        capacity=[2, 3],
        discipline=discipline,
        when_full={"second": "block"},
        failure={"second": 0.2},
        repair=1,
        p_plus={"first": {"second": 0.7}, "second": {"second": 0.2}},
        p_overflow={"first": {"second": 0.5}},
    )
    assert isinstance(replication(net, "event", sojourn=True).kernel, _engine.LineKernel)
    check_against(CustomerChain(net), net, "event", 2e5, seed, sojourn=True)


def ring(population):
    routes = [[0, 1], [1, 0]]
    return gq.Network(service=stats.gamma(2), capacity=2, when_full="block", p_plus=routes, population=population)


def test_a_ring_that_could_deadlock_is_left_to_the_kernel_that_finds_deadlocks(seed):
    assert isinstance(replication(ring([2, 1]), "auto").kernel, _engine.LineKernel)
    assert gq.simulate(ring([2, 2]), 100, seed=seed).deadlock


SHIFTS = gq.Schedule([0, 1], [1, 2], period=2)


@pytest.mark.parametrize(
    "changes",
    [
        {"patience": {"b": 1}},
        {"servers": {"a": np.inf}},
        {"negative_arrival": 0.1},
        {"discipline": "priority_preemptive"},
        {"service": gq.Deterministic(1)},
        {"when_full": "lose", "discipline": "ps"},
        {"when_full": "lose", "discipline": "ps", "failure": 0, "servers": SHIFTS},
        {"when_full": "lose", "failure": 0, "servers": SHIFTS, "negative_arrival": 0.1},
    ],
)
def test_what_teams_cannot_do_goes_to_the_general_kernel(changes):
    model = {"names": ["a", "b"], "classes": ["x"], "arrival": 0.5, "service": 1, "p_plus": {"a": {"b": 1}}}
    model |= {"capacity": {"b": 2}, "when_full": "block", "failure": 0.1, "repair": 1}
    assert isinstance(replication(gq.Network(**model), "event").kernel, _engine.LineKernel)
    assert isinstance(replication(gq.Network(**model | changes), "event").kernel, _engine.CustomerKernel)


def test_windows_far_shorter_than_the_patience_go_to_the_general_kernel():
    """The lean one would look through the whole line at the end of each."""
    nets = [gq.Network(arrival=2, service=1, patience=rate) for rate in (1, 0.001)]
    assert [type(windowed(net, "event", 1)[0].kernel) for net in nets] == [_engine.LineKernel, _engine.OperationsKernel]


@pytest.mark.parametrize(
    "for_ever", [{"patience": gq.Deterministic(1e9)}, {"servers": gq.Schedule([0, 1e9], [4000, 1])}]
)
def test_a_very_long_fixed_duration_does_not_delay_the_services_of_a_large_team(for_ever, seed):
    """Nobody waits. A clock that is too coarse for so many timers would add 1e-4 to the mean stay."""
    model = {"arrival": stats.gamma(2, scale=1 / 6000), "service": stats.uniform(1, 1e-3), "servers": 4000}
    run = gq.simulate(gq.Network(**model | for_ever), 10, warmup=0, sojourn=True, seed=seed)
    assert run.sojourns.sojourn_served.mean == pytest.approx([1.0005], abs=3e-5)
