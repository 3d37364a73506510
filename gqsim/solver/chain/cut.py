"""Where the chain leaves off the lengths of queues that have no bound.

Long queues are seldom long together, so the states that are kept form a simplex rather than a box:

    Σ max(level - base, 0) / span  ≤  1,  summed over the places that are cut.

A customer who would take the state beyond that is dropped. For four queues, that is a twentieth of the box.

With classes the places are cells, so each class has its own span, and one that only circulates is never cut. A level
is a length; or, where classes compete for the servers, the number of the class who wait. Such classes are long
together, so they form a *group*, of which only the largest term counts in the sum.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gqsim.model import largest_batch
from gqsim.solver.chain.layout import Layout
from gqsim.solver.chain.traffic import most_traffic

FIRST_SPAN, LEAST_SPAN, MANY_QUEUES = 8, 4, 6
"""The first cut is there to show how long the next should be. With many queues it has the least span that can."""

DECAY = 27.0
"""Over a span, probabilities should fall by e to this power: 1e-10, with room for the weight of a long queue."""
DECAY_A_QUEUE = 2.5
"""More for each further queue, since there are more ways to reach the simplex's face."""

FURTHER = 1.12
"""A cut this much longer leaves about a thirtieth of the error, so the change between the two measures that error."""

MOST_GROWTH = 4.0
"""From one cut to the next. A cut that is far too short says little about the right one."""


@dataclass(frozen=True)
class Cut:
    """Each array has an entry for each place."""

    base: np.ndarray
    span: np.ndarray
    """Zero at a place that is not cut."""
    pinned: np.ndarray
    """Unless it is zero, a level at which the place is held, so as to measure its drift there."""
    by_waiting: np.ndarray
    """Whether its level is the number who wait."""
    group: np.ndarray
    """Its own position, or its queue's."""

    @classmethod
    def first(cls, layout: Layout) -> Cut:
        """Its base takes in every length at which a further server could start, as a second basin may lie there."""
        model = layout.model
        is_cut = model.transitions.fed & np.isinf(model.capacity)
        base, by_waiting = np.zeros(len(model)), is_cut & layout.is_shared & ~layout.serves_all
        if (several := is_cut & (model.servers > 1) & (model.service > 0)).any():
            offered = np.divide(most_traffic(model), model.service, out=np.zeros(len(model)), where=several)
            in_all = np.bincount(model.queue_of, offered + model.population.sum() * layout.is_shared)[model.queue_of]
            # Waiting has its own measures, so the base reaches the last server, unless that is beyond a double's range.
            within_reach = model.servers <= in_all + 40 * np.sqrt(in_all) + 170
            by_waiting &= within_reach | layout.pools
            base = np.where(several & ~by_waiting, np.ceil(np.where(within_reach, model.servers, offered)), 0.0)
        base = np.maximum(base, layout.population * is_cut)
        span = np.maximum(FIRST_SPAN if is_cut.sum() < MANY_QUEUES else LEAST_SPAN, largest_batch(model.arrival_batch))
        group = np.where(layout.grow_together(), model.queue_of, np.arange(len(model))).astype(np.int32)
        return cls(base, np.where(is_cut, span, 0.0), np.zeros(len(model), np.int32), by_waiting, group)

    @property
    def places(self) -> np.ndarray:
        return np.flatnonzero(self.span)

    @property
    def longest(self) -> np.ndarray:
        return np.where(self.span > 0, self.base + self.span, 0).astype(np.int64)

    def span_needed(self, i: int, marginal: np.ndarray, *, steepens: bool) -> float:
        """By how fast the probabilities of its levels fall, away from the face that bends them. Infinite if not.

        They fall ever faster at a place that `steepens`, which more customers leave as it grows.
        """
        groups = len(np.unique(self.group[self.places]))
        near, far, farther = (int(self.base[i] + share * self.span[i]) for share in (0.25, 0.5, 0.75))
        tail = np.cumsum(marginal[::-1])[::-1]
        at_near, at_far = np.append(tail, np.zeros(far + 1))[[near, far]]
        if at_far == 0:
            return LEAST_SPAN
        to_fall = DECAY + DECAY_A_QUEUE * (groups - 1) + np.log(at_far / tail[int(self.base[i]) + 1])

        beyond = tail[-1] if len(tail) > far else 0.0
        piles_up = marginal[near] <= marginal[far] or at_near <= at_far or beyond >= 0.5 * at_far
        needed = np.inf if piles_up else far - self.base[i] + to_fall * (far - near) / np.log(at_near / at_far)
        if not steepens:
            return needed

        foreseeable = MOST_GROWTH * self.span[i]
        has_no_face = groups == 1 and len(marginal) > farther
        if has_no_face and to_fall > 0 and marginal[[near, far, farther]].all():
            slopes = -np.diff(np.log(marginal[[near, far, farther]])) / np.diff([near, far, farther])
            slope, bend = slopes.mean(), 2 * (slopes[1] - slopes[0]) / (farther - near)
            if bend > 0:
                by_bend = far - self.base[i] + (np.sqrt(max(slope, 0) ** 2 + 2 * bend * to_fall) - slope) / bend
                needed = by_bend if by_bend < foreseeable else needed
        return needed if np.isinf(needed) else min(needed, foreseeable)

    def towards(self, needed: np.ndarray) -> Cut:
        """The next one to try. It goes further at every queue."""
        least = np.ceil(FURTHER * self.span + 1)
        span = np.clip(np.ceil(needed), least, np.maximum(MOST_GROWTH * self.span, least))
        return replace(self, span=np.where(self.span > 0, span, 0.0))

    def holding(self, lengths: np.ndarray) -> Cut:
        """With the places whose entry is not zero held at that level."""
        return replace(self, span=np.where(lengths > 0, 0.0, self.span), pinned=lengths.astype(np.int32))
