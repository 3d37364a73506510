"""Pictures of one sample path: as queue lengths, and as spikes."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gqsim.errors import ModelError
from gqsim.model.names import Queue
from gqsim.plot import style
from gqsim.simulation.results.details import SamplePath

MOST_MARKS = 2000
"""More marks than this would only hide the line."""

MARKS = {
    "arrival": ("arrival", "^", style.BLUE),
    "service": ("service", "v", style.GREEN),
    "kill": ("killed by a signal", "X", style.VERMILION),
    "miss": ("signal found nobody", "x", style.GREY),
    "loss": ("lost", "s", style.PURPLE),
    "move": ("moved by a trigger", "D", style.ORANGE),
    "reset": ("reset", "P", style.SKY),
}


def _path(run: Any) -> SamplePath:
    path = getattr(run, "trace", run)
    if not isinstance(path, SamplePath):
        raise ModelError("There is no sample path to draw. Give a run from simulate(net, horizon, trace=True).")
    return path


def sample_path(run: Any, queue: Queue = 0, *, ax: Axes | None = None) -> Axes:
    """One queue's length over time, with its arrivals, services and kills marked if there are under 2,000."""
    path = _path(run)
    i = path.network.index(queue)
    ax = style.axes(ax, "time", f"customers at {style.plain(path.network.compiled.names[i])}", (7.5, 2.8))
    ax.step(*path.lengths(i), where="post", color=style.INK, linewidth=1)
    own = path.queue == i
    if 0 < own.sum() < MOST_MARKS:
        for kind, (label, marker, colour) in MARKS.items():
            if (steps := own & (path.kind == kind)).any():
                ax.plot(path.time[steps], path.length[steps], marker, color=colour, markersize=5, label=label)
        style.legend(ax, above=True)
    ax.set_xlim(0, path.horizon)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def raster(run: Any, queues: Any = None, *, ax: Axes | None = None) -> Axes:
    """The queues as neurons: a tick for each spike, over a band while the neuron is excited.

    It shows `queues`, or the first 100.
    """
    path = _path(run)
    shown = style.chosen_queues(path.network, queues, 100)
    ax = style.axes(ax, "time", "neuron", (7.5, min(1.4 + 0.3 * len(shown), 6)))
    fired, inhibited, entries = path.kind == "service", (path.kind == "kill") | (path.kind == "move"), []
    for row, i in enumerate(shown):
        own, (times, lengths) = path.queue == i, path.lengths(i)
        edges = times[np.flatnonzero(np.diff(np.concatenate([[0], lengths[:-1] > 0, [0]])))]
        tops = np.resize([row + 0.35, row - 0.35], len(edges))  # one polygon, which draws far faster than many
        band = ax.fill_between(edges, row - 0.35, tops, step="post", color=style.SKY, alpha=0.3, linewidth=0)
        spikes = path.time[own & fired]
        ticks = ax.plot(
            np.repeat(spikes, 3), np.tile([row - 0.35, row + 0.35, np.nan], len(spikes)), color=style.INK, linewidth=0.8
        )
        hits = path.time[own & inhibited]
        crosses = ax.plot(hits, np.full(len(hits), row), "X", color=style.VERMILION, markersize=4)
        entries = [(band, "excited"), (ticks[0], "spike"), (crosses[0], "inhibited")]
    style.name_ticks(ax.yaxis, path.network, shown)
    ax.set(xlim=(0, path.horizon), ylim=(len(shown) - 0.5, -0.5))
    style.legend(ax, entries, above=True)
    return ax
