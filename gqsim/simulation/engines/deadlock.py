"""Tell a deadlock from a knot of blocked customers that a signal may yet undo."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError
from gqsim.model import SIGNAL, Compiled, can_deadlock, can_leave_unserved


class DeadlockError(ModelError):
    """Full queues wait for one another, and nobody can ever leave them."""

    def __init__(self, message: str, time: float, queues: tuple[str, ...]) -> None:
        super().__init__(message, time, queues)
        self.time, self.queues = time, queues

    def __str__(self) -> str:
        return str(self.args[0])


class BlockingKernel(Protocol):
    def lengths(self) -> np.ndarray: ...

    def stuck_queues(self, can_leave: np.ndarray) -> np.ndarray: ...


def deadlock_at(model: Compiled, time: float, queues: np.ndarray) -> DeadlockError:
    """`queues` is true for those in the knot."""
    message = (
        f"Deadlock at time {time:g}: {model.queues.listing(queues)} are full, and their customers wait for one "
        'another. There is no steady state. Give one of them more room, or when_full="lose".'
    )
    return DeadlockError(message, time, tuple(model.queues[i] for i in np.flatnonzero(queues)))


def deadlocked_queues(model: Compiled, kernel: BlockingKernel) -> np.ndarray:
    """Those that are full for good. The kernel has allowed for signals from outside, and this for all others."""
    links, lengths, n = model.transitions, kernel.lengths(), model.queues.size
    stuck = kernel.stuck_queues(can_leave_unserved(model))
    while stuck.any():
        # Whoever is not in the knot, or is yet to come, may be served one day and go on as a signal.
        goes_on = np.append(~stuck[model.queue_of], True)
        moves = (links.kind != SIGNAL) & goes_on[links.source]
        senders = _engine.reach(links.first, links.target, moves, np.append(lengths > 0, True)) & goes_on
        signals = (links.kind == SIGNAL) & (senders[links.source] | links.triggered)
        still_stuck = kernel.stuck_queues(can_leave_unserved(model, links.reached_by(signals)[:-1]))
        if (still_stuck == stuck).all():
            break
        stuck = still_stuck
    return stuck & can_deadlock(model)[:n] & (lengths[:n] >= model.capacity[:n])
