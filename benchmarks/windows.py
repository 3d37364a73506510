"""What 48 windows a period add to the time of a run: python benchmarks/windows.py"""

import time

import numpy as np

import gqsim as gq

HALF_HOURS = np.arange(48) / 2
SHAPE = 1 + 0.8 * np.sin(2 * np.pi * HALF_HOURS / 24)
SHIFTS = gq.Schedule([0, 12], [14, 6], period=24)


def seconds(net: gq.Network, periods: int, **options: object) -> tuple[float, int]:
    """Of CPU, in the quickest of three runs; and the events."""
    best = np.inf
    for _ in range(3):
        start = time.process_time()
        run = gq.simulate(net, 24 * periods, seed=1, progress=False, **options)
        best = min(best, time.process_time() - start)
    return best, run.events


if __name__ == "__main__":
    print("| events a window | periods | no windows | windows | sojourns | both |\n|---|---|---|---|---|---|")
    for rate, periods in [(30, 4000), (1, 40_000), (0.001, 400_000)]:
        arrival = gq.Schedule(HALF_HOURS, rate * SHAPE, period=24)
        net = gq.Network(arrival=arrival, servers=SHIFTS, service=4, patience=3)
        timed = [seconds(net, periods, window=w, sojourn=sojourn) for sojourn in (False, True) for w in (None, 0.5)]
        cells = [f"{timed[0][1] / periods / 48:.2g}", f"{periods:,}", *(f"{each:.2f} s" for each, _ in timed)]
        print(f"| {' | '.join(cells)} |")
