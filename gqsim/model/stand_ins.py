"""Networks without classes that stand in for one with classes, where its exact dynamics do not matter.

They tell what reaches where, and at about what rates. Neither is checked, and neither may be simulated.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from gqsim.model.fields import FIELDS
from gqsim.model.links import Links
from gqsim.model.places import Places

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled


T = TypeVar("T")


def each_cell_alone(model: Compiled, places: Places) -> Compiled:
    """A queue for each cell, with its queue's options. A signal that takes any class goes to every one of them."""
    n, classes = places.queues.size, places.classes.size
    rates = {key: values[n:] for key, values in model.rates.items()}
    rates["negative_arrival"] = rates["negative_arrival"] + model.negative_arrival[:n].repeat(classes)

    def by_cell(key: str, by_place: Mapping[int, T]) -> dict[int, T]:
        shared = [i for i in by_place if i < n] if FIELDS[key].without_class == "any" else []
        found = {i * classes + k: by_place[i] for i in shared for k in range(classes)}
        return dict(sorted((found | {i - n: each for i, each in by_place.items() if i >= n}).items()))

    def to_each_cell(links: Links) -> Links:
        copies = np.where(links.target < n, classes, 1)
        first = np.where(links.target < n, links.target * classes, links.target - n)
        k = np.arange(copies.sum()) - (np.cumsum(copies) - copies).repeat(copies)
        return Links.summed(
            places.cells.size, (links.source - n).repeat(copies), first.repeat(copies) + k, links.value.repeat(copies)
        )

    return replace(
        model,
        names=places.cells,
        rates=rates,
        laws={key: by_cell(key, laws) for key, laws in model.laws.items()},
        schedules={key: by_cell(key, schedules) for key, schedules in model.schedules.items()},
        links={key: to_each_cell(links) for key, links in model.links.items()},
        options={key: values[n:] for key, values in model.options.items()},
        leftovers={key: values[n:] for key, values in model.leftovers.items()},
        rounded=None,
        unserved=None,
    )


def classes_pooled(model: Compiled, places: Places) -> Compiled:
    """The queues, with their streams added up, and their service and routing averaged over the classes that come.

    Where classes have laws or schedules of their own, a queue has the first one's.
    """
    n = places.queues.size
    comes = places.by_class(model.transitions.reached_from(model.population > 0))
    has_service = places.by_class(model.service > 0)
    counted = np.where(comes.any(1, keepdims=True), comes, has_service | ~has_service.any(1, keepdims=True))
    weight = np.append(np.zeros(n), counted / counted.sum(1, keepdims=True))

    def averaged(values: np.ndarray) -> np.ndarray:
        return places.by_class(values * weight).sum(1)

    def pooled(key: str, values: np.ndarray) -> np.ndarray:
        field = FIELDS[key]
        if field.scope == "queue":
            return values[:n]
        if values.dtype == object:
            return places.by_class(values)[np.arange(n), (places.by_class(values) != field.default).argmax(1)]
        return averaged(values) if field.without_class == "each" else values[:n] + places.by_class(values).sum(1)

    def by_queue(by_place: Mapping[int, T]) -> dict[int, T]:
        return dict(
            sorted({int(places.queue_of[i]): each for i, each in sorted(by_place.items(), reverse=True)}.items())
        )

    def between_queues(links: Links) -> Links:
        ends = places.queue_of[links.source], places.queue_of[links.target]
        return Links.summed(n, *ends, links.value * weight[links.source])

    return replace(
        model,
        names=places.queues,
        rates={key: pooled(key, values) for key, values in model.rates.items()},
        laws={key: by_queue(laws) for key, laws in model.laws.items()},
        schedules={key: by_queue(schedules) for key, schedules in model.schedules.items()},
        links={key: between_queues(links) for key, links in model.links.items()},
        options={key: pooled(key, values) for key, values in model.options.items()},
        leftovers={key: averaged(values) for key, values in model.leftovers.items()},
        rounded=None,
        unserved=None,
    )
