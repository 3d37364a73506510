"""The network around the queues: arrivals, routing and signals."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np
import simpy
from simpy.events import EventPriority, ProcessGenerator

from gqsim._engine import FATES, HAPPENINGS, Observer
from gqsim.errors import ModelError
from gqsim.model.network import Network
from gqsim.model.transitions import CUSTOMER, RESET, SIGNAL
from gqsim.simulation.engines.rules import refill_ratios, sampler_for
from gqsim.simulation.engines.twin.queue import Customer, Queue


class Alarm(simpy.Event):
    """A timeout that goes off before others at the same time if its rank is lower."""

    def __init__(self, env: simpy.Environment, delay: float, rank: int) -> None:
        super().__init__(env)
        self._ok, self._value = True, None
        env.schedule(self, EventPriority(1 + rank), delay)


class SimPyKernel:
    """The outside is numbered after the queues."""

    def __init__(self, net: Network, initial: np.ndarray, rng: np.random.Generator, observer: Observer | None) -> None:
        self.net, self.links, self.outside = net, net.compiled.transitions, len(net)
        self.env, self.rng, self.observer = simpy.Environment(), rng, observer
        self.ledger = observer.ledger if observer else None
        self.now, self.numbers, self.refill = 0.0, itertools.count(), refill_ratios(net)
        self.events = self.arrivals = self.exits = self.kills = self.losses = 0
        self.queues = [Queue(self, i) for i in range(len(net))]
        for queue, length in zip(self.queues, initial, strict=True):
            for _ in range(length):
                queue.add(self.newcomer())
        for link in range(self.links.first[self.outside], len(self.links.rate)):
            self.env.process(self.feed(link))

    def durations(self, key: str, i: int) -> Iterator[float]:
        if i in self.net.compiled.laws.get(key, ()):
            sample = sampler_for(self.net, key, i, self.rng)
            while len(block := sample(100)):
                yield from block.tolist()
        else:
            rate = float(getattr(self.net, key)[i])
            while True:
                yield self.rng.exponential(1 / rate) if rate else math.inf

    def wait(self, delay: float, rank: int) -> simpy.Event:
        return Alarm(self.env, delay, rank)

    def newcomer(self, *, from_outside: bool = False) -> Customer:
        counts_end_to_end = from_outside or not self.net.arrival.any()
        return Customer(next(self.numbers), self.env.now if counts_end_to_end else math.nan)

    def feed(self, link: int) -> ProcessGenerator:
        kind, target = self.links.kind[link], int(self.links.target[link])
        for gap in self.durations(("arrival", "negative_arrival", "reset_arrival")[kind], target):
            yield self.wait(gap, rank=self.outside + link)
            self.events += 1
            self.count(link)
            if kind == CUSTOMER:
                self.arrivals += 1
                self.join(self.newcomer(from_outside=True), target, self.outside)
            else:
                (self.signal if kind == SIGNAL else self.reset)(target, self.outside)

    def choose(self, source: int, *, triggered: bool) -> tuple[int, int]:
        """The kind and the target of a link out of `source`, drawn by its rate."""
        own = range(self.links.first[source], self.links.first[source + 1])
        odds = {link: self.links.rate[link] for link in own if self.links.special[link] == triggered}
        if not odds:
            return CUSTOMER, self.outside
        self.count(link := self.draw(odds))
        return self.links.kind[link], int(self.links.target[link])

    def draw(self, odds: Mapping[int, float]) -> int:
        left = self.rng.random() * sum(odds.values())
        for choice, weight in odds.items():
            if (left := left - weight) < 0:
                return choice
        return choice

    def send_on(self, customer: Customer, source: int) -> None:
        kind, target = self.choose(source, triggered=False)
        if kind == CUSTOMER and target != self.outside:
            self.join(customer, target, source)
            return
        self.exits += 1
        self.note_departure(customer, "served")
        if kind in (SIGNAL, RESET):
            (self.signal if kind == SIGNAL else self.reset)(target, source)

    def join(self, customer: Customer, target: int, source: int) -> None:
        queue = self.queues[target]
        if len(queue.present) < queue.capacity:
            queue.add(customer)
            self.see(queue, "arrival", source)
        else:
            self.losses += 1
            self.note_visit(Customer(customer.number, customer.entered, arrived=self.env.now), target, "lost")
            self.see(queue, "loss", source)

    def signal(self, target: int, source: int) -> None:
        while True:
            queue = self.queues[target]
            misses = self.net.signal_hit[target] == "per_server" and self.rng.random() >= queue.busy / queue.servers
            if misses or not queue.exposed():
                self.see(queue, "miss", source)
                return
            kind, onward = self.choose(target, triggered=True)
            if kind == CUSTOMER and onward != self.outside:
                (victim,) = queue.take_victims(1, "moved")
                self.see(queue, "move", source)
                self.join(victim, onward, target)
                return
            batch = 1 if kind == SIGNAL else self.net.batch[target]
            size = self.draw(batch) if isinstance(batch, Mapping) else batch
            for victim in queue.take_victims(min(len(queue.exposed()), 10**18 if size == "all" else size), "killed"):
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

    def see(self, queue: Queue, kind: str, source: int) -> None:
        if self.observer:
            self.observer.see(self.env.now, queue.index, len(queue.present), HAPPENINGS.index(kind), source)

    def note_visit(self, customer: Customer, i: int, fate: str) -> None:
        if self.ledger:
            end, stay = (math.nan, math.inf) if fate == "present" else (self.env.now, self.env.now - customer.arrived)
            times = customer.arrived, customer.started, end, min(customer.served, stay)
            self.ledger.record(customer.number, i, FATES.index(fate), *times)
            if self.ledger.has_sums and fate not in ("lost", "present"):
                self.ledger.stay(i, FATES.index(fate), stay)

    def note_departure(self, customer: Customer, fate: str) -> None:
        if self.ledger and self.ledger.has_sums and not math.isnan(customer.entered):
            self.ledger.stay(self.outside, FATES.index(fate), self.env.now - customer.entered)

    def record_those_present(self) -> None:
        for queue in self.queues:
            for customer in queue.present:
                self.note_visit(customer, queue.index, "present")

    def advance(self, until: float, row: np.ndarray) -> None:
        if until * (fastest := self.net.service.max()) > 1e13:
            raise ModelError(
                f"At time {until:.3g}, SimPy's clock is too coarse for a rate of {fastest:.3g}. "
                'Use engine="event", or a shorter horizon.'
            )
        for _ in range(10_000):
            if self.env.peek() > until:
                row[: 4 * self.outside] += np.ravel([queue.collect(until) for queue in self.queues], order="F")
                self.now = until
                return
            self.env.step()
        self.now = min(self.env.now, np.nextafter(until, 0))

    def advance_through(self, times: np.ndarray, lengths: np.ndarray) -> int:
        self.advance(float(times[0]), np.zeros(4 * self.outside))
        if self.env.peek() <= times[0]:
            return 0
        reached = int(np.searchsorted(times, self.env.peek()))  # nothing changes before the next event
        lengths[:reached] = self.lengths()
        return reached

    def lengths(self) -> np.ndarray:
        return np.array([len(queue.present) for queue in self.queues], np.int64)
