"""`Detours`: where customers can be turned away, blocked or sent round again, from the routes alone."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.model import ABANDON, CUSTOMER, OVERFLOW, SERVICE, blocks, can_turn_away

if TYPE_CHECKING:
    from gqsim.simulation.statistics.outlook import Outlook


class Detours:
    """An array has an entry for each queue, unless it is said to be of links."""

    def __init__(self, outlook: Outlook) -> None:
        self.outlook, self.model, self.links, self.size = outlook, outlook.model, outlook.links, outlook.size

    def _at_source(self, queues: np.ndarray) -> np.ndarray:
        return np.append(queues, False)[self.links.source]

    def _at_target(self, queues: np.ndarray) -> np.ndarray:
        return np.append(queues, False)[self.links.target]

    def _sources(self, links: np.ndarray) -> np.ndarray:
        return np.bincount(self.links.source[links], minlength=self.size + 1)[:-1] > 0

    @cached_property
    def _can_be_full(self) -> np.ndarray:
        """With someone else still to come."""
        outlook = self.outlook
        most_that_come = np.where(outlook.rivals.largest(self.links.fed), np.inf, outlook.initial.sum(dtype=float))
        return most_that_come > self.model.capacity

    @cached_property
    def turns_away(self) -> np.ndarray:
        return self._can_be_full & can_turn_away(self.model)

    @cached_property
    def loses_for_good(self) -> np.ndarray:
        return self.turns_away & (self.model.leftovers.get("p_overflow_exit", 1.0) > 0)

    @cached_property
    def never_taken(self) -> np.ndarray:
        """Of links: the overflow routes of queues that turn nobody away."""
        return (self.links.cause == OVERFLOW) & ~self._at_source(self.turns_away)

    @cached_property
    def diversions(self) -> np.ndarray:
        """Of links: those that take customers who gave up or were turned away to a queue."""
        links = self.links
        found = ((links.cause == ABANDON) | (links.cause == OVERFLOW)) & (links.target < self.size)
        return found & ~self.never_taken if found.any() else found

    @cached_property
    def diverts(self) -> np.ndarray:
        return self._sources(self.diversions)

    @cached_property
    def blocking(self) -> tuple[np.ndarray, np.ndarray]:
        """The sources and the targets of the routes on which a served customer can be blocked."""
        links = self.links
        if "when_full" not in self.model.options:
            return links.source[:0], links.target[:0]
        served = (links.cause == SERVICE) & (links.kind == CUSTOMER) & (links.source < self.size)
        chosen = served & self._at_target(blocks(self.model) & self._can_be_full) & (links.source != links.target)
        return links.source[chosen], links.target[chosen]

    @cached_property
    def can_be_blocked(self) -> np.ndarray:
        return np.bincount(self.blocking[0], minlength=self.size) > 0

    def held_up_by(self, queues: np.ndarray) -> np.ndarray:
        """These queues, and all that they can block, directly or along a line."""
        if not len(self.blocking[0]):
            return queues
        first, sources = self._blocked_by_each
        return _engine.reach(first, sources, np.ones(len(sources), bool), queues)

    @cached_property
    def _blocked_by_each(self) -> tuple[np.ndarray, np.ndarray]:
        source, target = self.blocking
        first, _, sources, _, _ = _engine.merge_by_source(self.size, [(target, source, 0, np.ones(len(source)))])
        return first, sources

    def at_next_blocker(self, values: np.ndarray) -> np.ndarray:
        """The largest value among the queues that can block each one directly."""
        found = np.zeros(self.size, values.dtype)
        np.maximum.at(found, self.blocking[0], values[self.blocking[1]])
        return found

    def at_any_blocker(self, values: np.ndarray, negligible: float) -> np.ndarray:
        """The same along whole lines, as roughly as `Outlook.largest_upstream`."""
        if not len(self.blocking[0]):
            return np.zeros(self.size)
        return self.at_next_blocker(self.outlook.largest_upstream(values, negligible, self.held_up_by))

    @cached_property
    def drains_itself(self) -> np.ndarray:
        """Whether the rate at which customers leave rises with their number, without limit."""
        served_at_once = np.isinf(self.model.servers) & (self.model.service > 0)
        return (served_at_once & ~self.can_be_blocked) | self.model.can_abandon

    @cached_property
    def has_retry_loop(self) -> bool:
        return self.has_diversions and bool(self.retry_loop.max() >= 0)

    @cached_property
    def has_diversions(self) -> bool:
        return bool(self.diversions.any())

    @cached_property
    def retry_loop(self) -> np.ndarray:
        """A label for each loop that customers go round until they are served, and -1 at the other queues.

        They go round by giving up, by overflowing and through endless servers, and none of those leads out.
        """
        if not self.has_diversions:
            return np.full(self.size, -1)
        links, model, outlook = self.links, self.model, self.outlook
        is_bounded = np.isfinite(model.capacity)
        when_roomy = (links.cause == ABANDON) | ((links.cause == SERVICE) & self._at_source(np.isinf(model.servers)))
        unlimited = np.where(self._at_source(is_bounded), links.cause == OVERFLOW, when_roomy)
        part = np.append(outlook.parts(unlimited & (links.kind == CUSTOMER)), -1)
        leaves = unlimited & ((links.kind != CUSTOMER) | (part[links.source] != part[links.target]))
        is_closed = ~np.isin(part[:-1], part[links.source[leaves]])
        has_a_retry = np.isin(part[:-1], part[links.source[unlimited & self.diversions]])
        return np.where(is_closed & has_a_retry, part[:-1], -1)

    def in_loop(self, values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        """Of values that are not negative, over the retry loop that each queue is in; zero if it is in none."""
        found = np.zeros(self.size + 1)
        combine.at(found, self.retry_loop, values)
        return np.where(self.retry_loop >= 0, found[self.retry_loop], 0.0)

    @cached_property
    def cuts_short(self) -> np.ndarray:
        """Whether giving up in service wastes work that others wait for. Exponential work is never half done."""
        model = self.model
        return (
            model.abandon_in_service
            & model.can_abandon
            & model.queues_using("service=law")
            & np.isfinite(model.servers)
        )

    @cached_property
    def may_storm(self) -> np.ndarray:
        """Whether it is on a loop in which retries waste work, so that once there are many they can stay many.

        Work is wasted if a retry goes through a service again, or if a service is given up half done.
        """
        if not self.has_diversions:
            return np.zeros(self.size, bool)
        links, model, outlook = self.links, self.model, self.outlook
        cells = np.flatnonzero(outlook.occupied & np.isfinite(np.minimum(model.servers, model.capacity)))
        queue = cells // outlook.rivals.classes
        together = np.flatnonzero(queue[1:] == queue[:-1])  # classes at one queue hold each other up
        one, other = cells[together], cells[together + 1]
        more = np.concatenate([self.blocking[1], one, other]), np.concatenate([self.blocking[0], other, one])
        part = np.append(outlook.parts(self._at_source(outlook.occupied) & ~self.never_taken, more=more), -1)
        retried = part[links.source[self.diversions & (part[links.source] == part[links.target])]]
        stages = np.bincount(part[cells], 1 + self.cuts_short[cells], self.size)
        return np.isin(part[:-1], retried) & (stages[part[:-1]] > 1)
