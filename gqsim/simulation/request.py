"""A checked request for a simulation, and the layout of the sums that it makes an engine keep."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from gqsim import _engine
from gqsim.measures import MEASURES
from gqsim.model import (
    Compiled,
    Network,
    has_operations,
    kernel_rules,
)
from gqsim.simulation.statistics.averages import Averages
from gqsim.simulation.statistics.deadlock_risk import queues_at_risk
from gqsim.simulation.statistics.outlook import Outlook
from gqsim.simulation.timetable import Timetable
from gqsim.solver import refill_ratios

KERNEL_SUMS = _engine.SUMS
FAILURE_SUMS = ("misses", "losses")
"""The sums that are kept for each place, by every kernel and by the observer, in the order of a row."""
EXTRA_SUMS = _engine.EXTRA_SUMS
"""They follow the kernel's own in a model that `has_operations`."""

LENGTH, WAITING, DEPARTURES, LOSSES, ABANDONS = range(5)
"""The rows of `Request.little_sums`. They end with the last that the run keeps a sum for."""

MOMENTS = _engine.MOMENTS
DOUBLINGS = 40
"""The span of a histogram of sojourns."""
WAIT_MARKS = np.append(0, 4.0 ** np.arange(4, 15))
"""The waits, as multiples of a histogram's start, at which a run measures the error of the share who waited longer.
They reach from 1/256 of a service time to 4,096 of them, and their number is a multiple of `MOMENTS`."""


@dataclass(frozen=True)
class Request:
    """What to simulate and what to measure, with every value checked."""

    net: Network
    initial: np.ndarray
    """By place."""
    flows: bool = False
    bins: int = 0
    """Lengths told apart in each queue's histogram, the last being "or more"; 0 for no histogram."""
    pattern: tuple[int, ...] = ()
    trace: bool = False
    sojourn: bool = False
    records: bool = False
    timetable: Timetable = field(default_factory=Timetable)

    def __reduce__(self) -> tuple[object, ...]:
        return Request, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def model(self) -> Compiled:
        return self.net.compiled

    @property
    def whole(self) -> Request:
        """The request that the kernel ran: this one, unless it is a `View` of that."""
        return self

    @property
    def window(self) -> float:
        """The length of one; 0 for no windows."""
        return self.timetable.window

    @cached_property
    def outlook(self) -> Outlook:
        return Outlook(self.model, self.initial)

    @cached_property
    def queues_at_risk(self) -> np.ndarray:
        """Those that can deadlock."""
        return queues_at_risk(self.model, self.initial)

    @cached_property
    def rules(self) -> _engine.Rules:
        return kernel_rules(self.model, refill_ratios(self.net))

    @cached_property
    def sojourn_bits(self) -> int:
        """Each doubling of time has 2**bits bins: 64 in a small network, and fewer to save memory in a large one."""
        return min(max(11 - len(self.model).bit_length(), 1), 6)

    @cached_property
    def shortest_sojourns(self) -> np.ndarray:
        """Where each queue's histogram starts, and then those of whole journeys: at a power of two."""
        drain = self.model.service + self.model.negative_arrival
        if self.model.classes:  # a queue's histogram must suit its quickest class
            np.maximum.at(drain, self.model.queue_of, drain)
        drain = np.where(drain > 0, drain, drain.max() or 1.0)
        return 2.0 ** np.floor(np.log2(np.append(2.0**-16 / drain, [2.0**-20 / drain.min()] * self.journeys)))

    @property
    def journeys(self) -> int:
        """The kinds of journey through the network that are told apart: all, and those that began in each class."""
        return 1 + len(self.model.classes)

    @cached_property
    def on_journeys(self) -> np.ndarray:
        """The places that those journeys can pass through: all, unless a `View` picks those of one class."""
        return np.ones(len(self.model), bool)

    @property
    def flows_by_class(self) -> bool:
        return self.flows and bool(self.model.classes)

    @cached_property
    def kernel_sums(self) -> tuple[str, ...]:
        return KERNEL_SUMS + EXTRA_SUMS if has_operations(self.model) else KERNEL_SUMS

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of each kind of sum, in the order of a row."""
        n, bins = len(self.model), 2 + (DOUBLINGS << self.sojourn_bits)
        fates = 3 if "patience" in self.model.features else 2
        can_fail = self.sojourn and (fates == 3 or bool(self.model.transitions.ever_signalled.any()))
        return {
            "measures": (len(self.kernel_sums), n),
            "flows": (len(self.model.transitions.rate) * self.flows,),
            "flows_between_queues": (self.model.transitions.groups.max(initial=-1) + 1 if self.flows_by_class else 0,),
            "histogram": (n, self.bins),
            "pattern": (2 ** len(self.pattern) if self.pattern else 0,),
            "failures": (len(FAILURE_SUMS), n * (self.sojourn or "capacity" in self.net.compiled.options)),
            "sojourns": ((n + self.journeys) * self.sojourn, fates, MOMENTS + bins),
            "waits": (n * self.sojourn, MOMENTS + 1 + bins),
            "unserved_waits": (n * self.sojourn, (1 + bins) * can_fail),
            "waited": (n * self.sojourn, len(WAIT_MARKS)),
            "turned_away": (self.journeys * self.sojourn,),
            "ended": ((n + self.journeys) * self.sojourn,),
        }

    @cached_property
    def layout(self) -> dict[str, slice]:
        """Where each kind of sum lies in a row."""
        layout, start = {}, 0
        for name, shape in self.shapes.items():
            layout[name] = slice(start, start := start + math.prod(shape))
        return layout

    @cached_property
    def width(self) -> int:
        return self.layout["ended"].stop

    @property
    def columns_in_whole(self) -> np.ndarray:
        """Where each of its sums lies in a row of the `whole` request."""
        return np.arange(self.width)

    @cached_property
    def totals(self) -> dict[str, slice]:
        """Where each of the sums that this run keeps for every place lies in a row."""
        n = len(self.model)
        places: dict[str, slice] = {}
        for part, totals in (("measures", self.kernel_sums), ("failures", FAILURE_SUMS)):
            if self.shapes[part][1]:
                start = self.layout[part].start
                places |= {total: slice(start + k * n, start + (k + 1) * n) for k, total in enumerate(totals)}
        return places

    @cached_property
    def summed_measures(self) -> dict[str, slice]:
        """The measures that this run keeps as sums, and where each lies in a row."""
        return {name: self.totals[measure.total] for name, measure in MEASURES.items() if measure.total in self.totals}

    @cached_property
    def promised_measures(self) -> list[str]:
        """Those of them that must reach the precision."""
        return [name for name in self.summed_measures if MEASURES[name].tabulated]

    def columns_of(self, measure: str) -> slice:
        return self.summed_measures[measure]

    def series(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """A view of each summed measure, in one row or in many; and of those "waiting", if they are counted."""
        found = {name: rows[..., columns] for name, columns in self.summed_measures.items()}
        if "waiting_time" in self.totals:
            found["waiting"] = rows[..., self.totals["waiting_time"]]
        return found

    def series_in(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The same from rows as the kernel fills them, which for a `View` are not laid out as its own."""
        return self.series(rows)

    def own_averages(self, averages: Averages) -> Averages:
        """Of those of the kernel's rows."""
        return averages

    def with_timetable(self, timetable: Timetable) -> Request:
        """This same request if nothing changes, which keeps what it has worked out."""
        return self if timetable == self.timetable else replace(self, timetable=timetable)

    def starting_from(self, initial: np.ndarray) -> Request:
        """A request for the plain measures, from other lengths."""
        return Request(self.net, initial)

    def little_sums(self, rows: np.ndarray) -> np.ndarray:
        """What Little's law and the shares of customers are ratios of, from one row or many: (..., rows, queues)."""
        return self.little_sums_of(self.series(rows))

    def little_sums_of(self, series: dict[str, np.ndarray]) -> np.ndarray:
        length, busy = series["mean_length"], series["load"]
        if "servers" in self.model.options:
            endless = np.isinf(self.model.servers)
            busy = np.where(endless, length, busy * np.where(endless, 0, self.model.servers))
        last = ABANDONS if "abandon_rate" in series else LOSSES if "loss_rate" in series else DEPARTURES
        found = np.empty((*length.shape[:-1], last + 1, length.shape[-1]))
        found[..., LENGTH, :] = length
        found[..., WAITING, :] = series["waiting"] if "waiting" in series else length - busy
        found[..., DEPARTURES, :] = series["throughput"] + series["kill_rate"]
        if last >= LOSSES:
            found[..., LOSSES, :] = series.get("loss_rate", 0.0)
        if last >= ABANDONS:
            found[..., ABANDONS, :] = series["abandon_rate"]
            found[..., DEPARTURES, :] += series["abandon_rate"]
        return found

    def with_totals(self, rows: np.ndarray) -> np.ndarray:
        """Fill in how many visits ended at each queue, and how many journeys in the network, by any fate.

        Also how many waited beyond each of `WAIT_MARKS`; and with classes, the flows between queues.
        """
        if self.flows_by_class:
            for row in rows:
                self.part("flows_between_queues", row)[:] = np.bincount(
                    self.model.transitions.groups, self.part("flows", row)
                )
        if self.sojourn:
            counts = rows[:, self.layout["sojourns"]].reshape(len(rows), *self.shapes["sojourns"])[..., 0]
            ended = rows[:, self.layout["ended"]]
            ended[:] = counts.sum(2)
            ended[:, -self.journeys :] += rows[:, self.layout["turned_away"]]
            bins = rows[:, self.layout["waits"]].reshape(len(rows), *self.shapes["waits"])[..., MOMENTS:]
            beyond = np.add.reduceat(bins, self._bins_of_marks, axis=2)[..., ::-1].cumsum(2)[..., ::-1]
            rows[:, self.layout["waited"]] = beyond.reshape(len(rows), -1)
        return rows

    @cached_property
    def _bins_of_marks(self) -> np.ndarray:
        return np.append(1, 2 + (np.log2(WAIT_MARKS[1:]).astype(int) << self.sojourn_bits))

    @cached_property
    def unbinned(self) -> np.ndarray:
        """All columns but the bins of sojourns and waits, which need no errors of their own."""
        is_kept = np.ones(self.width, bool)
        for name in ("sojourns", "waits"):
            self.part(name, is_kept)[..., MOMENTS:] = False
        self.part("unserved_waits", is_kept)[:] = False
        return np.flatnonzero(is_kept)

    @property
    def slice_width(self) -> int:
        """A slice keeps the `unbinned` columns of a row."""
        return len(self.unbinned) if self.sojourn else self.width

    def part(self, name: str, row: np.ndarray) -> np.ndarray:
        """A view of one kind of sum."""
        return row[self.layout[name]].reshape(self.shapes[name])

    @cached_property
    def ratios(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Pairs of a slice's columns whose quotients are estimated, each (places, rows, 3).

        A row for each fate has its count over that of all fates, and its sum of sojourns and of their squares over
        its count. The further rows have, over the count of all fates, those who waited beyond each of `WAIT_MARKS`
        at a queue, and those who were turned away on a journey.
        """
        if not self.sojourn:
            return None
        start, (places, fates, size) = self.layout["sojourns"].start, self.shapes["sojourns"]
        count = start + size * np.arange(places * fates).reshape(places, fates, 1)
        waited = np.arange(self.layout["waited"].start, self.layout["waited"].stop)
        lost = np.arange(self.layout["turned_away"].start, self.layout["turned_away"].stop).repeat(len(WAIT_MARKS))
        further = np.append(waited, lost).reshape(places, -1, MOMENTS)
        tops = np.concatenate([count + np.arange(MOMENTS), further], axis=1)
        bottoms = self.layout["ended"].start + np.arange(places)[:, None, None] + np.zeros_like(tops)
        bottoms[:, :fates, 1:] = count
        return self.unbinned.searchsorted(tops), self.unbinned.searchsorted(bottoms)
