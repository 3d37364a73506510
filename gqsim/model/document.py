"""The shape of a model as plain data, which dicts, TOML and JSON share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.model.fields import FIELDS
from gqsim.model.forms import Argument, Field, Routing
from gqsim.model.law_interface import Law
from gqsim.model.links import Links
from gqsim.model.names import Names, QueueKey
from gqsim.model.options import BatchLaw
from gqsim.model.values import ByQueue, Given, is_number, show

FORMAT = 1

Document: TypeAlias = dict[str, Any]
"""Nested dicts, lists, strings and numbers."""

MOST_REPEATED = 100_000
"""A long law is written once, under "shared", if writing it for each queue would repeat more numbers than this."""
SHORTEST_SHARED = 10

_TOP_KEYS = ("format", "queue", "shared")
_LAYOUT = "Give each queue a table of its own, such as [queue.web] followed by service = 2.0."


def to_arguments(data: object) -> dict[str, Given]:
    """`Network`'s keyword arguments."""
    if not isinstance(data, Mapping):
        raise ModelError(f"The model is {show(data)}, not a table. {_LAYOUT}")
    _check_top(data)
    arguments: dict[str, ByQueue] = {}
    for name, table in data["queue"].items():
        if not isinstance(table, Mapping):
            raise ModelError(f"Queue {name!r} is {show(table)}, not a table. {_LAYOUT}")
        for key, value in table.items():
            if key not in FIELDS:
                remedy = suggest(key, FIELDS)
                if isinstance(value, Mapping) and "service" in value:
                    remedy = f'A name with a dot needs quotes: [queue."{name}.{key}"].'
                raise ModelError(f"Queue {name!r}: unknown key {key!r}. {remedy}")
            if isinstance(value, dict) and value.keys() == {"shared"} and not isinstance(FIELDS[key], Routing):
                value = _shared_law(data.get("shared", {}), value["shared"], f"Queue {name!r}, {key}")
            if key not in arguments:
                arguments[key] = ByQueue()
            arguments[key][name] = value
    return {**arguments, "names": list(data["queue"])}


def _check_top(data: Mapping[str, object]) -> None:
    version = data.get("format", FORMAT)
    if not is_number(version) or version != FORMAT:
        remedy = "Upgrade gqsim to read it." if is_number(version) and version > FORMAT else "Write format = 1."
        raise ModelError(f"format is {show(version)}, and this gqsim reads format {FORMAT}. {remedy}")
    for key, value in data.items():
        if key not in _TOP_KEYS:
            misplaced = key in FIELDS or (isinstance(value, Mapping) and any(k in FIELDS for k in value))
            remedy = _LAYOUT if misplaced else suggest(key, _TOP_KEYS)
            raise ModelError(f"Unknown key {key!r} at the top of the model. {remedy}")
    if not isinstance(data.get("queue"), Mapping) or not data["queue"]:
        raise ModelError(f"The model has no named queues. {_LAYOUT}")
    if not isinstance(data.get("shared", {}), Mapping):
        raise ModelError(f"shared is {show(data['shared'])}. Give a table of laws by name: [shared].")


def _shared_law(shared: Mapping[str, object], label: object, where: str) -> object:
    if not isinstance(label, str) or label not in shared:
        remedy = suggest(label, shared) if shared else "Give it in a table named [shared]."
        raise ModelError(f"{where}: there is no shared law named {label!r}. {remedy}")
    return shared[label]


def from_arguments(arguments: Mapping[str, Argument], names: Names) -> Document:
    tables: list[Document] = [{} for _ in range(names.size)]
    shared: Document = {}
    for key, argument in arguments.items():
        if isinstance(argument, Links):
            for i, row in rows_of(argument, names.all).items():
                tables[i][key] = row
            continue
        field, values = FIELDS[key], argument.tolist()
        labels = _share(field, values, shared) if argument.dtype == object else {}
        for i in np.flatnonzero(argument != field.default).tolist():
            label = labels.get(id(values[i]))
            tables[i][key] = {"shared": label} if label else _plain(field, values[i], i, names)
    document = {"format": FORMAT, "queue": dict(zip(names.all, tables, strict=True))}
    return document | {"shared": shared} if shared else document


def _plain(field: Field, entry: object, queue: int, names: Names) -> object:
    try:
        return field.plain(entry)
    except ModelError as error:
        raise names.error(queue, f"{field.name}: {error}") from None


def _share(field: Field, values: list[object], shared: Document) -> dict[int, str]:
    """Put the long laws that many queues have in `shared`, and give their labels by identity."""
    laws = {id(entry): entry for entry in values if isinstance(entry, Law | BatchLaw)}
    users = Counter(map(id, values) if laws else ())
    labels: dict[int, str] = {}
    for identity, law in laws.items():
        size = law.size if isinstance(law, Law) else len(law)
        if size >= SHORTEST_SHARED and size * (users[identity] - 1) > MOST_REPEATED:
            labels[identity] = f"{field.name}{len(labels) + 1}"
            shared[labels[identity]] = field.plain(law)
    return labels


def entries(argument: Argument) -> dict[int, object]:
    """By position: each queue's value, or the rows of a matrix that are not empty."""
    if isinstance(argument, Links):
        return dict(rows_of(argument, range(argument.size)))
    return dict(enumerate(argument.tolist()))


def rows_of(links: Links, targets: Sequence[QueueKey]) -> dict[int, dict[QueueKey, float]]:
    """The rows that are not empty, each with `targets` for its keys."""
    rows: dict[int, dict[QueueKey, float]] = {}
    for i, j, value in zip(links.source.tolist(), links.target.tolist(), links.value.tolist(), strict=True):
        rows.setdefault(i, {})[targets[j]] = value
    return rows
