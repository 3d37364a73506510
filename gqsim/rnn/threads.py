"""Keep BLAS to one thread on small work, where NumPy's and SciPy's thread pools only get in each other's way."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

WORTH_THREADS = 1e8


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def blas_threads(multiplications: float) -> AbstractContextManager[Any]:
    """A context for work whose matrix products each take about so many multiplications."""
    return nullcontext() if multiplications > WORTH_THREADS else _controller().limit(limits=1, user_api="blas")
