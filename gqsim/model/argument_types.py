"""The types in `Network`'s signature."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias, TypeVar

from gqsim.model.law_interface import Law
from gqsim.model.links import Links
from gqsim.model.schedule import Schedule
from gqsim.model.values import Given


class SupportsArray(Protocol):
    """A NumPy array, a SciPy sparse array, or a pandas series or data frame."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class SciPyDistribution(Protocol):
    def support(self) -> tuple[float, float]: ...


T = TypeVar("T")
Each: TypeAlias = T | Sequence[T | Sequence[T]] | Mapping[Given, T] | SupportsArray
"""One value for all queues, a list or an array, or a dict by name. With classes, also by pair."""
Times: TypeAlias = Each[float | Law | Schedule | SciPyDistribution | Mapping[str, object]]
Routes: TypeAlias = float | Sequence[Sequence[float]] | Mapping[Given, Mapping[Given, Given]] | SupportsArray | Links
