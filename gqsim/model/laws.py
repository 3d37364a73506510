"""Fixed durations, traces and SciPy's laws. Pickles name this module, so these classes stay in it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import scipy_laws, tails
from gqsim.model.expectations import Expectations, Integrand
from gqsim.model.law_interface import Law, Sampler
from gqsim.model.phases import Phases, erlang_phases, mixed_phases
from gqsim.model.scipy_laws import SciPyLaw
from gqsim.model.values import IN_A_UNIT, as_float, frozen, is_clock_time, is_number, plain_array, show

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

LONGEST = 1e100

ZERO_BUT_FOR_ROUNDING = 1e-12
"""A duration no further below zero than this share of a typical one is zero."""

SAME_MEAN = 1e-12
"""SciPy's mean is kept where it is this near to the integral: it is then a closed form, and right to the last digit."""


class Deterministic(Law):
    """A law of durations that are all the same.

    Note that `service=2` means two services in a unit of time, while `service=Deterministic(2)` means that each service
    lasts two units.

    Parameters
    ----------
    value : float
        The duration, which is zero or more.

    Attributes
    ----------
    mean : float
        The duration.

    Examples
    --------
    The mean wait in an M/D/1 queue is half of that in an M/M/1 queue.

    >>> import gqsim as gq
    >>> gq.solve(gq.Network(arrival=0.5, service=gq.Deterministic(1))).mean_wait
    array([0.5])
    """

    def __init__(self, value: float) -> None:
        if not (is_number(value) and 0 <= as_float(value) < LONGEST):
            remedy = IN_A_UNIT if is_clock_time(value) else "Give a finite time, zero or more."
            raise ModelError(f"The fixed duration is {show(value)}. {remedy}")
        self.mean = float(value)

    def sampler(self, rng: np.random.Generator) -> Sampler:
        return lambda count: np.full(count, self.mean)

    def _moment(self, order: int) -> float:
        return np.power(self.mean, order)

    def _laplace(self, s: float) -> float:
        return math.exp(-s * self.mean)

    def _one_minus_laplace(self, s: float) -> float:
        return -math.expm1(-s * self.mean)

    def to_dict(self) -> dict[str, object]:
        return {"distribution": "deterministic", "value": self.mean}

    def __repr__(self) -> str:
        return f"Deterministic({self.mean:g})"


class Trace(Law):
    """Given durations, which are replayed in their order.

    Each queue that is given a trace reads it from the start. A trace has no exact solution, and `laplace` refuses it.
    To draw from the durations at random, use `Empirical`.

    Parameters
    ----------
    durations : array_like
        A flat list of durations, each zero or more. For arrivals these are the gaps between them, and the first counts
        from time 0.
    repeat : bool, default False
        Whether the trace starts again when it runs out. If not, arrivals stop, and a queue that needs another service
        time raises an error.

    Attributes
    ----------
    mean : float
        The mean duration.
    durations : ndarray
        The durations, in order.

    Examples
    --------
    >>> import gqsim as gq
    >>> clerk = gq.Network(arrival=gq.Trace([1, 2, 4]), service=gq.Deterministic(3))
    >>> visits = gq.simulate(clerk, 20, records=True).records
    >>> visits.arrival, visits.end
    (array([1., 3., 7.]), array([ 4.,  7., 10.]))
    """

    def __init__(self, durations: ArrayLike, *, repeat: bool = False) -> None:
        if not isinstance(repeat, bool):
            raise ModelError(f"repeat is {show(repeat)}. Give true or false.")
        self.durations, self.repeat = frozen(checked_durations("trace", durations)), repeat
        self.mean = float(self.durations.mean())

    def _moment(self, order: int) -> float:
        return np.mean(self.durations**order)

    def _laplace(self, s: float) -> float:
        raise ModelError(
            "A Trace has no Laplace transform, since its durations come in a set order. "
            "Empirical(durations) draws them independently."
        )

    _one_minus_laplace = _laplace

    def to_dict(self) -> dict[str, object]:
        repeat = {"repeat": True} if self.repeat else {}
        return {"distribution": "trace", "durations": self.durations.tolist(), **repeat}

    @property
    def size(self) -> int:
        return len(self.durations)

    def identity(self) -> Hashable:
        return self.durations.tobytes(), self.repeat

    def __repr__(self) -> str:
        return f"Trace({len(self.durations):,} durations{', repeated' if self.repeat else ''})"


def checked_durations(noun: str, given: object) -> np.ndarray:
    entries = np.array(given, object) if isinstance(given, list | tuple) else plain_array(f"The {noun}", given)
    if entries.ndim != 1 or not len(entries):
        raise ModelError(f"The {noun} is {show(given)}. Give a flat list of at least one number.")
    if entries.dtype.kind not in "fiu" and not all(map(is_number, entries)):
        remedy = IN_A_UNIT if any(map(is_clock_time, entries)) else "Give a flat list of at least one number."
        raise ModelError(f"The {noun} is {show(given)}. {remedy}")
    durations = np.array(list(map(as_float, entries))) if entries.dtype == object else entries.astype(float)
    good = np.abs(durations) < LONGEST
    if good.all() and durations.min() < 0:
        good = durations >= -ZERO_BUT_FOR_ROUNDING * np.median(np.abs(durations))
    if not good.all():
        k = good.argmin()
        raise ModelError(f"Entry {k} of the {noun} is {durations[k]}. Give finite durations, zero or more.")
    return np.maximum(durations, 0.0, out=durations)


class Distribution(Law):
    """One of SciPy's: a frozen distribution or a random variable. `frozen` is the user's own object."""

    def __init__(self, frozen: SciPyLaw) -> None:
        self.frozen = frozen
        self.name = getattr(scipy_laws.family_of(frozen), "name", None) or getattr(frozen, "__name__", "distribution")
        if not hasattr(frozen, "support"):
            raise ModelError(f"{show(frozen)} is not a law of one number. Give one such as gamma(2, scale=0.5).")
        if any(map(is_clock_time, [*getattr(frozen, "args", ()), *getattr(frozen, "kwds", {}).values()])):
            raise ModelError(f"{self.name} has a date or a span of time for a parameter. {IN_A_UNIT}")
        try:
            with np.errstate(all="ignore"):
                low, mean = frozen.support()[0], frozen.mean()
        except TypeError:
            raise ModelError(
                f"{self.name} has no parameters yet. Call it with them, as in gamma(2, scale=0.5)."
            ) from None
        if np.ndim(low) or np.isnan(low):
            raise ModelError(f"{self!r} has parameters that are not valid. Give one valid number for each.")
        if low < 0 and not (np.isfinite(low) and -low <= ZERO_BUT_FOR_ROUNDING * frozen.median()):
            raise ModelError(f"{self!r} can be as low as {low:g}. Give a law on [0, inf), such as gamma or lognorm.")
        self.mean = float(mean) if mean >= 0 else np.inf

    @cached_property
    def typical(self) -> float:
        if self.mean < np.inf:
            return self.mean or 1.0
        return float(self.frozen.median()) or 1.0

    @cached_property
    def _named_form(self) -> tuple[str, scipy_laws.Parameters] | None:
        return scipy_laws.named_form(self.frozen)

    @cached_property
    def _gamma_form(self) -> tuple[float, float] | None:
        return scipy_laws.gamma_form(self.frozen)

    @cached_property
    def _components(self) -> list[tuple[float, Distribution]]:
        return [(weight, Distribution(part)) for weight, part in scipy_laws.components(self.frozen)]

    @property
    def is_exponential(self) -> bool:  # type: ignore[override]
        return self._gamma_form is not None and self._gamma_form[0] == 1

    @property
    def has_density(self) -> bool:  # type: ignore[override]
        return not self.is_discrete

    @property
    def is_discrete(self) -> bool:
        return scipy_laws.is_discrete(self.frozen)

    @cached_property
    def _dips_below_zero(self) -> bool:
        return bool(self.frozen.support()[0] < 0)

    def sampler(self, rng: np.random.Generator) -> Sampler:
        if self._gamma_form is not None:
            return partial(scipy_laws.draw_gamma, *self._gamma_form, rng=rng)
        if self._dips_below_zero:
            return lambda count: np.maximum(scipy_laws.draw(self.frozen, count, rng), 0.0)
        name, given = scipy_laws.named_form(self.frozen) or ("", {})
        if name in scipy_laws.OWN_DRAWS:
            return lambda count: scipy_laws.OWN_DRAWS[name](**given, count=count, rng=rng)
        return lambda count: scipy_laws.draw(self.frozen, count, rng)

    def phases(self) -> Phases | None:
        if self._components:
            return mixed_phases([(weight, part.phases()) for weight, part in self._components])
        return None if self._gamma_form is None else erlang_phases(*self._gamma_form)

    def find_tail(self) -> tails.Tail:
        if self._components:
            weights, parts = zip(*self._components, strict=True)
            return tails.mixed_tail([part.find_tail() for part in parts], list(weights))
        return tails.scipy_tail(self.frozen, self.typical)

    @cached_property
    def _tail_index(self) -> float:
        tail = tails.tail_of(self)
        return np.inf if tail is None else tail.index

    @cached_property
    def _expectations(self) -> Expectations:
        return Expectations(self.frozen, has_power_tail=self._tail_index < np.inf)

    def _moment(self, order: int) -> float:
        if self._gamma_form:
            shape, scale = self._gamma_form
            return math.prod((shape + k) * scale for k in range(order))
        if self._components:
            return sum(weight * part.moment(order) for weight, part in self._components)
        if order >= self._tail_index:
            return np.inf
        found = self._expectations.of(Integrand.power(order))
        return self.mean if order == 1 and math.isclose(found, self.mean, rel_tol=SAME_MEAN) else found

    def _laplace(self, s: float) -> float:
        if self._components:
            return sum(weight * part.laplace(s) for weight, part in self._components)
        logarithm = self._expectations.log_laplace(s)
        return self._expectations.of(Integrand.decay(s)) if logarithm is None else math.exp(logarithm)

    def _one_minus_laplace(self, s: float) -> float:
        if self._components:
            return sum(weight * part.one_minus_laplace(s) for weight, part in self._components)
        logarithm = self._expectations.log_laplace(s)
        return self._expectations.of(Integrand.one_minus_decay(s)) if logarithm is None else -math.expm1(logarithm)

    def to_dict(self) -> dict[str, object]:
        if self._named_form is None:
            raise ModelError(
                f"{self!r} is not one of scipy.stats' named laws, so a file cannot hold it. "
                "Give one of those, such as gamma(2, scale=0.5), or Empirical(samples); or build this model in Python."
            )
        name, parameters = self._named_form
        return {"distribution": name, **parameters}

    def identity(self) -> Hashable:
        return scipy_laws.identity(self.frozen, self.mean)

    def __repr__(self) -> str:
        if scipy_laws.is_random_variable(self.frozen):
            return " ".join(str(self.frozen).split())
        parameters = scipy_laws.parameters(self.frozen)
        return f"{self.name}({', '.join(f'{key}={show(value)}' for key, value in parameters.items())})"
