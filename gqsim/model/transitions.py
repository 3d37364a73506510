"""A network as one flat list of everything that can happen, and what that list implies."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.linear import LinearSolver

if TYPE_CHECKING:
    from gqsim.model.network import Network

CUSTOMER, SIGNAL = 0, 1
KINDS = ("customer", "signal")


class Transitions:
    """Moves from `source` to `target`, at `rate` while the source is busy, sorted by source.

    Position n stands for the outside, which is always busy. Those from queue i are `first[i]:first[i + 1]`.
    `kind` says whether a customer or a signal reaches the target. No rate is zero.
    """

    def __init__(self, net: Network) -> None:
        n = self.size = len(net)
        self.service = net.service
        queues, outside = np.arange(n, dtype=np.int32), np.full(n, n, np.int32)
        plus, minus = (net._links[key].times(net.service) for key in ("p_plus", "p_minus"))
        self.first, self.source, self.target, self.kind, self.rate = _engine.merge_by_source(
            n + 1,
            [
                (plus.source, plus.target, CUSTOMER, plus.value),
                (minus.source, minus.target, SIGNAL, minus.value),
                (queues, outside, CUSTOMER, net.p_exit * net.service),
                (outside, queues, CUSTOMER, net.arrival),
                (outside, queues, SIGNAL, net.negative_arrival),
            ],
        )
        self.total_rate = float(self.rate.sum())
        self.outside_rate = float(self.rate[self.first[n] :].sum())

    @cached_property
    def fed(self) -> np.ndarray:
        """Which queues a customer from outside can reach."""
        return self.reached_from(np.zeros(self.size, bool))

    def reached_from(self, occupied: np.ndarray) -> np.ndarray:
        """Which queues a customer can reach, from outside or from the `occupied` ones."""
        return _engine.reach(self.first, self.target, self.kind == CUSTOMER, np.append(occupied, True))[:-1]

    def signalled(self, active: np.ndarray) -> np.ndarray:
        """Which queues get signals from outside or from the `active` ones."""
        hit = np.zeros(self.size, bool)
        hit[self.target[(self.kind == SIGNAL) & np.append(active, True)[self.source]]] = True
        return hit

    def closed(self) -> np.ndarray:
        """Which queues customers can neither enter nor leave."""
        if self.fed.all():
            return ~self.fed
        leaks = np.append(self.fed | self.signalled(self.fed), True)
        leaks[self.source[self.kind == SIGNAL]] = True
        backwards = [(self.target, self.source, CUSTOMER, self.rate * (self.kind == CUSTOMER))]
        first, _, source, kind, _ = _engine.merge_by_source(self.size + 1, backwards)
        return ~_engine.reach(first, source, kind == CUSTOMER, leaks)[:-1]

    @cached_property
    def wiring(self) -> _engine.Wiring:
        """The same list in the form that the kernels read."""
        return _engine.Wiring(self.first, self.source, self.target, self.kind, self.rate)

    @cached_property
    def _onward(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The sources, targets and probabilities of the customer links among queues, and their sums by source."""
        n = self.size
        inner = (self.kind == CUSTOMER) & (self.source < n) & (self.target < n)
        source = self.source[inner]
        chance = self.rate[inner] / self.service[source]
        return source, self.target[inner], chance, np.bincount(source, chance, n)

    def visits_ahead(self, served: np.ndarray) -> np.ndarray:
        """About how many visits a customer makes from each queue on, if each is served with chance `served`.

        This bounds how much visits bunch, and how long the network remembers a customer.
        """
        source, target, chance, staying = self._onward
        staying = staying * served
        if (most := staying.max()) <= 0.9:
            return 1 + staying / (1 - most)
        ones = np.ones(self.size)
        visits = LinearSolver(self.size, source, target).solve(ones, chance * served[source] * (1 - 1e-9), ones)
        return ones if visits is None else np.maximum(visits, 1)
