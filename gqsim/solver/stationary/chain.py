"""An irreducible chain in the form that the engine takes, and its solution by elimination."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Report = Callable[[float], None]
"""Takes the share of the work that is done."""

UPDATES_A_CALL = 20_000_000
"""The rates that elimination updates between two reports: some hundredths of a second."""


def report_nothing(share: float) -> None:
    """The `Report` of a caller that shows no progress."""


@dataclass
class Chain:
    """The transitions into state j are `first[j]:first[j + 1]`, each from another state and at a positive rate.

    Rates and probabilities are the engine's wide numbers, which neither overflow nor underflow.
    """

    first: np.ndarray
    source: np.ndarray
    rate: np.ndarray

    @classmethod
    def from_matrix(cls, rates: csc_array) -> Chain:
        return cls(rates.indptr.astype(np.int64), rates.indices.astype(np.int32, copy=False), _engine.widen(rates.data))

    @property
    def states(self) -> int:
        return len(self.first) - 1

    @property
    def transitions(self) -> int:
        return len(self.source)

    def uniform(self) -> np.ndarray:
        """A 1 for each state."""
        return _engine.widen(np.ones(self.states))

    @cached_property
    def front_sizes(self) -> np.ndarray:
        """Among how many states elimination makes new transitions, as it takes out each state."""
        return _engine.front_sizes(self.first, self.source)

    def eliminate(self, report: Report = report_nothing) -> np.ndarray:
        """The stationary distribution, up to a factor."""
        elimination = _engine.Elimination(self.first, self.source, self.rate, self.front_sizes)
        while elimination.remaining > 1:
            report(1 - elimination.remaining / self.states)
            elimination.advance(UPDATES_A_CALL)
        return elimination.probabilities()
