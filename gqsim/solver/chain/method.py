"""The Markov chain as an exact method: what it takes, and the `Solution` that it gives."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gqsim.errors import ModelError, NoProductFormError
from gqsim.model import CUSTOMER, SIGNAL, Backend, Compiled, Network
from gqsim.solver.chain.cut import Cut
from gqsim.solver.chain.finite import FiniteChain
from gqsim.solver.chain.search import Search
from gqsim.solver.resets import refill_ratios
from gqsim.solver.solution import Solution

MAX_STATES = 2_000_000
"""By default. So many take a minute or two, and up to about 3 GiB."""

MOST_QUEUES = 10_000
"""Each state lists every queue's length."""


def _law_without_phases(model: Compiled) -> str | None:
    for key, by_queue in model.laws.items():
        for i, law in by_queue.items():
            if law.phases() is None:
                return (
                    f"The Markov chain needs exponential or phase-type times, and the {key} times of "
                    f"queue {model.names[i]!r} are {law!r}."
                )
    return None


def _too_many_queues(model: Compiled) -> str | None:
    if len(model) > MOST_QUEUES:
        return f"The Markov chain of {len(model):,} queues would have far too many states."
    return None


CHAIN = Backend(
    "The Markov chain",
    frozenset(
        {"arrival", "negative_arrival", "service", "p_plus", "p_minus", "population", "servers", "capacity"}
        | {"arrival=law", "negative_arrival=law", "service=law"}
        | {"batch", "trigger_plus", "trigger_minus", "reset_arrival", "p_reset"}
        | {"protect_service", "signal_hit=per_server"}
        | {"discipline=lcfs", "discipline=lcfs_preemptive", "discipline=ps", "discipline=random"}
        | {"victim=oldest", "victim=random", "victim=in_service"}
    ),
    conditions=(_too_many_queues, _law_without_phases),
)


def solve_chain(net: Network, max_states: int | None, progress: bool) -> Solution:
    try:
        refill = refill_ratios(net)
    except ModelError as error:
        raise NoProductFormError(f"The Markov chain has no law for a reset's refill. {error}") from None
    model = net.compiled
    search = Search(model, refill, max_states or MAX_STATES, progress)
    chain = search.settled_chain(Cut.first(model))
    return Solution.from_places(
        net,
        "chain",
        {**chain.measures, "positive_rate_in": chain.rate_in(CUSTOMER), "signal_rate_in": chain.rate_in(SIGNAL)},
        residual=chain.residual,
        lengths=ChainLengths(chain, search),
        states=len(chain.probability),
        cut={model.names[i]: int(chain.cut.longest[i]) for i in chain.cut.queues},
    )


class ChainLengths:
    """The joint law of the lengths. Asked about lengths near the cut or beyond it, it solves a longer chain."""

    def __init__(self, chain: FiniteChain, search: Search) -> None:
        self.chain, self.search = chain, search

    def probability(self, lengths: dict[int, int]) -> float:
        chain = self._reaching(lengths)
        matches = (chain.lengths[:, list(lengths)] == list(lengths.values())).all(axis=1)
        return float(chain.probability[matches].sum())

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        matches = ((self.chain.lengths[:, list(pattern)] > 0) == list(pattern.values())).all(axis=1)
        return float(self.chain.probability[matches].sum())

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        known = self._reaching({queue: up_to}).marginal(queue)[: up_to + 1]
        return np.append(known, np.zeros(up_to + 1 - len(known)))

    def _reaching(self, lengths: dict[int, int]) -> FiniteChain:
        cut, wanted = self.chain.cut, np.zeros(len(self.chain.model))
        wanted[list(lengths)] = list(lengths.values())
        beyond_base = np.where(cut.span > 0, np.maximum(wanted - cut.base, 0), 0.0)
        # Probabilities fall by some thirteen decades along a span, so half of it leaves six digits or more.
        if (beyond_base / np.maximum(cut.span, 1)).sum() > 0.5:
            longer = replace(cut, base=cut.base + beyond_base)
            self.chain = self.search.settled_chain(longer)
        return self.chain
