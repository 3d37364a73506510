"""Keywords of a network with classes: from what users give by queue or by pair to a value for each place, and back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import labels
from gqsim.model.fields import FIELDS
from gqsim.model.forms import Field, Routing
from gqsim.model.links import Links, checked_entry
from gqsim.model.names import QueueKey
from gqsim.model.places import NO_CLASS, Places
from gqsim.model.values import (
    ByQueue,
    Given,
    by_position,
    frozen,
    is_dict,
    is_frame,
    is_list,
    is_number,
    is_series,
    per_queue,
    plain_array,
    show,
)

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled

Row = dict[Given, float]
"""Probabilities by target, which is a queue or a pair."""


def by_place(field: Field, given: Given, places: Places, key: str | None = None) -> Given:
    """What `field.read` takes. `key` names the argument in errors, if it is not the field's own."""
    key = key or field.name
    if isinstance(field, Routing):
        return None if given is None else _links(field, given, places)
    if given is None and not field.basic:
        return None
    if field.scope == "class":
        return _class_values(field, key, given, places)
    if field.is_one_value(given):
        return given
    pair = next((name for name in given if isinstance(name, tuple)), None) if is_dict(given) else None
    if pair is not None:
        raise places.error(places.index(pair), f"{key} is the same for all classes. Give it for the queue alone.")
    entries = _as_list(per_queue(key, given, places.queues, field.default))
    return [entries[i] for i in places.queue_of.tolist()]


def _as_list(entries: Sequence[Given] | np.ndarray) -> list[Given]:
    return entries.tolist() if isinstance(entries, np.ndarray) else list(entries)


def _class_values(field: Field, key: str, given: Given, places: Places) -> list[Given]:
    n, classes = places.queues.size, places.classes.size
    named = _named_values(field, key, given, places)
    values = [0.0 if field.default is None else field.default] * n + [field.default] * places.cells.size
    for i in range(n):
        if i not in named:
            continue
        if field.without_class == "any":
            values[i] = named[i]
        elif field.without_class == "each" or classes == 1:
            values[places.first_cell(i) : places.first_cell(i + 1)] = [named[i]] * classes
        elif not (is_number(named[i]) and named[i] == 0):
            raise places.error(
                i,
                f"{key} is {show(named[i])}, and names no class. Give it by pair, as in "
                f"{{{places.cells.example_at(i)}: ...}}, or as an array of shape (queues, classes); "
                f"in a file, under [queue.{places[i]}.class.{places.classes[0]}].",
            )
    for place, value in named.items():
        if place >= n:
            values[place] = value
    return values


def entries_by_place(key: str, given: Given, places: Places) -> dict[int, Given]:
    """What the argument `key` says of some queues or cells, in any form that a keyword takes. None says nothing."""
    named = _named_values(replace(FIELDS["population"], default=None), key, given, places)
    return {place: entry for place, entry in named.items() if entry is not None}


def _named_values(field: Field, key: str, given: Given, places: Places) -> dict[int, Given]:
    """By place, whether that is a queue or a cell."""
    if field.is_one_value(given):
        return dict.fromkeys(range(places.queues.size), given.item() if isinstance(given, np.ndarray) else given)
    if is_series(given) and given.index.nlevels == 2:
        given = given.to_dict()
    if is_frame(given):
        entries: Iterator[tuple[Given, Given]] = _frame_entries(key, given, places)
    elif is_dict(given):
        entries = iter(given.items())
    elif getattr(given, "ndim", 1) == 2:
        _check_rows(key, given.shape[0], places)
        entries = enumerate(plain_array(key, given).tolist())
    else:
        entries = enumerate(_as_list(per_queue(key, given, places.queues, field.default)))
    found: dict[int, Given] = {}
    for name, entry in entries:
        for place, value in _split(field, key, places.index(name, f"{key}: "), entry, places):
            if place in found:
                raise places.error(place, f"{key} is given twice. Remove one of the two.")
            found[place] = value
    return found


def _check_rows(key: str, count: int, places: Places) -> None:
    if count != places.queues.size:
        raise ModelError(
            f"{key} has {count} rows, but the number of queues is {places.queues.size}. "
            "Give a row for each queue and a column for each class."
        )


def _frame_entries(key: str, frame: Given, places: Places) -> Iterator[tuple[Given, Given]]:
    queues, classes = labels.positions(key, frame.index, places.queues), frame.columns
    for queue, row in zip(queues, plain_array(key, frame).tolist(), strict=True):
        yield queue, row if labels.is_default(classes) else dict(zip(classes, row, strict=True))


def _split(field: Field, key: str, place: int, entry: Given, places: Places) -> list[tuple[int, Given]]:
    """A queue's entry may be a list with a value for each class, or a dict by class."""
    if type(entry) in (float, int) or place >= places.queues.size or field.is_one_value(entry):
        return [(place, entry)]
    if is_dict(entry) or (is_series(entry) and not labels.is_default(entry.index)):
        return [(places.index((place, name), f"{key}: "), value) for name, value in entry.items()]
    targets = list(range(places.first_cell(place), places.first_cell(place + 1)))
    if field.without_class == "any" and len(entry) == len(targets) + 1:
        targets.append(place)
    if len(entry) != len(targets):
        problem = f"{key} has {len(entry)} values, but the number of classes is {places.classes.size}."
        raise places.error(place, f"{problem} Give one for each class, or a single value.")
    return list(zip(targets, _as_list(entry), strict=True))


def _links(field: Routing, given: Given, places: Places) -> Links:
    key, n, cells = field.name, places.queues.size, places.cells.size
    if is_frame(given) and 2 in (given.index.nlevels, given.columns.nlevels):
        given = dict(given.iterrows())
    if is_dict(given):
        return _named_links(field, given, places)
    shape = given.shape if hasattr(given, "shape") else (len(given),) if is_list(given) else ()
    if shape == (n, places.classes.size) * 2:
        given, shape = np.reshape(plain_array(key, given), (cells, cells)), (cells, cells)
    if shape[:1] == (cells,) and cells != n:
        links = Links.parse(key, given, places.cells)
        return replace(links, size=places.size, source=frozen(links.source + n), target=frozen(links.target + n))

    links, classes = Links.parse(key, given, places.queues), places.classes.size
    k = np.tile(np.arange(classes, dtype=np.int32), len(links.value))
    source, target = n + links.source.repeat(classes) * classes + k, links.target.repeat(classes)
    if field.without_class != "any":
        target = n + target * classes + k
    order = np.argsort(source, kind="stable")
    value = links.value.repeat(classes)[order]
    return replace(
        links, size=places.size, source=frozen(source[order]), target=frozen(target[order]), value=frozen(value)
    )


def _named_links(field: Routing, given: Mapping[Given, Given], places: Places) -> Links:
    key, n = field.name, places.queues.size
    rows: dict[int, list[tuple[int, float]]] = {}
    for name, row in given.items():
        place = places.index(name, f"{key}: ")
        if place in rows:
            raise places.error(place, f"{key} is given twice. Remove one of the two.")
        rows[place] = _targets(key, place, row, places)

    entries: dict[tuple[int, int], float] = {}
    keeps_class = field.without_class != "any"
    for queue in {int(places.queue_of[place]) for place in rows}:
        for k in range(places.classes.size):
            source = places.first_cell(queue) + k
            for target, value in rows.get(source, rows.get(queue, [])):
                link = source, places.first_cell(target) + k if target < n and keeps_class else target
                entries[link] = entries.get(link, 0.0) + value
    return Links.from_entries(key, entries, places)


def _targets(key: str, source: int, row: Given, places: Places) -> list[tuple[int, float]]:
    if not (is_dict(row) or is_series(row)):
        raise places.error(source, f"{key} is {show(row)}. Give a number for each target, by its name.")
    found, where = [], f"Queue {places[source]!r}, {key}: "
    for name, entry in row.items():
        if is_dict(entry) and not isinstance(name, tuple):
            for each, value in entry.items():
                found.append((places.index(name if each == NO_CLASS else (name, each), where), value))
        else:
            found.append((places.index(name, where), entry))
    return [(target, checked_entry(key, value, source, target, places)) for target, value in found]


def arguments_of(model: Compiled, queues: Sequence[QueueKey], *, as_typed: bool = True) -> dict[str, ByQueue]:
    """What `Network` would take to give this model again, with `queues` as the keys for its queues.

    A value that all classes share stands once, for the queue. Defaults are left out.
    """
    places = model.names
    assert isinstance(places, Places)
    found = {}
    for key, argument in model.arguments(as_typed=as_typed).items():
        field = FIELDS[key]
        values = rows_of(field, argument, places, queues) if isinstance(argument, Links) else argument.tolist()
        default = {} if isinstance(argument, Links) else field.default
        found[key] = entries = ByQueue()
        for i, queue in enumerate(queues):
            own = values[places.first_cell(i) : places.first_cell(i + 1)]
            if field.scope == "queue":
                shared, own = values[i], []
            elif field.scope == "class" and field.without_class != "each":
                shared = values[i]
            elif all(value is own[0] or value == own[0] for value in own):
                shared, own = own[0], []
            else:
                shared = default
            if shared != default:
                entries[queue] = shared
            for name, value in zip(places.classes.all, own, strict=False):
                if value != default:
                    entries[queue, name] = value
    return found


def rows_of(field: Field, links: Links, places: Places, queues: Sequence[QueueKey]) -> list[Row]:
    """For each place. A target is a bare queue wherever that means the same."""
    rows: list[Row] = [{} for _ in range(places.size)]
    queue_of, class_of, classes = places.queue_of.tolist(), places.class_of.tolist(), places.classes.all
    keeps_class = field.without_class != "any"
    for i, j, value in zip(links.source.tolist(), links.target.tolist(), links.value.tolist(), strict=True):
        queue = queues[queue_of[j]]
        is_bare = class_of[j] == (class_of[i] if keeps_class else -1)
        rows[i][queue if is_bare else (queue, classes[class_of[j]])] = value
    return rows


def changed(field: Field, entries: ByQueue, change: Given, places: Places) -> ByQueue:
    """`entries`, whose queues are positions, with a dict of changes. A queue's replaces that of each of its classes."""
    if is_series(change) and change.index.nlevels == 1:
        change = by_position(field.name, change, places.queues)
    changes = ByQueue()
    for name, entry in _by_pair(field, change):
        if isinstance(name, tuple) and len(name) == 2:
            queue, k = places.queues.index(name[0], f"{field.name}: "), name[1]
            changes[queue, k if isinstance(k, str) else places.classes[places.classes.index(k)]] = entry
        else:
            changes[places.queues.index(name, f"{field.name}: ")] = entry
    is_stream_of_its_own = field.scope == "class" and field.without_class == "any"
    whole = {queue for queue, entry in changes.items() if not (is_stream_of_its_own and field.is_one_value(entry))}
    kept = {name: entry for name, entry in entries.items() if not (isinstance(name, tuple) and name[0] in whole)}
    return ByQueue(kept | changes)


def _by_pair(field: Field, change: Given) -> Iterator[tuple[Given, Given]]:
    """Its entries, with a queue's dict by class taken apart, so that the classes left out stay as they are."""
    for name, entry in change.items():
        if field.scope == "class" and is_dict(entry) and not (isinstance(name, tuple) or field.is_one_value(entry)):
            yield from (((name, each), value) for each, value in entry.items())
        else:
            yield name, entry


def reads_back(field: Field, model: Compiled) -> Given:
    """A keyword as an attribute of `Network`."""
    places = model.names
    assert isinstance(places, Places)
    if isinstance(field, Routing):
        links = Links.parse(field.name, model.links.get(field.name), places)
        rows = rows_of(field, links, places, places.queues.all)[places.queues.size :]
        pairs = ((queue, name) for queue in places.queues.all for name in places.classes.all)
        return {pair: row for pair, row in zip(pairs, rows, strict=True) if row}
    values = field.reads_back(model)
    if field.scope == "queue":
        return values[: places.queues.size]
    if field.without_class == "any":
        return frozen(np.column_stack([places.by_class(values), values[: places.queues.size]]))
    return places.by_class(values)


def columns_by_cell(columns: Mapping[str, np.ndarray], places: Places) -> dict[str, np.ndarray]:
    """A network's columns, which are by place, with a row for each cell. Signals that take any class get their own."""
    n = places.queues.size
    found = places.cells.columns()
    for key, values in columns.items():
        found[key] = values[n:]
        if key == "negative_arrival" and (values[:n] != 0).any():
            found["negative_arrival_any"] = values[places.queue_of[n:]]
    return found
