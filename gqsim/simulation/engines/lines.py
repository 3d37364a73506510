"""Where the lean kernel of cysrc/kernels/lines.pxd can follow the customers, in place of the general one."""

from __future__ import annotations

import numpy as np

from gqsim.model import SIGNAL, Compiled
from gqsim.simulation.engines.durations import timing_of


def needs_rooms(model: Compiled) -> str | None:
    """Why a model whose features suit the lean kernel needs the general one all the same."""
    if timing_of(model).has_ties:
        return "Fixed durations can tie."
    signalled = model.transitions.target[model.transitions.kind == SIGNAL]
    if (signalled >= model.queues.size).any():
        return "A signal that is aimed at a class takes a customer from the middle of a line."
    victim, discipline = model.victim[signalled], model.discipline[signalled]
    at_an_end = np.where(discipline == "ps", victim == "random", victim == "newest") | (victim == "in_service")
    if not (at_an_end | ((discipline == "fcfs") & (victim == "oldest"))).all():
        return "A signal takes a customer from the middle of a line."
    return None
