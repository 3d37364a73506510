"""Which variants of a sweep to run side by side in vector lanes, and running them so."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gqsim import _engine
from gqsim.model import KINDS, Transitions
from gqsim.simulation.engines import kernels
from gqsim.simulation.engines.choice import Choice, choose_engine
from gqsim.simulation.engines.costs import STEP_COST, costs_of
from gqsim.simulation.engines.replication import Ending, slice_ends
from gqsim.simulation.parallel import Share
from gqsim.simulation.request import Request

LANES = _engine.LANES_A_BANK

DRAW_COST, BANK_COST = 0.7 * STEP_COST, 0.9 * STEP_COST
"""Of drawing one shared step, and of applying it to one bank of sixteen variants."""

GAIN_OF_MANY_BANKS = 3
"""Several banks stay together only if that is this many times quicker than each variant alone; else halves may do
better."""

SMALL_ENVELOPE = 1024
"""So few transitions cost next to nothing to lay out for each variant."""

MOST_SUMS, MOST_BANKS = 2**25, 8
"""In one task."""

MOST_STEPS_A_CALL = 500_000


def can_share(request: Request) -> bool:
    plain = request.width == request.layout["flows"].stop and not (request.trace or request.records or request.window)
    return plain and kernels.LANES.accepts(request.model) and request.model.transitions.total_rate > 0


@dataclass
class Envelope:
    """Every transition of some variants, sorted by key, at the highest rate that any gives it."""

    size: int
    keys: np.ndarray
    rate: np.ndarray

    @classmethod
    def of(cls, variants: Sequence[Transitions]) -> Envelope:
        first = variants[0]
        unlike = [variant.keys for variant in variants if not np.array_equal(variant.keys, first.keys)]
        keys = np.sort(np.concatenate([first.keys, *unlike]))
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        envelope = cls(first.size, keys, np.zeros(len(keys)))
        for variant in variants:
            places = envelope.places(variant)
            envelope.rate[places] = np.maximum(envelope.rate[places], variant.rate)
        return envelope

    def places(self, variant: Transitions) -> np.ndarray:
        """Where a variant's transitions are in the envelope."""
        return np.searchsorted(self.keys, variant.keys)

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

    def is_worth_sharing(self, variants: Sequence[Transitions], cost_apart: float) -> bool:
        """Not if most steps would be wasted, nor if each variant would have to hold many others' transitions."""
        mean_transitions = sum(len(variant.rate) for variant in variants) / len(variants)
        if len(self.keys) > max(LANES * mean_transitions, SMALL_ENVELOPE):
            return False
        banks = math.ceil(len(variants) / LANES)
        cost = self.rate.sum() * (DRAW_COST + BANK_COST * banks)
        return cost * (1 if banks == 1 else GAIN_OF_MANY_BANKS) <= cost_apart

    def thresholds(self, variants: Sequence[Transitions]) -> tuple[np.ndarray, np.ndarray]:
        """Each transition's row, and the rows by bank: a lane takes a step if 31 random bits are at most its entry."""
        thresholds = np.full((len(self.keys), LANES * math.ceil(len(variants) / LANES)), -1, np.int32)
        for lane, variant in enumerate(variants):
            places = self.places(variant)
            thresholds[places, lane] = np.rint(variant.rate / self.rate[places] * 2**31) - 1
        # Most transitions vary alike or not at all, so the distinct rows are few and stay in cache.
        distinct, rows = np.unique(thresholds.view(f"V{thresholds.strides[0]}").ravel(), return_inverse=True)
        by_bank = distinct.view(np.int32).reshape(len(distinct), -1, LANES).transpose(1, 0, 2)
        return rows.astype(np.uint32), by_bank.copy()


def group(requests: Sequence[Request], horizon: float) -> list[tuple[list[int], Envelope | Choice]]:
    """The positions of the variants that share an envelope, or of one that is to run alone, with its engine.

    One envelope for all gives the best common random numbers. Where that is not worth its cost, the slower
    variants are split from the faster.
    """
    by_size: dict[int, list[int]] = {}
    groups: list[tuple[list[int], Envelope | Choice]] = []
    for k, request in enumerate(requests):
        if can_share(request):
            by_size.setdefault(request.model.transitions.size, []).append(k)
        else:
            groups.append(([k], choose_engine("auto", request, horizon)))
    alone = {k: costs_of(requests[k], horizon) for members in by_size.values() for k in members}
    unsettled = [
        sorted(members, key=lambda k: requests[k].model.transitions.total_rate) for members in by_size.values()
    ]
    while unsettled:
        members = unsettled.pop()
        if len(members) == 1:
            groups.append((members, choose_engine("auto", requests[members[0]], horizon, alone[members[0]])))
            continue
        variants = [requests[k].model.transitions for k in members]
        envelope = Envelope.of(variants)
        if envelope.is_worth_sharing(variants, sum(min(alone[k]) for k in members)):
            groups.append((members, envelope))
        else:
            half = len(members) // 2
            unsettled += [members[:half], members[half:]]
    return groups


def lanes_a_task(variants: int, width: int, slices: int, workers: int) -> int:
    """As many as memory and the workers allow, since the variants of one task share the cost of drawing."""
    banks_that_fit = max(MOST_SUMS // (LANES * width * slices), 1)
    return LANES * min(math.ceil(variants / LANES / workers), banks_that_fit, MOST_BANKS)


def run_lanes(
    requests: Sequence[Request], envelope: Envelope, seed: int, start: float, end: float, count: int, report: Share
) -> list[tuple[np.ndarray, Ending]]:
    """Each variant's slices and ending. They depend on the envelope, and not on the other variants here."""
    variants, flows = [request.model.transitions for request in requests], requests[0].flows
    rows, thresholds = envelope.thresholds(variants)
    bits = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(0,)))
    initial = [request.initial for request in requests]
    kernel = _engine.LaneKernel(envelope.wiring(), rows, thresholds, initial, bits, envelope.mean_steps(), flows)

    own = len(_engine.SUMS) * envelope.size  # the counts of the envelope's links follow these
    sums = np.zeros((len(variants), 1 + count, own + (len(envelope.keys) if flows else 0)))
    for k, until in enumerate([start, *slice_ends(start, end, count)]):
        while kernel.now < until:
            kernel.advance(until, sums[:, k])
            report(kernel.now / end)
    sums /= (end - start) / count

    results = []
    for lane, variant in enumerate(variants):
        slices = sums[lane, 1:]
        if flows:
            slices = np.hstack([slices[:, :own], slices[:, own + envelope.places(variant)]])
        results.append(
            (slices, Ending(end, kernel.lengths(lane), **kernel.counts(lane), losses=0, abandons=0, logs={}))
        )
    return results
