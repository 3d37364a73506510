"""Pictures of a network."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, Wedge

from gqsim.errors import ModelError
from gqsim.model import (
    CUSTOMER,
    SIGNAL,
    Given,
    Network,
    blocks,
    by_position,
    has_operations,
    is_dict,
    numbers,
    plain_array,
    require_network,
)
from gqsim.plot import style
from gqsim.plot.arrows import KINDS, NO_CLASS, Arrow, arrows_of, class_colour, draw_links, drawn_places, points_from
from gqsim.plot.estimates import quick_solution
from gqsim.plot.layout import Layout

MOST_QUEUES, MOST_IN_A_RING, MOST_IN_A_COLUMN, MOST_LINKS = 80, 24, 32, 1000
MOST_CELLS = 250

SMALLEST_NAMED = 6
"""The radius in points of the smallest disc that has room for a name beside it."""

MOST_CLASSES = len(style.PALETTE)
RING = 0.2
"""The share of a disc's radius that the ring of its classes takes."""

BLOCKS: style.Options = {"linewidth": 3, "edgecolor": style.INK, "facecolor": "none"}
BREAKS: style.Options = {"marker": "X", "linestyle": "", "color": style.INK, "markeredgecolor": "white"}


def network(net: Given, load: Given = None, *, positions: Given = None, ax: Axes | None = None) -> Axes:
    """Queues shaded by load, solid arrows for customers and dashed ones for signals, wider for higher rates.

    A queue's population stands under its name, as n₀, and endless servers as c=∞. A queue that blocks has a thick
    rim, and one that can break down a cross. Up to six classes have a colour each: on their arrows, and on a ring
    that shows their loads.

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
    if positions is None and len(net) > MOST_QUEUES:
        return routing_matrix(net, ax=ax)
    by_class = 0 < len(net.classes) <= MOST_CLASSES
    arrows = arrows_of(net.compiled, by_class=by_class)
    layout = _automatic_layout(net, arrows) if positions is None else _given_layout(net, positions)
    if layout is None:
        return routing_matrix(net, ax=ax)

    tallest = 0 if layout.column is None else np.bincount(layout.column).max()
    flat = np.ptp(layout.position[:, 1]) < 1e-9
    ax = style.axes(ax, "", "", (6.4, 4.8 if not flat else 2.6 if _is_plain(net, arrows) else 3.8))
    ax.set(xticks=[], yticks=[], xlim=(-0.25, 1.25), ylim=(0, 1) if tallest > 4 else (-0.25, 1.25))
    ax.spines[:].set_visible(False)
    ax.set_xlabel("layers, from input to output" if tallest > 2 else "queues, and their links (wider for higher rates)")
    radius = _radius(ax, len(net), tallest, flat)
    draw_links(ax, net.compiled, arrows, layout, radius)
    result = quick_solution(net) if load is None else load
    _draw_queues(ax, net, layout, radius, _loads(net, result))
    entries = _kinds_in_legend(net, arrows, by_class) + _mark_queues(ax, net, layout, radius)
    if by_class:
        entries = _explain_classes(ax, net, arrows) + entries
        _draw_rings(ax, net, layout, radius, result)
    elif net.classes:
        style.remark(ax, f"The {len(net.classes):,} classes are drawn as one. routing_matrix tells them apart.")
    if not all(drawn_places(net.compiled)[links.source].all() for links in net.compiled.links.values()):
        style.remark(ax, "A class has arrows only where it can come.")
    style.legend(ax, entries, above=True, long_samples=len(entries) > 2)
    return ax


def _is_plain(net: Network, arrows: dict[Arrow, float]) -> bool:
    """Whether the picture has only customers and signals to explain."""
    return not (net.classes or has_operations(net.compiled)) and all(arrow.kind <= SIGNAL for arrow in arrows)


def _kinds_in_legend(net: Network, arrows: dict[Arrow, float], by_class: bool) -> list[style.Entry]:
    used = {arrow.kind for arrow in arrows} | ({CUSTOMER, SIGNAL} if _is_plain(net, arrows) else {CUSTOMER})
    kinds = [kind for k, kind in enumerate(KINDS.values()) if k in used]
    return [(Line2D([], [], color=style.GREY if by_class else c, linestyle=dash), name) for name, c, dash in kinds]


def _explain_classes(ax: Axes, net: Network, arrows: dict[Arrow, float]) -> list[style.Entry]:
    entries: list[style.Entry] = [(Patch(color=class_colour(k)), style.plain(c)) for k, c in enumerate(net.classes)]
    if any(arrow.target_class == NO_CLASS for arrow in arrows):
        entries.append((Patch(color=class_colour(NO_CLASS)), "any class"))
    if any(arrow.source_class != arrow.target_class for arrow in arrows):
        style.remark(ax, "An arrow's head shows the class that it reaches.")
    return entries


def _mark_queues(ax: Axes, net: Network, layout: Layout, radius: float) -> list[style.Entry]:
    """Those that block, and those that break down."""
    entries: list[style.Entry] = []
    blocking, breaking = (np.flatnonzero(each[: len(net)]) for each in (blocks(net.compiled), net.compiled.can_break))
    for i in blocking.tolist():
        ax.add_artist(Circle((0, 0), radius, transform=points_from(ax, layout, i), zorder=3.2, clip_on=False, **BLOCKS))
    for i in breaking.tolist():
        size, at_queue = max(0.6 * radius, 6), points_from(ax, layout, i)
        ax.add_artist(Line2D([0], [0.9 * radius], markersize=size, transform=at_queue, zorder=3.3, **BREAKS))
    if len(blocking):
        rim = Line2D([], [], marker="o", linestyle="", markersize=9, color="white", mec=style.INK, mew=2.5)
        entries.append((rim, "blocks when full"))
    if len(breaking):
        entries.append((Line2D([], [], markersize=10, **BREAKS), "breaks down"))
    return entries


def _draw_rings(ax: Axes, net: Network, layout: Layout, radius: float, result: Given) -> None:
    """Clockwise from the top, an arc for each class's load. The whole ring would be a load of 1."""
    load = _values(getattr(result, "by_class", result))
    if np.shape(load) != (len(net), len(net.classes)) or not np.nan_to_num(load).any():
        return
    for i, loads in enumerate(np.nan_to_num(load)):
        ring: style.Options = {"width": RING * radius, "transform": points_from(ax, layout, i), "zorder": 3.1}
        wider: style.Options = ring | {"width": 1.5 * RING * radius}  # which parts the ring from the shading within
        ax.add_artist(Wedge((0, 0), radius, 0, 360, facecolor="white", **wider))
        ends = 90 - 360 * np.cumsum(np.append(0, loads))
        for k in np.flatnonzero(loads).tolist():
            ax.add_artist(Wedge((0, 0), radius, ends[k + 1], ends[k], facecolor=class_colour(k), **ring))
        ax.add_artist(Circle((0, 0), radius, transform=ring["transform"], zorder=3.15, fill=False, linewidth=0.8))
    style.remark(ax, "The ring of a queue shows the load of each class.")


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
        columns = [numbers("positions", column, net.compiled.queues, np.nan) for _, column in positions.items()]
        positions = np.column_stack(columns)
    elif is_dict(positions):
        names = net.compiled.queues
        known = {key: place for key, place in positions.items() if not isinstance(key, str) or key in names}
        by_queue = by_position("positions", known, names)
        positions = [by_queue.get(i, (np.nan, np.nan)) for i in range(len(net))]
    given = plain_array("positions", positions).astype(float)
    if given.shape != (len(net), 2) or not np.isfinite(given).all():
        raise ModelError(f"positions lacks some queues. Give an (x, y) for each of the {len(net)}.")
    centred = (given - (given.min(0) + given.max(0)) / 2) / np.maximum(np.ptp(given, axis=0), 1e-12)
    return Layout(centred + 0.5, np.degrees(np.arctan2(centred[:, 1], centred[:, 0])))


def _automatic_layout(net: Network, arrows: dict[Arrow, float]) -> Layout | None:
    """None if the network is too large to draw."""
    if len(arrows) > MOST_LINKS:
        return None
    layout = Layout.of(net, np.array([arrow[:2] for arrow in arrows], int).reshape(-1, 2))
    fits = len(net) <= MOST_IN_A_RING if layout.column is None else np.bincount(layout.column).max() <= MOST_IN_A_COLUMN
    return layout if fits else None


def _values(result: Given) -> Given:
    """The loads in a result or an estimate. Anything else is taken to be loads already."""
    load: Given = getattr(result, "load", result)
    return load.mean if hasattr(load, "stderr") else load


def _loads(net: Network, result: Given) -> np.ndarray | None:
    """By queue. None where they are not known, as after a deadlock."""
    if result is None or getattr(result, "deadlock", None):
        return None
    load = _values(result)
    if net.classes and np.ndim(load) == 2:
        load = np.sum(load, axis=1)
    return numbers("load", load, net.compiled.queues)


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
    population = net.population.reshape(len(net), -1).sum(1)
    for i, name in enumerate(net.names if radius >= SMALLEST_NAMED else ()):
        size = min(9, 0.7 * radius)
        lines = [style.plain(name), f"n₀={population[i]:,}"] if population[i] else [style.plain(name)]
        lines += ["c=∞"] if np.isinf(net.compiled.servers[i]) else []  # which is why its load is zero
        inside = max(len(name), *map(len, lines[1:]), 0) * size * 0.55 < 2 * radius * (
            1 - 1.5 * RING * bool(net.classes)
        )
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
    With classes there is a row for each class at each queue, and a signal that takes any class reaches them all.
    """
    require_network(net)
    model, ends_are = net.compiled.cells, "queue/class" if net.classes else "queue"
    n, cells = len(model), min(len(model), MOST_CELLS)
    ax = style.axes(ax, f"to {ends_are}", f"from {ends_are}", (5.2, 5))
    kinds, sums = [KINDS[key] for key in model.links], []
    for links in model.links.values():
        row, column = (ends.astype(np.int64) * cells // n for ends in (links.source, links.target))
        sums.append(np.bincount(row * cells + column, links.value, cells**2).reshape(cells, cells, 1))
    image, largest = np.ones((cells, cells, 3)), float(np.max(sums)) or 1.0
    for total, (_, colour, _) in zip(sums, kinds, strict=True):
        image *= 1 - np.sqrt(total / largest) * (1 - np.array(to_rgb(colour)))
    ax.imshow(image, extent=(-0.5, n - 0.5, n - 0.5, -0.5), interpolation="nearest")
    ax.spines[:].set_visible(True)
    if n <= style.MOST_TICKS:
        labels = [style.plain(name) for name in model.names.all]
        style.name_ticks(ax.xaxis, labels, rotation=90)
        style.name_ticks(ax.yaxis, labels)
    elif net.classes:
        style.remark(ax, f"Each queue has {len(net.classes):,} rows and columns in turn, one for each class.")
    style.legend(ax, [(Patch(color=colour), name) for name, colour, _ in kinds], above=True)
    return ax
