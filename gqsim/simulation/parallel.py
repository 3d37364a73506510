"""Run tasks here, on threads or on any executor, and hand back their results in order.

A task's result depends on its arguments alone, so the results are the same however they are run, and an
executor may run a task again if a worker dies.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from gqsim.errors import ModelError
from gqsim.model import show, whole
from gqsim.progress import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Result = TypeVar("Result")
Share = Callable[[float], None]
"""A task calls this often, with the share of its work that is done."""

MOST_AHEAD = 256
"""Tasks given to an executor beyond the one whose result is awaited."""

MOST_THREADS = 4096

EXECUTOR_WIDTH = 32
"""A guess at how many workers an executor has, since it does not tell."""

POLL = 0.05
"""Seconds between looks at the progress, and at Ctrl-C."""


@dataclass
class _Watch:
    """What the tasks of one run tell their caller, and hear from it."""

    shares: dict[int, float] = field(default_factory=dict)
    stopped: bool = False


_WATCHES: dict[bytes, _Watch] = {}
"""By a token that can be pickled. A task finds its watch only if it runs in this process."""


def _run(token: bytes, index: int, function: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
    watch = _WATCHES.get(token) or _Watch()

    def report(share: float) -> None:
        if watch.stopped:
            raise InterruptedError
        watch.shares[index] = share

    return function(*arguments, report)


def _executor_of(given: object) -> Executor:
    executor = given.get_executor() if hasattr(given, "get_executor") else given  # a Dask client
    if not hasattr(executor, "submit"):
        raise ModelError(f"executor is {show(given)}. Give a concurrent.futures.Executor, or a Dask client.")
    return cast("Executor", executor)


def _thread_count(workers: object) -> int:
    if workers is None:
        return 1
    if workers == -1:
        return os.cpu_count() or 1
    return whole("workers", workers, 1, MOST_THREADS)


class Pool:
    def __init__(self, workers: object, executor: object, progress: Progress) -> None:
        if executor is not None and workers is not None:
            raise ModelError("An executor has its own workers. Give workers or executor, not both.")
        self.executor = None if executor is None else _executor_of(executor)
        self.threads = _thread_count(workers)
        self.progress = progress

    @property
    def width(self) -> int:
        """How many tasks it takes to keep everything busy, or a guess."""
        return self.threads if self.executor is None else EXECUTOR_WIDTH

    def map(
        self, function: Callable[..., Result], tasks: Sequence[tuple[object, ...]]
    ) -> Generator[Result, None, None]:
        """function(*task, report) for each task."""
        if self.executor is not None:
            yield from self._spread(self.executor, MOST_AHEAD, function, tasks)
        elif min(self.threads, len(tasks)) > 1:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(self.threads, "gqsim") as threads:
                yield from self._spread(threads, 2 * self.threads, function, tasks)
        else:
            for done, task in enumerate(tasks):
                yield function(*task, partial(self._report, done, len(tasks)))

    def _report(self, done: int, count: int, under_way: float) -> None:
        self.progress.update((done + under_way) / count)

    def _spread(
        self, executor: Executor, ahead: int, function: Callable[..., Result], tasks: Sequence[tuple[object, ...]]
    ) -> Generator[Result, None, None]:
        from concurrent.futures import CancelledError, wait

        token, watch = os.urandom(16), _Watch()
        pending: deque[Future[Result]] = deque()
        _WATCHES[token] = watch
        try:
            for done in range(len(tasks)):
                for index in range(done + len(pending), min(done + ahead, len(tasks))):
                    pending.append(executor.submit(_run, token, index, function, tasks[index]))
                while True:
                    self._report(done, len(tasks), sum(watch.shares.copy().values()))  # tasks write to it meanwhile
                    if wait([pending[0]], timeout=POLL).done:
                        break
                    if any(future.cancelled() for future in pending):  # `wait` never hears of these
                        raise CancelledError("The executor was shut down, or cancelled this run's tasks.")
                watch.shares.pop(done, None)
                yield pending.popleft().result()
        finally:
            watch.stopped = True
            for future in pending:
                future.cancel()
            del _WATCHES[token]


def blocks(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
