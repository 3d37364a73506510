"""Read a network's outputs from simulated spikes alone."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import is_number, show
from gqsim.progress import Progress
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.simulation import blocks, sweep

FEWEST_EVENTS, MOST_EVENTS = 1000, 2e9
"""The least that a row may be given, and what it is given by default."""
FIRST_HORIZON = 300.0
"""In mean firing times of the slowest neuron."""

Wanted = Callable[[np.ndarray], np.ndarray]
"""From scores of shape (rows, outputs) to the standard errors that would be small enough."""


def error_for(precision: float, spread: np.ndarray) -> np.ndarray:
    """The standard errors at which a 95% interval reaches `precision` times `spread`."""
    if not (is_number(precision) and precision > 0):
        raise ModelError(f"precision is {show(precision)}. Give a share above 0, such as 0.05.")
    return precision * spread / 2


def to_within(error: np.ndarray) -> Wanted:
    return lambda scores: np.broadcast_to(error, scores.shape)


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
    seeds: np.random.Generator,
    budget: int,
    progress: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """gain * busy share + offset for the last neurons, and each row's events. Noisy rows are run some more."""
    outputs, results, short = slice(-len(gain), None), np.empty((len(drive), len(gain))), 0
    spent = np.zeros(len(drive), np.int64)
    with Progress("simulating", progress) as bar:
        for rows in blocks(len(drive), circuit.rows_at_once()):
            nets = circuit.networks(drive[rows])
            fastest = max(net.compiled.transitions.total_rate for net in nets)
            horizon, time = min(FIRST_HORIZON / circuit.rate.min(), budget / fastest), 0.0
            busy, variance = np.zeros((2, len(rows), len(gain)))
            pending, events = np.arange(len(rows)), spent[rows.start : rows.stop]
            while len(pending):
                runs = sweep([nets[k] for k in pending], horizon, seed=seeds, progress=False)
                load, time = runs.load[:, outputs], time + horizon
                busy[pending] += load.mean * horizon
                variance[pending] += ((load.high - load.mean) / 2 * horizon) ** 2
                events[pending] += [run.events for run in runs]
                found = results[rows.start + pending] = gain * busy[pending] / time + offset
                error = np.abs(gain) * np.sqrt(variance[pending]) / time
                lacking = np.max((error / np.maximum(wanted(found), 1e-300)) ** 2, axis=1)
                pending, lacking = pending[lacking > 1], lacking[lacking > 1]
                bar.update((rows.stop - len(pending)) / len(drive))
                if len(pending):
                    horizon = time * min(1.2 * np.median(lacking) - 1, 7, budget / (events[pending].max() + 1) - 1)
                    if horizon < 0.1 * time:
                        break
            short += len(pending)
    if short:
        message = f"{short} of {len(drive)} rows were still noisy after max_events={budget:,}. Raise it."
        warnings.warn(message, stacklevel=4)
    return results, spent
