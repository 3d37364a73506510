"""Pictures of simulation against theory."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gqsim.errors import ModelError, NoProductFormError
from gqsim.estimate import Estimate
from gqsim.model.names import Queue
from gqsim.model.network import Network
from gqsim.model.values import check_seed, is_number
from gqsim.plot import style
from gqsim.simulation import Run, Sweep, Transient, simulate
from gqsim.solver import solve
from gqsim.validation import Comparison

SIMULATED = "simulation, 95% interval"
MOST_BY_NAME = 30


def intervals(ax: Axes, x: Any, estimate: Estimate, **options: Any) -> Any:
    """Points with error bars, leaving out those that are not finite."""
    finite = np.isfinite(estimate.mean)
    shown = estimate[finite]
    look: dict[str, Any] = {"fmt": "o", "color": style.BLUE, "markersize": 4, "capsize": 3, "linewidth": 1} | options
    return ax.errorbar(np.asarray(x)[finite], shown.mean, [shown.mean - shown.low, shown.high - shown.mean], **look)


def comparison(result: Comparison, measure: str = "load", *, ax: Axes | None = None) -> Axes:
    """One measure from `validate` or `compare`: queue by queue, or for over 30 against the diagonal."""
    if not isinstance(result, Comparison):
        raise TypeError("Give the result of validate(net) or compare(run, solution).")
    label, net = style.measure_label(measure), result.run.network
    rows = slice(result.measures.index(measure), None, len(result.measures))
    theory, simulated, fails = result.theory[rows], result.simulated[rows], result.gap[rows] > 1
    if len(net) <= MOST_BY_NAME:
        ax, x = style.axes(ax, "queue", label), np.arange(len(net), dtype=float)
        ax.hlines(theory, x - 0.3, x + 0.3, color=style.INK, label="theory")
        intervals(ax, x[np.isfinite(theory)], simulated[np.isfinite(theory)], label=SIMULATED)
        for i in np.flatnonzero(~np.isfinite(theory + simulated.mean)).tolist():
            ax.text(
                i,
                0.98,
                "↑ unbounded",
                ha="center",
                va="top",
                rotation=90 * (len(net) > 5),
                transform=ax.get_xaxis_transform(),
            )
        style.name_ticks(ax.xaxis, net, range(len(net)), rotation=90 * (sum(map(len, net.names)) > 50))
        ax.set_xlim(-0.6, len(net) - 0.4)
    else:
        ax, x = style.axes(ax, f"{label} in theory", f"simulated {label}", (4.6, 4.4)), theory
        finite = theory[np.isfinite(theory)]
        ends = [finite.min(), finite.max()] if len(finite) else []
        ax.plot(ends, ends, color=style.INK, linewidth=1, label="theory", zorder=3)
        worst = np.argsort(-result.gap[rows])[:: (len(net) - 1) // 5000 + 1]
        intervals(ax, x[worst], simulated[worst], markersize=2, capsize=0, alpha=0.6, label=SIMULATED)
    if fails.any():
        ax.plot(x[fails], simulated.mean[fails], "X", color=style.VERMILION, markersize=8, label="disagrees", zorder=4)
    style.legend(ax, above=True)
    return ax


def length_distribution(run: Run, queue: Queue = 0, *, log: bool = False, ax: Axes | None = None) -> Axes:
    """The histogram from a run with `histogram=True`, under the product form's law if there is one."""
    run = getattr(run, "run", run)
    shares, i = run.length_distribution(queue), run.network.index(queue)
    tail = np.cumsum(shares.mean[::-1])[::-1]
    count = max(int(np.sum(tail > (1e-5 if log else 2e-3))), 2)
    shares, lengths = shares[:count], np.arange(count)
    ax = style.axes(ax, f"customers at {style.plain(run.network.compiled.names[i])}", "share of time")
    ax.bar(lengths, shares.mean, 0.8 if count < 60 else 1, color=style.SKY, label=SIMULATED)
    intervals(ax, lengths, shares, fmt="none", capsize=2 * (count < 60))
    if count == len(tail):
        ax.set_xlabel(f"{ax.get_xlabel()} (the last bar is {count - 1} or more)")
    try:
        law = solve(run.network).length_distribution(i, count - 1)
    except NoProductFormError:
        law = np.zeros(count)
    if law.any():
        if count == len(tail):
            law[-1] = 1 - law[:-1].sum()
        ax.plot(
            lengths, law, "o-" if count < 60 else "-", color=style.INK, markersize=3, linewidth=1, label="product form"
        )
    ax.set_yscale("log" if log else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend(ax)
    return ax


def sweep(
    result: Sweep,
    measure: str = "mean_length",
    queues: Any = None,
    *,
    x: Any = None,
    xlabel: str = "variant",
    ax: Axes | None = None,
) -> Axes:
    """A measure against the sweep's labels, or against `x`, with theory as a line wherever there is one."""
    ax, x = style.axes(ax, style.plain(xlabel), measure.replace("_", " ")), list(result.labels if x is None else x)
    if len(x) != len(result):
        raise ModelError(f"x has {len(x)} values. Give one for each of the {len(result)} variants.")
    if not all(map(is_number, x)):
        ax.set_xticks(range(len(x)), [style.plain(label) for label in x])
        x = list(range(len(x)))
    found, order, entries = result.estimate(measure), np.argsort(x), []
    theory = np.full(found.mean.shape, np.nan)
    for row, run in zip(theory, result, strict=True):
        with suppress(NoProductFormError):
            row[:] = getattr(solve(run.network), measure, np.nan)
    for k, i in enumerate(style.chosen_queues(result[0].network, queues, 6)):
        ax.plot(np.array(x)[order], theory[order, i], linewidth=1, **style.look(k))
        marks = intervals(ax, x, found[:, i], fmt=style.MARKERS[k % 6], color=style.look(k)["color"], capsize=2)
        entries.append((marks, style.plain(result[0].network.compiled.names[i])))
    lines = [(Line2D([], [], color=style.GREY, linewidth=1), "theory")] * bool(np.isfinite(theory).any())
    style.legend(ax, entries + lines)
    return ax


def transient(result: Transient, measure: str = "mean_length", queues: Any = None, *, ax: Axes | None = None) -> Axes:
    """The load or mean length over time, with its 95% band, for `queues` or the first six."""
    if measure not in ("load", "mean_length"):
        raise ModelError(f'measure is {measure!r}. A transient has "load" and "mean_length".')
    ax, order, entries = style.axes(ax, "time", style.measure_label(measure)), np.argsort(result.times), []
    for k, i in enumerate(style.chosen_queues(result.network, queues, 6)):
        times, found = result.times[order], getattr(result, measure)[order, i]
        (line,) = ax.plot(times, found.mean, **style.look(k))
        ax.fill_between(times, found.low, found.high, color=line.get_color(), alpha=0.25, linewidth=0)
        entries.append((line, style.plain(result.network.compiled.names[i])))
    style.legend(ax, entries)
    return ax


def convergence(
    net: Network,
    horizons: Any = None,
    measure: str = "load",
    *,
    repeats: int = 10,
    seed: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Simulate `repeats` times to each horizon, and plot the error against theory beside the 1/√horizon law."""
    label, theory = style.measure_label(measure), getattr(solve(net), measure)
    finite = np.isfinite(theory)
    if not (finite & (theory > 0)).any():
        raise ModelError(f"No queue has a finite {label} above zero to converge to. Choose another measure.")
    if horizons is None:
        horizons = np.geomspace(1e2, 1e6 / len(net) ** 0.5, 9) * len(net) / net.compiled.transitions.total_rate
    horizons, seeds = np.asarray(horizons, float), np.random.default_rng(check_seed(seed))
    if horizons.ndim != 1 or not len(horizons):
        raise ModelError("horizons must be a list of at least one time.")
    errors, claimed = [], []
    for horizon in horizons:
        found = [getattr(simulate(net, horizon, seed=seeds), measure)[finite] for _ in range(repeats)]
        errors.append(np.sqrt(np.mean([(each.mean - theory[finite]) ** 2 for each in found])))
        claimed.append(np.sqrt(np.mean([each.stderr**2 for each in found])))
    ax = style.axes(ax, "horizon", f"root mean square error in {label}")
    ax.loglog(horizons, errors, "o", color=style.BLUE, label="error against theory")
    ax.loglog(horizons, claimed, "+", color=style.VERMILION, markersize=8, label="standard error that the runs report")
    ax.loglog(horizons, claimed[-1] * np.sqrt(horizons[-1] / horizons), "--", color=style.GREY, label="1 / √horizon")
    style.legend(ax)
    return ax
