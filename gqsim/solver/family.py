"""What the traffic equations need to know of a network beyond the basic one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.model import CUSTOMER, SIGNAL, BatchTable, Compiled, Links, batch_table

TRIGGERS = {"trigger_plus": CUSTOMER, "trigger_minus": SIGNAL}
"""What each sends to its target."""


@dataclass
class Family:
    """What signals and servers do at each queue, where that is more than removing one customer from one server."""

    servers: np.ndarray
    moved: np.ndarray
    """The probability that a signal triggers rather than destroys."""
    batches: BatchTable
    triggers: list[tuple[int, Links]]
    """By what reaches the target."""

    @classmethod
    def of(cls, model: Compiled) -> Family | None:
        if model.p_kill is None and "servers" not in model.options and "batch" not in model.options:
            return None
        moved = np.zeros(len(model)) if model.p_kill is None else 1 - model.p_kill
        triggers = [(kind, model.links[key]) for key, kind in TRIGGERS.items() if key in model.links]
        return cls(np.array(model.servers), moved, batch_table(model.batch), triggers)
