"""Hard cases with schedules and windows, in the form of hard_cases.py.

The truths come from shift_queue.py, or from textbook formulas for a schedule that never changes.
"""

from functools import cache, partial

import numpy as np
from hard_cases import Case, Trial, erlang_b, lognormal
from shift_queue import ShiftQueue

import gqsim as gq
from gqsim import Network, Schedule

SOON = 0.1
"""The wait of the service level."""

TRUTH_ERROR = 2e-4
"""Of the equations' solution, as a share of it."""

CENTRE = ShiftQueue((2, 30, 50, 50, 10, 2), (1, 9, 12, 10, 3, 0), service=4, patience=2, capacity=25)
AMPLE = ShiftQueue((5, 20, 40, 20, 5, 0.02), (8, 14, 20, 14, 8, 2), service=4, patience=1, capacity=26)
RUSH = ShiftQueue((1, 8, 8, 1, 1, 1), (1,) * 6, service=5, patience=0.05, capacity=24)
SPARSE = ShiftQueue((0.05, 0.3, 0.3, 0, 0.05, 0.05), (1, 1, 2, 1, 0, 0), service=2, patience=0.3, capacity=4)
OVERNIGHT = ShiftQueue((3, 3, 3, 0, 0, 0, 0, 0), (2, 2, 2, 2, 0, 0, 0, 0), service=3, patience=0.01, capacity=20)


def read(windows: gq.Windows, name: str) -> gq.Estimate:
    if name.endswith("within"):
        return windows.waits.within(SOON, "served" if name.startswith("served") else None)[:, 0]
    if name.startswith("p9"):
        return windows.waits.quantile(float(name[1:]) / 100)[:, 0]
    return windows.estimate(name)[:, 0]


def holds(found: gq.Estimate, truth: np.ndarray | float) -> np.ndarray:
    return (found.low <= truth * (1 + TRUTH_ERROR) + 1e-12) & (truth * (1 - TRUTH_ERROR) - 1e-12 <= found.high)


def by_window(net: Network, truths: dict, overall: dict, seed: int, **options: object) -> Trial:
    run = gq.simulate(net, seed=seed, progress=False, window=1, sojourn=True, **options)
    covered = {name: bool(holds(run.estimate(name), truth)[0]) for name, truth in overall.items()}
    for name, truth in truths.items():
        found, is_defined = read(run.windows, name), ~np.isnan(truth * run.windows.end)
        covered |= {f"{name} {k}": bool(holds(found, truth)[k]) for k in np.flatnonzero(is_defined)}
    return Trial(run.converged, covered)


@cache
def solved(queue: ShiftQueue, repeats: bool) -> tuple[Network, dict, dict]:
    truths = queue.by_window(SOON, from_empty=not repeats)
    overall = queue.overall(truths)
    del truths["staff"]
    return Network(**queue.keywords(repeats)), truths, overall


def shifts(queue: ShiftQueue, repeats: bool, seed: int, **options: object) -> Trial:
    return by_window(*solved(queue, repeats), seed, **options)


def periodic(queue: ShiftQueue, periods: int | None, **options: object) -> Case:
    return partial(shifts, queue, True, horizon=periods and periods * len(queue.arrival), **options)


def first_day(queue: ShiftQueue, replications: int) -> Case:
    return partial(shifts, queue, False, horizon=len(queue.arrival), replications=replications)


def unchanging(arrival: float, truths: dict, periods: int, **model: object) -> Case:
    """Every window of a schedule with one value has the steady state's measures."""
    net = Network(arrival=Schedule([0], [arrival], period=4), **model)
    return partial(by_window, net, truths, {}, horizon=4 * periods)


def one_server(load: float, periods: int) -> Case:
    truths = {"load": load, "mean_length": load / (1 - load), "mean_wait": load / (1 - load)}
    truths["within"] = 1 - load * np.exp(-(1 - load) * SOON)
    truths |= {f"p{q}": np.log(load / (1 - q / 100)) / (1 - load) for q in (90, 99)}
    return unchanging(load, truths, periods, service=1)


CASES: dict[str, Case] = {
    "windows: a call centre, no horizon": periodic(CENTRE, None, precision=0.05),
    "windows: a call centre, 10 days": periodic(CENTRE, 10),
    "windows: a call centre, 300 days": periodic(CENTRE, 300),
    "windows: a call centre, 3 replications of 50 days": periodic(CENTRE, 50, replications=3),
    "windows: a call centre's first day, 10 replications": first_day(CENTRE, 10),
    "windows: hardly anybody waits, 300 days": periodic(AMPLE, 300),
    "windows: a rush that seldom fills the room, 300 days": periodic(RUSH, 300),
    "windows: the same rush once, 100 replications": first_day(RUSH, 100),
    "windows: most are empty, 100 days": periodic(SPARSE, 100),
    "windows: a few are left overnight, 500 days": periodic(OVERNIGHT, 500),
    "windows: load 0.9, with a memory of 25 periods, 2,000 periods": one_server(0.9, 2000),
    "windows: load 0.9, 30,000 periods": one_server(0.9, 30_000),
    "windows: load 0.5, 1,000 periods": one_server(0.5, 1000),
    "windows: lognormal service, σ = 1.5, 10,000 periods": unchanging(
        0.5, {"load": 0.5, "mean_wait": np.exp(1.5**2) / 2}, 10_000, service=lognormal(1.5)
    ),
    "windows: 135 servers and no waiting room, 200 periods": unchanging(
        100, {"prob_lost": erlang_b(100, 135)}, 200, service=1, servers=135, capacity=135
    ),
}
