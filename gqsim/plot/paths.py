"""Pictures of one sample path: as queue lengths, and as spikes."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gqsim.errors import ModelError
from gqsim.model import Given, QueueKey
from gqsim.plot import style
from gqsim.simulation import Run, SamplePath

MOST_MARKS = 2000
"""More marks than this would only hide the line."""

MOST_STEPS = 50_000
"""More steps than this cannot be told apart on any screen, and are summed over bins of time."""
BINS = 1000

MOST_NEURONS = 100
HALF_ROW = 0.35

MARKS = {
    "arrival": ("arrival", "^", style.BLUE),
    "service": ("service", "v", style.GREEN),
    "kill": ("killed by a signal", "X", style.VERMILION),
    "miss": ("signal found nobody", "x", style.GREY),
    "loss": ("lost", "s", style.PURPLE),
    "move": ("moved by a trigger", "D", style.ORANGE),
    "reset": ("reset", "P", style.SKY),
}


def _path(run: Run | SamplePath) -> SamplePath:
    path = getattr(run, "trace", run)
    if not isinstance(path, SamplePath):
        raise ModelError("There is no sample path to draw. Give a run from simulate(net, horizon, trace=True).")
    return path


def _bins(times: np.ndarray, horizon: float) -> np.ndarray:
    return np.minimum((times * (BINS / horizon)).astype(np.int64), BINS - 1)


def sample_path(run: Run | SamplePath, queue: QueueKey = 0, *, ax: Axes | None = None) -> Axes:
    """One queue's length over time, with its arrivals, services and kills marked if there are under 2,000.

    Above 50,000 steps it shows the least and the most in each of 1,000 bins of time.
    """
    path = _path(run)
    i = path.network.index(queue)
    ax = style.axes(ax, "time", f"customers at {style.plain(path.network.compiled.names[i])}", (7.5, 2.8))
    own = np.flatnonzero(path.queue == i)
    if len(own) > MOST_STEPS:
        _draw_range(ax, *path.lengths(i))
        style.remark(ax, f"{len(own):,} steps, as the range in each of {BINS:,} bins of time.")
    else:
        ax.step(*path.lengths(i), where="post", color=style.INK, linewidth=1)
    if 0 < len(own) < MOST_MARKS:
        for kind, (label, marker, colour) in MARKS.items():
            if len(steps := own[path.kind[own] == kind]):
                ax.plot(path.time[steps], path.length[steps], marker, color=colour, markersize=5, label=label)
        style.legend(ax, above=True)
    ax.set_xlim(0, path.horizon)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _draw_range(ax: Axes, times: np.ndarray, lengths: np.ndarray) -> None:
    edges = np.linspace(0, times[-1], BINS + 1)
    least = lengths[np.maximum(np.searchsorted(times, edges) - 1, 0)]  # as each bin starts
    most, bins = least.copy(), _bins(times, times[-1])
    np.minimum.at(least, bins, lengths)
    np.maximum.at(most, bins, lengths)
    ax.fill_between(edges, least, most, step="post", color=style.INK, linewidth=0.8)


def raster(run: Run | SamplePath, queues: Given = None, *, ax: Axes | None = None) -> Axes:
    """The queues as neurons: a tick for each spike, over a band while the neuron is excited.

    It shows `queues`, or the first 100. Above 50,000 steps it shows their firing rates in 1,000 bins of time.
    """
    path = _path(run)
    rows = min(len(path.network), MOST_NEURONS) if queues is None else np.size(queues)
    ax = style.axes(ax, "time", "neuron", (7.5, min(1.6 + 0.3 * rows, 6)))
    shown = style.chosen_queues(ax, path.network, queues, MOST_NEURONS)
    is_shown = np.zeros(len(path.network), bool)
    is_shown[shown] = True
    steps = is_shown[path.queue]
    if np.count_nonzero(steps) > MOST_STEPS:
        _draw_firing_rates(ax, path, shown, steps)
    else:
        _draw_spikes(ax, path, shown, np.flatnonzero(steps))
    style.name_ticks(ax.yaxis, path.network, shown)
    ax.set(xlim=(0, path.horizon), ylim=(len(shown) - 0.5, -0.5))
    return ax


def _draw_firing_rates(ax: Axes, path: SamplePath, shown: list[int], steps: np.ndarray) -> None:
    spikes, (distinct, rows) = steps & (path.kind == "service"), np.unique(shown, return_inverse=True)
    cells = np.searchsorted(distinct, path.queue[spikes]) * BINS + _bins(path.time[spikes], path.horizon)
    counts = np.bincount(cells, minlength=len(distinct) * BINS).reshape(-1, BINS)
    extent = (0, path.horizon, len(shown) - 0.5, -0.5)
    rates = counts[rows] * BINS / path.horizon
    image = ax.imshow(rates, cmap=style.SHADES, vmin=0, extent=extent, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="spikes per unit of time")


def _draw_spikes(ax: Axes, path: SamplePath, shown: list[int], steps: np.ndarray) -> None:
    queue, time, kind, length = (column[steps] for column in (path.queue, path.time, path.kind, path.length))
    fired, inhibited = kind == "service", (kind == "kill") | (kind == "move")
    for row, i in enumerate(shown):
        own, top, bottom = queue == i, row - HALF_ROW, row + HALF_ROW
        excited = np.concatenate([[False, path.initial[i] > 0], length[own] > 0, [False]])
        edges = np.concatenate([[0], time[own], [path.horizon]])[np.diff(excited)]
        outline = np.resize([bottom, top], len(edges))  # one polygon, which draws far faster than many
        band = ax.fill_between(edges, top, outline, step="post", color=style.SKY, alpha=0.3, linewidth=0)
        spikes, hits = time[own & fired], time[own & inhibited]
        heights = np.tile([top, bottom, np.nan], len(spikes))
        (ticks,) = ax.plot(np.repeat(spikes, 3), heights, color=style.INK, linewidth=0.8)
        (crosses,) = ax.plot(hits, np.full(len(hits), row), "X", color=style.VERMILION, markersize=4)
    style.legend(ax, [(band, "excited"), (ticks, "spike"), (crosses, "inhibited")], above=True)
