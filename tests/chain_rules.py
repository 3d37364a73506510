"""The rules of an exponential network, one event at a time, for the oracle in `customer_chain`.

They are written from the manual and read only `Network`'s public attributes. Where chance enters, a `Play` asks
`choose`, so that the oracle can go through every outcome.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

ANY = None
"""The class of a signal that is aimed at none."""

TARGETS = {"p_plus": "own", "trigger_plus": "own", "p_abandon": "own", "p_overflow": "own"}
TARGETS |= {"p_minus": ANY, "trigger_minus": ANY}
"""The class that a bare queue means on each kind of route."""


class Rules:
    """A network's keywords as lists by queue, or by queue and class. Without classes there is one."""

    def __init__(self, net, cap):
        self.n, self.classes = len(net), max(len(net.classes), 1)
        by_class = ("arrival", "service", "patience", "population", "arrival_batch")
        by_queue = ("servers", "discipline", "victim", "protect_service", "signal_hit", "batch", "when_full")
        for key in by_class:
            setattr(self, key, np.reshape(getattr(net, key), (self.n, self.classes)).tolist())
        for key in (*by_queue, "capacity", "abandon_in_service", "failure", "repair", "signal_breaks"):
            setattr(self, key, getattr(net, key).tolist())
        self.cap = cap
        aims = [*range(len(net.classes)), ANY]
        self.signals = [dict(zip(aims, row, strict=True)) for row in net.negative_arrival.reshape(self.n, -1).tolist()]
        self.rank = [[(order or net.classes).index(name) for name in net.classes] for order in net.priority]
        self.nobody_waits = [rule == "ps" or c == np.inf for rule, c in zip(net.discipline, net.servers, strict=True)]
        self.routes = {(i, k): [] for i in range(self.n) for k in range(self.classes)}
        for key in TARGETS:
            for source, target, p in _links(net, key):
                self.routes[source].append((p, (key, *target)))


def _links(net, key):
    """Each as ((queue, class), (queue, class), probability), by position."""
    routes = getattr(net, key)
    if not net.classes:
        for i, j in zip(*routes.nonzero(), strict=True):
            yield (i, 0), (j, 0 if TARGETS[key] else ANY), routes[i, j]
        return
    for (queue, name), row in routes.items():
        k = net.classes.index(name)
        for target, p in row.items():
            if isinstance(target, tuple):
                yield (net.index(queue), k), (net.index(target[0]), net.classes.index(target[1])), p
            else:
                yield (net.index(queue), k), (net.index(target), k if TARGETS[key] else ANY), p


@dataclass(eq=False, slots=True)
class Customer:
    kind: int
    has_server: bool = False
    was: int | None = None
    """Its position among the state's customers before this event, if it was there."""


class Play:
    """One event, from a state.

    A state is (each queue's customers in order of arrival, each as (class, has a server); for each queue the line of
    those blocked on it, each as (its queue, its class, the class it will have); whether each queue is down).
    """

    def __init__(self, rules, state, choose):
        self.rules, self.choose = rules, choose
        rooms, lines, down = state
        positions = iter(range(sum(map(len, rooms))))
        self.rooms = [[Customer(*customer, next(positions)) for customer in room] for room in rooms]
        self.lines, self.down = [list(line) for line in lines], list(down)
        self.counted = []  # as (measure or fate, queue, class)
        self.fates = {}  # by the position that the customer had

    def state(self):
        rooms = tuple(tuple((customer.kind, customer.has_server) for customer in room) for room in self.rooms)
        return rooms, tuple(map(tuple, self.lines)), tuple(self.down)

    def blocked_at(self, i):
        return [kind for line in self.lines for queue, kind, _ in line if queue == i]

    def length(self, i):
        return len(self.rooms[i]) + len(self.blocked_at(i))

    def is_full(self, i):
        return self.length(i) >= self.rules.capacity[i]

    def pace(self, i):
        """The share of a server that works for each customer in service."""
        if self.down[i] or not self.rooms[i]:
            return 0
        if self.rules.discipline[i] == "ps":
            return min(1, (self.rules.servers[i] - len(self.blocked_at(i))) / len(self.rooms[i]))
        return 1

    def any_of(self, customers):
        return self.choose([(1 / len(customers), customer) for customer in customers])

    def size_of(self, batch):
        return self.choose([(p, size) for size, p in batch.items()]) if isinstance(batch, Mapping) else batch

    def route(self, i, k, *keys):
        """(keyword, queue, class), all None for whoever takes none of the routes."""
        links = [(p, link) for p, link in self.rules.routes[i, k] if link[0] in keys]
        return self.choose([*links, (1 - sum(p for p, _ in links), (None, None, None))])

    # Servers.

    def next_to_serve(self, i, waiting):
        discipline = self.rules.discipline[i]
        if discipline == "random":
            return self.any_of(waiting)
        if discipline.startswith("priority"):
            return min(waiting, key=lambda customer: self.rules.rank[i][customer.kind])
        return waiting[-1] if discipline.startswith("lcfs") else waiting[0]

    def servers_choose(self, i):
        room = self.rooms[i]
        if self.rules.nobody_waits[i]:
            for customer in room:
                customer.has_server = True
            return
        if self.down[i]:
            return
        if self.rules.discipline[i].endswith("preemptive"):
            for customer in room:
                customer.has_server = False
        waiting = [customer for customer in room if not customer.has_server]
        free = self.rules.servers[i] - len(self.blocked_at(i)) - (len(room) - len(waiting))
        for _ in range(int(min(free, len(waiting)))):
            chosen = self.next_to_serve(i, waiting)
            chosen.has_server = True
            waiting.remove(chosen)

    def settle(self):
        """The blocked move in wherever there is room, and then servers choose."""
        while ready := [j for j, line in enumerate(self.lines) if line and not self.is_full(j)]:
            _, _, kind = self.lines[ready[0]].pop(0)
            self.rooms[ready[0]].append(Customer(kind))
        for i in range(self.rules.n):
            self.servers_choose(i)

    # Customers.

    def join(self, i, k):
        if self.is_full(i):
            self.counted.append(("loss_rate", i, k))
            key, j, kind = self.route(i, k, "p_overflow")
            if key:
                self.join(j, kind)
        elif self.rules.capacity[i] < np.inf or self.length(i) < self.rules.cap:
            self.rooms[i].append(Customer(k))
            self.servers_choose(i)

    def leave(self, i, customer, measure, fate):
        self.rooms[i].remove(customer)
        self.counted += [(measure, i, customer.kind), (fate, i, customer.kind)]
        self.fates[customer.was] = fate

    def arrive(self, i, k):
        for _ in range(self.size_of(self.rules.arrival_batch[i][k])):
            self.join(i, k)

    def finish(self, i, position):
        customer = self.rooms[i][position]
        key, j, k = self.route(i, customer.kind, "p_plus", "p_minus")
        is_blocked = key == "p_plus" and j != i and self.rules.when_full[j] == "block" and self.is_full(j)
        self.leave(i, customer, "throughput", "served")
        if is_blocked:
            self.lines[j].append((i, customer.kind, k))
        elif key == "p_plus" and j == i:  # it keeps its place from those who are blocked
            self.servers_choose(i)
            self.join(i, k)
        else:
            self.settle()
            if key == "p_plus":
                self.join(j, k)
            elif key == "p_minus":
                self.signal(j, k)

    def give_up(self, i, position):
        customer = self.rooms[i][position]
        self.leave(i, customer, "abandon_rate", "abandoned")
        self.settle()
        key, j, k = self.route(i, customer.kind, "p_abandon")
        if key:
            self.join(j, k)

    def fail(self, i):
        self.down[i] = True

    def mend(self, i):
        self.down[i] = False
        self.servers_choose(i)

    # Signals.

    def exposed(self, i, aim, *, is_first):
        customers = [customer for customer in self.rooms[i] if aim in (ANY, customer.kind)]
        if self.rules.protect_service[i]:
            return [customer for customer in customers if not customer.has_server]
        if self.rules.victim[i] == "in_service" and (is_first or aim is not ANY):
            return [customer for customer in customers if customer.has_server]
        return customers

    def victim(self, i, aim, *, is_first):
        rules, exposed = self.rules, self.exposed(i, aim, is_first=is_first)
        if not exposed:
            return None
        if rules.victim[i] == "in_service":
            serving = [customer for customer in exposed if customer.has_server]
            return self.any_of(serving) if serving else self.next_to_serve(i, exposed)
        if rules.victim[i] == "random":
            return self.any_of(exposed)
        return exposed[-1] if rules.victim[i] == "newest" else exposed[0]

    def hits(self, i, aim):
        if self.down[i]:
            return False
        if self.rules.signal_hit[i] == "always":
            return True
        serving = sum(customer.has_server and aim in (ANY, customer.kind) for customer in self.rooms[i])
        chance = serving * self.pace(i) / self.rules.servers[i]
        return self.choose([(chance, True), (1 - chance, False)])

    def signal(self, i, aim):
        if not self.hits(i, aim) or not (first := self.victim(i, aim, is_first=True)):
            return
        key, j, k = self.route(i, first.kind, "trigger_plus", "trigger_minus")
        self.leave(i, first, "kill_rate", "moved" if key == "trigger_plus" else "killed")
        size = 1 if key else self.size_of(self.rules.batch[i])
        others = self.exposed(i, aim, is_first=False)
        takes_all = size == "all" or size > len(others)
        for other in others if takes_all else (self.victim(i, aim, is_first=False) for _ in range(size - 1)):
            self.leave(i, other, "kill_rate", "killed")
        self.down[i] = self.rules.signal_breaks[i]
        self.settle()
        if key == "trigger_plus":
            self.join(j, k)
        elif key == "trigger_minus":
            self.signal(j, k)

    def events(self):
        """What can happen next, each as (rate, method, its arguments)."""
        rules = self.rules
        for i, room in enumerate(self.rooms):
            yield (rules.repair[i], Play.mend, (i,)) if self.down[i] else (rules.failure[i], Play.fail, (i,))
            for k, rate in enumerate(rules.arrival[i]):
                yield rate, Play.arrive, (i, k)
            for aim, rate in rules.signals[i].items():
                yield rate, Play.signal, (i, aim)
            for position, customer in enumerate(room):
                if customer.has_server:
                    yield rules.service[i][customer.kind] * self.pace(i), Play.finish, (i, position)
                if rules.abandon_in_service[i] or not customer.has_server:
                    yield rules.patience[i][customer.kind], Play.give_up, (i, position)
