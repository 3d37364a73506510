"""One queue with its servers: who is served, who gives up, and when the servers stop."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import TYPE_CHECKING

from simpy.events import ProcessGenerator

from gqsim.model import Schedule
from gqsim.simulation.engines.twin.clock import Time, Timer, Turn
from gqsim.simulation.engines.twin.customer import Customer, Visit

if TYPE_CHECKING:
    from gqsim.simulation.engines.twin.world import World


class Station:
    """Call `catch_up` before any change to it, and `assign_servers` after."""

    def __init__(self, world: World, index: int, cells: list[int]) -> None:
        model, env = world.model, world.env
        self.world, self.env, self.books, self.index = world, env, world.books, index
        self.places = [index, *cells]
        self.capacity, self.discipline = float(model.capacity[index]), model.discipline[index]
        self.most_servers = self.on_duty = float(model.servers[index])
        self.nobody_waits = self.discipline == "ps" or self.most_servers == math.inf
        self.abandon_in_service = model.abandon_in_service[index]
        self.service_times = {place: env.durations("service", place) for place in self.places}
        self.patiences = {place: env.durations("patience", place) for place in self.places if model.can_abandon[place]}
        self.times_up, self.times_down = env.durations("failure", index), env.durations("repair", index)

        self.present: list[Visit] = []  # in order of arrival, less the blocked
        self.blocked: list[Visit] = []  # served here, and keeping a server until there is room elsewhere
        self.at_the_door: list[Visit] = []  # blocked elsewhere until there is room here, the first blocked first
        self.is_down = False
        self.shift_ends: Time = math.inf
        self.since: Time = 0

        self.completion = Timer(env, (Turn.COMPLETION, index), self.complete)
        self.deadline = Timer(env, (Turn.ABANDONMENT, index), self.lose_patience)
        self.breakdown = Timer(env, (Turn.BREAKDOWN, index), self.fail_or_recover)
        self.breakdown.set(next(self.times_up, math.inf))
        if schedule := model.schedules.get("servers", {}).get(index):
            self.on_duty = float(schedule.values[0])
            env.process(self.work_in_shifts(schedule))

    # The state.

    def among(self, visits: list[Visit], place: int) -> list[Visit]:
        """Those of one class; or all, if the place is the queue itself."""
        return visits if place == self.index else [visit for visit in visits if visit.place == place]

    def length(self, place: int) -> int:
        return len(self.among(self.present, place)) + len(self.among(self.blocked, place))

    @property
    def is_full(self) -> bool:
        return self.length(self.index) >= self.capacity

    @property
    def serving(self) -> list[Visit]:
        return [visit for visit in self.present if visit.has_server]

    @property
    def waiting(self) -> list[Visit]:
        return [visit for visit in self.present if not visit.has_server]

    @property
    def unblocked_servers(self) -> float:
        return max(self.on_duty - len(self.blocked), 0)

    @property
    def staff(self) -> float:
        """The servers present: those on duty, and any that have stayed on with a customer."""
        return max(self.on_duty, len(self.blocked) + (0 if self.discipline == "ps" else len(self.serving)))

    @property
    def pace(self) -> Fraction | float:
        """The share of a server that works for each customer in service."""
        if self.is_down:
            return 0
        if self.discipline != "ps" or len(self.present) <= self.unblocked_servers:
            return 1
        if self.env.is_exact:
            return Fraction(int(self.unblocked_servers), len(self.present))
        return self.unblocked_servers / len(self.present)

    def working(self, place: int) -> float:
        """How many servers work for a place."""
        return float(self.pace * len(self.among(self.serving, place)))

    def load(self, place: int) -> float:
        return self.working(place) / self.staff if self.staff else 0.0

    @property
    def impatient(self) -> list[Visit]:
        """Those whose patience is running."""
        running = self.present if self.abandon_in_service else self.waiting
        return [visit for visit in running if visit.patience < math.inf]

    def catch_up(self, time: Time) -> None:
        """Account for the time since the last change."""
        elapsed, self.since = time - self.since, time
        if not elapsed:
            return
        self.books.add_time(self, elapsed)
        work_done = elapsed * self.pace
        for visit in self.present:
            if visit.has_server:
                visit.served += work_done
            else:
                visit.waited += elapsed
        for visit in self.impatient:
            visit.patience -= elapsed

    # Customers come and go.

    def add(self, customer: Customer, place: int) -> None:
        self.catch_up(self.env.now)
        patience = next(self.patiences[place]) if place in self.patiences else math.inf
        self.present.append(Visit(customer, place, self.env.now, patience))

    def remove(self, visit: Visit, fate: str) -> None:
        self.catch_up(self.env.now)
        (self.blocked if visit in self.blocked else self.present).remove(visit)
        self.books.note_visit(visit, fate)

    def hold(self, visit: Visit, bound_for: int) -> None:
        self.catch_up(self.env.now)
        visit.bound_for = bound_for
        self.present.remove(visit)
        self.blocked.append(visit)

    # Service.

    def assign_servers(self) -> None:
        """Apply the discipline, and set the timers for the next completion and the next customer to give up."""
        self.catch_up(self.env.now)
        if self.nobody_waits:
            for visit in self.waiting:
                self.start(visit)
        elif not self.is_down and len(self.serving) + len(self.blocked) <= self.on_duty:
            if self.discipline in ("lcfs_preemptive", "priority_preemptive"):
                for visit in self.serving:
                    visit.has_server = False
            while self.waiting and len(self.serving) < self.unblocked_servers:
                self.start(self.next_to_serve())
        self.completion.set(self.time_to_completion())
        self.deadline.set(max(min((visit.patience for visit in self.impatient), default=math.inf), 0))

    def next_to_serve(self) -> Visit:
        if self.discipline == "fcfs":
            return self.waiting[0]
        if self.discipline in ("lcfs", "lcfs_preemptive"):
            return self.waiting[-1]
        if self.discipline == "random":
            return self.env.pick(self.waiting)
        return min(self.waiting, key=lambda visit: self.world.model.ranks[visit.place])

    def start(self, visit: Visit) -> None:
        """Or resume."""
        visit.has_server = True
        if math.isnan(visit.started):
            visit.started, visit.work = self.env.now, next(self.service_times[visit.place])

    def time_to_completion(self) -> Time:
        work_left, pace = min((visit.work_left for visit in self.serving), default=math.inf), self.pace
        if not work_left and not self.is_down and len(self.blocked) < self.most_servers:
            return 0  # even if the last of the shared servers has just gone off duty
        if not pace:
            return math.inf
        return work_left if pace == 1 else work_left / pace  # dividing by 1 would make a float of an int

    def complete(self) -> None:
        self.catch_up(self.env.now)
        self.world.send_on(self, min(self.serving, key=lambda visit: (visit.work_left, visit.customer.number)))

    def lose_patience(self) -> None:
        self.catch_up(self.env.now)
        self.world.give_up(self, min(self.impatient, key=lambda visit: (visit.patience, visit.customer.number)))

    # The servers stop and start.

    def fail_or_recover(self) -> None:
        self.books.events += 1
        self.set_down(not self.is_down)
        self.assign_servers()

    def set_down(self, is_down: bool) -> None:
        self.catch_up(self.env.now)
        self.is_down = is_down
        self.breakdown.set(next(self.times_down if is_down else self.times_up, math.inf))
        self.books.see(self, self.index, "failure" if is_down else "repair", self.index)

    def work_in_shifts(self, schedule: Schedule) -> ProcessGenerator:
        shifts = self.env.steps(schedule)
        _, self.shift_ends = next(shifts)
        for servers, end in shifts:
            yield self.env.wait(self.shift_ends - self.env.now, (Turn.SHIFT, self.index))
            self.books.events += 1
            self.catch_up(self.env.now)
            self.on_duty, self.shift_ends = servers, end
            self.books.see(self, self.index, "shift", self.index)
            self.assign_servers()
