"""One queue: who is served, and whom a signal takes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import simpy
from simpy.events import ProcessGenerator

if TYPE_CHECKING:
    from gqsim.simulation.engines.twin.world import SimPyKernel


@dataclass(eq=False)
class Customer:
    number: int
    entered: float
    arrived: float = math.nan
    started: float = math.nan
    work: float = math.nan
    """Drawn when service first starts."""
    served: float = 0.0


class Queue:
    def __init__(self, world: SimPyKernel, i: int) -> None:
        net, self.world, self.index = world.net, world, i
        self.servers, self.capacity = float(net.servers[i]), float(net.capacity[i])
        self.discipline, self.victim, self.protected = net.discipline[i], net.victim[i], net.protect_service[i]
        self.service_times = world.durations("service", i)
        self.present: list[Customer] = []  # in order of arrival
        self.serving: list[Customer] = []
        self.timer: simpy.Process | None = None
        self.since = self.busy_time = self.length_time = 0.0
        self.services = self.kills = 0

    @property
    def busy(self) -> float:
        return min(len(self.present), self.servers)

    @property
    def pace(self) -> float:
        """The share of a server that each customer in service gets."""
        return min(1.0, self.servers / max(len(self.serving), 1))

    def waiting(self) -> list[Customer]:
        return [customer for customer in self.present if customer not in self.serving]

    def catch_up(self, time: float) -> None:
        """Account for the time since the last change."""
        elapsed, self.since = time - self.since, time
        self.busy_time += elapsed * self.busy / self.servers
        self.length_time += elapsed * len(self.present)
        for customer in self.serving:
            customer.served += elapsed * self.pace

    def add(self, customer: Customer) -> None:
        self.catch_up(self.world.env.now)
        customer.arrived, customer.started, customer.served = self.world.env.now, math.nan, 0.0
        self.present.append(customer)
        self.assign_servers()

    def remove(self, customer: Customer, fate: str) -> None:
        self.catch_up(self.world.env.now)
        self.present.remove(customer)
        self.serving = [other for other in self.serving if other is not customer]
        self.world.note_visit(customer, self.index, fate)

    def assign_servers(self) -> None:
        """Apply the discipline, and set the timer for the next completion."""
        if self.discipline == "ps":
            self.serving = list(self.present)
        elif self.discipline == "lcfs_preemptive":
            self.serving = self.present[len(self.present) - int(self.busy) :]
        while len(self.serving) < self.busy:
            line = self.waiting()
            place = {"fcfs": 0, "lcfs": -1}.get(self.discipline)
            self.serving.append(line[self.world.rng.integers(len(line)) if place is None else place])
        for customer in self.serving:
            if math.isnan(customer.started):
                customer.started, customer.work = self.world.env.now, next(self.service_times)
        if self.timer is not None:
            self.timer.interrupt()
            self.timer = None
        if self.serving:
            first = min(self.serving, key=lambda c: (c.work - c.served, c.number))
            self.timer = self.world.env.process(self.serve(first))

    def serve(self, customer: Customer) -> ProcessGenerator:
        try:
            yield self.world.wait(max(customer.work - customer.served, 0) / self.pace, rank=self.index)
        except simpy.Interrupt:
            return
        self.timer = None
        self.world.events += 1
        self.services += 1
        self.remove(customer, "served")
        self.assign_servers()
        self.world.see(self, "service", self.index)
        self.world.send_on(customer, self.index)  # it has left before it, or its signal, arrives anywhere

    def exposed(self) -> list[Customer]:
        return self.waiting() if self.protected else self.present

    def take_victims(self, count: int, fate: str) -> list[Customer]:
        everyone, victims = count == len(self.exposed()), []
        for _ in range(count):
            if self.victim == "in_service" and not self.serving and not everyone:
                self.assign_servers()
            choices = self.serving if self.victim == "in_service" and not everyone else self.exposed()
            place = -1 if everyone else {"newest": -1, "oldest": 0}.get(self.victim)
            victims.append(choices[self.world.rng.integers(len(choices)) if place is None else place])
            self.remove(victims[-1], fate)
        self.kills += count
        self.assign_servers()
        return victims

    def collect(self, time: float) -> tuple[float, ...]:
        self.catch_up(time)
        sums = self.busy_time, self.length_time, self.services, self.kills
        self.busy_time = self.length_time = self.services = self.kills = 0
        return sums
