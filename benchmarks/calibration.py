"""Coverage of the intervals, and the verdict's false alarms and power: python benchmarks/calibration.py"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from models import MODELS

import gqsim as gq

SEEDS = range(1000)


def covers(load: float, seed: int) -> list[bool]:
    run = gq.simulate(gq.Network(arrival=1.5 * load, negative_arrival=0.5, service=1), seed=seed, progress=False)
    return [run.load.contains(load)[0], run.mean_length.contains(load / (1 - load))[0], run.converged]


def disagrees(net: gq.Network, theory: gq.Network, horizon: float | None, seed: int) -> bool:
    return not gq.compare(gq.simulate(net, horizon, seed=seed, progress=False), gq.solve(theory)).agrees


if __name__ == "__main__":
    recurrent, hundred = MODELS["recurrent"], MODELS["sparse 100"]
    verdicts = {
        "recurrent, no horizon": (recurrent, recurrent, None),
        "recurrent, horizon 100": (recurrent, recurrent, 100),
        "sparse 100, horizon 1e3": (hundred, hundred, 1e3),
        "sparse 100, horizon 1e5": (hundred, hundred, 1e5),
        "recurrent with db 1% fast, horizon 5e6": (recurrent.replace(service={"db": 2.02}), recurrent, 5e6),
    }
    with ProcessPoolExecutor() as pool:
        for name, case in verdicts.items():
            print(f"| {name} | {sum(pool.map(partial(disagrees, *case), SEEDS, chunksize=20))} |", flush=True)
        for load in (0.5, 0.9, 0.99):
            shares = np.mean(list(pool.map(partial(covers, load), SEEDS, chunksize=20)), axis=0)
            print(f"| {load} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
