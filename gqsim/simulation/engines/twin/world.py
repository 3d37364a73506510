"""The network around the queues: arrivals, routing, overflow and blocking."""

from __future__ import annotations

import itertools
import math

import numpy as np
from simpy.events import ProcessGenerator

from gqsim.model import ABANDON, CUSTOMER, OVERFLOW, RESET, SERVICE, SIGNAL, Compiled
from gqsim.simulation.engines.twin.books import Books
from gqsim.simulation.engines.twin.clock import Clock, Turn
from gqsim.simulation.engines.twin.customer import Customer, Visit
from gqsim.simulation.engines.twin.signals import send_signal
from gqsim.simulation.engines.twin.station import Station

STREAM_OF = {CUSTOMER: "arrival", SIGNAL: "negative_arrival", RESET: "reset_arrival"}


class World:
    """Routes join the model's places, and the outside is numbered after them.

    `refill` is the ratio of each queue's geometric law for a reset.
    """

    def __init__(self, model: Compiled, env: Clock, books: Books, refill: np.ndarray, initial: np.ndarray) -> None:
        self.model, self.env, self.books, self.refill = model, env, books, refill
        self.links, self.outside = model.transitions, len(model)
        self.numbers, self.is_open = itertools.count(), bool(model.arrival.any())
        n, classes = model.queues.size, len(model.classes)
        cells = np.arange(n, len(model)).reshape(n, classes).tolist()
        self.queues = [Station(self, i, cells[i]) for i in range(n)]
        self.queue_at = [self.queues[i] for i in model.queue_of]
        for queue in self.queues:
            for place in cells[queue.index] or [queue.index]:
                for _ in range(initial[place]):
                    queue.add(self.newcomer(place), place)
                    if not classes and not books.has_operations:  # one by one; otherwise all stand in line first
                        queue.assign_servers()
            queue.assign_servers()
        for link in range(self.links.first[self.outside], len(self.links.rate)):
            env.process(self.feed(link))

    def newcomer(self, place: int, *, from_outside: bool = False) -> Customer:
        counts_end_to_end = from_outside or not self.is_open
        return Customer(next(self.numbers), self.env.now if counts_end_to_end else None, place)

    # From outside.

    def feed(self, link: int) -> ProcessGenerator:
        """One stream."""
        env, key, target = self.env, STREAM_OF[self.links.kind[link]], int(self.links.target[link])
        turn, schedule = (Turn.STREAM, link), self.model.schedules.get(key, {}).get(target)
        if schedule is None:
            for gap in env.durations(key, target):
                yield env.wait(gap, turn)
                self.come_in(link)
            return
        for rate, end in env.steps(schedule):  # a Poisson process has no memory, so each step can start afresh
            while (gap := env.exponential(rate)) < end - env.now:
                yield env.wait(gap, turn)
                self.come_in(link)
            yield env.wait(max(end - env.now, 0), turn)

    def come_in(self, link: int) -> None:
        kind, target = self.links.kind[link], int(self.links.target[link])
        self.books.events += 1
        self.books.count_link(link)
        if kind == CUSTOMER:
            for _ in range(int(self.env.size_of(self.model.arrival_batch[target]))):
                self.books.arrivals += 1
                self.join(self.newcomer(target, from_outside=True), target, self.outside)
        elif kind == SIGNAL:
            send_signal(self, target, self.outside)
        else:
            self.reset(target, self.outside)

    def reset(self, target: int, source: int) -> None:
        queue = self.queues[target]
        if not queue.present:
            for _ in range(self.env.rng.geometric(1 - self.refill[target])):
                self.books.arrivals += 1
                queue.add(self.newcomer(target), target)
                queue.assign_servers()
            self.books.see(queue, target, "reset", source)

    # From queue to queue.

    def route(self, source: int, cause: int) -> tuple[int, int]:
        """The kind and the target of a link out of `source`, drawn by its rate."""
        own = range(self.links.first[source], self.links.first[source + 1])
        weights = {link: self.links.rate[link] for link in own if self.links.cause[link] == cause}
        if not weights:
            return CUSTOMER, self.outside
        link = self.env.draw(weights)
        self.books.count_link(link)
        return self.links.kind[link], int(self.links.target[link])

    def join(self, customer: Customer, target: int, source: int) -> None:
        """A customer tries a queue, and then any to which it overflows."""
        while (queue := self.queue_at[target]).is_full:
            self.books.note_visit(Visit(customer, target, self.env.now), "lost")
            self.books.see(queue, target, "loss", source)
            source, (_, target) = target, self.route(target, OVERFLOW)
            if target == self.outside:
                self.books.note_departure(customer, "lost")
                return
        queue.add(customer, target)
        self.books.see(queue, target, "arrival", source)
        queue.assign_servers()

    def send_on(self, queue: Station, visit: Visit) -> None:
        """A service has ended. The customer leaves its queue before it, or its signal, arrives anywhere."""
        self.books.events += 1
        self.books.count(queue, visit.place, "services")
        kind, target = self.route(visit.place, SERVICE)
        onward = self.queue_at[target] if kind == CUSTOMER and target != self.outside else None
        if onward and onward is not queue and onward.is_full and self.model.when_full[target] == "block":
            self.block(queue, visit, target)
            return
        queue.remove(visit, "served")
        self.books.see(queue, visit.place, "service", visit.place)
        if onward is queue:  # it keeps its room from those who are blocked
            queue.assign_servers()
        else:
            self.fill_up(queue)
        if onward:
            self.join(visit.customer, target, visit.place)
            return
        self.books.note_departure(visit.customer, "served")
        if kind == SIGNAL:
            send_signal(self, target, visit.place)
        elif kind == RESET:
            self.reset(target, visit.place)

    def give_up(self, queue: Station, visit: Visit) -> None:
        self.books.events += 1
        self.books.count(queue, visit.place, "abandons")
        queue.remove(visit, "abandoned")
        self.books.see(queue, visit.place, "abandon", visit.place)
        self.fill_up(queue)
        _, target = self.route(visit.place, ABANDON)
        if target == self.outside:
            self.books.note_departure(visit.customer, "abandoned")
        else:
            self.join(visit.customer, target, visit.place)

    # Blocking.

    def block(self, queue: Station, visit: Visit, target: int) -> None:
        queue.hold(visit, target)
        self.queue_at[target].at_the_door.append(visit)
        self.books.see(queue, visit.place, "service", visit.place)
        self.books.see(queue, visit.place, "block", visit.place)
        queue.assign_servers()

    def fill_up(self, emptier: Station) -> None:
        """Someone has left a queue. The blocked move in, which makes room where they were; then servers choose."""
        changed = [emptier]
        for queue in changed:  # which grows meanwhile
            while queue.at_the_door and not queue.is_full:
                visit = queue.at_the_door.pop(0)
                behind = self.queue_at[visit.place]
                behind.remove(visit, "served")
                self.books.see(behind, visit.place, "unblock", visit.place)
                queue.add(visit.customer, visit.bound_for)
                self.books.see(queue, visit.bound_for, "arrival", visit.place)
                changed.append(behind)
        for queue in dict.fromkeys(changed):
            queue.assign_servers()

    def stuck_queues(self, can_leave: np.ndarray) -> np.ndarray:
        """Those whose customers all wait for such queues. `can_leave` tells, by place, who needs no server to leave."""

        def is_at_a_standstill(queue: Station) -> bool:
            servers = queue.on_duty if queue.shift_ends == math.inf else queue.most_servers
            if not queue.blocked or (queue.present and len(queue.blocked) < servers):
                return False
            finishing = queue.serving if queue.discipline != "ps" else []
            return not finishing and not any(can_leave[visit.place] for visit in queue.present)

        stuck = set(filter(is_at_a_standstill, self.queues))
        while freed := {q for q in stuck if any(self.queue_at[visit.bound_for] not in stuck for visit in q.blocked)}:
            stuck -= freed
        return np.array([queue in stuck for queue in self.queues])
