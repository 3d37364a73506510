"""Pictures of neurons and trained models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gqsim.errors import ModelError
from gqsim.plot import style


def response_surface(
    rate: float = 1.0, *, up_to: float | None = None, clip: bool = True, ax: Axes | None = None
) -> Axes:
    """A neuron's activation over excitation and inhibition from 0 to `up_to`, and the line where it saturates."""
    from gqsim.rnn.spiking.neuron import activation

    if not rate > 0:
        raise ModelError(f"rate is {rate}. Give a firing rate above 0.")
    grid = np.linspace(0, up_to or 3 * rate, 200)
    loads = activation(grid[None, :], grid[:, None], rate, clip=clip)
    ax = style.axes(ax, "excitation u", "inhibition v", (5, 4))
    levels = np.linspace(0, 1, 11) if clip else 12
    shades = ax.contourf(grid, grid, loads, levels, cmap=style.SHADES)
    ax.figure.colorbar(shades, ax=ax, label="min(u / (r + v), 1)" if clip else "u / (r + v)")
    ax.plot(grid, grid - rate, "--", color=style.VERMILION, label=f"saturation: u = r + v, with r = {rate:g}")
    ax.set(xlim=(0, grid[-1]), ylim=(0, grid[-1]))
    style.legend(ax, above=True)
    return ax


def loss_curve(models: Any, *, ax: Axes | None = None) -> Axes:
    """The `loss_curve_` of a fitted model, or of a dict of them by label."""
    if isinstance(models, list | tuple):
        models = {f"{k + 1}: {getattr(model, 'solver_', '')}": model for k, model in enumerate(models)}
    named = models if isinstance(models, Mapping) else {getattr(models, "solver_", "loss"): models}
    if not all(hasattr(model, "loss_curve_") for model in named.values()):
        raise ModelError("The model has no loss curve. Give a fitted RNNRegressor or RNNClassifier.")
    ax, entries = style.axes(ax, "iteration", "training loss"), []
    for k, (label, model) in enumerate(named.items()):
        (line,) = ax.semilogy(np.arange(len(model.loss_curve_)) + 1, model.loss_curve_, **style.look(k))
        entries.append((line, style.plain(label)))
    style.legend(ax, entries)
    return ax


def forecast(history: Any, predicted: Any, actual: Any = None, *, channel: int = 0, ax: Axes | None = None) -> Axes:
    """One channel of a series, what was predicted to follow it (or a dict of predictions by label), and what did."""
    ax, start = style.axes(ax, "step", "value", (7.5, 3)), len(history)

    def line(first: int, values: Any, **look: Any) -> Any:
        values = np.reshape(np.asarray(values), (len(values), -1))
        if not 0 <= channel < values.shape[1]:
            raise ModelError(f"channel is {channel}. Count from 0 to {values.shape[1] - 1}.")
        return ax.plot(first + np.arange(len(values)), values[:, channel], **look)[0]

    entries = [(line(0, history, color=style.INK, linewidth=1), "history")]
    if actual is not None:
        entries.append((line(start, actual, color="#BBBBBB", linewidth=3), "actual"))
    for k, (label, values) in enumerate(
        (predicted if isinstance(predicted, Mapping) else {"forecast": predicted}).items()
    ):
        entries.append((line(start, values, linewidth=1.3, **style.look(k)), style.plain(label)))
    ax.axvline(start - 0.5, color=style.GREY, linewidth=0.8, linestyle=":")
    style.legend(ax, entries, above=True)
    return ax
