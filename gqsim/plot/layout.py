"""Where to draw each queue: in columns if traffic runs one way, else on a circle."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from gqsim.model import Network

MOST_COLUMNS = 8


@dataclass
class Layout:
    position: np.ndarray
    """(queues, 2), within the unit square."""
    outward: np.ndarray
    """For each queue, the angle in degrees at which there is room for a self-loop and the outside."""
    column: np.ndarray | None = None

    @classmethod
    def of(cls, net: Network, links: np.ndarray) -> Layout:
        """`links` has a row for each arrow: its source and its target, with `len(net)` for the outside."""
        column = _layers(net.names)
        if column is None:
            column = _depths(len(net), *links.T)
        if column is None:
            angle = 180 - 360 * np.arange(len(net)) / len(net)
            return cls(0.5 + 0.5 * np.column_stack([np.cos(np.radians(angle)), np.sin(np.radians(angle))]), angle)
        sizes = np.bincount(column)
        rank = np.array([np.sum(column[:i] == c) for i, c in enumerate(column)])
        across = column / column.max() if column.any() else np.full(len(net), 0.5)
        down = (rank + 0.5) / sizes[column] if sizes.max() > 1 else np.full(len(net), 0.5)
        return cls(np.column_stack([across, 1 - down]), np.full(len(net), 90.0), column)


def _layers(names: tuple[str, ...]) -> np.ndarray | None:
    """The layer of each neuron, if these are the names that a trained model gives."""
    found = [re.fullmatch(r"(in)\d+|h(\d+)\.\d+|out\d+", name) for name in names]
    if not all(found):
        return None
    layers = [0 if match[1] else int(match[2] or 10**6) for match in found if match]
    return np.unique(layers, return_inverse=True)[1]


def _depths(size: int, source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    """The longest path to each queue, unless there is a cycle or that makes too many columns."""
    depth, inner = np.zeros(size, int), (source < size) & (target < size) & (source != target)
    for _ in range(MOST_COLUMNS + 1):
        np.maximum.at(depth, target[inner], depth[source[inner]] + 1)
    return depth if depth.max() < MOST_COLUMNS else None
