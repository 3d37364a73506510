"""Measures by window, against equations, against a path's own records, and on paper."""

import json
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import schedule_cases
from click.testing import CliRunner
from schedule_cases import CENTRE, SOON, read, solved
from scipy import integrate
from support import assert_estimates, most_failures, slow_if_twin, small_mix

import gqsim as gq
from gqsim import Deterministic, Network, Schedule, Trace
from gqsim.cli import main
from gqsim.measures import MEASURES
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines.windows import VISITS, WindowKeeper
from gqsim.simulation.timetable import Timetable

DAY = Network(arrival=Schedule([0, 2], [1, 3], period=4), service=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repeats", "options"),
    [
        (True, {"horizon": 6 * 3000}),
        (True, {"horizon": 6 * 150, "replications": 20}),
        (False, {"horizon": 6, "replications": 600}),
    ],
)
def test_a_call_centre_follows_its_kolmogorov_equations(repeats, options, seed):
    net, truths, overall = solved(CENTRE, repeats)
    run = gq.simulate(net, window=1, sojourn=True, seed=seed, **options)
    assert run.converged
    for name, truth in truths.items():
        assert_estimates(
            read(run.windows, name),
            truth,
            within=0.15,
            floor={"load": 0.3, "loss_rate": 1, "abandon_rate": 0.3}.get(name, 0.03),
        )
    for name, truth in overall.items():
        assert_estimates(run.estimate(name), truth, within=0.9 if "los" in name else 0.075)
    if repeats:
        admitted = np.array(CENTRE.arrival) - truths["loss_rate"]
        assert_estimates(run.waits.within(SOON, "served"), np.average(truths["served within"], weights=admitted))


@pytest.mark.parametrize("engine", ["event", slow_if_twin("simpy")])
def test_endless_servers_follow_their_differential_equation(engine, seed):
    rate = Schedule([0, 1, 2.5], [20, 0, 8])
    edges = np.arange(0, 4.1, 0.5)
    path = integrate.solve_ivp(
        lambda t, y: [rate.at(t) - 2 * y[0], y[0]], (0, 4), [0, 0], t_eval=edges, max_step=0.01, rtol=1e-8
    )
    length = np.diff(path.y[1]) / 0.5
    net = Network(arrival=rate, service=2, servers=np.inf)
    windows = gq.simulate(net, 4, window=0.5, replications=200, engine=engine, seed=seed).windows
    assert windows.start.tolist() == edges[:-1].tolist()
    assert_estimates(windows.mean_length[:, 0], length, within=0.15, floor=0.3)
    assert_estimates(windows.throughput[:, 0], 2 * length, within=0.15, floor=0.5)
    # Those of the last window are mostly still there at the horizon, and stay as long as the others.
    assert_estimates(windows.mean_response[[0, 7], 0], 0.5, within=0.2)
    assert np.isnan(windows.mean_response.mean[2:5]).all()


def from_records(records, edges, period, chosen):
    """The measures of the `chosen` visits, in the windows between `edges`, folded onto a period if there is one."""
    arrival, end, fate = records.arrival[chosen], np.nan_to_num(records.end[chosen], nan=np.inf), records.fate[chosen]
    count = round(period / (edges[1] - edges[0])) if period else len(edges) - 1

    def added(times, weights):
        return np.histogram(times, edges, weights=np.where(weights, weights, 0.0))[0].reshape(-1, count).sum(0)

    time = np.diff(edges).reshape(-1, count).sum(0)
    present = np.diff([np.clip(edge - arrival, 0, end - arrival).sum() for edge in edges]).reshape(-1, count).sum(0)
    came, admitted = added(arrival, np.ones(len(fate))), added(arrival, fate != "lost")
    stay = np.where(arrival < edges[-1], end - arrival, 0)
    with np.errstate(invalid="ignore"):
        return {
            "mean_length": present / time,
            "throughput": added(end, fate == "served") / time,
            "kill_rate": added(end, np.isin(fate, ["killed", "moved"])) / time,
            "abandon_rate": added(end, fate == "abandoned") / time,
            "loss_rate": added(end, fate == "lost") / time,
            "prob_lost": added(arrival, fate == "lost") / came,
            "prob_abandon": added(arrival, fate == "abandoned") / came,
            "prob_served": added(arrival, fate == "served") / admitted,
            "mean_response": added(arrival, stay) / admitted,
            "mean_wait": added(arrival, stay - records.service[chosen]) / admitted,
        }


@pytest.mark.parametrize("engine", ["event", slow_if_twin("simpy")])
@pytest.mark.parametrize(("period", "horizon", "warmup"), [(None, 21.2, None), (3, 100, None), (3, 397, 4), (3, 10, 0)])
def test_windows_add_up_to_the_records_of_the_same_path(engine, period, horizon, warmup, rng, seed):
    """The records come from a longer run on the same random numbers, so they have everyone's end."""
    net = small_mix(rng, using=("signals", "triggers", "patience", "overflow"), discipline="priority", servers=2)
    net = net.replace(
        arrival={("q0", "c0"): Schedule([0, 1], [3, 0.5], period)},
        servers={"q1": Schedule([0, 1, 2], [2, 0, 1], period)},
    )
    options = {"engine": engine, "seed": seed, "warmup": warmup}
    run = gq.simulate(net, horizon, window=0.5, **options)
    records = gq.simulate(net, horizon + 200, records=True, **options).records
    edges = np.append(np.arange(run.warmup, run.warmup + run.observed, 0.5), run.warmup + run.observed)
    for i, k in np.ndindex(2, 3):
        table = run.windows if k == 2 else run.windows.by_class
        chosen = (records.queue == i) & ((records.customer_class == f"c{k}") | (k == 2))
        for name, truth in from_records(records, edges, period, chosen).items():
            found = table.estimate(name).mean[:, i]
            np.testing.assert_allclose(found if k == 2 else found[:, k], truth, rtol=1e-7, atol=1e-9, err_msg=name)
    weights = run.windows.end - run.windows.start
    np.testing.assert_allclose(np.average(run.windows.mean_length.mean, 0, weights), run.mean_length.mean)


@pytest.mark.parametrize("engine", ["event", "simpy"])
def test_a_day_on_paper(engine):
    """Customers come at 0.1, 0.2, 0.3 and 0.7 for 0.25 each, and the one server is away from 0.3 to 0.6.

    So they are served from 0.1, 0.6, 0.85 and 1.1. The first keeps the server 0.05 beyond its shift.
    """
    net = Network(
        arrival=Trace([0.1, 0.1, 0.1, 0.4]), service=Deterministic(0.25), servers=Schedule([0, 0.3, 0.6], [1, 0, 1])
    )
    windows = gq.simulate(net, 0.8, window=0.1, sojourn=True, engine=engine).windows
    nan = np.nan
    for found, truth in [
        (windows.load, [0, 1, 1, 1, nan, nan, 1, 1]),
        (windows.mean_length, [0, 1, 2, 2.5, 2, 2, 2, 3]),
        (windows.throughput, [0, 0, 0, 10, 0, 0, 0, 0]),
        (windows.mean_wait, [nan, 0, 0.4, 0.55, nan, nan, nan, 0.4]),
        (windows.waits.within(0.5), [nan, 1, 1, 0, nan, nan, nan, 1]),
        (windows.waits.within(0, "served"), [nan, 1, 0, 0, nan, nan, nan, 0]),
    ]:
        np.testing.assert_allclose(found.mean[:, 0], truth, atol=1e-9)
        assert np.isnan([found.low, found.high]).all()
    np.testing.assert_allclose(windows.waits.quantile(0.5).mean[1:4, 0], [0, 0.4, 0.55], rtol=0.04)
    assert "±" not in str(windows)
    assert "one path" in windows.notes[0]


def test_those_who_never_leave_leave_their_windows_without_a_mean_wait(seed):
    net = Network(arrival=Schedule([0, 2], [20, 0]), service=100, servers=Schedule([0, 1.5], [5, 0]))
    windows = gq.simulate(net, 2, window=1, replications=50, sojourn=True, seed=seed).windows
    assert windows.mean_wait.mean[0, 0] < 0.01
    assert np.isnan(windows.mean_wait.mean[1, 0])
    assert windows.mean_wait.high[1, 0] == windows.waits.quantile(0.9).high[1, 0] == np.inf
    assert windows.waits.within(0.1).mean[1, 0] == pytest.approx(0.5, abs=0.1)
    assert "first in the window from 1" in windows.notes[0]


def test_a_model_with_no_schedule_is_followed_from_time_zero_even_if_it_grows(seed):
    windows = gq.simulate(Network(arrival=200, service=100), 2.5, window=1, replications=40, seed=seed).windows
    assert windows.end.tolist() == [1, 2, 2.5]
    assert_estimates(windows.mean_wait[:, 0], [0.51, 1.51, 2.26], within=0.15)


def test_a_few_initial_customers_leave_a_far_quantile_open(seed):
    windows = gq.simulate(Network(service=1), 5, window=5, initial=3, replications=2, sojourn=True, seed=seed).windows
    assert windows.waits.quantile(0.95).high[0, 0] == np.inf


def test_a_queue_that_grows_has_no_length_in_any_window(seed):
    windows = gq.simulate(DAY.replace(service=1.5), 4e4, window=2, sojourn=True, seed=seed).windows
    assert np.isinf(windows.mean_length.mean).all()
    assert np.isnan(windows.waits.within(1).mean).all()
    assert_estimates(windows.throughput, 1.5, within=0.06)


def test_every_measure_has_windows_and_a_table(seed):
    net = small_mix(np.random.default_rng(seed), when_full="lose").replace(servers=Schedule([0, 1], [1, 2], 2))
    windows = pickle.loads(pickle.dumps(gq.simulate(net, 200, window=0.5, sojourn=True, seed=seed))).windows
    for name in MEASURES:
        assert windows.estimate(name).mean.shape == (4, 2)
        assert windows.by_class.estimate(name).mean.shape == (4, 2, 2)
    assert windows.by_class.waits.within(1).mean.shape == windows.waits.by_class.quantile(0.5).mean.shape == (4, 2, 2)
    frame = windows.to_frame()
    assert list(frame.columns[:3]) == ["start", "queue", "class"]
    np.testing.assert_array_equal(frame["mean_length"], windows.by_class.mean_length.mean.ravel())
    assert "(all)" in str(windows)
    assert "(all)" in str(windows.waits)


@pytest.mark.slow
def test_with_no_horizon_the_windows_are_precise_too(seed):
    net = DAY.replace(arrival=Schedule([0, 2], [1, 2], period=4))
    run = gq.simulate(net, window=4 / 400, seed=seed, max_events=10**8)
    assert run.converged
    assert run.windows.throughput.reach.max() <= 0.0501 * run.windows.throughput.mean.max()
    assert run.events > 2 * gq.simulate(net, seed=seed).events
    np.testing.assert_allclose(run.windows.mean_length.mean.mean(0), run.mean_length.mean)


def test_periods_in_which_little_happens_take_no_time_and_no_memory(seed):
    net = Network(arrival=Schedule([0, 1e-4], [1, 0], period=2e-4), service=1)
    gq.simulate(net, 1, window=1e-5)
    tracemalloc.start()
    windows = gq.simulate(net, 4e4, window=1e-5, seed=seed).windows  # four billion of them
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7
    assert_estimates(windows.load, 0.5, within=0.1)
    assert np.isnan(windows.mean_wait.mean[:, 0]).tolist() == [False] * 10 + [True] * 10


def test_threads_and_sweeps_give_the_same_windows(seed):
    one, two = (gq.simulate(DAY, 80, window=1, replications=40, workers=k, seed=seed).windows for k in (1, 2))
    assert one.to_frame().equals(two.to_frame())
    swept = gq.sweep([DAY, DAY.replace(arrival=1)], 4000, window=2, seed=seed)
    assert swept[0].windows.to_frame().equals(gq.sweep([DAY], 4000, window=2, seed=seed)[0].windows.to_frame())
    assert_estimates(swept[0].windows.load, gq.simulate(DAY, 1e5, window=2, seed=seed).windows.load.mean, within=0.1)
    assert len(swept[1].windows.start) == 2000


@pytest.mark.parametrize(
    ("net", "options", "message"),
    [
        (DAY, {"window": 3}, "does not divide the schedules' period of 4"),
        (DAY, {"window": 8, "horizon": 2}, "does not divide"),
        (DAY, {"window": 0}, "window is 0"),
        (DAY, {"window": "1h"}, "window is '1h'"),
        (DAY, {"window": 1e-9}, "can have 100,000"),
        (DAY, {"window": 1e-4, "sojourn": True}, "can have 10,000"),
        (DAY, {"window": 1, "horizon": 1e14}, "too coarse"),
        (Network(arrival=1, service=2), {"window": 1}, "Give a horizon"),
    ],
)
def test_bad_windows_are_refused(net, options, message):
    with pytest.raises(gq.ModelError, match=message):
        gq.simulate(net, **options)


def test_what_was_not_kept_says_how_to_get_it():
    with pytest.raises(gq.ModelError, match="window="):
        _ = gq.simulate(DAY, 40).windows
    with pytest.raises(gq.ModelError, match="sojourn=True"):
        _ = gq.simulate(DAY, 40, window=1).windows.waits
    with pytest.raises(gq.ModelError, match="fate is 'lost'"):
        gq.simulate(DAY, 40, window=1, sojourn=True).windows.waits.within(1, "lost")


def test_the_command_line_prints_windows(tmp_path):
    DAY.to_file(path := tmp_path / "day.toml")
    command = ["simulate", str(path), "--horizon", "400", "--window", "2", "--sojourn", "--seed", "1"]
    windows = gq.simulate(DAY, 400, window=2, sojourn=True, seed=1).windows
    assert str(windows) in CliRunner().invoke(main, command).stdout
    found = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert [row["load"] for row in found["windows"]] == windows.load.mean.ravel().tolist()
    assert [row["start"] for row in found["window_waits"]] == [0, 2]


def test_the_plot_has_a_level_a_band_and_the_schedule(seed):
    plot = pytest.importorskip("gqsim.plot")
    run = gq.simulate(DAY, 400, window=1, seed=seed)
    ax = plot.windows(run, "load")
    np.testing.assert_array_equal(ax.lines[0].get_ydata()[::2], run.windows.load.mean[:, 0])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == run.windows.load.high.max()
    assert ax.patches[0].get_data().edges.tolist() == [0, 2, 4]
    assert ax.get_legend().get_texts()[1].get_text() == "arrival rate (up to 3)"
    with pytest.raises(gq.ModelError, match="shape"):
        plot.windows(run, run.load, ax=ax)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["seldom fills the room", "load 0.5"])
def test_the_intervals_cover(name, seed):
    """Each by itself, and then one drawn from each run, since those of one run are not independent."""
    (case,) = [case for key, case in schedule_cases.CASES.items() if name in key]
    rng, runs = np.random.default_rng(seed), 40
    covered = np.array([list(case(seed + k).covered.values()) for k in range(runs)])
    assert (~covered).sum(0).max() <= most_failures(runs, 0.1)
    assert (~covered[np.arange(runs), rng.integers(covered.shape[1], size=runs)]).sum() <= most_failures(runs, 0.05)


def test_a_sweep_stacks_the_windows_of_its_runs():
    def desk(servers, period=4):
        arrival = {(0, "a"): Schedule([0, 2], [1, 0.2], period=period), (0, "b"): 0.1}
        return Network(classes=["a", "b"], arrival=arrival, service=2, servers=servers)

    found = gq.sweep([desk(1), desk(2), desk(3)], 200, window=2, sojourn=True)
    stacked, own = found.windows, found[1].windows
    assert stacked.load.mean.shape == (3, 2, 1)
    assert np.array_equal(stacked.by_class.load.high[1], own.by_class.load.high)
    assert np.array_equal(stacked.waits.by_class.within(0.1).mean[1, 0], own.waits.by_class.within(0.1).mean[0])
    assert np.array_equal(stacked.waits.quantile(0.9).mean[1], own.waits.quantile(0.9).mean)
    assert str(own) in str(stacked)
    with pytest.raises(gq.ModelError, match="Variant 1 has other windows"):
        _ = gq.sweep([desk(1), desk(1, period=8)], 200, window=2).windows


def test_one_path_promises_no_intervals_and_asks_for_replications():
    rush = Network(arrival=Schedule([0, 4], [3, 0]), service=1)
    assert "one path of each" in gq.sweep([rush], 8).title()
    assert gq.compare(gq.simulate(rush, 8), {"load": [0.1]}).verdict.endswith("Give more replications.")


def test_the_twin_soon_stops_following_those_at_a_queue_that_has_closed():
    closed = Network(arrival=1, service=1, servers=Schedule([0], [0]), population=1)
    assert "had not left" in gq.simulate(closed, 4, window=2, engine="simpy").windows.notes[-1]


def test_a_visit_that_ends_after_the_slices_have_doubled_joins_those_that_came_with_it():
    request = replace(parse_request(DAY, None), timetable=Timetable(4, window=2, windows=2))
    keeper = WindowKeeper(request, start=8, span=4, slices=5)
    visit = {"queue": 0, "place": 0, "fate": 0, "arrival": 23, "stay": 1, "wait": 0}
    keeper.book.visit(**visit)
    keeper.merge_pairs()
    keeper.book.visit(**visit)
    assert keeper.sums.visits[..., 0, 0, VISITS].tolist() == [[0, 0], [0, 2], [0, 0], [0, 0], [0, 0]]
