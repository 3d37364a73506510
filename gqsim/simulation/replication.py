"""One independent run of a kernel, cut into slices of equal time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gqsim.simulation.engines import make_kernel
from gqsim.simulation.request import Request, path_too_long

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
    path: np.ndarray | None


class Replication:
    def __init__(self, engine: str, request: Request, stream: np.random.SeedSequence, report: Report) -> None:
        self.request, self.report = request, report
        self.observer = request.observer()
        self.kernel = make_kernel(engine, request, stream, self.observer)

    def fill(self, row: np.ndarray, until: float, last_event: float = np.inf) -> bool:
        """Run to `until` and put the sums in `row`, which must be zero; or give up after `last_event`."""
        kernel, observer = self.kernel, self.observer
        own = self.request.layout["flows"].start
        sums = row if observer is None else row[:own]
        while kernel.now < until:
            if kernel.events >= last_event:
                return False
            kernel.advance(until, sums)
            self.report(kernel.now, kernel.events)
            if observer is not None and observer.overflowed:
                raise path_too_long()
        if observer is not None:
            observer.collect(until, row[own:])
        return True

    def skip_to(self, time: float) -> None:
        if time > 0:
            self.fill(np.zeros(self.request.width), time)

    def slices(self, start: float, end: float, count: int) -> np.ndarray:
        """Sums per unit of time, a row for each of `count` slices from `start` to `end`."""
        self.skip_to(start)
        rows, span = np.zeros((count, self.request.width)), (end - start) / count
        for k, row in enumerate(rows, 1):
            self.fill(row, end if k == count else start + k * span)
        rows /= span
        return rows

    def is_still(self) -> bool:
        """Whether nothing can ever happen again."""
        net = self.request.net
        return net._transitions.outside_rate == 0 and not net.service[self.kernel.lengths() > 0].any()

    def ending(self) -> Ending:
        kernel = self.kernel
        path = self.observer.sample_path() if self.observer is not None and self.request.trace else None
        return Ending(kernel.now, kernel.lengths(), kernel.events, kernel.arrivals, kernel.exits, kernel.kills, path)
