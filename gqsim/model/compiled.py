"""`Compiled`: a checked network as flat, read-only arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType

import numpy as np

from gqsim.errors import ModelError, quote, suggest
from gqsim.model import remarks, rounding, stand_ins
from gqsim.model.fields import FIELDS
from gqsim.model.forms import Argument, Draft, Option, Routing
from gqsim.model.law_interface import Law
from gqsim.model.links import Links
from gqsim.model.mixes import MIX_CHECKS
from gqsim.model.names import Names
from gqsim.model.places import Places
from gqsim.model.schedule import Schedule, holds_a_schedule
from gqsim.model.scheduled import Scheduled
from gqsim.model.transitions import Transitions
from gqsim.model.values import Given


class PerQueue:
    """For type checkers: the keywords that read back as an array with an entry for each queue."""

    arrival: np.ndarray
    negative_arrival: np.ndarray
    service: np.ndarray
    reset_arrival: np.ndarray
    batch: np.ndarray
    servers: np.ndarray
    capacity: np.ndarray
    population: np.ndarray
    signal_hit: np.ndarray
    discipline: np.ndarray
    victim: np.ndarray
    protect_service: np.ndarray
    priority: np.ndarray
    arrival_batch: np.ndarray
    patience: np.ndarray
    abandon_in_service: np.ndarray
    when_full: np.ndarray
    failure: np.ndarray
    repair: np.ndarray
    signal_breaks: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Compiled(PerQueue):
    """A network as flat, read-only arrays, which is what `net.compiled` holds.

    The solver, the engines and the plots all read this. You need it only to write tools of your own.

    Each keyword but the matrices is also an attribute, with an entry for each *place*. Without classes the places are
    the queues. With classes they are the queues and then their cells, where a cell is one class at one queue. What
    belongs to a class stands at its cell, and what belongs to a queue stands there and is repeated at each of its
    cells.

    Attributes
    ----------
    features : frozenset of str
        Each keyword that is in use. A choice among words is written "keyword=word", and a law of durations adds
        "keyword=law".
    classes : tuple of str
        The names of the classes. It is empty if there are none.
    queue_of : ndarray of int
        The position of each place's queue.
    rates : mapping
        For each keyword that is a rate, an array by place.
    laws, schedules : mapping
        By keyword and then by place, the laws that are not exponential and the schedules.
    links : mapping
        For each matrix of routes, the `source`, `target` and `value` of its entries.
    p_exit : ndarray
        The probability that a served customer leaves the network.

    Examples
    --------
    >>> import gqsim as gq
    >>> model = gq.Network(arrival=[1, 0], service=2, servers=[1, 3], discipline="ps").compiled
    >>> sorted(model.features)
    ['arrival', 'discipline=ps', 'servers', 'service']
    >>> model.queues_using("servers")
    array([False,  True])
    """

    names: Names
    """Of the places."""
    rates: Mapping[str, np.ndarray]
    """By keyword. Where there is a law, one over its typical duration; for a schedule, see `Stream`."""
    laws: Mapping[str, Mapping[int, Law]]
    """By keyword and queue, only where times are not exponential."""
    links: Mapping[str, Links]
    """Always p_plus and p_minus; the other matrices only if they have entries."""
    options: Mapping[str, np.ndarray]
    """Only those that differ from their defaults somewhere."""
    leftovers: Mapping[str, np.ndarray]
    """What each group of matrices leaves of 1, such as "p_exit"; only for groups that are in `links`."""
    rounded: rounding.Rounded | None = None
    """The rows that miss 1 by the rounding of their digits, if any do."""
    schedules: Mapping[str, Mapping[int, Schedule]] = field(default_factory=dict)
    """By keyword and place, only where there is one. `servers` then holds the most that are ever on duty."""
    unserved: np.ndarray | None = None
    """The cells that were given no service, if there are any. No customer can come to them."""

    def __post_init__(self) -> None:
        vars(self).update(self.rates)

    def __len__(self) -> int:
        return self.names.size

    def __repr__(self) -> str:
        return f"Compiled(queues={self.queues.size}, features={sorted(self.features)})"

    def __reduce__(self) -> tuple[object, ...]:
        return compile_network, (self.arguments(), self.names)

    @property
    def queues(self) -> Names:
        return self.names.queues if isinstance(self.names, Places) else self.names

    @property
    def classes(self) -> tuple[str, ...]:
        """Their names; empty if the network has none."""
        return self.names.classes.all if isinstance(self.names, Places) else ()

    @property
    def queue_of(self) -> np.ndarray:
        """For each place."""
        return self.names.queue_of if isinstance(self.names, Places) else np.arange(len(self))

    @cached_property
    def cells(self) -> Compiled:
        """A stand-in with a queue for each cell; the model itself if it has no classes."""
        return stand_ins.each_cell_alone(self, self.names) if isinstance(self.names, Places) else self

    @cached_property
    def pooled(self) -> Compiled:
        """A stand-in with the same queues and no classes; the model itself if it has none."""
        return stand_ins.classes_pooled(self, self.names) if isinstance(self.names, Places) else self

    def with_totals(self, values: np.ndarray) -> np.ndarray:
        """Values by place, with each queue's set to the sum of its cells' if it has any."""
        return self.names.with_totals(values) if isinstance(self.names, Places) else values

    @cached_property
    def can_abandon(self) -> np.ndarray:
        """Where patience can run out."""
        return (self.patience > 0) & (self.can_wait | self.abandon_in_service)

    @property
    def can_wait(self) -> np.ndarray:
        """Under sharing, with endless servers and with no waiting room, nobody waits."""
        lacks_servers = (self.capacity > self.servers) | self.can_break | self.queues_using("servers=schedule")
        return (self.discipline != "ps") & np.isfinite(self.servers) & lacks_servers

    @property
    def can_break(self) -> np.ndarray:
        return (self.failure > 0) | self.signal_breaks

    @cached_property
    def ranks(self) -> np.ndarray:
        """For each cell, its class's position in its queue's order of priority, from 0; 0 for a whole queue."""
        if not isinstance(self.names, Places):
            return np.zeros(len(self), np.int32)
        orders, classes = self.priority[: self.queues.size].tolist(), self.names.classes
        ranks = {order: np.argsort([classes.index(name) for name in order or classes.all]) for order in set(orders)}
        return np.concatenate([np.zeros(len(orders)), *(ranks[order] for order in orders)]).astype(np.int32)

    @property
    def p_exit(self) -> np.ndarray:
        """The probability that a served customer leaves the network."""
        return self.leftovers["p_exit"]

    @property
    def p_kill(self) -> np.ndarray | None:
        """The probability that a signal destroys rather than triggers; None if there are no triggers."""
        return self.leftovers.get("p_kill")

    @cached_property
    def transitions(self) -> Transitions:
        return Transitions(self)

    @cached_property
    def features(self) -> frozenset[str]:
        """Each keyword in use; "keyword=word" for a choice of words, and "keyword=law" too where there is a law."""
        found = [feature for field in FIELDS.values() for feature in field.features(self)]
        return frozenset([*found, "classes"] if self.classes else found)

    def queues_using(self, feature: str) -> np.ndarray:
        """Tell which places use a feature. A link is used by its source.

        Parameters
        ----------
        feature : str
            A keyword, or an entry of `features` such as "discipline=ps".

        Returns
        -------
        ndarray of bool
            It has an entry for each place.
        """
        if feature == "classes":
            return np.full(len(self), bool(self.classes))
        key, _, variant = feature.partition("=")
        if key not in FIELDS:
            raise ModelError(f"There is no feature {feature!r}. {suggest(key, FIELDS)}")
        return FIELDS[key].queues_using(self, variant)

    def describe(self, feature: str) -> str:
        """A feature in use and the first queue that uses it, for a message."""
        if feature == "classes":
            return f"the classes {quote(self.classes)}"
        key, _, variant = feature.partition("=")
        return FIELDS[key].describe(self, variant, int(self.queues_using(feature).argmax()))

    @cached_property
    def remarks(self) -> list[str]:
        """Sentences to show under any result: where the model may not say what was meant."""
        return remarks.idle_options(self) + (self.rounded.remarks(self.names) if self.rounded else [])

    def arguments(self, *, as_typed: bool = True) -> dict[str, Argument]:
        """The basic keywords, and those others that are in use. `as_typed` leaves rounded rows as they were given."""
        found = {key: value for key, field in FIELDS.items() if (value := field.argument(self)) is not None}
        if self.unserved is not None:
            found["service"] = np.where(self.unserved, None, np.asarray(found["service"], object))  # type: ignore[call-overload]
        return {**found, **self.rounded.typed} if self.rounded and as_typed else found


for _field in FIELDS.values():
    if isinstance(_field, Option):
        _values = cached_property(_field.values)
        _values.__set_name__(Compiled, _field.name)
        setattr(Compiled, _field.name, _values)


def compile_network(given: Mapping[str, Given], names: Names) -> Compiled:
    """Check each keyword, which is given by place, and then how they go together."""
    draft, unserved = Draft(names), None
    if isinstance(names, Places) and any(missing := [entry is None for entry in given["service"]]):
        given = {**given, "service": [0.0 if entry is None else entry for entry in given["service"]]}
        unserved = np.array(missing)
    for key, each in FIELDS.items():
        try:
            each.read(given.get(key, each.default if each.basic else None), draft)
        except ModelError:
            if not isinstance(each, Scheduled) and holds_a_schedule(given.get(key)):
                takers = ", ".join(name for name, other in FIELDS.items() if isinstance(other, Scheduled))
                raise ModelError(f"{key} is given a schedule, which only {takers} take. Give {each.takes}.") from None
            raise

    groups: rounding.Groups = {}
    for key, links in draft.links.items():
        routing = FIELDS[key]
        assert isinstance(routing, Routing)
        groups.setdefault(routing.leftover, {})[key] = links
    laws = {key: MappingProxyType(by_queue) for key, by_queue in draft.laws.items()}

    def with_rows(rows: rounding.Rows) -> Compiled:
        return Compiled(
            names,
            rates=MappingProxyType(draft.rates),
            laws=MappingProxyType(laws),
            links=MappingProxyType(rows.links),
            options=MappingProxyType(draft.options),
            leftovers=MappingProxyType(rows.leftovers),
            rounded=rows.rounded,
            schedules=MappingProxyType(draft.schedules),
            unserved=unserved,
        )

    model = with_rows(rounding.settle(groups, names, lambda rows: with_rows(rows).transitions))
    for check in MIX_CHECKS:
        check(model)
    return model
