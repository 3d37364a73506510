"""Train a layered network for the noise of a run of so many events. `spikes` has the theory."""

from __future__ import annotations

import math

import numpy as np

from gqsim.rnn.spiking.export import Block
from gqsim.rnn.training.adam import Adam, swap_features
from gqsim.rnn.training.data import Moments, Rows
from gqsim.rnn.training.encoding import Encoding
from gqsim.rnn.training.layers import Stack
from gqsim.rnn.training.shallow import SINGLE
from gqsim.rnn.training.spikes import Meter, measured
from gqsim.rnn.training.trainers import LEARNING_RATE, Lesson, Method, Record, Trainer

CLASS_GAIN, VALUE_GAIN = 16.0, 3.0
"""A score is this times an output's firing rate. Larger weights could do the same, but would take long to grow."""
FEWEST_STEPS, MOST_STEPS = 600, 1500
TRIAL_SHARE = 0.3
"""Of the final fit's steps, for each trial of a search."""
FEWEST_SPIKES = 0.01
"""A link that could not carry so many in a run is dropped. Most are such, and they would slow the simulator."""
OUTPUT_SCALE, OFFSET_SCALE = 0.6, 0.3
"""Beside 1 for a hidden neuron's weights. The scores then start nearly level, and a step moves them little."""


class BudgetTrainer(Trainer):
    """θ holds the roots of the weights of a `Stack`, and then the scores' offsets.

    Output neurons are not inhibited. A classifier's offsets stay at 0, so the class that fires most scores most.
    """

    def __init__(self, method: Method, rows: Rows, encoding: Encoding, moments: Moments | None = None) -> None:
        super().__init__(method, rows, encoding, moments)
        assert method.spike_budget is not None
        self.stack, self.budget = Stack(self.sizes), method.spike_budget
        self._check_size(self.stack.size)
        self.gain = CLASS_GAIN if method.classifies else VALUE_GAIN
        self.targets = rows.targets.astype(SINGLE)

    def _split(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return theta[: self.stack.size], theta[self.stack.size :]

    def _scale(self) -> np.ndarray:
        """The size of each parameter at the start and of its steps, and 0 for those that are not used."""
        scale = np.zeros(self.stack.size + self.sizes[-1], SINGLE)
        roots, offsets = self._split(scale)
        parts = self.stack.split(roots)
        for layer, part in zip(self.stack.layers, parts, strict=True):
            part[:] = math.sqrt(layer.leak / layer.shape[1])
            part[layer.size :, -1] = 0
        parts[-1][self.sizes[-1] :] = 0
        parts[-1] *= OUTPUT_SCALE
        offsets[:] = 0 if self.method.classifies else OFFSET_SCALE
        return scale

    def start(self) -> np.ndarray:
        """Uneven weights, so that neurons differ."""
        scale = self._scale()
        theta = (scale * self._rng().exponential(math.sqrt(0.5), len(scale))).astype(SINGLE)  # its mean square is 1
        if not self.method.classifies:
            roots, offsets = self._split(theta)
            offsets[:] = -self.gain * self.stack.forward(roots**2, self.inputs[:256].T)[-1].output.mean(1)
        return theta

    def iterations(self) -> int:
        steps = min(max(60 * math.sqrt(len(self.rows)), FEWEST_STEPS), MOST_STEPS)
        return self.method.max_iter or max(math.ceil(steps / self.batches), 3)

    def train(self, state: Adam, lesson: Lesson, record: Record) -> None:
        self._run(state, np.arange(len(self.rows)), lesson, record)

    def held_out_scores(self, folds: np.ndarray, alphas: list[float], noise: float) -> np.ndarray:
        def scores(alpha: float, held: np.ndarray) -> np.ndarray:
            state, kept = Adam.at(self.start()), np.flatnonzero(~held)
            self._run(state, kept, Lesson(alpha, noise, self.iterations() * TRIAL_SHARE), None)
            roots, offsets = self._split(state.theta)
            return self.gain * self.stack.forward(roots**2, self.inputs[held].T)[-1].output + offsets[:, None]

        return np.array([np.hstack([scores(alpha, held) for held in folds]) for alpha in alphas], float)

    def _run(self, state: Adam, chosen: np.ndarray, lesson: Lesson, record: Record | None) -> None:
        """Train on the `chosen` rows."""
        rng, meter = self._rng(state.steps), Meter(self.stack)
        shares = (self.rows.weights / self.rows.weights[chosen].mean()).astype(SINGLE)
        alpha = lesson.alpha / float(self.rows.weights[chosen].sum())

        def evaluate(theta: np.ndarray, batch: np.ndarray) -> tuple[float, np.ndarray]:
            batch = chosen[batch]
            inputs, share = self.inputs[batch], shares[batch] / len(batch)
            if lesson.noise:
                swap_features(inputs, self.encoding.feature, lesson.noise, rng)
            roots, offsets = self._split(theta)
            weights = roots * roots
            bill = meter.forward(weights, inputs.T)
            firing, by_true, by_events = measured(bill, self.budget, rng.standard_normal(bill.firing.shape, SINGLE))
            losses, by_scores = self.method.loss(self.gain * firing + offsets[:, None], self.targets[batch].T)
            by_scores *= share
            by_firing = self.gain * by_scores
            gradient = meter.backward(bill, by_firing * by_true, (by_firing * by_events).sum(0))
            gradient += alpha * weights
            gradient *= roots
            value = float(losses @ share + alpha / 2 * (weights @ weights))
            return value, np.concatenate([gradient, by_scores.sum(1)])

        pace = lesson.pace * (self.method.learning_rate or LEARNING_RATE) * self._scale()
        state.run(evaluate, len(chosen), lesson.iterations, pace, rng, record, streaming=lesson.streaming)

    def blocks(self, theta: np.ndarray) -> tuple[list[Block], float, np.ndarray]:
        roots, offsets = self._split(theta.astype(float))
        weights = roots**2
        spikes = self.budget * Meter(self.stack).traffic(weights, self.moments.mean[:, None])
        weights[spikes < FEWEST_SPIKES] = 0
        return self.stack.blocks(weights), self.gain, offsets
