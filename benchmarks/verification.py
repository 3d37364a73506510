"""False alarms of `verify`, and the smallest damage that it catches: python benchmarks/verification.py"""

import copy
from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from sklearn import datasets
from timing import header, row

from gqsim.rnn import RNNClassifier, RNNRegressor, Verification

Model: TypeAlias = RNNClassifier | RNNRegressor
Fitted: TypeAlias = list[tuple[Model, np.ndarray]]
Damage: TypeAlias = Callable[[Model, float, np.random.Generator], None]

DATA = [
    (RNNClassifier, datasets.load_iris),
    (RNNClassifier, datasets.load_wine),
    (RNNClassifier, datasets.load_breast_cancer),
    (RNNRegressor, datasets.load_diabetes),
]
SHAPES = {
    "24": {"hidden_layer_sizes": (24,)},
    "24, 16": {"hidden_layer_sizes": (24, 16)},
    "24, 16, 8": {"hidden_layer_sizes": (24, 16, 8)},
    "8, recurrent": {"hidden_layer_sizes": (8,), "recurrent": True},
}
ROWS = 2
SOUND_TRIALS, DAMAGE_TRIALS = 120, 8
"""For each shape, shared equally among the data sets. Damage has so many for each kind and size."""
SHORT_RUN = 1e5
SIZES = [0.2, 0.1, 0.05, 0.02, 0.01, 0.005]
TINY_SIZES = [10.0**-power for power in range(3, 11)]


def all_excitation(model: Model, kept: float, rng: np.random.Generator) -> None:
    model.w_plus_ *= kept


def one_neuron(model: Model, kept: float, rng: np.random.Generator) -> None:
    """All that excites a random output neuron: the slowest, so the hardest to see."""
    neuron = -1 - rng.integers(model.layer_sizes_[-1])
    model.w_plus_[:, neuron] *= kept
    model.bias_[neuron] *= kept


def one_link(model: Model, kept: float, rng: np.random.Generator) -> None:
    """The strongest excitatory link into a random output neuron."""
    neuron = -1 - rng.integers(model.layer_sizes_[-1])
    model.w_plus_[model.w_plus_[:, neuron].argmax(), neuron] *= kept


DAMAGES = {"every excitatory weight": all_excitation, "one output's excitation": one_neuron, "one link": one_link}


def fit(shape: dict[str, object]) -> Fitted:
    fitted = []
    for estimator, load in DATA:
        X, y = load(return_X_y=True)
        fitted.append((estimator(**shape, progress=False, random_state=0).fit(X, y), X))
    return fitted


def trial(
    fitted: Fitted,
    k: int,
    rng: np.random.Generator,
    events: float | None,
    damage: Damage | None = None,
    size: float = 0,
) -> Verification:
    model, X = fitted[k % len(fitted)]
    damaged = None
    if damage is not None:
        damaged = copy.deepcopy(model)
        damage(damaged, 1 - size, rng)
    return model.verify(rng.choice(X, ROWS), int(rng.integers(2**31)), events=events, simulated=damaged)


def caught_by_spikes(report: Verification) -> bool:
    frame = report.to_frame()
    return bool((frame.outcome[~frame.check.str.startswith("exact")] == "disagrees").any())


def smallest_caught(fitted: Fitted, damage: Damage, rng: np.random.Generator, *, by_spikes: bool) -> str:
    """Go down the sizes until a trial misses. The exact checks need no long run."""
    smallest = f"over {SIZES[0]:.0%}"
    for size in SIZES if by_spikes else SIZES + TINY_SIZES:
        for k in range(DAMAGE_TRIALS):
            report = trial(fitted, k, rng, None if by_spikes else 1000, damage, size)
            caught = caught_by_spikes(report) if by_spikes else report.outcome == "disagrees"
            if not caught:
                return smallest
        smallest = f"{100 * size:g}%" if by_spikes else f"{size:.0e}"
    return smallest


def main() -> None:
    rng = np.random.default_rng(0)
    models = {name: fit(shape) for name, shape in SHAPES.items()}

    columns = ["agrees", "inconclusive", "false alarms", "million events a row: median, most"]
    print(header("hidden neurons", "fastest over slowest rate, at most", *columns, "false alarms in short runs"))
    for name, fitted in models.items():
        outcomes, short, events = Counter(), Counter(), []
        for k in range(SOUND_TRIALS):
            report = trial(fitted, k, rng, None)
            outcomes[report.outcome] += 1
            events.append(report.events / ROWS / 1e6)
            short[trial(fitted, k, rng, SHORT_RUN).outcome] += 1
        spread = max(model.rate_.max() / model.rate_.min() for model, _ in fitted)
        counts = [outcomes[outcome] for outcome in ("agrees", "inconclusive", "disagrees")]
        cost = f"{np.median(events):.1f}, {max(events):.1f}"
        print(row(name, f"{spread:,.0f}", *counts, cost, short["disagrees"]), flush=True)

    print(header("hidden neurons", "lowered", "smallest caught", "by the spikes alone"))
    for name, fitted in models.items():
        for kind, damage in DAMAGES.items():
            sizes = [smallest_caught(fitted, damage, rng, by_spikes=by_spikes) for by_spikes in (False, True)]
            print(row(name, kind, *sizes), flush=True)


if __name__ == "__main__":
    main()
