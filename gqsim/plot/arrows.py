"""The arrows in a picture of a network."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform
from matplotlib.typing import LineStyleType

from gqsim.model import ABANDON, CUSTOMER, OVERFLOW, SERVICE, TRIGGER, Compiled, Places, can_turn_away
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
    "p_abandon": Kind("those who give up", style.SKY, (0, (8, 2))),
    "p_overflow": Kind("those turned away", style.INK, (0, (5, 1.5, 1, 1.5, 1, 1.5))),
}
"""By the matrix that holds such links. The first three are in the order of the transitions' kinds."""
FIRST_KIND = {
    SERVICE: 0,
    TRIGGER: list(KINDS).index("trigger_plus"),
    ABANDON: list(KINDS).index("p_abandon"),
    OVERFLOW: list(KINDS).index("p_overflow"),
}
"""By the cause of a transition, the place in KINDS from which its own kind counts."""

NO_CLASS = -1
FAN, WIDEST_FAN = 17, 70
"""Degrees between the arrows that join a queue to the outside, and from the first of them to the last."""


class Arrow(NamedTuple):
    """Between two queues; the number of queues stands for the outside."""

    source: int
    target: int
    kind: int
    """Its place in KINDS."""
    source_class: int
    target_class: int


def arrows_of(model: Compiled, *, by_class: bool) -> dict[Arrow, float]:
    """Each with its rate, or with its probability if its kind has no rate. Classes that never come have none."""
    links, outside = model.transitions, len(model)
    queue_of, class_of = np.append(model.queue_of, model.queues.size), np.full(outside + 1, NO_CLASS)
    if by_class and isinstance(model.names, Places):
        class_of[:-1] = model.names.class_of
    is_drawn, is_full = np.append(drawn_places(model), True), can_turn_away(model)
    cause = np.where(links.source < outside, links.cause, SERVICE)
    moves = list(
        zip(*(each.tolist() for each in (links.source, links.target, cause, links.kind, links.rate)), strict=True)
    )
    if {"p_overflow", "when_full=block"} & model.features:  # then it matters where customers are simply lost
        has_no_route = model.leftovers.get("p_overflow_exit", np.ones(outside)) == 1
        moves += [(i, outside, OVERFLOW, CUSTOMER, 1.0) for i in np.flatnonzero(has_no_route).tolist()]
    arrows: dict[Arrow, float] = {}
    for source, target, why, kind, rate in moves:
        if not is_drawn[source] or (why == TRIGGER and target == outside) or (why == OVERFLOW and not is_full[source]):
            continue
        classes = class_of[target if source == outside else source], class_of[source if target == outside else target]
        arrow = Arrow(int(queue_of[source]), int(queue_of[target]), FIRST_KIND[why] + kind, *map(int, classes))
        arrows[arrow] = max(arrows.get(arrow, 0.0), rate)
    return arrows


def drawn_places(model: Compiled) -> np.ndarray:
    """With classes, the cells that customers can come to; all of them if the network has no customers of its own."""
    if not model.classes:
        return np.ones(len(model), bool)
    is_cell = np.arange(len(model)) >= model.queues.size
    comes = is_cell & model.transitions.reached_from(model.population > 0)
    return comes if comes.any() else is_cell


def class_colour(k: int) -> str:
    return style.INK if k == NO_CLASS else style.PALETTE[k]


def draw_links(ax: Axes, model: Compiled, arrows: dict[Arrow, float], layout: Layout, radius: float) -> None:
    outside, looks = model.queues.size, list(KINDS.values())
    inner = {arrow for arrow in arrows if outside not in (arrow.source, arrow.target)}
    crowded, has_classes = len(inner) > CROWDED, any(arrow.source_class != NO_CLASS for arrow in arrows)
    rated = [arrow for arrow in (inner if crowded else arrows) if arrow.kind < FIRST_KIND[TRIGGER]]
    widest = max((arrows[arrow] for arrow in rated), default=1.0)
    lanes = _lanes(arrows, outside, by_kind=not has_classes)
    for arrow, rate in arrows.items():
        source, target, kind = arrow[:3]
        queue, (lane, sharing) = min(source, target), lanes[arrow]
        share = rate / widest if kind < FIRST_KIND[TRIGGER] else rate / 2  # the others have only a probability
        if crowded and arrow not in inner and kind < FIRST_KIND[TRIGGER] and rate < 1e-6 * model.service[queue]:
            continue
        if source == target:
            place = _at_queue(ax, layout, queue, _loop(layout.outward[queue], lane, radius))
        elif arrow in inner:
            place = _between(layout, source, target, lane, radius, crowded)
        else:
            angle = _bearing(layout, queue, target == outside, kind)
            turn = min(FAN, WIDEST_FAN / sharing) * (lane - (sharing - 1) / 2)
            place = _at_queue(ax, layout, queue, _spoke(layout, angle + turn, target == outside, kind, radius, crowded))
        weight = min(share, 1) ** 0.5
        place |= {"alpha": 0.1 + 0.8 * weight if crowded else 1, "clip_on": False}
        colour, head = map(class_colour, arrow[3:]) if has_classes else [looks[kind].colour] * 2
        # The head is a patch of its own, since a dashed outline would chew it up.
        line: style.Options = {"linestyle": looks[kind].dash, "linewidth": 0.4 + 1.4 * weight}
        ax.add_artist(FancyArrowPatch(arrowstyle="-", color=colour, **line, **place))
        size = max(0.8 * radius, 6)
        ax.add_artist(FancyArrowPatch(arrowstyle="-|>", color=head, mutation_scale=size, linewidth=0, **place))


def _lanes(arrows: dict[Arrow, float], outside: int, *, by_kind: bool) -> dict[Arrow, tuple[int, int]]:
    """For each arrow, its rank among those that would otherwise lie on top of it, and how many they are.

    With `by_kind`, customers, signals and resets between queues keep their own lanes, used or not.
    """
    taken: Counter[tuple[int, ...]] = Counter()
    ranks = {}
    for arrow in sorted(arrows):
        is_spoke = outside in (arrow.source, arrow.target)
        route = arrow[:3] if is_spoke else arrow[:2]
        if by_kind and not is_spoke and arrow.kind < FIRST_KIND[TRIGGER]:
            taken[route] = arrow.kind
        ranks[arrow] = taken[route], route
        taken[route] += 1
    return {arrow: (rank, taken[route]) for arrow, (rank, route) in ranks.items()}


def _at_queue(ax: Axes, layout: Layout, queue: int, path: Path) -> style.Options:
    """`path` is in points from the centre of the queue."""
    return {"path": path, "transform": points_from(ax, layout, queue)}


def points_from(ax: Axes, layout: Layout, queue: int) -> Transform:
    """For what is measured in points from the centre of a queue."""
    x, y = layout.position[queue]
    centre = ScaledTranslation(x, y, ax.transData)  # type: ignore[arg-type]
    return Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans + centre


def _between(layout: Layout, source: int, target: int, lane: int, radius: float, crowded: bool) -> style.Options:
    place: style.Options = {
        "posA": layout.position[source],
        "posB": layout.position[target],
        "connectionstyle": f"arc3,rad={_bend(layout, source, target, lane, crowded)}",
        "shrinkA": radius,
        "shrinkB": radius + 1,
    }
    if layout.column is not None and layout.column[target] - layout.column[source] > 1:
        place["zorder"] = 3.5  # over any queue in its way, lest it seem to start there
    return place


def _bend(layout: Layout, source: int, target: int, lane: int, crowded: bool) -> float:
    """Enough to keep apart the links between two queues, and to pass those that stand between."""
    if layout.column is None and len(layout.position) > 4:  # bow towards the middle, clear of the neighbours
        (x, y), (u, v) = layout.position[[source, target]] - 0.5
        bend = (0.15 if source < target else 0.1) + 0.1 * lane
        return bend if x * v - y * u < 0 else -bend
    if layout.column is None:
        return 0.12 + 0.17 * lane
    if layout.column[target] - layout.column[source] != 1:
        return 0.3 + 0.15 * lane
    return (0.02 if crowded else 0.15) * (lane // 2 * 2 + 1) * (1 if lane % 4 in (1, 2) else -1)  # -1, 1, 3, -3, -5


def _polar(degrees: float, distance: float) -> np.ndarray:
    return distance * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def _loop(outward: float, lane: int, radius: float) -> Path:
    reach = radius * (2.6 + lane)
    corners = [(18, radius), (28, reach), (-28, reach), (-18, radius)]
    return Path([_polar(outward + turn, distance) for turn, distance in corners], [Path.MOVETO, *[Path.CURVE4] * 3])


def _bearing(layout: Layout, queue: int, leaves: bool, kind: int) -> float:
    """In degrees, of the arrows of one kind to or from the outside."""
    unserved = kind - FIRST_KIND[ABANDON]  # 0 for those who give up, and 1 for those turned away
    if layout.column is None:
        return layout.outward[queue] + ((-85, -22)[unserved] if unserved >= 0 else -50 if leaves else 45 + 30 * kind)
    if unserved >= 0:
        return (50, 90)[unserved]
    if leaves:
        return 0 if layout.column[queue] == layout.column.max() else -50
    return (180, 210, 150)[kind] if layout.column[queue] == 0 else (130, 230, 260)[kind]


def _spoke(layout: Layout, angle: float, leaves: bool, kind: int, radius: float, crowded: bool) -> Path:
    """An arrow to or from the outside."""
    among_links = crowded and layout.column is not None and angle not in (0, 180)
    length = 10 if among_links else max(1.3 * radius, 14)
    if kind >= FIRST_KIND[ABANDON]:
        length *= 1.6  # long enough to show its dashes
    points = [_polar(angle, radius + 1), _polar(angle, radius + length)]
    return Path(points if leaves else points[::-1])
