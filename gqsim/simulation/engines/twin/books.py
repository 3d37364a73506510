"""The bookkeeping: exact counts, the sums for each place, and what the observer and its ledger are told."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

import numpy as np

from gqsim._engine import EXTRA_SUMS, FATES, HAPPENINGS, SUMS, Observer
from gqsim.model import Compiled, Places, has_operations
from gqsim.simulation.engines.twin.clock import Clock, Time
from gqsim.simulation.engines.twin.customer import Customer, Visit

if TYPE_CHECKING:
    from gqsim.simulation.engines.twin.station import Station


class Books:
    def __init__(self, model: Compiled, env: Clock, observer: Observer | None) -> None:
        self.model, self.env, self.observer = model, env, observer
        self.ledger = observer.ledger if observer else None
        self.events = self.arrivals = 0
        self.departures: Counter[str] = Counter()
        """From the network, by fate."""
        self.has_operations = has_operations(model)
        self.sums: defaultdict[tuple[str, int], float] = defaultdict(float)
        """By name and place, since they were last collected."""

    def count(self, queue: Station, place: int, name: str) -> None:
        for each in {queue.index, place}:
            self.sums[name, each] += 1

    def add_time(self, queue: Station, elapsed: Time) -> None:
        """The queue has been as it is for so long."""
        duration, servers = self.env.model_time(elapsed), queue.most_servers
        for place in queue.places:
            self.sums["busy_time", place] += duration * queue.working(place) / servers
            self.sums["length_time", place] += duration * queue.length(place)
            if self.has_operations:
                self.sums["waiting_time", place] += duration * len(queue.among(queue.waiting, place))
                self.sums["blocked_time", place] += duration * len(queue.among(queue.blocked, place)) / servers
                self.sums["down_time", place] += duration * queue.is_down
                self.sums["staff_time", place] += duration * (queue.staff / servers if servers < math.inf else 1)

    def collect(self) -> np.ndarray:
        """The sums, as they lie in a row."""
        names = SUMS + EXTRA_SUMS if self.has_operations else SUMS
        row = np.array([self.sums[name, place] for name in names for place in range(len(self.model))])
        self.sums.clear()
        return row

    def count_link(self, link: int) -> None:
        if self.observer:
            self.observer.count(link)

    def see(self, queue: Station, place: int, kind: str, source: int) -> None:
        """A step of the path: at a cell, if the place is one, and then at its queue."""
        for each in dict.fromkeys([place, queue.index]):
            self.see_at(queue, each, kind, source)

    def see_at(self, queue: Station, place: int, kind: str, source: int) -> None:
        if self.observer:
            now = self.env.model_time(self.env.now)
            self.observer.see(now, place, queue.length(place), HAPPENINGS.index(kind), source)

    def note_visit(self, visit: Visit, fate: str) -> None:
        if self.ledger is None:
            return
        readings = visit.arrived, visit.started, self.env.now, visit.served
        arrived, started, end, served = map(self.env.model_time, readings)
        if fate == "present":
            end = math.nan
        else:
            served = min(served, end - arrived)  # more by rounding alone
        self.ledger.record(visit.customer.number, visit.place, FATES.index(fate), arrived, started, end, served)
        if fate in ("lost", "present"):
            return
        queue = self.model.queue_of[visit.place]
        stay, wait = map(self.env.model_time, (self.env.now - visit.arrived, visit.waited))
        if self.ledger.has_sums:
            self.ledger.visit(queue, visit.place, FATES.index(fate), stay, wait)
        if self.ledger.windows is not None:
            self.ledger.windows.visit(queue, visit.place, FATES.index(fate), arrived, stay, wait)

    def note_departure(self, customer: Customer, fate: str) -> None:
        self.departures[fate] += 1
        if self.ledger and self.ledger.has_sums and customer.entered is not None:
            places = self.model.names
            entered_as = places.class_of[customer.first_place] if isinstance(places, Places) else -1
            self.ledger.journey(entered_as, FATES.index(fate), self.env.model_time(self.env.now - customer.entered))
