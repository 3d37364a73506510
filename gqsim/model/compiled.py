"""`Compiled`: a checked network as flat, read-only arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim.model.laws import Law
from gqsim.model.links import Links
from gqsim.model.names import Names
from gqsim.model.options import DEFAULTS
from gqsim.model.remarks import idle_options
from gqsim.model.transitions import Transitions


@dataclass(frozen=True, eq=False)
class Compiled:
    """What the solver, the simulation and the plots read of a network. Each array has an entry for each queue."""

    names: Names
    arrival: np.ndarray
    negative_arrival: np.ndarray
    reset_arrival: np.ndarray
    service: np.ndarray
    p_exit: np.ndarray
    p_kill: np.ndarray | None
    """The chance that a signal destroys rather than triggers; None if there are no triggers."""
    batch: np.ndarray
    servers: np.ndarray
    capacity: np.ndarray
    signal_hit: np.ndarray
    discipline: np.ndarray
    victim: np.ndarray
    protect_service: np.ndarray
    links: Mapping[str, Links]
    """Always p_plus and p_minus; the other matrices only if they have entries."""
    laws: Mapping[str, Mapping[int, Law]]
    """By keyword and queue, only where times are not exponential."""
    options: Mapping[str, np.ndarray]
    """Only those that differ from their defaults somewhere."""

    def __len__(self) -> int:
        return self.names.size

    @cached_property
    def transitions(self) -> Transitions:
        return Transitions(self)

    @cached_property
    def remarks(self) -> list[str]:
        """Sentences to show under any result: where the model probably does not say what was meant."""
        return idle_options(self)

    def queues_using(self, key: str) -> np.ndarray:
        if key in self.links:
            return self.links[key].row_sums() > 0
        return self.options[key] != DEFAULTS[key] if key in self.options else np.zeros(len(self), bool)
