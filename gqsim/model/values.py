"""Check the plain values that a user gives: one for each queue, which become read-only arrays, or a single one."""

from __future__ import annotations

import datetime
import os
import reprlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import labels
from gqsim.model.names import Names, is_integer

Given: TypeAlias = Any
"""What a user gave, before it is checked: a number, a list, an array, a dict, a pandas object or a law."""

LARGEST_RATE = 1e100
SMALLEST_RATE = 1e-100
"""Between these, and at zero, sums, ratios and squares of rates stay within a double's range."""

LARGEST_COUNT = 10**15


IN_A_UNIT = (
    "A model has no unit of time of its own, so give plain numbers in the unit of its rates: "
    'divide spans of time by that unit, as in spans / np.timedelta64(1, "s").'
)


class ByQueue(dict[Given, Given]):
    """A dict that is known to go by queue, whatever its keys look like."""


def is_number(value: object) -> TypeGuard[float]:
    if type(value) in (float, int):
        return True
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def is_clock_time(value: object) -> bool:
    """Whether `value` is a date or a span of time, or an array of them. NumPy would read it as clock ticks."""
    if isinstance(value, datetime.timedelta | datetime.date | datetime.time):
        return True
    return getattr(getattr(value, "dtype", None), "kind", None) in ("m", "M")


def is_sparse(value: object) -> bool:
    return hasattr(type(value), "tocoo")


def is_dict(value: object) -> TypeGuard[Mapping[Given, Given]]:
    """One of SciPy's sparse formats is a dict too, but is not meant as one."""
    if type(value) in (dict, float, int, list, np.ndarray):
        return type(value) is dict
    return isinstance(value, Mapping) and not is_sparse(value)


def is_list(value: Given) -> bool:
    """Whether `value` holds a sequence of entries: a list, a tuple, an array, a pandas column."""
    if hasattr(value, "shape"):
        return isinstance(value.shape, tuple) and len(value.shape) > 0
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping | set | frozenset)


def is_series(value: Given) -> bool:
    return hasattr(type(value), "iloc") and value.ndim == 1


def is_frame(value: Given) -> bool:
    return hasattr(type(value), "iloc") and value.ndim == 2


def goes_by_label(value: Given) -> bool:
    """Whether `value` is a pandas series with labels of its own."""
    return is_series(value) and not labels.is_default(value.index)


def show(value: object) -> str:
    """A value as its user typed it, cut short if long."""
    if is_clock_time(value):
        return f"an array of {np.asarray(value).dtype}" if is_list(value) else repr(value)
    return reprlib.repr(value.tolist() if isinstance(value, np.generic | np.ndarray) else value)


def ask_for_a_number(given: object) -> str:
    if is_clock_time(given):
        return IN_A_UNIT
    return "Give a number, without quotes or units." if isinstance(given, str) else "Give one real number."


def plain_array(key: str, value: Given) -> np.ndarray:
    """`value` as an array, unless that would lose its unit of time or its mask."""
    if hasattr(type(value), "filled") and np.ma.is_masked(value):
        raise ModelError(f"{key} has masked entries. Fill them in, or leave them out.")
    array = value.toarray() if is_sparse(value) else np.asarray(value)
    if array.dtype.kind in "mM":
        raise ModelError(f"{key} is {show(array)}. {IN_A_UNIT}")
    return array


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def zeros(size: int) -> np.ndarray:
    """Read-only, and costing next to no time or memory."""
    return _ZEROS[:size] if size <= len(_ZEROS) else frozen(np.zeros(size))


_ZEROS = frozen(np.zeros(1024))


def as_float(value: float) -> float:
    """A real number as a float, infinite if it is an integer too large for one."""
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def by_position(key: str, value: Given, names: Names) -> dict[int, Given]:
    """The entries of a dict or a pandas series, by the position of their queues."""
    if not is_dict(value):
        return dict(zip(labels.positions(key, value.index, names), value.tolist(), strict=True))
    entries = {}
    for queue, entry in value.items():
        i = names.index(queue, f"{key}: ")
        if i in entries:
            raise names.error(i, f"{key} is given twice. Remove one of the two.")
        entries[i] = entry
    return entries


def per_queue(key: str, value: Given, names: Names, default: object = 0) -> Sequence[Given] | np.ndarray:
    """One entry for each queue, from a scalar, a list, or a dict by name that `default` completes."""
    if type(value) is list and len(value) == names.size:
        return value
    if is_dict(value) or _is_reordered(value, names):
        entries = [default] * names.size
        for i, entry in by_position(key, value, names).items():
            entries[i] = entry
        return entries
    if not is_list(value):
        if isinstance(value, np.ndarray):
            value = plain_array(key, value).item()
        return np.full(names.size, value) if isinstance(value, float) else [value] * names.size
    shape = value.shape if hasattr(value, "shape") else (len(value),)
    if shape != (names.size,):
        given = f"shape {shape}" if len(shape) > 1 else f"length {shape[0]}"
        raise ModelError(
            f"{key} has {given}, but the number of queues is {names.size}. "
            "Give one value for each queue, or a single value for all."
        )
    return plain_array(key, value) if hasattr(value, "shape") else value


def _is_reordered(value: Given, names: Names) -> bool:
    """Whether it is a pandas series whose order need not be the queues'."""
    return goes_by_label(value) or (names.row_labels is not None and is_series(value) and len(value) == names.size)


def numbers(key: str, value: object, names: Names, default: float | None = 0.0) -> np.ndarray:
    """A new float array with an entry for each queue."""
    entries = per_queue(key, value, names, default)
    if isinstance(entries, np.ndarray) and entries.dtype.kind in "fiu":
        return entries.astype(float)
    if set(map(type, entries)) == {float}:
        return np.array(entries, float)
    for i, entry in enumerate(entries):
        if entry is None:
            raise names.error(i, f"{key} is missing. Give it a number.")
        if not is_number(entry):
            raise names.error(i, f"{key} is {show(entry)}. {ask_for_a_number(entry)}")
    return np.array([as_float(entry) for entry in entries])


def rates(key: str, value: object, names: Names, default: float | None = 0.0) -> np.ndarray:
    if is_number(value) and (SMALLEST_RATE <= as_float(value) <= LARGEST_RATE or value == 0):
        return frozen(np.full(names.size, float(value)))
    array = numbers(key, value, names, default)
    good = (array <= LARGEST_RATE) & ((array >= SMALLEST_RATE) | (array == 0))
    if np.count_nonzero(good) < len(good):
        i = good.argmin()
        remedy = "A rate must be a finite number, zero or more."
        if 0 < array[i] < np.inf:
            remedy = f"Choose a time unit that puts rates between {SMALLEST_RATE} and {LARGEST_RATE}."
        elif array[i] < 0 and key == "negative_arrival":
            remedy += " Signals too arrive at a positive rate, so drop the minus sign."
        raise names.error(i, f"{key} is {array[i]}. {remedy}")
    return frozen(array)


def rate_rows(key: str, value: Given, names: Names) -> np.ndarray:
    """Rows of rates, with a column for each queue. The labelled columns of a data frame may be some of them."""
    if is_dict(value) or is_series(value):
        return rates(key, value, names)[None]
    try:
        rows = plain_array(key, value)
        if rows.dtype == object and any(map(is_clock_time, rows.flat)):
            raise ModelError(f"{key} holds dates or spans of time. {IN_A_UNIT}")
        rows = np.atleast_2d(rows.astype(float, casting="same_kind" if rows.dtype != object else "unsafe", copy=False))
    except ModelError:
        raise
    except (TypeError, ValueError):
        rows = np.empty(0)
    if is_frame(value) and rows.ndim == 2 and labels.say_which(value.columns, names):
        labelled, rows = rows, np.zeros((len(rows), names.size))
        rows[:, labels.positions(key, value.columns, names)] = labelled
    if rows.shape[1:] != (names.size,) or not len(rows):
        raise ModelError(f"{key} must be rows of {names.size} numbers, one for each queue.")
    for extreme in (rows.min(0), rows.max(0)):
        rates(key, extreme, names)
    return rows


def counts(key: str, value: object, names: Names) -> np.ndarray:
    array = numbers(key, value, names)
    good = (array >= 0) & (array <= LARGEST_COUNT) & (array == np.floor(array))
    if not good.all():
        i = good.argmin()
        raise names.error(i, f"{key} is {array[i]:g}. Give a whole number from 0 to {LARGEST_COUNT:.0e}.")
    return frozen(array.astype(np.int64))


def named_flags(key: str, value: object, names: Names) -> dict[int, bool]:
    """True or false by position, for the queues that a list or a dict gives one for."""
    entries = enumerate(per_queue(key, value, names, None))
    flags = {i: entry for i, entry in entries if entry is not None}
    for i, entry in flags.items():
        if is_list(entry) or is_clock_time(entry) or entry not in (0, 1):
            raise names.error(i, f"{key} is {show(entry)}. Give True for busy or False for empty.")
    return {i: bool(entry) for i, entry in flags.items()}


def whole(key: str, value: object, least: int, most: float) -> int:
    if not (is_number(value) and least <= value <= most and value == int(value)):
        raise ModelError(f"{key} is {show(value)}. Give a whole number from {least:,} to {most:,.0f}.")
    return int(value)


def check_seed(seed: object) -> int:
    """The seed as an integer, newly drawn if there is none. It has 48 bits, so that JSON keeps it exact."""
    if seed is None:
        return int.from_bytes(os.urandom(6))
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**48))
    if not is_integer(seed) or seed < 0:
        raise ModelError(f"seed is {show(seed)}. Give a whole number, zero or more.")
    return int(seed)
