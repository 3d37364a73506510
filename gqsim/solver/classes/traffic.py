"""The traffic equations with classes.

Each cell has the equation of a queue of its own: its busy servers are λ+ / (μ + λ- / servers). A queue's own place
relays the signals that take any class. They come to it as customers would to endless servers of rate 1, so that
its "load" is their rate, and it passes that on to each of its cells.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gqsim.model import CUSTOMER, SIGNAL, Links, batch_table
from gqsim.solver.equations import Equations, State
from gqsim.solver.family import TRIGGERS, Family
from gqsim.solver.parts import Parts

BISECTIONS = 70
"""Of the logarithm of a rate. So many take any two floating-point numbers to within one rounding."""


def equations_by_class(parts: Parts, service: np.ndarray, further: np.ndarray) -> Equations:
    """`further` is a rate of leaving a server that sends nothing on: see `Batches` and `overload`."""
    model, places = parts.model, parts.places
    n, is_queue = places.queues.size, places.class_of < 0

    def by_kind(links: Links, kind: int) -> list[tuple[int, Links]]:
        relayed = links.target < n
        return [(CUSTOMER, _some(links, relayed)), (kind, _some(links, ~relayed))]

    cells = np.flatnonzero(~is_queue).astype(np.int32)
    weights = [(SIGNAL, Links(len(model), places.queue_of[cells], cells, np.ones(len(cells)), sparse=True))]
    weights += [(CUSTOMER, model.links["p_plus"].times(service))]
    weights += by_kind(model.links["p_minus"].times(service), SIGNAL)
    family = Family(
        servers=np.where(is_queue, np.inf, model.servers),
        moved=np.zeros(len(model)) if model.p_kill is None else 1 - model.p_kill,
        batches=batch_table(np.where(parts.shared, 1, model.batch) if "batch" in model.options else model.batch),
        triggers=[each for key in TRIGGERS if key in model.links for each in by_kind(model.links[key], TRIGGERS[key])],
    )
    return Equations(weights, np.where(is_queue, 1.0, service + further), family)


def _some(links: Links, chosen: np.ndarray) -> Links:
    return Links(links.size, links.source[chosen], links.target[chosen], links.value[chosen], sparse=True)


def relayed(outside: np.ndarray, queues: int) -> np.ndarray:
    """Rates of customers and of signals from outside, with each queue's signals given to its relay."""
    return np.concatenate([outside[::-1, :queues], outside[:, queues:]], axis=1)


class Batches:
    """The shared queues where a signal that takes any class removes a batch.

    A batch's first victim counts in its cell's equation. The others are a further rate of leaving, the same for
    each class, which depends on the queue's whole load.
    """

    def __init__(self, parts: Parts) -> None:
        model, places = parts.model, parts.places
        n = places.queues.size
        chosen = parts.shared & parts.hit & (parts.room > 1) & parts.anywhere(parts.fed) & (model.batch != 1)
        self.queues = np.flatnonzero(chosen[:n])
        self.cells = places.by_class(np.arange(len(model)))[self.queues]
        self.destroys = 1.0 if model.p_kill is None else model.p_kill[self.cells]
        self.batch = model.batch[self.queues]
        rates = np.where(parts.fed & (model.service > 0), model.service, np.inf)[self.cells]
        self.reference = np.nan_to_num(rates.min(1), posinf=0.0)
        """The slowest rate of service, beside which the further rate need have no more digits."""

    def swept(self, state: State, service: np.ndarray) -> np.ndarray:
        """For each of the queues, the further rate that balances the flows into it."""
        ones = np.ones(len(self.queues))
        whole_queues = Equations([], ones, Family(ones, 0 * ones, batch_table(self.batch), []))
        plus, minus = state.inflow[:, self.cells, 0]
        signals, leaving = state.load[self.queues, 0], service[self.cells] + minus

        def implied(swept: np.ndarray) -> np.ndarray:
            busy = np.divide(plus, leaving + swept[:, None], out=np.zeros(plus.shape), where=plus > 0)
            load = np.maximum(busy.sum(1), np.finfo(float).tiny)
            at_most_full = np.minimum(load, 1.0)[:, None]
            batch = whole_queues.removal(State.starting_at(at_most_full, np.zeros(1)))[0] / at_most_full
            return signals * (busy * self.destroys).sum(1) / load * (batch[:, 0] - 1)

        # With the signals' own rate added, which keeps it clear of zero.
        low = np.maximum(signals, np.finfo(float).tiny)
        total = falling_root(lambda total: implied(total - signals) + signals - total, low, low + implied(0 * ones))
        return np.maximum(total - signals, 0)


def falling_root(function: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where each entry of a falling function is zero, between positive bounds."""
    for _ in range(BISECTIONS):
        middle = np.sqrt(low) * np.sqrt(high)
        is_low = function(middle) > 0
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return high
