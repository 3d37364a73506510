"""The arrows in a picture of a network."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, ScaledTranslation
from matplotlib.typing import LineStyleType

from gqsim.model import Compiled
from gqsim.plot import style
from gqsim.plot.layout import Layout

CROWDED = 30
"""With more links than this, weak ones fade and all run straighter."""


class Kind(NamedTuple):
    label: str
    colour: str
    dash: LineStyleType


KINDS = {
    "p_plus": Kind("customers", style.BLUE, "-"),
    "p_minus": Kind("signals", style.VERMILION, (0, (3, 2))),
    "p_reset": Kind("resets", style.GREEN, "-."),
    "trigger_plus": Kind("moved by a trigger", style.PURPLE, ":"),
    "trigger_minus": Kind("sent on as a signal", style.ORANGE, (0, (1, 3))),
}
"""By the matrix that holds such links. The first three are in the order of the transitions' kinds."""
_FIRST_TRIGGER = list(KINDS).index("trigger_plus")


def kinds_of(model: Compiled) -> np.ndarray:
    """Each transition's place in KINDS."""
    links = model.transitions
    return np.where(links.triggered & (links.target < len(model)), _FIRST_TRIGGER + links.kind, links.kind)


def draw_links(ax: Axes, model: Compiled, layout: Layout, radius: float) -> None:
    links, outside = model.transitions, len(model)
    inner = (links.source < outside) & (links.target < outside)
    crowded = bool(inner.sum() > CROWDED)
    widest = (links.rate[inner] if crowded else links.rate).max(initial=1e-300)
    rates = np.where(links.triggered, links.rate * widest / 2, links.rate)  # a trigger has only a probability
    kinds, looks = kinds_of(model), list(KINDS.values())
    for k in np.flatnonzero(inner | ~links.triggered):
        source, target, kind = links.source[k], links.target[k], kinds[k]
        queue = min(source, target)
        if crowded and not inner[k] and rates[k] < 1e-6 * model.service[queue]:
            continue
        if source == target:
            place = _at_queue(ax, layout, queue, _loop(layout.outward[queue], kind, radius))
        elif inner[k]:
            place = _between(layout, source, target, kind, radius, crowded)
        else:
            place = _at_queue(ax, layout, queue, _spoke(layout, queue, target == outside, kind, radius, crowded))
        weight = min(rates[k] / widest, 1) ** 0.5
        place |= {"color": looks[kind].colour, "alpha": 0.1 + 0.8 * weight if crowded else 1, "clip_on": False}
        # The head is a patch of its own, since a dashed outline would chew it up.
        shaft = FancyArrowPatch(arrowstyle="-", linestyle=looks[kind].dash, linewidth=0.4 + 1.4 * weight, **place)
        ax.add_artist(shaft)
        ax.add_artist(FancyArrowPatch(arrowstyle="-|>", mutation_scale=max(0.8 * radius, 6), linewidth=0, **place))


def _at_queue(ax: Axes, layout: Layout, queue: int, path: Path) -> style.Options:
    """`path` is in points from the centre of the queue."""
    x, y = layout.position[queue]
    at_queue = ScaledTranslation(x, y, ax.transData)  # type: ignore[arg-type]
    return {"path": path, "transform": Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans + at_queue}


def _between(layout: Layout, source: int, target: int, kind: int, radius: float, crowded: bool) -> style.Options:
    place: style.Options = {
        "posA": layout.position[source],
        "posB": layout.position[target],
        "connectionstyle": f"arc3,rad={_bend(layout, source, target, kind, crowded)}",
        "shrinkA": radius,
        "shrinkB": radius + 1,
    }
    if layout.column is not None and layout.column[target] - layout.column[source] > 1:
        place["zorder"] = 3.5  # over any queue in its way, lest it seem to start there
    return place


def _bend(layout: Layout, source: int, target: int, kind: int, crowded: bool) -> float:
    """Enough to keep apart the links between two queues, and to pass those that stand between."""
    if layout.column is None and len(layout.position) > 4:  # bow towards the middle, clear of the neighbours
        (x, y), (u, v) = layout.position[[source, target]] - 0.5
        bend = (0.15 if source < target else 0.1) + 0.1 * kind
        return bend if x * v - y * u < 0 else -bend
    if layout.column is None:
        return 0.12 + 0.17 * kind
    if layout.column[target] - layout.column[source] != 1:
        return 0.3 + 0.15 * kind
    return (0.02 if crowded else 0.15) * (-1, 1, 3, -3, -5)[kind]


def _polar(degrees: float, distance: float) -> np.ndarray:
    return distance * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def _loop(outward: float, kind: int, radius: float) -> Path:
    reach = radius * (2.6 + kind)
    corners = [(18, radius), (28, reach), (-28, reach), (-18, radius)]
    return Path([_polar(outward + turn, distance) for turn, distance in corners], [Path.MOVETO, *[Path.CURVE4] * 3])


def _spoke(layout: Layout, queue: int, leaves: bool, kind: int, radius: float, crowded: bool) -> Path:
    """An arrow to or from the outside."""
    if layout.column is None:
        angle = layout.outward[queue] + (-50 if leaves else 45 + 30 * kind)
    elif leaves:
        angle = 0 if layout.column[queue] == layout.column.max() else -50
    else:
        angle = (180, 210, 150)[kind] if layout.column[queue] == 0 else (130, 230, 260)[kind]
    among_links = crowded and layout.column is not None and angle not in (0, 180)
    length = 10 if among_links else max(1.3 * radius, 14)
    points = [_polar(angle, radius + 1), _polar(angle, radius + length)]
    return Path(points if leaves else points[::-1])
