"""Where a network's customers are in the long run: in its open part, in closed parts, or at lone queues."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, proxy

import numpy as np

from gqsim.model import CUSTOMER, Compiled, Transitions
from gqsim.solver.family import TRIGGERS

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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
    """Each array has an entry for each queue."""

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
        self.most_present = np.full(n, np.inf)
        """The population of the closed part in which its customers end, if they do."""
        if self.has_population:
            self._follow_population()

    def _follow_population(self) -> None:
        from scipy.sparse.csgraph import connected_components, dijkstra

        model, outside = self.model, len(self.model)
        everywhere = np.ones(outside, bool)
        lasting = self._moves(self.signalled, everywhere, self.fed)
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
        ends_closed = self.present & (self.basin != basin[outside])
        self.most_present = np.where(ends_closed, np.bincount(self.basin, model.population, count)[self.basin], np.inf)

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

    @cached_property
    def lone(self) -> np.ndarray:
        """Whether it has customers from outside, no resets, and no link in or out."""
        lone = self.fed & (self.model.reset_arrival == 0)
        for links in self.model.links.values():
            lone[links.source] = lone[links.target] = False
        return lone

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
        """The queues of each."""
        queues = np.flatnonzero(self.closed)
        queues = queues[np.argsort(self.basin[queues], kind="stable")]
        return np.split(queues, np.flatnonzero(np.diff(self.basin[queues])) + 1) if len(queues) else []
