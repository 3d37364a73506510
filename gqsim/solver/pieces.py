"""Groups of queues that are solved on their own, and are independent of the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeVar

import numpy as np

from gqsim.model import Network
from gqsim.solver.classes.lengths import OpenLengths, SharedCellsOnly
from gqsim.solver.marginals import IndependentLengths
from gqsim.solver.parts import parts_of
from gqsim.solver.solution import LengthLaw, Solution

Value = TypeVar("Value")

MEASURES = ("busy_servers", "mean_queued", "throughput", "kill_rate", "loss_rate", "growth_rate", "saturated")


@dataclass
class Piece:
    """The steady state of some queues. Each measure is as in `Solution`, for those queues, or their cells."""

    queues: np.ndarray | int
    lengths: LengthLaw
    busy_servers: np.ndarray | float
    mean_queued: np.ndarray | float
    throughput: np.ndarray | float
    kill_rate: np.ndarray | float
    loss_rate: np.ndarray | float = 0.0
    growth_rate: np.ndarray | float = 0.0
    saturated: np.ndarray | bool = False


def with_pieces(
    net: Network, method: str, rest: dict[str, np.ndarray], residual: float, pieces: Sequence[Piece]
) -> Solution:
    """`rest` has the open product form's values by place. The pieces take the place of some of its queues."""
    model, parts = net.compiled, parts_of(net.compiled)
    lengths: LengthLaw = IndependentLengths(rest["busy_servers"], net)
    if model.classes:
        lengths = OpenLengths(
            model.with_totals(rest["busy_servers"]), parts.anywhere(rest["saturated"]), net, parts.places
        )
    if pieces:
        rest, owner = _filled_in(rest, pieces, model.servers)
        if model.classes:
            owner = parts.places.by_class(owner).max(1)[parts.places.queue_of]
        lengths = IndependentPieces([lengths, *(piece.lengths for piece in pieces)], owner)
    if model.classes:
        lengths = SharedCellsOnly(lengths, parts.places, parts.lasting)
    return Solution.from_places(net, method, rest, residual=residual, lengths=lengths)


def _filled_in(
    rest: dict[str, np.ndarray], pieces: Sequence[Piece], servers: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The values by place; and for each place the number of its piece, from 1."""
    values = {"loss_rate": np.zeros(len(servers))} | {name: each.copy() for name, each in rest.items()}
    owner = np.zeros(len(servers), int)
    for k, piece in enumerate(pieces, start=1):
        owner[piece.queues] = k
        for name in MEASURES:
            values[name][piece.queues] = getattr(piece, name)
    arriving = values["throughput"] + values["kill_rate"] + values["loss_rate"] + values["growth_rate"]
    values["load"] = values["busy_servers"] / servers
    values["mean_length"] = np.where(owner > 0, values["busy_servers"] + values["mean_queued"], rest["mean_length"])
    values["positive_rate_in"] = np.where(owner > 0, arriving, rest["positive_rate_in"])
    return values, owner


@dataclass(eq=False)
class IndependentPieces:
    """Queue i's length is under `laws[owner[i]]`."""

    laws: list[LengthLaw]
    owner: np.ndarray

    def _split(self, by_queue: dict[int, Value]) -> list[tuple[LengthLaw, dict[int, Value]]]:
        by_owner: dict[int, dict[int, Value]] = {}
        for queue, value in by_queue.items():
            by_owner.setdefault(int(self.owner[queue]), {})[queue] = value
        return [(self.laws[owner], own) for owner, own in by_owner.items()]

    def probability(self, lengths: dict[int, int]) -> float:
        return prod(law.probability(own) for law, own in self._split(lengths))

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        return prod(law.busy_probability(own) for law, own in self._split(pattern))

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        return self.laws[self.owner[queue]].distribution(queue, up_to)


@dataclass(eq=False)
class LoneLength:
    """The `LengthLaw` of one queue. A subclass says how likely each length above zero is."""

    empty: float
    occupied: float
    """1 - `empty`, with its own digits."""

    def above_zero(self, lengths: np.ndarray) -> np.ndarray:
        """The probability of each of these lengths, which rise."""
        raise NotImplementedError

    def probability(self, lengths: dict[int, int]) -> float:
        (length,) = lengths.values()
        return float(self.above_zero(np.array([length]))[0]) if length else self.empty

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        (is_busy,) = pattern.values()
        return self.occupied if is_busy else self.empty

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        return np.append(self.empty, self.above_zero(np.arange(1, up_to + 1)) if up_to else [])


@dataclass(eq=False)
class TabulatedLength(LoneLength):
    table: np.ndarray
    """From length zero. Those beyond it have no probability."""

    def above_zero(self, lengths: np.ndarray) -> np.ndarray:
        return np.append(self.table, 0.0)[np.minimum(lengths, len(self.table))]
