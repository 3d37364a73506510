"""The four training methods. All but the classical one keep weights non-negative by training θ, with w = θ²."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, optimize

from gqsim.rnn.training.objective import Objective

BATCH = 128


@dataclass
class Schedule:
    iterations: int
    tol: float
    learning_rate: float | None
    noise: float
    rng: np.random.Generator
    record: Callable[[float], None]
    """Given the objective's value after each iteration."""


def lbfgs(objective: Objective, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
    def evaluate(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective.evaluate(theta * theta)
        return value, 2 * theta * gradient

    def after_step(intermediate_result: Any) -> None:
        values.append(intermediate_result.fun)
        schedule.record(values[-1])
        if _stalled(values, schedule.tol):
            raise StopIteration

    values: list[float] = []
    options = {"maxiter": schedule.iterations, "maxfun": 20 * schedule.iterations, "ftol": 0, "gtol": 1e-12}
    found = optimize.minimize(
        evaluate, np.sqrt(weights), jac=True, method="L-BFGS-B", callback=after_step, options=options
    )
    return found.x**2


def levenberg_marquardt(objective: Objective, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
    theta, damping, values = np.sqrt(weights), 1.0, []
    for _ in range(schedule.iterations):
        value, gradient = objective.evaluate(theta**2)
        hessian = objective.gauss_newton(theta**2) * np.outer(2 * theta, 2 * theta)
        # w = θ² adds curvature of its own. Where that is positive it stops a dying weight from overshooting zero.
        diagonal = hessian.diagonal() + np.maximum(2 * gradient, 0)
        while damping < 1e12:
            np.fill_diagonal(hessian, diagonal + damping)
            try:
                trial = theta - linalg.cho_solve(linalg.cho_factor(hessian), 2 * theta * gradient)
            except linalg.LinAlgError:
                trial = theta
            if (reached := objective.value(trial**2)) < value:
                theta, damping = trial, max(damping / 4, 1e-12)
                break
            damping *= 3
        values.append(min(reached, value))
        schedule.record(values[-1])
        if damping >= 1e12 or _stalled(values, schedule.tol):
            break
    return theta**2


def adam(objective: Objective, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
    """On batches, in single precision, with a step that falls to zero. An iteration is a pass over the data."""
    single, rng, batches = np.float32, schedule.rng, math.ceil(len(objective) / BATCH)
    rows = objective.inputs.T.astype(single, order="C")
    unit = float(objective.row_weights.mean())
    data = replace(
        objective,
        inputs=rows.T,
        targets=objective.targets.astype(single),
        row_weights=(objective.row_weights / unit).astype(single),
        alpha=objective.alpha / unit / batches,
    )
    theta = np.sqrt(weights).astype(single)
    senders = objective.stack.senders()
    # θ starts near 1 / √senders. In a very wide layer all those steps add up, so they are smaller still.
    pace = ((schedule.learning_rate or 0.25) / np.sqrt(senders) / np.maximum(senders / 128, 1) ** 0.3).astype(single)
    mean, square, step, steps = np.zeros_like(theta), np.zeros_like(theta), 0, schedule.iterations * batches
    for _ in range(schedule.iterations):
        total = 0.0
        for chosen in np.array_split(rng.permutation(len(data)), batches):
            batch = data.on(chosen)
            if schedule.noise:
                _swap(batch.inputs.T, schedule.noise, rng)
            value, gradient = batch.evaluate(theta * theta)
            gradient *= theta
            total, step = total + value / batches, step + 1
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient + 1e-20 - square)
            ramp = min(1, step / 20, 2 * (1 - (step - 1) / steps)) * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            theta -= ramp * pace * mean / np.sqrt(square)
        np.copysign(np.maximum(np.abs(theta), 1e-6), theta, out=theta)  # smaller numbers turn slow, and mean nothing
        schedule.record(total)
    return theta.astype(float) ** 2


def _swap(rows: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Replace about `share` of the entries by the same feature of the row before."""
    swapped = np.frombuffer(rng.bytes(rows.size), np.uint8).reshape(rows.shape) < 256 * share
    rows += (np.roll(rows, 1, axis=0) - rows) * swapped


def gradient_descent(objective: Objective, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
    """Gelenbe's rule: after each pattern, step the weights down its gradient and set negative ones to zero."""
    step, shares = (
        schedule.learning_rate or 1 / objective.loss.gain**2,
        objective.row_weights / objective.row_weights.mean(),
    )
    patterns = replace(
        objective, row_weights=np.ones(len(objective)), alpha=objective.alpha / objective.row_weights.sum()
    )
    for _ in range(schedule.iterations):
        for row in schedule.rng.permutation(len(objective)):
            gradient = patterns.on(slice(row, row + 1)).evaluate(weights)[1]
            weights = np.maximum(weights - step * shares[row] * gradient, 0)
        schedule.record(objective.value(weights))
    return weights


def _stalled(values: list[float], tol: float) -> bool:
    """Training often starts on a plateau, as for parity, so a slow start does not count."""
    return (
        len(values) > (20 if values[-1] < 0.8 * values[0] else 150)
        and values[-21] - values[-1] <= tol * values[-1] + 1e-12
    )


OPTIMISERS = {"lbfgs": lbfgs, "lm": levenberg_marquardt, "adam": adam, "gd": gradient_descent}
