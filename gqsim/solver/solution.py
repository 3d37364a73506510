"""`Solution`: an exact steady state, whichever method found it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from gqsim.errors import ModelError, plural
from gqsim.model import (
    CellKey,
    Given,
    Network,
    Places,
    QueueKey,
    by_position,
    counts,
    entries_by_place,
    goes_by_label,
    is_dict,
    named_flags,
    whole,
)
from gqsim.solver.marginals import IndependentLengths
from gqsim.solver.means import NO_EVENTS, ByClass, Means, by_queue_and_by_class
from gqsim.tables import Columns

METHOD_LABELS = {"product_form": "product form", "formula": "formula", "chain": "Markov chain"}

MOST_CUTS_SHOWN = 6


class LengthLaw(Protocol):
    """The joint law of the lengths, by place: a queue, or one class at a queue.

    What it cannot give, it refuses with `NoProductFormError`.
    """

    def probability(self, lengths: dict[int, int]) -> float:
        """That these queues have these lengths, whatever the others have."""

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        """That each of these queues holds a customer, or holds none, as the pattern says."""

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        """Of the lengths 0, 1, ..., `up_to`."""


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Means):
    """The exact steady state. Each array has an entry for each queue; `by_class` splits them by class."""

    method: str
    """What found it: "product_form", "formula" or "chain"."""
    residual: float
    """The largest relative gap between the two sides of an equation that the method solved."""
    lengths: LengthLaw
    """What `probability`, `busy_probability` and `length_distribution` read."""
    states: int | None = None
    """How many the Markov chain had. None under the other methods."""
    cut: Mapping[str, int] = field(default_factory=dict)
    """By name, the length at which the Markov chain cut each unbounded queue."""
    _by_class: ByClass | None = None

    @classmethod
    def from_places(
        cls,
        net: Network,
        method: str,
        values: Mapping[str, np.ndarray],
        *,
        residual: float,
        lengths: LengthLaw,
        states: int | None = None,
        cut: Mapping[str, int] | None = None,
    ) -> Solution:
        """From the arrays of `Means`, each with an entry for each of the model's places.

        Those in `NO_EVENTS` are zero if left out. With classes only the cells' entries are read, and are summed for
        each queue, but for two: `downtime` is read at the queue's place, and `signal_rate_in` has there the signals
        that take any class, and at a cell those aimed at it.
        """
        size, places = len(net.compiled), net.compiled.names
        values = {**{name: np.zeros(size, kind) for name, kind in NO_EVENTS.items()}, **values}
        by_class = None
        if isinstance(places, Places):
            values, of_cells = by_queue_and_by_class(values, places)
            by_class = ByClass(net, **of_cells)
        return cls(
            net,
            **values,
            method=method,
            residual=residual,
            lengths=lengths,
            states=states,
            cut=cut or {},
            _by_class=by_class,
        )

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        for name, kind in NO_EVENTS.items():  # earlier versions had fewer measures
            vars(self).setdefault(name, np.zeros(len(self.load), kind))
        if "method" not in state:  # pickled by version 0.1, which had only the open product form
            vars(self).update(
                method="product_form",
                mean_queued=self.mean_length - self.busy_servers,
                lengths=IndependentLengths(self.busy_servers, self.network),
                cut={},
            )

    @property
    def by_class(self) -> ByClass:
        """The same measures, each of shape (queues, classes)."""
        if self._by_class is None:
            raise ModelError("by_class needs a network with classes, and this one has none. Give classes=[...].")
        return self._by_class

    @property
    def stable(self) -> bool:
        return not self.saturated.any()

    def probability(self, state: Given) -> float:
        """The probability of these lengths: a list with one for each queue, or a dict of some by name.

        With classes a key may be a (queue, class) pair, and an array may have the shape (queues, classes).
        """
        names = self.network.compiled.names
        chosen: Iterable[int] = range(names.size)
        if isinstance(names, Places):
            chosen = entries = entries_by_place("state", state, names)
            state = [entries.get(place, 0) for place in range(names.size)]
        elif is_dict(state) or goes_by_label(state):
            chosen = by_position("state", state, names)
        lengths = counts("state", state, names).tolist()
        return float(self.lengths.probability({i: int(lengths[i]) for i in chosen}))

    def busy_probability(self, pattern: Given) -> float:
        """The probability that just these queues are busy: a list of true and false, or a dict of some.

        With classes it takes what `probability` does, and a class is busy at a queue if any of it is present.
        """
        names = self.network.compiled.names
        if isinstance(names, Places):
            entries = entries_by_place("pattern", pattern, names)
            pattern = [entries.get(place) for place in range(names.size)]
        return float(self.lengths.busy_probability(named_flags("pattern", pattern, names)))

    def length_distribution(self, queue: QueueKey | CellKey, up_to: int = 20) -> np.ndarray:
        """The probabilities that a queue, or a (queue, class) pair, holds 0, 1, ..., `up_to` customers."""
        up_to = whole("up_to", up_to, 0, 10**8)
        names = self.network.compiled.names if isinstance(queue, tuple) else self.network.compiled.queues
        return self.lengths.distribution(names.index(queue), up_to)

    def title(self) -> str:
        label = METHOD_LABELS[self.method]
        size = "" if self.states is None else f" of {plural(self.states, 'state')}"
        stability = "stable" if self.stable else "not stable"
        return f"{label[0].upper()}{label[1:]}{size}: {stability}, residual {self.residual:.1g}"

    def columns(self) -> Columns:
        if self._by_class is not None:
            return self._by_class.columns()
        return {"queue": self.network.names, **self._tabulated()}

    def shown_columns(self) -> Columns:
        return self.columns() if self._by_class is None else self._by_class.printed(totals=self)

    @property
    def notes(self) -> list[str]:
        model, notes = self.network.compiled, []
        saturated, heavy = self.saturated, np.isinf(self.mean_length) & ~self.saturated
        if (cells := self._by_class) is not None:
            no_queue = np.zeros(len(self.load), bool)
            saturated = np.append(no_queue, cells.saturated)
            heavy = np.append(no_queue, np.isinf(cells.mean_length) & ~cells.saturated)
        if not self.stable:
            notes.append(f"Saturated, and growing without bound: {model.names.listing(saturated)}.")
        if heavy.any():
            notes.append(
                f"Stable, but of infinite mean length, since service times have no finite variance: "
                f"{model.names.listing(heavy)}."
            )
        if self.cut:
            cuts = [f"{name!r} at {length:,}" for name, length in self.cut.items()]
            more = f" and {len(cuts) - MOST_CUTS_SHOWN:,} more" if len(cuts) > MOST_CUTS_SHOWN else ""
            notes.append(f"Cut where more room changes no measure: {', '.join(cuts[:MOST_CUTS_SHOWN])}{more}.")
        return [*notes, *model.remarks]
