"""The network around the queues: arrivals, routing and signals."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from simpy.events import ProcessGenerator

from gqsim._engine import FATES, HAPPENINGS, Observer
from gqsim.errors import ModelError
from gqsim.model import CUSTOMER, RESET, SIGNAL, Compiled
from gqsim.simulation.engines.twin.clock import Clock
from gqsim.simulation.engines.twin.station import Customer, Station

Outcome = TypeVar("Outcome")

STREAM_OF = {CUSTOMER: "arrival", SIGNAL: "negative_arrival", RESET: "reset_arrival"}

STEPS_A_CALL = 10_000

MOST_MEANS = 1e13
"""Past so many of the shortest mean service time, a float's rounding is a thousandth of that time."""


class SimPyKernel:
    """The outside is numbered after the queues. `refill` is the ratio of each queue's geometric law for a reset."""

    def __init__(
        self,
        model: Compiled,
        refill: np.ndarray,
        initial: np.ndarray,
        rng: np.random.Generator,
        observer: Observer | None,
    ) -> None:
        self.model, self.refill = model, refill
        self.links, self.outside = model.transitions, len(model)
        self.env, self.rng, self.observer = Clock(model, rng), rng, observer
        self.ledger = observer.ledger if observer else None
        self.now, self.numbers = 0.0, itertools.count()
        self.is_open = bool(model.arrival.any())
        self.events = self.arrivals = self.exits = self.kills = self.losses = self.abandons = 0
        self.queues = [Station(self, i) for i in range(len(model))]
        for queue, length in zip(self.queues, initial, strict=True):
            for _ in range(length):
                queue.add(self.newcomer())
        for link in range(self.links.first[self.outside], len(self.links.rate)):
            self.env.process(self.feed(link))

    def newcomer(self, *, from_outside: bool = False) -> Customer:
        counts_end_to_end = from_outside or not self.is_open
        return Customer(next(self.numbers), self.env.now if counts_end_to_end else None)

    def feed(self, link: int) -> ProcessGenerator:
        """One stream from outside."""
        kind, target = self.links.kind[link], int(self.links.target[link])
        for gap in self.env.durations(STREAM_OF[kind], target):
            yield self.env.wait(gap, rank=self.outside + link)
            self.events += 1
            self.count(link)
            if kind == CUSTOMER:
                self.arrivals += 1
                self.join(self.newcomer(from_outside=True), target, self.outside)
            elif kind == SIGNAL:
                self.signal(target, self.outside)
            else:
                self.reset(target, self.outside)

    def choose(self, source: int, *, triggered: bool) -> tuple[int, int]:
        """The kind and the target of a link out of `source`, drawn by its rate."""
        own = range(self.links.first[source], self.links.first[source + 1])
        weights = {link: self.links.rate[link] for link in own if self.links.special[link] == triggered}
        if not weights:
            return CUSTOMER, self.outside
        link = self.draw(weights)
        self.count(link)
        return self.links.kind[link], int(self.links.target[link])

    def draw(self, weights: Mapping[Outcome, float]) -> Outcome:
        left = self.rng.random() * sum(weights.values())
        for outcome, weight in weights.items():
            left -= weight
            if left < 0:
                return outcome
        return outcome  # short by rounding alone

    def send_on(self, customer: Customer, source: int) -> None:
        kind, target = self.choose(source, triggered=False)
        if kind == CUSTOMER and target != self.outside:
            self.join(customer, target, source)
            return
        self.exits += 1
        self.note_departure(customer, "served")
        if kind == SIGNAL:
            self.signal(target, source)
        elif kind == RESET:
            self.reset(target, source)

    def join(self, customer: Customer, target: int, source: int) -> None:
        queue = self.queues[target]
        if len(queue.present) < queue.capacity:
            queue.add(customer)
            self.see(queue, "arrival", source)
        else:
            self.losses += 1
            self.note_visit(Customer(customer.number, customer.entered, arrived=self.env.now), target, "lost")
            self.note_departure(customer, "lost")
            self.see(queue, "loss", source)

    def signal(self, target: int, source: int) -> None:
        """One signal, and the chain of them that it sets off."""
        while True:
            queue = self.queues[target]
            per_server = self.model.signal_hit[target] == "per_server"
            misses = per_server and self.rng.random() >= queue.busy / queue.servers
            if misses or not queue.exposed():
                self.see(queue, "miss", source)
                return
            kind, onward = self.choose(target, triggered=True)
            if kind == CUSTOMER and onward != self.outside:
                (victim,) = queue.take_victims(1, "moved")
                self.see(queue, "move", source)
                self.join(victim, onward, target)
                return
            batch = 1 if kind == SIGNAL else self.model.batch[target]
            size = self.draw(batch) if isinstance(batch, Mapping) else batch
            exposed = len(queue.exposed())
            for victim in queue.take_victims(exposed if size == "all" else min(size, exposed), "killed"):
                self.kills += 1
                self.note_departure(victim, "killed")
            self.see(queue, "kill", source)
            if kind != SIGNAL:
                return
            target, source = onward, target

    def reset(self, target: int, source: int) -> None:
        queue = self.queues[target]
        if not queue.present:
            for _ in range(self.rng.geometric(1 - self.refill[target])):
                self.arrivals += 1
                queue.add(self.newcomer())
            self.see(queue, "reset", source)

    # The rest is bookkeeping, and the contract that every engine keeps.

    def count(self, link: int) -> None:
        if self.observer:
            self.observer.count(link)

    def see(self, queue: Station, kind: str, source: int) -> None:
        if self.observer:
            now = self.env.model_time(self.env.now)
            self.observer.see(now, queue.index, len(queue.present), HAPPENINGS.index(kind), source)

    def note_visit(self, customer: Customer, i: int, fate: str) -> None:
        if self.ledger is None:
            return
        readings = customer.arrived, customer.started, self.env.now, customer.served
        arrived, started, end, served = map(self.env.model_time, readings)
        if fate == "present":
            end = math.nan
        else:
            served = min(served, end - arrived)  # more by rounding alone
        self.ledger.record(customer.number, i, FATES.index(fate), arrived, started, end, served)
        if self.ledger.has_sums and fate not in ("lost", "present"):
            stay = self.env.model_time(self.env.now - customer.arrived)
            self.ledger.visit(i, i, FATES.index(fate), stay, self.env.model_time(customer.waited))

    def note_departure(self, customer: Customer, fate: str) -> None:
        if self.ledger and self.ledger.has_sums and customer.entered is not None:
            self.ledger.journey(-1, FATES.index(fate), self.env.model_time(self.env.now - customer.entered))

    def record_those_present(self) -> None:
        for queue in self.queues:
            for customer in queue.present:
                self.note_visit(customer, queue.index, "present")

    def advance(self, until: float, row: np.ndarray) -> None:
        if self.run_towards(until):
            end = self.env.reading_at(until)
            sums = np.ravel([queue.collect(end) for queue in self.queues], order="F")
            row[: len(sums)] += sums

    def advance_through(self, times: np.ndarray, lengths: np.ndarray, loads: np.ndarray | None = None) -> int:
        if not self.run_towards(float(times[0])):
            return 0
        # Nothing changes before the next event, but a time just short of it may be meant to tie with it.
        reached = max(int(np.searchsorted(times, self.env.model_time(self.env.peek()) * (1 - 1e-12))), 1)
        lengths[:reached] = self.lengths()
        return reached

    def run_towards(self, until: float) -> bool:
        """Make some events happen, and tell whether all up to `until` have."""
        fastest = self.model.service.max()
        if until * fastest > MOST_MEANS:
            raise ModelError(
                f"At time {until:.3g}, SimPy's clock is too coarse for a rate of {fastest:.3g}. "
                'Use engine="event", or a shorter horizon.'
            )
        end = self.env.reading_at(until)
        for _ in range(STEPS_A_CALL):
            if self.env.peek() > end:
                self.now = until
                return True
            self.env.step()
        self.now = min(self.env.model_time(self.env.now), math.nextafter(until, 0))
        return False

    def lengths(self) -> np.ndarray:
        return np.array([len(queue.present) for queue in self.queues], np.int64)
