"""Durations from the laws that are not exponential, counted in ticks, as the kernels draw them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from gqsim import _engine
from gqsim.model import Compiled, Deterministic, Law, Sampler, Trace
from gqsim.simulation.engines.ticks import Ticks, fixed_durations

STREAMS = ("arrival", "negative_arrival")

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


_TIMINGS: WeakKeyDictionary[Compiled, Timing] = WeakKeyDictionary()


def timing_of(model: Compiled) -> Timing:
    if model not in _TIMINGS:
        laws = {id(law): law for by_queue in model.laws.values() for law in by_queue.values()}
        fixed = {key: law for key, law in laws.items() if len(fixed_durations(law))}
        ticks, traces = Ticks.of(fixed.values()), {}
        for key, law in fixed.items():
            if isinstance(law, Trace | Deterministic):
                traces[key] = ticks.count(fixed_durations(law), law)
                copies = min(LONGEST_TILING, MOST_TILED // len(fixed)) // len(traces[key])
                if law.repeat and copies > 1:
                    traces[key] = np.tile(traces[key], copies)
        _TIMINGS[model] = Timing(ticks, traces, frozenset(fixed))
    return _TIMINGS[model]


def end_of_first_trace(model: Compiled) -> float:
    """When the first trace of arrivals, of either sign, runs out; infinite if none does."""
    streams = (law for key in STREAMS for law in model.laws.get(key, {}).values())
    ending = {id(law) for law in streams if isinstance(law, Trace) and not law.repeat}
    if not ending:
        return math.inf
    timing = timing_of(model)
    return min(float(timing.traces[key].sum()) for key in ending) / timing.ticks.per_unit


def sampler_for(model: Compiled, key: str, queue: int, rng: np.random.Generator) -> Sampler:
    """Gives blocks of the durations of one queue's law for `key`, in ticks."""
    law, timing = model.laws[key][queue], timing_of(model)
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
        if key == "service" and not len(block):
            raise model.names.error(queue, "its trace of service times ran out. Give more, or Trace(..., repeat=True).")
        return block

    return read


def durations_of(model: Compiled, rng: np.random.Generator) -> tuple[_engine.Durations, np.ndarray, np.ndarray]:
    """The samplers, with the position among them of each stream's and of each queue's (-1 for exponential service).

    Queues with one law draw from one sampler, unless it is a trace, which each reads from the start.
    """
    samplers: list[Sampler] = []
    shared: dict[Law, int] = {}

    def position(key: str, queue: int) -> int:
        law = model.laws[key][queue]
        found = len(samplers) if isinstance(law, Trace) else shared.setdefault(law, len(samplers))
        if found == len(samplers):
            samplers.append(sampler_for(model, key, queue, rng))
        return found

    streams = [position(key, queue) for key in STREAMS for queue in model.laws.get(key, ())]
    services = np.full(len(model), -1, np.int32)
    for queue in model.laws.get("service", ()):
        services[queue] = position("service", queue)
    ticks = timing_of(model).ticks
    return _engine.Durations(samplers, ticks.per_unit, ticks.longest), np.array(streams, np.int32), services
