"""Where a network's customers are in the long run: in its open part, in closed parts, or at lone queues."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, proxy

import numpy as np

from gqsim.model import CUSTOMER, SIGNAL, Compiled, Places, Transitions
from gqsim.solver.family import TRIGGERS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Gap = tuple[np.ndarray, str]
"""The places that break a condition, and what is then true of such a place."""

IN_SERVICE = (("fcfs", "oldest"), ("ps", "random"), ("lcfs_preemptive", "newest"))
"""A discipline, and the victim rule that at one server is "in_service" by another name."""


def possible_transitions(model: Compiled) -> Transitions:
    """The model's own, less the triggers of queues that signals never hit."""
    if model.p_kill is None or not (idle := _never_hit(model)).any():
        return model.transitions
    links = dict(model.links)
    for key in TRIGGERS.keys() & links.keys():
        links[key] = links[key].times(np.where(idle, 0.0, 1.0))
    return replace(model, links=links).transitions


def _never_hit(model: Compiled) -> np.ndarray:
    """Whether signals aim at one of infinitely many servers."""
    return (model.servers == np.inf) & (model.signal_hit == "per_server")


_KNOWN: WeakKeyDictionary[Compiled, Parts] = WeakKeyDictionary()


def parts_of(model: Compiled) -> Parts:
    """Worked out once, since each method's conditions ask."""
    if model not in _KNOWN:
        _KNOWN[model] = Parts(model)
    return _KNOWN[model]


class Parts:
    """Each array has an entry for each place. With classes, customers are only ever at cells."""

    def __init__(self, model: Compiled) -> None:
        self.model: Compiled = proxy(model)  # or `_KNOWN` would keep it alive
        n = len(model)
        self.has_population = "population" in model.options
        links = possible_transitions(model)
        self.fed = links.fed
        """Whether customers from outside come there."""
        self.signalled = links.signalled
        """Whether signals come there in the long run. A closed part sends none, or it would lose customers."""
        self.present = self.fed
        """Whether a customer can be there at some time."""
        self.closed = np.zeros(n, bool)
        """Whether it is in a closed part: one that customers never leave, and none from outside enters."""
        self.unpopulated = self.closed
        """Whether it is in a closed part that nobody can come to."""
        self.undecided = self.closed
        """Whether customers there can end in a closed part, and also elsewhere."""
        self.basin = np.zeros(n, int)
        """A number that a closed part shares with the queues whose customers end in it."""
        self.ends_closed = self.closed
        """Whether its customers end in a closed part."""
        self.population = np.full(n, np.inf)
        """Of that part, if they do."""
        if self.has_population:
            self._follow_population()

    def _follow_population(self) -> None:
        from scipy.sparse.csgraph import connected_components, dijkstra

        model, outside = self.model, len(self.model)
        everywhere = np.ones(outside, bool)
        lasting = self.lasting_moves
        _, component = connected_components(lasting, connection="strong")
        source, target = lasting.nonzero()
        is_end = ~np.isin(component, component[source[component[source] != component[target]]])

        # Signals that die out with the customers who send them can still change how many end in a closed part.
        ever_signalled = model.transitions.ever_signalled
        starts = np.flatnonzero(self.fed | (model.population > 0))
        steps = dijkstra(self._moves(ever_signalled, everywhere, self.fed), indices=starts, min_only=True)
        self.present = np.isfinite(steps[:outside])
        count, basin = connected_components(self._moves(ever_signalled, self.present, self.fed), connection="weak")
        one_of_each_end = np.unique(component, return_index=True)[1]
        ends = np.bincount(basin[one_of_each_end], is_end[one_of_each_end], count)

        self.basin = basin[:outside]
        self.closed, self.unpopulated = is_end[:outside] & self.present, is_end[:outside] & ~self.present
        self.undecided = ends[self.basin] > 1
        self.ends_closed = self.present & (self.basin != basin[outside])
        populations = np.bincount(self.basin, model.population, count)
        self.population = np.where(self.ends_closed, populations[self.basin], np.inf)

    @cached_property
    def lasting_moves(self) -> csr_array:
        """Where a customer can go in the long run."""
        return self._moves(self.signalled, np.ones(len(self.model), bool), self.fed)

    def _moves(self, signalled: np.ndarray, origins: np.ndarray, open_part: np.ndarray) -> csr_array:
        """Where a customer can go from each of `origins`. The last node is the outside, and `open_part` leads there."""
        from scipy.sparse import csr_array

        model, links, outside = self.model, self.model.transitions, len(self.model)
        hit = np.append(signalled & ~_never_hit(self.model), False)
        happens = np.append(origins, False)[links.source] & (~links.triggered | hit[links.source])
        destroyed = hit[:outside] if model.p_kill is None else hit[:outside] & (model.p_kill > 0)
        leaving = np.flatnonzero(origins & (destroyed | open_part))
        source = np.append(links.source[happens], leaving)
        target = np.where(links.kind == CUSTOMER, links.target, outside)[happens]
        target = np.append(target, np.full(len(leaving), outside))
        ends = source.astype(np.int32), target.astype(np.int32)
        return csr_array((np.ones(len(source)), ends), (outside + 1, outside + 1))

    @cached_property
    def lasting(self) -> np.ndarray:
        """Whether customers are there in the long run."""
        return self.fed | self.closed

    @cached_property
    def hit(self) -> np.ndarray:
        """Whether signals take customers there in the long run."""
        return self.signalled & ~_never_hit(self.model)

    @property
    def places(self) -> Places:
        """For a model with classes."""
        assert isinstance(self.model.names, Places)
        return self.model.names

    def anywhere(self, chosen: np.ndarray) -> np.ndarray:
        """Whether any place of its queue is `chosen`."""
        if not self.model.classes:
            return chosen
        return (chosen[: self.model.queues.size] | self.places.by_class(chosen).any(1))[self.places.queue_of]

    def by_queue(self, chosen: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Each queue that has `chosen` places, with those places."""
        found = np.flatnonzero(chosen)
        queues, first = np.unique(self.places.queue_of[found] if self.model.classes else found, return_index=True)
        return list(zip(queues.tolist(), np.split(found, first[1:]), strict=False))

    @cached_property
    def shared(self) -> np.ndarray:
        """Whether several classes can come to its queue."""
        if not self.model.classes:
            return np.zeros(len(self.model), bool)
        return (self.places.by_class(self.present).sum(1) > 1)[self.places.queue_of]

    @cached_property
    def addressed(self) -> np.ndarray:
        """Whether signals that can hit are sent to this very place in the long run, and not just to its queue."""
        links, sends = self.model.transitions, np.append(self.fed, True)
        sent = (links.kind == SIGNAL) & sends[links.source]
        sent &= ~links.triggered | np.append(self.hit, False)[links.source]
        return np.isin(np.arange(len(self.model)), links.target[sent]) & self.hit

    @cached_property
    def most_present(self) -> np.ndarray:
        """The most customers that can come to its queue: endless, unless they all end in closed parts."""
        if not (self.model.classes and self.has_population):
            return self.population
        most = np.full(self.model.queues.size, np.inf)
        for queue, cells in self.by_queue(self.ends_closed & ~self.anywhere(self.present & ~self.ends_closed)):
            most[queue] = self.population[cells][np.unique(self.basin[cells], return_index=True)[1]].sum()
        return most[self.places.queue_of]

    @cached_property
    def room(self) -> np.ndarray:
        """The most customers that its queue can hold."""
        return np.minimum(self.model.capacity, self.most_present)

    @cached_property
    def all_served(self) -> np.ndarray:
        """Whether nobody ever waits there."""
        return (self.model.discipline == "ps") | (self.model.servers >= self.room)

    @cached_property
    def newest_served(self) -> np.ndarray:
        return (self.model.discipline == "lcfs_preemptive") & (self.model.servers == 1)

    @cached_property
    def takes_evenly(self) -> np.ndarray:
        """Whether signals favour none of those in service."""
        return (self.model.victim == "in_service") | (self.model.victim == "random")

    @cached_property
    def takes_served(self) -> np.ndarray:
        """Whether the victim is "in_service", by that name or by another that means the same at one server."""
        model = self.model
        alike = np.any([(model.discipline == rule) & (model.victim == victim) for rule, victim in IN_SERVICE], 0)
        return (model.victim == "in_service") | (alike & (model.servers == 1))

    @cached_property
    def lone(self) -> np.ndarray:
        """Whether it has customers from outside, and its queue no resets and no link in or out."""
        linked = (self.model.reset_arrival > 0) | (self.present & ~self.fed)
        for links in self.model.links.values():
            used = self.present[links.source] if self.model.classes else slice(None)
            linked[links.source[used]] = linked[links.target[used]] = True
        return self.fed & ~self.anywhere(linked)

    @cached_property
    def erlang_loss(self) -> np.ndarray:
        """Whether it is lone, and has finite room in which nobody waits."""
        if "capacity" not in self.model.options:
            return np.zeros(len(self.model), bool)
        return self.lone & (self.model.capacity < np.inf) & (self.model.capacity <= self.model.servers)

    def piling_up(self) -> np.ndarray:
        """Whether customers from outside come there, and from then on only ever meet infinitely many servers."""
        model = self.model
        endless = self.fed & (model.servers == np.inf) & ~self.hit
        suspects = endless & (model.p_exit * model.service == 0)
        if not suspects.any():
            return suspects
        from scipy.sparse.csgraph import dijkstra

        backwards = self._moves(self.signalled, suspects, open_part=np.zeros(len(model), bool)).T
        others = np.flatnonzero(np.append(~suspects, True))
        return np.isinf(dijkstra(backwards, indices=others, min_only=True)[:-1])

    def closed_parts(self) -> list[np.ndarray]:
        """The places of each."""
        queues = np.flatnonzero(self.closed)
        queues = queues[np.argsort(self.basin[queues], kind="stable")]
        return np.split(queues, np.flatnonzero(np.diff(self.basin[queues])) + 1) if len(queues) else []

    def closed_groups(self) -> list[list[np.ndarray]]:
        """The closed parts of a model with classes, in groups that have no queue in common."""
        closed_parts = self.closed_parts()
        if not closed_parts:
            return []
        from scipy.sparse import csgraph, csr_array

        cells, size = np.flatnonzero(self.closed), len(self.model) + self.model.queues.size + 1
        ends = self.model.queues.size + self.basin[cells].astype(np.int32), self.places.queue_of[cells]
        group = csgraph.connected_components(csr_array((np.ones(len(cells)), ends), (size, size)), directed=False)[1]
        groups: dict[int, list[np.ndarray]] = {}
        for part in closed_parts:
            groups.setdefault(group[self.places.queue_of[part[0]]], []).append(part)
        return list(groups.values())
