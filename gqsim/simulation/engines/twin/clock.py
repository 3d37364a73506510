"""The twin's time: floating point, or exact fractions in a model whose events can tie."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import simpy
from simpy.events import EventPriority

from gqsim import _engine
from gqsim.model import Compiled
from gqsim.simulation.engines.durations import sampler_for, timing_of

Time = float
"""Or a `Fraction`, which SimPy and the arithmetic here take as they do a float."""

LARGEST_DENOMINATOR = 2**512
"""Sharing a server multiplies denominators for as long as it is busy. Past this, a time is rounded to a float's."""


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

    def wait(self, delay: Time, rank: int) -> simpy.Event:
        if self.is_exact and getattr(self.now + delay, "denominator", 1) > LARGEST_DENOMINATOR:
            delay = max(self._exactly(float(self.now + delay)) - self.now, 0)
        return Alarm(self, delay, rank)

    def durations(self, key: str, queue: int) -> Iterator[Time]:
        """A queue's service times, or the gaps in one of its streams."""
        if queue in self.model.laws.get(key, ()):
            sample = sampler_for(self.model, key, queue, self.rng)
            while len(block := sample(100)):
                for ticks in block:
                    yield self._exactly(float(ticks)) / self.ticks.per_unit
        else:
            rate = float(getattr(self.model, key)[queue])
            while True:
                yield self._exactly(self.rng.exponential(1 / rate)) if rate else math.inf

    def time_meant_by(self, time: float) -> Time:
        """Three tenths for 0.3, if events fall on tenths."""
        if not self.is_exact:
            return time
        return self._exactly(_engine.in_ticks(time, self.ticks.per_unit)) / self.ticks.per_unit

    def _exactly(self, number: float) -> Time:
        return Fraction(number) if self.is_exact and number < math.inf else number  # type: ignore[return-value]
