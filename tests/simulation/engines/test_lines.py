"""The lean kernel that follows customers: against the twin where nothing is left to chance, and against theory."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from customer_chain import CustomerChain
from numpy.testing import assert_allclose
from replays import replication
from scipy import stats
from support import PRIORITIES, assert_estimates
from test_mixes import check_against

import gqsim as gq
from gqsim import _engine
from gqsim.simulation.engines import line_conditions
from gqsim.simulation.engines.durations import timing_of
from gqsim.simulation.timetable import Slicing


def fixed_lines(rng, classes, patience):
    """Each place has one service time, and routes lead onward, so no two events coincide."""
    names, kinds = ["q0", "q1", "q2"], [f"c{k}" for k in range(classes)]
    cells = [(queue, kind) for queue in names for kind in kinds] or names
    orders = ["fcfs", *["priority"] * bool(kinds)]
    kind_of = {queue: "team" if patience else rng.choice(["lone", "lone", "sharing", "team"]) for queue in names}
    disciplines = {"lone": [*orders, *(PRIORITIES if kinds else ())], "sharing": ["ps"], "team": orders}
    servers = {"lone": [1], "sharing": [1, 1, 2, np.inf], "team": [1 if patience else 2, 2, 3]}
    discipline = {queue: str(rng.choice(disciplines[kind_of[queue]])) for queue in names}
    victims = {queue: ["newest"] for queue in names if kind_of[queue] == "team" and discipline[queue] == "fcfs"}
    for queue in (queue for queue in names if kind_of[queue] == "lone"):  # under sharing a victim is drawn at random
        victims[queue] = ["newest", "newest", "in_service", *["oldest"] * (discipline[queue] == "fcfs")]
    ordered = list(victims)
    model = {"discipline": discipline, "victim": {queue: str(rng.choice(victims[queue])) for queue in ordered}}
    model["servers"] = {queue: rng.choice(servers[kind_of[queue]]) for queue in names}
    model["service"] = {cell: gq.Trace([rng.uniform(0.2, 1)], repeat=True) for cell in cells}
    for cell in cells:
        if kind_of[cell[0] if kinds else cell] == "team":  # which draws as the twin does, when a service begins
            model["service"][cell] = gq.Trace(rng.exponential(1.5, 2000))
    if patience:
        model["patience"] = {cell: gq.Trace([rng.uniform(0.2, 3)], repeat=True) for cell in cells[::2]}
    model["arrival"] = {cell: gq.Trace(rng.exponential(2 * max(classes, 1), 500)) for cell in cells}
    model["negative_arrival"] = {queue: gq.Trace(rng.exponential(4, 500)) for queue in ordered}
    model |= {"population": {cell: int(rng.integers(3)) for cell in cells}, "p_plus": {}, "p_minus": {}}
    for cell in cells:
        for queue in rng.permutation(names[names.index(cell[0] if kinds else cell) + 1 :]).tolist()[:1]:
            if queue in ordered and rng.random() < 0.3:
                model["p_minus"][cell] = {queue: 1}
            else:
                model["p_plus"][cell] = {(queue, str(rng.choice(kinds))) if kinds else queue: 1}
    model["capacity"] = {queue: rng.choice([np.inf, 2 * len(cells) // 3 + rng.integers(2)]) for queue in names}
    if kinds:
        model |= {"classes": kinds, "priority": {queue: rng.permutation(kinds).tolist() for queue in names}}
    net = gq.Network(names=names, **model)
    is_in_ticks = timing_of(net.compiled).ticks.per_unit > 1  # now and then a random time is taken for a fraction
    return fixed_lines(rng, classes, patience) if is_in_ticks else net


def sums_of(run):
    rows, ending = run.slices(Slicing.even(0, 120, 4)), run.ending()
    found = {name: np.array([run.request.part(name, row) for row in rows]) for name in run.request.shapes}
    found |= {key: getattr(ending, key) for key in ("state", "arrivals", "exits", "kills", "losses")}
    found["loads"] = np.zeros((20, len(ending.state)))
    found["lengths"] = run.lengths_at(np.arange(121, 141), found["loads"])
    return found


def assert_gives_the_twins_sums(net):
    """Its traces are fixed durations, but they never tie."""
    with patch.object(line_conditions, "timing_of", lambda model: SimpleNamespace(has_ties=frozenset())):
        lean, twin = (replication(net, engine, sojourn=True, flows=True) for engine in ("event", "simpy"))
    assert isinstance(lean.kernel, _engine.LineKernel)
    found = sums_of(lean)
    for name, values in sums_of(twin).items():
        assert_allclose(found[name], values, rtol=1e-9, atol=1e-9, err_msg=f"{name}\n{net}")


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 1, 2, 3])
def test_it_gives_the_twins_sums_and_histograms_when_nothing_is_random(classes, rng):
    for case in range(12):
        net = fixed_lines(rng, classes, patience=case % 3 == 0)
        if case % 2:  # an idle but very fast queue makes the clock's origin move every few units of time
            model = net.to_dict()
            model["queue"]["fast"] = {"service": 2.0**26}
            net = gq.Network.from_dict(model)
        assert_gives_the_twins_sums(net)


@pytest.mark.slow
@pytest.mark.parametrize("capacity", [np.inf, 5])
def test_a_last_stop_books_its_customers_as_the_twin_does_however_late(capacity, rng):
    """Its line fills and grows many times between two slices, and the clock's origin moves while they stand in it."""
    times = {"arrival": rng.exponential(0.1, 3000), "negative_arrival": rng.exponential(0.4, 3000)}
    model = {key: {"q": gq.Trace(values)} for key, values in times.items()}
    service = {"q": gq.Trace([np.pi / 23], repeat=True), "fast": 2.0**26}
    net = gq.Network(names=["q", "fast"], **model, service=service, capacity=capacity)
    assert line_conditions.station_kinds(net.compiled)[0] == line_conditions.LAST_STOP
    assert_gives_the_twins_sums(net)


def test_a_schedule_of_arrivals_gives_endless_servers_their_known_mean(seed):
    """They hold all who came in the last unit of time, and half of those who came in the unit before."""
    arrival = gq.Schedule([0, 5], [2000, 8000], period=10)
    net = gq.Network(arrival=arrival, service=stats.uniform(1, 1), servers=np.inf)
    run = replication(net, "auto", seed)
    assert isinstance(run.kernel, _engine.LineKernel)
    expected = np.array([3000, 9000, 12_000, 6000])
    assert (abs(run.lengths_at([5, 6, 10, 11])[:, 0] - expected) < 6 * expected**0.5).all()  # they are Poisson


def test_classes_that_share_servers_and_meet_signals_have_their_product_form(seed):
    net = gq.Network(
        names=["x", "y"],
        classes=["a", "b"],
        arrival={("x", "a"): 0.4, ("y", "b"): 0.3},
        negative_arrival={"x": 0.2},
        service={("x", "a"): 2, ("x", "b"): 0.7, ("y", "a"): 1, ("y", "b"): 1.5},
        p_plus={("x", "a"): {("y", "a"): 0.6, ("x", "b"): 0.2}, ("y", "b"): {("x", "b"): 0.5}},
        p_minus={("x", "b"): {"y": 0.5}},
        discipline="ps",
        victim="random",
    )
    assert isinstance(replication(net, "event").kernel, _engine.LineKernel)
    run, exact = gq.simulate(net, 1e6, engine="event", seed=seed).by_class, gq.solve(net).by_class
    for name in ("load", "mean_length", "throughput", "kill_rate"):
        assert_estimates(getattr(run, name), getattr(exact, name), within=0.1)


def test_a_team_with_patience_has_the_answers_of_its_chain(seed):
    net = gq.Network(arrival=9, service=1, servers=8, patience=0.5)
    assert isinstance(replication(net, "event").kernel, _engine.LineKernel)
    run, exact = gq.simulate(net, 1e5, engine="event", seed=seed), gq.solve(net.replace(capacity=80))
    for name in ("load", "mean_length", "abandon_rate", "mean_wait"):
        assert_estimates(getattr(run, name), getattr(exact, name), within=0.1)


@pytest.mark.parametrize("servers", [1, 3])
def test_patience_signals_and_finite_room_together_have_the_oracles_sums(servers, seed):
    rates = {"arrival": [[1.5, 1]], "service": [[1, 0.6]], "patience": [[0.7, 0.2]], "negative_arrival": {0: 0.5}}
    net = gq.Network(names=["q"], classes=["a", "b"], **rates, servers=servers, capacity=5)
    assert isinstance(replication(net, "event", sojourn=True).kernel, _engine.LineKernel)
    check_against(CustomerChain(net), net, "event", 2e5, seed, sojourn=True)


def test_many_timers_ring_in_order(rng):
    """From `MANY_TIMERS` on, the first of them is found in another way."""
    times = {"arrival": rng.exponential(0.1, 2000), "service": rng.exponential(4, 2000)}
    assert_gives_the_twins_sums(gq.Network(**{key: gq.Trace(values) for key, values in times.items()}, servers=40))


def test_random_order_spreads_the_waits_as_theory_says(seed):
    """At load r, their second moment is that under FCFS, 2 r / (1 - r)^2, over 1 - r / 2."""
    net = gq.Network(arrival=0.6, service=1, discipline="random")
    assert isinstance(replication(net, "auto", sojourn=True).kernel, _engine.LineKernel)
    waits = 2 * 0.6 / 0.4**2 / (1 - 0.6 / 2)
    sojourns = gq.simulate(net, 1e6, sojourn=True, seed=seed).sojourns
    assert_estimates(sojourns.second_moment(), waits + 2 * 1.5 + 2, within=0.1)


@pytest.mark.parametrize(
    "law",
    [
        *(stats.gamma(shape, scale=0.3) for shape in (0.05, 0.5, 1.01, 1.7, 2, 4, 5, 1e6)),
        *(stats.lognorm(0.8), stats.lognorm(2, 1, 3), stats.weibull_min(0.4), stats.weibull_min(2.5, 1, 3)),
    ],
)
def test_times_that_are_not_drawn_by_scipy_have_their_law(law, rng):
    sample = gq.Network(service=law).compiled.laws["service"][0].sampler(rng)
    assert stats.kstest(sample(200_001), law.cdf).pvalue > 1e-9


def test_vector_variates_are_exact_functions_of_numpys_generator(seed):
    """Stream k is an SFC64 that starts from seeds k, 32 + k and 64 + k."""
    seeds, streams = np.random.default_rng(seed).integers(0, 2**64, 96, np.uint64).reshape(3, 32), []
    for start in seeds.T:
        bits = np.random.SFC64()
        bits.state = bits.state | {"state": {"state": np.append(start, np.uint64(0))}}
        streams.append(((bits.random_raw(1000) >> 12) + 0.5) / 2**52)
    expected = -np.log(np.transpose(streams).ravel())
    assert_allclose(_engine.exponentials(np.random.default_rng(seed), 32_000), expected, rtol=1e-14)


@pytest.mark.parametrize(
    "changes",
    [
        {"service": gq.Deterministic(1)},
        {"victim": "random"},
        {"discipline": "ps"},
        {"servers": 2, "victim": "oldest"},
        {"servers": 100},
        {"patience": 1, "capacity": 1000},
        {"classes": ["a"], "negative_arrival": {("q", "a"): 1}},
    ],
)
def test_what_it_cannot_do_goes_to_the_general_kernel(changes):
    model = {"names": ["q"], "arrival": 0.5, "negative_arrival": 1, "service": 1}
    assert isinstance(replication(gq.Network(**model), "event", sojourn=True).kernel, _engine.LineKernel)
    assert isinstance(replication(gq.Network(**model | changes), "auto", sojourn=True).kernel, _engine.CustomerKernel)
