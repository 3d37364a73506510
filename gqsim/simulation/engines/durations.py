"""Durations from the laws that are not exponential, counted in ticks, as the kernels draw them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from gqsim import _engine
from gqsim.model import FIELDS, TIMED_STREAMS, Compiled, Deterministic, Law, Sampler, Schedule, Trace, has_operations
from gqsim.simulation.engines.streams import Generators
from gqsim.simulation.engines.ticks import Ticks, fixed_durations

LONGEST_TILING, MOST_TILED = 2**12, 2**20
"""A short repeating trace is tiled, so that a kernel seldom asks for more: to this length, and to this many in all."""


@dataclass(frozen=True)
class Timing:
    """What is worked out once for a model's laws, and is shared by its queues and its replications."""

    ticks: Ticks
    traces: dict[int, np.ndarray]
    """In ticks, by the `id` of the law. A `Deterministic` is a trace of one duration, repeated."""
    has_ties: frozenset[int]
    """The `id` of each law that has fixed durations."""
    shifts: dict[int, Trace]
    """The lengths of the shifts, by the `id` of each schedule of servers."""


_TIMINGS: WeakKeyDictionary[Compiled, Timing] = WeakKeyDictionary()


def timing_of(model: Compiled) -> Timing:
    if model not in _TIMINGS:
        laws = {id(law): law for by_queue in model.laws.values() for law in by_queue.values()}
        shifts = {id(each): _shifts(each) for each in _distinct(model.schedules.get("servers", {}).values())}
        laws |= {id(trace): trace for trace in shifts.values()}
        fixed = {key: law for key, law in laws.items() if len(fixed_durations(law))}
        ticks, traces = Ticks.of(fixed.values()), {}
        for key, law in fixed.items():
            if isinstance(law, Trace | Deterministic):
                traces[key] = ticks.count(fixed_durations(law), law)
                copies = min(LONGEST_TILING, MOST_TILED // len(fixed)) // len(traces[key])
                if law.repeat and copies > 1:
                    traces[key] = np.tile(traces[key], copies)
        _TIMINGS[model] = Timing(ticks, traces, frozenset(fixed), shifts)
    return _TIMINGS[model]


def _distinct(schedules: Iterable[Schedule]) -> Iterable[Schedule]:
    return {id(schedule): schedule for schedule in schedules}.values()


def _shifts(schedule: Schedule) -> Trace:
    """A last shift that lasts for ever is where the trace runs out."""
    if schedule.period or len(schedule.times) > 1:
        return Trace(schedule.durations[np.isfinite(schedule.durations)], repeat=bool(schedule.period))
    return Trace([1.0], repeat=True)  # the same shift again and again


def end_of_first_trace(model: Compiled) -> float:
    """When the first trace of arrivals, of either sign, runs out; infinite if none does."""
    streams = (law for key in TIMED_STREAMS for law in model.laws.get(key, {}).values())
    ending = {id(law) for law in streams if isinstance(law, Trace) and not law.repeat}
    if not ending:
        return math.inf
    timing = timing_of(model)
    return min(float(timing.traces[key].sum()) for key in ending) / timing.ticks.per_unit


def sampler_for(model: Compiled, key: str, queue: int, rng: np.random.Generator) -> Sampler:
    """Gives blocks of the durations of one queue's law for `key`, in ticks."""
    timing, schedule = timing_of(model), model.schedules.get(key, {}).get(queue)
    if schedule is not None and key in TIMED_STREAMS:
        arrivals = _engine.ScheduledArrivals(schedule.times, schedule.values, schedule.period, timing.ticks.per_unit)
        return lambda count: arrivals.gaps(rng.standard_exponential(count))
    law = model.laws[key][queue] if schedule is None else timing.shifts[id(schedule)]
    if id(law) in timing.traces:
        return _trace_reader(model, key, queue, timing.traces[id(law)], law.repeat)
    sample = law.sampler(rng)

    def checked(count: int) -> np.ndarray:
        block = np.asarray(sample(count), float)
        if not (block >= 0).all():
            wrong = block[~(block >= 0)][0]
            raise model.names.error(queue, f"its {key} law gave {wrong}. Give a law on [0, inf).")
        if id(law) in timing.has_ties:
            return timing.ticks.count(block, law)
        return block if timing.ticks.per_unit == 1 else block * float(timing.ticks.per_unit)

    return checked


def _trace_reader(model: Compiled, key: str, queue: int, trace: np.ndarray, repeat: bool) -> Sampler:
    """Hands out the shared array itself, so a queue costs no memory for it."""
    blocks = itertools.repeat(trace) if repeat else iter([trace])

    def read(count: int) -> np.ndarray:
        block = next(blocks, trace[:0])
        if key in ("service", "patience", "repair") and not len(block):
            raise model.names.error(queue, f"its trace of {key} times ran out. Give more, or Trace(..., repeat=True).")
        return block

    return read


def durations_of(
    model: Compiled, rng: np.random.Generator, generators: Generators | None = None
) -> tuple[_engine.Durations, np.ndarray, dict[str, np.ndarray]]:
    """The samplers, and positions among them: of each stream's, and by keyword of each place's, or -1 if it has none.

    Places with one law draw from one sampler, unless it is a trace or a schedule, which each reads from the start.
    With `generators`, each place has a sampler and random numbers of its own.
    """
    samplers: list[Sampler] = []
    shared: dict[Law, int] = {}

    def timed(key: str) -> list[int]:
        places = sorted([*model.laws.get(key, ()), *model.schedules.get(key, ())])
        return [i for i in places if i < model.queues.size or FIELDS[key].scope == "class"]

    def position(key: str, place: int) -> int:
        law = model.laws.get(key, {}).get(place)
        is_own = generators is not None or isinstance(law, Trace)
        found = len(samplers) if law is None or is_own else shared.setdefault(law, len(samplers))
        if found == len(samplers):
            samplers.append(sampler_for(model, key, place, generators(key, place) if generators else rng))
        return found

    streams = [position(key, place) for key in TIMED_STREAMS for place in timed(key)]
    laws = {}
    for key in ("service", "patience", "failure", "repair", "servers") if has_operations(model) else ("service",):
        laws[key] = np.full(len(model), -1, np.int32)
        for place in timed(key):
            laws[key][place] = position(key, place)
    ticks = timing_of(model).ticks
    return _engine.Durations(samplers, ticks.per_unit, ticks.longest), np.array(streams, np.int32), laws
