"""What all plots share: colours that colour-blind readers can tell apart, and names kept as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gqsim.errors import ModelError, suggest
from gqsim.model.network import Network
from gqsim.model.values import is_list

# Okabe and Ito's palette. Whatever it tells apart also differs in marker or dash.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = PALETTE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY = "#222222", "#777777"
MARKERS = "osD^vP"
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
SHADES = "YlGnBu"

MEASURE_LABELS = {"load": "load", "mean_length": "mean length", "throughput": "throughput", "kill_rate": "kill rate"}


def axes(ax: Axes | None, xlabel: str, ylabel: str, size: tuple[float, float] = (6.4, 3.6)) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]] | None = None, *, above: bool = False) -> None:
    """Of the labelled artists, or of `entries`, whose labels may then start with an underscore too."""
    handles, labels = ax.get_legend_handles_labels() if entries is None else zip(*entries, strict=True)
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 4, "borderaxespad": 0.1}
    box = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **(place if above else {}))
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def chosen_queues(net: Network, queues: Any, most: int) -> list[int]:
    """The positions of one queue or a list of them; by default of the first `most`."""
    if queues is None or (is_list(queues) and not len(queues)):
        return list(range(min(len(net), most)))
    return [net.index(queue) for queue in (queues if is_list(queues) else [queues])]


def name_ticks(axis: Any, net: Network, queues: Sequence[int], **options: Any) -> None:
    """Ticks at 0, 1, ... with the queues' names, thinned to at most 30."""
    step = (len(queues) - 1) // 30 + 1
    axis.set_ticks(range(0, len(queues), step), [plain(net.compiled.names[i]) for i in queues[::step]], **options)


def measure_label(measure: str) -> str:
    if measure not in MEASURE_LABELS:
        raise ModelError(f"There is no measure {measure!r}. {suggest(measure, MEASURE_LABELS)}")
    return MEASURE_LABELS[measure]


def look(k: int) -> dict[str, Any]:
    """The colour and dash of the k-th line."""
    return {"color": PALETTE[k % 6], "linestyle": DASHES[(k + k // 6) % 6]}
