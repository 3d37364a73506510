"""A network as one flat list of everything that can happen, and what that list implies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.linear import LinearSolver
from gqsim.model.places import Places

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled

KINDS, CAUSES = _engine.KINDS, _engine.CAUSES  # declared in cysrc/enums.pxd
CUSTOMER, SIGNAL, RESET = (KINDS.index(kind) for kind in ("customer", "signal", "reset"))
SERVICE, TRIGGER, ABANDON, OVERFLOW = (CAUSES.index(cause) for cause in ("service", "trigger", "abandon", "overflow"))
TIMED = TRIGGER
"""The cause of a stream from outside that is not a steady Poisson one."""

TIMED_STREAMS = ("arrival", "negative_arrival")
"""The keywords of the streams from outside that may have a law or a schedule, by kind."""
STREAMS = (*TIMED_STREAMS, "reset_arrival")
"""The keywords of all the streams from outside, by kind."""


def _code(kind: int, cause: int) -> int:
    return kind + len(KINDS) * cause


class Transitions:
    """Moves from `source` to `target`, sorted by source and then by cause. Those from i are `first[i]:first[i + 1]`.

    The ends are the model's places, and position n stands for the outside. `kind` is what reaches the target.
    An ordinary move, whose `cause` is SERVICE, happens at `rate` for each busy server of its source, and the outside
    is always busy. The others are `special`. From a queue they are where a customer goes who is hit by a trigger,
    gives up or is turned away, with `rate` for the probability. From the outside they are streams with a law or a
    schedule of their own. No rate is zero.
    """

    def __init__(self, model: Compiled) -> None:
        n = self.size = len(model)
        self.service = model.service
        self._queue_of = model.names.queue_of if isinstance(model.names, Places) else None
        places, outside = np.arange(n, dtype=np.int32), np.full(n, n, np.int32)
        groups, special = [(places, outside, CUSTOMER, model.p_exit * model.service)], []
        for kind, key in enumerate(("p_plus", "p_minus", "p_reset")):
            if links := model.links.get(key):
                groups.insert(-1, (links.source, links.target, kind, links.value * model.service[links.source]))
        for kind, key in enumerate(("trigger_plus", "trigger_minus")):
            if links := model.links.get(key):
                special.append((links.source, links.target, _code(kind, TRIGGER), links.value))
        if model.p_kill is not None:
            special.append((places, outside, _code(CUSTOMER, TRIGGER), model.p_kill * (model.p_kill < 1)))
        for cause, key, happens in _other_ways_on(model):
            if links := model.links.get(key):
                special.append(
                    (links.source, links.target, _code(CUSTOMER, cause), links.value * happens[links.source])
                )
            special.append((places, outside, _code(CUSTOMER, cause), model.leftovers.get(f"{key}_exit", 1.0) * happens))
        for kind, key in enumerate(STREAMS):
            rate = getattr(model, key)
            if key in model.laws or key in model.schedules:
                timed = np.isin(places, [*model.laws.get(key, ()), *model.schedules.get(key, ())])
                special.append((outside, places, _code(kind, TIMED), rate * timed))
                rate = rate * ~timed
            groups.append((outside, places, kind, rate))
        self.first, self.source, self.target, code, self.rate = _engine.merge_by_source(n + 1, groups + special)
        self.cause: np.ndarray = code // len(KINDS)
        self.kind: np.ndarray = code % len(KINDS) if special else code
        self.special = self.cause != SERVICE
        self.triggered = (self.cause == TRIGGER) & (self.source < n) if special else self.special
        self.outside_rate = float(self.rate[self.first[n] :].sum())
        self.total_rate = float(self.rate.sum(where=~self.special | (self.source == n)) if special else self.rate.sum())
        """Of all ordinary moves and streams, with one server busy at each queue."""

    @cached_property
    def wiring(self) -> _engine.Wiring:
        """The same list in the form that the kernels read."""
        return _engine.Wiring(self.first, self.source, self.target, self.kind, self.cause, self.rate)

    @cached_property
    def keys(self) -> np.ndarray:
        """A number for each ordinary transition, the same in every network of this size, that sorts by source."""
        return np.ravel_multi_index((self.source, self.kind, self.target), (self.size + 1, 3, self.size + 1))

    @cached_property
    def groups(self) -> np.ndarray:
        """A number from 0 for each link, shared by those that differ only in their classes."""
        queue_of = np.append(np.arange(self.size) if self._queue_of is None else self._queue_of, self.size)
        cause = np.where(self.source < self.size, self.cause, SERVICE)
        parts = (queue_of[self.source], queue_of[self.target], self.kind + len(KINDS) * cause)
        keys = np.ravel_multi_index(parts, (self.size + 1, self.size + 1, len(KINDS) * len(CAUSES)))
        return np.unique(keys, return_inverse=True)[1]

    @property
    def fed(self) -> np.ndarray:
        """Which queues a customer can reach in a network that starts empty."""
        return self._reach[0][:-1]

    @property
    def signalled(self) -> np.ndarray:
        """Which queues a signal can then reach."""
        return self._reach[1][:-1]

    def reached_from(self, occupied: np.ndarray) -> np.ndarray:
        """Which queues a customer can reach if these start with some."""
        return self._reach_from(np.append(occupied, True))[0][:-1] if occupied.any() else self.fed

    @cached_property
    def _reach(self) -> tuple[np.ndarray, np.ndarray]:
        return self._reach_from(np.arange(self.size + 1) == self.size)

    def _reach_from(self, fed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        signals, triggers = self.kind == SIGNAL, self.triggered.any()
        fills = ~signals & ~self.triggered
        while True:
            fed = _engine.reach(self.first, self.target, fills, fed)
            signalled = self.reached_by(signals if fed.all() else signals & fed[self.source])
            if not triggers:
                return fed, signalled
            fills = ~signals & (~self.triggered | signalled[self.source])
            if fed[self.target[fills & fed[self.source]]].all():
                return fed, signalled

    def reached_by(self, signals: np.ndarray) -> np.ndarray:
        """Where these signal links lead, directly or along a chain. What reaches a queue reaches its cells."""
        reached, chains = np.zeros(self.size + 1, bool), signals & self.triggered
        reached[self.target[signals & ~self.triggered]] = True
        while True:
            if self._queue_of is not None:
                reached[:-1] |= reached[self._queue_of]
            if not chains.any():
                return reached
            before, reached = reached, _engine.reach(self.first, self.target, chains, reached)
            if self._queue_of is None or (reached == before).all():
                return reached

    @cached_property
    def ever_signalled(self) -> np.ndarray:
        """Which queues a signal can reach from some start, empty or not."""
        return self.reached_by(self.kind == SIGNAL)[:-1]

    def closed(self) -> np.ndarray:
        """Which queues customers can neither enter nor leave."""
        fed, signalled = self._reach
        if fed.all():
            return ~self.fed
        return ~self._can_leave(signalled, ways_out=fed)

    def trapped(self) -> np.ndarray:
        """Which queues a customer can never leave the network from, however many others there are."""
        return ~self._can_leave(np.append(self.ever_signalled, False), ways_out=np.arange(self.size + 1) == self.size)

    def _can_leave(self, signalled: np.ndarray, ways_out: np.ndarray) -> np.ndarray:
        """From which queues a customer can get to one of `ways_out`, be destroyed, or turn into a signal."""
        happens = ~self.triggered | signalled[self.source]
        leaks, with_triggers = ways_out | signalled, self.source[self.triggered]
        leaks[with_triggers] = ways_out[with_triggers]  # there, the links say what signals do
        leaks[self.source[happens & (self.kind != CUSTOMER)]] = True
        return self._reach_backwards(happens & (self.kind == CUSTOMER), leaks)[:-1]

    def _reach_backwards(self, usable: np.ndarray, start: np.ndarray) -> np.ndarray:
        first, _, source, kind, _ = _engine.merge_by_source(
            self.size + 1, [(self.target, self.source, 0, usable * 1.0)]
        )
        return _engine.reach(first, source, kind == 0, start)

    def on_a_cycle(self, usable: np.ndarray) -> np.ndarray:
        """Which queues lie on a cycle of the `usable` links."""
        usable = usable & (self.source < self.size) & (self.target < self.size)
        return on_a_cycle(self.size, self.source[usable], self.target[usable])

    @cached_property
    def _is_onward(self) -> np.ndarray:
        """Of links: those that take a served customer to a queue."""
        return (self.kind == CUSTOMER) & (self.source < self.size) & (self.target < self.size) & ~self.special

    def _onward(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their sources, targets and probabilities."""
        source = self.source[self._is_onward]
        return source, self.target[self._is_onward], self.rate[self._is_onward] / self.service[source]

    @cached_property
    def _share_onward(self) -> np.ndarray:
        """Of those served at each queue."""
        source, _, probability = self._onward()
        return np.bincount(source, probability, self.size)

    def visits_ahead(self, served: np.ndarray, others: Mapping[int, np.ndarray] | None = None) -> np.ndarray:
        """About how many visits a customer makes from each queue on, if each is served with probability `served`.

        `others` has, by cause, the probabilities of leaving in other ways. This bounds how much visits bunch, and
        how long the network remembers a customer.
        """
        staying = self._share_onward * served
        links = []
        for cause, share in (others or {}).items():
            own = (self.cause == cause) & (self.source < self.size) & (self.target < self.size)
            links.append((self.source[own], self.target[own], self.rate[own] * share[self.source[own]]))
            staying = staying + np.bincount(self.source[own], links[-1][2], self.size)
        if (most := staying.max()) <= 0.9:
            return 1 + staying / (1 - most)
        source, target, probability = self._onward()
        links.append((source, target, probability * served[source]))
        source, target, probability = map(np.concatenate, zip(*links, strict=True))
        ones = np.ones(self.size)
        visits = LinearSolver(self.size, source, target).solve(ones, probability * (1 - 1e-9), ones)
        return ones if visits is None else np.maximum(visits, 1)


def on_a_cycle(size: int, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Which nodes of a graph with these edges do."""
    from scipy.sparse import csgraph, csr_array

    graph = csr_array((np.ones(len(source)), (source, target)), (size, size))
    part = csgraph.connected_components(graph, connection="strong")[1]
    return np.isin(part, part[source[part[source] == part[target]]])


def _other_ways_on(model: Compiled) -> Iterator[tuple[int, str, np.ndarray]]:
    """A cause, the keyword of its routes, and the places where it can happen."""
    if np.count_nonzero(model.patience):
        yield ABANDON, "p_abandon", model.can_abandon
    if "p_overflow" in model.links:
        yield OVERFLOW, "p_overflow", np.isfinite(model.capacity) & (model.leftovers["p_overflow_exit"] < 1)
