"""Run tasks here, on threads or on any executor, and hand back their results in order.

A task's result depends on its arguments alone, so the results are the same however they are run, and an
executor may run a task again if a worker dies.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gqsim.errors import ModelError
from gqsim.model.values import show, whole
from gqsim.progress import Progress

Result = TypeVar("Result")
Share = Callable[[float], None]
"""A task calls this often, with the share of its work that is done."""

MOST_AHEAD = 256
"""Tasks given to an executor beyond the one whose result is awaited."""


@dataclass
class _Watch:
    shares: dict[int, float] = field(default_factory=dict)
    stopped: bool = False


_WATCHES: dict[bytes, _Watch] = {}
"""By a token that can be pickled. A task finds its watch only if it runs in this process."""


def _run(token: bytes, index: int, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    watch = _WATCHES.get(token) or _Watch()

    def report(share: float) -> None:
        if watch.stopped:
            raise InterruptedError
        watch.shares[index] = share

    return function(*arguments, report)


class Pool:
    def __init__(self, workers: Any, executor: Any, progress: Progress) -> None:
        if executor is not None and workers is not None:
            raise ModelError("An executor has its own workers. Give workers or executor, not both.")
        self.executor = executor.get_executor() if hasattr(executor, "get_executor") else executor  # a Dask client
        if not (self.executor is None or hasattr(self.executor, "submit")):
            raise ModelError(f"executor is {show(executor)}. Give a concurrent.futures.Executor, or a Dask client.")
        self.threads = (
            1 if workers is None else (os.cpu_count() or 1) if workers == -1 else whole("workers", workers, 1, 4096)
        )
        self.progress = progress

    @property
    def width(self) -> int:
        """How many tasks it takes to keep everything busy, or a guess."""
        return self.threads if self.executor is None else 32

    def map(self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> Generator[Result, None, None]:
        """function(*task, report) for each task."""
        if self.executor is None and min(self.threads, len(tasks)) <= 1:
            for done, task in enumerate(tasks):
                yield function(*task, lambda share, done=done: self.progress.update((done + share) / len(tasks)))
        else:
            yield from self._spread(function, tasks)

    def _spread(
        self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]
    ) -> Generator[Result, None, None]:
        from concurrent.futures import CancelledError, ThreadPoolExecutor, wait

        token, pending = os.urandom(16), deque[Any]()
        watch = _WATCHES[token] = _Watch()
        with ExitStack() as stack:
            executor = self.executor or stack.enter_context(ThreadPoolExecutor(self.threads, "gqsim"))
            ahead = MOST_AHEAD if self.executor else 2 * self.threads
            try:
                for done in range(len(tasks)):
                    for index in range(done + len(pending), min(done + ahead, len(tasks))):
                        pending.append(executor.submit(_run, token, index, function, tasks[index]))
                    while True:
                        self.progress.update((done + sum(list(watch.shares.values()))) / len(tasks))
                        if wait([pending[0]], timeout=0.05).done:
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
