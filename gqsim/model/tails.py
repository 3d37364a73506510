"""How much of a law of durations lies far out in its tail, where a run is unlikely to have drawn from it.

SciPy's own moments will not do for this: for some laws they are finite where the true ones are not.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gqsim.model.law_interface import Law
    from gqsim.model.scipy_laws import SciPyLaw

Curve = Callable[[np.ndarray], np.ndarray]

STEP = 2**0.25
"""From one tabulated time to the next. Integrals over the table are then right to about a tenth."""
POINTS_AT_ONCE, MOST_POINTS = 16, 1600
SMALLEST_PROBABILITY = 1e-40
ROUNDING = 1e-12
"""A survival function that is computed as 1 - cdf is mostly noise below this."""


@dataclass(frozen=True)
class Tail:
    times: np.ndarray
    """Rising from 0."""
    survival: np.ndarray
    """The probability that a duration exceeds each of the times."""
    index: float
    """Moments of this order and above are infinite: the survival falls like time ** -index. Infinite if faster."""

    def survival_at(self, time: np.ndarray) -> np.ndarray:
        return np.interp(time, self.times, self.survival)

    def exceeded_with(self, probability: np.ndarray) -> np.ndarray:
        """About the shortest time that durations exceed with at most this probability."""
        position = np.searchsorted(-self.survival, -probability)
        return self.times[np.minimum(position, len(self.times) - 1)]

    def excess(self, power: float, beyond: np.ndarray, cut_at: np.ndarray | float = np.inf) -> np.ndarray:
        """E[min(S, cut_at) ** power - beyond ** power], where a duration S below `beyond` counts as zero."""
        unit = self.times[1]  # keeps high powers of long times within range
        reached = (self.times / unit) ** power
        trapezoids = np.diff(reached) * (self.survival[:-1] + self.survival[1:]) / 2
        left_after = np.append(np.cumsum(trapezoids[::-1])[::-1], 0.0)

        def left(time: np.ndarray | float) -> np.ndarray:
            return np.interp((np.minimum(time, self.times[-1]) / unit) ** power, reached, left_after)

        tabulated = np.maximum(left(beyond) - left(cut_at), 0.0)
        return unit**power * (tabulated + reached[-1] * self._past_the_table(power, cut_at))

    def _past_the_table(self, power: float, cut_at: np.ndarray | float) -> np.ndarray | float:
        """The same integral from the last time on, where it is that of a power law, over that time ** power."""
        if np.isinf(self.index):
            return 0.0
        further, exponent = np.maximum(cut_at / self.times[-1], 1.0), power - self.index
        integral = np.log(further) if exponent == 0 else (further**exponent - 1) / exponent
        return power * self.survival[-1] * integral


@lru_cache(maxsize=4096)
def tail_of(law: Law) -> Tail | None:
    """None for a law that draws nothing at random."""
    return law.find_tail()


@lru_cache(maxsize=4096)
def tail_of_any(law: Law) -> Tail:
    """Also of a fixed duration, and of the durations in a trace."""
    return tail_of(law) or tail_of_samples(np.sort(getattr(law, "durations", [law.mean])))


@lru_cache(maxsize=1)
def exponential_tail() -> Tail:
    """With mean 1."""
    return light_tail(lambda times: np.exp(-times), 1.0)


def light_tail(survival: Curve, typical: float) -> Tail:
    """Of a law that has all its moments."""
    return Tail(*_tabulate(survival, typical, SMALLEST_PROBABILITY), np.inf)


def tail_of_samples(samples: np.ndarray) -> Tail:
    """Of a law that gives each of these sorted durations equally often."""
    longest = samples[-1] or 1.0
    times = longest * np.concatenate([[0], STEP ** np.arange(-160, 0), [1 - 1e-9, 1]])
    return Tail(times, 1 - np.searchsorted(samples, times, side="right") / len(samples), np.inf)


def mixed_tail(tails: list[Tail], weights: list[float]) -> Tail:
    first, last = min(tail.times[1] for tail in tails), max(tail.times[-1] for tail in tails)
    steps = (np.log(last) - np.log(first)) / np.log(STEP)
    times = np.append(0.0, np.geomspace(first, last, 2 * int(steps) + 2))
    survival = np.zeros(len(times))
    for tail, weight in zip(tails, weights, strict=True):
        past_its_table = np.maximum(times / tail.times[-1], 1.0) ** -tail.index
        survival += weight * np.interp(times, tail.times, tail.survival) * past_its_table
    return Tail(times, survival, min(tail.index for tail in tails))


def scipy_tail(frozen: SciPyLaw, typical: float) -> Tail:
    is_discrete = hasattr(frozen, "logpmf") and not hasattr(frozen, "logpdf")
    survival = frozen.sf if hasattr(frozen, "sf") else frozen.ccdf
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy warns of overflow so far out, and that answers the question
        lowest = float(frozen.support()[0])
        if not is_discrete:
            index = _index(frozen.logpdf, typical * np.array([1e12, 1e24, 1e36]))
        else:
            index = _index(frozen.logpmf, lowest + np.array([1e6, 1e8, 1e10]))
            if index < np.inf:  # SciPy would add up every term of such a tail
                survival = _power_law_survival(frozen.pmf, lowest, index)
        floor = ROUNDING if is_discrete or index < np.inf else SMALLEST_PROBABILITY
        return Tail(*_tabulate(survival, typical, floor), index)


def mean_of(law: Law) -> float:
    """The law's own mean, unless its tail shows that to be infinite."""
    tail = tail_of(law)
    return np.inf if tail is not None and tail.index <= 1 else law.mean


def _index(log_density: Curve, far: np.ndarray) -> float:
    """That of the power law which the density follows at all three `far` times, if it does."""
    slopes = np.diff(log_density(far)) / np.diff(np.log(far))
    return round(-float(slopes[1]) - 1, 4) if abs(slopes[1] - slopes[0]) < 1e-2 else np.inf


def _power_law_survival(mass: Curve, lowest: float, index: float) -> Curve:
    def survival(times: np.ndarray) -> np.ndarray:
        following = lowest + np.floor(np.maximum(times - lowest, 0)) + 1
        return np.where(times < lowest, 1.0, np.minimum(mass(following) * (1 + following / index), 1.0))

    return survival


def _tabulate(survival: Curve, typical: float, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Times and their survival, out to where that falls below `floor` or is lost in rounding."""
    times, probabilities = [0.0], [1.0]
    for first in range(0, MOST_POINTS, POINTS_AT_ONCE):
        block = typical / 1024 * STEP ** np.arange(first, first + POINTS_AT_ONCE)
        for time, probability in zip(block.tolist(), np.asarray(survival(block), float).tolist(), strict=True):
            before = probabilities[-1]
            is_noise = not probability <= max(2 * before, ROUNDING) or before <= probability < ROUNDING
            times.append(time)
            probabilities.append(min(max(probability, 0.0), before) if not is_noise else 0.0)
            if probabilities[-1] < floor:
                return np.array(times), np.array(probabilities)
    return np.array(times), np.array(probabilities)
