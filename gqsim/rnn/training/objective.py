"""What training minimises: a loss on the read-out gain * (load - 1/2), plus a penalty on the weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gqsim.rnn.training.layers import Stack


class SquaredError:
    """Half the squared error, for standardised targets. Scores and targets are (..., outputs, rows)."""

    gain = 10.0

    def __call__(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and its gradient by the scores."""
        error = scores - targets
        return np.einsum("...ij,...ij->...j", error, error) / 2, error

    def prediction(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def curvature(self, scores: np.ndarray) -> Iterator[np.ndarray]:
        """Vectors for each row whose outer products sum to the loss's Hessian by the scores."""
        for unit in np.eye(len(scores)):
            yield np.broadcast_to(unit[:, None], scores.shape)


class CrossEntropy(SquaredError):
    """For one-hot targets, through a softmax."""

    gain = 20.0

    def __call__(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = log_softmax(scores)
        return -np.einsum("...ij,...ij->...j", logs, targets), np.exp(np.maximum(logs, -40)) - targets

    def prediction(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(scores))

    def curvature(self, scores: np.ndarray) -> Iterator[np.ndarray]:
        probabilities = self.prediction(scores)
        for unit, probability in zip(np.eye(len(scores)), probabilities, strict=True):
            yield (unit[:, None] - probabilities) * np.sqrt(probability)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-2, keepdims=True)
    return shifted - np.log(np.exp(np.maximum(shifted, -40)).sum(-2, keepdims=True))


@dataclass
class Objective:
    """(Σ_rows weight * loss + alpha / 2 * Σ w²) / Σ_rows weight."""

    stack: Stack
    loss: SquaredError
    inputs: np.ndarray
    targets: np.ndarray
    row_weights: np.ndarray
    alpha: float = 0.0

    def __len__(self) -> int:
        return len(self.row_weights)

    def on(self, rows: np.ndarray | slice) -> Objective:
        """The same objective on some of the rows."""
        return replace(
            self, inputs=self.inputs[:, rows], targets=self.targets[:, rows], row_weights=self.row_weights[rows]
        )

    def value(self, weights: np.ndarray) -> float:
        return self.evaluate(weights, gradient=False)[0]

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return self.loss.gain * (self.stack.forward(weights, self.inputs)[-1].output - 0.5)

    def evaluate(self, weights: np.ndarray, *, gradient: bool = True) -> tuple[float, np.ndarray]:
        passes, total = self.stack.forward(weights, self.inputs), float(self.row_weights.sum())
        losses, by_score = self.loss(self.loss.gain * (passes[-1].output - 0.5), self.targets)
        value = float(losses @ self.row_weights + self.alpha / 2 * (weights @ weights)) / total
        slope = self.alpha / total * weights
        if gradient:
            slope += self.stack.backward(passes, by_score * (self.row_weights * (self.loss.gain / total)))
        return value, slope

    def gauss_newton(self, weights: np.ndarray) -> np.ndarray:
        """The Hessian by the weights, but for the network's own second derivatives."""
        total, step = self.row_weights.sum(), max(2**22 // self.stack.size, 1)
        hessian = np.eye(self.stack.size) * (self.alpha / total)
        for start in range(0, len(self), step):
            part = self.on(slice(start, start + step))
            passes = self.stack.forward(weights, part.inputs)
            scale = self.loss.gain * np.sqrt(part.row_weights / total)
            for direction in self.loss.curvature(self.loss.gain * (passes[-1].output - 0.5)):
                jacobian = self.stack.backward(passes, direction * scale, by_row=True)
                hessian += jacobian @ jacobian.T
        return hessian
