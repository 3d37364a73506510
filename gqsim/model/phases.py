"""A duration as the time that a Markov chain takes to end: where it starts, and the generator among its phases."""

from __future__ import annotations

import numpy as np

Phases = tuple[np.ndarray, np.ndarray]

MOST_PHASES = 1000
"""A law that would need more is not treated as phase-type."""

ROUNDING = 1e-14
"""A row of a generator that sums to less than this share of its diagonal sums to zero."""


def ending_rates(generator: np.ndarray) -> np.ndarray:
    """The rate at which the duration ends from each phase."""
    rates = -generator.sum(axis=1)
    return np.where(rates > ROUNDING * -generator.diagonal(), rates, 0.0)


def erlang_phases(shape: float, scale: float) -> Phases | None:
    if shape != int(shape) or shape > MOST_PHASES:
        return None
    count = int(shape)
    return np.eye(1, count)[0], (np.eye(count, k=1) - np.eye(count)) / scale


def mixed_phases(parts: list[tuple[float, Phases | None]]) -> Phases | None:
    """Of a choice among laws, given the weight and the phases of each."""
    from scipy.linalg import block_diag

    known = [(weight, phases) for weight, phases in parts if phases is not None]
    if len(known) < len(parts) or sum(len(initial) for _, (initial, _) in known) > MOST_PHASES:
        return None
    initial = np.concatenate([weight * initial for weight, (initial, _) in known])
    return initial, block_diag(*(generator for _, (_, generator) in known))
