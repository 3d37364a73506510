"""How many events a run with no horizon may have. Work is counted, never timed, so a seed fixes where a run ends."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.costs import costs_of
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.precision import imprecision, is_precise
from gqsim.simulation.statistics.summary import Summary

BUDGET, SIMPY_BUDGET = 250_000_000, 2_000_000
"""In events. Any run may have so many."""

MOST_STEPS = 2_000_000_000
"""Uniformized steps that take about as long as `BUDGET` events on a calendar."""

OBSERVED_STEP, QUEUES_IN_CACHE = 3, 10_000
"""A step takes so many times as long if it is observed, and once more as long for every so many queues."""

WORTH_TRYING = 0.1
"""The share of its first budget that a run spends even if the whole would probably not be enough."""

MARGIN = 2
"""An interval may be so many times too wide by chance."""


def default_budget(engine: str) -> int:
    """Of events, for a run with no horizon, before any is added."""
    return SIMPY_BUDGET if engine == "simpy" else BUDGET


@dataclass
class Budget:
    """The default grows where events are cheap and the precision is within reach. One that was given stays as it is."""

    first: int
    is_default: bool = False
    uniformized: Request | None = None
    """The request, if a uniformized kernel runs it."""
    added: int = 0
    most: float = 0
    """What it could grow to, once that is known."""

    @classmethod
    def default(cls, choice: Choice, request: Request) -> Budget:
        return cls(default_budget(choice.engine), True, request if choice.uniformized else None)

    @cached_property
    def step_rate(self) -> float:
        """The work that a unit of time takes, in basic uniformized steps."""
        request = self.uniformized
        assert request is not None
        is_observed = request.flows or request.bins or request.pattern
        factor = (OBSERVED_STEP if is_observed else 1) + len(request.model) / QUEUES_IN_CACHE
        return factor * costs_of(request, None).uniformized

    @property
    def events(self) -> int:
        return self.first + self.added

    def has_tried(self, spent: float) -> bool:
        return spent >= WORTH_TRYING * self.first

    def review(self, summary: Summary, precision: float, events: float, time: float) -> None:
        """After so many `events`, which took so much simulated `time` and gave this summary."""
        if self.uniformized is None or not self.has_tried(events):
            return
        self.most = max(MOST_STEPS * events / (self.step_rate * time), self.first)
        is_within_reach = summary.settled.all() and (imprecision(summary) / precision <= self._reach(events)).all()
        self.added = round((self.most if is_within_reach else max(events, self.first)) - self.first)

    def _reach(self, events: float) -> float:
        """How many times narrower an interval may yet become.

        It narrows as the root of a run's length, and its allowances at most as the length itself.
        """
        longer = max(self.most, self.first) / events
        return max(MARGIN * longer**0.5, longer)

    def is_plainly_short(self, summary: Summary, precision: float, events: float) -> bool:
        """Whether each queue is precise, or has settled so far from that that the whole default would not do."""
        if not (self.is_default and self.has_tried(events) and summary.settled.all()):
            return False
        too_wide = imprecision(summary) / precision
        is_hopeless = np.isfinite(too_wide) & (too_wide > self._reach(events))
        return bool(is_hopeless.any() and (is_hopeless | is_precise(summary, precision)).all())
