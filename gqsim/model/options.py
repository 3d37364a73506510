"""The values that a queue's options can have, and their checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError
from gqsim.model.digits import COMPUTED, total_is_one
from gqsim.model.values import LARGEST_COUNT, ByQueue, as_float, is_dict, is_number, show

DISCIPLINES, VICTIMS = _engine.DISCIPLINES, _engine.VICTIMS  # declared in cysrc/enums.pxd
PRIORITIES = ("priority", "priority_preemptive")
WHEN_FULL = ("lose", "block")
SIGNAL_HITS = ("always", "per_server")

Size = int | str
"""A whole number, or "all"."""

MOST_SIZES_SHOWN = 8

LARGEST_ARRIVAL = 10**6
"""Customers in one batch of arrivals, who join one by one."""


class BatchLaw(Mapping[Size, float]):
    """The probability of each batch size."""

    def __init__(self, probabilities: Mapping[Size, float]) -> None:
        found: dict[Size, float] = {}
        for size, probability in probabilities.items():
            if not (is_number(probability) and 0 <= probability <= 1):
                raise ModelError(f"The chance of {size!r} is {show(probability)}. Give a probability.")
            size = _batch_size(int(size) if isinstance(size, str) and size.isdecimal() else size)
            found[size] = found.get(size, 0.0) + float(probability)
        total = sum(found.values())
        if abs(total - 1) > COMPUTED:
            if not total_is_one(np.array(list(found.values()))):
                raise ModelError(f"Its chances sum to {total:.10g}. Make them sum to 1.")
            found = {size: probability / total for size, probability in found.items()}
        self._probabilities = found

    def __setstate__(self, state: dict[str, dict[Size, float]]) -> None:
        self._probabilities = state.get("_probabilities") or state["_chances"]  # its name in pickles of 0.1

    def __getitem__(self, size: Size) -> float:
        return self._probabilities[size]

    def __iter__(self) -> Iterator[Size]:
        return iter(self._probabilities)

    def __len__(self) -> int:
        return len(self._probabilities)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, BatchLaw):
            return self is other or self._probabilities == other._probabilities
        return self._probabilities == other

    def __repr__(self) -> str:
        return repr(self._probabilities) if len(self) <= MOST_SIZES_SHOWN else f"{{{len(self):,} sizes}}"

    def to_dict(self) -> dict[str, float]:
        return {str(size): probability for size, probability in self.items()}


def is_batch_law(value: object) -> bool:
    """Whether a dict gives probabilities by size, rather than batches by queue."""
    if isinstance(value, BatchLaw):
        return True
    if not is_dict(value) or isinstance(value, ByQueue) or not value:
        return False
    return all(_looks_like_a_size(key) and is_number(entry) for key, entry in value.items())


def _looks_like_a_size(key: object) -> bool:
    return is_number(key) or key == "all" or str(key).isdecimal()


def _batch_size(size: object) -> Size:
    if isinstance(size, str) and size == "all":
        return size
    if not (is_number(size) and 1 <= size <= LARGEST_COUNT and size == int(size)):
        raise ModelError('A size is a whole number from 1 or "all"; give one, or {size: probability}.')
    return int(size)


def batch(value: object) -> Size | BatchLaw:
    if not is_dict(value):
        return _batch_size(value)
    try:
        law = value if isinstance(value, BatchLaw) else BatchLaw(value)
    except ModelError as error:
        if not all(is_number(entry) and entry >= 1 for entry in value.values()):
            raise
        raise ModelError(
            f"{error} A dict of numbers is read as {{size: probability}}, not by queue position: "
            "for a batch at each queue, give a list, or a dict by the queues' names."
        ) from None
    return next(iter(law)) if len(law) == 1 else law


def arrival_batch(value: object) -> Size | BatchLaw:
    for given in value if is_dict(value) else [value]:
        size = int(str(given)) if is_dict(value) and str(given).isdecimal() else given
        if not (is_number(size) and 1 <= size <= LARGEST_ARRIVAL and size == int(size)):
            raise ModelError(f"Give a whole number from 1 to {LARGEST_ARRIVAL:,}, or {{size: probability}}.")
    return batch(value)


def count(value: object) -> float:
    if value is None or (isinstance(value, str) and value == "inf"):
        return np.inf
    number = as_float(value) if is_number(value) else np.nan
    if not (number == np.inf or (1 <= number <= LARGEST_COUNT and number.is_integer())):
        raise ModelError("Give a whole number from 1, or inf.")
    return number


def population(value: object) -> int:
    number = as_float(value) if is_number(value) else np.nan
    if not (0 <= number <= LARGEST_COUNT and number.is_integer()):
        raise ModelError(f"Give a whole number from 0 to {LARGEST_COUNT:.0e}.")
    return int(number)
