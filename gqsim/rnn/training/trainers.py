"""The two ways to train a network on given rows: in the quick coordinates of `Shallow`, or as any `Stack`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gqsim.rnn.spiking.export import Block
from gqsim.rnn.training.adam import Adam, batches_of, swap_features
from gqsim.rnn.training.data import Moments, Rows
from gqsim.rnn.training.encoding import Encoding
from gqsim.rnn.training.layers import Stack
from gqsim.rnn.training.objective import CrossEntropy, Objective, SquaredError
from gqsim.rnn.training.optimisers import OPTIMISERS, Schedule
from gqsim.rnn.training.shallow import SINGLE, Shallow

LEARNING_RATE = 0.25
MOST_WEIGHTS = 200_000_000
MOST_LM_WEIGHTS = 6000
LARGE_NETWORK = 12_000
"""Weights, above which the products take longer than the Python around them."""
TOLL = 1e-3
"""Inhibition multiplies the spikes that a neuron needs. So however weak the penalty, each unit of it is charged
this share of the mean loss, and for classes of at least CLASS_LOSS, as theirs can fall to 0 with no gain."""
CLASS_LOSS = 0.2
LEAST_SCALE = 0.03
"""A rare indicator is not standardised in full, or its few rows would escape the penalty."""
VERY_MANY_FEATURES = 256
"""Of so many, as in images, those that hardly vary are mostly noise, and standardising must not magnify them."""
BIN_SCALE = 1.5
"""A feature's b bins are divided by this times √b. They are then penalised more than its straight line is,
and about as much together however many there are."""

Record = Callable[[float], None]
"""Given the objective's value after each iteration."""


@dataclass(frozen=True)
class Method:
    """What stays the same through a search."""

    loss: SquaredError
    solver: str
    hidden: list[int]
    recurrent: bool
    max_iter: int | None
    tol: float
    learning_rate: float | None
    seed: int
    as_stack: bool = False
    """Set to go on with what another solver began."""
    spike_budget: int | None = None

    @property
    def shallow(self) -> bool:
        one_plain_layer = len(self.hidden) == 1 and not self.recurrent
        return one_plain_layer and self.solver == "adam" and not self.as_stack and self.spike_budget is None

    @property
    def classifies(self) -> bool:
        return isinstance(self.loss, CrossEntropy)


@dataclass(frozen=True)
class Lesson:
    """One spell of training."""

    alpha: float
    noise: float
    iterations: float
    pace: float = 1.0
    """A factor on Adam's steps."""
    streaming: bool = False


class Trainer(ABC):
    """Its parameters θ are a flat vector. `moments` are those of the inputs in earlier training, if any."""

    def __init__(self, method: Method, rows: Rows, encoding: Encoding, moments: Moments | None = None) -> None:
        self.method, self.rows, self.encoding = method, rows, encoding
        self.inputs = encoding.inputs(rows.features, SINGLE if method.solver == "adam" else float)
        self.moments = Moments.of(self.inputs, rows.weights)
        if moments is not None:
            self.moments += moments
        self.sizes = [len(encoding.feature), *method.hidden, rows.targets.shape[1]]
        self.batches = batches_of(len(rows))

    @abstractmethod
    def start(self) -> np.ndarray: ...

    @abstractmethod
    def iterations(self) -> int:
        """Of the final fit."""

    @abstractmethod
    def train(self, state: Adam, lesson: Lesson, record: Record) -> None:
        """Improve `state.theta`, on all the rows."""

    @abstractmethod
    def held_out_scores(self, folds: np.ndarray, alphas: list[float], noise: float) -> np.ndarray:
        """(alphas, outputs, held-out rows), one fold after another, each from a short fit on the other rows."""

    @abstractmethod
    def blocks(self, theta: np.ndarray) -> tuple[list[Block], float, np.ndarray]:
        """The layers, and the gain and offsets that turn the last one's loads into scores."""

    def _rng(self, steps: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.method.seed, steps])

    def _check_size(self, size: int) -> None:
        solver = self.method.solver
        most = MOST_LM_WEIGHTS if solver == "lm" else MOST_WEIGHTS
        if size > most:
            remedy = 'Use fewer neurons, or solver="lbfgs".' if solver == "lm" else "Use fewer neurons."
            raise ValueError(f"The network has {size:,} weights, and {solver!r} takes {most:,}. {remedy}")


def log_prior(rows: Rows) -> np.ndarray:
    """The classes' shares, as if each had half a row more."""
    counts = rows.weights @ rows.targets / rows.weights.mean() + 0.5
    return np.log(counts / counts.sum())


class ShallowTrainer(Trainer):
    MOST_AT_ONCE = 2**21
    """Parameters of the networks that are trained together, so that memory stays near that of one."""

    def __init__(self, method: Method, rows: Rows, encoding: Encoding, moments: Moments | None = None) -> None:
        super().__init__(method, rows, encoding, moments)
        scale, features = np.maximum(self.moments.spread, LEAST_SCALE), len(encoding.low)
        if features >= VERY_MANY_FEATURES:
            scale = np.maximum(scale, np.sqrt(self.moments.variance[:features].mean()))
        binned = encoding.feature[features:]
        scale[features:] = BIN_SCALE * np.sqrt(np.bincount(binned)[binned])
        self.network = Shallow(self.moments.mean, scale * encoding.covered, *self.sizes[1:])
        self._check_size(self.network.size)
        self.targets = rows.targets.astype(SINGLE)

    def start(self) -> np.ndarray:
        intercept = log_prior(self.rows) if self.method.classifies else np.zeros(self.sizes[-1])
        return self.network.start(self._rng(), intercept)[0]

    def _trial_steps(self) -> float:
        """Few rows are soon learnt. Past a few thousand, more steps no longer change which setting is best."""
        steps = min(10 * math.sqrt(len(self.rows)), 600) * self._thrift()
        return max(steps, 100)

    def _thrift(self) -> float:
        """A large network's steps cost more, and with so many weights to move it needs fewer."""
        return min(max((LARGE_NETWORK / self.network.size) ** 0.7, 0.45), 1)

    def iterations(self) -> int:
        rows = len(self.rows)
        steps = max(min(rows * 1.2, 30 * math.sqrt(rows)) * self._thrift(), 2 * self._trial_steps())
        fewest_passes = max(min(20, 2000 // self.batches), 3)
        return self.method.max_iter or max(math.ceil(steps / self.batches), fewest_passes)

    def train(self, state: Adam, lesson: Lesson, record: Record) -> None:
        together = Adam(state.theta[None], state.mean[None], state.square[None], state.steps)
        self._run(together, self.rows.weights[None], np.array([lesson.alpha]), lesson, record)
        state.steps = together.steps

    def held_out_scores(self, folds: np.ndarray, alphas: list[float], noise: float) -> np.ndarray:
        iterations = min(self._trial_steps() / self.batches, self.iterations())
        alpha, fold = np.repeat(alphas, len(folds)), np.tile(np.arange(len(folds)), len(alphas))
        start, scores = self.start(), []
        groups = min(math.ceil(len(alpha) * self.network.size / self.MOST_AT_ONCE), len(alpha))
        for group in np.array_split(np.arange(len(alpha)), groups):
            state, held = Adam.at(np.tile(start, (len(group), 1))), folds[fold[group]]
            self._run(state, self.rows.weights * ~held, alpha[group], Lesson(0, noise, iterations), None)
            for theta, mask in zip(state.theta, held, strict=True):
                scores.append(self.network.forward(theta[None], self.inputs[mask]).scores[0])
        return np.array(np.split(np.hstack(scores), len(alphas), axis=1), float)

    def _run(self, state: Adam, weights: np.ndarray, alpha: np.ndarray, lesson: Lesson, record: Record | None) -> None:
        """Train several networks, each with its own row `weights` and `alpha`, on the same batches."""
        network, rng, total = self.network, self._rng(state.steps), weights.sum(1)
        shares, alpha = (weights / weights.mean(1, keepdims=True)).astype(SINGLE), (alpha / total).astype(SINGLE)
        least_loss = CLASS_LOSS if self.method.classifies else 0.0

        def evaluate(theta: np.ndarray, batch: np.ndarray) -> tuple[float, np.ndarray]:
            inputs, share = self.inputs[batch], shares[:, batch] / len(batch)
            if lesson.noise:
                swap_features(inputs, self.encoding.feature, lesson.noise, rng)
            done = network.forward(theta, inputs)
            losses, by_scores = self.method.loss(done.scores, self.targets[batch].T)
            loss = np.vecdot(losses, share)
            value = float(loss[0] + alpha[0] * network.penalty(theta, done)) if record else 0.0
            toll = TOLL * np.maximum(loss, least_loss)
            return value, network.backward(theta, done, by_scores * share[:, None], alpha, toll)

        pace = network.pace(lesson.pace * (self.method.learning_rate or LEARNING_RATE))
        state.run(evaluate, len(self.rows), lesson.iterations, pace, rng, record, streaming=lesson.streaming)

    def blocks(self, theta: np.ndarray) -> tuple[list[Block], float, np.ndarray]:
        blocks, offset = self.network.blocks(theta[None], relative=self.method.classifies)
        return blocks, 1.0, offset


class StackTrainer(Trainer):
    """Its weights are θ²."""

    def __init__(self, method: Method, rows: Rows, encoding: Encoding, moments: Moments | None = None) -> None:
        super().__init__(method, rows, encoding, moments)
        self.stack = Stack(self.sizes, recurrent=method.recurrent)
        self._check_size(self.stack.size)
        targets = rows.targets.T.astype(self.inputs.dtype, order="C")
        self.objective = Objective(self.stack, method.loss, self.inputs.T, targets, rows.weights)

    def start(self) -> np.ndarray:
        return np.sqrt(self.stack.start(np.random.default_rng(self.method.seed), self.inputs[:256].T.astype(float)))

    def iterations(self) -> int:
        by_solver = {
            "adam": min(max(round(2500 / self.batches), 30), 1000),
            "gd": min(max(100_000 // len(self.rows), 10), 2000),
            "lbfgs": 800,
            "lm": 200,
        }
        return self.method.max_iter or by_solver[self.method.solver]

    def train(self, state: Adam, lesson: Lesson, record: Record) -> None:
        self._run(state, self.objective, lesson, record)

    def held_out_scores(self, folds: np.ndarray, alphas: list[float], noise: float) -> np.ndarray:
        def scores(alpha: float, held: np.ndarray) -> np.ndarray:
            state, lesson = Adam.at(self.start()), Lesson(alpha, noise, math.ceil(self.iterations() / 2))
            self._run(state, self.objective.on(~held), lesson, lambda value: None)
            return self.objective.on(held).scores(state.theta.astype(float) ** 2)

        return np.array([np.hstack([scores(alpha, held) for held in folds]) for alpha in alphas])

    def _run(self, state: Adam, objective: Objective, lesson: Lesson, record: Record) -> None:
        method, rng = self.method, self._rng(state.steps)
        if method.solver == "adam":
            self._run_adam(state, objective, lesson, rng, record)
            return
        schedule = Schedule(int(lesson.iterations), method.tol, method.learning_rate, rng, record)
        weights = OPTIMISERS[method.solver](
            replace(objective, alpha=lesson.alpha), state.theta.astype(float) ** 2, schedule
        )
        state.theta, state.steps = np.sqrt(weights), state.steps + 1

    def _run_adam(
        self, state: Adam, objective: Objective, lesson: Lesson, rng: np.random.Generator, record: Record
    ) -> None:
        unit, batches = float(objective.row_weights.mean()), batches_of(len(objective), streaming=lesson.streaming)
        shares = (objective.row_weights / unit).astype(SINGLE)
        objective = replace(objective, row_weights=shares, alpha=lesson.alpha / unit / batches)

        def evaluate(theta: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
            batch = objective.on(rows)
            if lesson.noise:
                swap_features(batch.inputs.T, self.encoding.feature, lesson.noise, rng)
            value, gradient = batch.evaluate(theta * theta)
            return value, gradient * theta

        # θ starts near 1 / √senders. In a very wide layer all those steps add up, so they are smaller still.
        senders = self.stack.senders()
        pace = (self.method.learning_rate or LEARNING_RATE) / np.sqrt(senders) / np.maximum(senders / 128, 1) ** 0.3
        state.theta, state.mean, state.square = (
            part.astype(SINGLE) for part in (state.theta, state.mean, state.square)
        )
        pace = (lesson.pace * pace).astype(SINGLE)
        state.run(evaluate, len(objective), lesson.iterations, pace, rng, record, streaming=lesson.streaming)

    def blocks(self, theta: np.ndarray) -> tuple[list[Block], float, np.ndarray]:
        gain = self.method.loss.gain
        return self.stack.blocks(theta.astype(float) ** 2), gain, np.full(self.sizes[-1], -gain / 2)
