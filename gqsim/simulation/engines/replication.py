"""One independent run of a kernel, cut into slices of equal time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError
from gqsim.model import can_leave_unserved
from gqsim.simulation import request as checks
from gqsim.simulation.engines.choice import Choice, make_kernel
from gqsim.simulation.engines.deadlock import BlockingKernel, Deadlock, DeadlockError, deadlocked_queues
from gqsim.simulation.request import Request

MOST_AT_ONE_TIME = 50_000_000
"""Events with the clock standing still: more than the customers that can be followed, so no burst is mistaken."""

ENDLESS_QUIET = 1e12
"""A network with no outside streams has come to rest if no event came in this many times its time so far."""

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


def slice_ends(start: float, end: float, count: int) -> list[float]:
    """Of `count` equal slices. The last is `end` itself, with no rounding."""
    span = (end - start) / count
    return [*(start + k * span for k in range(1, count)), end]


def _observer_for(request: Request, sums: np.ndarray) -> _engine.Observer:
    """It adds to `sums`, which is laid out as a row."""
    ledger = None
    if request.sojourn or request.records:
        most_visits = checks.MOST_LOGGED if request.records else 0
        sojourns, waits, turned_away = (request.part(name, sums) for name in ("sojourns", "waits", "turned_away"))
        ledger = _engine.Ledger(
            sojourns, waits, turned_away, request.shortest_sojourns, request.sojourn_bits, most_visits
        )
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

    def __init__(self, choice: Choice, request: Request, stream: np.random.SeedSequence, report: Report) -> None:
        self.request, self.report = request, report
        self.observer: _engine.Observer | None = None
        self.logs: dict[str, _engine.Log] = {}
        self._observed = slice(request.layout["measures"].stop, request.width)
        self._events_when_time_moved, self._is_knotted, self._last_active = 0, False, 0.0
        self.deadlock: Deadlock | None = None
        if self._observed.start < request.width or request.trace or request.records:
            self._observer_sums = np.zeros(request.width)
            self.observer = observer = _observer_for(request, self._observer_sums)
            if observer.path is not None:
                self.logs["trace"] = observer.path
            if observer.ledger is not None and observer.ledger.visits is not None:
                self.logs["records"] = observer.ledger.visits
        self.kernel = make_kernel(choice, request, stream, self.observer)

    def fill(self, row: np.ndarray, until: float, last_event: float = np.inf) -> bool:
        """Run to `until` and put the sums in `row`, which must be zero; or give up after `last_event`.

        A deadlock raises `DeadlockError`.
        """
        kernel, observer = self.kernel, self.observer
        while kernel.now < until:
            if kernel.events >= last_event:
                return False
            self._call(kernel.advance, until, row)
            self._check_knot()
        if observer is not None:
            observer.settle(until)
            row[self._observed] = self._observer_sums[self._observed]
            self._observer_sums[self._observed] = 0
        return True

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

    def slices(self, start: float, end: float, count: int) -> np.ndarray:
        """Sums per unit of time, a row for each of `count` slices from `start` to `end`."""
        self.skip_to(start)
        rows = np.zeros((count, self.request.width))
        for row, until in zip(rows, slice_ends(start, end, count), strict=True):
            self.fill(row, until)
        rows /= (end - start) / count
        return rows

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
