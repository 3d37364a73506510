"""Pictures of simulation against theory."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gqsim.errors import ModelError, NoProductFormError, quote
from gqsim.estimate import Estimate
from gqsim.measures import MEASURES, measure_named
from gqsim.model import Given, Network, QueueKey, check_seed, is_number, plain_array
from gqsim.plot import style
from gqsim.simulation import Run, Sweep, Transient, simulate
from gqsim.solver import METHOD_LABELS, Solution, has_product_form, solve
from gqsim.validation import Comparison

SIMULATED = "simulation, 95% interval"
MOST_BY_NAME, MOST_POINTS, MOST_LINES, MOST_SEPARATE_BARS = 30, 5000, 6, 60

QUICK_STATES = 20_000
"""A Markov chain of so many states is solved in well under a second. A plot starts no larger one."""
QUICK_STATES_IN_ALL = 200_000
"""For all the variants of a sweep together."""


def intervals(ax: Axes, x: ArrayLike, estimate: Estimate, **options: object) -> ErrorbarContainer:
    """Points with error bars, leaving out those that are not finite. An open interval runs off the top."""
    finite = np.isfinite(estimate.mean)
    shown, x = estimate[finite], np.asarray(x)[finite]
    look: style.Options = {"fmt": "o", "color": style.BLUE, "markersize": 4, "capsize": 3, "linewidth": 1} | options
    is_open = ~np.isfinite(shown.high)
    below = np.where(np.isfinite(shown.low), shown.mean - shown.low, 0)
    marks = ax.errorbar(x, shown.mean, [below, np.where(is_open, 0, shown.high - shown.mean)], **look)
    arrow = {"arrowstyle": "<-", "color": look["color"], "linewidth": 1, "linestyle": ":", "shrinkA": 0, "shrinkB": 0}
    for at, mean in zip(x[is_open][:MOST_BY_NAME], shown.mean[is_open], strict=False):
        ax.annotate("", (at, mean), (at, 1), textcoords=ax.get_xaxis_transform(), arrowprops=arrow)
    if is_open.sum() > MOST_BY_NAME:
        style.remark(ax, f"{is_open.sum():,} of the intervals have no upper end.")
    return marks


def _label(measure: str, available: Collection[str], owner: str) -> str:
    label = measure_named(measure).label
    if measure not in available:
        raise ModelError(f"measure is {measure!r}. {owner} has {quote(list(available))}.")
    return label


def _measures_of(result: object) -> list[str]:
    return [measure for measure in MEASURES if hasattr(result, measure)]


def _theory(run: Run, max_states: int = QUICK_STATES) -> Solution | None:
    """The steady state that the run should reach from its own start, if that is quick to find."""
    net = run.network
    if (run.initial_state != net.compiled.population).any() and not has_product_form(net.compiled):
        net = net.replace(population=run.initial_state)
    return quick_solution(net, max_states)


def quick_solution(net: Network, max_states: int = QUICK_STATES) -> Solution | None:
    try:
        return solve(net, max_states=max_states, progress=False)
    except (NoProductFormError, ArithmeticError):
        return None


def comparison(result: Comparison, measure: str = "load", *, ax: Axes | None = None) -> Axes:
    """One measure from `validate` or `compare`: queue by queue, or for over 30 against the diagonal."""
    if not isinstance(result, Comparison):
        raise TypeError("Give the result of validate(net) or compare(run, solution).")
    label, net = _label(measure, result.measures, "This comparison"), result.run.network
    rows = slice(result.measures.index(measure), len(net) * len(result.measures), len(result.measures))
    theory, simulated, gap = result.theory[rows], result.simulated[rows], result.gap[rows]
    if len(net) <= MOST_BY_NAME:
        ax, x = style.axes(ax, "queue", label), np.arange(len(net), dtype=float)
        _compare_by_queue(ax, net, theory, simulated)
    else:
        ax, x = style.axes(ax, f"{label} in theory", f"simulated {label}", (4.6, 4.4)), theory
        _compare_on_diagonal(ax, theory, simulated, gap)
    if (fails := gap > 1).any():
        ax.plot(x[fails], simulated.mean[fails], "X", color=style.VERMILION, markersize=8, label="disagrees", zorder=4)
    style.legend(ax, above=True)
    return ax


def _compare_by_queue(ax: Axes, net: Network, theory: np.ndarray, simulated: Estimate) -> None:
    x, finite = np.arange(len(net), dtype=float), np.isfinite(theory)
    ax.hlines(theory, x - 0.3, x + 0.3, color=style.INK, label="theory")
    intervals(ax, x[finite], simulated[finite], label=SIMULATED)
    rotation = 90 if len(net) > 5 else 0
    for i in np.flatnonzero(np.isinf(theory) | np.isinf(simulated.mean)).tolist():
        ax.text(i, 0.98, "↑ unbounded", ha="center", va="top", rotation=rotation, transform=ax.get_xaxis_transform())
    style.name_ticks(ax.xaxis, net, range(len(net)), rotation=90 if sum(map(len, net.names)) > 50 else 0)
    ax.set_xlim(-0.6, len(net) - 0.4)


def _compare_on_diagonal(ax: Axes, theory: np.ndarray, simulated: Estimate, gap: np.ndarray) -> None:
    finite = np.flatnonzero(np.isfinite(theory + simulated.mean))
    ends = [theory[finite].min(), theory[finite].max()] if len(finite) else []
    ax.plot(ends, ends, color=style.INK, linewidth=1, label="theory", zorder=3)
    shown = finite[np.argsort(-gap[finite])][:: max(len(finite) - 1, 0) // MOST_POINTS + 1]
    intervals(ax, theory[shown], simulated[shown], markersize=2, capsize=0, alpha=0.6, label=SIMULATED)
    if len(finite) < len(theory):
        style.remark(ax, f"{len(theory) - len(finite):,} queues with no finite value are left out.")
    if len(shown) < len(finite):
        style.remark(ax, f"A sample of {len(shown):,} of {len(theory):,} queues, and all that disagree.")


def length_distribution(run: Run, queue: QueueKey = 0, *, log: bool = False, ax: Axes | None = None) -> Axes:
    """The histogram from a run with `histogram=True`, under the exact law if that is quick to find."""
    run = getattr(run, "run", run)
    shares, i = run.length_distribution(queue), run.network.index(queue)
    tail = np.cumsum(shares.mean[::-1])[::-1]
    count = max(int(np.sum(tail > (1e-5 if log else 2e-3))), 2)
    shares, lengths = shares[:count], np.arange(count)
    ax = style.axes(ax, f"customers at {style.plain(run.network.compiled.names[i])}", "share of time")
    few, has_last_bin = count < MOST_SEPARATE_BARS, count == len(tail)
    ax.bar(lengths, shares.mean, 0.8 if few else 1, color=style.SKY, label=SIMULATED)
    intervals(ax, lengths, shares, fmt="none", capsize=2 if few else 0)
    if has_last_bin:
        ax.set_xlabel(f"{ax.get_xlabel()} (the last bar is {count - 1} or more)")
    law, label = np.zeros(count), ""
    if solution := _theory(run):
        with suppress(NoProductFormError):  # a formula may give the means alone
            law, label = solution.length_distribution(i, count - 1), METHOD_LABELS[solution.method]
    if law.any():
        if has_last_bin:
            law[-1] = 1 - law[:-1].sum()
        ax.plot(lengths, law, "o-" if few else "-", color=style.INK, markersize=3, linewidth=1, label=label)
    ax.set_yscale("log" if log else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend(ax)
    return ax


def sweep(
    result: Sweep,
    measure: str = "mean_length",
    queues: Given = None,
    *,
    x: Given = None,
    xlabel: str = "variant",
    ax: Axes | None = None,
) -> Axes:
    """A measure against the sweep's labels, or against `x`, with theory as a line wherever it is quick to find."""
    ax, x = style.axes(ax, style.plain(xlabel), measure_named(measure).label), list(result.labels if x is None else x)
    if len(x) != len(result):
        raise ModelError(f"x has {len(x)} values. Give one for each of the {len(result)} variants.")
    if not all(map(is_number, x)):
        ax.set_xticks(range(len(x)), [style.plain(label) for label in x])
        x = list(range(len(x)))
    found, order = result.estimate(measure), np.argsort(x)
    entries: list[style.Entry] = []
    theory = np.full(found.mean.shape, np.nan)
    max_states = min(QUICK_STATES, QUICK_STATES_IN_ALL // len(result) + 1)
    for row, run in zip(theory, result, strict=True):
        row[:] = getattr(_theory(run, max_states), measure, np.nan)
    for k, i in enumerate(style.chosen_queues(ax, result[0].network, queues, MOST_LINES)):
        ax.plot(np.array(x)[order], theory[order, i], linewidth=1, **style.look(k))
        marks = intervals(ax, x, found[:, i], fmt=style.MARKERS[k % 6], color=style.look(k)["color"], capsize=2)
        entries.append((marks, style.plain(result[0].network.compiled.names[i])))
    if np.isfinite(theory).any():
        entries.append((Line2D([], [], color=style.GREY, linewidth=1), "theory"))
    style.legend(ax, entries)
    return ax


def transient(result: Transient, measure: str = "mean_length", queues: Given = None, *, ax: Axes | None = None) -> Axes:
    """The load or mean length over time, with its 95% band, for `queues` or the first six."""
    ax = style.axes(ax, "time", _label(measure, _measures_of(result), "A transient"))
    order, entries, has_open_ends = np.argsort(result.times), [], False
    for k, i in enumerate(style.chosen_queues(ax, result.network, queues, MOST_LINES)):
        times, found = result.times[order], getattr(result, measure)[order, i]
        (line,) = ax.plot(times, found.mean, **style.look(k))
        ax.fill_between(times, found.low, found.high, color=line.get_color(), alpha=0.25, linewidth=0)
        has_open_ends |= not np.isfinite(found.high).all()
        entries.append((line, style.plain(result.network.compiled.names[i])))
    if has_open_ends:
        style.remark(ax, "Where a line has no band, its interval has no upper end.")
    style.legend(ax, entries)
    return ax


def convergence(
    net: Network,
    horizons: Given = None,
    measure: str = "load",
    *,
    repeats: int = 10,
    seed: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Simulate `repeats` times to each horizon, and plot the error against theory beside the 1/√horizon law."""
    try:
        solution = solve(net, max_states=QUICK_STATES, progress=False)
    except NoProductFormError as error:
        raise NoProductFormError(f"This plot needs an exact answer that is quick to find. {error}") from None
    label, theory = _label(measure, _measures_of(solution), "The solution"), getattr(solution, measure)
    finite = np.isfinite(theory)
    if not (finite & (theory > 0)).any():
        raise ModelError(f"No queue has a finite {label} above zero to converge to. Choose another measure.")
    if horizons is None:
        horizons = np.geomspace(1e2, 1e6 / len(net) ** 0.5, 9) * len(net) / net.compiled.transitions.total_rate
    horizons, seeds = plain_array("horizons", horizons).astype(float), np.random.default_rng(check_seed(seed))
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
