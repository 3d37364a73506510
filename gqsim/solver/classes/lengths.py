"""The `LengthLaw`s that stand between a question about classes and the laws of single queues."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import TypeVar

import numpy as np

from gqsim.model import Network, Places
from gqsim.solver.classes.lattice import OPEN
from gqsim.solver.classes.overload import EndlessLengths
from gqsim.solver.classes.stations import Station, Stations
from gqsim.solver.marginals import IndependentLengths
from gqsim.solver.solution import LengthLaw

Value = TypeVar("Value", int, bool)


@dataclass(eq=False)
class OpenLengths:
    """Independent open queues. `busy` is the mean number of busy servers at each place."""

    busy: np.ndarray
    saturated: np.ndarray
    network: Network
    places: Places

    def _law(self, queue: int, asked: list[int]) -> LengthLaw:
        if self.saturated[queue]:
            return EndlessLengths()
        if asked == [queue]:
            return IndependentLengths(self.busy, self.network)
        cells = np.arange(self.places.first_cell(queue), self.places.first_cell(queue + 1))
        axes = np.full(len(cells), OPEN)
        return Stations([Station(queue, cells, self.busy[cells], axes, self.network.servers[queue])])

    def _split(self, by_place: dict[int, Value]) -> list[tuple[LengthLaw, dict[int, Value]]]:
        by_queue: dict[int, dict[int, Value]] = {}
        for place, value in by_place.items():
            by_queue.setdefault(int(self.places.queue_of[place]), {})[place] = value
        return [(self._law(queue, list(own)), own) for queue, own in by_queue.items()]

    def probability(self, lengths: dict[int, int]) -> float:
        return prod(law.probability(own) for law, own in self._split(lengths))

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        return prod(law.busy_probability(own) for law, own in self._split(pattern))

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        return self._law(int(self.places.queue_of[queue]), [queue]).distribution(queue, up_to)


class SharedCellsOnly:
    """Asks `law` about no cell that is always empty, and about its queue in place of a cell that has one to itself."""

    def __init__(self, law: LengthLaw, places: Places, lasting: np.ndarray) -> None:
        self.law = law
        is_queue = places.class_of < 0
        self.is_empty = ~lasting & ~is_queue
        is_alone = places.by_class(lasting).sum(1)[places.queue_of] == 1
        self.stands_for = np.where(is_alone, places.queue_of, np.arange(places.size))

    def _asked(self, ask: Callable[[dict[int, Value]], float], by_place: dict[int, Value]) -> float:
        asked: dict[int, Value] = {}
        for place, value in by_place.items():
            if self.is_empty[place]:
                if value:
                    return 0.0
            elif asked.setdefault(int(self.stands_for[place]), value) != value:
                return 0.0
        return ask(asked)

    def probability(self, lengths: dict[int, int]) -> float:
        return self._asked(self.law.probability, lengths)

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        return self._asked(self.law.busy_probability, pattern)

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        if self.is_empty[queue]:
            return np.append(1.0, np.zeros(up_to))
        return self.law.distribution(int(self.stands_for[queue]), up_to)
