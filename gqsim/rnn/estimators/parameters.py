"""Check an estimator's parameters, and what is passed to `fit` beside the data."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from gqsim.rnn.spiking.readout import FEWEST_EVENTS

Test = Callable[[object], bool]


def _number(least: float, below: float = math.inf, kind: type = Real) -> Test:
    return lambda value: isinstance(value, kind) and least <= value < below  # type: ignore[operator]


def _word(*words: str) -> Test:
    return lambda value: isinstance(value, str) and value in words


def _none(value: object) -> bool:
    return value is None


def _flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def _sizes(value: object) -> bool:
    return all(map(_number(1, kind=Integral), np.ravel(np.array(value, object))))


def _budget(value: object) -> bool:
    return _number(FEWEST_EVENTS, 1e12)(value) and value % 1 == 0  # type: ignore[operator]


def _class_weights(value: object) -> bool:
    return isinstance(value, Mapping) and all(map(_number(0), value.values()))


RULES: dict[str, tuple[str, list[Test]]] = {
    "hidden_layer_sizes": ("whole numbers above 0, such as (20, 10)", [_none, _sizes]),
    "solver": ('"auto", "lbfgs", "lm", "adam" or "gd"', [_word("auto", "lbfgs", "lm", "adam", "gd")]),
    "recurrent": ("True or False", [_flag]),
    "alpha": ('"auto" or a number from 0', [_word("auto"), _number(0)]),
    "noise": ('"auto" or a share from 0 to below 1', [_word("auto"), _number(0, 1)]),
    "bins": ('"auto" or a whole number from 1 to 1000', [_word("auto"), _number(1, 1001, Integral)]),
    "margin": ('"auto" or a number from 0 to below 100', [_word("auto"), _number(0, 100)]),
    "spike_budget": ("None or a whole number of events from 1,000 to below 1e12", [_none, _budget]),
    "max_iter": ("None or a whole number above 0", [_none, _number(1, kind=Integral)]),
    "tol": ("a number from 0", [_number(0)]),
    "learning_rate": ("None or a number above 0", [_none, _number(math.ulp(0))]),
    "warm_start": ("True or False", [_flag]),
    "class_weight": ('None, "balanced" or a dict of weights from 0', [_none, _word("balanced"), _class_weights]),
    "progress": ("True or False", [_flag]),
    "random_state": (
        "None, a RandomState or a whole number from 0 to 2**32 - 1",
        [_none, lambda value: isinstance(value, np.random.RandomState), _number(0, 2**32, Integral)],
    ),
}
"""For each parameter, what it may be: in words, and as tests of which one must pass."""


def check_parameters(owner: str, parameters: Mapping[str, object]) -> None:
    for name, (words, tests) in RULES.items():
        if name in parameters and not any(test(parameters[name]) for test in tests):
            raise ValueError(f"The {name!r} parameter of {owner} is {parameters[name]!r}. Give {words}.")


def row_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}. Give one weight for each of the {rows:,} rows.")
    if (weights < 0).any():
        raise ValueError(
            f"sample_weight is {weights.min()} in row {weights.argmin()}. Negative values are not allowed."
        )
    return weights


def class_weights(class_weight: str | Mapping | None, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each class's factor, given the summed weight of its rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return np.divide(totals.sum(), np.count_nonzero(totals) * totals, out=np.zeros(len(totals)), where=totals > 0)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold of a cross-validation may lack a class, so an unknown label is a slip only if a class goes unnamed.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, and the classes are {labels}. Give weights for those.")
    return np.array([class_weight.get(label, 1.0) for label in labels], float)
