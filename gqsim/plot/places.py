"""Which queues, and which classes at them, a plot draws."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gqsim.errors import ModelError
from gqsim.estimate import Estimate
from gqsim.model import CellKey, Given, Network, Places, QueueKey, is_list
from gqsim.plot import style
from gqsim.tables import ALL_CLASSES


class Place(NamedTuple):
    """A queue as a whole, or one class at it."""

    queue: int
    customer_class: int | None
    label: str
    """Plain text for matplotlib."""

    @classmethod
    def of(cls, net: Network, queue: int, customer_class: int | None = None) -> Place:
        name = net.names[queue]
        if customer_class is not None:
            name = f"{name}/{net.classes[customer_class]}"
        elif net.classes:
            name = f"{name} {ALL_CLASSES}"
        return cls(queue, customer_class, style.plain(name))

    @classmethod
    def named(cls, net: Network, key: QueueKey | CellKey) -> Place:
        places = net.compiled.names
        if isinstance(key, tuple) and not isinstance(places, Places):
            raise ModelError(f"{key!r} names a class, and this network has none. Give a queue.")
        return cls.at(net, places.index(key))

    @classmethod
    def at(cls, net: Network, i: int) -> Place:
        """From its position among the model's places."""
        return cls.of(net, i) if i < len(net) else cls.of(net, *divmod(i - len(net), len(net.classes)))

    @property
    def key(self) -> int | tuple[int, int]:
        """As results take it, and as an index into their last axes."""
        return self.queue if self.customer_class is None else (self.queue, self.customer_class)

    def measure_in(self, result: Given, measure: str) -> Estimate:
        """Its part of a measure of any result that has `by_class`."""
        if self.customer_class is None:
            return getattr(result, measure)[..., self.queue]
        return getattr(result.by_class, measure)[..., self.queue, self.customer_class]


def classes_that_come(net: Network, present: np.ndarray | None = None) -> np.ndarray:
    """A mask of shape (queues, classes). `present` has that shape too, and by default is the population."""
    model = net.compiled
    starts = model.population > 0 if present is None else np.append(np.zeros(len(net), bool), present > 0)
    return model.transitions.reached_from(starts)[len(net) :].reshape(len(net), len(net.classes))


def with_classes(ax: Axes, net: Network, place: Place, comes: np.ndarray | None, most: int) -> list[Place]:
    """A queue and then the classes that come to it, up to `most` in all. A lone class stands for its queue."""
    if place.customer_class is not None or comes is None or not comes[place.queue].any():
        return [place]
    cells = [Place.of(net, place.queue, k) for k in np.flatnonzero(comes[place.queue]).tolist()]
    if len(cells) >= most:
        name = style.plain(net.names[place.queue])
        style.remark(ax, f"The first {most - 1} of {len(cells):,} classes at {name}. Choose others as (queue, class).")
    return cells if len(cells) == 1 else [place, *cells[: most - 1]]


def chosen_places(ax: Axes, net: Network, queues: Given, most: int, comes: np.ndarray | None = None) -> list[Place]:
    """For a queue, a (queue, class) pair or a list of those; by default as many queues as fit in `most`.

    Each queue is split into the classes that `comes` has for it. A remark says what is left out.
    """
    if queues is not None and (_is_pair(net, queues) or not is_list(queues)):
        queues = [queues]
    if queues is not None and len(queues):
        return [each for key in queues for each in with_classes(ax, net, Place.named(net, key), comes, most)]
    places: list[Place] = []
    for i in range(len(net)):
        count = 1 if comes is None or comes[i].sum() < 2 else 1 + comes[i].sum()
        if places and len(places) + count > most:
            first = "The first" if i == 1 else f"The first {i}"
            style.remark(ax, f"{first} of {len(net):,} queues. Choose others with queues=[...].")
            break
        places += with_classes(ax, net, Place.of(net, i), comes, most)
    return places


def _is_pair(net: Network, given: object) -> bool:
    """A tuple of two is a queue and a class, unless the second can only be another queue."""
    if not (net.classes and isinstance(given, tuple) and len(given) == 2):
        return False
    return not isinstance(given[1], tuple) and (given[1] in net.classes or given[1] not in net.names)
