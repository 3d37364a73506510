"""Patience, blocking, breakdowns and shifts: what follows from them, and the plain data that the kernel takes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gqsim import _engine
from gqsim.model.compiled import Compiled
from gqsim.model.transitions import CUSTOMER, SIGNAL, on_a_cycle

OPERATIONS = frozenset({"patience", "when_full=block", "failure", "signal_breaks", "servers=schedule"})
"""The features under which a queue's length no longer tells how many of its servers work."""

TIMINGS = ("patience", "failure", "repair")


def has_operations(model: Compiled) -> bool:
    return not OPERATIONS.isdisjoint(model.features)


def blocks(model: Compiled) -> np.ndarray:
    """The places that can hold up a customer who was served elsewhere."""
    return (model.when_full == "block") & np.isfinite(model.capacity)


def can_turn_away(model: Compiled) -> np.ndarray:
    """The places of limited room, but for those that block and to which only served customers come."""
    links = model.transitions
    unserved = (links.kind != SIGNAL) & (links.special | (links.source == len(model)))
    gets_unserved = np.bincount(links.target[unserved], minlength=len(model) + 1)[:-1] > 0
    return np.isfinite(model.capacity) & (~blocks(model) | gets_unserved)


def can_deadlock(model: Compiled) -> np.ndarray:
    """The places whose queues lie on a cycle of blocking routes."""
    if not blocks(model).any():
        return np.zeros(len(model), bool)
    links, queue_of = model.transitions, np.append(model.queue_of, -1)
    blocking = (links.kind == CUSTOMER) & ~links.special & np.append(blocks(model), False)[links.target]
    source, target = queue_of[links.source[blocking]], queue_of[links.target[blocking]]
    between = (source >= 0) & (source != target)
    return on_a_cycle(model.queues.size, source[between], target[between])[model.queue_of]


def can_leave_unserved(model: Compiled, signalled: np.ndarray | None = None) -> np.ndarray:
    """The places that a customer can leave while every server is blocked: by giving up, or by a signal.

    Signals come from outside, and to the places that are `signalled`.
    """
    links = model.transitions
    reached = links.reached_by((links.kind == SIGNAL) & (links.source == len(model)))[:-1]
    is_sharing = model.discipline == "ps"
    spared = np.where(is_sharing, model.protect_service, model.victim == "in_service") | (model.signal_hit != "always")
    return model.can_abandon | ((reached if signalled is None else reached | signalled) & ~spared)


def kernel_operations(model: Compiled, laws: Mapping[str, np.ndarray]) -> _engine.Operations:
    """`laws` has each place's position among the kernel's durations, or -1: for `TIMINGS`, and for "servers"."""
    first, end = np.zeros((2, len(model)), np.int64)
    staffing, starts, count = [np.zeros(1)], {}, 1
    for i, schedule in model.schedules.get("servers", {}).items():
        if id(schedule) not in starts:
            starts[id(schedule)] = count
            staffing.append(schedule.values)
            count += len(schedule.values)
        first[i] = starts[id(schedule)]
        end[i] = first[i] + len(schedule.values)
    return _engine.Operations(
        laws=np.array([laws[key] for key in TIMINGS]),
        rates=np.array([model.patience * model.can_abandon, model.failure, model.repair]),
        shift_law=laws["servers"],
        first_shift=first,
        end_shift=end,
        staffing=np.concatenate(staffing).astype(np.int64),
        abandon_in_service=model.abandon_in_service,
        signal_breaks=model.signal_breaks,
        blocks=blocks(model),
        can_deadlock=can_deadlock(model),
    )
