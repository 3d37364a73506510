"""One queue with its servers: who is served, and whom a signal takes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import simpy
from simpy.events import ProcessGenerator

from gqsim.simulation.engines.twin.clock import Time

if TYPE_CHECKING:
    from gqsim.simulation.engines.twin.world import SimPyKernel


@dataclass(eq=False)
class Customer:
    number: int
    entered: Time | None
    """When it came to the network; None if its stay does not count from end to end."""
    arrived: Time = math.nan
    started: Time = math.nan
    work: Time = math.nan
    """Drawn when service first starts."""
    served: Time = 0
    waited: Time = 0


class Station:
    def __init__(self, world: SimPyKernel, index: int) -> None:
        model = world.model
        self.world, self.env, self.index = world, world.env, index
        self.servers, self.capacity = float(model.servers[index]), float(model.capacity[index])
        self.discipline, self.victim = model.discipline[index], model.victim[index]
        self.protected = model.protect_service[index]
        self.service_times = self.env.durations("service", index)
        self.present: list[Customer] = []  # in order of arrival
        self.serving: list[Customer] = []
        self.timer: simpy.Process | None = None
        self.since: Time = 0
        self.busy_time = self.length_time = 0.0
        self.services = self.kills = 0

    @property
    def busy(self) -> float:
        return min(len(self.present), self.servers)

    @property
    def pace(self) -> Fraction | float:
        """The share of a server that each customer in service gets."""
        if len(self.serving) <= self.servers:
            return 1
        if self.env.is_exact:
            return Fraction(int(self.servers), len(self.serving))
        return self.servers / len(self.serving)

    def waiting(self) -> list[Customer]:
        return [customer for customer in self.present if customer not in self.serving]

    def exposed(self) -> list[Customer]:
        """Those whom a signal can take."""
        return self.waiting() if self.protected else self.present

    def catch_up(self, time: Time) -> None:
        """Account for the time since the last change."""
        elapsed, self.since = time - self.since, time
        duration = self.env.model_time(elapsed)
        self.busy_time += duration * self.busy / self.servers
        self.length_time += duration * len(self.present)
        work_done = elapsed * self.pace
        for customer in self.serving:
            customer.served += work_done
        for customer in self.waiting():
            customer.waited += elapsed

    def add(self, customer: Customer) -> None:
        self.catch_up(self.env.now)
        customer.arrived, customer.started, customer.served = self.env.now, math.nan, 0
        customer.waited = 0
        self.present.append(customer)
        self.assign_servers()

    def remove(self, customer: Customer, fate: str) -> None:
        self.catch_up(self.env.now)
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
            self.serving.append(self.next_to_serve())
        for customer in self.serving:
            if math.isnan(customer.started):
                customer.started, customer.work = self.env.now, next(self.service_times)
        if self.timer is not None:
            self.timer.interrupt()
            self.timer = None
        if self.serving:
            first = min(self.serving, key=lambda customer: (customer.work - customer.served, customer.number))
            self.timer = self.env.process(self.serve(first))

    def next_to_serve(self) -> Customer:
        if self.discipline == "fcfs":
            return self.waiting()[0]
        if self.discipline == "lcfs":
            return self.waiting()[-1]
        return self.any_of(self.waiting())

    def serve(self, customer: Customer) -> ProcessGenerator:
        work_left = max(customer.work - customer.served, 0)
        delay = work_left if self.pace == 1 else work_left / self.pace  # dividing by 1 would make a float of an int
        try:
            yield self.env.wait(delay, rank=self.index)
        except simpy.Interrupt:
            return
        self.timer = None
        self.world.events += 1
        self.services += 1
        self.remove(customer, "served")
        self.assign_servers()
        self.world.see(self, "service", self.index)
        self.world.send_on(customer, self.index)  # it has left before it, or its signal, arrives anywhere

    def take_victims(self, count: int, fate: str) -> list[Customer]:
        takes_everyone, victims = count == len(self.exposed()), []
        for _ in range(count):
            victims.append(self.exposed()[-1] if takes_everyone else self.next_victim())
            self.remove(victims[-1], fate)
        self.kills += count
        self.assign_servers()
        return victims

    def next_victim(self) -> Customer:
        if self.victim == "newest":
            return self.exposed()[-1]
        if self.victim == "oldest":
            return self.exposed()[0]
        if self.victim == "random":
            return self.any_of(self.exposed())
        if not self.serving:  # a batch has taken all in service, and goes on with those served next
            self.assign_servers()
        return self.any_of(self.serving)

    def any_of(self, customers: list[Customer]) -> Customer:
        return customers[self.world.rng.integers(len(customers))]

    def collect(self, time: Time) -> tuple[float, ...]:
        """The sums since the last collection, in the order of `_engine.SUMS`."""
        self.catch_up(time)
        sums = self.busy_time, self.length_time, self.services, self.kills
        self.busy_time = self.length_time = self.services = self.kills = 0
        return sums
