"""The twin's time and chance. Time is floating point, or exact whole numbers in a model whose events can tie."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import TypeVar

import numpy as np
import simpy
from simpy.events import EventPriority

from gqsim import _engine
from gqsim.model import Compiled, Schedule
from gqsim.simulation.engines.durations import sampler_for, timing_of

Time = float
"""A reading of the clock. An exact one is an `int`, or a `Fraction` where customers have shared a server."""

PARTS_OF_A_TICK = 2**128
"""An exact clock counts these, so that a random duration too is a whole number and keeps all its digits."""

LARGEST_DENOMINATOR = 2**512
"""Sharing a server multiplies denominators for as long as it is busy. Past this, a time is rounded to a whole part."""


MOST_CANCELLED = 1000
"""SimPy keeps an alarm until it is due, so cancelled ones are cleared out after so many."""

Outcome = TypeVar("Outcome")


class Turn(IntEnum):
    """The order of events at one instant."""

    SHIFT = 1
    COMPLETION = 2
    BREAKDOWN = 3
    ABANDONMENT = 4
    STREAM = 5


Rank = tuple[Turn, int]
"""The kind of event, and then the number of its queue or its stream."""


class Alarm(simpy.Event):
    """A timeout that goes off before others at the same time if its rank is lower."""

    def __init__(self, env: simpy.Environment, delay: Time, rank: Rank) -> None:
        super().__init__(env)
        self._ok, self._value, self.is_cancelled = True, None, False
        turn, number = rank
        env.schedule(self, EventPriority(turn << 32 | int(number)), delay)


class Timer:
    """Calls `action` when its time is up, unless it is set again first."""

    def __init__(self, env: Clock, rank: Rank, action: Callable[[], None]) -> None:
        self.env, self.rank, self.action = env, rank, action
        self.alarm: Alarm | None = None

    def set(self, delay: Time) -> None:
        if self.alarm is not None and not self.alarm.processed:
            self.env.cancel(self.alarm)
        self.alarm = self.env.wait(delay, self.rank) if delay < math.inf else None
        if self.alarm is not None:
            self.alarm.callbacks.append(lambda _: self.action())


class Clock(simpy.Environment):
    def __init__(self, model: Compiled, rng: np.random.Generator) -> None:
        super().__init__()
        self.model, self.rng = model, rng
        self.ticks = timing_of(model).ticks
        self.is_exact = self.ticks.longest > 0
        self._per_unit = self.ticks.per_unit * PARTS_OF_A_TICK if self.is_exact else 1
        self._cancelled = 0

    def wait(self, delay: Time, rank: Rank) -> Alarm:
        due = self.now + delay
        if getattr(due, "denominator", 1) > LARGEST_DENOMINATOR:
            delay = math.ceil(due) - self.now
        return Alarm(self, delay, rank)

    def cancel(self, alarm: Alarm) -> None:
        alarm.callbacks.clear()
        alarm.is_cancelled = True
        self._cancelled += 1
        if self._cancelled % MOST_CANCELLED == 0:
            self._queue[:] = [entry for entry in self._queue if not getattr(entry[-1], "is_cancelled", False)]
            heapq.heapify(self._queue)

    def durations(self, key: str, place: int) -> Iterator[Time]:
        """A place's times for a keyword, such as those of service or the gaps in a stream."""
        if place in self.model.laws.get(key, ()):
            sample = sampler_for(self.model, key, place, self.rng)
            while len(block := sample(100)):
                for ticks in block:
                    yield self._from_ticks(float(ticks))
        else:
            rate = float(getattr(self.model, key)[place])
            while True:
                yield self.exponential(rate)

    def exponential(self, rate: float) -> Time:
        return self._from_ticks(self.rng.exponential(self.ticks.per_unit / rate)) if rate else math.inf

    def steps(self, schedule: Schedule) -> Iterator[tuple[float, Time]]:
        """Each value in turn, with the reading at which it ends."""
        values, ends, period = schedule.values.tolist(), schedule.times[1:].tolist(), schedule.period
        if period is None:
            yield from zip(values, [*map(self.reading_at, ends), math.inf], strict=True)
            return
        for periods in itertools.count():
            for value, end in zip(values, [*ends, period], strict=True):
                yield value, self.reading_at(periods * period + end)

    def pick(self, outcomes: Sequence[Outcome]) -> Outcome:
        return outcomes[int(self.rng.integers(len(outcomes)))]

    def draw(self, weights: Mapping[Outcome, float]) -> Outcome:
        left = self.rng.random() * sum(weights.values())
        for outcome, weight in weights.items():
            left -= weight
            if left < 0:
                return outcome
        return outcome  # short by rounding alone

    def size_of(self, batch: int | str | Mapping[int | str, float]) -> float:
        size = self.draw(batch) if isinstance(batch, Mapping) else batch
        return math.inf if size == "all" else int(size)

    def reading_at(self, time: float) -> Time:
        """Of a time that the user gave: three ticks for 0.3, if events fall on tenths."""
        return self._from_ticks(_engine.in_ticks(time, self.ticks.per_unit)) if self.is_exact else time

    def model_time(self, reading: Time) -> float:
        """In the model's own unit."""
        return float(reading / self._per_unit)

    def _from_ticks(self, ticks: float) -> Time:
        if not self.is_exact:
            return ticks
        parts = ticks * PARTS_OF_A_TICK
        return int(parts) if parts < math.inf else parts
