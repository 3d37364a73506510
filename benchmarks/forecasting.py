"""The ESQN on real series, as a share of the error of the better of the last value and a ridge autoregression.

python benchmarks/forecasting.py [development] [held-out] [--folder CSV_FOLDER] [--seeds N] [--each]
"""

import argparse
from pathlib import Path

import numpy as np
import real_series
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits
from timing import header, row

from gqsim.rnn import ESQN

TRAINING_SHARE = 0.7
LAGS = 50
LEAD = 6
MOST_HORIZON, ORIGINS = 24, 24
INTERVALS = (0.8, 0.95)
LIMIT = 1.05
SERIES_IN_A_FIT = 5

Shares = list[float]
"""Of the baseline's error: with the reservoir, and without."""


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def baseline_error(series: np.ndarray, train: int, origins: np.ndarray, horizons: np.ndarray) -> float:
    """The better one's, in hindsight. An origin is the number of values known. The autoregression is iterated."""
    scale, lags = np.diff(series[:train]).std(), LAGS if train >= 70 else train // 2
    changes = np.diff(series) / scale
    rows = sliding_window_view(changes[: train - 1], lags + 1)
    ridge = RidgeCV(np.logspace(-3, 4, 15)).fit(rows[:, :-1], rows[:, -1])
    paths = sliding_window_view(changes, lags)[origins - 1 - lags]
    for _ in range(horizons.max()):
        paths = np.column_stack([paths, ridge.predict(paths[:, -lags:])])
    predicted = scale * paths[:, lags:].cumsum(1)[:, horizons - 1]
    actual = series[origins[:, None] + horizons - 1] - series[origins - 1, None]
    return min(rms(actual), rms(actual - predicted))


def forecasts(model: ESQN, series: np.ndarray, origins: np.ndarray, steps: int, interval: float | None) -> np.ndarray:
    stream, found = model.stream(), []
    for piece in np.split(series, origins)[:-1]:
        stream.predict(piece)
        found.append(stream.forecast(steps, interval=interval))
    return np.array(found)


def training_steps(series: np.ndarray) -> int:
    return int(TRAINING_SHARE * len(series))


def one_step(model: ESQN, series: np.ndarray) -> Shares:
    train = training_steps(series)
    baseline = baseline_error(series, train, np.arange(train, len(series)), np.array([1]))
    return [rms(each.predict(series)[train - 1 : -1] - series[train:]) / baseline for each in with_and_without(model)]


def windows(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The origins of forecasts, and (origins, horizon) values that follow them."""
    train = training_steps(series)
    horizon = min(MOST_HORIZON, (len(series) - train) // 3)
    origins = np.unique(np.linspace(train, len(series) - horizon, ORIGINS).astype(int))
    return origins, series[origins[:, None] + np.arange(horizon)]


def many_steps(model: ESQN, series: np.ndarray) -> Shares:
    origins, actual = windows(series)
    horizon = actual.shape[1]
    baseline = baseline_error(series, training_steps(series), origins, np.arange(1, horizon + 1))
    errors = [forecasts(each, series, origins, horizon, None) - actual for each in with_and_without(model)]
    return [rms(error) / baseline for error in errors]


def with_and_without(model: ESQN) -> tuple[ESQN, ESQN]:
    return model, model.without_reservoir()


def stuck(series: np.ndarray, until: float) -> np.ndarray:
    """A copy that holds its value from a third of the way through the test stretch until this share of it."""
    train, changed = training_steps(series), series.copy()
    start, end = (train + int(share * (len(series) - train)) for share in (1 / 3, until))
    changed[start:end] = series[start - 1]
    return changed


def shared_models(several: list[np.ndarray], seed: int) -> list[ESQN]:
    """For each series, a model of it and of about four others, which lie far from it in the list."""
    count = max(len(several) // SERIES_IN_A_FIT, 1)
    groups = [[series[: training_steps(series)] for series in several[k::count]] for k in range(count)]
    models = [ESQN(progress=False, random_state=seed).fit(group) for group in groups]
    return [models[k % count] for k in range(len(several))]


def measure(series: np.ndarray, shared: ESQN, seed: int) -> tuple[dict[str, Shares], np.ndarray]:
    """The shares by task, and the intervals' coverage."""
    train = training_steps(series)
    model, tested = ESQN(progress=False, random_state=seed).fit(series[:train]), np.arange(train, len(series))
    found = {"one step": one_step(model, series)}

    baseline = baseline_error(series, train, tested, np.array([1]))
    for learning in ("rls", "lms"):
        stream = model.stream(learning)
        stream.predict(series[: train - 1])
        errors = stream.learn(series[train - 1 : -1], series[train:]) - series[train:]
        found[f"a stream that learns by `{learning}`"] = [rms(errors) / baseline, found["one step"][1]]

    ahead = ESQN(progress=False, random_state=seed).fit(series[: train - LEAD], series[LEAD:train])
    baseline = baseline_error(series, train, tested[: 1 - LEAD], np.array([LEAD]))
    found[f"`fit(U, y)`, {LEAD} steps ahead"] = [
        rms(each.predict(series)[train - 1 : -LEAD] - series[train - 1 + LEAD :]) / baseline
        for each in with_and_without(ahead)
    ]

    found[f"`forecast`, up to {MOST_HORIZON} steps"] = many_steps(model, series)
    found["one step, stuck for a while"] = one_step(model, stuck(series, 2 / 3))
    found["one step, stuck for good"] = one_step(model, stuck(series, 1))
    found["one step, unrelated series in one fit"] = one_step(shared, series)
    found["`forecast`, unrelated series in one fit"] = many_steps(shared, series)

    (origins, actual), coverage = windows(series), []
    for interval in INTERVALS:
        _, lower, upper = forecasts(model, series, origins, actual.shape[1], interval).swapaxes(0, 1)
        coverage.append(np.mean((lower <= actual) & (actual <= upper)))
    return found, np.array(coverage)


def report(title: str, named: dict[str, np.ndarray], seeds: int, each: bool) -> None:
    several = list(named.values())
    shared = [shared_models(several, seed) for seed in range(seeds)]
    results = [[measure(series, shared[seed][k], seed) for seed in range(seeds)] for k, series in enumerate(several)]
    names, tasks = list(named), list(results[0][0][0])
    print(f"\n{title}: {len(names)} series, {seeds} seeds")
    print(header("task", "geometric mean", "linear part alone", f"series above {LIMIT}", "worst"))
    shares = np.array([[list(found.values()) for found, _ in by_seed] for by_seed in results])
    means, worst = np.exp(np.log(shares).mean((0, 1))), shares[..., 0].max(1)
    for task, (whole, linear), column in zip(tasks, means, worst.T, strict=True):
        culprit = f"{column.max():.2f} ({names[column.argmax()]})"
        print(row(task, f"{whole:.3f}", f"{linear:.3f}", (column > LIMIT).sum(), culprit))

    coverage = np.array([[covered for _, covered in by_seed] for by_seed in results]).mean(1)
    print(header("interval", "mean coverage", "lowest tenth of series", "lowest"))
    for interval, column in zip(INTERVALS, coverage.T, strict=True):
        print(row(interval, *(f"{value:.2f}" for value in (column.mean(), np.quantile(column, 0.1), column.min()))))
    if each:
        print(header("series", "steps", *tasks, "one step, linear part alone"))
        for name, by_task, linear in zip(names, worst, shares[:, 0, 0, 1], strict=True):
            print(row(name, len(named[name]), *(f"{share:.2f}" for share in [*by_task, linear])), flush=True)


if __name__ == "__main__":
    SETS = {"development": real_series.DEVELOPMENT, "held-out": real_series.HELD_OUT}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=" or ".join(SETS))
    parser.add_argument("--folder", type=Path, help="of CSV files, each with one value a line")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--each", action="store_true", help="also give each series' worst share over the seeds")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.folder:
            report(arguments.folder.name, real_series.in_folder(arguments.folder), arguments.seeds, arguments.each)
        for name in arguments.sets or ([] if arguments.folder else SETS):
            report(name, real_series.packaged(SETS[name]), arguments.seeds, arguments.each)
