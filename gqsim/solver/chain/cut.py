"""Where the chain leaves off the lengths of queues that have no bound.

Long queues are seldom long together, so the states that are kept form a simplex rather than a box:

    Σ max(length - base, 0) / span  ≤  1,  summed over the queues that are cut.

A customer who would take the state beyond that is dropped. For four queues, that is a twentieth of the box.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gqsim.model import Compiled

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

SWEEPS = 2000
"""For the traffic that there would be with no signals. Only its order of magnitude matters."""


@dataclass(frozen=True)
class Cut:
    """Each array has an entry for each queue."""

    base: np.ndarray
    span: np.ndarray
    """Zero at a queue that is not cut."""
    pinned: np.ndarray
    """Unless it is zero, a length at which the queue is held, so as to measure its drift there."""

    @classmethod
    def first(cls, model: Compiled) -> Cut:
        """Its base takes in every length at which a further server could start, as a second basin may lie there."""
        is_cut = model.transitions.fed & np.isinf(model.capacity)
        base = np.zeros(len(model))
        if (several := is_cut & (model.servers > 1) & (model.service > 0)).any():
            offered = _most_traffic(model)[several] / model.service[several]
            # Waiting has its own measures, so the base reaches the last server, unless that is beyond a double's range.
            servers, beyond_reach = model.servers[several], offered + 40 * np.sqrt(offered) + 170
            base[several] = np.ceil(np.where(servers <= beyond_reach, servers, offered))
        span = FIRST_SPAN if is_cut.sum() < MANY_QUEUES else LEAST_SPAN
        return cls(base, np.where(is_cut, float(span), 0.0), np.zeros(len(model), np.int32))

    @property
    def queues(self) -> np.ndarray:
        return np.flatnonzero(self.span)

    @property
    def longest(self) -> np.ndarray:
        return np.where(self.span > 0, self.base + self.span, 0).astype(np.int64)

    def spans_needed(self, marginals: dict[int, np.ndarray]) -> np.ndarray:
        """By how fast each queue's probabilities fall, away from the face where the cut bends them. Infinite if not."""
        needed = self.span.copy()
        wanted = DECAY + DECAY_A_QUEUE * (len(self.queues) - 1)
        for i in self.queues:
            near, far = (int(self.base[i] + share * self.span[i]) for share in (0.25, 0.5))
            tail = np.cumsum(marginals[i][::-1])[::-1]
            at_near, at_far = np.append(tail, np.zeros(far + 1))[[near, far]]
            beyond = tail[-1] if len(tail) > far else 0.0
            if at_far == 0:
                needed[i] = LEAST_SPAN
            elif marginals[i][near] <= marginals[i][far] or at_near <= at_far or beyond >= 0.5 * at_far:
                needed[i] = np.inf
            else:
                slope = np.log(at_near / at_far) / (far - near)
                needed[i] = (far - self.base[i]) + (wanted + np.log(at_far / tail[int(self.base[i]) + 1])) / slope
        return needed

    def towards(self, needed: np.ndarray) -> Cut:
        """The next one to try. It goes further at every queue."""
        least = np.ceil(FURTHER * self.span + 1)
        span = np.clip(np.ceil(needed), least, np.maximum(MOST_GROWTH * self.span, least))
        return replace(self, span=np.where(self.span > 0, span, 0.0))

    def holding(self, lengths: np.ndarray) -> Cut:
        """With the queues whose entry is not zero held at that length."""
        return Cut(self.base, np.where(lengths > 0, 0.0, self.span), lengths.astype(np.int32))


def _most_traffic(model: Compiled) -> np.ndarray:
    """About the most customers that could come to each queue in a unit of time, if no signal destroyed any."""
    most_served = np.where(model.service > 0, model.servers, 0) * model.service
    routes, moves = model.links["p_plus"], model.links.get("trigger_plus")
    traffic = model.arrival
    for _ in range(SWEEPS):
        served, before = np.minimum(traffic, most_served), traffic
        traffic = model.arrival + np.bincount(routes.target, routes.value * served[routes.source], len(model))
        if moves is not None:
            signals = model.negative_arrival.sum() + served @ model.links["p_minus"].row_sums()
            moved = np.minimum(before, signals)
            traffic = traffic + np.bincount(moves.target, moves.value * moved[moves.source], len(model))
        if (traffic <= before * (1 + 1e-4)).all():
            break
    return traffic
