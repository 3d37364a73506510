"""The twin behind the contract that every engine keeps."""

from __future__ import annotations

import math

import numpy as np

from gqsim._engine import Observer
from gqsim.errors import ModelError
from gqsim.model import Compiled, can_deadlock, can_leave_unserved
from gqsim.simulation.engines.deadlock import deadlocked_queues
from gqsim.simulation.engines.twin.books import Books
from gqsim.simulation.engines.twin.clock import Clock
from gqsim.simulation.engines.twin.world import World

STEPS_A_CALL = 10_000

MOST_MEANS = 1e13
"""Past so many of the shortest mean service time, a float's rounding is a thousandth of that time."""


class SimPyKernel:
    """`refill` is the ratio of each queue's geometric law for a reset, and `initial` is by place."""

    def __init__(
        self,
        model: Compiled,
        refill: np.ndarray,
        initial: np.ndarray,
        rng: np.random.Generator,
        observer: Observer | None,
    ) -> None:
        self.model, self.env, self.now = model, Clock(model, rng), 0.0
        self.books = Books(model, self.env, observer)
        self.world = World(model, self.env, self.books, refill, initial)
        self.can_deadlock = bool(can_deadlock(model).any())
        self.can_leave = can_leave_unserved(model)
        self.has_knot, self.knot_time = False, math.nan

    events = property(lambda self: self.books.events)
    arrivals = property(lambda self: self.books.arrivals)
    exits = property(lambda self: self.books.departures["served"])
    kills = property(lambda self: self.books.departures["killed"])
    losses = property(lambda self: self.books.departures["lost"])
    abandons = property(lambda self: self.books.departures["abandoned"])

    def advance(self, until: float, row: np.ndarray) -> None:
        if self.run_towards(until):
            for queue in self.world.queues:
                queue.catch_up(self.env.reading_at(until))
            sums = self.books.collect()
            row[: len(sums)] += sums

    def advance_through(self, times: np.ndarray, lengths: np.ndarray, loads: np.ndarray | None = None) -> int:
        if not self.run_towards(float(times[0])):
            return 0
        # Nothing changes before the next event, but a time just short of it may be meant to tie with it.
        reached = max(int(np.searchsorted(times, self.env.model_time(self.env.peek()) * (1 - 1e-12))), 1)
        lengths[:reached] = self.lengths()
        if loads is not None:
            loads[:reached] = [queue.load(place) for place, queue in enumerate(self.world.queue_at)]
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
            if self.can_deadlock and not self.has_knot and self.is_deadlocked():
                self.has_knot, self.knot_time = True, self.env.model_time(self.env.now)
                break
        self.now = min(self.env.model_time(self.env.now), math.nextafter(until, 0))
        return False

    def is_deadlocked(self) -> bool:
        return bool(self.stuck_queues(self.can_leave).any() and deadlocked_queues(self.model, self).any())

    def stuck_queues(self, can_leave: np.ndarray) -> np.ndarray:
        return self.world.stuck_queues(can_leave)

    def lengths(self) -> np.ndarray:
        return np.array([queue.length(place) for place, queue in enumerate(self.world.queue_at)], np.int64)

    def record_those_present(self) -> None:
        for queue in self.world.queues:
            for visit in queue.present + queue.blocked:
                self.books.note_visit(visit, "present")
