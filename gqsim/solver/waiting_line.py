"""Mean waits at a lone server with classes or batches of arrivals: Pollaczek-Khinchine, and Cobham (1954).

A customer waits for the work that it finds ahead of it, and for that of its own batch. Under priorities that wait is
stretched by the more urgent work that comes meanwhile. A signal ends a service early, as in `one_server`.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.model import PRIORITIES, Compiled, removed_moment
from gqsim.solver.one_server import holding_moments
from gqsim.solver.pieces import Piece
from gqsim.solver.traffic import CRITICAL


def waiting_line(model: Compiled, queue: int, cells: np.ndarray) -> Piece:
    """`cells` are those that have arrivals; without classes, the queue itself."""
    signals = outside_signals(model, queue, cells)
    holding, square, served = np.array([_service(model, *each) for each in zip(cells, signals, strict=True)]).T
    if np.isinf(holding).any():
        raise NoProductFormError(
            f"The formula method does not cover queue {model.names[cells[holding.argmax()]]!r}: "
            "the mean of its service times is infinite."
        )
    everyone = np.full(len(cells), np.inf)
    size, size_square = (removed_moment(model.arrival_batch[cells], everyone, power) for power in (1, 2))
    arrival, batch_mates = model.arrival[cells] * size, (size_square - size) / size
    offered = arrival * holding

    discipline = model.discipline[queue]
    rank = model.ranks[cells] if discipline in PRIORITIES else np.zeros(len(cells))
    is_ahead, is_not_behind = rank < rank[:, None], rank <= rank[:, None]
    urgent, with_own = is_ahead @ offered, is_not_behind @ offered
    saturated, spare = with_own > CRITICAL, np.where(urgent > CRITICAL, 0.0, 1 - urgent)
    own = (rank == rank[:, None]) @ offered
    taken_on = np.where(saturated, np.divide(spare, own, out=np.zeros(len(cells)), where=own > 0).clip(max=1), 1.0)
    begun = arrival * taken_on

    # The mean work left of the service in progress, and of the rest of its batch, for each class that holds it.
    left_in_service = np.multiply(begun, square / 2, out=np.zeros(len(cells)), where=begun > 0)
    left_in_batch = offered * batch_mates * holding / 2
    is_preemptive = discipline == "priority_preemptive"
    found = np.where(is_not_behind | (not is_preemptive), left_in_service, 0.0).sum(1) + is_not_behind @ left_in_batch
    ahead = found / np.where(saturated, 1.0, 1 - with_own) + batch_mates * holding / 2
    if is_preemptive:
        ahead += holding * urgent
    queued = arrival * np.divide(ahead, spare, out=np.full(len(cells), np.inf), where=~saturated)

    busy = begun * holding
    empty = 0.0 if saturated.any() else 1 - busy.sum()
    return Piece(
        cells,
        OnlyEmptiness(queue, model.names[queue], empty, min(busy.sum(), 1.0)),
        busy,
        queued,
        throughput=begun * served,
        kill_rate=busy * signals,
        growth_rate=arrival - begun,
        saturated=saturated,
    )


def outside_signals(model: Compiled, queue: int, cells: np.ndarray) -> np.ndarray:
    """The rate of those that can take each cell's class, aimed or not."""
    return model.negative_arrival[cells] + (model.negative_arrival[queue] if model.classes else 0.0)


def _service(model: Compiled, cell: int, signals: float) -> tuple[float, float, float]:
    """The mean and the mean square of the time for which a customer holds the server, and the share that is served."""
    if law := model.laws.get("service", {}).get(cell):
        return *holding_moments(law, signals), law.laplace(signals)
    rate = model.service[cell] + signals
    return (1 / rate, 2 / rate**2, model.service[cell] / rate) if rate else (np.inf, np.inf, 0.0)


@dataclass(eq=False)
class OnlyEmptiness:
    """The `LengthLaw` of a queue of which no more is known than whether it is empty."""

    queue: int
    name: str
    empty: float
    occupied: float

    def probability(self, lengths: dict[int, int]) -> float:
        if lengths != {self.queue: 0}:
            raise self._refusal()
        return self.empty

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        if list(pattern) != [self.queue]:
            raise self._refusal()
        return self.occupied if pattern[self.queue] else self.empty

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        return np.array([self.probability({queue: up_to})])

    def _refusal(self) -> NoProductFormError:
        return NoProductFormError(
            f"The formula for queue {self.name!r} gives means, and of probabilities only that it is empty. "
            'Use method="chain" if its service is phase-type, or simulate with histogram=True.'
        )
