"""One hidden layer, in coordinates in which it trains quickly, and several networks at a time.

A hidden neuron's load is h = u / (r + v). The inputs come as pairs (x, 1 - x), so u can be any linear function
that is positive for all x in [0, 1]. Here u is trained as any linear function at all, of standardised inputs.
Afterwards h - min h has the same denominator and a positive numerator, so it is a neuron, and the constant
goes into the output's offset. Output neurons are not inhibited: they add up what they hear.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gqsim.rnn.spiking.export import Block, largest_quotient
from gqsim.rnn.training.adam import SMALLEST

SINGLE = np.float32
LEAK = 0.25
"""A hidden neuron's firing rate, beside an inhibition that starts near 1/2."""
EXCITATION_L1, INHIBITION_L1 = 0.15, 0.05
"""The penalty is Σ w² / 2 plus these times Σ |w|. Weights that cancel each other do nothing but cost spikes."""


class Parts(NamedTuple):
    """Views of the parameters. The first axis counts networks. Weights that must not be negative are roots."""

    excitation: np.ndarray
    """(networks, hidden, inputs + 1), on standardised inputs and a constant."""
    root_inhibition: np.ndarray
    """(networks, hidden, 2 * inputs), on x and then 1 - x."""
    root_readout: np.ndarray
    """(networks, outputs, hidden)"""
    intercept: np.ndarray
    """(networks, outputs, 1)"""


class Pass(NamedTuple):
    """What the forward pass leaves for the backward pass."""

    scores: np.ndarray
    inputs: np.ndarray
    standardised: np.ndarray
    inhibition: np.ndarray
    readout: np.ndarray
    inverse: np.ndarray
    hidden: np.ndarray


@dataclass
class Shallow:
    """`centre` and `scale` standardise the inputs. Parameters have shape (networks, size)."""

    centre: np.ndarray
    scale: np.ndarray
    hidden: int
    outputs: int

    def __post_init__(self) -> None:
        self.centre, self.scale = self.centre.astype(SINGLE), self.scale.astype(SINGLE)
        self.inputs = inputs = len(self.centre)
        shapes = [(self.hidden, inputs + 1), (self.hidden, 2 * inputs), (self.outputs, self.hidden), (self.outputs, 1)]
        ends = np.cumsum([rows * columns for rows, columns in shapes]).tolist()
        self._layout = list(zip([0, *ends], ends, shapes, strict=False))
        self.size = ends[-1]

    def split(self, flat: np.ndarray) -> Parts:
        return Parts(*[flat[:, start:end].reshape(-1, *shape) for start, end, shape in self._layout])

    def start(self, rng: np.random.Generator, intercept: np.ndarray) -> np.ndarray:
        """Random parameters of one network. A few inputs inhibit each neuron strongly, so that neurons differ."""
        theta = np.empty((1, self.size), SINGLE)
        parts = self.split(theta)
        parts.excitation[:] = rng.normal(0, 0.5 / np.sqrt(self.inputs), parts.excitation.shape)
        parts.excitation[..., -1] = rng.normal(0, 0.3, self.hidden)
        roots = rng.exponential(size=parts.root_inhibition.shape)
        parts.root_inhibition[:] = roots / np.linalg.norm(roots, axis=2, keepdims=True)
        parts.root_readout[:] = np.sqrt(0.3 * rng.exponential(size=parts.root_readout.shape) / self.hidden**0.5)
        parts.intercept[..., 0] = intercept
        return theta

    def pace(self, learning_rate: float) -> np.ndarray:
        """Each parameter's step: smaller where a neuron has many weights, whose steps add up."""
        pace = np.empty((1, self.size), SINGLE)
        parts = self.split(pace)
        parts.excitation[:] = 0.6 / np.sqrt(self.inputs + 1)
        parts.root_inhibition[:] = 1.2 / np.sqrt(2 * self.inputs)
        parts.root_readout[:] = 0.6 / np.sqrt(self.hidden)
        parts.intercept[:] = 0.125
        return learning_rate * pace

    def forward(self, theta: np.ndarray, inputs: np.ndarray) -> Pass:
        """`inputs` is (rows, inputs), and the scores are (networks, outputs, rows)."""
        parts = self.split(theta)
        standardised = np.ones((len(inputs), self.inputs + 1), inputs.dtype)
        standardised[:, :-1] = (inputs - self.centre) / self.scale
        inhibition, readout = parts.root_inhibition**2, parts.root_readout**2
        direct, mirrored = inhibition[..., : self.inputs], inhibition[..., self.inputs :]
        inverse = _times(direct - mirrored, inputs.T)
        inverse += mirrored.sum(2, keepdims=True) + LEAK
        np.reciprocal(inverse, out=inverse)
        hidden = _times(parts.excitation, standardised.T)
        hidden *= inverse
        return Pass(readout @ hidden + parts.intercept, inputs, standardised, inhibition, readout, inverse, hidden)

    def penalty(self, theta: np.ndarray, done: Pass) -> float:
        """The first network's."""
        excitation, inhibition = self.split(theta).excitation[0], done.inhibition[0]
        squares = sum(np.vdot(part, part) for part in (excitation, inhibition, done.readout[0]))
        return float(squares / 2 + EXCITATION_L1 * np.abs(excitation).sum() + INHIBITION_L1 * inhibition.sum())

    def backward(
        self, theta: np.ndarray, done: Pass, by_scores: np.ndarray, alpha: np.ndarray, toll: np.ndarray
    ) -> np.ndarray:
        """The gradient, given that by the scores, with each network's penalty and its `toll` on inhibition."""
        gradient = np.empty_like(theta)
        parts, result, alpha = self.split(theta), self.split(gradient), alpha[:, None, None]
        by_rate = done.readout.mT * by_scores if self.outputs == 1 else done.readout.mT @ by_scores
        by_rate *= done.inverse
        shrinking = parts.excitation + np.copysign(EXCITATION_L1, parts.excitation)
        result.excitation[:] = _times(by_rate, done.standardised) + alpha * shrinking

        by_rate *= done.hidden  # now the gradient by the inhibition, with its sign reversed
        by_direct = _times(by_rate, done.inputs)
        by_inhibition = alpha * (done.inhibition + INHIBITION_L1) + toll[:, None, None]
        by_inhibition[..., : self.inputs] -= by_direct
        by_inhibition[..., self.inputs :] += by_direct - by_rate.sum(2, keepdims=True)
        result.root_inhibition[:] = 2 * parts.root_inhibition * by_inhibition

        result.root_readout[:] = 2 * parts.root_readout * (by_scores @ done.hidden.mT + alpha * done.readout)
        result.intercept[:] = by_scores.sum(2, keepdims=True)
        return gradient

    def blocks(self, theta: np.ndarray, *, relative: bool) -> tuple[list[Block], np.ndarray]:
        """The first network as layers with no negative weight, and what to add to their outputs for the scores.

        If only the scores' differences matter, `relative` leaves out the spikes that all outputs would get alike.
        """
        theta = np.where(np.abs(theta) > 10 * SMALLEST, theta, 0).astype(float)  # drop the links that have died
        excitation, root_inhibition, root_readout, intercept = (part[0] for part in self.split(theta))
        slope = excitation[:, :-1] / self.scale
        top = excitation[:, -1] - slope @ self.centre
        direct, mirrored = np.split(root_inhibition**2, 2, axis=1)
        inhibition, bottom = direct - mirrored, mirrored.sum(1) + LEAK

        least = -largest_quotient(-slope, -top, inhibition, bottom, np.zeros(self.inputs), np.ones(self.inputs))
        plus, bias = _as_pairs(slope - least[:, None] * inhibition, top - least * bottom)
        minus, rate = _as_pairs(inhibition, bottom)
        readout, ones = root_readout**2, np.ones(self.outputs)
        if relative:
            readout -= readout.min(0)
        layers = [Block(plus, minus, np.maximum(bias, 0), rate), Block(readout, 0 * readout, 0 * ones, ones)]
        return layers, intercept[:, 0] + readout @ least


def _times(matrices: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each of `matrices` times `other`, as one product."""
    return (matrices.reshape(-1, matrices.shape[2]) @ other).reshape(len(matrices), -1, other.shape[1])


def _as_pairs(slope: np.ndarray, constant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """constant + slope @ x, as the least weights on x and 1 - x that give it, and the constant that is left."""
    falling = np.maximum(-slope, 0)
    return np.hstack([np.maximum(slope, 0), falling]), constant - falling.sum(1)
