import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text
from numpy.testing import assert_allclose
from support import large_network

import gqsim as gq
from gqsim import plot
from gqsim.rnn import RNNRegressor

AWKWARD = [r"$\nonsense$_1", "_<b>"]
NET = gq.example("recurrent").replace(names=AWKWARD, p_plus=[[0.1, 0.3], [0.3, 0]])
RUN = gq.simulate(NET, 40, seed=1, trace=True, histogram=True)
MODEL = RNNRegressor(3, max_iter=20, random_state=0).fit([[0, 0], [1, 0], [0, 1]], [0, 1, 2])

PLOTS = {
    "network": lambda ax: plot.network(NET, ax=ax),
    "routing_matrix": lambda ax: plot.routing_matrix(NET, ax=ax),
    "sample_path": lambda ax: plot.sample_path(RUN, ax=ax),
    "raster": lambda ax: plot.raster(RUN, ax=ax),
    "comparison": lambda ax: plot.comparison(gq.compare(RUN, gq.solve(NET)), ax=ax),
    "length_distribution": lambda ax: plot.length_distribution(RUN, ax=ax),
    "convergence": lambda ax: plot.convergence(NET, [10, 100], ax=ax),
    "transient": lambda ax: plot.transient(gq.transient(NET, [0, 1, 2], replications=9), ax=ax),
    "sweep": lambda ax: plot.sweep(gq.sweep({r: NET.replace(service=r) for r in (3, 0.5, 2)}, 1e4), ax=ax),
    "response_surface": lambda ax: plot.response_surface(ax=ax),
    "loss_curve": lambda ax: plot.loss_curve(dict.fromkeys(AWKWARD, MODEL), ax=ax),
    "forecast": lambda ax: plot.forecast([1, 2], dict.fromkeys(AWKWARD, (3, 4)), [3, 5], ax=ax),
}


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("name", plot.__all__)
def test_every_plot_draws_on_the_axes_given_or_on_new_ones(name, ax, tmp_path, monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    plt.switch_backend("agg")
    plt.close("all")
    assert PLOTS[name](ax) is ax
    assert not plt.get_fignums()
    assert ax.get_xlabel()
    assert ax.get_ylabel() or name == "network"
    ax.figure.savefig(tmp_path / "picture.png")  # a name read as mathematics would raise here
    assert PLOTS[name](None).has_data()
    plt.close("all")


@pytest.mark.parametrize("name", ["network", "raster", "comparison", "sweep", "transient", "loss_curve", "forecast"])
def test_names_are_shown_as_typed(name, ax):
    assert set(AWKWARD) <= {text.get_text().replace(r"\$", "$") for text in PLOTS[name](ax).findobj(Text)}


def test_a_network_has_an_arrow_for_each_flow_and_is_shaded_by_load(ax):
    shafts = plot.network(NET, ax=ax).findobj(FancyArrowPatch)[::2]
    assert sum(arrow.get_linestyle() == "-" for arrow in shafts) == 3 + 2 + 2  # links, arrivals, exits
    assert sum(arrow.get_linestyle() != "-" for arrow in shafts) == 2 + 2
    assert_allclose(ax.collections[0].get_array(), gq.solve(NET).load)


def test_a_trained_model_is_drawn_in_columns(ax):
    across = plot.network(MODEL, ax=ax).collections[0].get_offsets()[:, 0]
    assert across.tolist() == [0] * 4 + [0.5] * 3 + [1]


def test_a_large_network_becomes_a_matrix(ax, rng):
    assert plot.network(large_network(rng, 100_000), ax=ax).images[0].get_array().shape == (250, 250, 3)


def test_a_path_and_its_raster_mark_what_happened():
    own = RUN.trace.queue == 0
    marks = {line.get_label(): line.get_xdata() for line in plot.sample_path(RUN, ax=Figure().subplots()).lines}
    spikes, kills = plot.raster(RUN, 0, ax=(ax := Figure().subplots())).lines
    for kind, drawn in (
        ("service", marks["service"]),
        ("service", spikes.get_xdata()[::3]),
        ("kill", kills.get_xdata()),
    ):
        assert_allclose(drawn, RUN.trace.time[own & (RUN.trace.kind == kind)])
    times, lengths = RUN.trace.lengths(0)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    bands = abs(np.trapezoid(y, x)) / 0.7
    assert bands == pytest.approx(np.diff(times) @ (lengths[:-1] > 0))


def test_awkward_results_still_plot(ax, rng):
    for net in (gq.Network(arrival=[2, 0], service=1), large_network(rng, 50, arrival=rng.uniform(0, 2, 50))):
        result = gq.validate(net, 1e4, histogram=True, trace=True)
        plot.comparison(result, "mean_length", ax=ax)
        for draw in (plot.length_distribution, plot.sample_path, plot.raster):
            assert draw(result.run, 1, ax=ax).has_data()
    with pytest.raises(gq.ModelError, match="trace=True"):
        plot.raster(gq.simulate(NET, 1))


def test_tables_in_jupyter_escape_names_and_are_cut_short(rng):
    for result in (NET, gq.solve(NET), RUN, RUN.trace, gq.compare(RUN, gq.solve(NET)), gq.sensitivity(NET, 0)):
        html = result._repr_html_()
        assert "_&lt;b&gt;" in html
        assert html.count("$") == html.count("<span>$</span>") > 0
    large = large_network(rng, 5000)
    for result in (large, gq.solve(large), gq.validate(large, 10)):
        assert result._repr_html_().count("<tr>") < 25
        assert len(result.to_frame()) >= 5000
