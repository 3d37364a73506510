"""The joint law of the lengths, by class, of queues in a product form.

Each queue has the length that it would have in an open network, and each customer's class is an independent draw.
Closed parts add the condition that their customers sum to their populations.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.solver.classes.lattice import OPEN, Lattice
from gqsim.solver.convolution import OpenQueue

MOST_BUSY_PAIRS = 10
"""In one question about queues that depend on each other. Each one doubles the work."""


@dataclass(eq=False)
class Station:
    """One queue, as it would be in an open network. The arrays have an entry for each class that comes there."""

    queue: int
    cells: np.ndarray
    traffic: np.ndarray
    """The mean number of servers that it would keep busy, with endless room."""
    axes: np.ndarray
    """Of its closed part in the lattice, or `OPEN`."""
    servers: float
    table: np.ndarray | None = None
    """The law of the length, if the room is finite."""

    @cached_property
    def length(self) -> OpenQueue:
        return OpenQueue.of(self.traffic.sum(), self.servers) if self.table is None else OpenQueue(self.table, 0.0)

    @cached_property
    def share(self) -> np.ndarray:
        return self.traffic / self.traffic.sum()

    def mix(self, lattice: Lattice, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Of a customer who is of one of the classes `among`."""
        size = len(lattice.shape) + 1
        mix = np.bincount(self.axes[among] % size, self.traffic[among], size)
        return mix / (mix.sum() or 1.0)


class Stations:
    """The `LengthLaw` of queues that closed parts tie together, or of one open queue."""

    def __init__(self, stations: list[Station], lattice: Lattice | None = None) -> None:
        self.stations, self.lattice = stations, lattice or Lattice([0])
        self._station_of = {place: each for each in stations for place in [each.queue, *each.cells.tolist()]}

    def sum_of(self, stations: Iterable[Station]) -> np.ndarray:
        """The law of the closed parts' customers at these queues."""
        stations, lattice = list(stations), self.lattice
        endless = [each.traffic.sum() * each.mix(lattice) for each in stations if each.servers == np.inf]
        law = lattice.poisson(sum(endless, np.zeros(len(lattice.shape) + 1))[:OPEN])
        for each in stations:
            if each.servers < np.inf:
                law = lattice.with_queue(law, each.length, each.mix(lattice))[0]
        return law

    @cached_property
    def constant(self) -> float:
        """The probability that the open queues hold just the populations."""
        return float(self.sum_of(self.stations).flat[-1]) if any(self.lattice.population) else 1.0

    def probability(self, lengths: dict[int, int]) -> float:
        return self._probability(self._others(lengths), lengths, occupied=())

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        """A busy queue has its empty state left out. Busy classes go by inclusion and exclusion."""
        busy = [place for place, is_busy in pattern.items() if is_busy]
        queues = [place for place in busy if place == self._station_of[place].queue]
        cells = [place for place in busy if place not in queues]
        if len(cells) > MOST_BUSY_PAIRS:
            raise NoProductFormError(
                f"The product form gives the probability that up to {MOST_BUSY_PAIRS} (queue, class) pairs that "
                f"depend on each other are all busy, not {len(cells)}. Ask about fewer."
            )
        others, total = self._others(pattern), 0.0
        empty = [place for place in pattern if place not in busy]
        mentioned = {self._station_of[place] for place in pattern}
        for count in range(len(cells) + 1):
            for also_empty in combinations(cells, count):
                lengths = dict.fromkeys([*empty, *also_empty], 0)
                total += (-1) ** count * self._probability(others, lengths, queues, mentioned)
        return min(max(total, 0.0), 1.0)

    def distribution(self, place: int, up_to: int) -> np.ndarray:
        station, law, lattice = self._station_of[place], self._others([place]), self.lattice
        counted = (station.cells == place) | (place == station.queue)
        if counted.all():
            return self._of_whole_queue(station, law, up_to)
        rest, lengths = ~counted & (station.axes != OPEN), np.arange(up_to + 1)
        most, marked = self._most_of(station, rest), station.share[counted | rest].sum()
        lattice.check_work(most)
        of_marked = _thinned(station.length, marked, np.arange(up_to + most + 1))
        found, axis = np.zeros(up_to + 1), int(station.axes[counted][0])
        for others in range(most + 1):
            split = _binomial(lengths, lengths + others, station.share[counted][0] / marked)
            found += of_marked[lengths + others] * split * self._making_up(law, axis, up_to)
            law = lattice.one_more(law, station.mix(lattice, rest))
        return np.minimum(found / self.constant, 1.0)

    def _of_whole_queue(self, station: Station, law: np.ndarray, up_to: int) -> np.ndarray:
        found, mix = station.length.probability(np.arange(up_to + 1)), station.mix(self.lattice)
        if not mix[:OPEN].any():
            return found
        reach = up_to if mix[OPEN] else min(up_to, sum(self.lattice.population))
        self.lattice.check_work(reach)
        found[reach + 1 :] = 0
        for length in range(reach + 1):
            found[length] *= law.flat[-1] / self.constant
            law = self.lattice.one_more(law, mix)
        return np.minimum(found, 1.0)

    def _making_up(self, law: np.ndarray, axis: int, up_to: int) -> np.ndarray:
        """That `law` holds the populations but for 0, 1, ..., `up_to` customers on one axis."""
        if axis == OPEN:
            return np.full(up_to + 1, law.flat[-1])
        edge = np.moveaxis(law, axis, -1)[(-1,) * (law.ndim - 1)][::-1][: up_to + 1]
        return np.append(edge, np.zeros(up_to + 1 - len(edge)))

    def _others(self, places: Iterable[int]) -> np.ndarray:
        mentioned = {self._station_of[place] for place in places}
        return self.sum_of(each for each in self.stations if each not in mentioned)

    def _most_of(self, station: Station, closed: np.ndarray) -> int:
        return sum(self.lattice.population[axis] for axis in set(station.axes[closed].tolist()))

    def _probability(
        self, law: np.ndarray, lengths: dict[int, int], occupied: Collection[int], mentioned: Iterable[Station] = ()
    ) -> float:
        """`law` is that of the queues that neither `lengths` nor `mentioned` has."""
        for station in {*mentioned, *(self._station_of[place] for place in lengths)}:
            law = self._with_station(law, station, lengths, station.queue in occupied)
        return min(float(law.flat[-1]) / self.constant, 1.0)

    def _with_station(self, law: np.ndarray, station: Station, lengths: dict[int, int], occupied: bool) -> np.ndarray:
        """Add a queue, with only those of its states that have these lengths."""
        lattice, length = self.lattice, station.length.without_zero() if occupied else station.length
        counted, total = np.isin(station.cells, list(lengths)), lengths.get(station.queue)
        if not counted.any() and total is None and station.servers < np.inf:
            return lattice.with_queue(law, length, station.mix(lattice))[0]

        # Open classes that nobody asked about are summed out. The other customers are the marked ones.
        counts = [lengths[cell] for cell in station.cells[counted].tolist()]
        rest = ~counted & (station.axes != OPEN)
        marked = sum(counts) + np.arange(self._most_of(station, rest) + 1)
        left = station.share[counted | rest].sum()
        share = 1.0 if (counted | rest).all() else left
        if total is None:
            weight = _thinned(length, share, marked)
        else:
            weight = length.probability(np.array(total)) * _binomial(marked, total, share)
        for k, count in zip(np.flatnonzero(counted), counts, strict=True):
            weight = weight * _binomial(count, marked, station.share[k] / left)
            counted[k], marked = False, marked - count
            left = station.share[counted | rest].sum()
            law = lattice.shifted(law, int(station.axes[k]), count)
        head = weight[: np.flatnonzero(weight).max(initial=0) + 1]
        return lattice.with_queue(law, OpenQueue(head, 0.0), station.mix(lattice, rest))[0]


def _binomial(count: np.ndarray | int, trials: np.ndarray | int, chance: float) -> np.ndarray:
    from scipy.stats import binom

    return binom.pmf(count, trials, min(max(chance, 0.0), 1.0))


def _thinned(length: OpenQueue, share: float, counts: np.ndarray) -> np.ndarray:
    """That the queue holds so many marked customers, if each is marked with probability `share`."""
    if share >= 1:
        return length.probability(counts)
    last, found = len(length.head) - 1, np.zeros(len(counts))
    for n in np.flatnonzero(length.head[:last]).tolist():
        found += length.head[n] * _binomial(counts, n, share)
    # The tail is `last` customers and then a geometric number, whose marked ones are geometric too.
    scale = 1 / (1 - length.ratio * (1 - share))
    ratio = length.ratio * share * scale
    first = length.head[last] * scale * _binomial(np.arange(last + 1), last, share)
    for n in np.flatnonzero(first).tolist():
        found += first[n] * ratio ** np.maximum(counts - n, 0) * (counts >= n)
    return found
