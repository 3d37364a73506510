"""Read a run's slices: which queues grow, where the warm-up ends, and whether slices are long enough.

docs/statistics.md gives the reason for each rule.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gqsim.model.batches import largest_batch
from gqsim.model.network import Network

FEWEST_DEPARTURES = 100

NOISE = 1e-9
"""Relative differences between slices below this are rounding."""


@dataclass
class Diagnosis:
    cut: int
    """Slices to drop as warm-up."""
    growing: np.ndarray
    growth_rate: np.ndarray
    growth_stderr: np.ndarray
    correlation: np.ndarray
    """Of each queue's mean length, from one kept slice to the next."""
    settled: np.ndarray
    """Whether the slices are long enough for the queue's intervals to be trusted."""
    visits: np.ndarray
    """How many visits a customer makes from each queue on."""


def diagnose(slices: np.ndarray, net: Network, span: float, warmup: float | None, averaged: int = 1) -> Diagnosis:
    """`slices` has a row of rates for each `span` of time after `warmup`, or from 0 if that is to be found.

    They may be means over `averaged` replications.
    """
    queues, half, fed = len(net), len(slices) // 2, net.compiled.transitions.fed
    length = slices[:, queues : 2 * queues]
    _, late_length, served, killed = (slices[half:, : 4 * queues].sum(0) / (len(slices) - half)).reshape(4, -1)
    departures = served + killed

    growth, stderr = _growth(length[half:], departures / averaged, span, averaged)
    unbounded = can_grow(net)
    growing = unbounded & (growth > (5.5 + 0.5 * math.sqrt(averaged)) * stderr)
    if not net.service.all() and not net.compiled.laws:  # with no way out, growth is certain however slow it is
        growing |= unbounded & fed & (net.service == 0) & ~net.compiled.transitions.signalled

    # How long a queue remembers: a customer's stay, times the visits it goes on to make or the others it meets.
    seen = departures > 0
    stay = np.divide(late_length, departures, out=np.zeros(queues), where=seen)
    drain = np.maximum(net.service + net.negative_arrival, 1e-300)
    visits = net.compiled.transitions.visits_ahead(
        np.divide(served, departures, out=net.service / drain, where=seen) * (fed & ~growing)
    )
    memory = stay * np.maximum(visits, 1 + unbounded * late_length / net.compiled.options.get("servers", 1)) * ~growing

    cut = 0 if warmup is not None else _warmup(length, ~growing)
    if averaged > 1:
        # Slices need not be independent here, but the start must be forgotten to within the smaller error.
        needed = memory * (2 + math.log(averaged))
        if warmup is None:
            cut = max(cut, math.ceil(min(needed.max() / span, half)))
        long_enough = needed <= (warmup or 0) + cut * span
    else:
        long_enough = np.maximum(memory, 2 * stay) <= span
    kept = len(length) - cut
    correlation = lag_correlation(length[cut:])[1]
    chance = math.sqrt(2 * math.log(100 * queues) / kept)
    settled = growing | (long_enough & (correlation < (chance if averaged == 1 else max(chance, 0.75))))
    if departures.sum() * span * kept * averaged < FEWEST_DEPARTURES:
        settled &= growing | ~fed
    return Diagnosis(cut, growing, growth, stderr, correlation, settled, visits)


def can_grow(net: Network) -> np.ndarray | bool:
    """False where a capacity, endless servers or catastrophes bound a queue, however long it takes to show."""
    if not net.compiled.options:
        return True
    immune = net.protect_service & (net.discipline == "ps")
    emptied = np.isinf(largest_batch(net.batch)) & net.compiled.transitions.signalled & ~immune
    if net.compiled.p_kill is not None:
        emptied &= net.compiled.p_kill > 0
    served_at_once = np.isinf(net.servers) & (net.service > 0)
    return ~(np.isfinite(net.capacity) | served_at_once | emptied)


def has_no_mean_length(net: Network) -> np.ndarray:
    """Where customers wait out service times of infinite variance, which no run could show (Pollaczek-Khinchine)."""
    heavy = np.zeros(len(net), bool)
    heavy[[i for i, law in net.compiled.laws.get("service", {}).items() if not law.has_variance]] = True
    if not heavy.any():
        return heavy
    waits = (net.servers == 1) & np.isinf(net.capacity) & ~np.isin(net.discipline, ["ps", "lcfs_preemptive"])
    return heavy & waits & net.compiled.transitions.fed & ~net.compiled.transitions.signalled


def lag_correlation(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and its correlation with itself one row later."""
    mean = series.sum(0) / len(series)
    centred = series - mean
    spread = (
        np.einsum("ij,ij->j", centred, centred) + len(series) * (1e-4 * mean) ** 2 + 1e-300
    )  # so that a regular ripple counts for nothing
    return mean, np.einsum("ij,ij->j", centred[1:], centred[:-1]) / spread


def _growth(length: np.ndarray, departure_rate: np.ndarray, span: float, averaged: int) -> tuple[np.ndarray, ...]:
    """The slope of each column, and its standard error if the column were a random walk."""
    steps = len(length) - 1
    rise = (length[-1] - length[0]) / steps
    noise = length[1:] - length[:-1] - rise
    # Averaging a walk over slices shrinks its increments' variance to 2/3. A few smooth increments can
    # hide it altogether, so it is taken as no less than that of Poisson arrivals and departures.
    seen = 1.5 * np.einsum("ij,ij->j", noise, noise) / (steps - 1)
    poisson = 2 * departure_rate * span + (np.abs(rise) + 1 / steps) / averaged
    return rise / span, np.sqrt(np.maximum(seen, poisson) / steps) / span


def _warmup(length: np.ndarray, steady: np.ndarray) -> int:
    """One slice, and half again as many as it takes every queue, and their sum, to reach its later range."""
    half = len(length) // 2
    series = np.concatenate([length, length @ steady[:, None]], axis=1)
    later = series[half:]
    mean = later.sum(0) / len(later)
    centred = later - mean
    band = 3 * np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(later)) + NOISE * mean
    band[:-1][~steady] = np.inf
    lead, outside = 0, np.abs(series[0] - mean) > band
    while lead < half and np.count_nonzero(outside):
        lead += 1
        outside &= np.abs(series[lead] - mean) > band
    return min(1 + math.ceil(1.5 * lead), half)
