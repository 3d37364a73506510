"""Moments and Laplace transforms of SciPy's laws, by integrals and sums in which nothing cancels.

SciPy's own `expect` and `moment` aim at an absolute error, and so miss narrow peaks and far tails.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim.model import scipy_laws
from gqsim.model.quadrature import Curve, integral
from gqsim.model.scipy_laws import SciPyLaw

TERMS = 2**16
"""Of a law on whole numbers, so many terms are added one by one, and the rest as an integral."""

LOG_REACH_DOWN, LOG_REACH_UP = 70, 280
"""How far from the median an integral goes, as natural logarithms. Beyond, the density is taken as a power law."""

LOG_NEAR_UNDERFLOW = -650


@dataclass(frozen=True)
class Integrand:
    """A function of the duration that only rises or only falls, by the logarithms of its value and its steepness."""

    log_value: Curve
    log_slope: Curve
    rises: bool = True
    scale: float = np.inf
    """The duration around which it bends."""

    @classmethod
    def power(cls, order: int) -> Integrand:
        return cls(lambda x: order * np.log(x), lambda x: math.log(order) + np.log(x) * (order - 1))

    @classmethod
    def decay(cls, s: float) -> Integrand:
        return cls(lambda x: -s * x, lambda x: math.log(s) - s * x, rises=False, scale=1 / s)

    @classmethod
    def one_minus_decay(cls, s: float) -> Integrand:
        return cls(lambda x: np.log(-np.expm1(-s * x)), lambda x: math.log(s) - s * x, scale=1 / s)


_LOG_TRANSFORMS: dict[str, Callable[..., float]] = {
    "poisson": lambda s, mu: mu * math.expm1(-s),
    "geom": lambda s, p: -s - math.log1p(-(1 - p) / p * math.expm1(-s)),
    "nbinom": lambda s, n, p: -n * math.log1p(-(1 - p) / p * math.expm1(-s)),
}


class Expectations:
    """Of one law. `has_power_tail` says that its density falls like a power of the duration."""

    def __init__(self, law: SciPyLaw, has_power_tail: bool) -> None:
        # Next to a shift, durations are too coarsely spaced to follow a density that is infinite there.
        self.shift, self.law = scipy_laws.without_shift(law)
        self.low, self.high = map(float, self.law.support())
        self.has_power_tail, self.gamma_form = has_power_tail, scipy_laws.gamma_form(self.law)

    def log_laplace(self, s: float) -> float | None:
        """Where a closed form is known."""
        if self.gamma_form:
            shape, scale = self.gamma_form
            return -s * self.shift - shape * math.log1p(s * scale)
        name, parameters = scipy_laws.named_form(self.law) or ("", {})
        if name in _LOG_TRANSFORMS:
            return -s * self.shift + _LOG_TRANSFORMS[name](s, **parameters)
        return None

    def of(self, integrand: Integrand) -> float:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # SciPy warns of overflow far out, where the density is zero
            if scipy_laws.is_discrete(self.law):
                return self._by_terms(integrand)
            if self.high == np.inf and (self.low == 0 or self._starts_gently):
                return self._by_density(integrand)
            return self._by_parts(integrand)

    @cached_property
    def _starts_gently(self) -> bool:
        """Whether the density stays bounded towards the lowest value."""
        nearest, near = self.law.pdf(self.low * (1 + np.array([1e-15, 1e-13])))
        return bool(nearest <= near * (1 + 1e-6))

    def _by_density(self, integrand: Integrand) -> float:
        def curve(log_excess: np.ndarray) -> np.ndarray:
            x = self.low + np.exp(log_excess)
            return _exp(log_excess + self.law.logpdf(x) + integrand.log_value(self.shift + x))

        edges = self._edges(integrand)
        return _beyond(curve, edges[0], -1) + self._out_to_infinity(curve, edges, self.law.logpdf)

    def _by_parts(self, integrand: Integrand) -> float:
        """From the distribution function, which stays finite at the ends of the support."""
        survival = self.law.sf if hasattr(self.law, "sf") else self.law.ccdf
        probability, end = (survival, self.low) if integrand.rises else (self.law.cdf, self.high)

        def curve(log_excess: np.ndarray) -> np.ndarray:
            x = self.low + np.exp(log_excess)
            return _exp(log_excess + np.log(probability(x)) + integrand.log_slope(self.shift + x))

        at_the_end = _exp(integrand.log_value(np.array(self.shift + end)))
        return float(at_the_end) + integral(curve, self._edges(integrand))

    def _by_terms(self, integrand: Integrand) -> float:
        values, masses = self._first_terms
        first = float(masses @ _exp(integrand.log_value(self.shift + values)))
        if values[-1] >= self.high:
            return first

        def term(steps: np.ndarray) -> np.ndarray:
            x = self.low + steps
            return _exp(self.law.logpmf(x) + integrand.log_value(self.shift + x))

        def curve(log_excess: np.ndarray) -> np.ndarray:
            """The terms joined by straight lines, under which the area is their sum, less half of each end."""
            excess = np.exp(log_excess)
            part, whole = np.modf(excess)
            return excess * ((1 - part) * term(whole) + part * term(whole + 1))

        edges = self._edges(integrand)
        edges = np.append(math.log(TERMS), edges[edges > math.log(TERMS)])
        if self.high < np.inf:
            rest = integral(curve, edges) + term(np.array(self.high - self.low)) / 2
        else:
            rest = self._out_to_infinity(curve, edges, lambda x: self.law.logpmf(np.floor(x)))
        return first + float(rest + term(np.array(TERMS)) / 2)

    @cached_property
    def _first_terms(self) -> tuple[np.ndarray, np.ndarray]:
        family = scipy_laws.family_of(self.law)
        if hasattr(family, "xk"):
            return family.xk.astype(float), family.pk
        values = self.low + np.arange(min(self.high - self.low + 1, TERMS))
        return values, self.law.pmf(values)

    def _out_to_infinity(self, curve: Curve, edges: np.ndarray, log_density: Curve) -> float:
        """The integral as far as the density can be computed, and then that of its power law, if it has one."""
        lost = ~(log_density(self.low + np.exp(edges)) > LOG_NEAR_UNDERFLOW) & (edges > math.log(self._middle[0]))
        last = lost.argmax() if lost.any() else len(edges) - 1
        if not self.has_power_tail or last == 0:
            return integral(curve, edges[: last + 1])
        return integral(curve, edges[:last]) + _beyond(curve, edges[last - 1], 1)

    @cached_property
    def _middle(self) -> tuple[float, float]:
        """How far the median is above the lowest value, and the distance between the quartiles."""
        quantile = self.law.ppf if hasattr(self.law, "ppf") else self.law.icdf
        lower, median, upper = quantile(np.array([0.25, 0.5, 0.75]))
        return float(median - self.low) or 1e-16 * self.low or 1.0, float(upper - lower)

    def _edges(self, integrand: Integrand) -> np.ndarray:
        """Of the first panels, in the logarithm of the excess over the lowest value. They crowd round the median."""
        median, spread = self._middle
        start = math.log(min(median, integrand.scale)) - LOG_REACH_DOWN
        end = min(math.log(median) + LOG_REACH_UP, math.log(self.high - self.low))
        offsets = spread * 2.0 ** np.arange(-1, 12)
        edges = np.concatenate([np.arange(start, end, 2), np.log(median + offsets), np.log(median - offsets), [end]])
        return np.unique(edges[(edges >= start) & (edges <= end)])


def _exp(logs: np.ndarray) -> np.ndarray:
    """Where SciPy overflows to NaN or to infinity, far out in a tail, there is nothing."""
    return np.where(logs < np.inf, np.exp(logs), 0.0)


def _beyond(curve: Curve, end: float, direction: int) -> float:
    """The area past one `end` of a curve that dies away exponentially there."""
    span = 10.0
    inner, last = curve(np.array([end - direction * span, end]))
    return float(last * span / np.log(inner / last)) if inner > last > 0 else 0.0
