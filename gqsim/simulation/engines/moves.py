"""The kernel of elementary moves: what it can run, and its inputs."""

from __future__ import annotations

import numpy as np

from gqsim import _engine
from gqsim.model import (
    CUSTOMER,
    STREAMS,
    TIMINGS,
    Compiled,
    Schedule,
    can_deadlock,
    can_leave_unserved,
    has_operations,
    kernel_operations,
)
from gqsim.simulation.engines.kernels import MOVES
from gqsim.simulation.request import Request

MOST_QUEUES = 2**22
"""Its steps find their nodes by 32-bit offsets."""

WIDEST_RATES = 2**16
"""One customer's rate of giving up, or of endless service, may be this many times below the highest rate. A spare
step's 32 bits then still give it its share to four digits."""

MOST_ON_CYCLES = 500
"""Among more queues the smallest cycle is not looked for."""


def can_move(request: Request, outputs: list[str]) -> bool:
    """It keeps no clock within a span, so it gives no histogram or busy pattern, and it does not look for deadlocks."""
    model = request.model
    if request.bins or request.pattern or len(model) > MOST_QUEUES or not MOVES.accepts(model, outputs):
        return False
    unbounded = np.append(model.service[np.isinf(model.servers)], model.patience[model.can_abandon])
    if unbounded.any():
        highest = max(model.transitions.rate.max(), unbounded.max())
        if highest > WIDEST_RATES * unbounded[unbounded > 0].min():
            return False
    return "when_full=block" not in model.features or not _may_deadlock(request)


def _may_deadlock(request: Request) -> bool:
    """That takes a cycle of full queues in which all are blocked or must wait, and enough customers to fill it."""
    from scipy.sparse import csgraph, csr_array

    model, links = request.model, request.model.transitions
    can_freeze = can_deadlock(model) & ((model.capacity <= model.servers) | ~can_leave_unserved(model))
    among = np.append(can_freeze, False)
    usable = among[links.source] & among[links.target] & (links.source != links.target)
    usable &= (links.kind == CUSTOMER) & ~links.special
    if not links.on_a_cycle(usable).any():
        return False
    if model.arrival.any() or "reset_arrival" in model.features or "p_reset" in model.features:
        return True
    if can_freeze.sum() > MOST_ON_CYCLES:
        return True
    position, size = np.cumsum(can_freeze) - 1, can_freeze.sum()
    source, target = position[links.source[usable]], position[links.target[usable]]
    room = model.capacity[links.target[usable]]
    room_on_the_way = csgraph.dijkstra(csr_array((room, (source, target)), (size, size)))
    return bool((room + room_on_the_way[target, source]).min() <= request.initial.sum(dtype=float))


def move_kernel(
    request: Request, bits: np.random.SFC64, observer: _engine.Observer | None, *, pilot_from: np.ndarray | None = None
) -> _engine.MoveKernel:
    """A pilot starts from other lengths, and in it each stream keeps the one rate that `Compiled` gives it."""
    model, operations = request.model, None
    if has_operations(model):
        no_law = np.full(len(model), -1, np.int32)
        operations = kernel_operations(model, dict.fromkeys((*TIMINGS, "servers"), no_law))
    initial, schedules = (request.initial, _kernel_schedules(model)) if pilot_from is None else (pilot_from, None)
    return _engine.MoveKernel(model.transitions.wiring, request.rules, initial, bits, observer, operations, schedules)


def scheduled_streams(model: Compiled) -> list[tuple[int, int, Schedule]]:
    """The kind, the target and the schedule of each stream that has one, in the order of the transitions."""
    if not model.schedules:
        return []
    links = model.transitions
    timed = links.special & (links.source == len(model))
    streams = zip(links.kind[timed].tolist(), links.target[timed].tolist(), strict=True)
    return [(kind, target, model.schedules[STREAMS[kind]][target]) for kind, target in streams]


def _kernel_schedules(model: Compiled) -> _engine.Schedules | None:
    """Streams of one kind that share a schedule also share its gate."""
    positions: dict[tuple[int, Schedule], int] = {}
    of_stream = [positions.setdefault((kind, each), len(positions)) for kind, _, each in scheduled_streams(model)]
    return _engine.Schedules([each for _, each in positions], np.array(of_stream, np.int32)) if positions else None
