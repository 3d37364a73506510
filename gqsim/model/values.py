"""Check the plain values that a user gives: one for each queue, which become read-only arrays, or a single one."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.names import Names

LARGEST_RATE = 1e100
SMALLEST_RATE = 1e-100
"""Between these, and at zero, sums, ratios and squares of rates stay within a double's range."""

LARGEST_COUNT = 10**15


class ByQueue(dict[Any, Any]):
    """A dict that is known to go by queue, whatever its keys look like."""


def is_number(value: Any) -> bool:
    return type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))


def is_list(value: Any) -> bool:
    """Whether `value` holds a sequence of entries: a list, a tuple, an array, a pandas column."""
    if isinstance(value, str | bytes | Mapping | set):
        return False
    return len(value.shape) > 0 if hasattr(value, "shape") else hasattr(value, "__len__")


def show(value: Any) -> str:
    """A value as its user typed it, cut short if long."""
    return reprlib.repr(value.tolist() if isinstance(value, np.generic | np.ndarray) else value)


def ask_for_a_number(given: Any) -> str:
    if hasattr(given, "sample") and hasattr(given, "cdf"):
        return "Give a frozen distribution, such as scipy.stats.uniform(0, 1), rather than a random variable."
    return "Give a number, without quotes or units." if isinstance(given, str) else "Give one real number."


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def as_float(value: Any) -> float:
    """A real number as a float, infinite if it is an integer too large for one."""
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def per_queue(key: str, value: Any, names: Names, default: Any = 0) -> Any:
    """One entry for each queue, from a scalar, a list, or a dict by name that `default` completes."""
    if isinstance(value, Mapping) or _is_labelled(value):
        entries = [default] * names.size
        for queue, entry in value.items():
            entries[names.index(queue, f"{key}: ")] = entry
        return entries
    if not is_list(value):
        return np.full(names.size, value) if isinstance(value, float) else [_scalar(value)] * names.size
    if len(getattr(value, "shape", ())) > 1 or len(value) != names.size:
        given = f"shape {value.shape}" if len(getattr(value, "shape", ())) > 1 else f"length {len(value)}"
        raise ModelError(
            f"{key} has {given}, but the number of queues is {names.size}. "
            "Give one value for each queue, or a single value for all."
        )
    return np.asarray(value) if hasattr(value, "shape") else value


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) else value


def _is_labelled(value: Any) -> bool:
    """A pandas column indexed by names, whose order need not be the queues'."""
    return hasattr(value, "items") and value.ndim == 1 and all(isinstance(key, str) for key in value.index)


def numbers(key: str, value: Any, names: Names, default: float | None = 0.0) -> np.ndarray:
    """A new float array with an entry for each queue."""
    entries = per_queue(key, value, names, default)
    if isinstance(entries, np.ndarray) and entries.dtype.kind in "fiu":
        return entries.astype(float)
    if set(map(type, entries)) == {float}:
        return np.array(entries)
    for i, entry in enumerate(entries):
        if entry is None:
            raise names.error(i, f"{key} is missing. Give it a number.")
        if not is_number(entry):
            raise names.error(i, f"{key} is {show(entry)}. {ask_for_a_number(entry)}")
    return np.array([as_float(entry) for entry in entries])


def rates(key: str, value: Any, names: Names, default: float | None = 0.0) -> np.ndarray:
    array = numbers(key, value, names, default)
    good = (array <= LARGEST_RATE) & ((array >= SMALLEST_RATE) | (array == 0))
    if not good.all():
        i = good.argmin()
        remedy = "A rate must be a finite number, zero or more."
        if 0 < array[i] < np.inf:
            remedy = f"Choose a time unit that puts rates between {SMALLEST_RATE} and {LARGEST_RATE}."
        elif array[i] < 0 and key == "negative_arrival":
            remedy += " Signals too arrive at a positive rate, so drop the minus sign."
        raise names.error(i, f"{key} is {array[i]}. {remedy}")
    return frozen(array)


def counts(key: str, value: Any, names: Names) -> np.ndarray:
    array = numbers(key, value, names)
    good = (array >= 0) & (array <= LARGEST_COUNT) & (array == np.floor(array))
    if not good.all():
        i = good.argmin()
        raise names.error(i, f"{key} is {array[i]:g}. Give a whole number from 0 to {LARGEST_COUNT:.0e}.")
    return frozen(array.astype(np.int64))


def named_flags(key: str, value: Any, names: Names) -> dict[int, bool]:
    """True or false by position, for the queues that a list or a dict gives one for."""
    entries = enumerate(per_queue(key, value, names, None))
    flags = {i: entry for i, entry in entries if entry is not None}
    for i, entry in flags.items():
        if is_list(entry) or entry not in (0, 1):
            raise names.error(i, f"{key} is {show(entry)}. Give True for busy or False for empty.")
    return {i: bool(entry) for i, entry in flags.items()}


def whole(key: str, value: Any, least: int, most: float) -> int:
    if not (is_number(value) and least <= value <= most and value == int(value)):
        raise ModelError(f"{key} is {show(value)}. Give a whole number from {least:,} to {most:,.0f}.")
    return int(value)


def check_seed(seed: Any) -> int:
    """The seed as an integer, newly drawn if there is none. It has 48 bits, so that JSON keeps it exact."""
    if seed is None:
        return int.from_bytes(os.urandom(6))
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**48))
    if not isinstance(seed, int | np.integer) or isinstance(seed, bool) or seed < 0:
        raise ModelError(f"seed is {show(seed)}. Give a whole number, zero or more.")
    return int(seed)
