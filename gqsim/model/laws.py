"""Laws of service and inter-arrival times other than the exponential."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.model.names import Names
from gqsim.model.values import ByQueue, as_float, frozen, is_number, per_queue, rates, show

Sampler = Callable[[int], np.ndarray]
"""Gives about as many durations as asked for, and none once it has run out."""


class Law:
    """A law of durations."""

    mean: float
    repeat = True
    """Whether it goes on for ever."""
    has_variance = True

    @property
    def typical(self) -> float:
        """A finite duration above zero, from which rough time scales are taken."""
        return self.mean if 0 < self.mean < np.inf else 1.0

    def sampler(self, rng: np.random.Generator) -> Sampler:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    @cached_property
    def _key(self) -> Any:
        return repr(self.to_dict())

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self._key == other._key)

    def __hash__(self) -> int:
        return hash(self._key)


class Deterministic(Law):
    """Every duration is `value`."""

    def __init__(self, value: float) -> None:
        if not (is_number(value) and 0 <= as_float(value) < 1e100):
            raise ModelError(f"The fixed duration is {show(value)}. Give a finite time, zero or more.")
        self.mean = float(value)

    def sampler(self, rng: np.random.Generator) -> Sampler:
        return lambda count: np.full(count, self.mean)

    def to_dict(self) -> dict[str, Any]:
        return {"distribution": "deterministic", "value": self.mean}

    def __repr__(self) -> str:
        return f"Deterministic({self.mean:g})"


class Trace(Law):
    """The given durations, in order. Each queue that is given a trace reads it from the start.

    When it runs out, arrivals stop, and a queue that needs another service time raises an error. With
    `repeat=True` it starts again instead.
    """

    def __init__(self, durations: Any, *, repeat: bool = False) -> None:
        given = np.asarray(durations, object if isinstance(durations, list | tuple) else None)
        if given.ndim != 1 or not len(given) or not (given.dtype.kind in "fiu" or all(map(is_number, given))):
            raise ModelError(f"The trace is {show(durations)}. Give a flat list of at least one number.")
        self.durations, self.repeat = frozen(given.astype(float)), repeat
        if not (good := (self.durations >= 0) & (self.durations < 1e100)).all():
            k = good.argmin()
            raise ModelError(f"Entry {k} of the trace is {self.durations[k]}. Give finite durations, zero or more.")
        if not isinstance(repeat, bool):
            raise ModelError(f"repeat is {show(repeat)}. Give true or false.")
        self.mean = float(self.durations.mean())

    def sampler(self, rng: np.random.Generator) -> Sampler:
        if self.repeat:
            return lambda count: np.tile(self.durations, count // len(self.durations) + 1)
        once = iter([self.durations])
        return lambda _: next(once, np.empty(0))

    def to_dict(self) -> dict[str, Any]:
        return {"distribution": "trace", "durations": self.durations.tolist()} | (
            {"repeat": True} if self.repeat else {}
        )

    @cached_property
    def _key(self) -> Any:
        return self.durations.tobytes(), self.repeat

    def __repr__(self) -> str:
        return f"Trace({len(self.durations):,} durations{', repeated' * self.repeat})"


class Distribution(Law):
    """A frozen `scipy.stats` distribution."""

    def __init__(self, frozen: Any) -> None:
        self.frozen, self.name = frozen, getattr(getattr(frozen, "dist", frozen), "name", "distribution")
        try:
            with np.errstate(all="ignore"):
                low, mean = frozen.support()[0], frozen.mean()
        except TypeError:
            raise ModelError(
                f"{self.name} has no parameters yet. Call it with them, as in gamma(2, scale=0.5)."
            ) from None
        if np.ndim(low) or np.isnan(low):
            raise ModelError(f"{self!r} has parameters that are not valid. Give one valid number for each.")
        if low < 0:
            raise ModelError(f"{self!r} can be as low as {low:g}. Give a law on [0, inf), such as gamma or lognorm.")
        self.mean = float(mean) if mean >= 0 else np.inf

    @cached_property
    def typical(self) -> float:
        return super().typical if self.mean < np.inf else float(self.frozen.median()) or 1.0

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        shapes = (getattr(getattr(self.frozen, "dist", None), "shapes", None) or "").replace(",", " ").split()
        by_position = dict(zip([*shapes, "loc", "scale"], getattr(self.frozen, "args", ()), strict=False))
        given = by_position | getattr(self.frozen, "kwds", {})
        return {key: np.asarray(given[key]).tolist() for key in [*shapes, "loc", "scale"] if key in given}

    @cached_property
    def _is_named(self) -> bool:
        from scipy import stats

        return type(getattr(self.frozen, "dist", None)) is type(getattr(stats, self.name, self))

    @cached_property
    def has_variance(self) -> bool:  # type: ignore[override]
        with np.errstate(all="ignore"):
            return bool(np.isfinite(self.frozen.var()))

    @property
    def is_exponential(self) -> bool:
        return self._is_named and self.name == "expon" and not self._parameters.get("loc")

    def sampler(self, rng: np.random.Generator) -> Sampler:
        return lambda count: self.frozen.rvs(size=count, random_state=rng)

    def to_dict(self) -> dict[str, Any]:
        if not self._is_named:
            raise ModelError(f"{self!r} is not one of scipy.stats' named laws, so a file cannot hold it. Use pickle.")
        return {"distribution": self.name, **self._parameters}

    @cached_property
    def _key(self) -> Any:
        return (self.name, *self._parameters.items()) if self._is_named else id(self.frozen)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={show(value)}' for key, value in self._parameters.items())})"


def is_law(value: Any) -> bool:
    """Whether `value` is one law, in any of the forms that `as_law` reads."""
    if isinstance(value, Mapping):
        return not isinstance(value, ByQueue) and isinstance(value.get("distribution"), str)
    return isinstance(value, Law) or hasattr(value, "rvs")


def as_law(value: Any) -> Law:
    if isinstance(value, Law):
        return value
    if not isinstance(value, Mapping):
        return Distribution(value)
    name, arguments = value["distribution"], {key: item for key, item in value.items() if key != "distribution"}
    name = name.strip().lower()
    if name == "deterministic":
        _check_arguments(name, arguments, ["value"], [])
        return Deterministic(**arguments)
    if name == "trace":
        _check_arguments(name, arguments, ["durations"], ["repeat"])
        return Trace(**arguments)
    return _named(name, arguments)


def _named(name: str, arguments: dict[str, Any]) -> Law:
    known = _scipys_laws()
    if name == "exponential":
        raise ModelError("There is no distribution 'exponential'. Give the rate itself, as a plain number.")
    if name not in known:
        raise ModelError(f"There is no distribution {name!r}. {suggest(name, ['deterministic', 'trace', *known])}")
    optional = ["loc", "scale"] if hasattr(known[name], "pdf") else ["loc"]
    _check_arguments(name, arguments, (known[name].shapes or "").replace(",", " ").split(), optional)
    for key, item in arguments.items():
        if not is_number(item):
            raise ModelError(f"{name}'s {key} is {show(item)}. Give a number.")
    return _frozen(name, **arguments)


@cache
def _scipys_laws() -> dict[str, Any]:
    from scipy import stats

    return {key: law for key, law in vars(stats).items() if isinstance(law, stats.rv_continuous | stats.rv_discrete)}


@lru_cache(maxsize=256)  # freezing is slow, and a file often repeats one law
def _frozen(name: str, /, **arguments: float) -> Law:
    return Distribution(_scipys_laws()[name](**arguments))


def _check_arguments(name: str, given: Mapping[str, Any], needed: list[str], optional: list[str]) -> None:
    if not set(needed) <= set(given) <= {*needed, *optional}:
        takes = ", ".join([*needed, *(f"optionally {key}" for key in optional)])
        raise ModelError(f"{name} was given {', '.join(map(str, given)) or 'nothing'}. It takes {takes}.")


def timings(key: str, value: Any, names: Names, default: float | None) -> tuple[np.ndarray, dict[int, Law]]:
    """Each queue's rate, which for a law is one over its typical duration; and the laws by position."""
    if is_number(value) or getattr(getattr(value, "dtype", None), "kind", "O") != "O":
        return rates(key, value, names, default), {}
    entries = [value] * names.size if is_law(value) else list(per_queue(key, value, names, default))
    laws, parsed = {}, {}
    for i, entry in enumerate(entries):
        if type(entry) is float or not is_law(entry):
            continue
        if id(entry) not in parsed:
            try:
                parsed[id(entry)] = entry, as_law(entry)
            except ModelError as error:
                raise names.error(i, f"{key}: {error}") from None
        law = parsed[id(entry)][1]
        entries[i] = 1 / law.typical
        if not getattr(law, "is_exponential", False):
            laws[i] = law
        if key != "service" and is_instant(law):
            raise names.error(i, f"{key} is {law!r}, which is endless arrivals in no time. Give durations above zero.")
    return rates(key, entries, names, default), laws


def is_instant(law: Law) -> bool:
    """Whether it gives zeros for ever."""
    return law.mean == 0 and law.repeat
