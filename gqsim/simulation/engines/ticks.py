"""A unit of time in which fixed durations are whole numbers, so that times that tie on paper tie in the run.

In binary floating point 0.1 + 0.1 + 0.1 is not 0.3. Counted in ticks of a tenth, it is 1 + 1 + 1 = 3, and sums of
whole numbers are exact. A tick may be any fraction 1 / n, so thirds tie as well as decimals.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from gqsim.model import Deterministic, Distribution, Empirical, Law, Mixture, Trace

ROUNDING = 2.0**-50
"""The relative error that a few operations leave in a number, such as 3 * 0.1."""

MOST_ROUNDING_IN_A_TRACE = 1e-9
"""Measured durations are often differences of times, with those times' rounding errors, up to this share of each."""

COINCIDENCE = 1e-3
"""A duration is read as a fraction only if an arbitrary number would be that near so simple a one this rarely."""

MOST_TICKS = 2**46
"""In one fixed duration. A double counts exactly to 2**53, and the clock must hold many durations."""

SHORTEST = 1e-100
"""A shorter duration would need more ticks to the unit than a double can multiply by."""

TRIES = 16
"""Durations of one law that are examined one by one, before all of them are tested against the tick."""


@dataclass(frozen=True)
class Ticks:
    per_unit: int = 1
    longest: float = 0.0
    """The longest fixed duration, in ticks; 0 if no law has any, so that ties have probability zero."""

    @classmethod
    def of(cls, laws: Iterable[Law]) -> Ticks:
        """The longest tick that serves the laws. If none serves all, those with the most digits are left out."""
        needs = {need for law in laws for part in _parts(law) if (need := _need_of(part))}
        per_unit, longest = 1, 0.0
        for own_per_unit, own_longest in sorted(needs, key=lambda need: (need[0] * need[1], need)):
            finer = math.lcm(per_unit, own_per_unit)
            if finer * max(longest, own_longest) <= MOST_TICKS:
                per_unit, longest = finer, max(longest, own_longest)
        return cls(per_unit, longest * per_unit)

    def count(self, durations: np.ndarray, law: Law) -> np.ndarray:
        """Durations of `law` in ticks: exactly whole, where they are so but for rounding."""
        if not self.longest:
            return durations
        ticks = durations * float(self.per_unit)
        return np.where(_is_whole(durations, _errors(durations, law), self.per_unit), np.rint(ticks), ticks)


def _parts(law: Law) -> tuple[Law, ...]:
    return law.laws if isinstance(law, Mixture) else (law,)


def fixed_durations(law: Law) -> np.ndarray:
    """Durations that the law gives with positive probability, or some that stand for them all."""
    if isinstance(law, Deterministic):
        return np.array([law.mean])
    if isinstance(law, Trace):
        return law.durations
    if isinstance(law, Empirical):
        return law.samples
    if isinstance(law, Mixture):
        return np.concatenate([fixed_durations(part) for part in law.laws])
    if not (isinstance(law, Distribution) and law.is_discrete):
        return np.empty(0)
    frozen = law.frozen
    lowest = float(frozen.support()[0])
    listed = getattr(getattr(frozen, "dist", frozen), "xk", None)
    if listed is not None:
        return lowest + (listed - listed[0])
    return lowest + np.array([0, 1, math.ceil(16 * law.typical)])  # whole steps from the lowest, far into the tail


def _need_of(law: Law) -> tuple[int, float] | None:
    """The ticks to a unit that make the law's fixed durations whole, and the longest of them; None if few can be."""
    durations = fixed_durations(law)
    durations = durations[(durations > SHORTEST) & (durations < MOST_TICKS)]
    if not len(durations):
        return None
    errors, per_unit = _errors(durations, law), 1
    while True:
        whole, before = _is_whole(durations, errors, per_unit), per_unit
        for k in np.flatnonzero(~whole)[:TRIES]:
            duration = float(durations[k])
            own = _denominator(duration, ROUNDING * duration) or _denominator(duration, float(errors[k])) or 1
            if math.lcm(per_unit, own) * duration <= MOST_TICKS:
                per_unit = math.lcm(per_unit, own)
        if per_unit == before:
            break
    if 2 * whole.sum() < len(whole):
        return None
    return per_unit, float(durations[whole].max())


def _errors(durations: np.ndarray, law: Law) -> np.ndarray:
    """How far each duration may be from what was meant."""
    measured = [part for part in _parts(law) if isinstance(part, Trace | Empirical)]
    if measured:
        span = max(part.mean * part.size for part in measured)
        inherited = np.minimum(ROUNDING * span, MOST_ROUNDING_IN_A_TRACE * durations)
        return np.maximum(ROUNDING * durations, inherited)
    return ROUNDING * durations


def _is_whole(durations: np.ndarray, errors: np.ndarray, per_unit: int) -> np.ndarray:
    ticks = durations * float(per_unit)
    tolerance = np.maximum(ROUNDING * ticks, np.minimum(errors * float(per_unit), COINCIDENCE))
    with np.errstate(invalid="ignore"):  # an endless duration is not whole
        return np.abs(ticks - np.rint(ticks)) <= tolerance


def _denominator(duration: float, error: float) -> int | None:
    """Of the short decimal or the simple fraction that lies within `error` of `duration`, if there is one."""
    exact = Fraction(duration)
    decimal = round(exact, math.floor(math.log10(COINCIDENCE / error)))
    fraction = exact.limit_denominator(max(int(math.sqrt(COINCIDENCE / error)), 1))
    return min((near.denominator for near in (decimal, fraction) if abs(near - exact) <= error), default=None)
