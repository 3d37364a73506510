"""Whether a network can deadlock, from its routes alone. If it can, it will in the end, and it has no steady state."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gqsim import _engine
from gqsim.model import CUSTOMER, OVERFLOW, SERVICE, SIGNAL, Compiled, blocks, can_deadlock, can_leave_unserved


def queues_at_risk(model: Compiled, initial: np.ndarray) -> np.ndarray:
    """The queues of the cycles that could all be full at once, with no way out. `initial` is by place."""
    at_risk = can_deadlock(model)[: model.queues.size]
    if not at_risk.any():
        return at_risk
    routes = _BlockingRoutes(model, initial)
    while True:  # signals keep a cycle open only as long as no deadlock stops those who send them
        can_leave = can_leave_unserved(model, routes.signalled_despite(at_risk))
        has_stayers = np.bincount(model.queue_of, routes.occupied & ~can_leave) > 0
        has_no_waiting_room = (model.capacity <= model.servers)[: len(at_risk)]
        fewer = routes.on_cycles_that_can_fill(at_risk & (has_stayers | has_no_waiting_room))
        if (fewer == at_risk).all() or not fewer.any():
            return fewer
        at_risk = fewer


class _BlockingRoutes:
    """The routes between different queues on which a customer can be blocked."""

    def __init__(self, model: Compiled, initial: np.ndarray) -> None:
        from scipy.sparse import csr_array

        self.model, self.links, n = model, model.transitions, model.queues.size
        links, queue_of = self.links, np.append(model.queue_of, n)
        holds_customers = np.arange(len(model)) >= n * bool(model.classes)  # the cells, if there are any
        self.start = np.where(holds_customers, initial, 0)
        self.occupied = links.reached_from(self.start > 0)
        self.has_unserved = np.bincount(model.queue_of, holds_customers & self.occupied & (model.service == 0)) > 0
        """The queues at which some customers come and are never served."""
        source, target = queue_of[links.source], queue_of[links.target]
        moves = (links.kind == CUSTOMER) & np.append(self.occupied, False)[links.source] & (target < n)
        blocking = moves & (links.cause == SERVICE) & np.append(blocks(model), False)[links.target] & (source != target)
        self.moves = csr_array((np.ones(moves.sum()), (source[moves], target[moves])), (n, n))
        self.graph = csr_array((np.ones(blocking.sum()), (source[blocking], target[blocking])), (n, n))
        self.graph.data = model.capacity[self.graph.indices]  # the customers that it takes to fill the target

    def signalled_despite(self, deadlocked: np.ndarray) -> np.ndarray:
        """The places that signals are sure to keep coming to from other queues. In doubt, a place is left out."""
        model, links = self.model, self.links
        goes_on = np.append(~self._held_up_by(deadlocked | self.has_unserved)[model.queue_of], True)
        is_outside = np.arange(len(goes_on)) == len(model)
        # A queue that blocks may never turn anyone away, so its overflow is not relied on.
        unsure = links.triggered | ((links.cause == OVERFLOW) & np.append(blocks(model), False)[links.source])
        moves = (links.kind == CUSTOMER) & ~unsure & goes_on[links.source]
        senders = _engine.reach(links.first, links.target, moves, is_outside) & goes_on
        # A trigger needs a victim, even if the customer who set off the chain has just left this very queue.
        has_two_in_line = model.can_wait & (model.capacity > model.servers + 1)
        has_victims = np.where(model.protect_service, has_two_in_line, model.capacity > 1)
        passes_on = senders & np.append(has_victims, False)
        can_send = np.where(links.triggered, passes_on[links.source], senders[links.source])
        return links.reached_by((links.kind == SIGNAL) & can_send)[:-1]

    def _held_up_by(self, queues: np.ndarray) -> np.ndarray:
        """These queues, and all whose customers can be blocked on the way to them."""
        links, backwards = self.links, self.graph.T.tocsr()
        first, sources = backwards.indptr.astype(links.first.dtype), backwards.indices.astype(links.target.dtype)
        return _engine.reach(first, sources, np.ones(len(sources), bool), queues)

    def on_cycles_that_can_fill(self, queues: np.ndarray) -> np.ndarray:
        """Those of the `queues` that are strongly connected to a cycle of them which enough customers can reach."""
        from scipy.sparse import csgraph

        model, found = self.model, np.zeros(len(queues), bool)
        group = csgraph.connected_components(self.moves, connection="weak")[1]
        population = np.bincount(group[model.queue_of], self.start)[group]
        population[np.bincount(model.queue_of, self.links.fed) > 0] = np.inf
        for part in self._strong_parts(np.flatnonzero(queues)):
            found[part] = self._has_cycle_within(part, population[part].max())
        return found

    def _strong_parts(self, queues: np.ndarray) -> Iterator[np.ndarray]:
        """Those with several queues."""
        from scipy.sparse import csgraph

        part = csgraph.connected_components(self.graph[queues][:, queues], connection="strong")[1]
        in_order = np.split(queues[np.argsort(part)], np.cumsum(np.bincount(part))[:-1])
        return (members for members in in_order if len(members) > 1)

    def _has_cycle_within(self, part: np.ndarray, customers: float) -> bool:
        """Find the smallest cycle through one queue; if that is too large, go on without the queue."""
        from scipy.sparse import csgraph

        parts = [part]
        while parts:
            queues = parts.pop()
            graph = self.graph[queues][:, queues]
            way_back = graph[:, [0]].toarray().ravel()
            if (csgraph.dijkstra(graph, indices=0) + way_back)[way_back > 0].min() <= customers:
                return True
            parts += self._strong_parts(queues[1:])
        return False
