"""`Solution`: an exact steady state, whichever method found it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from gqsim.errors import plural
from gqsim.measures import shown_measures
from gqsim.model import (
    Given,
    Network,
    QueueKey,
    by_position,
    counts,
    goes_by_label,
    is_dict,
    named_flags,
    whole,
)
from gqsim.solver.marginals import IndependentLengths
from gqsim.tables import Columns, Table

METHOD_LABELS = {"product_form": "product form", "formula": "formula", "chain": "Markov chain"}

MOST_CUTS_SHOWN = 6


class LengthLaw(Protocol):
    """The joint law of the lengths, by queue position. What it cannot give, it refuses with `NoProductFormError`."""

    def probability(self, lengths: dict[int, int]) -> float:
        """That these queues have these lengths, whatever the others have."""

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        """That each of these queues holds a customer, or holds none, as the pattern says."""

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        """Of the lengths 0, 1, ..., `up_to`."""


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Table):
    """The exact steady state. Each array has an entry for each queue."""

    network: Network
    method: str
    """What found it: "product_form", "formula" or "chain"."""
    load: np.ndarray
    """ρ, the busy share of the queue's servers; zero if they are infinitely many."""
    mean_length: np.ndarray
    """Customers present, waiting or in service. Infinite at a saturated queue, and under a heavy enough tail."""
    mean_queued: np.ndarray
    """Customers present beyond the number of servers: `mean_length - busy_servers`, without the rounding."""
    busy_servers: np.ndarray
    throughput: np.ndarray
    """Services completed per unit of time."""
    kill_rate: np.ndarray
    """Customers removed by signals, or moved on by them, per unit of time."""
    loss_rate: np.ndarray
    """Customers turned away per unit of time."""
    growth_rate: np.ndarray
    """Customers gained per unit of time; zero at a stable queue."""
    saturated: np.ndarray
    """Whether the queue grows without bound. Its servers are then always busy, and the rest stay exact."""
    positive_rate_in: np.ndarray
    """λ+, the total rate of customers to the queue, those turned away included."""
    signal_rate_in: np.ndarray
    """λ-, the total rate of signals into the queue."""
    residual: float
    """The largest relative gap between the two sides of an equation that the method solved."""
    lengths: LengthLaw
    """What `probability`, `busy_probability` and `length_distribution` read."""
    states: int | None = None
    """How many the Markov chain had. None under the other methods."""
    cut: Mapping[str, int] = field(default_factory=dict)
    """By name, the length at which the Markov chain cut each unbounded queue."""

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if "method" not in state:  # pickled by version 0.1, which had only the open product form
            vars(self).update(
                method="product_form",
                mean_queued=self.mean_length - self.busy_servers,
                loss_rate=np.zeros(len(self.load)),
                lengths=IndependentLengths(self.busy_servers, self.network),
                cut={},
            )

    @property
    def stable(self) -> bool:
        return not self.saturated.any()

    @cached_property
    def mean_response(self) -> np.ndarray:
        """An admitted customer's mean time at the queue, whatever its fate. NaN where none comes."""
        return _ratio(self.mean_length, self._admitted)

    @cached_property
    def mean_wait(self) -> np.ndarray:
        """The part of `mean_response` without a server. Under processor sharing nobody waits."""
        waiting = np.where(self.network.compiled.discipline == "ps", 0.0, self.mean_queued)
        return _ratio(waiting, self._admitted)

    @cached_property
    def prob_lost(self) -> np.ndarray:
        """The share of all who come that is turned away. NaN where none comes."""
        return _ratio(self.loss_rate, self._admitted + self.loss_rate)

    @property
    def _admitted(self) -> np.ndarray:
        """Summed over their fates, since arrivals less losses has few digits left where nearly all are lost."""
        return self.throughput + self.kill_rate + self.growth_rate

    def probability(self, state: Given) -> float:
        """The probability of these lengths: a list with one for each queue, or a dict of some by name."""
        names = self.network.compiled.names
        lengths = counts("state", state, names).tolist()
        chosen = by_position("state", state, names) if is_dict(state) or goes_by_label(state) else range(len(lengths))
        return float(self.lengths.probability({i: int(lengths[i]) for i in chosen}))

    def busy_probability(self, pattern: Given) -> float:
        """The probability that just these queues are busy: a list of true and false, or a dict of some."""
        return float(self.lengths.busy_probability(named_flags("pattern", pattern, self.network.compiled.names)))

    def length_distribution(self, queue: QueueKey, up_to: int = 20) -> np.ndarray:
        """The probabilities that `queue` holds 0, 1, ..., `up_to` customers."""
        up_to = whole("up_to", up_to, 0, 10**8)
        return self.lengths.distribution(self.network.index(queue), up_to)

    def title(self) -> str:
        label = METHOD_LABELS[self.method]
        size = "" if self.states is None else f" of {plural(self.states, 'state')}"
        stability = "stable" if self.stable else "not stable"
        return f"{label[0].upper()}{label[1:]}{size}: {stability}, residual {self.residual:.1g}"

    def columns(self) -> Columns:
        measures = [measure for measure in shown_measures(self.network.compiled.features) if hasattr(self, measure)]
        values = {measure: getattr(self, measure) for measure in measures}
        return {"queue": self.network.names, **values, "saturated": self.saturated}

    @property
    def notes(self) -> list[str]:
        model, notes = self.network.compiled, []
        if not self.stable:
            notes.append(f"Saturated, and growing without bound: {model.names.listing(self.saturated)}.")
        heavy = np.isinf(self.mean_length) & ~self.saturated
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


def _ratio(amount: np.ndarray, rate: np.ndarray) -> np.ndarray:
    return np.divide(amount, rate, out=np.full(len(rate), np.nan), where=rate > 0)
