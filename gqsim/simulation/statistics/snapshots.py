"""Estimates of loads and lengths at set times, from the states of many replications."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gqsim.estimate import PARTS, Estimate
from gqsim.model import BASIC, Compiled, has_operations, largest_batch, removed_moment, tail_of
from gqsim.simulation.basins import contested_queues
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import quotient, typical_jump
from gqsim.simulation.statistics.upsets import FEW_DRAWS
from gqsim.simulation.views import finest
from gqsim.solver import refill_ratios

MOST_AT_ONCE = 2**14
"""Lengths handled at a time, which bounds the temporary arrays."""


def loads_follow_from_lengths(model: Compiled) -> bool:
    return not (model.classes or has_operations(model))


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

    def _blocks(self) -> list[slice]:
        """Of the times, small enough that the arrays made along the way stay in cache."""
        size = max(MOST_AT_ONCE // len(self.request.model), 1)
        return [slice(first, first + size) for first in range(0, len(self.times), size)]

    def _measures(self, lengths: np.ndarray) -> dict[str, np.ndarray]:
        servers = self.request.model.servers
        return {"load": np.minimum(lengths, servers) / servers, "mean_length": lengths}

    def _start(self) -> dict[str, np.ndarray]:
        """What the changes are counted from."""
        start = self._measures(self.request.initial)
        return start if loads_follow_from_lengths(self.request.model) else start | {"load": 0 * start["load"]}

    def add(self, lengths: np.ndarray, loads: np.ndarray | None = None) -> None:
        """One replication's, with shape (times, places)."""
        start = self._start()
        for block in self._blocks():
            values = self._measures(lengths[block])
            if loads is not None:
                values["load"] = np.where(np.isinf(self.request.model.servers), 0.0, loads[block])
            for name, value in values.items():
                power = change = (value - start[name]).astype(float, copy=False)
                for total in self.sums[name][:, block]:
                    total += power
                    power = power * change
        self.count += 1

    def merge(self, other: Snapshots) -> None:
        for name, sums in other.sums.items():
            self.sums[name] += sums
        self.count += other.count

    def estimates(self) -> dict[str, Estimate]:
        request, count = self.request, self.count
        start = self._start()
        length = start["mean_length"] + self.sums["mean_length"][0] / count
        sizes = [np.broadcast_to(size, length.shape) for size in self._unseen_by_place(length)]
        occupied = request.model.transitions.reached_from(request.initial > 0)
        occupied = request.model.with_totals(occupied.astype(int)) > 0
        found = {name: Estimate(*np.empty((4, *length.shape))) for name in self.sums}
        for block in self._blocks():
            can_change = (self.times[block] > 0)[:, None] & occupied
            rises, falls = (self._measures(size[block] * can_change) for size in sizes)
            if has_operations(request.model):  # one breakdown, or one blocked queue, can stop all the servers
                falls["load"] = can_change * np.isfinite(request.model.servers) * 1.0
            for name, most in (("load", 1.0), ("mean_length", request.model.capacity)):
                estimate = self._estimate(start[name], self.sums[name][:, block], rises[name], falls[name]).within(
                    0, most
                )
                for part in PARTS:
                    getattr(found[name], part)[block] = getattr(estimate, part)
        return found

    def _estimate(self, start: np.ndarray, sums: np.ndarray, rise: np.ndarray, fall: np.ndarray) -> Estimate:
        count = self.count
        first, second, third = sums / count
        variance = np.maximum(second - first * first, 0)
        jump = typical_jump(variance, third - first * (3 * variance + first * first))
        jump = np.where(variance > 1e-9 * second, jump, 0.0)  # or else it is made of rounding errors
        rise, fall = np.maximum(rise, jump) / count, np.maximum(fall, -jump) / count
        return Estimate.of(start + first, np.sqrt(variance / (count - 1)), count - 1, rise, fall)

    def _unseen_by_place(self, length: np.ndarray) -> Sequence[np.ndarray]:
        """With classes, the cells' are worked out, and a queue has the largest of its own."""
        n, cells = len(self.request.net), finest(self.request)
        if cells is self.request:
            return self._unseen_changes(length)
        shape = len(length), n, len(cells.model) // n
        sizes = replace(self, request=cells)._unseen_changes(length[:, n:])
        sizes = [np.broadcast_to(size, length[:, n:].shape) for size in sizes]
        return [np.hstack([size.reshape(shape).max(2), size]) for size in sizes]

    def _unseen_changes(self, length: np.ndarray) -> Sequence[np.ndarray]:
        """How far above the mean `length`, and below it, something that happened in no replication could leave one."""
        request, model, outlook = self.request, self.request.model, self.request.outlook
        if model.features <= BASIC and not outlook.rivals.exist:
            return np.ones(1), np.ones(1)
        times, most_present = self.times[:, None], np.maximum(request.initial, length.max(0))

        # A large batch, or a chain of signals, may have come in no replication; or in every one.
        removal = outlook.largest_removal
        if "trigger_minus" in model.links:
            removal = np.where(outlook.on_a_loop & (removal > 0), np.inf, removal)
        emptying = outlook.largest_upstream(np.minimum(removal, most_present), 1)
        spared = np.minimum(self.count * np.exp(-self._rate_of_emptying(most_present) * times), 1)
        together = largest_batch(model.arrival_batch) * (model.arrival > 0)
        if not outlook.rivals.exist:
            together = np.maximum(together, 1 / (1 - refill_ratios(request.net)))
        refill = outlook.largest_upstream(np.maximum(together, 1), 1)
        stall = np.maximum(self._stalls(), self._rare_stops())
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

    def _rare_stops(self) -> np.ndarray:
        """The customers that one breakdown, or one service of a slow class, would hold up by each time."""
        model, outlook = self.request.model, self.request.outlook
        pause = quotient(model.can_break * 1.0, model.repair)
        if outlook.rivals.exist:
            service = quotient(outlook.occupied * np.isfinite(model.servers) * 1.0, model.service)
            pause = np.maximum(pause, outlook.rivals.at_queue(service, np.maximum))
        if not pause.any():
            return np.zeros(1)
        at_work = np.minimum(model.servers, self.request.initial.sum(dtype=float))
        rate = outlook.largest_upstream(np.maximum(model.arrival, model.service * at_work), 1e-100)
        return outlook.largest_upstream(pause, 1e-100).clip(max=self.times[:, None]) * rate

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
