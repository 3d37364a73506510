"""`Totals`: the summary of a run with classes by queue, from that of its cells."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from gqsim.estimate import Estimate
from gqsim.measures import MEASURES
from gqsim.simulation.statistics.diagnosis import Diagnosis
from gqsim.simulation.statistics.doubts import Doubt
from gqsim.simulation.statistics.summary import Summary
from gqsim.simulation.views import View

ADDED = ("growth_rate", "growth_stderr", "spread", "drift")
"""The findings of a diagnosis that add up over classes, at the most. Of the others, the worst class's counts."""


class Totals(Summary):
    """Chance is measured on the queues' own sums. All that a run may have missed is added up from the cells."""

    def __init__(self, cells: Summary) -> None:
        assert isinstance(cells.request, View)
        assert cells.whole_averages is not None
        self.cells, view = cells, View(cells.request.whole, of_cells=False)
        averages = view.own_averages(cells.whole_averages)
        super().__init__(view, self._diagnosis(), averages, cells.stretch, budget_spent=cells.budget_spent)
        self.deadlock = cells.deadlock

    def __reduce__(self) -> tuple[type[Summary], tuple[object, ...]]:
        return Totals, (self.cells,)

    def _by_queue(self, values: np.ndarray, combine: Callable[..., np.ndarray]) -> np.ndarray:
        return combine(values.reshape(*values.shape[:-1], len(self.cells.request.net), -1), axis=-1)

    def added(self, by_measure: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """From values whose last axis is the cells, the queues'."""
        return {
            name: self._by_queue(
                values, np.max if name in MEASURES and not MEASURES[name].adds_over_classes else np.sum
            )
            for name, values in by_measure.items()
        }

    def _diagnosis(self) -> Diagnosis:
        cells = self.cells.diagnosis
        arrays = {field.name: getattr(cells, field.name) for field in fields(cells)}
        arrays = {name: values for name, values in arrays.items() if isinstance(values, np.ndarray)}
        pooled = {name: self._by_queue(values, np.sum if name in ADDED else np.max) for name, values in arrays.items()}
        pooled["long_enough"] = self._by_queue(cells.long_enough, np.all)
        return replace(cells, start_bias=self.added(cells.start_bias), **pooled)  # type: ignore[arg-type]

    def _total(self, doubt: Doubt | None) -> Doubt | None:
        if doubt is None:
            return None
        return replace(
            doubt,
            below=self.added(doubt.below),
            above=self.added(doubt.above),
            time_share=self._by_queue(self.cells.traffic.share_of_queue * doubt.time_share, np.sum),
            infinite=None if doubt.infinite is None else self._by_queue(doubt.infinite, np.any),
        )

    @cached_property
    def _one_more(self) -> dict[str, np.ndarray]:
        return {name: self._by_queue(values, np.max) for name, values in self.cells._one_more.items()}

    @cached_property
    def short_run(self) -> Doubt | None:
        return self._total(self.cells.short_run)

    @cached_property
    def start_left_in(self) -> Doubt | None:
        return self._total(self.cells.start_left_in)

    @cached_property
    def _long_durations(self) -> Doubt | None:
        return self._total(self.cells._long_durations)

    @cached_property
    def doubts(self) -> list[Doubt]:
        return list(filter(None, map(self._total, self.cells.doubts)))

    @cached_property
    def settled(self) -> np.ndarray:
        return self._by_queue(self.cells.settled, np.all)

    def _unbounded_lengths(self, found: Estimate) -> Estimate:
        """A queue's length is unknown, or has no upper limit, if that of one of its classes is or has none."""
        cells = self.cells.measure("mean_length")
        mean = np.where(self._by_queue(np.isnan(cells.mean), np.any), np.nan, found.mean)
        high = np.where(self._by_queue(np.isinf(cells.high), np.any), np.inf, found.high)
        return Estimate(mean, found.stderr, found.low, high).where(~self.infinite, np.inf)


def by_queue(summary: Summary) -> Summary:
    """The summary itself, if there are no classes."""
    return Totals(summary) if isinstance(summary.request, View) else summary


def by_journey(cells: Summary, first_class: int) -> Summary:
    """The cells' summary, in which the whole network stands for those who entered it in this class."""
    assert isinstance(cells.request, View)
    assert cells.whole_averages is not None
    view = View(cells.request.whole, of_cells=True, journey=1 + first_class)
    vars(view)["outlook"] = cells.request.outlook
    return replace(cells, request=view, averages=view.own_averages(cells.whole_averages))
