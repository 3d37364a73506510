"""Laws of the numbers of customers from several closed parts, as arrays with an axis for each part."""

from __future__ import annotations

from functools import cached_property, reduce
from math import prod

import numpy as np

from gqsim.errors import NoProductFormError, plural
from gqsim.solver import marginals
from gqsim.solver.convolution import NEGLIGIBLE, OpenQueue, geometric_sums

OPEN = -1
"""In place of an axis, for the customers who belong to no closed part. They are not counted."""

MOST_WORK = 10**10
"""Steps, times the lattice's points, times its axes. So much takes about half a minute."""
STEP_OVERHEAD = 2_000
"""However small a lattice is, a step costs as much as with so many points."""


class Lattice:
    """The numbers from 0 up to each part's population. What goes beyond is dropped. The last axis is the longest.

    A `mix` is the probability that one customer belongs to each part, and last that it is `OPEN`.
    """

    def __init__(self, population: list[int]) -> None:
        self.population = population
        self.shape = tuple(count + 1 for count in population)
        self.size = prod(self.shape)

    def check_work(self, steps: float) -> None:
        if max(self.size, STEP_OVERHEAD) * len(self.shape) > MOST_WORK / max(steps, 1):
            raise self.too_large()

    def too_large(self) -> NoProductFormError:
        classes = plural(len(self.population), "closed part")
        return NoProductFormError(
            f"The product form of {sum(self.population):,} customers in {classes} is too large to sum."
        )

    def poisson(self, means: np.ndarray) -> np.ndarray:
        """The law of independent Poisson numbers."""
        each = [
            marginals.probability(np.arange(size), mean, np.array(np.inf))
            for size, mean in zip(self.shape, means, strict=True)
        ]
        return _flushed(reduce(np.multiply.outer, each))

    def shifted(self, law: np.ndarray, axis: int, count: int) -> np.ndarray:
        """With `count` more customers of one part."""
        if axis == OPEN or count == 0:
            return law
        moved = np.zeros(self.shape)
        moved[_along(axis, count, None)] = law[_along(axis, None, -count)]
        return moved

    def one_more(self, law: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """With one more customer, of a random part."""
        total = mix[OPEN] * law
        for axis in np.flatnonzero(mix[:OPEN]).tolist():
            total[_along(axis, 1, None)] += mix[axis] * law[_along(axis, None, -1)]
        return total

    def any_more(self, law: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """The sum of `law` with 0, 1, 2, ... more customers, for a `mix` that sums to less than 1."""
        steps = mix[:OPEN] / (1 - mix[OPEN])
        rows = law.reshape(-1, self.shape[-1])
        total = np.zeros((len(rows) + 1, self.shape[-1]))  # the last row stands for those below zero
        for level, below in self._levels:
            inflow = rows[level] / (1 - mix[OPEN])
            for step, neighbours in zip(steps[:-1], below, strict=True):
                inflow += step * total[neighbours]
            total[level] = _flushed(geometric_sums(inflow, steps[-1]))
        return total[:-1].reshape(self.shape)

    def with_queue(self, law: np.ndarray, length: OpenQueue, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the customers of one more queue; and the part of that in which its length is in its geometric tail."""
        self.check_work(len(length.head))
        total = np.zeros(self.shape)
        for probability in length.head[:-1]:
            total += probability * law
            law = _flushed(self.one_more(law, mix))
        tail = length.head[-1] * (self.any_more(law, length.ratio * mix) if length.ratio else law)
        return _flushed(total + tail), tail

    def at_population(self, one: np.ndarray, other: np.ndarray, less_one: int = OPEN) -> float:
        """That two independent numbers sum to the population, less one customer on the axis `less_one`."""
        return float((self.shifted(one, less_one, 1) * np.flip(other)).sum())

    @cached_property
    def _levels(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows along the last axis, by the sum of their other numbers, with the row below each on every axis."""
        outer = self.shape[:-1]
        rows = np.arange(prod(outer))
        numbers = np.indices(outer).reshape(len(outer), len(rows))
        strides = np.array([prod(outer[axis + 1 :]) for axis in range(len(outer))], int)
        below, level = np.where(numbers > 0, rows - strides[:, None], len(rows)), numbers.sum(0)
        levels = np.split(np.argsort(level, kind="stable"), np.cumsum(np.bincount(level))[:-1])
        return [(each, below[:, each]) for each in levels]


def _along(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    return (slice(None),) * axis + (slice(start, stop),)


def _flushed(law: np.ndarray) -> np.ndarray:
    law[law < NEGLIGIBLE] = 0
    return law
