"""Keep BLAS to one thread on small work, where NumPy's and SciPy's thread pools only get in each other's way."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

WORTH_THREADS = 1e8


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


class _OneThread:
    """The limit belongs to the whole process, so the first fit to start sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.close()

    def forget_other_threads(self) -> None:
        """A forked child has none of its parent's fits, so none of them would lift the limit or free the lock."""
        self._limit.close()
        self._lock, self._users = threading.Lock(), 0


_one_thread = _OneThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_one_thread.forget_other_threads)


def blas_threads(multiplications: float) -> AbstractContextManager[None]:
    """A context for work whose matrix products each take about so many multiplications."""
    return nullcontext() if multiplications > WORTH_THREADS else _one_thread.held()
