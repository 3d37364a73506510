"""The ESQN beside ReservoirPy's echo state network, on one core.

python benchmarks/reservoirs.py [--traffic isp_traffic.csv] [--task Mackey] [--no-peer] [speed | accuracy]
"""

import argparse
import time
from functools import partial

import numpy as np
from reservoirpy import datasets
from reservoirpy.nodes import Reservoir
from scipy import linalg
from threadpoolctl import threadpool_limits
from timing import best_time, header, row

from gqsim.rnn import ESQN

WASHOUT, TRAIN, VALIDATE, TEST = 200, 4200, 5200, 7200
"""The step at which each stretch ends."""

Task = tuple[np.ndarray, np.ndarray]


def narma10(seed: int) -> Task:
    u, y = np.random.default_rng(seed).uniform(0, 0.5, TEST), np.zeros(TEST + 1)
    for t in range(9, TEST):
        y[t + 1] = 0.3 * y[t] + 0.05 * y[t] * y[t - 9 : t + 1].sum() + 1.5 * u[t - 9] * u[t] + 0.1
    return u, y[1:]


def kinked(seed: int) -> Task:
    u = np.random.default_rng(seed).uniform(-1, 1, TEST)
    return u, np.tanh(4 * np.roll(u, 2) * np.roll(u, 5)) + np.abs(np.roll(u, 1))


def ahead(series: np.ndarray, steps: int) -> Task:
    series = np.ravel(series).astype(float)
    return series[:TEST], series[steps : TEST + steps]


def nmse(found: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((found[VALIDATE:] - y[VALIDATE:]) ** 2) / y[VALIDATE:].var())


def tuned_esn(u: np.ndarray, y: np.ndarray, seed: int, trials: int) -> list[np.ndarray]:
    """Tuned as the ESQN is: as many trials, at random and then around the best, read out by states and squares.

    The second prediction is by the best reservoir with the products of states that the ESQN may add, if they help.
    """
    rng, inputs = np.random.default_rng(seed), (u[:, None] - u[:VALIDATE].mean()) / u[:VALIDATE].std()

    def features(point: np.ndarray) -> np.ndarray:
        bias = 10 ** (3 * point[3] - 2.5) * np.random.default_rng(seed).uniform(-1, 1, 100)
        options = {
            "sr": 0.1 + 1.4 * point[0],
            "lr": 10 ** (-2 * point[1] ** 2),
            "input_scaling": 10 ** (3.5 * point[2] - 3),
        }
        states = Reservoir(100, input_connectivity=0.05 + 0.95 * point[4], bias=bias, seed=seed, **options).run(inputs)
        states = (states - states[WASHOUT:TRAIN].mean(0)) / (states[WASHOUT:TRAIN].std(0) + 1e-9)
        return np.column_stack([states, states**2 - 1, inputs, np.ones(TEST)])

    def with_products(F: np.ndarray) -> np.ndarray:
        return np.hstack([F, *(F[:, :100] * np.roll(F[:, :100], distance, axis=1) for distance in (42, 28, 14))])

    def validated(F: np.ndarray) -> np.ndarray:
        """The error at each penalty."""
        return np.mean((ridges(F, TRAIN) - y[:, None])[TRAIN:VALIDATE] ** 2, axis=0)

    def ridges(F: np.ndarray, end: int) -> np.ndarray:
        values, vectors = linalg.eigh(F[WASHOUT:end].T @ F[WASHOUT:end])
        moments = vectors.T @ (F[WASHOUT:end].T @ y[WASHOUT:end])
        return F @ (vectors @ (moments[:, None] / (np.abs(values)[:, None] + end * 10.0 ** np.arange(0, -15, -1))))

    best = np.inf, rng.random(5), 0
    for trial in range(trials):
        share = trial / trials
        point = (
            rng.random(5)
            if share < 0.25
            else np.clip(best[1] + rng.normal(0, 0.3 - 0.25 * share, 5) * (rng.random(5) < 0.5), 0, 1)
        )
        errors = validated(features(point))
        if errors.min() < best[0]:
            best = errors.min(), point, errors.argmin()
    chosen = features(best[1])
    plain, errors = ridges(chosen, VALIDATE)[:, best[2]], validated(with_products(chosen))
    return [plain, ridges(with_products(chosen), VALIDATE)[:, errors.argmin()] if errors.min() < best[0] else plain]


def accuracy(traffic: str | None, only: str, peer: bool) -> None:
    peers = ["ReservoirPy", "ReservoirPy with products"] if peer else []
    print(header("task", "ESQN", "its linear part alone", *peers, "last value"))
    tasks = {
        "NARMA-10": narma10,
        "Mackey-Glass, 84 ahead": lambda _: ahead(datasets.mackey_glass(TEST + 84, seed=0), 84),
        "Santa Fe laser, 1 ahead": lambda _: ahead(datasets.santafe_laser(), 1),
        "a kinked function of past inputs": kinked,
    }
    if traffic:
        tasks["ISP traffic, 1 ahead"] = lambda _: ahead(np.loadtxt(traffic), 1)
    for name, task in tasks.items():
        if only not in name:
            continue
        errors = []
        for seed in range(5):
            u, y = task(seed)
            model = ESQN(100, progress=False, random_state=seed).fit(u[:VALIDATE], y[:VALIDATE])
            predictions = [model.predict(u), model.without_reservoir().predict(u)]
            if peer:
                predictions += tuned_esn(u, y, seed, model.n_trials)
            errors.append([nmse(found, y) for found in [*predictions, u]])
        *medians, last = (f"{median:.2g}" for median in np.median(errors, axis=0))
        print(row(name, *medians, last if "ahead" in name else ""), flush=True)


def speed() -> None:
    print(header("units", "ESQN `transform`", "ESQN `predict`", "ReservoirPy `run`", "ratio of the states"))
    u, y = narma10(0)
    long = np.tile(u, 3)[:, None]
    for units in (100, 500):
        model, peer = ESQN(units, n_trials=20, random_state=0).fit(u, y), Reservoir(units, seed=0)
        runs = model.transform, model.predict, peer.run
        rates = [len(long) / best_time(partial(run, long), 5, time.process_time) for run in runs]
        print(row(units, *(f"{rate / 1e3:,.0f}" for rate in rates), f"{rates[0] / rates[2]:.0f}x"), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["speed", "accuracy"])
    parser.add_argument("--traffic", help="a file with one value a line")
    parser.add_argument("--task", default="", help="only the tasks whose names contain this")
    parser.add_argument("--no-peer", action="store_true", help="leave out ReservoirPy, which takes most of the time")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.part != "accuracy":
            speed()
        if arguments.part != "speed":
            accuracy(arguments.traffic, arguments.task, not arguments.no_peer)
