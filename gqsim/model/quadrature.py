"""Adaptive quadrature that asks for thousands of points at once, since each call of a SciPy law is slow."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

Curve = Callable[[np.ndarray], np.ndarray]

TOLERANCE = 2e-14
"""A panel is done when halving it changes the whole integral by less than this share."""
POINTS = 12
MOST_HALVINGS, MOST_PANELS = 45, 20_000
"""These end the work on a curve that is noisier than the tolerance."""


def integral(curve: Curve, edges: np.ndarray) -> float:
    """Of a curve that is nowhere negative, over the panels between `edges`, which must not step over a peak."""
    left, right = edges[:-1], edges[1:]
    areas, done = _areas(curve, left, right), 0.0
    for _ in range(MOST_HALVINGS):
        if not 0 < len(areas) <= MOST_PANELS:
            break
        middle = (left + right) / 2
        left, right = np.stack([left, middle]), np.stack([middle, right])
        halves = _areas(curve, left.ravel(), right.ravel()).reshape(2, -1)
        rough = np.abs(halves.sum(0) - areas) > TOLERANCE * (done + halves.sum())
        done += halves[:, ~rough].sum()
        left, right, areas = left[:, rough].ravel(), right[:, rough].ravel(), halves[:, rough].ravel()
    return float(done + areas.sum())


def _areas(curve: Curve, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    nodes, weights = _lobatto_rule()
    points = left[:, None] + (right - left)[:, None] * nodes
    return (right - left) * (curve(points.ravel()).reshape(points.shape) @ weights)


@cache
def _lobatto_rule() -> tuple[np.ndarray, np.ndarray]:
    """On [0, 1]. Unlike Gauss's rule it includes the ends, so that a corner near one does not go unnoticed."""
    legendre = np.polynomial.Legendre.basis(POINTS - 1)
    nodes = np.concatenate([[-1], legendre.deriv().roots().real, [1]])
    weights = 1 / legendre(nodes) ** 2
    return (nodes + 1) / 2, weights / weights.sum()
