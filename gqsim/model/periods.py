"""What a model's schedules have in common: whether they repeat, and after how long they all do at once."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.compiled import Compiled

MOST_CYCLES = 1000
"""Of the longest period, in one that all share. A day and a year fit; 24 and 24.001 are a slip of the pen."""

ROUNDING = 2.0**-49
"""A quotient of two times that is this near a whole number or a simple fraction, as a share of itself, is one."""


def schedule_that_ends(model: Compiled) -> str | None:
    """For a message: the first schedule that does not repeat, if there is one."""
    for key, by_place in model.schedules.items():
        for place, schedule in by_place.items():
            if schedule.period is None:
                return f"the schedule of {key} at queue {model.names[place]!r}"
    return None


def common_period(model: Compiled) -> float | None:
    """The least time after which all its schedules start again together. None if it has none, or one never does."""
    if not model.schedules or schedule_that_ends(model):
        return None
    users = {
        schedule.period or 0.0: (key, place)
        for key, by_place in model.schedules.items()
        for place, schedule in by_place.items()
    }
    longest, cycles = max(users), 1
    for period, (key, place) in users.items():
        ratio = longest / period
        fraction = Fraction(ratio).limit_denominator(MOST_CYCLES)
        cycles = math.lcm(cycles, fraction.denominator)
        if cycles > MOST_CYCLES or abs(fraction - ratio) > ROUNDING * ratio:
            raise model.names.error(
                place,
                f"its schedule of {key} has the period {period:.12g}, and another has {longest:.12g}. The schedules "
                f"do not all start again together within {MOST_CYCLES:,} of those, so a run cannot be measured in "
                "whole periods. Give periods that divide one length of time.",
            )
    return longest * cycles


def whole_times(time: float, step: float) -> tuple[int, bool]:
    """How many whole steps fit in a time, and whether they fill it."""
    if not (steps := time / step) < 2.0**1000:
        raise ModelError(f"A time of {time:g} is too many steps of {step:g} to count. Give a shorter time.")
    fills = abs(steps - round(steps)) <= ROUNDING * steps
    return round(steps) if fills else math.floor(steps), fills


def mean_servers(model: Compiled) -> np.ndarray:
    """On duty at each place in the long run. `model.servers` is the most that ever are."""
    if "servers" not in model.schedules:
        return model.servers
    found = np.array(model.servers, float)
    for place, schedule in model.schedules["servers"].items():
        found[place] = schedule.mean
    return found


def shift_rate(model: Compiled) -> float:
    """Changes of shift per unit of time, in the long run. Each is an event."""
    schedules = (each for place, each in model.schedules.get("servers", {}).items() if place < model.queues.size)
    return sum(len(schedule.times) / schedule.period for schedule in schedules if schedule.period)
