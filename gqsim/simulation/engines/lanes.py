"""Which variants of a sweep to run side by side in vector lanes, and running them so."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gqsim import _engine
from gqsim.simulation.engines.choice import STEP_COST, Choice, choose_engine, cost_alone
from gqsim.simulation.engines.replication import Ending
from gqsim.simulation.engines.rules import beyond_basic
from gqsim.simulation.parallel import Share
from gqsim.simulation.request import Request

LANES = 16
DRAW_COST, BANK_COST = 0.7 * STEP_COST, 0.9 * STEP_COST
"""Of drawing one shared step, and of applying it to sixteen variants."""

MOST_SUMS = 2**25
"""In the slices of one task."""


def can_share(request: Request) -> bool:
    plain = request.width == request.layout["flows"].stop and not (request.trace or request.records)
    return plain and not beyond_basic(request.net)


@dataclass
class Envelope:
    """Every transition of some variants, sorted by key, at the highest rate that any gives it."""

    size: int
    keys: np.ndarray
    rate: np.ndarray

    @classmethod
    def of(cls, requests: Sequence[Request]) -> Envelope:
        keys = np.sort(requests[0].net.compiled.transitions.keys)
        envelope = cls(len(requests[0].net), keys, np.zeros(len(keys)))
        for request in requests:
            links = request.net.compiled.transitions
            if (places := envelope.places(request)) is None:
                keys, rate = envelope.keys, envelope.rate
                envelope.keys = np.union1d(keys, links.keys)
                envelope.rate = np.zeros(len(envelope.keys))
                envelope.rate[np.searchsorted(envelope.keys, keys)] = rate
                places = envelope.places(request)
            envelope.rate[places] = np.maximum(envelope.rate[places], links.rate)
        return envelope

    def places(self, request: Request) -> np.ndarray | None:
        """Where a variant's transitions are in the envelope; None if some are missing."""
        keys = request.net.compiled.transitions.keys
        places = np.searchsorted(self.keys, keys)
        return places if places.max(initial=-1) < len(self.keys) and (self.keys[places] == keys).all() else None

    def links(self) -> tuple[np.ndarray, ...]:
        source, kind, target = np.unravel_index(self.keys, (self.size + 1, 3, self.size + 1))
        return source.astype(np.int32), target.astype(np.int32), kind.astype(np.uint8)

    def mean_steps(self) -> float:
        """For one call of the kernel. A sum of pieces is at most the steps times those that touch one queue."""
        source, target, _ = self.links()
        touching = np.bincount(source, self.rate, self.size + 1) + np.bincount(target, self.rate, self.size + 1)
        return min(math.sqrt(2**30 * self.rate.sum() / touching[:-1].max()), 500_000)


def group(requests: Sequence[Request], horizon: float) -> list[tuple[list[int], Envelope | Choice]]:
    """The positions of the variants that share an envelope, or of one that is to run alone, with its engine.

    One envelope for all gives the best common random numbers. Where rates differ so much that most of its
    steps would be wasted, the slower variants are split from the faster.
    """
    by_size: dict[int, list[int]] = {}
    groups: list[tuple[list[int], Envelope | Choice]] = []
    for k, request in enumerate(requests):
        if can_share(request) and request.net.compiled.transitions.total_rate > 0:
            by_size.setdefault(len(request.net), []).append(k)
        else:
            groups.append(([k], choose_engine("auto", request, horizon)))
    alone = {k: cost_alone(requests[k], horizon) for members in by_size.values() for k in members}
    unsettled = [
        sorted(members, key=lambda k: requests[k].net.compiled.transitions.total_rate) for members in by_size.values()
    ]
    while unsettled:
        members = unsettled.pop()
        if len(members) == 1:
            groups.append((members, choose_engine("auto", requests[members[0]], horizon, alone[members[0]])))
            continue
        envelope = Envelope.of([requests[k] for k in members])
        cost = envelope.rate.sum() * (DRAW_COST + BANK_COST * math.ceil(len(members) / LANES))
        if cost * (1 if len(members) <= LANES else 3) <= sum(alone[k] for k in members):
            groups.append((members, envelope))
        else:
            unsettled += [members[: len(members) // 2], members[len(members) // 2 :]]
    return groups


def lanes_a_task(variants: int, width: int, slices: int, workers: int) -> int:
    """As many as memory and the workers allow, since the variants of one task share the cost of drawing."""
    banks = min(math.ceil(variants / LANES / workers), max(MOST_SUMS // (LANES * width * slices), 1), 8)
    return LANES * banks


def run_lanes(
    requests: Sequence[Request], envelope: Envelope, seed: int, start: float, end: float, count: int, report: Share
) -> list[tuple[np.ndarray, Ending]]:
    """Each variant's slices and ending. They depend on the envelope, and not on the other variants here."""
    n, flows = envelope.size, requests[0].flows
    places = [envelope.places(request) for request in requests]
    thresholds = np.full((len(envelope.keys), LANES * math.ceil(len(requests) / LANES)), -1, np.int32)
    for lane, (request, own) in enumerate(zip(requests, places, strict=True)):
        thresholds[own, lane] = np.rint(request.net.compiled.transitions.rate / envelope.rate[own] * 2**31) - 1
    # Most transitions vary alike or not at all, so the distinct rows are few and stay in cache.
    distinct, rows = np.unique(thresholds.view(f"V{thresholds.strides[0]}").ravel(), return_inverse=True)
    by_bank = distinct.view(np.int32).reshape(len(distinct), -1, LANES).transpose(1, 0, 2).copy()

    source, target, kind = envelope.links()
    wiring = _engine.Wiring(np.searchsorted(source, np.arange(n + 2)), source, target, kind, 0 * kind, envelope.rate)
    bits = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(0,)))
    initial = [request.initial for request in requests]
    kernel = _engine.LaneKernel(wiring, rows.astype(np.uint32), by_bank, initial, bits, envelope.mean_steps(), flows)

    sums, span = np.zeros((len(requests), count + 1, 4 * n + flows * len(source))), (end - start) / count
    for k in range(count + 1):
        until = end if k == count else start + k * span
        while kernel.now < until:
            kernel.advance(until, sums[:, k])
            report(kernel.now / end)
    sums /= span

    results = []
    for lane, own in enumerate(places):
        slices = np.hstack([sums[lane, 1:, : 4 * n], sums[lane, 1:, 4 * n :][:, own]]) if flows else sums[lane, 1:]
        events, arrivals, exits, kills = kernel.counts[lane].tolist()
        results.append((slices, Ending(end, kernel.lengths[lane], events, arrivals, exits, kills, 0, {})))
    return results
