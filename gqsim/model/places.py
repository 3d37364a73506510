"""`Places`: the queues of a network with classes, followed by its cells. A cell is one class at one queue."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.names import Names, QueueKey
from gqsim.tables import ALL_CLASSES

CellKey = tuple[QueueKey, str | int]
"""A queue and a class, each by name or by position."""

NO_CLASS = "*"
"""In a route's table of classes, it means what the bare queue would: the same class, or for a signal any."""


class ClassNames(Names):
    noun, nouns = "class", "classes"


class CellName(str):
    """Reads as "cpu/web", and in a message as 'cpu' (class 'web')."""

    queue: str
    customer_class: str

    @classmethod
    def of(cls, queue: str, customer_class: str) -> CellName:
        name = cls(f"{queue}/{customer_class}")
        name.queue, name.customer_class = queue, customer_class
        return name

    def __repr__(self) -> str:
        return f"{self.queue!r} (class {self.customer_class!r})"


class Cells(Names):
    """The cells alone: the first queue's classes in order, then the second's, and so on."""

    def __init__(self, queues: Names, classes: Names) -> None:
        super().__init__(queues.size * classes.size)
        self.queues, self.classes = queues, classes

    @cached_property
    def all(self) -> tuple[str, ...]:
        return tuple(self[i] for i in range(self.size))

    def __getitem__(self, i: int | np.integer) -> str:
        queue, k = divmod(int(i), self.classes.size)
        return CellName.of(self.queues[queue], self.classes[k])

    def index(self, queue: object, where: str = "") -> int:
        if not (isinstance(queue, tuple) and len(queue) == 2):
            raise ModelError(f"{where}{queue!r} names no class. Give a pair, such as {self.example_at(0)}.")
        i = self.queues.index(queue[0], where)
        return i * self.classes.size + self.classes.index(queue[1], f"{where}Queue {self.queues[i]!r}: ")

    def columns(self) -> dict[str, np.ndarray]:
        """The first two columns of a table with a row for each cell."""
        queues, classes = np.array(self.queues.all, object), np.array(self.classes.all, object)
        return {"queue": queues.repeat(len(classes)), "class": np.tile(classes, len(queues))}

    def example_at(self, queue: int) -> str:
        return repr((self.queues[queue], self.classes[0]))

    def error(self, i: int | np.integer, problem: str) -> ModelError:
        queue, k = divmod(int(i), self.classes.size)
        return ModelError(f"Queue {self.queues[queue]!r}, class {self.classes[k]!r}: {problem}")


class Places(Names):
    """With n queues, position i < n is queue i as a whole, and position n + j is cell j.

    A customer is always in a cell. A signal goes to a cell if it is aimed at that class, and otherwise to the queue.
    """

    def __init__(self, queues: Names, classes: Names) -> None:
        self.queues, self.classes, self.cells = queues, classes, Cells(queues, classes)
        super().__init__(queues.size + self.cells.size)

    @classmethod
    def of(cls, queues: Names, classes: Iterable[str]) -> Places:
        parsed = ClassNames.parse(classes)
        if not parsed.size:
            raise ModelError("classes is empty. List at least one name, or leave it out.")
        if NO_CLASS in parsed:
            raise ModelError(f"A class is named {NO_CLASS!r}, which in a route stands for no class. Rename it.")
        if ALL_CLASSES in parsed:
            raise ModelError(f"A class is named {ALL_CLASSES!r}, which in a table stands for all of them. Rename it.")
        return cls(queues, parsed)

    @cached_property
    def all(self) -> tuple[str, ...]:
        return self.queues.all + self.cells.all

    def __getitem__(self, i: int | np.integer) -> str:
        n = self.queues.size
        return self.queues[i] if i < n else self.cells[i - n]

    def index(self, queue: object, where: str = "") -> int:
        """Of a queue, or of a (queue, class) pair."""
        if isinstance(queue, tuple):
            return self.queues.size + self.cells.index(queue, where)
        if isinstance(queue, str) and queue not in self.queues and queue in self.classes:
            pair = (self.queues[0], queue)
            raise ModelError(f"{where}{queue!r} is a class, where a queue belongs. Name both, as in {pair!r}.")
        return self.queues.index(queue, where)

    def error(self, i: int | np.integer, problem: str) -> ModelError:
        n = self.queues.size
        return self.queues.error(i, problem) if i < n else self.cells.error(i - n, problem)

    def first_cell(self, queue: int) -> int:
        return self.queues.size + queue * self.classes.size

    @cached_property
    def queue_of(self) -> np.ndarray:
        """For each place."""
        queues = np.arange(self.queues.size, dtype=np.int32)
        return np.concatenate([queues, queues.repeat(self.classes.size)])

    @cached_property
    def class_of(self) -> np.ndarray:
        """For each place; -1 for a whole queue."""
        classes = np.tile(np.arange(self.classes.size, dtype=np.int32), self.queues.size)
        return np.concatenate([np.full(self.queues.size, -1, np.int32), classes])

    def by_class(self, values: np.ndarray) -> np.ndarray:
        """Of values whose last axis is the places, the cells' as (..., queues, classes)."""
        return values[..., self.queues.size :].reshape(*values.shape[:-1], self.queues.size, self.classes.size)

    def with_totals(self, values: np.ndarray) -> np.ndarray:
        """Values by place, with each queue's set to the sum of its cells'."""
        return np.concatenate([self.by_class(values).sum(-1), values[..., self.queues.size :]], axis=-1)
