"""Adam on batches of rows, in single precision."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

BATCH = 128
STREAM_BATCH = 32
"""A stream's rows are seen once, so they are made to give more steps."""
WARM_UP_STEPS = 20
STREAM_STEPS = 200
"""With no end in sight, the step size falls as 1 / √(1 + steps / STREAM_STEPS)."""
SMALLEST = 1e-6
"""Parameters are kept this far from zero: their powers would be subnormal numbers, which are very slow."""

Evaluate = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]
"""From parameters and the rows of a batch to the objective's value and gradient."""


def batches_of(rows: int, *, streaming: bool = False) -> int:
    return math.ceil(rows / (STREAM_BATCH if streaming else BATCH))


@dataclass
class Adam:
    """Parameters in training, with the running means of their gradients and of the gradients' squares."""

    theta: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    steps: int = 0

    @classmethod
    def at(cls, theta: np.ndarray) -> Adam:
        return cls(theta, np.zeros_like(theta), np.zeros_like(theta))

    def step(self, gradient: np.ndarray, size: np.ndarray) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        gradient *= gradient
        gradient += 1e-20
        self.square += 0.01 * (gradient - self.square)
        unbiased = math.sqrt(1 - 0.99**self.steps) / (1 - 0.9**self.steps)
        self.theta -= (unbiased * size) * self.mean / np.sqrt(self.square)
        if self.steps % 16 == 0:
            np.copysign(np.maximum(np.abs(self.theta), SMALLEST), self.theta, out=self.theta)
            self.mean[np.abs(self.mean) < 1e-20] = 0

    def run(
        self,
        evaluate: Evaluate,
        rows: int,
        passes: float,
        pace: np.ndarray,
        rng: np.random.Generator,
        record: Callable[[float], None] | None,
        *,
        streaming: bool = False,
    ) -> None:
        """Make passes over the rows, with steps of up to `pace` that fall to zero, unless more is to come."""
        batches = batches_of(rows, streaming=streaming)
        planned = left = math.ceil(passes * batches)
        while left:
            order, values = rng.permutation(rows), []
            for k in range(min(batches, left)):
                value, gradient = evaluate(self.theta, order[k::batches])
                decay = 0.5 / math.sqrt(1 + self.steps / STREAM_STEPS) if streaming else 2 * left / planned
                self.step(gradient, pace * min(1, (self.steps + 1) / WARM_UP_STEPS, decay))
                values.append(value)
                left -= 1
            if record is not None:
                record(sum(values) / len(values))


def swap_features(inputs: np.ndarray, feature: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Replace about `share` of each row's features by those of the row before. `feature` names each column's."""
    swapped = rng.random((len(inputs), feature.max() + 1), np.float32) < share
    inputs += (np.roll(inputs, 1, axis=0) - inputs) * swapped[:, feature]
