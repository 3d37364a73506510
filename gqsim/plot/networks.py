"""Pictures of a network."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gqsim.errors import ModelError
from gqsim.model import CUSTOMER, SIGNAL, Given, Network, by_position, is_dict, numbers, plain_array, require_network
from gqsim.plot import style
from gqsim.plot.arrows import KINDS, draw_links, kinds_of
from gqsim.plot.estimates import quick_solution
from gqsim.plot.layout import Layout

MOST_QUEUES, MOST_IN_A_RING, MOST_IN_A_COLUMN, MOST_LINKS = 80, 24, 32, 1000
MOST_CELLS = 250

SMALLEST_NAMED = 6
"""The radius in points of the smallest disc that has room for a name beside it."""


def network(net: Given, load: Given = None, *, positions: Given = None, ax: Axes | None = None) -> Axes:
    """Queues shaded by load, solid arrows for customers and dashed ones for signals, wider for higher rates.

    A queue's population stands under its name, as n₀.

    Parameters
    ----------
    net
        A `Network`, or a fitted `RNNRegressor` or `RNNClassifier`, which is drawn for the middle of its input
        range. One too large to draw is shown by `routing_matrix` instead.
    load
        A `Run`, a `Solution`, or a value for each queue. By default the exact loads, if those are quick to find.
    positions
        An (x, y) for each queue, in place of the automatic layout.
    """
    if hasattr(net, "layer_sizes_"):
        net = _at_middle_input(net)
    require_network(net)
    layout = _automatic_layout(net) if positions is None else _given_layout(net, positions)
    if layout is None:
        return routing_matrix(net, ax=ax)

    tallest = 0 if layout.column is None else np.bincount(layout.column).max()
    flat = np.ptp(layout.position[:, 1]) < 1e-9
    ax = style.axes(ax, "", "", (6.4, 2.6 if flat else 4.8))
    ax.set(xticks=[], yticks=[], xlim=(-0.25, 1.25), ylim=(0, 1) if tallest > 4 else (-0.25, 1.25))
    ax.spines[:].set_visible(False)
    ax.set_xlabel("layers, from input to output" if tallest > 2 else "queues, and their links (wider for higher rates)")
    radius = _radius(ax, len(net), tallest, flat)
    draw_links(ax, net.compiled, layout, radius)
    _draw_queues(ax, net, layout, radius, _loads(net, load))
    used = [list(KINDS.values())[kind] for kind in np.union1d([CUSTOMER, SIGNAL], kinds_of(net.compiled))]
    style.legend(ax, [(Line2D([], [], color=c, linestyle=dash), name) for name, c, dash in used], above=True)
    return ax


def _at_middle_input(model: Given) -> Network:
    row = model.input_low_ + np.nan_to_num(model.input_span_, posinf=0) / 2  # a constant column has an endless span
    if not hasattr(model, "feature_names_in_"):
        return model.to_network(row)
    import pandas as pd

    return model.to_network(pd.DataFrame([row], columns=model.feature_names_in_))


def _radius(ax: Axes, queues: int, tallest: int, flat: bool) -> float:
    """Of a queue's disc, in points: smaller where there are many, or the axes are small."""
    width, height = np.multiply(ax.get_position().size, ax.figure.bbox.size) / ax.figure.dpi
    room = min(width / 4, 1 if flat else height / 3.2, 1)
    in_a_line = max(tallest, queues / (2.2 if tallest else 1.5))
    return float(np.clip(100 / in_a_line, 3.5, 19)) * max(room, 0.4)


def _given_layout(net: Network, positions: Given) -> Layout:
    if hasattr(positions, "iloc"):  # a data frame with a row for each queue
        columns = [numbers("positions", column, net.compiled.names, np.nan) for _, column in positions.items()]
        positions = np.column_stack(columns)
    elif is_dict(positions):
        names = net.compiled.names
        known = {key: place for key, place in positions.items() if not isinstance(key, str) or key in names}
        by_queue = by_position("positions", known, names)
        positions = [by_queue.get(i, (np.nan, np.nan)) for i in range(len(net))]
    given = plain_array("positions", positions).astype(float)
    if given.shape != (len(net), 2) or not np.isfinite(given).all():
        raise ModelError(f"positions lacks some queues. Give an (x, y) for each of the {len(net)}.")
    centred = (given - (given.min(0) + given.max(0)) / 2) / np.maximum(np.ptp(given, axis=0), 1e-12)
    return Layout(centred + 0.5, np.degrees(np.arctan2(centred[:, 1], centred[:, 0])))


def _automatic_layout(net: Network) -> Layout | None:
    """None if the network is too large to draw."""
    if len(net) > MOST_QUEUES or len(net.compiled.transitions.rate) > MOST_LINKS:
        return None
    layout = Layout.of(net)
    fits = len(net) <= MOST_IN_A_RING if layout.column is None else np.bincount(layout.column).max() <= MOST_IN_A_COLUMN
    return layout if fits else None


def _loads(net: Network, load: Given) -> np.ndarray | None:
    if load is None:
        solution = quick_solution(net)
        return None if solution is None else solution.load
    load = getattr(load, "load", load)
    return numbers("load", load.mean if hasattr(load, "stderr") else load, net.compiled.names)


def _draw_queues(ax: Axes, net: Network, layout: Layout, radius: float, load: np.ndarray | None) -> None:
    shading: style.Options = {"c": "white"} if load is None else {"c": load, "cmap": style.SHADES, "vmin": 0, "vmax": 1}
    discs = ax.scatter(
        layout.position[:, 0],
        layout.position[:, 1],
        s=(2 * radius) ** 2,
        edgecolors=style.INK,
        linewidths=0.8,
        zorder=3,
        **shading,
    )
    if load is not None:
        ax.figure.colorbar(discs, ax=ax, label="load", shrink=0.7)
    for i, name in enumerate(net.names if radius >= SMALLEST_NAMED else ()):
        size = min(9, 0.7 * radius)
        lines = [style.plain(name), f"n₀={net.population[i]:,}"] if net.population[i] else [style.plain(name)]
        inside = max(len(name), *map(len, lines[1:]), 0) * size * 0.55 < 2 * radius
        side = np.radians(layout.outward[i] if layout.column is None and len(net) > 2 else -90)
        colour = "white" if inside and load is not None and load[i] > 0.55 else style.INK
        ax.annotate(
            "\n".join(lines),
            layout.position[i],
            (0, 0) if inside else (radius + size * np.array([1, len(lines)])) * [np.cos(side), np.sin(side)],
            textcoords="offset points",
            ha="center" if inside else _alignment(side),
            va="center",
            color=colour,
            fontsize=size,
            bbox=None if inside else {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            zorder=4,
        )


def _alignment(side: float) -> str:
    """Of a name that stands in this direction from its disc."""
    if abs(np.cos(side)) < 0.3:
        return "center"
    return "left" if np.cos(side) > 0 else "right"


def routing_matrix(net: Network, *, ax: Axes | None = None) -> Axes:
    """A row for each source and a column for each target, darker for likelier links.

    A cell with links of several kinds is darker than any. Above 250 queues, a cell sums a block of them.
    """
    require_network(net)
    n, cells = len(net), min(len(net), MOST_CELLS)
    ax = style.axes(ax, "to queue", "from queue", (5.2, 5))
    kinds, sums = [KINDS[key] for key in net.compiled.links], []
    for links in net.compiled.links.values():
        row, column = (ends.astype(np.int64) * cells // n for ends in (links.source, links.target))
        sums.append(np.bincount(row * cells + column, links.value, cells**2).reshape(cells, cells, 1))
    image, largest = np.ones((cells, cells, 3)), float(np.max(sums)) or 1.0
    for total, (_, colour, _) in zip(sums, kinds, strict=True):
        image *= 1 - np.sqrt(total / largest) * (1 - np.array(to_rgb(colour)))
    ax.imshow(image, extent=(-0.5, n - 0.5, n - 0.5, -0.5), interpolation="nearest")
    ax.spines[:].set_visible(True)
    if n <= style.MOST_TICKS:
        style.name_ticks(ax.xaxis, net, range(n), rotation=90)
        style.name_ticks(ax.yaxis, net, range(n))
    style.legend(ax, [(Patch(color=colour), name) for name, colour, _ in kinds], above=True)
    return ax
