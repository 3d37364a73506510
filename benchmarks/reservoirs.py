"""The ESQN beside ReservoirPy's echo state network, on one core.

python benchmarks/reservoirs.py [--traffic isp_traffic.csv] [speed | accuracy]
"""

import argparse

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


def tuned_esn(u: np.ndarray, y: np.ndarray, seed: int, trials: int) -> np.ndarray:
    """Tuned as the ESQN is: as many trials, at random and then around the best, and the same readout."""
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
        errors = np.mean((ridges(features(point), TRAIN) - y[:, None])[TRAIN:VALIDATE] ** 2, axis=0)
        if errors.min() < best[0]:
            best = errors.min(), point, errors.argmin()
    return ridges(features(best[1]), VALIDATE)[:, best[2]]


def accuracy(traffic: str | None) -> None:
    print(header("task", "ESQN", "ReservoirPy", "last value"))
    tasks = {
        "NARMA-10": narma10,
        "Mackey-Glass, 84 ahead": lambda _: ahead(datasets.mackey_glass(TEST + 84, seed=0), 84),
        "Santa Fe laser, 1 ahead": lambda _: ahead(datasets.santafe_laser(), 1),
        "a kinked function of past inputs": kinked,
    }
    if traffic:
        tasks["ISP traffic, 1 ahead"] = lambda _: ahead(np.loadtxt(traffic), 1)
    for name, task in tasks.items():
        errors = []
        for seed in range(5):
            u, y = task(seed)
            model = ESQN(100, progress=False, random_state=seed).fit(u[:VALIDATE], y[:VALIDATE])
            errors.append([nmse(model.predict(u), y), nmse(tuned_esn(u, y, seed, model.n_trials), y), nmse(u, y)])
        ours, theirs, last = np.median(errors, axis=0)
        print(row(name, f"{ours:.2g}", f"{theirs:.2g}", f"{last:.2g}" if "ahead" in name else ""), flush=True)


def speed() -> None:
    print(header("units", "ESQN `transform`", "ESQN `predict`", "ReservoirPy `run`", "ratio of the states"))
    u, y = narma10(0)
    long = np.tile(u, 3)[:, None]
    for units in (100, 500):
        model, peer = ESQN(units, n_trials=20, random_state=0).fit(u, y), Reservoir(units, seed=0)
        rates = [len(long) / best_time(lambda run=run: run(long)) for run in (model.transform, model.predict, peer.run)]
        print(row(units, *(f"{rate / 1e3:,.0f}" for rate in rates), f"{rates[0] / rates[2]:.0f}x"), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["speed", "accuracy"])
    parser.add_argument("--traffic", help="a file with one value a line")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.part != "accuracy":
            speed()
        if arguments.part != "speed":
            accuracy(arguments.traffic)
