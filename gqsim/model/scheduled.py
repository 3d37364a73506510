"""The forms of the keywords that take a `Schedule`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.forms import Count, Draft, Field, Timing
from gqsim.model.schedule import Schedule, as_schedule, is_schedule
from gqsim.model.values import LARGEST_COUNT, Given, frozen, is_number, per_queue

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled


class Scheduled(Field):
    """Adds the feature "name=schedule" to a form. Where there is a schedule, that form is given `stand_in`."""

    def stand_in(self, schedule: Schedule) -> float:
        """One number for the whole schedule, or a ModelError if it does not suit the keyword."""
        raise NotImplementedError

    def read(self, given: Given, draft: Draft) -> None:
        is_plain = given is None or is_number(given) or (isinstance(given, np.ndarray) and given.dtype != object)
        if is_plain or (self.is_one_value(given) and not is_schedule(given)):
            return super().read(given, draft)
        names = draft.names
        entries = [given] * names.size if is_schedule(given) else per_queue(self.name, given, names, self.default)
        schedules: dict[int, Schedule] = {}
        read: dict[int, tuple[Schedule, float]] = {}  # by identity, so that one that many queues share is read once
        plain = list(entries)
        for i, entry in enumerate(entries):
            if type(entry) in (float, int) or not is_schedule(entry):
                continue
            if id(entry) not in read:
                try:
                    read[id(entry)] = (schedule := as_schedule(entry)), self.stand_in(schedule)
                except ModelError as error:
                    raise names.error(i, f"{self.name}: {error}") from None
            schedule, plain[i] = read[id(entry)]
            if plain[i]:
                schedules[i] = schedule
        if schedules:
            draft.schedules[self.name] = schedules
        return super().read(plain, draft)

    def argument(self, model: Compiled) -> np.ndarray | None:
        others, schedules = super().argument(model), model.schedules.get(self.name)
        assert others is None or isinstance(others, np.ndarray)
        if not schedules:
            return others
        values = np.array(getattr(model, self.name) if others is None else others, object)
        values[list(schedules)] = np.fromiter(schedules.values(), object, len(schedules))
        return values

    def reads_back(self, model: Compiled) -> np.ndarray:
        """Each schedule stands for itself. Given its mean, `replace(arrival=2 * net.arrival)` would flatten it."""
        values, schedules = super().reads_back(model), model.schedules.get(self.name)
        if not schedules:
            return values
        values = values.astype(object)
        values[list(schedules)] = np.fromiter(schedules.values(), object, len(schedules))
        return frozen(values)

    def features(self, model: Compiled) -> Iterable[str]:
        own = [self.name, f"{self.name}=schedule"] if self.name in model.schedules else []
        return [*super().features(model), *own]

    def queues_using(self, model: Compiled, variant: str) -> np.ndarray:
        using = np.zeros(len(model), bool)
        using[list(model.schedules.get(self.name, ()))] = True
        if variant == "schedule":
            return using
        return super().queues_using(model, variant) | (using & (not variant))

    def describe(self, model: Compiled, variant: str, queue: int) -> str:
        if variant != "schedule":
            return super().describe(model, variant, queue)
        return f"the schedule of {self.name} at queue {model.names[queue]!r}"

    def goes_by_queue(self, given: object) -> bool:
        return super().goes_by_queue(given) and not is_schedule(given)

    def plain(self, entry: object) -> object:
        return entry.to_dict() if isinstance(entry, Schedule) else super().plain(entry)


@dataclass(frozen=True, kw_only=True)
class Stream(Scheduled, Timing):
    takes: str = "a rate, a law of durations, or a `Schedule`"
    default: float | None = 0.0

    def stand_in(self, schedule: Schedule) -> float:
        """The mean over a period. One that does not repeat has no mean to speak of, and gives its peak."""
        return schedule.mean if schedule.period else schedule.peak


@dataclass(frozen=True, kw_only=True)
class Servers(Scheduled, Count):
    takes: str = "a whole number from 1, inf, or a `Schedule`"

    def stand_in(self, schedule: Schedule) -> float:
        """The most that are ever on duty."""
        wrong = (schedule.values != np.floor(schedule.values)) | (schedule.values > LARGEST_COUNT)
        if wrong.any():
            raise ModelError(f"The schedule's values include {schedule.values[wrong][0]:g}. Give whole numbers.")
        return max(schedule.peak, 1.0)

    def plain(self, entry: object) -> object:
        if not isinstance(entry, Schedule):
            return super().plain(entry)
        return entry.to_dict() | {"values": entry.values.astype(np.int64).tolist()}
