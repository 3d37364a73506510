"""The probability that a duration outlasts a sum of exponential times, to full relative accuracy.

These are derivatives and differences of the law's Laplace transform, which would lose their digits if taken as such.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from gqsim.model import (
    Deterministic,
    Distribution,
    Empirical,
    Expectations,
    Integrand,
    Law,
    Mixture,
    components,
    tail_of,
)


def outlasts_events(law: Law, rate: float, most: int) -> np.ndarray:
    """That it outlasts 1, 2, ..., `most` events of a Poisson stream."""
    if parts := _parts(law):
        return np.sum([weight * outlasts_events(part, rate, most) for weight, part in parts], axis=0)
    found = np.zeros(most)
    if phases := law.phases():
        reached, step = phases[0], _phase_at_next_event(phases[1], rate)
        for k in range(most):
            reached = reached @ step
            found[k] = reached.sum()
        return found
    mean_of = _averager(law)
    for k in range(most):
        found[k] = mean_of(_erlang_cdf(k + 1, rate))
        if found[k] == 0:
            break
    return found


def outlasts_two(law: Law, rate: float, extra: float) -> float:
    """That it outlasts an exponential time of `rate`, and after that one of `rate + extra`."""
    if parts := _parts(law):
        return sum(weight * outlasts_two(part, rate, extra) for weight, part in parts)
    if phases := law.phases():
        initial, generator = phases
        reached = initial @ _phase_at_next_event(generator, rate) @ _phase_at_next_event(generator, rate + extra)
        return float(reached.sum())
    return _averager(law)(_two_stage_cdf(rate, extra) if extra else _erlang_cdf(2, rate))


def _parts(law: Law) -> list[tuple[float, Law]]:
    """Those of a mixture, with their weights."""
    if isinstance(law, Mixture):
        return law.parts
    if isinstance(law, Distribution):
        return [(weight, Distribution(part)) for weight, part in components(law.frozen)]
    return []


def _phase_at_next_event(generator: np.ndarray, rate: float) -> np.ndarray:
    return np.maximum(rate * np.linalg.inv(rate * np.eye(len(generator)) - generator), 0.0)


def _erlang_cdf(stages: int, rate: float) -> Integrand:
    from scipy.special import gammainc, xlogy

    def log_density(time: np.ndarray) -> np.ndarray:
        return math.log(rate) + xlogy(stages - 1, rate * time) - rate * time - math.lgamma(stages)

    return Integrand(lambda time: np.log(gammainc(stages, rate * time)), log_density, scale=stages / rate)


def _two_stage_cdf(rate: float, extra: float) -> Integrand:
    from scipy.special import gammainc

    def log_cdf(time: np.ndarray) -> np.ndarray:
        x, y = rate * time, np.maximum(extra * time, np.finfo(float).tiny)
        return np.log(gammainc(2, x) + x * np.exp(-x) * (-np.expm1(-y) - gammainc(2, y) / y))

    def log_density(time: np.ndarray) -> np.ndarray:
        return math.log(rate) + math.log1p(rate / extra) - rate * time + np.log(-np.expm1(-extra * time))

    return Integrand(log_cdf, log_density, scale=1 / (rate + extra))


def _averager(law: Law) -> Callable[[Integrand], float]:
    """What gives the mean of a function of the duration, for a law that is no mixture and has no phases."""
    if isinstance(law, Distribution):
        tail = tail_of(law)
        return Expectations(law.frozen, has_power_tail=tail is not None and tail.index < np.inf).of
    assert isinstance(law, Deterministic | Empirical)
    values, counts = np.unique(law.samples if isinstance(law, Empirical) else law.mean, return_counts=True)

    def mean_of(integrand: Integrand) -> float:
        with np.errstate(divide="ignore"):
            return float(np.average(np.exp(integrand.log_value(values)), weights=counts))

    return mean_of
