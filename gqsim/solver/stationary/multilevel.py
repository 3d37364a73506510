"""One cycle of multilevel aggregation, which improves an estimate of a stationary distribution.

Gauss-Seidel sweeps leave neighbouring states off by nearly one factor. So the states are put into groups of about four,
and the estimated flows between groups are taken as the rates of a smaller chain. Its solution is the factor by which
each group is off, and is estimated in the same way, down to a chain that is small enough for elimination. Nothing is
subtracted, so small probabilities are as accurate as large ones.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim import _engine
from gqsim.solver.stationary.chain import Chain

COARSEST_STATES = 200
"""Eliminating so few states is quicker than another level."""

STRONG = 0.5
"""A state joins another only by a flow that is this share of its largest inflow.

A weak link is thus never hidden inside a group, where no sweep would mend the ratio of the parts that it joins.
"""

WORK_RATIO = 0.85
"""A level is visited twice from the one above (a W-cycle) if its work then stays under this share of that one's."""


@dataclass(frozen=True)
class Effort:
    """How a cycle is run."""

    sweeps: int
    """Before and after each correction."""
    overcorrection: float
    """The power to which each group's factor is raised. One factor for a whole group falls short of a smooth error."""
    damping: float
    """The share of a sweep's change that is undone. Without it, errors can go round a one-way loop for ever."""
    most_visits: int = 2
    """To a level from the one above."""


class Level:
    """A chain, and the groups of its states. The first cycle chooses the groups, from the estimate that it is given."""

    def __init__(self, chain: Chain, allowance: float) -> None:
        self.chain = chain
        self.allowance = allowance
        """How many transitions a visit to this level could have had, by `WORK_RATIO`."""
        self.uniform = chain.uniform()
        self.grouping: Grouping | None = None

    def improve(self, estimate: np.ndarray, effort: Effort, cycles: int = 1) -> np.ndarray:
        chain = self.chain
        if chain.states <= COARSEST_STATES:
            return chain.eliminate()
        holding = _engine.holding_times(chain.states, chain.source, chain.rate)
        estimate = estimate.copy()
        for _ in range(cycles):
            self._sweep(estimate, holding, effort)
            if self.grouping is None:
                self.grouping = Grouping(chain, estimate, WORK_RATIO * self.allowance)
            self.grouping.correct(estimate, effort)
            self._sweep(estimate, holding, effort)
        return estimate

    def _sweep(self, estimate: np.ndarray, holding: np.ndarray, effort: Effort) -> None:
        for _ in range(effort.sweeps):
            before = estimate.copy() if effort.damping else estimate
            _engine.balance(self.chain.first, self.chain.source, self.chain.rate, holding, estimate)
            if effort.damping:
                estimate[:] = _engine.times_exp(estimate, effort.damping * _engine.log_ratios(before, estimate))


class Grouping:
    """The groups of a chain's states, and the level below, whose states they are."""

    def __init__(self, chain: Chain, estimate: np.ndarray, allowance: float) -> None:
        self.chain = chain
        self.group = _pairs_of_pairs(chain, estimate)
        coarse, self.part_of = _merge(chain, self.group)
        self.visits = 2 if 2 * coarse.transitions <= allowance else 1
        self.below = Level(coarse, allowance / self.visits)

    def correct(self, estimate: np.ndarray, effort: Effort) -> None:
        """Scale each group's estimates, in place, so that the flows between groups come nearer to balance."""
        below = self.below
        _engine.merge_flows(self.chain.source, self.chain.rate, estimate, self.part_of, below.chain.rate)
        factors = below.improve(below.uniform, effort, min(self.visits, effort.most_visits))
        logarithms = _engine.log_ratios(factors, below.uniform)
        factors = _engine.times_exp(factors, (effort.overcorrection - 1) * logarithms)
        _engine.scale_groups(estimate, self.group, factors)


def imbalance(chain: Chain, estimate: np.ndarray) -> float:
    """The largest relative change that one sweep would make on any level, or elimination on the last.

    A cycle can undo its own steps, and so leave a wrong estimate as it was. This looks at each step alone.
    """
    largest = 0.0
    while chain.states > COARSEST_STATES:
        swept = estimate.copy()
        holding = _engine.holding_times(chain.states, chain.source, chain.rate)
        _engine.balance(chain.first, chain.source, chain.rate, holding, swept)
        largest = max(largest, np.abs(_engine.log_ratios(swept, estimate)).max())
        chain = _chain_of_groups(chain, estimate, _pairs_of_pairs(chain, estimate))
        estimate = chain.uniform()
    return max(largest, np.ptp(_engine.log_ratios(chain.eliminate(), estimate)))


def _chain_of_groups(chain: Chain, estimate: np.ndarray, group: np.ndarray) -> Chain:
    coarse, part_of = _merge(chain, group)
    _engine.merge_flows(chain.source, chain.rate, estimate, part_of, coarse.rate)
    return coarse


def _merge(chain: Chain, group: np.ndarray) -> tuple[Chain, np.ndarray]:
    """The chain of the groups, with its rates yet to be filled, and which of its transitions each old one is in."""
    first, source, part_of = _engine.merge_states(chain.first, chain.source, group, group.max() + 1)
    return Chain(first, source, np.empty(len(source), _engine.WIDE)), part_of


def _pairs_of_pairs(chain: Chain, estimate: np.ndarray) -> np.ndarray:
    """Each state's group. No state stays alone, so there are at most half as many groups as states."""
    flows = (chain.first, chain.source, chain.rate, estimate)
    strongest = _engine.strongest_inflows(*flows, np.arange(chain.states, dtype=np.int32), chain.states)
    pair = _engine.pair_up(*flows, strongest, STRONG)

    # A flow between pairs is also measured against those within them, since no sweep comes between the two steps.
    pairs = _chain_of_groups(chain, estimate, pair)
    strongest = _engine.strongest_inflows(*flows, pair, pairs.states)
    return _engine.pair_up(pairs.first, pairs.source, pairs.rate, pairs.uniform(), strongest, STRONG)[pair]
