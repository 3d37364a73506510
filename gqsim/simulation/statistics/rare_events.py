"""`RareEvents`: what one more customer, burst, batch or breakdown would add to each sum of a run."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim.model import mean_servers
from gqsim.simulation.statistics.averages import quotient

if TYPE_CHECKING:
    from gqsim.simulation.statistics.summary import Summary


class RareEvents:
    """Each array has an entry for each queue."""

    def __init__(self, summary: Summary) -> None:
        self.summary, self.request, self.traffic = summary, summary.request, summary.traffic

    def _are_few(self, measure: str) -> np.ndarray:
        return self.summary.are_few(self.request.columns_of(measure))

    @cached_property
    def return_visits(self) -> np.ndarray:
        """Where visits are too few for the spread to show it, one customer may be a whole burst of them."""
        few = self._are_few("mean_length")
        outlook = self.request.outlook
        return np.where(few, self.summary.diagnosis.visits * self._bunch, 1.0) * (
            outlook.occupied & ~outlook.passed_through
        )

    @cached_property
    def _bunch(self) -> np.ndarray | float:
        """How many customers come to each queue together: in a batch, or in a burst of overflow or of retries."""
        outlook = self.request.outlook
        if "arrival_batch" not in outlook.model.options and not outlook.detours.has_diversions:
            return 1.0
        return outlook.largest_upstream(np.maximum(outlook.mean_batch, self.crowd * outlook.detours.diverts), 1.0)

    def one_more(self) -> dict[str, np.ndarray]:
        """By measure; zero where it cannot happen."""
        request, model, traffic, visits = self.request, self.request.model, self.traffic, self.return_visits
        outlook, lone_rate = request.outlook, traffic.lone_rate
        stay = visits * np.where(lone_rate > 0, quotient(np.ones(len(model)), lone_rate), self._for_ever())
        at_work = stay
        if outlook.rivals.exist:  # a rare class's customer waits as the others do, or longer if it is served last
            is_in_line = (model.discipline == "fcfs") | np.isinf(model.servers)
            behind = (stay + traffic.crowd_stay) * np.where(is_in_line, 1.0, 1 + traffic.congestion)
            is_rare = self._are_few("mean_length") & (stay > 0) & ~self.summary.diagnosis.growing
            stay = np.where(is_rare, np.minimum(behind, np.maximum(stay, self.summary.stretch.observed)), stay)
        # The largest batch may not have come yet.
        signalled = outlook.signalled if self.summary.stretch.is_terminating else model.transitions.signalled
        removed = np.where(signalled, visits * np.minimum(outlook.largest_removal, 1 + traffic.length), 0.0)
        if "protect_service" in model.options:  # kills then need a spell in which customers wait
            removed = removed * np.where(model.protect_service, self._burst("kill_rate"), 1.0)
        is_staffed = self.summary.stretch.is_set_time | (mean_servers(model) > 0)
        found = {
            "load": at_work / model.servers * is_staffed,
            "mean_length": stay * self._queueing_in_a_bunch(),
            "throughput": visits * (model.service > 0) * is_staffed,
            "kill_rate": removed,
        }
        if "loss_rate" in request.summed_measures:
            found["loss_rate"] = outlook.detours.turns_away * visits * self._burst("loss_rate")
            found["miss_rate"] = np.where(signalled, self._burst("miss_rate"), 0.0)
        if "abandon_rate" in request.summed_measures:
            found["abandon_rate"] = visits * model.can_abandon * self._burst("abandon_rate")
            found["blocked"] = visits * np.isfinite(model.servers) * self._spell_blocked()
            can_break = (model.failure > 0) | (model.signal_breaks & outlook.rivals.at_queue(removed > 0, np.maximum))
            expected = np.where(model.signal_breaks, 1.0, np.minimum(model.failure * self.summary.stretch.observed, 1))
            found["downtime"] = quotient(can_break * expected, model.repair)
        return found

    def _queueing_in_a_bunch(self) -> np.ndarray:
        """How many times longer those of one bunch stay, since they wait for one another."""
        model, few = self.request.model, self._are_few("mean_length")
        return 1 + few * (np.minimum(self._bunch, model.capacity) - 1) / (2 * model.servers)

    def _spell_blocked(self) -> np.ndarray:
        """How long a queue is blocked for each time that the next one is full: a burst of that one's services."""
        traffic, detours, observed = self.traffic, self.request.outlook.detours, self.summary.stretch.observed
        pace = traffic.model.servers * traffic.lone_rate.clip(np.finfo(float).tiny)
        between = np.minimum(np.maximum(1 / pace, traffic.stay / traffic.model.capacity), observed)
        few = self._are_few("blocked")
        of_one = detours.at_next_blocker(between) / traffic.model.servers
        return np.where(few, detours.at_next_blocker(between * self.crowd), of_one)

    def _for_ever(self) -> np.ndarray:
        """The stay of a first customer at a queue that lets nobody out."""
        return np.where(self.traffic.length == 0, self.summary.stretch.observed, 0.0)

    def _burst(self, name: str) -> np.ndarray:
        """How many events come together when a queue is at an extreme, if too few were seen to show it."""
        return np.where(self._are_few(name), np.maximum(self.crowd, self._bunch), 1.0)

    @cached_property
    def crowd(self) -> np.ndarray:
        """Those who come in one spell at an extreme. For one server, (1 + load) / (1 - load), or 1 + 2 * length."""
        traffic = self.traffic
        load, total = traffic.crowd_load, traffic.outlook.rivals.total
        crowding = np.maximum(total(traffic.waiting) + load, quotient(load, 1 - load, np.inf))
        return 1 + 2 * np.minimum(total(traffic.length), crowding)
