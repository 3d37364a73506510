"""What the benchmarks share: a stopwatch, and rows of Markdown."""

import time
from collections.abc import Callable


def best_time(call: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*cells: str) -> str:
    return f"\n{row(*cells)}\n{'|---' * len(cells)}|"
