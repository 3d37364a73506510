"""The training methods other than Adam. The first two keep weights non-negative by training θ, with w = θ²."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize

from gqsim.rnn.training.objective import Objective


@dataclass
class Schedule:
    iterations: int
    tol: float
    learning_rate: float | None
    rng: np.random.Generator
    record: Callable[[float], None]
    """Given the objective's value after each iteration."""


def lbfgs(objective: Objective, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
    def evaluate(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective.evaluate(theta * theta)
        return value, 2 * theta * gradient

    def after_step(intermediate_result: optimize.OptimizeResult) -> None:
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


def gradient_descent(objective: Objective, weights: np.ndarray, schedule: Schedule) -> np.ndarray:
    """Gelenbe's rule: after each pattern, step the weights down its gradient and set negative ones to zero."""
    step = schedule.learning_rate or 1 / objective.loss.gain**2
    shares = objective.row_weights / objective.row_weights.mean()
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
    left_the_plateau = values[-1] < 0.8 * values[0]
    if len(values) <= (20 if left_the_plateau else 150):
        return False
    return values[-21] - values[-1] <= tol * values[-1] + 1e-12


OPTIMISERS = {"lbfgs": lbfgs, "lm": levenberg_marquardt, "gd": gradient_descent}
