"""Coverage of the intervals, and the verdict's false alarms and power: python benchmarks/calibration.py [SEEDS]

It prints the tables of docs/calibration.md.
"""

import sys
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial

import numpy as np
from hard_cases import CASES
from models import MODELS

import gqsim as gq

RECURRENT, HUNDRED = MODELS["recurrent"], MODELS["sparse 100"]
RIGHT_THEORY = {
    "recurrent, no horizon": (RECURRENT, None),
    "recurrent, horizon 100": (RECURRENT, 100),
    "an overloaded queue, no horizon": (gq.Network(arrival=1.1, service=1), None),
    "100 sparse queues, horizon 1e3": (HUNDRED, 1e3),
    "100 sparse queues, horizon 1e5": (HUNDRED, 1e5),
}
WRONG_THEORY = {
    "recurrent with one service rate 1% off, horizon 5e6": (RECURRENT.replace(service={"db": 2.02}), 5e6, RECURRENT),
    "load 0.1 against the theory of load 0.999": (
        gq.Network(arrival=0.1, service=1),
        None,
        gq.Network(arrival=0.999, service=1),
    ),
}


def outcome(net: gq.Network, horizon: float | None, theory: gq.Network | None, seed: int) -> str:
    if theory is None:
        return gq.validate(net, horizon, seed=seed, progress=False).outcome
    return gq.compare(gq.simulate(net, horizon, seed=seed, progress=False), gq.solve(theory)).outcome


def trial(name: str, seed: int) -> object:
    return CASES[name](seed)


def print_coverage(pool: Executor, seeds: range) -> None:
    print("| case | intervals | their mean coverage | the lowest | converged |\n|---|---|---|---|---|")
    for name in CASES:
        trials = list(pool.map(partial(trial, name), seeds, chunksize=10))
        shares = np.mean([list(each.covered.values()) for each in trials], axis=0)
        converged = "" if trials[0].converged is None else f"{np.mean([each.converged for each in trials]):.0%}"
        print(f"| {name} | {len(shares)} | {shares.mean():.1%} | {shares.min():.1%} | {converged} |", flush=True)


def print_verdicts(pool: Executor, seeds: range) -> None:
    print("| model | agrees | disagrees | inconclusive |\n|---|---|---|---|")
    for name, case in ({name: (*case, None) for name, case in RIGHT_THEORY.items()} | WRONG_THEORY).items():
        counts = Counter(pool.map(partial(outcome, *case), seeds, chunksize=10))
        print(f"| {name} | {counts['agrees']} | {counts['disagrees']} | {counts['inconclusive']} |", flush=True)


if __name__ == "__main__":
    all_seeds = range(int(sys.argv[1]) if sys.argv[1:] else 400)
    with ProcessPoolExecutor() as workers:
        print_coverage(workers, all_seeds)
        print()
        print_verdicts(workers, all_seeds)
