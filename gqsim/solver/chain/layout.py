"""Which of a kernel's details the future depends on, and so make up a state of the chain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gqsim import _engine
from gqsim.model import CUSTOMER, PRIORITIES, Compiled, batch_table, blocks, can_deadlock, has_operations

MOST_POOLED = 10_000
"""Servers. A queue that forgets classes in service has a state for each number who are, however unlikely."""


class Line(NamedTuple):
    """Some of the customers at a place, and how they are told. cysrc/chain/lines.pxd lists the choices."""

    place: int
    members: str
    form: str


class Layout:
    """Each mask has an entry for each place. Without classes, a queue is its own one cell.

    Where several servers treat all classes alike, the state leaves out which classes they serve, unless
    `every_class` is asked for. The means by class follow from how often each starts a service, but not the lengths.
    """

    def __init__(self, model: Compiled, *, every_class: bool = False) -> None:
        self.model, n = model, model.queues.size
        self.occupied = model.transitions.reached_from(model.population > 0)
        """The cells that can hold a customer."""
        self.is_shared = (np.bincount(model.queue_of, self.occupied) > 1)[model.queue_of]
        """By several classes."""
        self.serves_all = (model.discipline == "ps") | np.isinf(model.servers)
        self.queues_up = ~self.serves_all & (model.capacity > model.servers)
        """Whether anyone can wait while the queue is up."""
        self.follows_customers = bool(model.classes) or has_operations(model) or "service" in model.laws

        self.population = np.where(_forgets_start(model), 0, model.population)

        self._service_law = _has_law(model, "service")
        self._patience_law = _has_law(model, "patience") & model.can_abandon
        self._preempts = self.queues_up & _among(model.discipline, "lcfs_preemptive", "priority_preemptive")
        self._waiting_differ = self._patience_law | (self._service_law & self._preempts)
        self._serving_differ = self._service_law | (self._patience_law & (model.abandon_in_service | self._preempts))
        self.wastes_service = self._service_law & model.can_abandon & model.abandon_in_service
        self.wastes_service &= np.isfinite(model.servers)
        self.wastes_service &= self._patience_law | self._preempts | (model.discipline == "ps")
        """Whether fewer services end as it grows, since more of the work goes to customers who then give up."""
        differ = self._waiting_differ | self._serving_differ
        self._by_age = _taken_by_age(model)
        # Where no two customers differ, it can still matter whether a signal's victim has a server.
        server_matters = self.queues_up & (self.is_shared | model.signal_breaks)
        oldest_are_served = _among(model.discipline, "fcfs", *PRIORITIES)
        self._in_order = self._preempts & differ
        self._in_order |= self._by_age & ~model.protect_service & (differ | (server_matters & ~oldest_are_served))

        # Where the rules of order change nothing, the plainest ones save outcomes and states.
        order_matters = self.queues_up & (self.is_shared | self._in_order | self._waiting_differ) & self.occupied
        self.discipline = np.where(self._by_queue(order_matters) | (model.discipline == "ps"), model.discipline, "fcfs")
        draw_matters = self._by_queue((differ | self.is_shared | model.signal_breaks) & self.occupied)
        self.victim = np.where((model.victim == "random") & ~draw_matters, "newest", model.victim)

        self.cells: list[list[int]] = [[] for _ in range(n)]
        """Of each queue, those that are occupied."""
        for cell in np.flatnonzero(self.occupied).tolist():
            self.cells[model.queue_of[cell]].append(cell)
        self.blocked_by = _blocked_by(model)
        """For each queue, those that can hold up its customers."""
        self.pools = np.array([not every_class and self._serves_alike(i) for i in range(n)])[model.queue_of]
        """Whether the queue forgets the classes of those in service."""
        self.lines = [list(self._lines_of(i)) for i in range(n)]
        """Of each queue."""
        self._flatten()

    def _by_queue(self, mask: np.ndarray) -> np.ndarray:
        """Whether it holds anywhere at each place's queue."""
        return (np.bincount(self.model.queue_of, mask) > 0)[self.model.queue_of]

    def _serves_alike(self, i: int) -> bool:
        """Whether nothing that happens once a service has begun, nor how long it takes, depends on the class."""
        model, links, cells = self.model, self.model.transitions, self.cells[i]
        if not (self.is_shared[i] and 1 < model.servers[i] <= MOST_POOLED) or self.serves_all[i]:
            return False
        is_disturbed = self._preempts[i] or model.abandon_in_service[i] or model.can_break[i] or self.blocked_by[i]
        if is_disturbed or links.ever_signalled[cells].any():
            return False

        def service_of(cell: int) -> tuple[object, ...]:
            own = np.arange(links.first[cell], links.first[cell + 1])
            own = own[~links.special[own]]
            routes = zip(links.target[own], links.kind[own], links.rate[own], strict=True)
            return model.laws.get("service", {}).get(cell), frozenset(routes)

        return len(set(map(service_of, cells))) == 1 and model.service[cells[0]] > 0

    def _lines_of(self, i: int) -> Iterator[Line]:
        cells, discipline = self.cells[i], self.discipline[i]
        if self.is_shared[i]:
            in_turn = discipline in ("fcfs", "lcfs", "lcfs_preemptive") and self.queues_up[i]
            ages_of_all_matter = self._by_age[i] and (self._preempts[i] or not self.model.protect_service[i])
            if ages_of_all_matter or discipline == "lcfs_preemptive" or (in_turn and self._in_order[cells].any()):
                yield Line(i, "present", "ordered")
                return
            if in_turn or (self._by_age[i] and self.queues_up[i]):
                yield Line(i, "waiting", "ordered")
                yield from self._in_service(i, cells)
                return
        for cell in cells:
            if self._in_order[cell]:
                has_plain_tail = not self._patience_law[cell] and discipline not in ("lcfs_preemptive", "random")
                yield Line(cell, "present", "head" if has_plain_tail else "ordered")
            elif self._waiting_differ[cell]:
                by_turn = self.queues_up[i] and (discipline != "random" or self._by_age[cell])
                yield Line(cell, "waiting", "ordered" if by_turn else "sorted")
            else:
                yield Line(cell, "waiting", "count")
        yield from self._in_service(i, [cell for cell in cells if not self._in_order[cell]])

    def _in_service(self, i: int, cells: list[int]) -> Iterator[Line]:
        for cell in cells[:1] if self.pools[i] else cells:
            yield Line(i if self.pools[i] else cell, "serving", "sorted" if self._serving_differ[cell] else "count")

    def _cell_of(self, line: Line) -> int:
        """The one that all its customers are told to be in, or -1."""
        if line.members == "blocked":
            return -1
        if line.place >= len(self.lines) or not self.model.classes:
            return line.place
        return self.cells[line.place][0] if line.members == "serving" else -1

    def _flatten(self) -> None:
        """The arrays that the chain's builder reads."""
        model, n = self.model, len(self.lines)
        lines = [line for of_queue in self.lines for line in of_queue]
        lines += [Line(j, "blocked", "ordered") for j in np.flatnonzero(blocks(model)[:n]).tolist()]
        self.first = np.cumsum([0, *map(len, self.lines)], dtype=np.int32)
        self.place = np.array([line.place for line in lines], np.int32)
        self.cell = np.array([self._cell_of(line) for line in lines], np.int32)
        self.members = np.array([_engine.MEMBERS.index(line.members) for line in lines], np.uint8)
        self.form = np.array([_engine.FORMS.index(line.form) for line in lines], np.uint8)
        self.breakable = np.flatnonzero(model.can_break[:n]).astype(np.int32)
        self.watched = np.flatnonzero(can_deadlock(model)[:n]).astype(np.int32)

    def grow_together(self) -> np.ndarray:
        """The cells that compete for servers, and so are long together, but whose order is no part of the state."""
        in_order = np.array(
            [any(line.place == i and line.members != "serving" for line in lines) for i, lines in enumerate(self.lines)]
        )
        return self.is_shared & np.isfinite(self.model.servers) & ~in_order[self.model.queue_of]

    def grows_alike(self) -> np.ndarray:
        """The cells whose states do not multiply with their length: beyond the servers, their customers are alike."""
        found = np.zeros(len(self.model), bool)
        for lines in self.lines:
            for cell, members, form in lines:
                if self.serves_all[cell]:
                    found[cell] |= members == "serving" and form == "count"
                elif members != "serving":
                    found[cell] = form == "count" or (form == "head" and self.discipline[cell] != "lcfs")
        return found


def _forgets_start(model: Compiled) -> np.ndarray:
    """Places that customers come to from outside, unless it matters which class first takes room there for good."""
    links = model.transitions
    if model.classes and model.population.any() and (links.fed & (links.trapped() | (model.service == 0))).any():
        return np.zeros(len(model), bool)
    return links.fed


def _blocked_by(model: Compiled) -> list[set[int]]:
    links, found = model.transitions, [set[int]() for _ in range(model.queues.size)]
    held_up = (links.kind == CUSTOMER) & ~links.special & np.append(blocks(model), False)[links.target]
    held_up &= links.source < len(model)
    for i, j in zip(model.queue_of[links.source[held_up]], model.queue_of[links.target[held_up]], strict=True):
        found[i] |= {j} - {i}
    return found


def _has_law(model: Compiled, key: str) -> np.ndarray:
    found = np.zeros(len(model), bool)
    found[list(model.laws.get(key, ()))] = True
    return found


def _among(values: np.ndarray, *choices: str) -> np.ndarray:
    return np.logical_or.reduce([values == choice for choice in choices])


def _taken_by_age(model: Compiled) -> np.ndarray:
    """Whether signals pick by age at each place. One that always takes everybody, and triggers nothing, does not."""
    sizes, links = batch_table(model.batch), model.transitions
    takes_all = np.isinf(sizes.size[sizes.first[sizes.law]])
    takes_all &= ~np.isin(model.queue_of, model.queue_of[links.source[links.triggered]])
    return links.ever_signalled & _among(model.victim, "newest", "oldest") & ~takes_all
