"""The shape of a model as plain data, which dicts, TOML and JSON share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gqsim.errors import ModelError, suggest
from gqsim.model import options
from gqsim.model.laws import Law
from gqsim.model.links import Links
from gqsim.model.values import ByQueue, is_number, show

FORMAT = 1

TIMINGS = ("arrival", "negative_arrival", "service")
MATRICES = ("p_plus", "p_minus", "p_reset", "trigger_plus", "trigger_minus")
KEYS = (*TIMINGS, "reset_arrival", *MATRICES, *options.DEFAULTS)
"""What a queue's table may hold: `Network`'s keywords."""

DEFAULTS = {"arrival": 0.0, "negative_arrival": 0.0, "reset_arrival": 0.0, **options.DEFAULTS}
"""Values that are not written."""

_LAYOUT = "Give each queue a table of its own, such as [queue.web] followed by service = 2.0."


def to_arguments(data: Any) -> dict[str, Any]:
    """`Network`'s keyword arguments."""
    if not isinstance(data, Mapping):
        raise ModelError(f"The model is {show(data)}, not a table. {_LAYOUT}")
    version = data.get("format", FORMAT)
    if not is_number(version) or version != FORMAT:
        remedy = "Upgrade gqsim to read it." if is_number(version) and version > FORMAT else "Write format = 1."
        raise ModelError(f"format is {show(version)}, and this gqsim reads format {FORMAT}. {remedy}")
    for key, value in data.items():
        if key not in ("format", "queue"):
            misplaced = key in KEYS or (isinstance(value, Mapping) and any(k in KEYS for k in value))
            remedy = _LAYOUT if misplaced else suggest(key, ["format", "queue"])
            raise ModelError(f"Unknown key {key!r} at the top of the model. {remedy}")
    queues = data.get("queue")
    if not isinstance(queues, Mapping) or not queues:
        raise ModelError(f"The model has no named queues. {_LAYOUT}")

    arguments: dict[str, Any] = {key: ByQueue() for key in KEYS}
    for name, table in queues.items():
        if not isinstance(table, Mapping):
            raise ModelError(f"Queue {name!r} is {show(table)}, not a table. {_LAYOUT}")
        for key, value in table.items():
            if key not in arguments:
                remedy = suggest(key, KEYS)
                if isinstance(value, Mapping) and "service" in value:
                    remedy = f'A name with a dot needs quotes: [queue."{name}.{key}"].'
                raise ModelError(f"Queue {name!r}: unknown key {key!r}. {remedy}")
            arguments[key][name] = value
    return {key: values for key, values in arguments.items() if values} | {"names": list(queues)}


def from_arguments(arguments: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    queues: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, values in arguments.items():
        for name, value in by_queue(values, names).items():
            if key not in DEFAULTS or value != DEFAULTS[key]:
                queues[name][key] = _plain(key, value)
    return {"format": FORMAT, "queue": queues}


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, Law):
        return value.to_dict()
    if isinstance(value, options.BatchLaw):
        return {str(size): chance for size, chance in value.items()}
    if key in ("servers", "capacity"):
        return int(value) if value < float("inf") else "inf"  # JSON has no infinity
    return value


def by_queue(values: Any, names: Sequence[str]) -> dict[str, Any]:
    """A per-queue array as a dict by name, or a matrix as a dict of its non-empty rows."""
    if not isinstance(values, Links):
        return dict(zip(names, values.tolist(), strict=True))
    rows: dict[str, dict[str, float]] = {}
    for i, j, value in zip(values.source.tolist(), values.target.tolist(), values.value.tolist(), strict=True):
        rows.setdefault(names[i], {})[names[j]] = value
    return rows
