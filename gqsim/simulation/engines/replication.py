"""One independent run of a kernel, cut into slices of equal time."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError
from gqsim.model import can_leave_unserved
from gqsim.simulation import checks
from gqsim.simulation.engines.choice import Choice, make_kernel
from gqsim.simulation.engines.deadlock import BlockingKernel, Deadlock, DeadlockError, deadlocked_queues
from gqsim.simulation.engines.windows import WindowKeeper, WindowSums
from gqsim.simulation.histograms import Histograms
from gqsim.simulation.request import Request
from gqsim.simulation.timetable import Slicing, check_last_window

MOST_AT_ONE_TIME = 50_000_000
"""Events with the clock standing still: more than the customers that can be followed, so no burst is mistaken."""

ENDLESS_QUIET = 1e12
"""A network with no outside streams has come to rest if no event came in this many times its time so far."""

FOLLOWED_FOR, FOLLOWED_IF_STEADY, FEWEST_FOLLOWED = 8, 0.25, 10_000
"""Those present at the end are followed for so many times the run's own events, or for this many if that is more. In
a steady state they are a small part of all, and a queue that does not clear by then never will."""

FEWEST_FOLLOWED_BY_TWIN = 500
"""Its events cost in proportion to the queue's length, so 10,000 at a queue that has closed would take minutes."""

MOST_DOUBLINGS = 40
"""Of the time for which they are followed, from one window. Whoever is left by then is stuck."""

Result = TypeVar("Result")
Report = Callable[[float, int], None]
"""Told the time and the events so far, between chunks of work."""


@dataclass
class Ending:
    """Where a replication stopped, and its exact counts from time 0."""

    time: float
    state: np.ndarray
    events: int
    arrivals: int
    exits: int
    kills: int
    losses: int
    abandons: int
    logs: dict[str, np.ndarray]
    """The trace and the records, if they were asked for."""
    deadlock: Deadlock | None = None
    windows: WindowSums | None = None
    """By slice, until they are gathered into a summary."""
    histograms: Histograms | None = None
    """Likewise."""


def slice_ends(start: float, end: float, count: int) -> list[float]:
    """Of `count` equal slices. The last is `end` itself, with no rounding."""
    span = (end - start) / count
    return [*(start + k * span for k in range(1, count)), end]


def _observer_for(request: Request, sums: np.ndarray, windows: _engine.WindowBook | None) -> _engine.Observer:
    """It adds to `sums`, which is laid out as a row."""
    ledger = None
    if request.sojourn or request.records or windows is not None:
        most_visits = checks.MOST_LOGGED if request.records else 0
        parts = [request.part(name, sums) for name in ("sojourns", "waits", "unserved_waits", "turned_away")]
        sojourns, waits, unserved_waits, turned_away = parts
        shortest, bits = request.shortest_sojourns, request.sojourn_bits
        ledger = _engine.Ledger(sojourns, waits, unserved_waits, turned_away, shortest, bits, most_visits, windows)
    return _engine.Observer(
        request.initial,
        link_counts=request.part("flows", sums),
        length_times=request.part("histogram", sums),
        pattern_times=request.part("pattern", sums),
        failures=request.part("failures", sums),
        watched=request.pattern,
        most_steps=checks.MOST_LOGGED if request.trace else 0,
        ledger=ledger,
    )


class Replication:
    """A row holds the kernel's own sums, and then the observer's."""

    def __init__(
        self,
        choice: Choice,
        request: Request,
        stream: np.random.SeedSequence,
        report: Report,
        windows: WindowKeeper | None = None,
    ) -> None:
        self.request, self.report, self.windows = request, report, windows
        self.observer: _engine.Observer | None = None
        self.logs: dict[str, _engine.Log] = {}
        self._observed = slice(request.layout["measures"].stop, request.width)
        self._events_when_time_moved, self._is_knotted, self._last_active = 0, False, 0.0
        self._fewest_followed = FEWEST_FOLLOWED_BY_TWIN if choice.engine == "simpy" else FEWEST_FOLLOWED
        self.deadlock: Deadlock | None = None
        if self._observed.start < request.width or request.trace or request.records or windows is not None:
            self._observer_sums = np.zeros(request.width)
            self.observer = observer = _observer_for(request, self._observer_sums, windows.book if windows else None)
            if observer.path is not None:
                self.logs["trace"] = observer.path
            if observer.ledger is not None and observer.ledger.visits is not None:
                self.logs["records"] = observer.ledger.visits
        self.kernel = make_kernel(choice, request, stream, self.observer)

    @property
    def work(self) -> int:
        """The events so far, and as many more as the windows have taken the time of."""
        return self.kernel.events + (self.windows.book.work if self.windows else 0)

    def fill(self, row: np.ndarray, until: float, last_event: float = np.inf) -> bool:
        """Run to `until` and put the sums in `row`, which must be zero; or give up after `last_event`.

        A deadlock raises `DeadlockError`.
        """
        is_filled = self._run(row, until, last_event)
        if is_filled and self.observer is not None:
            row[self._observed] = self._observer_sums[self._observed]
            self._observer_sums[self._observed] = 0
        return is_filled

    def _run(self, row: np.ndarray, until: float, last_event: float) -> bool:
        """As `fill`, but the observer keeps its sums."""
        kernel = self.kernel
        advance = kernel.advance
        if self.windows is not None and self.windows.start < until <= self.windows.book.end:
            check_last_window(until, self.request.window)
            advance = getattr(kernel, "advance_by_windows", self._advance_by_one_window)
        while kernel.now < until:
            if self.work >= last_event:
                return False
            self._call(advance, until, row)
            self._check_knot()
        if self.observer is not None:
            self.observer.settle(until)
        return True

    def fill_slice(
        self,
        rows: np.ndarray,
        k: int,
        histograms: Histograms | None,
        until: float,
        last_event: float = np.inf,
        *,
        will_go_on: bool = False,
    ) -> bool:
        """As `fill`, for row k. With `histograms`, a row has the unbinned columns alone, and has its totals."""
        if histograms is None:
            return self.fill(rows[k], until, last_event)
        if is_filled := self._run(self._observer_sums, until, last_event):
            rows[k] = histograms.add(self.request, k, self._observer_sums, will_go_on=will_go_on)
        return is_filled

    def _advance_by_one_window(self, until: float, row: np.ndarray) -> None:
        """What the compiled kernels do by themselves, for the twin."""
        assert self.windows is not None
        book = self.windows.book
        stop = book.next_stop(until, self.kernel.now)
        self.kernel.advance(stop, np.asarray(book.unbooked))
        if self.kernel.now == stop:
            book.book(row)

    def follow_those_present(self, end: float) -> None:
        """After the `ending`, run on until all who came before `end` have left, so that their windows count them.

        Otherwise the last windows would hold only those who left soon. Whoever does not leave is booked as present.
        """
        assert self.windows is not None
        timetable, record = self.request.timetable, self.kernel.record_those_present  # type: ignore[attr-defined]
        share = FOLLOWED_IF_STEADY if timetable.is_folded_steady else FOLLOWED_FOR
        last_event = self.work + max(share * self.kernel.events, self._fewest_followed)
        self.windows.book.end, self.logs, self.report = end, {}, lambda *_: None
        unused_row = np.zeros(self.request.width)
        with suppress(ModelError, DeadlockError):  # such as a trace that runs out: it is past the time asked about
            for k in range(MOST_DOUBLINGS):
                if not self.windows.count_present(record):
                    return
                if not self.fill(unused_row, self.kernel.now + timetable.window * 2**k, last_event):
                    break
        self.windows.count_present(record)

    def lengths_at(self, times: np.ndarray, loads: np.ndarray | None = None) -> np.ndarray:
        """The state at each of the sorted `times`, the events at that time included: (times, places).

        `loads`, of the same shape, is filled too if it is given. It carries on through a deadlock.
        """
        times = np.ascontiguousarray(times, float)
        lengths, reached = np.empty((len(times), len(self.request.initial)), np.int64), 0
        while reached < len(times):
            rest = times[reached:], lengths[reached:], None if loads is None else loads[reached:]
            reached += self._call(self.kernel.advance_through, *rest)
        return lengths

    def _call(self, advance: Callable[..., Result], *arguments: object) -> Result:
        """Have the kernel do one chunk of work; then report progress, and check the limits."""
        kernel, before, events = self.kernel, self.kernel.now, self.kernel.events
        try:
            result = advance(*arguments)
        except _engine.TooManyCustomers:
            raise checks.too_many_customers(self.request.net, kernel.lengths()) from None
        self.report(kernel.now, kernel.events)
        if kernel.events > events:
            self._last_active = kernel.now
        if kernel.now > before:
            self._events_when_time_moved = kernel.events
        elif kernel.events > self._events_when_time_moved + MOST_AT_ONE_TIME:
            raise ModelError(
                f"The clock has stood at {before:g} for {MOST_AT_ONE_TIME:,} events, so some law gives times that are "
                "zero, or too short to add to it. Give that law longer times."
            )
        self._check_logs()
        return result

    def _check_knot(self) -> None:
        """A knot that signals could undo is looked at again after each chunk, since those may stop coming."""
        kernel, model = cast(BlockingKernel, self.kernel), self.request.model
        if not (getattr(kernel, "has_knot", False) or self._is_knotted):
            return
        kernel.has_knot = False
        if (queues := deadlocked_queues(model, kernel)).any():
            names = tuple(model.queues[i] for i in np.flatnonzero(queues))
            self.deadlock = Deadlock(np.array([kernel.knot_time]), names)
            raise DeadlockError(kernel.knot_time, names)
        self._is_knotted = bool(kernel.stuck_queues(can_leave_unserved(model)).any())

    def _check_logs(self) -> None:
        for option, log in self.logs.items():
            if log.overflowed:
                raise checks.log_too_long(option)

    def skip_to(self, time: float) -> None:
        if time > 0:
            self.fill(np.zeros(self.request.width), time)

    def slices(self, slicing: Slicing, histograms: Histograms | None = None) -> np.ndarray:
        """Run to the horizon, and give the sums per unit of time: a row for each slice, less what `histograms` take."""
        self.skip_to(slicing.start)
        rows = np.zeros((slicing.count, self.request.slice_width if histograms else self.request.width))
        # Short slices cost less in one call, but an observer's sums and a deadlock need a look after each.
        kernel, needs_looks = self.kernel, self.observer is not None or "when_full" in self.request.model.options
        if isinstance(kernel, _engine.Kernel) and not needs_looks:
            ends, filled = np.array(slicing.ends(), float), 0
            while filled < len(rows):
                filled += self._call(kernel.advance_by_slices, ends[filled:], rows[filled:])
        else:
            for k, until in enumerate(slicing.ends()):
                self.fill_slice(rows, k, histograms, until, will_go_on=k + 1 < len(rows))
        if slicing.horizon > slicing.end:
            self.skip_to(slicing.horizon)
        return slicing.per_unit_of_time(rows)

    def is_still(self) -> bool:
        """Whether nothing can ever happen again."""
        model = self.request.model
        if model.transitions.outside_rate > 0 or model.failure.any():
            return False
        rates = (model.service + model.patience * model.can_abandon)[self.kernel.lengths() > 0]
        # Those who are left may all be blocked for good, or hold a server that never finishes.
        return not rates.any() or self.kernel.now > ENDLESS_QUIET * (self._last_active + 1 / rates[rates > 0].min())

    def ending(self) -> Ending:
        kernel = self.kernel
        if self.request.records:
            kernel.record_those_present()  # type: ignore[attr-defined]
            self._check_logs()
        logs = {option: log.to_array() for option, log in self.logs.items()}
        counts = kernel.events, kernel.arrivals, kernel.exits, kernel.kills, kernel.losses, kernel.abandons
        return Ending(kernel.now, kernel.lengths(), *counts, logs, self.deadlock)
