"""Read a network's outputs from simulated spikes alone."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.values import is_number, show
from gqsim.progress import Progress
from gqsim.rnn.circuit import Circuit
from gqsim.simulation import simulate
from gqsim.simulation.request import check_seed, whole

MOST_EVENTS = 2e9
FIRST_HORIZON = 300.0
"""In mean firing times of the slowest output neuron."""

Wanted = Callable[[np.ndarray], np.ndarray]
"""From scores of shape (rows, outputs) to the standard errors that would be small enough."""


def to_precision(precision: float, spread: np.ndarray) -> Wanted:
    if not (is_number(precision) and precision > 0):
        raise ModelError(f"precision is {show(precision)}. Give a share above 0, such as 0.05.")
    return lambda scores: np.broadcast_to(precision * spread / 2, scores.shape)


def to_tell_the_leader(scores: np.ndarray) -> np.ndarray:
    """Errors at which every class is 3.5 standard errors behind the leader, or else within a factor 1.5 in odds."""
    behind = scores.max(1, keepdims=True) - scores
    if scores.shape[1] > 1:
        behind = np.maximum(behind, np.sort(behind, axis=1)[:, 1:2])
    return np.maximum(behind, 0.4) / 5


def scores(
    circuit: Circuit,
    drive: np.ndarray,
    gain: np.ndarray,
    offset: np.ndarray,
    wanted: Wanted,
    seed: int | None,
    max_events: float,
    progress: bool,
) -> np.ndarray:
    """gain * busy share + offset for the last neurons. Rows that are not yet sharp enough are run some more."""
    budget, seeds = whole("max_events", max_events, 1000, 1e15), np.random.default_rng(check_seed(seed))
    outputs, results, short = slice(-len(gain), None), np.empty((len(drive), len(gain))), 0
    with Progress("simulating", progress) as bar:
        for row in range(len(drive)):
            (net,) = circuit.networks(drive[row : row + 1])
            horizon = min(FIRST_HORIZON / net.service[outputs].min(), budget / net._transitions.total_rate)
            time, events, busy, variance = 0.0, 0, np.zeros(len(gain)), np.zeros(len(gain))
            while True:
                run = simulate(net, horizon, seed=seeds, progress=False)
                load = run.load[outputs]
                busy, variance = busy + load.mean * horizon, variance + ((load.high - load.mean) / 2 * horizon) ** 2
                time, events = time + horizon, events + run.events
                results[row] = gain * busy / time + offset
                error = np.abs(gain) * np.sqrt(variance) / time
                lacking = np.max((error / np.maximum(wanted(results[row : row + 1])[0], 1e-300)) ** 2)
                horizon = time * min(1.2 * lacking - 1, 7, budget / (events + 1) - 1)
                if lacking <= 1 or horizon < 0.1 * time:
                    break
            short += lacking > 1
            bar.update((row + 1) / len(drive))
    if short:
        message = f"{short} of {len(drive)} rows were still noisy after max_events={budget:,}. Raise it."
        warnings.warn(message, stacklevel=4)
    return results
