"""How `solve` chooses a method, and what every `Solution` has."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import gqsim as gq
from gqsim.cli import main
from gqsim.solver import METHODS, has_product_form

CLERK = gq.Network(arrival=0.5, service=gq.Deterministic(1))
LOOP = gq.Network(service=[1, 2], p_plus=[[0, 1], [1, 0]], population=[3, 0])


def test_auto_takes_the_first_that_applies():
    assert gq.solve(CLERK).title().startswith("Formula: stable")
    shared = CLERK.replace(discipline="ps")
    assert gq.solve(shared).method == "product_form"
    assert gq.solve(shared, "formula").method == "formula"
    assert_allclose(gq.solve(shared, "formula").mean_length, gq.solve(shared).mean_length)


def test_a_refusal_gives_the_reason_of_each_method_that_was_tried():
    net = CLERK.replace(servers=2)
    with pytest.raises(gq.NoProductFormError, match=r"(?s)product form.*'q0'.*formula.*'q0'.*simulate") as refusal:
        gq.solve(net)
    assert str(refusal.value).count("\n- ") == len(METHODS)
    with pytest.raises(gq.NoProductFormError, match=r"^The formula method is for lone queues.*auto"):
        gq.solve(gq.example("tandem"), "formula")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "formulas"}, "Did you mean 'formula'"),
        ({"method": []}, "method is"),
        ({"max_states": 0}, "max_states"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(gq.ModelError, match=message):
        gq.solve(CLERK, **options)


@pytest.mark.parametrize("changes", [{"p_plus": [[0, 1], [1, 0]]}, {"p_plus": [[0, 1], [0, 1]]}, {"service": [0, 1]}])
def test_endless_servers_that_nobody_leaves_have_no_steady_state(changes):
    net = gq.Network(**{"arrival": [1, 0], "service": 1, "servers": "inf"} | changes)
    with pytest.raises(gq.NoProductFormError, match="grows without bound"):
        gq.solve(net, "product_form")


def test_endless_servers_before_a_saturated_queue_stay_finite():
    net = gq.Network(arrival=[1, 0], service=[2, 3], servers=["inf", 1], p_plus=[[0, 1], [1, 0]])
    assert_allclose(gq.solve(net).mean_length, [2, np.inf])


def test_a_trigger_that_never_fires_feeds_nothing():
    net = gq.Network(
        arrival=[1, 0],
        negative_arrival=[1, 0],
        service=2,
        servers=["inf", 1],
        signal_hit="per_server",
        trigger_plus={0: {1: 1}},
        p_plus={1: {1: 1}},
    )
    assert_allclose(gq.solve(net.replace(population=[0, 3])).mean_length, [0.5, 3])
    with pytest.raises(gq.NoProductFormError, match="neither enter nor leave queue 'q1'"):
        gq.solve(net)


def test_times_and_shares():
    net = gq.Network(
        arrival=[1, 1, 1, 0, 3, 1e-3],
        negative_arrival=[0, 1, 0, 0, 0, 0],
        service=2,
        servers=[1, 1, 1, 1, 1, 10],
        discipline=["fcfs", "fcfs", "ps", "fcfs", "fcfs", "fcfs"],
    )
    solution, offered = gq.solve(net), 5e-4
    erlang_c = stats.poisson(offered).pmf(10) / (1 - offered / 10)
    assert_allclose(solution.mean_response, [1, 1 / 2, 1, np.nan, np.inf, 0.5])
    assert_allclose(solution.mean_wait, [0.5, 1 / 6, 0, np.nan, np.inf, erlang_c / (20 - 1e-3)], rtol=1e-10)
    assert_allclose(solution.prob_lost, [0, 0, 0, np.nan, 0, 0])
    rare = gq.solve(gq.Network(arrival=1e-20, service=1, servers=3))
    assert rare.busy_probability([True]) == pytest.approx(1e-20, rel=1e-12, abs=0)


def test_a_chain_s_size_and_cuts_are_shown():
    solution = replace(gq.solve(CLERK), method="chain", states=1200, cut={"q0": 64})
    assert solution.title().startswith("Markov chain of 1,200 states")
    assert "'q0' at 64" in solution.notes[0]


def test_a_solution_pickled_by_the_first_release_opens():
    solution = gq.solve(gq.example("recurrent"))
    later = {"method", "mean_queued", "loss_rate", "lengths", "states", "cut"}
    old = object.__new__(gq.Solution)
    vars(old).update({key: value for key, value in vars(solution).items() if key not in later})
    opened = pickle.loads(pickle.dumps(old))
    assert repr(opened) == repr(solution)
    assert_allclose(opened.mean_wait, solution.mean_wait)
    assert opened.probability({0: 2}) == solution.probability({0: 2})


@pytest.mark.parametrize(
    ("net", "reason"), [(LOOP, "closed part"), (CLERK.replace(discipline="ps"), "not exponential")]
)
def test_what_needs_the_traffic_equations_names_the_reason(net, reason):
    assert not has_product_form(net.compiled)
    with pytest.raises(gq.NoProductFormError, match=f"'q0'.*{reason}.*sensitivity"):
        gq.sensitivity(net, 0)
    with pytest.raises(gq.NoProductFormError, match=f"'q0'.*{reason}.*solve_loads"):
        gq.solve_loads(net)


def test_a_population_that_leaves_does_not_stop_them():
    net = gq.tandem(2, [4, 1], 0.5).replace(population=5)
    assert_allclose(gq.solve_loads(net), [[0.5, 0.5]])
    assert_allclose(gq.sensitivity(net, "q1").arrival, [0.125, 0.5])


def test_the_command_line_takes_and_shows_the_method(tmp_path):
    CLERK.to_file(path := str(tmp_path / "clerk.toml"))
    printed = json.loads(CliRunner().invoke(main, ["solve", path, "--json", "--max-states", "1e6"]).stdout)
    assert (printed["method"], printed["states"], printed["cut"]) == ("formula", None, {})
    for command in ("solve", "validate"):
        refused = CliRunner().invoke(main, [command, path, "--method", "product_form"])
        assert refused.exit_code == 2
        assert "The product form does not cover" in refused.stderr


def test_plots_draw_and_name_the_theory_of_the_run_s_own_start():
    from matplotlib.figure import Figure

    def drawn(run):
        ax = gq.plot.length_distribution(run, ax=Figure().subplots())
        return {line.get_label(): line.get_ydata() for line in ax.lines}

    assert drawn(gq.simulate(CLERK, 1e3, histogram=True))["formula"][0] == 0.5
    assert_allclose(drawn(gq.simulate(LOOP, 1e3, histogram=True, initial=[1, 0]))["product form"], [1 / 3, 2 / 3])
    means_only = CLERK.replace(negative_arrival=0.1, batch="all")
    assert "formula" not in drawn(gq.simulate(means_only, 1e3, histogram=True))
    swept = gq.sweep([CLERK, CLERK.replace(servers=2), CLERK.replace(discipline="ps")], 1e3)
    assert_allclose(gq.plot.sweep(swept, ax=Figure().subplots()).lines[0].get_ydata(), [0.75, np.nan, 1])
