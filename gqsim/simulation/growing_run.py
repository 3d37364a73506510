"""A run with no horizon, which adds slices for as long as it is asked to."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import shift_rate
from gqsim.simulation.budget import Budget
from gqsim.simulation.engines.choice import Choice
from gqsim.simulation.engines.replication import Ending, Replication, Report
from gqsim.simulation.engines.windows import WindowKeeper, window_width
from gqsim.simulation.histograms import Histograms
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.summary import Summary
from gqsim.simulation.statistics.window_batches import WindowBatches
from gqsim.simulation.timetable import FEWEST_SLICES
from gqsim.simulation.views import finest

FEWEST_EVENTS = 500_000
"""A run with no horizon is not judged before it has had these, or a quarter of its budget."""

FIRST_CHECK = 1 / 8
"""Where periods hold very many events, slices are fewer, so that the first check takes this share of the budget."""

ROOM_FOR_RETRIES = 1024
"""Retries can make events come ever faster. Where there may be some, the first slices are this many times shorter."""


def slice_count(request: Request, horizon: float = np.inf) -> int:
    """64, but fewer where rows are so wide that memory matters, or there is next to nothing to put in them."""
    rate, width = request.model.transitions.total_rate, max(request.width, window_width(request))
    if rate < 500 / horizon or window_width(request) > 2**21:
        return FEWEST_SLICES
    if width > 2**19 or rate < 1000 / horizon:
        return 16
    return 32 if width > 2**18 else 64


class GrowingRun:
    """A replication whose slices are merged in pairs whenever the rows are full, so that memory stays flat.

    `ceiling` is the most events that the fewest slices may take, where each must be a whole period.
    """

    def __init__(
        self,
        choice: Choice,
        request: Request,
        stream: np.random.SeedSequence,
        report: Report,
        warmup: float | None,
        budget: Budget,
        ceiling: float,
    ) -> None:
        self.request, self.warmup, self.start, self.budget = request, warmup, warmup or 0.0, budget
        links, timetable = request.model.transitions, request.timetable
        self.fewest_events, self.count = min(FEWEST_EVENTS, budget.first // 4), slice_count(request)
        self.ceiling, shifts = ceiling, shift_rate(request.model)

        sure_events = (links.outside_rate + shifts) * timetable.period
        if FEWEST_SLICES * sure_events > ceiling:
            raise self._period_too_long(sure_events)
        while self.count > 2 * FEWEST_SLICES and self.count * sure_events > FIRST_CHECK * budget.first:
            self.count //= 2
        self.span = self.fewest_events / self.count / (links.total_rate + shifts or 1.0)
        if finest(request).outlook.detours.has_diversions:
            self.span /= ROOM_FOR_RETRIES
        self.span = timetable.rounded_up(max(self.span, self.start * 1e-9))

        self.rows, self.filled = np.zeros((2 * self.count, request.slice_width)), 0
        self.histograms = Histograms(request, 2 * self.count) if request.sojourn else None
        self.windows = WindowKeeper(request, self.start, self.span, 2 * self.count + 1) if timetable.window else None
        self.replication = Replication(choice, request, stream, report, self.windows)
        self.work_at_start = 0

    def warm_up(self) -> None:
        self.replication.skip_to(self.start)
        self.work_at_start = self.replication.work

    @property
    def duration(self) -> float:
        return self.filled * self.span

    @property
    def work(self) -> int:
        """In events, since the warm-up that was given."""
        return self.replication.work - self.work_at_start

    @property
    def spent(self) -> float:
        """The share of the budget."""
        return self.work / self.budget.events

    def go_to_next_check(self) -> bool:
        """Run until half as long again, or a third. False if the budget ends first."""
        count = self.count
        while True:
            before = self.work
            if not self._fill_slice():
                return False
            self.filled += 1
            may_end = self.filled >= (FEWEST_SLICES if self.request.timetable.period else count)
            if may_end and self.work + 2 * (self.work - before) > self.budget.events:
                return False
            if self.filled == 2 * count:
                self.rows[:count] = self.rows[::2] + self.rows[1::2]
                self.rows[count:], self.filled, self.span = 0, count, 2 * self.span
                if self.windows is not None:
                    self.windows.merge_pairs()
                if self.histograms is not None:
                    self.histograms.merge_pairs()
            has_had_enough = self.work >= self.fewest_events
            if self.filled in (count, 3 * count // 2) and (has_had_enough or self.replication.is_still()):
                return True

    def _fill_slice(self) -> bool:
        until = self.start + (self.filled + 1) * self.span
        fill = partial(self.replication.fill_slice, self.rows, self.filled, self.histograms, until)
        if self.filled >= FEWEST_SLICES:
            return fill(self.work_at_start + self.budget.events)
        if self.span != self.request.timetable.period:
            return fill()
        allowed = self.ceiling * (self.filled + 1) / FEWEST_SLICES
        if not fill(self.work_at_start + allowed) or self.work > allowed:
            raise self._period_too_long(self.work / (self.filled + 1))
        return True

    def _period_too_long(self, events: float) -> ModelError:
        return ModelError(
            f"One period of {self.request.timetable.period:g} holds {events:.2g} events or more, and the budget does "
            f"not reach to the {FEWEST_SLICES} whole periods that a run or a replication needs. Raise max_events, or "
            "give a horizon."
        )

    def summary(self) -> Summary:
        slices = self.rows[: self.filled] / self.span
        if self.histograms is None:
            self.request.with_totals(slices)
        summary = Summary.of_one(self.request, slices, self.histograms, self.warmup, self.start + self.duration)
        if self.windows is None:
            return summary
        kept = self.windows.sums.part(slice(summary.diagnosis.cut, self.filled))
        no_histograms = kept._replace(waits=kept.waits[..., :0])  # they play no part in stopping
        return replace(summary, windows=WindowBatches.of_slices(no_histograms))

    def finish(self, summary: Summary) -> tuple[Summary, list[Ending]]:
        """The last summary, with windows that count those who were present at the end too."""
        ending = self.replication.ending()
        if self.windows is not None:
            self.replication.follow_those_present(self.start + self.duration)
            kept = self.windows.sums.part(slice(summary.diagnosis.cut, self.filled))
            summary = replace(summary, windows=WindowBatches.of_slices(kept))
        return summary, [ending]
