"""What the variants in a sweep's lanes share, and the tables that tell each lane from the others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gqsim import _engine
from gqsim.model import KINDS, Compiled, Transitions, batch_table
from gqsim.simulation.engines.kernels import UNIFORMIZED

LANES = _engine.LANES_A_BANK

DRAWS = 2**31
"""A lane holds its thresholds against one of so many random numbers."""

ENDLESS = 2**31 - 1
"""An infinite count, in a lane."""

MOST_STEPS_A_CALL = 500_000

OUTSIDE_NODES = len(KINDS) + 1
"""They follow the queues: one sends each kind, and one takes all."""


def busiest(model: Compiled) -> np.ndarray | float:
    """For each transition, the most servers that can work at its source."""
    if "servers" not in model.features:
        return 1.0
    return np.append(np.minimum(model.servers, model.capacity), 1)[model.transitions.source]


@dataclass
class Envelope:
    """Every transition of some variants, sorted by key, at the highest rate that any gives it."""

    size: int
    keys: np.ndarray
    rate: np.ndarray
    is_basic: bool

    @classmethod
    def of(cls, variants: Sequence[Compiled]) -> Envelope:
        first, *others = (variant.transitions for variant in variants)
        unlike = [other.keys for other in others if not np.array_equal(other.keys, first.keys)]
        keys = np.sort(np.concatenate([first.keys, *unlike]))
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        envelope = cls(first.size, keys, np.zeros(len(keys)), all(map(UNIFORMIZED.accepts, variants)))
        for variant in variants:
            places = envelope.places(variant.transitions)
            envelope.rate[places] = np.maximum(envelope.rate[places], variant.transitions.rate * busiest(variant))
        return envelope

    def places(self, links: Transitions) -> np.ndarray:
        """Where a variant's transitions are in the envelope."""
        return np.searchsorted(self.keys, links.keys)

    def links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The source, the target and the kind of each transition."""
        source, kind, target = np.unravel_index(self.keys, (self.size + 1, len(KINDS), self.size + 1))
        return source.astype(np.int32), target.astype(np.int32), kind.astype(np.uint8)

    def wiring(self) -> _engine.Wiring:
        source, target, kind = self.links()
        first = np.searchsorted(source, np.arange(self.size + 2))
        return _engine.Wiring(first, source, target, kind, np.zeros_like(kind), self.rate)

    def mean_steps(self) -> float:
        """For one call of the kernel. A sum of pieces is at most the steps times those that touch one queue."""
        source, target, _ = self.links()
        touching = np.bincount(source, self.rate, self.size + 1) + np.bincount(target, self.rate, self.size + 1)
        return min(math.sqrt(2**30 * self.rate.sum() / touching[:-1].max()), MOST_STEPS_A_CALL)

    def thresholds(self, variants: Sequence[Compiled]) -> tuple[np.ndarray, np.ndarray]:
        """Each transition's row, and the rows by bank: how many of the `DRAWS` a lane takes, for each busy server."""
        thresholds = np.zeros((len(self.keys), _lanes_for(variants)), np.uint32)
        for lane, variant in enumerate(variants):
            places = self.places(variant.transitions)
            thresholds[places, lane] = np.rint(variant.transitions.rate / self.rate[places] * DRAWS)
        return _distinct_rows(thresholds)

    def options(self, variants: Sequence[Compiled]) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """Each node's row, and the rows by bank, with the fields of `Options` in cysrc/kernels/banks.pxd."""
        if self.is_basic:
            return None, None
        sizes = max(most_batch_sizes(variant) for variant in variants)
        plain = [1, ENDLESS, 0, 1, DRAWS, *[1, 0] * sizes]
        options = np.empty((self.size + OUTSIDE_NODES, len(plain), _lanes_for(variants)), np.uint32)
        options[:] = np.array(plain)[:, None]
        for lane, variant in enumerate(variants):
            options[: self.size, :, lane] = np.column_stack(_fields(variant, sizes))
        return _distinct_rows(options)


def most_batch_sizes(model: Compiled) -> int:
    return int(np.diff(batch_table(model.batch).first).max()) if "batch" in model.features else 1


def _fields(model: Compiled, sizes: int) -> list[np.ndarray]:
    spared = np.where(model.discipline == "ps", ENDLESS, model.servers) * model.protect_service
    picked = np.where(model.signal_hit == "per_server", model.servers, 1)
    fields = [model.servers, np.minimum(model.capacity, ENDLESS), spared, picked, np.ceil(DRAWS / picked)]
    table = batch_table(model.batch)
    for k in range(sizes):  # a law with fewer sizes repeats its largest
        entry = np.minimum(table.first[table.law] + k, table.first[table.law + 1] - 1)
        fields += [np.minimum(table.size[entry], ENDLESS), np.rint(np.maximum(1 - table.tail[entry], 0) * DRAWS)]
    return fields


def _lanes_for(variants: Sequence[Compiled]) -> int:
    return LANES * math.ceil(len(variants) / LANES)


def _distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Most rows vary alike or not at all, so the distinct ones are few and stay in cache. Lanes are the last axis."""
    whole_rows = table.reshape(len(table), -1).view(f"V{table.strides[0]}").ravel()
    distinct, rows = np.unique(whole_rows, return_inverse=True)
    by_bank = distinct.view(np.uint32).reshape(len(distinct), *table.shape[1:-1], -1, LANES)
    return rows.astype(np.uint32), np.moveaxis(by_bank, -2, 0)
