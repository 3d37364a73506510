"""Layers of random neurons as they are trained: unclipped, and free of the rate constraint.

`export` rescales them into a true G-network afterwards. Activations have shape (neurons, rows). A layer's
weights are one non-negative matrix: the excitatory rows, then the inhibitory ones, with a column for each
sender and a last for the bias. The inhibitory bias adds to the firing rate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from gqsim.model import CUSTOMER, SIGNAL, Links
from gqsim.rnn.spiking.export import CEILING, Block
from gqsim.solver import Equations


@dataclass
class Pass:
    """What a layer's forward pass leaves for its backward pass."""

    weights: np.ndarray
    inputs: np.ndarray
    output: np.ndarray
    inverse: np.ndarray | None = None
    """1 / (r + v), in a layer without lateral links."""
    gradient: Callable[[np.ndarray], np.ndarray] | None = None
    """The implicit gradient at the fixed point, in a layer with them."""


class Layer:
    """Neurons with load u / (leak + v). If `paired`, each input x also feeds them as 1 - x."""

    def __init__(self, inputs: int, size: int, leak: float, *, paired: bool) -> None:
        self.inputs, self.size, self.leak, self.paired = inputs, size, leak, paired
        self.fed = 2 * inputs if paired else inputs
        self.shape = (2 * size, self.fed + 1)

    def drive(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The spike rates u above v, from the layer below and the bias."""
        slope, constant = self.affine(weights)
        rates = slope @ inputs
        rates += constant[:, None]
        return rates

    def affine(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        direct = weights[:, : self.inputs]
        if not self.paired:
            return direct, weights[:, -1]
        mirrored = weights[:, self.inputs : self.fed]
        return direct - mirrored, mirrored.sum(1) + weights[:, -1]

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> Pass:
        rates = self.drive(weights, inputs)
        inverse = 1 / (rates[self.size :] + self.leak)
        return Pass(weights, inputs, rates[: self.size] * inverse, inverse)

    def by_drive(self, done: Pass, by_output: np.ndarray) -> np.ndarray:
        """Turn a gradient by the loads into one by u and v."""
        result = np.empty((2 * self.size, by_output.shape[1]), by_output.dtype)
        assert done.inverse is not None
        np.multiply(by_output, done.inverse, out=result[: self.size])
        np.multiply(result[: self.size], -done.output, out=result[self.size :])
        return result

    def by_inputs(self, done: Pass, by_drive: np.ndarray) -> np.ndarray:
        return self.affine(done.weights)[0].T @ by_drive

    def by_weights(self, done: Pass, by_drive: np.ndarray, result: np.ndarray) -> None:
        """Fill `result` with the gradient by the weights: summed over rows, or for each if it has a third axis."""
        total = _pair(by_drive, None, result.ndim)
        result[:, -1:] = total
        result[:, : self.inputs] = direct = _pair(by_drive, done.inputs, result.ndim)
        if self.paired:
            np.subtract(total, direct, out=result[:, self.inputs : self.fed])

    def block(self, weights: np.ndarray) -> Block:
        plus, minus = weights[: self.size], weights[self.size :]
        return Block(plus[:, : self.fed], minus[:, : self.fed], plus[:, -1], minus[:, -1] + self.leak)


class RecurrentLayer(Layer):
    """Neurons that also send spikes to one another, so that their loads are the solver's fixed point.

    Rescaling cannot mend a cycle that sends more spikes than it fires, so here the firing rate is tied to the
    weights: it exceeds all the excitation that a neuron can get and all its lateral inhibition together.
    That keeps loads below the ceiling, and makes the fixed point unique and the rate constraint attainable.
    """

    def __init__(self, inputs: int, size: int, leak: float, *, paired: bool) -> None:
        super().__init__(inputs, size, leak, paired=paired)
        self.shape = (2 * size, self.fed + size + 1)
        self.lateral = slice(self.fed, self.fed + size)

    def rate(self, weights: np.ndarray) -> np.ndarray:
        return self.leak + (weights[: self.size].sum(1) + weights[self.size :, self.lateral].sum(1)) / CEILING

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> Pass:
        plus, minus = (Links.of(part.T) for part in np.split(weights[:, self.lateral], 2))
        equations = Equations([(CUSTOMER, plus), (SIGNAL, minus)], self.rate(weights).astype(float))
        outside = np.maximum(self.drive(weights, inputs), 0).reshape(2, self.size, -1)
        first_guess = outside[0] / (equations.service[:, None] + outside[1])
        state = equations.solve(outside, first_guess, tolerance=1e4 * float(np.finfo(inputs.dtype).eps) ** 1.1)
        load = state.load.astype(inputs.dtype, copy=False)
        return Pass(weights, inputs, load, gradient=partial(equations.gradient, state))

    def by_drive(self, done: Pass, by_output: np.ndarray) -> np.ndarray:
        assert done.gradient is not None
        return done.gradient(by_output)[:2].reshape(2 * self.size, -1).astype(by_output.dtype, copy=False)

    def by_weights(self, done: Pass, by_drive: np.ndarray, result: np.ndarray) -> None:
        super().by_weights(done, by_drive, result)
        result[:, self.lateral] = _pair(by_drive, done.output, result.ndim)
        through_rate = result[self.size :, -1:] / CEILING
        result[: self.size] += through_rate
        result[self.size :, self.lateral] += through_rate

    def block(self, weights: np.ndarray) -> Block:
        block = super().block(weights)
        block.rate = weights[self.size :, -1] + self.rate(weights)
        block.lateral = weights[: self.size, self.lateral], weights[self.size :, self.lateral]
        return block


def _pair(by_drive: np.ndarray, senders: np.ndarray | None, ndim: int) -> np.ndarray:
    """Each gradient times each sender (or 1), summed over rows unless three dimensions are asked for."""
    if ndim == 3:
        return by_drive[:, None] if senders is None else by_drive[:, None] * senders
    return by_drive.sum(1, keepdims=True) if senders is None else by_drive @ senders.T


class Stack:
    """Layers one after another, with all their weights in one flat vector."""

    HIDDEN_LEAK = 0.25
    """Smaller makes a hidden neuron less linear, which learns faster, but wastes more spikes in a simulation."""

    def __init__(self, sizes: list[int], *, recurrent: bool = False) -> None:
        hidden = RecurrentLayer if recurrent else Layer
        self.layers = [hidden(sizes[k], sizes[k + 1], self.HIDDEN_LEAK, paired=k == 0) for k in range(len(sizes) - 2)]
        self.layers.append(Layer(sizes[-2], sizes[-1], 1.0, paired=len(sizes) == 2))
        self._ends = np.cumsum([0, *(layer.shape[0] * layer.shape[1] for layer in self.layers)]).tolist()
        self.size = self._ends[-1]

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        """A view of each layer's matrix."""
        bounds = zip(self.layers, self._ends, self._ends[1:], strict=False)
        return [flat[start:end].reshape(layer.shape + flat.shape[1:]) for layer, start, end in bounds]

    def senders(self) -> np.ndarray:
        """For each weight, how many its neuron has of that sign."""
        return np.repeat([layer.shape[1] for layer in self.layers], np.diff(self._ends))

    def start(self, rng: np.random.Generator, inputs: np.ndarray) -> np.ndarray:
        """Random weights, uneven so that neurons differ, with which the outputs average one half."""
        weights = rng.exponential(size=self.size) / self.senders()
        output = self.split(weights)[-1]
        output *= 0.3
        last = self.forward(weights, inputs[:, :256])[-1]
        excitation, inhibition = self.layers[-1].drive(output, last.inputs).mean(1).reshape(2, -1)
        lacking = (1 + inhibition) / 2 - excitation
        output[:, -1] += np.concatenate([np.maximum(lacking, 0), np.maximum(-2 * lacking, 0)])
        return weights

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> list[Pass]:
        passes = []
        for layer, matrix in zip(self.layers, self.split(weights), strict=True):
            passes.append(layer.forward(matrix, inputs))
            inputs = passes[-1].output
        return passes

    def backward(self, passes: list[Pass], by_output: np.ndarray, *, by_row: bool = False) -> np.ndarray:
        """The gradient by the weights, given that by the last loads: (weights,), or (weights, rows)."""
        gradient = np.empty((self.size, by_output.shape[1]) if by_row else self.size, by_output.dtype)
        for layer, done, part in reversed(list(zip(self.layers, passes, self.split(gradient), strict=True))):
            by_drive = layer.by_drive(done, by_output)
            layer.by_weights(done, by_drive, part)
            if done is not passes[0]:
                by_output = layer.by_inputs(done, by_drive)
        return gradient

    def blocks(self, weights: np.ndarray) -> list[Block]:
        return [layer.block(matrix) for layer, matrix in zip(self.layers, self.split(weights), strict=True)]
