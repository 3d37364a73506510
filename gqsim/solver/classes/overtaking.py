"""Whether the customers of closed parts can get into every order, which the product form takes for granted.

Two classes that go round a ring of first-come queues keep their order for ever, and at the bottom of a preemptive
stack a customer may never be served. The conditions here are sufficient: they find one state that every other leads to.
"""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from gqsim.solver.parts import Parts

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def kept_in_order(parts: Parts) -> np.ndarray:
    """The cells of closed parts that are not known to mix.

    A part's customers can all stand aside at a queue that serves everyone, or that no other class comes to.
    Those of the remaining parts must be able to gather at one queue, and to sort themselves there.
    """
    found = np.zeros(len(parts.model), bool)
    stands_aside = parts.all_served | ~parts.shared
    for group in parts.closed_groups():
        remaining = [cells for cells in group if not stands_aside[cells].any()]
        if remaining and not _can_be_sorted(parts, remaining):
            found[np.concatenate(remaining)] = True
    return found


def _can_be_sorted(parts: Parts, closed_parts: list[np.ndarray]) -> bool:
    """Whether they all visit one first-come queue, and of any two, one can go round while the other is held up."""
    queue_of = parts.places.queue_of
    common = set.intersection(*(set(queue_of[cells].tolist()) for cells in closed_parts))
    hubs = [queue for queue in sorted(common) if parts.model.discipline[queue] in ("fcfs", "random")]
    if not hubs:
        return False
    rounds = [_Round.through(hubs[0], cells, parts) for cells in closed_parts]
    if any(each is None for each in rounds):
        return False
    pairs = combinations(filter(None, rounds), 2)
    return all(one.can_pass(other) or other.can_pass(one) for one, other in pairs)


class _Round:
    """The ways from one cell of a queue back to it, which pass no other cell of that queue."""

    def __init__(self, parts: Parts, cells: np.ndarray, home: int) -> None:
        self.servers, self.home = parts.model.servers, home
        self.moves: csr_array = parts.lasting_moves[cells][:, cells]
        self.queues = parts.places.queue_of[cells]
        self.hub = self.queues[home]
        self.visited = self._visited_without(self.hub)

    @classmethod
    def through(cls, hub: int, cells: np.ndarray, parts: Parts) -> _Round | None:
        homes = np.flatnonzero(parts.places.queue_of[cells] == hub).tolist()
        return next((each for home in homes if len((each := cls(parts, cells, home)).visited)), None)

    def can_pass(self, other: _Round) -> bool:
        if (self.servers[other.visited] > 1).any():
            return True
        return any(len(self._visited_without(queue)) for queue in other.visited.tolist() if queue != self.hub)

    def _visited_without(self, avoided: int) -> np.ndarray:
        """The queues on the ways round that avoid this one; none if there is no such way."""
        from scipy.sparse.csgraph import connected_components

        others = np.flatnonzero((self.queues != avoided) & (self.queues != self.hub))
        usable = np.append(self.home, others)
        moves = self.moves[usable][:, usable]
        component = connected_components(moves, connection="strong")[1]
        on_the_way = usable[component == component[0]]
        return self.queues[on_the_way] if len(on_the_way) > 1 or moves[0, 0] else np.zeros(0, int)
