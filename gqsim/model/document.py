"""The shape of a model as plain data, which dicts, TOML and JSON share."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.model.fields import FIELDS
from gqsim.model.forms import Argument, Field, Routing
from gqsim.model.law_interface import Law
from gqsim.model.links import Links
from gqsim.model.names import Names, QueueKey
from gqsim.model.options import BatchLaw
from gqsim.model.places import NO_CLASS, Places
from gqsim.model.values import ByQueue, Given, is_number, show

FORMAT = 1

Document: TypeAlias = dict[str, Any]
"""Nested dicts, lists, strings and numbers."""

MOST_REPEATED = 100_000
"""A long law is written once, under "shared", if writing it for each queue would repeat more numbers than this."""
SHORTEST_SHARED = 10

_TOP_KEYS = ("format", "classes", "queue", "shared")
_LAYOUT = "Give each queue a table of its own, such as [queue.web] followed by service = 2.0."


def to_arguments(data: object) -> dict[str, Given]:
    """`Network`'s keyword arguments."""
    if not isinstance(data, Mapping):
        raise ModelError(f"The model is {show(data)}, not a table. {_LAYOUT}")
    _check_top(data)
    arguments: dict[str, ByQueue] = defaultdict(ByQueue)
    for name, table in data["queue"].items():
        for owner, where, own in _tables_of(name, table, "classes" in data):
            for key, value in own.items():
                if key not in FIELDS:
                    remedy = suggest(key, [*FIELDS, "class"])
                    if isinstance(value, Mapping) and "service" in value:
                        remedy = f'A name with a dot needs quotes: [queue."{name}.{key}"].'
                        remedy = f"Write [queue.{name}.class.{key}]." if "classes" in data else remedy
                    raise ModelError(f"{where}: unknown key {key!r}. {remedy}")
                if isinstance(value, dict) and value.keys() == {"shared"} and not isinstance(FIELDS[key], Routing):
                    value = _shared_law(data.get("shared", {}), value["shared"], f"{where}, {key}")
                arguments[key][owner] = value
    return {**arguments, "names": list(data["queue"]), "classes": data.get("classes")}


def _tables_of(name: str, table: object, has_classes: bool) -> Iterator[tuple[object, str, Mapping[str, object]]]:
    """A queue's own table, and then each class's: its key in an argument, its name in a message, and the table."""
    if not isinstance(table, Mapping):
        raise ModelError(f"Queue {name!r} is {show(table)}, not a table. {_LAYOUT}")
    if "classes" in table:
        raise ModelError(f"Queue {name!r}: classes belongs at the top of the model, above the first queue.")
    yield name, f"Queue {name!r}", {key: value for key, value in table.items() if key != "class"}
    if "class" not in table:
        return
    if not has_classes:
        raise ModelError(f'Queue {name!r} has a class. List all of them at the top of the model: classes = ["a", "b"].')
    by_class = table["class"]
    if not (isinstance(by_class, Mapping) and all(isinstance(own, Mapping) for own in by_class.values())):
        raise ModelError(f"Queue {name!r}: class is {show(by_class)}. Give each a table: [queue.{name}.class.NAME].")
    for customer_class, own in by_class.items():
        yield (name, customer_class), f"Queue {name!r}, class {customer_class!r}", own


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


def from_arguments_by_class(arguments: Mapping[str, ByQueue], places: Places) -> Document:
    """From arguments whose keys are names of queues, and pairs."""
    tables: Document = {name: {} for name in places.queues.all}
    shared: Document = {}
    for key, entries in arguments.items():
        field = FIELDS[key]
        labels = _share(field, list(entries.values()), shared)
        for owner, entry in entries.items():
            if isinstance(field, Routing):
                plain: object = _nested(entry)
            elif id(entry) in labels:
                plain = {"shared": labels[id(entry)]}
            else:
                plain = _plain(field, entry, places.index(owner), places)
            if isinstance(owner, tuple):
                tables[owner[0]].setdefault("class", {}).setdefault(owner[1], {})[key] = plain
            else:
                tables[owner][key] = plain
    document = {"format": FORMAT, "classes": list(places.classes.all), "queue": tables}
    return document | {"shared": shared} if shared else document


def _nested(row: Mapping[Given, float]) -> Document:
    """A row as it stands in a file, where a target with a class is { queue = { class = probability } }."""
    nested: Document = {}
    for target, probability in row.items():
        if isinstance(target, tuple):
            nested.setdefault(target[0], {})[target[1]] = probability
    for target, probability in row.items():
        if isinstance(target, tuple):
            continue
        if target not in nested:
            nested[target] = probability
        else:  # beside named classes, a bare queue needs a name too
            nested[target][NO_CLASS] = probability
    return nested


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
