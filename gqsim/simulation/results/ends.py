"""The places in a log or a list of links, as users see them: a queue, and perhaps a class."""

from __future__ import annotations

import numpy as np

from gqsim.model import Network, Places

OUTSIDE = -1


def queues_of(net: Network, places: np.ndarray) -> np.ndarray:
    """A place that is not in the network is the outside."""
    if not net.classes:
        return np.where(places == len(net), OUTSIDE, places) if (places == len(net)).any() else places
    return np.append(net.compiled.queue_of, OUTSIDE)[places]


def classes_of(net: Network, places: np.ndarray) -> np.ndarray | None:
    """The names, with "" for a whole queue and for the outside. None if the network has no classes."""
    names = net.compiled.names
    if not isinstance(names, Places):
        return None
    return np.array([*net.classes, ""], object)[np.append(names.class_of, -1)[places]]


def labels_of(net: Network, queues: np.ndarray) -> np.ndarray:
    return np.array([*net.names, "(outside)"], object)[queues]


def column(name: str, values: np.ndarray | None) -> dict[str, np.ndarray]:
    """For a table that has this column only sometimes."""
    return {} if values is None else {name: values}
