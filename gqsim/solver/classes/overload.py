"""Shared queues that grow without bound.

Each class then grows in proportion to its share of the servers, so growth acts as one more rate of leaving a server,
the same for all classes, and just large enough for their busy servers to sum to all there are.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.solver.classes.traffic import falling_root
from gqsim.solver.parts import Parts


def may_saturate(parts: Parts) -> np.ndarray:
    """The shared queues that, if saturated, send on Poisson streams whose rates are known to settle."""
    model, links = parts.model, parts.model.pooled.transitions
    forgets_arrivals = np.isin(model.discipline, ("fcfs", "ps", "random")) & (model.servers < np.inf)
    other_signals = parts.anywhere(parts.hit & parts.fed) & (~parts.takes_evenly | (model.batch != 1))
    other_classes = parts.anywhere(parts.present & (~parts.fed | model.queues_using("service=law")))
    feeds_itself = links.on_a_cycle(np.ones(len(links.source), bool))[parts.places.queue_of]
    return parts.shared & forgets_arrivals & ~other_signals & ~other_classes & ~feeds_itself


def growth_per_server(coming: np.ndarray, leaving: np.ndarray, servers: np.ndarray) -> np.ndarray:
    """From the rates of `coming` and of `leaving` a server, each (queues, classes). Zero at a stable queue."""

    def excess(growth: np.ndarray) -> np.ndarray:
        return (
            np.divide(coming, leaving + growth[:, None], out=np.zeros(coming.shape), where=coming > 0).sum(1) - servers
        )

    tiny = np.full(len(servers), np.finfo(float).tiny)
    return np.where(excess(tiny) > 0, falling_root(excess, tiny, tiny + coming.sum(1) / servers), 0.0)


@dataclass
class EndlessLengths:
    """The `LengthLaw` of a queue at which every class that comes piles up."""

    def probability(self, lengths: dict[int, int]) -> float:
        return 0.0

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        return float(all(pattern.values()))

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        return np.zeros(up_to + 1)
