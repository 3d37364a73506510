"""The names of a network's queues."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Set
from functools import cached_property
from typing import TypeGuard

import numpy as np

from gqsim.errors import ModelError, quote, suggest

QueueKey = str | int
"""A queue, by name or by position."""

PAIRS = "A (queue, class) pair needs classes=[...], and a value that each class can have."


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64)


class Names:
    """Unique labels, "q0", "q1", ... unless given, with look-up in both directions."""

    noun, nouns = "queue", "queues"

    row_labels: dict[Hashable, int] | None = None
    """If the names came from a pandas series that was sorted or filtered, the position of each of its labels."""

    def __init__(self, size: int, given: tuple[str, ...] | None = None) -> None:
        self.size = size
        self.given = given

    @classmethod
    def parse(cls, names: object) -> Names:
        if isinstance(names, Names):
            return names
        if isinstance(names, str):
            names = [names]
        if not isinstance(names, Iterable) or isinstance(names, Set | Mapping):
            raise ModelError(f"The {cls.nouns} are named {names!r}. Give a list of strings, one for each {cls.noun}.")
        given = tuple(names)
        for i, name in enumerate(given):
            if not isinstance(name, str) or not name.strip() or _has_control_characters(name):
                raise ModelError(f"The name of {cls.noun} {i} is {name!r}. Give a non-empty, one-line string.")
        parsed = cls(len(given), tuple(map(str, given)))
        if len(parsed._positions) < len(given):
            twice = next(name for i, name in enumerate(given) if parsed.index(name) != i)
            raise ModelError(f"Two {cls.nouns} are named {twice!r}. Give each {cls.noun} its own name.")
        index = getattr(names, "index", None)
        if index is not None and not callable(index) and index.dtype.kind in "iu" and index.is_unique:
            parsed._remember_labels(index.tolist())
        return parsed

    def _remember_labels(self, labels: list[int]) -> None:
        if labels != list(range(self.size)):
            self.row_labels = {label: i for i, label in enumerate(labels)}

    @cached_property
    def all(self) -> tuple[str, ...]:
        return self.given or tuple(f"q{i}" for i in range(self.size))

    @cached_property
    def _positions(self) -> dict[str, int]:
        # An accent can be typed as one character or as two, and both must find the same queue.
        return {unicodedata.normalize("NFC", name): i for i, name in enumerate(self.all)}

    def __getitem__(self, i: int | np.integer) -> str:
        return self.given[i] if self.given else f"q{i}"

    def __contains__(self, name: str) -> bool:
        return unicodedata.normalize("NFC", name) in self._positions

    def index(self, queue: object, where: str = "") -> int:
        """The position of a queue; `where` tells an error's reader what mentioned it."""
        if type(queue) is str and queue in self._positions:
            return self._positions[queue]
        if is_integer(queue):
            if not 0 <= queue < self.size:
                raise ModelError(f"{where}There is no {self.noun} {queue}. Count from 0 to {self.size - 1}.")
            return int(queue)
        position = self._positions.get(unicodedata.normalize("NFC", queue)) if isinstance(queue, str) else None
        if isinstance(queue, tuple):
            raise ModelError(f"{where}{queue!r} is a pair, where the name of a {self.noun} belongs. {PAIRS}")
        if position is None:
            raise ModelError(f"{where}There is no {self.noun} named {queue!r}. {suggest(queue, self.all)}")
        return position

    def error(self, i: int | np.integer, problem: str) -> ModelError:
        return ModelError(f"Queue {self[i]!r}: {problem}")

    def listing(self, chosen: np.ndarray) -> str:
        """The queues where `chosen` is true, for a message: "queues 'a', 'b'"."""
        names = [self[i] for i in np.flatnonzero(chosen)]
        return f"{'queue' if len(names) == 1 else 'queues'} {quote(names)}"


def _has_control_characters(name: str) -> bool:
    return not name.isprintable() and any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in name)
