"""Where the lean kernel of cysrc/kernels/lines.pxd can follow the customers, in place of the general one."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gqsim import _engine
from gqsim.model import SIGNAL, Compiled, has_operations, kernel_operations
from gqsim.simulation.engines.durations import timing_of

MOST_SEATS = 4096
"""Each server of a team has a timer, busy or not. Past so many, a heap of the busy ones may be quicker."""

LONE_SERVER, SHARING, TEAM = (_engine.STATION_KINDS[name] for name in ("lone_server", "sharing", "team"))


def station_kinds(model: Compiled) -> np.ndarray:
    """By queue. Only teams keep the sums that go with patience."""
    n = model.queues.size
    servers, discipline = model.servers[:n], model.discipline[:n]
    kinds = np.where((servers > 1) | has_operations(model), TEAM, LONE_SERVER).astype(np.uint8)
    kinds[(discipline == "ps") | np.isinf(servers)] = SHARING
    return kinds


def needs_rooms(model: Compiled) -> str | None:
    """Why a model whose features suit the lean kernel needs the general one all the same."""
    if timing_of(model).has_ties:
        return "Fixed durations can tie."
    kinds, n = station_kinds(model), model.queues.size
    teams = kinds == TEAM
    if not set(model.discipline[:n][teams]) <= {"fcfs", "priority"} or model.servers[:n][teams].sum() > MOST_SEATS:
        return "A team of servers is very large, or does not serve in order."
    if has_operations(model) and not teams.all():
        return "Patience is followed only where every queue is a team."
    signalled = model.transitions.target[model.transitions.kind == SIGNAL]
    if (signalled >= n).any():
        return "A signal that is aimed at a class takes a customer from the middle of a line."
    kind, victim, discipline = kinds[signalled], model.victim[signalled], model.discipline[signalled]
    at_an_end = ((victim == "newest") & (discipline != "random")) | ((victim == "oldest") & (discipline == "fcfs"))
    is_found = np.where(kind == SHARING, victim == "random", at_an_end) | (victim == "in_service")
    never_idle = (model.signal_hit[signalled] == "always") | (model.servers[signalled] == 1)
    if not (is_found & never_idle & (kind != TEAM)).all():
        return "A signal takes a customer from the middle of a line, or from one of several servers."
    return None


def line_kernel(
    model: Compiled, laws: Mapping[str, np.ndarray], arguments: tuple[object, ...], most_present: int
) -> _engine.LineKernel:
    """The arguments are those of `customer_kernel`."""
    operations = kernel_operations(model, laws) if has_operations(model) else None
    return _engine.LineKernel(station_kinds(model), operations, model.ranks, *arguments, laws["service"], most_present)
