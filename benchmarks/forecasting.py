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


def measure(series: np.ndarray, seed: int) -> tuple[dict[str, tuple[float, float]], np.ndarray]:
    """By task, the share of the baseline's error with the reservoir and without; and the intervals' coverage."""
    train, steps = int(TRAINING_SHARE * len(series)), len(series)
    model = ESQN(progress=False, random_state=seed).fit(series[:train])
    both, tested = (model, model.without_reservoir()), np.arange(train, steps)
    baseline = baseline_error(series, train, tested, np.array([1]))
    found = {"one step": [rms(each.predict(series)[train - 1 : -1] - series[train:]) / baseline for each in both]}

    for learning in ("rls", "lms"):
        stream = model.stream(learning)
        stream.predict(series[: train - 1])
        errors = stream.learn(series[train - 1 : -1], series[train:]) - series[train:]
        found[f"a stream that learns by `{learning}`"] = [rms(errors) / baseline, found["one step"][1]]

    ahead = ESQN(progress=False, random_state=seed).fit(series[: train - LEAD], series[LEAD:train])
    baseline = baseline_error(series, train, tested[: 1 - LEAD], np.array([LEAD]))
    found[f"`fit(U, y)`, {LEAD} steps ahead"] = [
        rms(each.predict(series)[train - 1 : -LEAD] - series[train - 1 + LEAD :]) / baseline
        for each in (ahead, ahead.without_reservoir())
    ]

    horizon = min(MOST_HORIZON, len(tested) // 3)
    origins = np.unique(np.linspace(train, steps - horizon, ORIGINS).astype(int))
    actual = series[origins[:, None] + np.arange(horizon)]
    baseline = baseline_error(series, train, origins, np.arange(1, horizon + 1))
    errors = [forecasts(each, series, origins, horizon, None) - actual for each in both]
    found[f"`forecast`, up to {MOST_HORIZON} steps"] = [rms(error) / baseline for error in errors]

    coverage = []
    for interval in INTERVALS:
        _, lower, upper = forecasts(model, series, origins, horizon, interval).swapaxes(0, 1)
        coverage.append(np.mean((lower <= actual) & (actual <= upper)))
    return {task: (whole, linear) for task, (whole, linear) in found.items()}, np.array(coverage)


def report(title: str, named: dict[str, np.ndarray], seeds: int, each: bool) -> None:
    results = [[measure(series, seed) for seed in range(seeds)] for series in named.values()]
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
