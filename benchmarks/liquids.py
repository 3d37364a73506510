"""The liquid state machine beside ReservoirPy's echo state network and the ESQN, each with 300 units.

python benchmarks/liquids.py [--task digits] [--seeds 3] [--max-events 1000000] [--no-peers | --only-peers]
"""

import argparse
import itertools
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from reservoirpy.nodes import Reservoir
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import header, row

from gqsim.rnn import ESQN, LSM

UNITS, TUNED_ON = 300, 400
"""Every reservoir is tuned on so many of the training sequences."""

Task = tuple[np.ndarray, np.ndarray]
"""Sequences, and the class at each of their steps. Only the last is asked for; the ESQN is tuned on them all."""


def digits() -> Task:
    data = load_digits()
    return data.images, np.repeat(data.target[:, None], 8, axis=1)


def delayed_xor(near: int, far: int) -> Task:
    """Synthetic: twenty random bits, and the XOR of those that came `near` and `far` steps before the last."""
    bits = np.random.default_rng(1).integers(2, size=(1600, 20))
    return bits[:, :, None].astype(float), np.roll(bits, near, axis=1) ^ np.roll(bits, far, axis=1)


TASKS = {"digits": digits} | {f"XOR {a}, {b}": partial(delayed_xor, a, b) for a, b in [(2, 3), (1, 4), (5, 6)]}


def ridge() -> Pipeline:
    return make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-8, 4, 13)))


def read_out(features: Callable[[np.ndarray], np.ndarray], train: Task, test: Task) -> float:
    return ridge().fit(features(train[0]), train[1][:, -1]).score(features(test[0]), test[1][:, -1])


def esn(train: Task, test: Task, seed: int) -> float:
    """The best of twelve settings by the readout's leave-one-out error."""

    def last_states(radius: float, leak: float, scaling: float, U: np.ndarray) -> np.ndarray:
        bias = np.random.default_rng(seed).uniform(-0.5, 0.5, UNITS)
        options = {"sr": radius, "lr": leak, "input_scaling": scaling, "input_connectivity": 0.5}
        states = Reservoir(UNITS, bias=bias, seed=seed, **options).run((U - train[0].mean()) / train[0].std())
        return np.asarray(states)[:, -1]

    def merit(features: Callable[[np.ndarray], np.ndarray]) -> float:
        return ridge().fit(features(train[0][:TUNED_ON]), train[1][:TUNED_ON, -1])[-1].best_score_

    settings = itertools.product((0.6, 0.95), (0.3, 1.0), (0.1, 0.3, 1.0))
    return read_out(max((partial(last_states, *each) for each in settings), key=merit), train, test)


def esqn(train: Task, test: Task, seed: int) -> float:
    """It tunes itself to give the class at every step. Its loads after the last step are then read out."""
    indicators = np.eye(train[1].max() + 1)[train[1][:TUNED_ON]]
    model = ESQN(UNITS, washout=0, n_trials=40, progress=False, random_state=seed)
    model.fit(list(train[0][:TUNED_ON]), list(indicators))
    return read_out(lambda U: np.array([model.transform(u)[-1] for u in U]), train, test)


def lsm(train: Task, test: Task, seed: int, max_events: int, steps: slice = slice(None)) -> str:
    start = time.process_time()
    model = LSM(UNITS, max_events=max_events, progress=False, random_state=seed)
    model.fit(train[0][:, steps], train[1][:, -1])
    seconds, accuracy = time.process_time() - start, model.score(test[0][:, steps], test[1][:, -1])
    return f"{accuracy:.3f} ({model.events_:,.0f} events, time scale {model.time_scale_:.2g}, fit {seconds:.0f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--max-events", type=int, default=1_000_000)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--only-peers", action="store_true")
    options = parser.parse_args()
    liquid = {"LSM": partial(lsm, max_events=options.max_events)}
    peers = {
        # Queues that are emptied at each step meet the last one empty, as if it were the only one.
        "LSM, emptied at each step": partial(lsm, max_events=options.max_events // 10, steps=slice(-1, None)),
        "ESN": lambda *given: f"{esn(*given):.3f}",
        "ESQN": lambda *given: f"{esqn(*given):.3f}",
        "ridge on all steps": lambda train, test, _: f"{read_out(lambda U: U.reshape(len(U), -1), train, test):.3f}",
    }
    models = ({} if options.only_peers else liquid) | ({} if options.no_peers else peers)
    print(header("task", "model", "seed", "accuracy"))
    for name in (name for name in TASKS if options.task in name):
        U, y = TASKS[name]()
        U_train, U_test, y_train, y_test = train_test_split(U, y, test_size=0.25, random_state=0, stratify=y[:, -1])
        for model, seed in itertools.product(models, range(options.seeds)):
            print(row(name, model, seed, models[model]((U_train, y_train), (U_test, y_test), seed)), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
