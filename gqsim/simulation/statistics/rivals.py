"""`Rivals`: which classes can hold up which, at a queue that they share. Every array has an entry for each cell."""

from __future__ import annotations

import numpy as np

from gqsim.model import PRIORITIES, Compiled


class Rivals:
    """A cell's rivals are itself and those at its queue that can be served before it.

    That is all of them; or under priorities, the more urgent; or with endless servers, none. If room is limited
    they are always all, since any can fill it. Without classes, each queue is its own only rival.
    """

    def __init__(self, model: Compiled, ranks: np.ndarray | None) -> None:
        """`ranks` has the shape (queues, classes), or is None if there are no classes."""
        self.exist, self._ranks = ranks is not None, np.zeros((len(model), 1), int) if ranks is None else ranks
        self.classes = self._ranks.shape[1]
        if self.exist:
            roomy = np.isinf(self._by_queue(model.capacity)[:, :1])
            self._is_alone = roomy & np.isinf(self._by_queue(model.servers)[:, :1])
            self._is_ranked = np.isin(self._by_queue(model.discipline)[:, :1], PRIORITIES)
            self._has_only_the_urgent = roomy & self._is_ranked

    def _by_queue(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-1], *self._ranks.shape)

    def _over_the_urgent(self, by_queue: np.ndarray, combine: np.ufunc) -> np.ndarray:
        queues = np.arange(len(self._ranks))[:, None]
        in_order = by_queue[..., queues, np.argsort(self._ranks, axis=1)]
        return combine.accumulate(in_order, axis=-1)[..., queues, self._ranks]

    def total(self, values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        """Over each cell's rivals. The cells are the last axis."""
        if not self.exist:
            return values
        own = self._by_queue(values)
        found = np.where(self._is_alone, own, combine.reduce(own, axis=-1, keepdims=True))
        if self._has_only_the_urgent.any():
            found = np.where(self._has_only_the_urgent & ~self._is_alone, self._over_the_urgent(own, combine), found)
        return found.reshape(values.shape)

    def largest(self, values: np.ndarray) -> np.ndarray:
        return self.total(values, np.maximum)

    def at_queue(self, values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        """Over all the classes at each cell's queue, rivals or not."""
        if not self.exist:
            return values
        return combine.reduce(self._by_queue(values), axis=-1).repeat(self._ranks.shape[1])

    def in_class(self, values: np.ndarray, combine: np.ufunc = np.maximum) -> np.ndarray:
        """Over each cell's class, at all the queues; one value for all if there are no classes."""
        if not self.exist:
            return combine.reduce(values, keepdims=True)
        return np.tile(combine.reduce(self._by_queue(values), axis=0), len(self._ranks))
