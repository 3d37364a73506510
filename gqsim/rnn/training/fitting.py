"""Fit a stack: choose the regularisation by cross-validation, then train on all the rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from gqsim.progress import Progress
from gqsim.rnn.spiking.export import Block
from gqsim.rnn.training.objective import Objective
from gqsim.rnn.training.optimisers import BATCH, OPTIMISERS, Schedule

FEWEST_TO_VALIDATE = 6

FROM_STRONG_TO_WEAK = [(alpha, 0.0) for alpha in (1000, 100, 10, 1, 0.1, 0.01, 1e-3, 1e-5, 1e-8)]
WITH_NOISE = [(100, 0.15), (2, 0.15), (2, 0.0), (0.03, 0.0)]
"""Pairs of alpha, for rows of weight 1, and input noise."""

FINER_BINS = (4, 16)
MOST_BINNED_INPUTS = 128


@dataclass(frozen=True)
class Setting:
    """None asks for the value that validates best."""

    alpha: float | None
    noise: float | None
    bins: int | None


def default_iterations(solver: str, rows: int) -> int:
    if solver == "adam":
        return min(max(round(2500 / math.ceil(rows / BATCH)), 30), 1000)
    if solver == "gd":
        return min(max(100_000 // rows, 10), 2000)
    return {"lbfgs": 800, "lm": 200}[solver]


def distinct_rows(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Merge equal rows, summing their weights, in an order that does not depend on the given one.

    So a weight of 2 is exactly a repeated row, and no row is validated against its own copy.
    """
    rows = np.hstack([inputs, targets])[weights > 0] + 0.0
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    order = np.argsort(keys)
    rows = rows[order]
    first = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(1)))
    rows = rows[first] if len(first) < len(rows) else rows
    return rows[:, : inputs.shape[1]], rows[:, inputs.shape[1] :], np.add.reduceat(weights[weights > 0][order], first)


@dataclass
class Training:
    objective_for: Callable[[int], Objective]
    """The objective when each feature is spread over so many bins."""
    solver: str
    iterations: int
    tol: float
    learning_rate: float | None
    seed: int
    progress: Progress
    curve: list[float] = field(default_factory=list)
    _done: int = 0
    _planned: int = 0

    def run(self, asked: Setting) -> tuple[list[Block], Setting]:
        """The trained layers, and the setting that gave them. Given an alpha, nothing is validated."""
        chosen = asked if asked.alpha is not None else self._choose(asked)
        chosen = Setting(chosen.alpha, chosen.noise or 0.0, chosen.bins or 1)
        objective = self.objective_for(chosen.bins or 1)
        self._planned = self._done + self.iterations
        weights = self._fit(objective, chosen, self.iterations)
        if not np.isfinite(weights).all():
            raise ValueError(f"Training diverged with learning_rate={self.learning_rate}. Give a smaller one.")
        return objective.stack.blocks(weights), chosen

    def _fit(self, objective: Objective, setting: Setting, iterations: int) -> np.ndarray:
        def record(value: float) -> None:
            self.curve.append(value)
            self.progress.update((self._done + len(self.curve)) / self._planned)

        self.curve, rng = [], np.random.default_rng(self.seed)
        start = objective.stack.start(rng, objective.inputs)
        schedule = Schedule(iterations, self.tol, self.learning_rate, setting.noise or 0.0, rng, record)
        weights = OPTIMISERS[self.solver](replace(objective, alpha=setting.alpha or 0.0), start, schedule)
        self._done += iterations
        return weights

    def _choose(self, asked: Setting) -> Setting:
        plain = self.objective_for(asked.bins or 1)
        unit = float(plain.row_weights.mean())
        if len(plain) < FEWEST_TO_VALIDATE or _is_a_table(self.objective_for(1)) or self.solver == "gd":
            return replace(asked, alpha=1e-5 * unit)
        pairs = WITH_NOISE if self.solver == "adam" else FROM_STRONG_TO_WEAK
        settings = list(
            dict.fromkeys(
                Setting(alpha * unit, noise if asked.noise is None else asked.noise, asked.bins)
                for alpha, noise in pairs
            )
        )
        best, errors = self._best(plain, settings)

        # A layer of these neurons bends only gently. Finer input bins are taken where they clearly do better.
        for bins in FINER_BINS if asked.bins is None else ():
            if bins * len(plain.inputs) > min(MOST_BINNED_INPUTS, len(plain) / 2) or errors.mean() < 1e-4 * unit:
                break
            finer, its_errors = self._best(
                self.objective_for(bins), [replace(each, bins=bins) for each in settings[1:]]
            )
            if _lead(its_errors, errors) > 2 and its_errors.sum() < 0.9 * errors.sum():
                best, errors = finer, its_errors
            elif _lead(errors, its_errors) > 0:
                break
        return best

    def _best(self, objective: Objective, settings: list[Setting]) -> tuple[Setting, np.ndarray]:
        """One of the best `settings`, which go from strong to weak, and its held-out rows' errors."""
        folds, iterations = self._folds(objective), math.ceil(self.iterations / 2)
        self._planned = self._done + len(settings) * len(folds) * iterations + self.iterations
        tried: list[np.ndarray] = []
        for setting in settings:
            parts = [objective.on(held).errors(self._fit(objective.on(~held), setting, iterations)) for held in folds]
            tried.append(np.nan_to_num(np.concatenate(parts), nan=1e100))
            least = min(tried, key=np.sum)
            if self.solver != "adam" and tried[-1].sum() > 1.03 * least.sum():
                break
        # The lowest error is partly luck, so of the penalties that do about as well take the second strongest.
        # The strongest tends to underfit, and weak ones give large weights, which need many spikes to simulate.
        near = [k for k, errors in enumerate(tried) if _lead(least, errors) <= (0 if self.solver == "adam" else 1)]
        chosen = near[:2][-1]
        return settings[chosen], tried[chosen]

    def _folds(self, objective: Objective) -> list[np.ndarray]:
        """Masks of held-out rows, spread evenly over the targets: five folds, of which large data needs fewer."""
        rows = len(objective)
        shuffle = np.random.default_rng(self.seed).random(rows)
        fold = np.empty(rows, int)
        fold[np.lexsort([shuffle, *objective.targets[:32]])] = np.arange(rows) % 5
        return [fold == (k + 2) % 5 for k in range(min(math.ceil(1500 / rows), 5))]


def _is_a_table(objective: Objective) -> bool:
    """Whether the rows hold nearly every pattern that there can be, as a truth table does.

    Then nothing new will come, and the task is to fit them: held-out patterns would be the wrong test.
    """
    if not 2 <= len(objective.inputs) <= math.log2(len(objective)) + 1:
        return False
    levels = [len(np.unique(feature)) for feature in objective.inputs]
    repeated = max(levels) <= 2 or objective.row_weights.mean() >= 5
    return repeated and np.unique(objective.inputs, axis=1).shape[1] >= 0.75 * math.prod(levels)


def _lead(errors: np.ndarray, rival: np.ndarray) -> float:
    """By how many standard errors the first model does better on the same rows."""
    gain = rival - errors
    return float(gain.sum() / (np.sqrt(len(gain)) * gain.std() + 1e-300))
