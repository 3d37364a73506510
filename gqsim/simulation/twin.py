"""The dynamics in plain SimPy: a lesson to read, and an oracle for the compiled engines."""

from __future__ import annotations

from bisect import bisect
from itertools import accumulate

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from gqsim._engine import HAPPENINGS, Observer
from gqsim.errors import ModelError
from gqsim.model.network import Network
from gqsim.model.transitions import CUSTOMER


class Queue:
    """One server, and a count of the customers present."""

    def __init__(self, world: SimPyKernel, index: int, rate: float, length: int) -> None:
        self.world, self.index, self.rate, self.length = world, index, rate, length
        self.since = self.busy_time = self.length_time = 0.0
        self.services = self.kills = 0
        if length:
            self.start_service()

    def start_service(self) -> None:
        self.service = self.world.env.process(self.serve())

    def serve(self) -> ProcessGenerator:
        try:
            yield self.world.wait(self.rate)
        except simpy.Interrupt:
            return
        self.world.events += 1
        self.services += 1
        self.change(-1, "service", self.index)
        if self.length:
            self.start_service()
        self.world.send_from(self.index)  # the customer has left before it, or its signal, arrives anywhere

    def customer(self, source: int) -> None:
        self.change(+1, "arrival", source)
        if self.length == 1:
            self.start_service()

    def signal(self, source: int) -> None:
        if self.length == 0:
            self.change(0, "miss", source)
            return
        self.kills += 1
        self.world.kills += 1
        self.change(-1, "kill", source)
        if self.length == 0:
            self.service.interrupt()

    def change(self, by: int, kind: str, source: int) -> None:
        now = self.world.env.now
        self.settle(now)
        self.length += by
        if self.world.observer:
            self.world.observer.see(now, self.index, self.length, HAPPENINGS.index(kind), source)

    def settle(self, time: float) -> None:
        self.busy_time += (time - self.since) * (self.length > 0)
        self.length_time += (time - self.since) * self.length
        self.since = time

    def collect(self, time: float) -> tuple[float, ...]:
        self.settle(time)
        sums = self.busy_time, self.length_time, self.services, self.kills
        self.busy_time = self.length_time = self.services = self.kills = 0
        return sums


class SimPyKernel:
    """The queues, the outside (numbered after them), and the routing between."""

    def __init__(self, net: Network, initial: np.ndarray, rng: np.random.Generator, observer: Observer | None) -> None:
        self.env, self.rng, self.observer = simpy.Environment(), rng, observer
        self.now = 0.0
        self.events = self.arrivals = self.exits = self.kills = 0
        self.links, self.outside = net._transitions, len(net)
        self.odds = [list(accumulate(rates.tolist())) for rates in np.split(self.links.rate, self.links.first[1:-1])]
        self.queues = [Queue(self, i, float(net.service[i]), int(initial[i])) for i in range(len(net))]
        self.fastest = net.service.max()
        self.env.process(self.feed())

    def wait(self, rate: float) -> simpy.Event:
        """An exponential time, which at rate zero never ends."""
        return self.env.timeout(self.rng.exponential(1 / rate)) if rate else self.env.event()

    def feed(self) -> ProcessGenerator:
        while True:
            yield self.wait(self.links.outside_rate)
            self.events += 1
            self.send_from(self.outside)

    def send_from(self, source: int) -> None:
        odds = self.odds[source]
        link = self.links.first[source] + bisect(odds, self.rng.random() * odds[-1], hi=len(odds) - 1)
        target = self.links.target[link]
        if self.observer:
            self.observer.count(link)
        if target == self.outside:
            self.exits += 1
        elif self.links.kind[link] == CUSTOMER:
            self.arrivals += source == self.outside
            self.queues[target].customer(source)
        else:
            self.exits += source != self.outside
            self.queues[target].signal(source)

    def advance(self, until: float, row: np.ndarray) -> None:
        if until * self.fastest > 1e13:
            raise ModelError(
                f"At time {until:.3g}, SimPy's clock is too coarse for a rate of {self.fastest:.3g}. "
                'Use engine="event", or a shorter horizon.'
            )
        for _ in range(10_000):
            if self.env.peek() > until:
                row += np.ravel([queue.collect(until) for queue in self.queues], order="F")
                self.now = until
                return
            self.env.step()
        self.now = min(self.env.now, np.nextafter(until, 0))

    def lengths(self) -> np.ndarray:
        return np.array([queue.length for queue in self.queues], np.int64)
