"""Pictures of a network."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, ScaledTranslation

from gqsim.errors import ModelError, NoProductFormError
from gqsim.model.network import Network, require_network
from gqsim.model.transitions import CUSTOMER, SIGNAL
from gqsim.model.values import numbers
from gqsim.plot import style
from gqsim.plot.layout import Layout
from gqsim.solver import solve

MOST_QUEUES, MOST_IN_A_RING, MOST_IN_A_COLUMN, MOST_LINKS = 80, 24, 32, 1000
MOST_CELLS = 250

KINDS: list[tuple[str, str, Any]] = [
    ("customers", style.BLUE, "-"),
    ("signals", style.VERMILION, (0, (3, 2))),
    ("resets", style.GREEN, "-."),
    ("moved by a trigger", style.PURPLE, ":"),
    ("sent on as a signal", style.ORANGE, (0, (1, 3))),
]


def network(net: Any, load: Any = None, *, positions: Any = None, ax: Axes | None = None) -> Axes:
    """Queues shaded by load, solid arrows for customers and dashed ones for signals, wider for higher rates.

    Parameters
    ----------
    net
        A `Network`, or a fitted `RNNRegressor` or `RNNClassifier`, which is drawn for the middle of its input
        range. One too large to draw is shown by `routing_matrix` instead.
    load
        A `Run`, a `Solution`, or a value for each queue. By default the product form, if there is one.
    positions
        An (x, y) for each queue, in place of the automatic layout.
    """
    if hasattr(net, "layer_sizes_"):
        net = net._circuit().networks(np.full((1, net.layer_sizes_[0]), 0.45))[0]
    require_network(net)
    layout = _layout(net, positions)
    if layout is None:
        return routing_matrix(net, ax=ax)

    tallest = 0 if layout.column is None else np.bincount(layout.column).max()
    flat = np.ptp(layout.position[:, 1]) < 1e-9
    ax = style.axes(ax, "", "", (6.4, 2.6 if flat else 4.8))
    ax.set(xticks=[], yticks=[], xlim=(-0.25, 1.25), ylim=(0, 1) if tallest > 4 else (-0.25, 1.25))
    ax.spines[:].set_visible(False)
    ax.set_xlabel("layers, from input to output" if tallest > 2 else "queues, and their links (wider for higher rates)")
    width, height = np.multiply(ax.get_position().size, ax.figure.bbox.size) / ax.figure.dpi
    room = min(width / 4, 1 if flat else height / 3.2, 1)
    radius = float(np.clip(100 / max(tallest, len(net) / (2.2 if tallest else 1.5)), 3.5, 19)) * max(room, 0.4)
    _draw_links(ax, net, layout, radius)
    _draw_queues(ax, net, layout, radius, _loads(net, load))
    used = [KINDS[kind] for kind in np.union1d([CUSTOMER, SIGNAL], _kinds(net))]
    style.legend(ax, [(Line2D([], [], color=c, linestyle=dash), name) for name, c, dash in used], above=True)
    return ax


def _layout(net: Network, positions: Any) -> Layout | None:
    if positions is not None:
        if isinstance(positions, dict):
            positions = [positions.get(name, (np.nan, np.nan)) for name in net.names]
        given = np.array(positions, float)
        if given.shape != (len(net), 2) or not np.isfinite(given).all():
            raise ModelError(f"positions lacks some queues. Give an (x, y) for each of the {len(net)}.")
        centred = (given - (given.min(0) + given.max(0)) / 2) / np.maximum(np.ptp(given, axis=0), 1e-12)
        return Layout(centred + 0.5, np.degrees(np.arctan2(centred[:, 1], centred[:, 0])))
    if len(net) > MOST_QUEUES or len(net.compiled.transitions.rate) > MOST_LINKS:
        return None
    layout = Layout.of(net)
    fits = len(net) <= MOST_IN_A_RING if layout.column is None else np.bincount(layout.column).max() <= MOST_IN_A_COLUMN
    return layout if fits else None


def _loads(net: Network, load: Any) -> np.ndarray | None:
    try:
        load = solve(net) if load is None else load
    except NoProductFormError:
        return None
    load = getattr(load, "load", load)
    return numbers("load", load.mean if hasattr(load, "stderr") else load, net.compiled.names)


def _draw_queues(ax: Axes, net: Network, layout: Layout, radius: float, load: np.ndarray | None) -> None:
    shading: dict[str, Any] = (
        {"c": "white"} if load is None else {"c": load, "cmap": style.SHADES, "vmin": 0, "vmax": 1}
    )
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
    for i, name in enumerate(net.names if radius >= 6 else ()):
        size = min(9, 0.7 * radius)
        inside = len(name) * size * 0.55 < 2 * radius
        side = np.radians(layout.outward[i] if layout.column is None and len(net) > 2 else -90)
        colour = "white" if inside and load is not None and load[i] > 0.55 else style.INK
        ax.annotate(
            style.plain(name),
            layout.position[i],
            (0, 0) if inside else (radius + size) * np.array([np.cos(side), np.sin(side)]),
            textcoords="offset points",
            ha="center" if inside or abs(np.cos(side)) < 0.3 else "left" if np.cos(side) > 0 else "right",
            va="center",
            color=colour,
            fontsize=size,
            bbox=None if inside else {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            zorder=4,
        )


def _kinds(net: Network) -> np.ndarray:
    """Each transition's place in KINDS."""
    links = net.compiled.transitions
    return links.kind + 3 * (links.triggered & (links.target < len(net)))


def _draw_links(ax: Axes, net: Network, layout: Layout, radius: float) -> None:
    links, n = net.compiled.transitions, len(net)
    inner = (links.source < n) & (links.target < n)
    crowded = inner.sum() > 30
    widest = links.rate[inner if crowded else slice(None)].max(initial=1e-300)
    drawn = ~links.triggered | inner
    rates = np.where(links.triggered, links.rate * widest / 2, links.rate)  # a trigger has only a probability
    for source, target, kind, rate in zip(
        *(part[drawn] for part in (links.source, links.target, _kinds(net), rates)), strict=True
    ):
        _, colour, dash = KINDS[kind]
        weight = min(rate / widest, 1) ** 0.5
        look = {"color": colour, "alpha": 0.1 + 0.8 * weight if crowded else 1, "clip_on": False}
        if source == target or n in (source, target):
            i = min(source, target)
            if crowded and n in (source, target) and rate < 1e-6 * net.service[i]:
                continue
            shape = {"path": _local_path(layout, i, source == n, target == n, kind, radius, crowded)}
            at_queue = ScaledTranslation(layout.position[i, 0], layout.position[i, 1], ax.transData)  # type: ignore[arg-type]
            place: dict[str, Any] = {
                **shape,
                "transform": Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans + at_queue,
            }
        else:
            bend = f"arc3,rad={_bend(layout, source, target, kind, crowded)}"
            ends = {"posA": layout.position[source], "posB": layout.position[target]}
            place = {**ends, "connectionstyle": bend, "shrinkA": radius, "shrinkB": radius + 1}
            if layout.column is not None and layout.column[target] - layout.column[source] > 1:
                place["zorder"] = 3.5  # over any queue in its way, lest it seem to start there
        # The head is a patch of its own, since a dashed outline would chew it up.
        ax.add_artist(FancyArrowPatch(arrowstyle="-", linestyle=dash, linewidth=0.4 + 1.4 * weight, **place, **look))
        ax.add_artist(
            FancyArrowPatch(arrowstyle="-|>", mutation_scale=max(0.8 * radius, 6), linewidth=0, **place, **look)
        )


def _bend(layout: Layout, source: int, target: int, kind: int, crowded: bool) -> float:
    """Enough to keep apart the links between two queues, and to pass those that stand between."""
    if layout.column is None and len(layout.position) > 4:  # bow towards the middle, clear of the neighbours
        (x, y), (u, v) = layout.position[[source, target]] - 0.5
        return (0.1 + 0.1 * kind + 0.05 * (source < target)) * (1 if x * v - y * u < 0 else -1)
    if layout.column is None:
        return 0.12 + 0.17 * kind
    if layout.column[target] - layout.column[source] != 1:
        return 0.3 + 0.15 * kind
    return (0.02 if crowded else 0.15) * (-1, 1, 3, -3, -5)[kind]


def _local_path(layout: Layout, i: int, enters: bool, leaves: bool, kind: int, radius: float, crowded: bool) -> Path:
    """A self-loop, or an arrow from or to the outside, in points from the centre of queue i."""

    def at(angle: float, distance: float) -> np.ndarray:
        return distance * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])

    outward, far = layout.outward[i], radius + max(1.3 * radius, 14)
    if not (enters or leaves):
        reach = radius * (2.6 + kind)
        points = [at(outward + 18, radius), at(outward + 28, reach), at(outward - 28, reach), at(outward - 18, radius)]
        return Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    if layout.column is None:
        angle = outward + (-50 if leaves else 45 + 30 * kind)
    elif leaves:
        angle = 0 if layout.column[i] == layout.column.max() else -50
    else:
        angle = (180 if layout.column[i] == 0 else 130) + ((0, 30, -30) if layout.column[i] == 0 else (0, 100, 130))[
            kind
        ]
    points = [
        at(angle, radius + 1),
        at(angle, far if layout.column is None or not crowded or angle in (0, 180) else radius + 10),
    ]
    return Path(points if leaves else points[::-1])


def routing_matrix(net: Network, *, ax: Axes | None = None) -> Axes:
    """A row for each source and a column for each target, darker for likelier links.

    A cell with links of both kinds is darker than either. Above 250 queues, a cell sums a block of them.
    """
    require_network(net)
    n, cells = len(net), min(len(net), MOST_CELLS)
    ax = style.axes(ax, "to queue", "from queue", (5.2, 5))
    sums = []
    for key in ("p_plus", "p_minus"):
        links = net.compiled.links[key]
        row, column = (ends.astype(np.int64) * cells // n for ends in (links.source, links.target))
        sums.append(np.bincount(row * cells + column, links.value, cells**2).reshape(cells, cells, 1))
    image, largest = np.ones((cells, cells, 3)), float(np.max(sums)) or 1.0
    for total, (_, colour, _) in zip(sums, KINDS[:2], strict=True):
        image *= 1 - np.sqrt(total / largest) * (1 - np.array(to_rgb(colour)))
    ax.imshow(image, extent=(-0.5, n - 0.5, n - 0.5, -0.5), interpolation="nearest")
    ax.spines[:].set_visible(True)
    if n <= 30:
        style.name_ticks(ax.xaxis, net, range(n), rotation=90)
        style.name_ticks(ax.yaxis, net, range(n))
    style.legend(ax, [(Patch(color=colour), name) for name, colour, _ in KINDS[:2]], above=True)
    return ax
