"""The twin's time: floating point, or exact whole numbers in a model whose events can tie."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import simpy
from simpy.events import EventPriority

from gqsim import _engine
from gqsim.model import Compiled
from gqsim.simulation.engines.durations import sampler_for, timing_of

Time = float
"""A reading of the clock. An exact one is an `int`, or a `Fraction` where customers have shared a server."""

PARTS_OF_A_TICK = 2**128
"""An exact clock counts these, so that a random duration too is a whole number and keeps all its digits."""

LARGEST_DENOMINATOR = 2**512
"""Sharing a server multiplies denominators for as long as it is busy. Past this, a time is rounded to a whole part."""


class Alarm(simpy.Event):
    """A timeout that goes off before others at the same time if its rank is lower."""

    def __init__(self, env: simpy.Environment, delay: Time, rank: int) -> None:
        super().__init__(env)
        self._ok, self._value = True, None
        env.schedule(self, EventPriority(1 + rank), delay)


class Clock(simpy.Environment):
    def __init__(self, model: Compiled, rng: np.random.Generator) -> None:
        super().__init__()
        self.model, self.rng = model, rng
        self.ticks = timing_of(model).ticks
        self.is_exact = self.ticks.longest > 0
        self._per_unit = self.ticks.per_unit * PARTS_OF_A_TICK if self.is_exact else 1

    def wait(self, delay: Time, rank: int) -> simpy.Event:
        due = self.now + delay
        if getattr(due, "denominator", 1) > LARGEST_DENOMINATOR:
            delay = math.ceil(due) - self.now
        return Alarm(self, delay, rank)

    def durations(self, key: str, queue: int) -> Iterator[Time]:
        """A queue's service times, or the gaps in one of its streams."""
        if queue in self.model.laws.get(key, ()):
            sample = sampler_for(self.model, key, queue, self.rng)
            while len(block := sample(100)):
                for ticks in block:
                    yield self._from_ticks(float(ticks))
        else:
            rate = float(getattr(self.model, key)[queue])
            while True:
                yield self._from_ticks(self.rng.exponential(self.ticks.per_unit / rate)) if rate else math.inf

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
