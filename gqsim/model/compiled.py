"""`Compiled`: a checked network as flat, read-only arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.model import remarks, rounding, timings
from gqsim.model.fields import FIELDS
from gqsim.model.forms import Argument, Draft, Option, Routing
from gqsim.model.law_interface import Law
from gqsim.model.links import Links
from gqsim.model.names import Names
from gqsim.model.transitions import Transitions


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


@dataclass(frozen=True, eq=False, repr=False)
class Compiled(PerQueue):
    """What the solver, the simulation and the plots read of a network: `net.compiled`.

    Each keyword but the matrices is also an attribute, with an entry for each queue.

    Examples
    --------
    >>> from gqsim import Network
    >>> model = Network(arrival=[1, 0], service=2, servers=[1, 3], discipline="ps").compiled
    >>> sorted(model.features)
    ['arrival', 'discipline=ps', 'servers', 'service']
    >>> model.queues_using("servers")
    array([False,  True])
    """

    names: Names
    rates: Mapping[str, np.ndarray]
    """By keyword. Where there is a law, one over its typical duration."""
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

    def __post_init__(self) -> None:
        vars(self).update(self.rates)

    def __len__(self) -> int:
        return self.names.size

    def __repr__(self) -> str:
        return f"Compiled(queues={len(self)}, features={sorted(self.features)})"

    def __reduce__(self) -> tuple[object, ...]:
        return compile_network, (self.arguments(), self.names)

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
        return frozenset([feature for field in FIELDS.values() for feature in field.features(self)])

    def queues_using(self, feature: str) -> np.ndarray:
        """Whether each queue uses a feature, or a keyword. A link is used by its source."""
        key, _, variant = feature.partition("=")
        if key not in FIELDS:
            raise ModelError(f"There is no feature {feature!r}. {suggest(key, FIELDS)}")
        return FIELDS[key].queues_using(self, variant)

    def describe(self, feature: str) -> str:
        """A feature in use and the first queue that uses it, for a message."""
        key, _, variant = feature.partition("=")
        return FIELDS[key].describe(self, variant, int(self.queues_using(feature).argmax()))

    @cached_property
    def remarks(self) -> list[str]:
        """Sentences to show under any result: where the model may not say what was meant."""
        return remarks.idle_options(self) + (self.rounded.remarks(self.names) if self.rounded else [])

    def arguments(self, *, as_typed: bool = True) -> dict[str, Argument]:
        """The basic keywords, and those others that are in use. `as_typed` leaves rounded rows as they were given."""
        found = {key: value for key, field in FIELDS.items() if (value := field.argument(self)) is not None}
        return {**found, **self.rounded.typed} if self.rounded and as_typed else found


for _field in FIELDS.values():
    if isinstance(_field, Option):
        _values = cached_property(_field.values)
        _values.__set_name__(Compiled, _field.name)
        setattr(Compiled, _field.name, _values)


def compile_network(given: Mapping[str, object], names: Names) -> Compiled:
    """Check each keyword, and then how they go together."""
    draft = Draft(names)
    for key, field in FIELDS.items():
        field.read(given.get(key, field.default), draft)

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
        )

    model = with_rows(rounding.settle(groups, names, lambda rows: with_rows(rows).transitions))
    for check in MIX_CHECKS:
        check(model)
    return model


def _check_victims(model: Compiled) -> None:
    if "victim" not in model.options or "protect_service" not in model.options:
        return
    clash = (model.victim == "in_service") & model.protect_service
    if clash.any():
        raise model.names.error(
            clash.argmax(), 'victim is "in_service", but protect_service makes those immune. Change one of the two.'
        )


def require_room(model: Compiled, key: str, lengths: np.ndarray) -> None:
    """Refuse queue lengths, given as the argument `key`, that do not fit."""
    overfull = lengths > model.capacity
    if overfull.any():
        i = overfull.argmax()
        raise model.names.error(i, f"{key} is {lengths[i]}, above its capacity of {model.capacity[i]:.0f}. Give fewer.")


def _check_population(model: Compiled) -> None:
    if "population" in model.options:
        require_room(model, "population", model.population)


def _check_time_passes(model: Compiled) -> None:
    if "service" not in model.laws:
        return
    instant = timings.instant_queues(model.laws["service"])
    if instant and (loop := model.transitions.on_a_loop(instant)).any():
        raise ModelError(
            f"Service takes no time at {model.names.listing(loop)}, and customers can circle there, so the clock "
            "could stop. Give one of them a service time above zero."
        )


MIX_CHECKS: tuple[Callable[[Compiled], None], ...] = (_check_victims, _check_population, _check_time_passes)
"""Each refuses a mix of keywords that has no meaning."""
