"""`FiniteChain`: the Markov chain of a network under one cut, built and solved."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.errors import NoProductFormError
from gqsim.model import CUSTOMER, customer_kernel, has_operations, kernel_rules
from gqsim.solver.chain.cut import Cut
from gqsim.solver.chain.deadlock import refuse_any_deadlock
from gqsim.solver.chain.layout import Layout
from gqsim.solver.chain.phases import Phases
from gqsim.solver.chain.traffic import customer_arrivals
from gqsim.solver.stationary import long_run_probabilities

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Report = Callable[[float], None]
"""Told the share of the work that is done."""

BUILDING, SOLVING = 0.15, 0.7
"""About their shares of the time. Taking the sums is the rest."""

FIELDS = {
    "load": "busy_time",
    "mean_length": "length_time",
    "mean_queued": "queued",
    "busy_servers": "working",
    "throughput": "services",
    "kill_rate": "kills",
    "loss_rate": "losses",
    "abandon_rate": "abandons",
    "blocked": "blocked_time",
    "downtime": "down_time",
}
"""Of `Solution`, and the sum behind each."""

MOST_CUSTOMERS = 2**24
"""That the kernel may follow at once: some gigabytes."""


class TooManyStates(Exception):
    """The chain passed its limit while it was being built."""


class FiniteChain:
    """Building and solving happen in the constructor. `expected_states` is only for reports of progress."""

    def __init__(
        self,
        layout: Layout,
        phases: Phases,
        refill: np.ndarray,
        cut: Cut,
        max_states: int,
        expected_states: float,
        report: Report,
    ) -> None:
        from scipy.sparse import csr_array

        self.model, self.cut = layout.model, cut
        n, links = len(self.model), len(self.model.transitions.rate)
        sums = (*_engine.SUMS, *_engine.EXTRA_SUMS) if has_operations(self.model) else _engine.SUMS
        sizes = {**dict.fromkeys(sums, n), "misses": n, "losses": n, "links": links, "removed": n}
        ends = np.cumsum(list(sizes.values()))
        self._columns = {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}
        builder = self._builder(layout, phases, refill, max_states)
        while builder.explored < builder.found:
            builder.explore()
            if builder.has_too_many_outcomes:
                raise NoProductFormError(
                    "The Markov chain is too large: one event can go in too many ways to list them, as when chance "
                    "decides for each member of a large batch."
                )
            if builder.is_too_large:
                raise TooManyStates
            report(BUILDING * min(builder.explored / expected_states, 1))

        row_ends, moves, takes_time, blockages = builder.take_arrays()
        count = len(row_ends)
        rates = csr_array(
            (moves["rate"].copy(), moves["target"].copy(), np.append(np.int32(0), row_ends)), (count,) * 2
        )
        del moves
        if not cut.pinned.any():
            refuse_any_deadlock(layout, rates, blockages)
        weights = long_run_probabilities(rates, 0, lambda share: report(BUILDING + SOLVING * share))
        self.residual = _residual(rates, weights)
        del rates

        self.takes_time = bool(weights[takes_time].any())
        """False if a chain of signals goes on for ever, as it can among queues that are held at their lengths."""
        weights /= weights[takes_time].sum() or 1.0
        bounded = np.flatnonzero(cut.span + cut.pinned).tolist()
        totals, servers, state = np.zeros(ends[-1]), np.zeros((3, n)), 0
        lengths, levels = np.empty((count, n), np.int32), np.empty((count, len(bounded)), np.int32)
        while state < count:
            state = builder.add_sums(weights, state, totals, servers, lengths, levels)
            report(BUILDING + SOLVING + (1 - BUILDING - SOLVING) * state / count)
        self.sums = {name: totals[columns] for name, columns in self._columns.items()}
        """Per unit of time: the kernel's sums, the observer's, and the customers removed to keep within the cut.

        At a place that is held, those are its drift.
        """
        self.sums["working"], self.sums["queued"], starts = servers
        if layout.pools.any():
            self._share_among_classes(layout.pools, starts)
        self.lengths, self.probability = lengths[takes_time], weights[takes_time]
        """Of each state that takes time."""
        self._levels = dict(zip(bounded, levels[takes_time].T, strict=True))

    def _share_among_classes(self, pools: np.ndarray, starts: np.ndarray) -> None:
        """Where all services are alike, each class has as much of them as it has of their starts."""
        sums, queue_of = self.sums, self.model.queue_of
        cells = pools & (queue_of != np.arange(len(queue_of)))
        in_all = np.bincount(queue_of, starts)[queue_of]
        share = np.divide(starts, in_all, out=np.zeros(len(starts)), where=in_all > 0)
        for name in ("busy_time", "working", "services"):
            sums[name] = np.where(cells, share * sums[name][queue_of], sums[name])
        sums["length_time"] = np.where(cells, sums["queued"] + sums["working"], sums["length_time"])

    def _builder(self, layout: Layout, phases: Phases, refill: np.ndarray, max_states: int) -> _engine.ChainBuilder:
        model, cut, n = self.model, self.cut, len(self.model)
        # A refill needs a limit. This one turns nobody away, since the builder keeps the queue within its cut.
        capacity = np.where((refill[model.queue_of] > 0) & (cut.span > 0), cut.longest + 1, model.capacity)
        rules = kernel_rules(model, refill, capacity=capacity, discipline=layout.discipline, victim=layout.victim)

        row, nothing = np.zeros(self._columns["removed"].stop), np.zeros(0)
        failures = row[self._columns["misses"].start : self._columns["losses"].stop].reshape(2, n)
        empty, link_counts = np.zeros(n, np.int64), row[self._columns["links"]]
        observer = _engine.Observer(empty, link_counts, np.zeros((n, 0)), nothing, failures, (), 0, None)
        durations, laws = phases.as_durations()
        # No draw has any effect, but a kernel needs something to draw from.
        common = (
            model.transitions.wiring,
            rules,
            empty,
            np.random.SFC64(0),
            observer,
            durations,
            np.zeros(0, np.int32),
        )
        kernel = (
            customer_kernel(model, laws, common, MOST_CUSTOMERS)
            if layout.follows_customers
            else _engine.EventKernel(*common)
        )
        instant_rate = model.transitions.total_rate or 1.0
        population = layout.population.astype(np.int64)
        return _engine.ChainBuilder(kernel, row, layout, phases, cut, population, instant_rate, max_states)

    def marginal(self, place: int) -> np.ndarray:
        """The probability of each length, up to the longest that the place has in any state."""
        return np.bincount(self.lengths[:, place], self.probability)

    def spans_needed(self) -> np.ndarray:
        """A class that seldom waits may do so only when another is long, so the others' view of each counts too."""
        cut, needed = self.cut, self.cut.span.copy()
        steepens = self.model.can_abandon | np.isinf(self.model.servers)
        for i in cut.places:
            others = [j for j in cut.places if j != i and cut.group[j] == cut.group[i]]
            views = [self.probability, *(self.probability * self._levels[j] for j in others)]
            marginals = [np.bincount(self._levels[i], view) for view in views]
            needed[i] = max(cut.span_needed(i, marginal, steepens=steepens[i]) for marginal in marginals)
        return needed

    def far_tails(self) -> np.ndarray:
        """The probability that each place is in the last quarter of its span; zero if it is not cut."""
        tails = np.zeros(len(self.model))
        for i in self.cut.places:
            tails[i] = self.probability[self._levels[i] >= int(self.cut.base[i] + 0.75 * self.cut.span[i])].sum()
        return tails

    @cached_property
    def measures(self) -> dict[str, np.ndarray]:
        """By the names of `Solution`'s fields."""
        measures = {field: self.sums[name] for field, name in FIELDS.items() if name in self.sums}
        return measures | {"load": np.minimum(measures["load"], 1)}

    def rate_in(self, kind: int) -> np.ndarray:
        """Of customers, or of signals, at each place."""
        model, links = self.model, self.model.transitions
        rates = np.bincount(links.target, self.sums["links"] * (links.kind == kind), len(model) + 1)[:-1]
        if kind != CUSTOMER:
            return rates
        return rates + (customer_arrivals(model) - model.arrival)  # a batch takes its link once


def _residual(rates: csr_array, weights: np.ndarray) -> float:
    """The largest relative gap between the flows into a state and out of it."""
    inflow, outflow = rates.T @ weights, rates.sum(axis=1) * weights
    judged = (weights > 1e-250) & (outflow > 0)
    return float(np.abs(inflow[judged] / outflow[judged] - 1).max(initial=0))
