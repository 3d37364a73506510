"""Tell a deadlock from a knot of blocked customers that a signal may yet undo, and report it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gqsim import _engine
from gqsim.model import SIGNAL, Compiled, can_deadlock, can_leave_unserved


@dataclass(frozen=True, eq=False)
class Deadlock:
    """Full queues wait for one another, and nobody can ever leave them."""

    times: np.ndarray
    """When it happened in each replication; infinite in those that ended without one."""
    queues: tuple[str, ...]
    """The names of the full queues, in any replication."""

    @property
    def time(self) -> float:
        """The earliest of the times."""
        return float(self.times.min())

    @property
    def count(self) -> int:
        """How many replications deadlocked."""
        return int(np.isfinite(self.times).sum())

    @classmethod
    def among(cls, model: Compiled, replications: Sequence[Deadlock | None]) -> Deadlock:
        names = {name for each in replications if each for name in each.queues}
        times = np.array([each.time if each else np.inf for each in replications])
        return cls(times, tuple(name for name in model.queues.all if name in names))


class DeadlockError(Exception):
    """Ends a replication, whose `Ending` then has the `Deadlock`. It never reaches a user."""

    def __init__(self, time: float, queues: tuple[str, ...]) -> None:
        super().__init__(time, queues)
        self.time, self.queues = time, queues


class BlockingKernel(Protocol):
    """It stops at once when blocked customers come to wait for one another, and sets these two."""

    has_knot: bool
    knot_time: float

    def lengths(self) -> np.ndarray: ...

    def stuck_queues(self, can_leave: np.ndarray) -> np.ndarray: ...


def deadlocked_queues(model: Compiled, kernel: BlockingKernel) -> np.ndarray:
    """Those that are full for good. The kernel has allowed for signals from outside, and this for all others."""
    links, lengths, n = model.transitions, kernel.lengths(), model.queues.size
    stuck, is_full = kernel.stuck_queues(can_leave_unserved(model)), lengths[:n] >= model.capacity[:n]
    while stuck.any():
        # Whoever is not in the knot, or is yet to come, may be served one day and go on as a signal.
        goes_on = np.append(~stuck[model.queue_of], True)
        moves = (links.kind != SIGNAL) & goes_on[links.source]
        will_hold = _engine.reach(links.first, links.target, moves, np.append(lengths > 0, True))
        # A signal goes on along a chain only from a place that has a victim. A full queue in the knot gets no more.
        has_victims = will_hold & ~np.append((stuck & is_full)[model.queue_of] & (lengths == 0), False)
        has_victims &= np.append(model.can_wait | ~model.protect_service, False)
        can_send = np.where(links.triggered, has_victims[links.source], (will_hold & goes_on)[links.source])
        signalled = links.reached_by((links.kind == SIGNAL) & can_send)[:-1]
        still_stuck = kernel.stuck_queues(can_leave_unserved(model, signalled))
        if (still_stuck == stuck).all():
            break
        stuck = still_stuck
    return stuck & can_deadlock(model)[:n] & is_full
