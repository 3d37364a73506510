"""About how many states a chain would have, worked out without building it."""

from __future__ import annotations

import numpy as np

from gqsim.model import CUSTOMER, Compiled
from gqsim.solver.chain.cut import Cut
from gqsim.solver.chain.phases import Phases

BINS = 512
"""A queue's lengths are counted in at most this many groups."""

COUNTLESS = 1e30


def estimate_states(model: Compiled, phases: Phases, cut: Cut) -> float:
    """It may be somewhat too high, since it counts states that cannot be reached. At most `COUNTLESS`."""
    count = float(np.prod(phases.count[len(model) :], dtype=float))
    with np.errstate(over="ignore", invalid="ignore"):
        for i in np.flatnonzero(model.transitions.fed & (cut.span == 0) & (cut.pinned == 0)).tolist():
            count *= _states_by_length(model, phases, i, model.capacity[i])[1].sum()
            if not count < COUNTLESS:
                return COUNTLESS
        count *= _sharing_a_limit(model, phases, cut.queues, cut.base, cut.span)
        for queues in _closed_groups(model):
            population = float(model.population[queues].sum())
            limits = np.full(len(model), population)
            within = _sharing_a_limit(model, phases, queues, np.zeros(len(model)), limits)
            keeps_all = model.transitions.closed()[queues].all() and (model.capacity[queues] >= population).all()
            count *= within * len(queues) / (population + len(queues)) if keeps_all else within
    return count if count < COUNTLESS else COUNTLESS


def _closed_groups(model: Compiled) -> list[np.ndarray]:
    """The queues that only the population can reach, in groups that share it."""
    from scipy.sparse import csgraph, csr_array

    links, n = model.transitions, len(model)
    if not model.population[~links.fed].any():
        return []
    unfed = np.append(~links.fed, False)
    moves = (links.kind == CUSTOMER) & unfed[links.source] & unfed[links.target]
    graph = csr_array((np.ones(moves.sum()), (links.source[moves], links.target[moves])), (n, n))
    group = csgraph.connected_components(graph, connection="weak")[1]
    return [np.flatnonzero(group == label) for label in np.unique(group[~links.fed & (model.population > 0)])]


def _sharing_a_limit(model: Compiled, phases: Phases, queues: np.ndarray, base: np.ndarray, span: np.ndarray) -> float:
    """The states of `queues` in which Σ max(length - base, 0) / span is at most 1."""
    bins = int(min(span[queues].max(initial=1), BINS))
    by_share_used = np.ones(1)
    for i in queues:
        lengths, states = _states_by_length(model, phases, i, min(base[i] + span[i], model.capacity[i]))
        share = np.rint(np.maximum(lengths - base[i], 0) / span[i] * bins).astype(int)
        by_share_used = np.convolve(by_share_used, np.bincount(share, states))[: bins + 1]
        if not by_share_used.sum() < COUNTLESS:
            return COUNTLESS
    return float(by_share_used.sum())


def _states_by_length(model: Compiled, phases: Phases, i: int, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """Lengths from 0 to `longest`, and how many states of queue i each stands for."""
    from scipy.special import binom

    lengths = np.linspace(0, longest, int(min(longest, 4 * BINS)) + 1)
    each, count, discipline = (longest + 1) / len(lengths), float(phases.count[i]), model.discipline[i]
    with_a_phase = lengths if discipline in ("ps", "lcfs_preemptive") else np.minimum(lengths, model.servers[i])
    if not phases.keeps_order[i]:
        return lengths, each * binom(with_a_phase + count - 1, count - 1)
    places_in_line = binom(lengths, with_a_phase) if discipline in ("lcfs", "random") else 1.0
    return lengths, each * places_in_line * count**with_a_phase
