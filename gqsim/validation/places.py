"""What is compared, with an entry for each place: the queues, and then their cells if classes are compared too."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gqsim.estimate import Estimate
from gqsim.measures import MEASURES, magnitudes
from gqsim.model import Network
from gqsim.simulation import Run
from gqsim.solver import Solution


class RunByPlace:
    def __init__(self, run: Run, with_classes: bool) -> None:
        self.run, self.with_classes = run, with_classes
        self._results = (run, run.by_class) if with_classes else (run,)
        self.settled = np.concatenate([each.settled.ravel() for each in self._results])
        self.growing = np.concatenate([each.growing.ravel() for each in self._results])
        queues = np.arange(len(run.network))
        self.queue_of = np.append(queues, queues.repeat(len(run.network.classes) * with_classes))

    def estimate(self, measure: str) -> Estimate:
        return Estimate.joined([each.estimate(measure) for each in self._results])

    @property
    def growth_rate(self) -> Estimate:
        return Estimate.joined([each.growth_rate for each in self._results])

    def exact(self, solution: Solution, name: str) -> np.ndarray:
        """One of a solution's arrays, for the same places."""
        totals = getattr(solution, name)
        return np.append(totals, getattr(solution.by_class, name)) if self.with_classes else totals

    def magnitudes(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """What to judge each error against. A class is held against itself, so a rare one is never negligible.

        One that piles up may never be served at all, and is held against its queue.
        """
        net = self.run.network
        sizes = magnitudes({name: each[: len(net)] for name, each in values.items()})
        if not self.with_classes:
            return sizes
        of_cells = magnitudes({name: each[len(net) :] for name, each in values.items()}, len(net.classes))
        piles_up = np.isinf(values["mean_length"])
        for name, of_queues in sizes.items():
            least = np.where(piles_up, MEASURES[name].negligible * of_queues[self.queue_of], 0.0)
            sizes[name] = np.maximum(np.append(of_queues, of_cells[name]), least)
        return sizes

    def rows(self, measures: list[str], other: Network) -> dict[str, np.ndarray]:
        """The places that get a row: each queue, and each class that can come there in this network or the other."""
        is_queue = np.arange(len(self.queue_of)) < len(other)
        if not self.with_classes:
            return dict.fromkeys(measures, is_queue)
        ours, theirs = self.run.network.compiled, other.compiled
        starts = np.append(self.run.initial_state, self.run.by_class.initial_state)
        comes = ours.transitions.reached_from(starts > 0) | theirs.transitions.reached_from(theirs.population > 0)
        return {measure: is_queue | (comes & MEASURES[measure].adds_over_classes) for measure in measures}


def count_rows(rows: Mapping[str, np.ndarray]) -> int:
    return sum(int(np.count_nonzero(each)) for each in rows.values())
