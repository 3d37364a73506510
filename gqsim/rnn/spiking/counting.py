"""Answer by counting the output neurons' spikes, in a run of at most so many events from an empty network."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gqsim.progress import Progress
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.simulation import Cohort, blocks

FIRST_LOOK = 1 / 8
"""The share of the budget at which a row may first stop. Before that the queues are still filling."""
CLEAR_LEAD = 3.0
"""In standard deviations. Of two classes that are level, a given one gets such a lead about once in 700 looks."""
FEWEST_FOR_AN_INTERVAL = 10
"""Spikes, which are added to a count in judging its noise, since a low count makes the noise look low too."""
SAFETY = 5.0
"""A stretch is planned to end so many standard deviations short of the budget."""
LEAST_STRETCH = 0.02
"""A smaller share of the budget is not worth running."""
LIKE_SPEEDS = 0.25
"""A difference of logarithms. Finer sorting would put rows that are alike together, to share their errors."""
VALUES_AT_ONCE = 2**20

Clear = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From spikes of shape (rows, outputs), and each row's time, to whether that row's answer is clear."""


def leader_is_clear(spikes: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The counts are independent and Poisson, so the variance of a lead is the sum of the two."""
    if spikes.shape[1] == 1:
        return np.ones(len(spikes), bool)
    second, first = np.sort(spikes, axis=1)[:, -2:].T
    return first - second > CLEAR_LEAD * np.sqrt(first + second)


def rates_are_within(error: np.ndarray) -> Clear:
    """Whether each output's firing rate has a standard error of at most `error`."""
    return lambda spikes, time: (np.sqrt(spikes + FEWEST_FOR_AN_INTERVAL) <= error * time[:, None]).all(1)


@dataclass
class Count:
    """For each row: the output neurons' spikes, the time that they took, and the whole network's events."""

    spikes: np.ndarray
    time: np.ndarray
    events: np.ndarray


@dataclass
class Counter:
    """Runs a layered `circuit`. With no test of whether an answer is `clear`, each row uses its whole budget."""

    circuit: Circuit
    layer_sizes: list[int]
    budget: int
    clear: Clear | None
    independent: bool

    def count(self, drive: np.ndarray, rng: np.random.Generator, progress: bool) -> Count:
        rows = len(drive)
        found = Count(np.zeros((rows, self.layer_sizes[-1])), np.zeros(rows), np.zeros(rows, np.int64))
        order = rng.permutation(rows)  # so that neighbours, which are often alike, seldom share random numbers
        net = self.circuit.networks(drive[:1])[0]
        with Progress("simulating", progress) as bar:
            for block in blocks(rows, VALUES_AT_ONCE // len(net) + 1):
                chosen = order[block.start : block.stop]
                cohort = Cohort(net, self.circuit.arrivals(drive[chosen]), rng, independent=self.independent)
                self._run(cohort, self.circuit.event_rates(drive[chosen]), chosen, found, bar)
        return found

    def _run(self, cohort: Cohort, event_rates: np.ndarray, rows: np.ndarray, found: Count, bar: Progress) -> None:
        """The equations give `event_rates`, which only set each stretch's length. They have no part in the answer."""
        lengths = np.zeros((len(rows), len(self.circuit.rate)), np.int64)
        pending, earlier = np.flatnonzero(event_rates > 0), found.events.astype(bool).sum()
        found.time[rows[event_rates == 0]] = np.inf  # nothing arrives, so nothing will ever fire
        # Rows side by side all take as many steps as the slowest, so those of about one speed go together.
        pending = pending[np.argsort(np.log(event_rates[pending]) // LIKE_SPEEDS, kind="stable")]
        look = self.budget * (FIRST_LOOK if self.clear else 0.5)  # so the first stretch cannot be lost
        while len(pending):
            spent = found.events[rows[pending]]
            planned = np.clip(look - spent, 1, self._safe(self.budget - spent))
            durations = planned / event_rates[pending]
            stretch = cohort.advance(pending, lengths[pending], durations)

            # About once in a million, a stretch passes the budget after all. The row then ends where it was before.
            within = spent + stretch.events <= self.budget
            pending, kept = pending[within], rows[pending[within]]
            lengths[pending] = stretch.lengths[within]
            found.spikes[kept] += stretch.services[within, -self.layer_sizes[-1] :]
            found.time[kept] += durations[within]
            found.events[kept] += stretch.events[within]

            goes_on = self._safe(self.budget - found.events[kept]) > LEAST_STRETCH * self.budget
            if self.clear:
                goes_on &= ~self.clear(found.spikes[kept], found.time[kept])
            pending, look = pending[goes_on], 2 * look
            bar.update((earlier + len(rows) - len(pending)) / len(found.time))

    def _safe(self, left: np.ndarray) -> np.ndarray:
        """The most events m to plan for, so that m + SAFETY standard deviations are at most `left`.

        An arrival sets off at most one firing in each layer, so the variance is at most m times one more than those.
        """
        half_margin = SAFETY * np.sqrt(len(self.layer_sizes) + 1) / 2
        return (np.sqrt(left + half_margin**2) - half_margin) ** 2
