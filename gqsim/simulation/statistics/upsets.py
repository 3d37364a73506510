"""What a run has not seen of breakdowns, large batches of arrivals and long patience.

The laws are known, so this can be worked out as it is for long services. `long_durations` adds up the effects.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gqsim.model import PRIORITIES, Law, Tail, Trace, batch_table, exponential_tail, removed_moment, tail_of_any
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.doubts import CYCLES, Stretch
from gqsim.simulation.statistics.traffic import Traffic

FEW_DRAWS = 3
"""Durations that a run expects fewer of than this count as unseen. Of the others it draws none in under 5% of runs."""

FEW_UPSETS = 20
"""Breakdowns, or batches from some size on, that a run expects fewer of than this all count as unseen."""

MOMENTS_IN_TIME = 8
"""The effect is averaged over this many times in the run, since early on it has had less time to build up."""

NEAR_OVERLOAD = 0.9
"""From this load on, a discipline that serves others first may leave a customer waiting as long as it will."""


@dataclass(frozen=True)
class Unseen:
    """Of some durations, those that the run may well not have met. Each array has an entry for each queue."""

    mean: np.ndarray
    """What they add to the mean of a draw."""
    duration: np.ndarray
    """About how long one is, as its effect on lengths weighs it."""
    index: np.ndarray
    """The order from which the law's moments are infinite."""


class Upsets:
    """`inflow` and `signals` are the long-run rates at each queue."""

    def __init__(self, traffic: Traffic, stretch: Stretch, inflow: np.ndarray, signals: np.ndarray) -> None:
        self.traffic, self.model, self.outlook, self.stretch = traffic, traffic.model, traffic.outlook, stretch
        self.inflow, self.signals = inflow, signals
        self.times = stretch.start + stretch.duration * (np.arange(MOMENTS_IN_TIME)[:, None] + 0.5) / MOMENTS_IN_TIME
        # No duration counts beyond the end of a question about a set time.
        self.last_time = stretch.end if stretch.is_terminating or self.outlook.replays else np.inf

    def first_unseen(self, tail: Tail, rate: np.ndarray, scale: np.ndarray | float = 1.0) -> np.ndarray:
        """From which length on durations that are drawn at `rate` go unseen: (times in the run, queues)."""
        too_rare = scale * tail.exceeded_with(FEW_DRAWS / (rate * self.stretch.observed))
        return too_rare[None] if self.stretch.is_terminating else np.minimum(too_rare, self.times)

    def _tails(self, key: str, chosen: np.ndarray) -> Iterator[tuple[Tail, np.ndarray, np.ndarray]]:
        """Each tail under a keyword, the chosen queues that have it, and the factor by which theirs is longer."""
        laws = self.model.laws.get(key, {})
        users: dict[Law | None, list[int]] = defaultdict(list)
        for i in np.flatnonzero(chosen).tolist():
            users[laws.get(i)].append(i)
        for law, positions in users.items():
            queues = np.array(positions)
            if law is None:
                yield exponential_tail(), queues, 1 / getattr(self.model, key)[queues]
            elif law.repeat or not isinstance(law, Trace):
                yield tail_of_any(law), queues, np.ones(len(queues))

    def _unseen(self, key: str, rate: np.ndarray, power: int, all_unseen: np.ndarray | bool = False) -> Unseen:
        """Of the durations of a keyword, which are drawn at `rate`."""
        n = len(rate)
        found = Unseen(np.zeros(n), np.zeros(n), np.full(n, np.inf))
        for tail, queues, scale in self._tails(key, rate > 0):
            first = np.where(np.broadcast_to(all_unseen, n)[queues], 0.0, self.first_unseen(tail, rate[queues], scale))
            mean, heavy = (
                tail.excess(order, first / scale, self.last_time / scale).mean(0) for order in (1, 1 + power)
            )
            found.mean[queues] = mean * scale
            found.duration[queues] = np.where(np.isinf(heavy), np.inf, quotient(heavy, mean)) * scale**power
            found.index[queues] = tail.index
        return found

    def breakdowns(self, power: int) -> tuple[np.ndarray, Unseen, np.ndarray]:
        """The share of time in unseen repairs; those repairs; and the share of time in unseen spells up."""
        model, traffic = self.model, self.traffic
        is_hit = np.minimum(np.maximum(traffic.length, quotient(self.inflow, traffic.lone_rate)), 1)
        while_up = model.failure + model.signal_breaks * self.signals * is_hit
        rate = while_up / (1 + quotient(while_up, model.repair))
        # Replications all start up. Times up that have a law may outlast every one of them.
        has_law = model.queues_using("failure=law") & (model.failure > 0)
        too_short = has_law & (rate * self.stretch.duration < CYCLES) & np.isinf(self.last_time)
        repairs = self._unseen("repair", rate, power, too_short | (rate * self.stretch.observed < FEW_UPSETS))
        times_up = self._unseen("failure", rate * has_law, 1)
        return np.minimum(rate * repairs.mean, 1), repairs, np.minimum(rate * times_up.mean, 1)

    def batches(self, power: int) -> tuple[np.ndarray, np.ndarray]:
        """The rate of customers in unseen batches from outside, and about how many come in one, to that `power`."""
        model, n = self.model, len(self.model)
        if "arrival_batch" not in model.options:
            return np.zeros(n), np.zeros(n)
        table, seen = batch_table(model.arrival_batch), np.zeros(n)
        expected = model.arrival * self.stretch.observed
        for k in np.unique(table.law[expected > 0]):
            own, queues = slice(table.first[k], table.first[k + 1]), (table.law == k) & (expected > 0)
            common = np.searchsorted(-table.tail[own], -FEW_UPSETS / expected[queues], side="right")
            seen[queues] = np.append(1.0, table.size[own])[common]
        if not self.stretch.is_terminating:  # a batch that takes longer to serve than the run is not seen whole
            seen = np.minimum(seen, np.maximum(self.traffic.service_capacity * self.times.mean(), 1))
        mean, heavy = (
            removed_moment(model.arrival_batch, np.full(n, np.inf), order)
            - removed_moment(model.arrival_batch, seen, order)
            for order in (1, 1 + power)
        )
        return model.arrival * mean, np.where(model.arrival > 0, quotient(heavy, mean), 0.0)

    def long_patience(self) -> np.ndarray:
        """More customers present, on average, where one may go unserved for as long as it cares to wait."""
        model, traffic = self.model, self.traffic
        is_passed_over = np.isin(model.discipline, ("lcfs", "lcfs_preemptive", *PRIORITIES))
        may_starve = (is_passed_over & (self.inflow >= NEAR_OVERLOAD * traffic.service_capacity)) | (model.service == 0)
        rate = self.inflow * (model.can_abandon & may_starve)
        return rate * self._unseen("patience", rate, 1).mean
