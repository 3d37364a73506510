"""A network as one flat list of everything that can happen, and what that list implies."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.linear import LinearSolver

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled

KINDS = _engine.KINDS  # declared in cysrc/enums.pxd
CUSTOMER, SIGNAL, RESET = (KINDS.index(kind) for kind in ("customer", "signal", "reset"))
_SPECIAL = 4


class Transitions:
    """Moves from `source` to `target`, sorted by source. Those from queue i are `first[i]:first[i + 1]`.

    Position n stands for the outside. `kind` is what reaches the target. An ordinary move happens at `rate`
    for each busy server of its source, and the outside is always busy. The `special` ones come last in each
    source: from a queue they are what a signal there can trigger, with `rate` for the probability, and from
    the outside they are streams with a law of their own. No rate is zero.
    """

    def __init__(self, model: Compiled) -> None:
        n = self.size = len(model)
        self.service = model.service
        queues, outside = np.arange(n, dtype=np.int32), np.full(n, n, np.int32)
        groups, special = [(queues, outside, CUSTOMER, model.p_exit * model.service)], []
        for kind, key in enumerate(("p_plus", "p_minus", "p_reset")):
            if links := model.links.get(key):
                groups.insert(-1, (links.source, links.target, kind, links.value * model.service[links.source]))
        for kind, key in enumerate(("trigger_plus", "trigger_minus")):
            if links := model.links.get(key):
                special.append((links.source, links.target, kind + _SPECIAL, links.value))
        if model.p_kill is not None:
            special.append((queues, outside, CUSTOMER + _SPECIAL, model.p_kill * (model.p_kill < 1)))
        for kind, key in enumerate(("arrival", "negative_arrival", "reset_arrival")):
            rate = getattr(model, key)
            if key in model.laws:
                timed = np.isin(queues, list(model.laws[key]))
                special.append((outside, queues, kind + _SPECIAL, rate * timed))
                rate = rate * ~timed
            groups.append((outside, queues, kind, rate))
        self.first, self.source, self.target, code, self.rate = _engine.merge_by_source(n + 1, groups + special)
        self.kind, self.special = code % _SPECIAL, code >= _SPECIAL
        self.triggered = self.special & (self.source < n) if special else self.special
        self.outside_rate = float(self.rate[self.first[n] :].sum())
        self.total_rate = float(self.rate.sum(where=~self.triggered) if special else self.rate.sum())
        """Of all ordinary moves and streams, with one server busy at each queue."""

    @cached_property
    def wiring(self) -> _engine.Wiring:
        """The same list in the form that the kernels read."""
        return _engine.Wiring(self.first, self.source, self.target, self.kind, self.special, self.rate)

    @cached_property
    def keys(self) -> np.ndarray:
        """A number for each ordinary transition, the same in every network of this size, that sorts by source."""
        return np.ravel_multi_index((self.source, self.kind, self.target), (self.size + 1, 3, self.size + 1))

    @property
    def fed(self) -> np.ndarray:
        """Which queues a customer can reach in a network that starts empty."""
        return self._reach[0][:-1]

    @property
    def signalled(self) -> np.ndarray:
        """Which queues a signal can then reach."""
        return self._reach[1][:-1]

    @cached_property
    def _reach(self) -> tuple[np.ndarray, np.ndarray]:
        fed, signals, triggers = np.arange(self.size + 1) == self.size, self.kind == SIGNAL, self.triggered.any()
        fills = ~signals & ~self.triggered
        while True:
            fed = _engine.reach(self.first, self.target, fills, fed)
            live = signals if fed.all() else signals & fed[self.source]
            signalled = np.zeros(self.size + 1, bool)
            signalled[self.target[live & ~self.triggered]] = True
            if not triggers:
                return fed, signalled
            signalled = _engine.reach(self.first, self.target, live & self.triggered, signalled)
            fills = ~signals & (~self.triggered | signalled[self.source])
            if fed[self.target[fills & fed[self.source]]].all():
                return fed, signalled

    @cached_property
    def ever_signalled(self) -> np.ndarray:
        """Which queues a signal can reach from some start, empty or not."""
        signals = self.kind == SIGNAL
        reached = np.zeros(self.size + 1, bool)
        reached[self.target[signals & ~self.triggered]] = True
        return _engine.reach(self.first, self.target, signals & self.triggered, reached)[:-1]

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

    def on_a_loop(self, queues: list[int]) -> np.ndarray:
        """Which of `queues` lie on a cycle of customers or resets among those queues alone."""
        from scipy.sparse import csgraph, csr_array

        among = np.isin(self.source, queues) & np.isin(self.target, queues) & (self.kind != SIGNAL) & ~self.special
        source, target = self.source[among], self.target[among]
        graph = csr_array((np.ones(len(source)), (source, target)), (self.size, self.size))
        part = csgraph.connected_components(graph, connection="strong")[1]
        return np.isin(part, part[source[part[source] == part[target]]])

    @cached_property
    def _onward(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The sources, targets and probabilities of the customer links among queues, and their sums by source."""
        n = self.size
        inner = (self.kind == CUSTOMER) & (self.source < n) & (self.target < n) & ~self.special
        source = self.source[inner]
        probability = self.rate[inner] / self.service[source]
        return source, self.target[inner], probability, np.bincount(source, probability, n)

    def visits_ahead(self, served: np.ndarray) -> np.ndarray:
        """About how many visits a customer makes from each queue on, if each is served with probability `served`.

        This bounds how much visits bunch, and how long the network remembers a customer.
        """
        source, target, probability, staying = self._onward
        staying = staying * served
        if (most := staying.max()) <= 0.9:
            return 1 + staying / (1 - most)
        ones = np.ones(self.size)
        visits = LinearSolver(self.size, source, target).solve(ones, probability * served[source] * (1 - 1e-9), ones)
        return ones if visits is None else np.maximum(visits, 1)
