"""Rescale trained layers into a G-network that computes the same function.

Two changes leave a layered network's function alone. A neuron's excitation can be divided by s if its
outgoing weights are multiplied by s, which brings its load under the ceiling for every input. And a neuron's
firing rate can be multiplied by k along with all that reaches it, which lets it fire as fast as its outgoing
weights demand. The first is done from the inputs forwards, the second from the outputs backwards.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from gqsim.rnn.spiking.circuit import Circuit

CEILING = 0.9
"""No load exceeds this, whatever the input. Nearer to 1, a simulation would take far longer to settle."""

LARGEST_DENSE = 4096
NEEDED_PER_IDLE = 2
NEGLIGIBLE = 1e-30
"""Training drives unwanted weights towards zero without end; below this they are zero."""

Matrix: TypeAlias = np.ndarray | sparse.csr_array
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Links' weights, sources and targets."""


@dataclass
class Block:
    """A layer with loads (bias + plus @ below) / (rate + minus @ below). Matrices are (neurons, senders)."""

    plus: Matrix
    minus: Matrix
    bias: np.ndarray
    rate: np.ndarray
    lateral: tuple[np.ndarray, np.ndarray] | None = None
    """Links within the layer, whose loads must then be under the ceiling already."""


def bound_loads(blocks: list[Block]) -> np.ndarray:
    """Rescale in place so that loads reach at most the ceiling. The inputs are pairs (x, 1 - x), x in [0, 1].

    Returns the factors that turn the last layer's new loads into its old ones.
    """
    features = blocks[0].plus.shape[1] // 2
    scale, low, high = np.full(2 * features, 1 / CEILING), np.zeros(features), np.full(features, CEILING)
    for k, block in enumerate(blocks):
        plus, minus = block.plus, block.minus = block.plus * scale, block.minus * scale
        if block.lateral is not None:
            scale, low, high = np.ones(len(plus)), np.zeros(len(plus)), np.full(len(plus), CEILING)
            continue
        top, bottom = block.bias, block.rate
        if k == 0:
            top, bottom = top + CEILING * plus[:, features:].sum(1), bottom + CEILING * minus[:, features:].sum(1)
            plus, minus = plus[:, :features] - plus[:, features:], minus[:, :features] - minus[:, features:]
        least = -largest_quotient(-plus, -top, minus, bottom, low, high)
        most = largest_quotient(plus, top, minus, bottom, low, high)
        scale = np.maximum(most / CEILING, 1e-6)
        block.plus, block.bias = block.plus / scale[:, None], block.bias / scale
        low, high = np.maximum(least, 0) / scale, most / scale
    return scale


def largest_quotient(
    plus: np.ndarray, top: np.ndarray, minus: np.ndarray, bottom: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The maximum of (top + plus @ x) / (bottom + minus @ x) over a box, by Dinkelbach's method."""
    best = (top + plus @ low) / (bottom + minus @ low)
    while True:
        corner = np.where(plus > best[:, None] * minus, high, low)
        value = (top + np.einsum("ij,ij->i", plus, corner)) / (bottom + np.einsum("ij,ij->i", minus, corner))
        if not (value > best).any():
            return best
        best = np.maximum(best, value)


def thrifty_output_rate(blocks: list[Block]) -> float:
    """The outputs' firing rate at which the spikes that layers without lateral links need outnumber the idle ones.

    No neuron fires more slowly than 1, so that all settle soon. Beside slow outputs, most of that is wasted.
    """
    rates = np.ones(len(blocks[-1].bias))
    neurons, needed = len(rates), rates.sum()
    for block in reversed(blocks):
        rates = rates / block.rate @ (block.plus + block.minus)
        neurons, needed = neurons + len(rates), needed + rates.sum()
    return max(NEEDED_PER_IDLE * neurons / needed, 1.0)


def assemble(blocks: list[Block], output_rate: float = 1.0) -> Circuit:
    """Give every neuron a firing rate that keeps the rate constraint, and join the layers."""
    starts = np.cumsum([0, blocks[0].plus.shape[1], *(len(block.bias) for block in blocks)])
    size = starts[-1]
    rate, bias = np.full(size, output_rate), np.zeros(size)
    links: tuple[list[Entries], list[Entries]] = [], []
    for k in reversed(range(len(blocks))):
        block, below, own = blocks[k], slice(*starts[k : k + 2]), slice(*starts[k + 1 : k + 3])
        parts = [(below, block.plus, block.minus)]
        if block.lateral is not None:
            parts.append((own, *block.lateral))
            rate[own] = np.linalg.solve(np.eye(len(block.bias)) - np.add(*block.lateral).T / block.rate, rate[own])
        speed = rate[own] / block.rate
        bias[own] = np.where(block.bias > NEGLIGIBLE, block.bias * speed, 0)
        rate[below] = np.maximum(speed @ (block.plus + block.minus) * (1 + 1e-9), 1)
        for senders, *matrices in parts:
            for found, matrix in zip(links, map(sparse.coo_array, matrices), strict=True):
                kept = matrix.data > NEGLIGIBLE
                target, source = matrix.row[kept], matrix.col[kept]
                found.append((matrix.data[kept] * speed[target], source + senders.start, target + own.start))

    def joined(found: list[Entries]) -> Matrix:
        weight, source, target = map(np.concatenate, zip(*found, strict=True))
        matrix = sparse.coo_array((weight, (source, target)), (size, size))
        return matrix.toarray() if size <= LARGEST_DENSE else matrix.tocsr()

    return Circuit(joined(links[0]), joined(links[1]), rate, bias, neuron_names(np.diff(starts).tolist()))


def neuron_names(sizes: list[int]) -> list[str]:
    hidden = [f"h{k}.{i}" for k, size in enumerate(sizes[1:-1], 1) for i in range(size)]
    return [*(f"in{i}" for i in range(sizes[0])), *hidden, *(f"out{i}" for i in range(sizes[-1]))]
