"""Find the deadlocks that a chain can reach."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.errors import ForeseenDeadlockError
from gqsim.solver.chain.layout import Layout

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STAYS, MOVES = (_engine.BLOCKAGES.index(name) for name in ("stays", "moves"))


def refuse_any_deadlock(layout: Layout, rates: csr_array, blockages: np.ndarray) -> None:
    """A state is in one if customers are blocked on the way to a queue, and no later event lets the first of them in.

    `blockages` has a row for each state, and a column for each queue that the layout has `watched`.
    """
    if not (blockages == STAYS).any():
        return
    backwards = rates.tocsc()
    first, origin = backwards.indptr.astype(np.int64), backwards.indices.astype(np.int32)
    is_stuck = np.zeros(layout.model.queues.size, bool)
    for queue, blockage in zip(layout.watched, blockages.T, strict=True):
        will_move = _engine.reach(first, origin, np.ones(len(origin), bool), blockage == MOVES)
        is_stuck[queue] = ((blockage == STAYS) & ~will_move).any()
    if is_stuck.any():
        raise ForeseenDeadlockError(
            f"The Markov chain has no steady state, because it can reach a deadlock at "
            f"{layout.model.queues.listing(is_stuck)}: they are then full, and their customers wait for one another. "
            'Give one of them more room, or when_full="lose".'
        )
