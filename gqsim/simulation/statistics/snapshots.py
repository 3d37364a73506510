"""Estimates of loads and lengths at set times, from the states of many replications."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.estimate import Estimate
from gqsim.model.batches import removed_moment
from gqsim.model.tails import tail_of
from gqsim.simulation.basins import contested_queues
from gqsim.simulation.engines.rules import refill_ratios
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import quotient, typical_jump
from gqsim.simulation.statistics.long_durations import FEW_DRAWS


@dataclass
class Snapshots:
    """The sums, over replications, of the first three powers of each change since the start: (3, times, queues)."""

    request: Request
    times: np.ndarray
    sums: dict[str, np.ndarray]
    count: int = 0

    @classmethod
    def empty(cls, request: Request, times: np.ndarray) -> Snapshots:
        shape = (3, len(times), len(request.model))
        return cls(request, times, {"load": np.zeros(shape), "mean_length": np.zeros(shape)})

    def _measures(self, lengths: np.ndarray) -> dict[str, np.ndarray]:
        servers = self.request.model.servers
        return {"load": np.minimum(lengths, servers) / servers, "mean_length": lengths}

    def add(self, lengths: np.ndarray) -> None:
        """One replication's, with shape (times, queues)."""
        start = self._measures(self.request.initial)
        for name, value in self._measures(lengths).items():
            power = change = (value - start[name]).astype(float, copy=False)
            for total in self.sums[name]:
                total += power
                power = power * change
        self.count += 1

    def merge(self, other: Snapshots) -> None:
        for name, sums in other.sums.items():
            self.sums[name] += sums
        self.count += other.count

    def estimates(self) -> dict[str, Estimate]:
        request, count = self.request, self.count
        start = self._measures(request.initial)
        can_change = (self.times > 0)[:, None] & request.outlook.occupied
        length = start["mean_length"] + self.sums["mean_length"][0] / count
        rises, falls = (self._measures(size * can_change) for size in self._unseen_changes(length))
        found = {}
        for name, most in (("load", 1.0), ("mean_length", request.model.capacity)):
            first, second, third = self.sums[name] / count
            variance = np.maximum(second - first**2, 0)
            jump = typical_jump(variance, third - 3 * first * variance - first**3)
            jump = np.where(variance > 1e-9 * second, jump, 0.0)  # or else it is made of rounding errors
            rise, fall = np.maximum(rises[name], jump) / count, np.maximum(falls[name], -jump) / count
            estimate = Estimate.of(start[name] + first, np.sqrt(variance / (count - 1)), count - 1, rise, fall)
            found[name] = estimate.within(0, most)
        return found

    def _unseen_changes(self, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far above the mean `length`, and below it, something that happened in no replication could leave one."""
        request, model, outlook = self.request, self.request.model, self.request.outlook
        if not (model.options or model.laws or len(model.links) > 2 or model.reset_arrival.any()):
            return np.ones(1), np.ones(1)
        times, most_present = self.times[:, None], np.maximum(request.initial, length.max(0))

        # A large batch, or a chain of signals, may have come in no replication; or in every one.
        removal = outlook.largest_removal
        if "trigger_minus" in model.links:
            removal = np.where(outlook.on_a_loop & (removal > 0), np.inf, removal)
        emptying = outlook.largest_upstream(np.minimum(removal, most_present), 1)
        spared = np.minimum(self.count * np.exp(-self._rate_of_emptying(most_present) * times), 1)
        refill = outlook.largest_upstream(1 / (1 - refill_ratios(request.net)), 1)
        stall = self._stalls()
        contested = contested_queues(request)
        switch = np.where(contested, length[:, contested].max(1, initial=0, keepdims=True), 0.0)

        rise = np.maximum(np.maximum(emptying * spared, refill), np.maximum(stall, switch))
        fall = np.maximum(np.minimum(np.maximum(emptying, np.maximum(stall, switch)), length), 1)
        return rise, fall

    def _rate_of_emptying(self, present: np.ndarray) -> np.ndarray:
        """At which a Poisson stream of signals from outside takes all of so many from each queue, at the least."""
        model = self.request.model
        if "batch" not in model.options or model.p_kill is not None:
            return np.zeros(len(model))
        size = np.maximum(np.floor(present), 1)
        takes_all = removed_moment(model.batch, size) - removed_moment(model.batch, size - 1)
        rate = model.negative_arrival * takes_all
        rate[list(model.laws.get("negative_arrival", ()))] = 0
        return np.where((model.signal_hit == "always") | (model.servers == 1), rate, 0.0)

    def _stalls(self) -> np.ndarray:
        """The customers that one duration longer than any drawn would hold up, by each time: (times, queues)."""
        model, outlook = self.request.model, self.request.outlook
        rate, overrun = np.zeros(len(model)), np.zeros(len(model))
        for by_queue in model.laws.values():
            for i, law in by_queue.items():
                if (tail := tail_of(law)) is not None:
                    probability = np.array(FEW_DRAWS / (self.count * (1 + self.times[-1] / law.typical)))
                    unseen = tail.exceeded_with(probability)
                    excess = quotient(tail.excess(1, unseen), tail.survival_at(unseen))
                    rate[i] = max(rate[i], 1 / law.typical, model.arrival[i])
                    overrun[i] = max(overrun[i], float(excess) * rate[i])
        rate = outlook.largest_upstream(np.where(overrun > 1, rate, 0.0), 1e-100)
        return np.minimum(outlook.largest_upstream(overrun, 1), rate * self.times[:, None])
