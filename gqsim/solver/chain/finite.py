"""`FiniteChain`: the Markov chain of a network under one cut, built and solved."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gqsim import _engine
from gqsim.model import Compiled, kernel_rules
from gqsim.solver.chain.cut import Cut
from gqsim.solver.chain.phases import Phases
from gqsim.solver.stationary import long_run_probabilities

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Report = Callable[[float], None]
"""Told the share of the work that is done."""

BUILDING, SOLVING = 0.15, 0.7
"""About their shares of the time. Taking the sums is the rest."""


class TooManyStates(Exception):
    """The chain passed its limit while it was being built."""


class FiniteChain:
    """Building and solving happen in the constructor. `expected_states` is only for reports of progress."""

    def __init__(
        self,
        model: Compiled,
        phases: Phases,
        refill: np.ndarray,
        cut: Cut,
        max_states: int,
        expected_states: float,
        report: Report,
    ) -> None:
        from scipy.sparse import csr_array

        self.model, self.cut = model, cut
        n, links = len(model), len(model.transitions.rate)
        sizes = {**dict.fromkeys(_engine.SUMS, n), "misses": n, "losses": n, "links": links, "drift": n}
        ends = np.cumsum(list(sizes.values()))
        self._layout = {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}
        builder = self._builder(phases, refill, max_states)
        while builder.explored < builder.found:
            builder.explore()
            if builder.is_too_large:
                raise TooManyStates
            report(BUILDING * min(builder.explored / expected_states, 1))

        row_ends, moves, takes_time = builder.take_arrays()
        count = len(row_ends)
        rates = csr_array(
            (moves["rate"].copy(), moves["target"].copy(), np.append(np.int32(0), row_ends)), (count,) * 2
        )
        del moves
        weights = long_run_probabilities(rates, 0, lambda share: report(BUILDING + SOLVING * share))
        self.residual = _residual(rates, weights)
        del rates

        self.takes_time = bool(weights[takes_time].any())
        """False if a chain of signals goes on for ever, as it can among queues that are held at their lengths."""
        weights /= weights[takes_time].sum() or 1.0
        totals, state = np.zeros(ends[-1]), 0
        while state < count:
            state = builder.add_sums(weights, state, totals)
            report(BUILDING + SOLVING + (1 - BUILDING - SOLVING) * state / count)
        self.sums = {name: totals[columns] for name, columns in self._layout.items()}
        """Per unit of time: the kernel's sums, the observer's, and the drift of each queue that is held."""
        self.lengths, self.probability = builder.lengths()[takes_time], weights[takes_time]
        """Of each state that takes time."""

    def _builder(self, phases: Phases, refill: np.ndarray, max_states: int) -> _engine.ChainBuilder:
        model, cut, n = self.model, self.cut, len(self.model)
        # Where the rules of order change no length, the plainest ones save outcomes and states.
        matters = phases.has_law & ((phases.keeps_order > 0) | model.transitions.ever_signalled)
        discipline = np.where((phases.keeps_order > 0) | (model.discipline == "ps"), model.discipline, "fcfs")
        rules = kernel_rules(model, refill, discipline=discipline, victim=np.where(matters, model.victim, "newest"))

        row, nothing = np.zeros(self._layout["drift"].stop), np.zeros(0)
        failures = row[self._layout["misses"].start : self._layout["losses"].stop].reshape(2, n)
        empty = np.zeros(n, np.int64)
        observer = _engine.Observer(empty, row[self._layout["links"]], np.zeros((n, 0)), nothing, failures, (), 0, None)
        # No draw has any effect, but a kernel needs something to draw from.
        common = (model.transitions.wiring, rules, empty, np.random.SFC64(0), observer, _engine.Durations([], 1, 0))
        no_streams = np.zeros(0, np.int32)

        # The start is forgotten wherever customers come from outside.
        population = np.where(model.transitions.fed, cut.pinned, model.population).astype(np.int64)
        most_present = 0
        if phases.has_law.any():
            room = np.where(cut.span + cut.pinned > 0, cut.longest + cut.pinned, model.capacity)
            most_present = int(room[model.transitions.fed].sum() + population.sum() + n)
            # While a state is loaded, some queues still hold the customers of the one before.
            kernel: _engine.EventKernel = _engine.CustomerKernel(
                *common, no_streams, np.full(n, -1, np.int32), min(2 * most_present, 2**30)
            )
        else:
            kernel = _engine.EventKernel(*common, no_streams)
        instant_rate = model.transitions.total_rate or 1.0
        return _engine.ChainBuilder(kernel, row, phases, cut, population, instant_rate, most_present, max_states)

    def marginal(self, queue: int) -> np.ndarray:
        """The probability of each length, up to the longest that the queue has in any state."""
        return np.bincount(self.lengths[:, queue], self.probability)

    def spans_needed(self) -> np.ndarray:
        return self.cut.spans_needed({i: self.marginal(i) for i in self.cut.queues})

    def far_tails(self) -> np.ndarray:
        """The probability that each queue is in the last quarter of its span; zero if it is not cut."""
        tails = np.zeros(len(self.model))
        for i in self.cut.queues:
            tails[i] = self.marginal(i)[int(self.cut.base[i] + 0.75 * self.cut.span[i]) :].sum()
        return tails

    @property
    def dropped(self) -> np.ndarray:
        """The rate at which the cut turns customers away from each queue."""
        return np.where(self.cut.span > 0, self.sums["losses"], 0.0)

    @cached_property
    def measures(self) -> dict[str, np.ndarray]:
        """By the names of `Solution`'s fields."""
        model, queues = self.model, range(len(self.model))
        busy = [self.probability @ np.minimum(self.lengths[:, i], model.servers[i]) for i in queues]
        queued = [self.probability @ np.maximum(self.lengths[:, i] - model.servers[i], 0) for i in queues]
        return {
            "load": np.minimum(self.sums["busy_time"], 1),
            "mean_length": self.sums["length_time"],
            "mean_queued": np.array(queued),
            "busy_servers": np.array(busy),
            "throughput": self.sums["services"],
            "kill_rate": self.sums["kills"],
            "loss_rate": self.sums["losses"] - self.dropped,
        }

    def rate_in(self, kind: int) -> np.ndarray:
        """Of customers, or of signals, at each queue."""
        links = self.model.transitions
        return np.bincount(links.target, self.sums["links"] * (links.kind == kind), len(self.model) + 1)[:-1]


def _residual(rates: csr_array, weights: np.ndarray) -> float:
    """The largest relative gap between the flows into a state and out of it."""
    inflow, outflow = rates.T @ weights, rates.sum(axis=1) * weights
    judged = (weights > 1e-250) & (outflow > 0)
    return float(np.abs(inflow[judged] / outflow[judged] - 1).max(initial=0))
