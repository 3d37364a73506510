"""The phases of all a network's laws, as the flat table that the chain's builder reads."""

from __future__ import annotations

import numpy as np

from gqsim.model import Compiled, Law

STREAMS = ("arrival", "negative_arrival")

EXPONENTIAL = END = 0
"""Phases are numbered from 1. As a first phase 0 stands for no law, and as a target for the end of the duration."""


class Phases:
    """From phase k, the moves first[k]:first[k + 1] lead to `target` at `rate`.

    A law that can start in several phases gets one more, which takes no time and leads to those by their
    probabilities. The *owners* of laws are the queues, and then the streams that have one.
    """

    def __init__(self, model: Compiled) -> None:
        self._moves: list[list[tuple[int, float]]] = [[]]
        self._instant = [False]
        self._known: dict[Law, tuple[int, int]] = {}
        services = [model.laws.get("service", {}).get(i) for i in range(len(model))]
        streams = [law for key in STREAMS for _, law in sorted(model.laws.get(key, {}).items())]
        owners = [(EXPONENTIAL, 1) if law is None else self._add(law) for law in [*services, *streams]]

        self.first_phase = np.array([first for first, _ in owners], np.int32)
        self.count = np.array([count for _, count in owners])
        """Of each owner's phases that take time."""
        self.first = np.cumsum([0, *map(len, self._moves)])
        self.target = np.array([target for moves in self._moves for target, _ in moves], np.int32)
        self.rate = np.array([rate for moves in self._moves for _, rate in moves], float)
        self.is_instant = np.array(self._instant, np.uint8)

        self.has_law = self.first_phase[: len(model)] != EXPONENTIAL
        by_age = (model.victim == "newest") | (model.victim == "oldest")
        taken_by_age = by_age & model.transitions.ever_signalled & ~model.protect_service
        self.keeps_order = (self.has_law & (taken_by_age | (model.discipline == "lcfs_preemptive"))).astype(np.uint8)
        """Whether it matters at each queue which of its customers came first."""

    def _add(self, law: Law) -> tuple[int, int]:
        """The law's first phase, and how many it has."""
        if law not in self._known:
            found = law.phases()
            assert found is not None
            initial, generator = found
            offset = len(self._moves)
            for k, row in enumerate(generator):
                moves = [(offset + j, row[j]) for j in np.flatnonzero(row).tolist() if j != k]
                ending = -row.sum()
                if ending > 1e-13 * -row[k]:  # or else the row sums to zero but for rounding
                    moves.append((END, ending))
                self._moves.append(moves)
                self._instant.append(False)
            starts = np.flatnonzero(initial).tolist()
            first = offset + starts[0]
            if len(starts) > 1:
                first = len(self._moves)
                self._moves.append([(offset + k, initial[k]) for k in starts])
                self._instant.append(True)
            self._known[law] = first, len(initial)
        return self._known[law]
