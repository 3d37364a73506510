"""The per-queue options beyond rates and routing, with their defaults and their checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.model.names import Names
from gqsim.model.values import LARGEST_COUNT, ByQueue, as_float, frozen, is_list, is_number, per_queue, show

# cysrc/rooms.pxd numbers these in the same order.
DISCIPLINES = ("fcfs", "lcfs", "lcfs_preemptive", "ps", "random")
VICTIMS = ("newest", "oldest", "random", "in_service")
SIGNAL_HITS = ("always", "per_server")

DEFAULTS: dict[str, Any] = {
    "batch": 1,
    "servers": 1.0,
    "capacity": np.inf,
    "signal_hit": "always",
    "discipline": "fcfs",
    "victim": "newest",
    "protect_service": False,
}


class BatchLaw(Mapping[Any, float]):
    """The chance of each batch size, where a size is a whole number or "all"."""

    def __init__(self, chances: Mapping[Any, Any]) -> None:
        self._chances: dict[Any, float] = {}
        for size, chance in chances.items():
            if not (is_number(chance) and 0 <= chance <= 1):
                raise ModelError(f"The chance of {size!r} is {show(chance)}. Give a probability.")
            size = _batch_size(int(size) if isinstance(size, str) and size.isdecimal() else size)
            self._chances[size] = self._chances.get(size, 0.0) + float(chance)
        if abs((total := sum(self._chances.values())) - 1) > 1e-9:
            raise ModelError(f"Its chances sum to {total:.10g}. Make them sum to 1.")

    def __getitem__(self, size: Any) -> float:
        return self._chances[size]

    def __iter__(self) -> Any:
        return iter(self._chances)

    def __len__(self) -> int:
        return len(self._chances)

    def __repr__(self) -> str:
        return repr(self._chances)


def is_batch_law(value: Any) -> bool:
    """Whether a dict gives chances by size, rather than batches by queue."""
    if not isinstance(value, Mapping) or isinstance(value, ByQueue) or not value:
        return False
    return all((is_number(k) or k == "all" or str(k).isdecimal()) and is_number(v) for k, v in value.items())


def _batch_size(size: Any) -> int | str:
    if isinstance(size, str) and size == "all":
        return size
    if not (is_number(size) and 1 <= size <= LARGEST_COUNT and size == int(size)):
        raise ModelError('A size is a whole number from 1 or "all"; give one, or {size: probability}.')
    return int(size)


def _batch(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return _batch_size(value)
    law = BatchLaw(value)
    return next(iter(law)) if len(law) == 1 else law


def _count(value: Any) -> float:
    count = np.inf if value is None or value == "inf" else as_float(value) if is_number(value) else np.nan
    if not (count == np.inf or (1 <= count <= LARGEST_COUNT and count == int(count))):
        raise ModelError("Give a whole number from 1, or inf.")
    return count


def _flag(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ModelError("Give true or false.")
    return bool(value)


def _one_of(choices: tuple[str, ...]) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ModelError(suggest(value, choices))
        return str(value)

    return check


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "batch": _batch,
    "servers": _count,
    "capacity": _count,
    "signal_hit": _one_of(SIGNAL_HITS),
    "discipline": _one_of(DISCIPLINES),
    "victim": _one_of(VICTIMS),
    "protect_service": _flag,
}


def parse_options(given: Mapping[str, Any], names: Names) -> dict[str, np.ndarray]:
    """An array for each option that is not its default at every queue."""
    parsed = {}
    for key, value in given.items():
        default = DEFAULTS[key]
        if value is None:
            continue
        for_all = (
            is_batch_law(value)
            if isinstance(value, Mapping) and key == "batch"
            else not (is_list(value) or isinstance(value, Mapping))
        )
        entries = [value] if for_all else per_queue(key, value, names, default)
        checked: np.ndarray = np.empty(len(entries), dtype_of(key))
        for i, entry in enumerate(entries):
            try:
                checked[i] = _CHECKS[key](entry)
            except ModelError as error:
                raise names.error(i, f"{key} is {show(entry)}. {error}") from None
        if not (checked == default).all():
            parsed[key] = np.broadcast_to(frozen(checked), names.size)
    if "victim" in parsed and "protect_service" in parsed:
        for i in np.flatnonzero((parsed["victim"] == "in_service") & parsed["protect_service"]).tolist():
            raise names.error(
                i, 'victim is "in_service", but protect_service makes those immune. Change one of the two.'
            )
    return parsed


def dtype_of(key: str) -> type:
    return {float: float, bool: bool}.get(type(DEFAULTS[key]), object)
