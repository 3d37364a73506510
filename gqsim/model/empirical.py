"""`Empirical`: durations drawn from measured ones."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from gqsim.errors import plural
from gqsim.model import tails
from gqsim.model.law_interface import Law, Sampler
from gqsim.model.laws import checked_durations
from gqsim.model.values import frozen

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Empirical(Law):
    """Each duration is one of `samples`, drawn independently and with equal probability. Their order is not kept.

    Examples
    --------
    >>> Empirical([3, 1, 2, 2]).moment(2)
    4.5
    """

    def __init__(self, samples: ArrayLike) -> None:
        self.samples = frozen(np.sort(checked_durations("sample", samples)))
        self.mean = float(self.samples.mean())

    def sampler(self, rng: np.random.Generator) -> Sampler:
        return lambda count: self.samples[rng.integers(len(self.samples), size=count)]

    def _moment(self, order: int) -> float:
        return np.mean(self.samples**order)

    def _laplace(self, s: float) -> float:
        return np.exp(-s * self.samples).mean()

    def _one_minus_laplace(self, s: float) -> float:
        return -np.expm1(-s * self.samples).mean()

    def find_tail(self) -> tails.Tail:
        return tails.tail_of_samples(self.samples)

    def to_dict(self) -> dict[str, object]:
        return {"distribution": "empirical", "samples": self.samples.tolist()}

    @property
    def size(self) -> int:
        return len(self.samples)

    def identity(self) -> Hashable:
        return self.samples.tobytes()

    def __repr__(self) -> str:
        return f"Empirical({plural(len(self.samples), 'sample')}, mean {self.mean:g})"
