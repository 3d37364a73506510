"""Each kind of check in a verification: what is measured, how far chance can move it, and how sharp it must be."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from gqsim.estimate import Estimate, t_quantile
from gqsim.model import CUSTOMER
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.rnn.spiking.stages import SteadyState, Tally
from gqsim.verdict import ROUNDING, Evidence, tolerances

RESOLUTION = 0.05
"""The widest tolerance that tests a load, as a share of it. A load that is off by twice this is all but sure to be
caught. Halving it would take four times the events."""

SMALL_LOAD = 0.1
"""A load below this is tested as sharply as one of this size, since a share of next to nothing cannot be seen."""


class Check(IntEnum):
    RATE_CONSTRAINT = 0
    EXACT_LOAD = 1
    EXACT_ANSWER = 2
    BUSY_FRACTION = 3
    FIRING_RATE = 4
    EXCITATORY_LINK = 5
    INHIBITORY_LINK = 6


@dataclass(frozen=True)
class Checks:
    """Arrays with an entry for each check. `row` and `target` are -1 where they do not apply."""

    check: np.ndarray
    row: np.ndarray
    neuron: np.ndarray
    target: np.ndarray
    expected: np.ndarray
    mean: np.ndarray
    stderr: np.ndarray
    low: np.ndarray
    high: np.ndarray
    gap: np.ndarray
    shortfall: np.ndarray

    @classmethod
    def of(
        cls,
        check: int | np.ndarray,
        row: int,
        neuron: np.ndarray,
        expected: np.ndarray,
        found: Estimate,
        evidence: Evidence,
        target: int | np.ndarray = -1,
    ) -> Checks:
        keys = [np.broadcast_to(np.asarray(key, np.int32), neuron.shape) for key in (check, row, neuron, target)]
        values = [expected, found.mean, found.stderr, found.low, found.high, evidence.gap, evidence.shortfall]
        return cls(*keys, *values)

    @classmethod
    def joined(cls, parts: list[Checks]) -> Checks:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.gap, self.shortfall)


def rate_constraint(circuit: Circuit) -> Checks:
    neurons = np.arange(len(circuit.rate))
    evidence = Evidence(gap=np.where(circuit.broken(), np.inf, 0), shortfall=np.zeros(len(neurons)))
    return Checks.of(Check.RATE_CONSTRAINT, -1, neurons, circuit.rate, _known(circuit.sent()), evidence)


def exact(
    check: Check, row: int, neurons: np.ndarray, expected: np.ndarray, found: np.ndarray, size: np.ndarray | float
) -> Checks:
    """Two computations of the same values, which may differ by the rounding of numbers of that `size`."""
    tolerance = np.broadcast_to(ROUNDING * size, neurons.shape)
    evidence = Evidence.of(np.abs(found - expected), tolerance, tolerance)
    return Checks.of(check, row, neurons, expected, _known(found), evidence)


def measured(theory: SteadyState, tally: Tally, row: int, tail: float) -> Checks:
    """Every check by simulation. Chance takes each past its tolerance, on one side, with at most `tail`."""
    with np.errstate(divide="ignore", invalid="ignore"):  # what was never seen has no estimate
        return Checks.joined([check(theory, tally, row, tail) for check in (_busy_fractions, _firing_rates, _links)])


def time_needed(state: SteadyState, tail: float) -> np.ndarray:
    """How long each neuron must be watched for `busy_tolerance` to come within the resolution.

    Its firing rate and the links into it are then tested too, since counts scatter less than busy times do.
    """
    root_reach = np.sqrt(state.load + _load_resolution(state)) - np.sqrt(state.load)
    drain = state.drain / state.visits
    return np.divide(-np.log(tail) / root_reach**2, drain, out=np.zeros(len(drain)), where=drain > 0)


def busy_tolerance(load: np.ndarray, drain_times: np.ndarray, tail: float) -> np.ndarray:
    """How far the busy fraction b of a neuron with Poisson input strays, over `drain_times` = drain * time.

    Its work is a Poisson number of exponential spells, for which Chernoff's bound on either side is
    exp(-drain_times (√b - √load)²). Unlike a normal tail, that holds for a neuron that is hardly ever excited.
    On a loop a spell lasts for all of a spike's visits, so divide `drain_times` by their mean number.
    """
    return (np.sqrt(load) + np.sqrt(-np.log(tail) / drain_times)) ** 2 - load


def count_tolerance(mean: np.ndarray, tail: float) -> np.ndarray:
    """How far a Poisson count strays from its mean: the x at which Chernoff's bound on the upper tail is `tail`.

    That bound is exp(x - (mean + x) log(1 + x / mean)), and the lower tail is lighter.
    """
    exponent, positive = -np.log(tail), np.maximum(mean, 1e-200)
    # Bernstein's inequality gives a start above the root, and Newton's steps on a convex function stay above it.
    excess = exponent / 3 + np.sqrt(exponent**2 / 9 + 2 * exponent * positive)
    for _ in range(3):
        slope = np.log1p(excess / positive)
        excess = (exponent + excess) / slope - positive
    return excess


def _load_resolution(state: SteadyState) -> np.ndarray:
    return RESOLUTION * np.maximum(state.load, SMALL_LOAD)


def _busy_fractions(theory: SteadyState, tally: Tally, row: int, tail: float) -> Checks:
    busy, drain_times = tally.busy / tally.time, theory.drain * tally.time / theory.visits
    tolerance = busy_tolerance(theory.load, drain_times, tail)
    stderr = np.sqrt(2 * busy / drain_times)
    if theory.wiring.has_loops:
        # Counting echoes is exact only for excitation, so the run's own scatter is heeded too.
        scatter = np.sqrt(tally.busy_variance) / tally.time
        tolerance = np.maximum(tolerance, tolerances(scatter, tally.dof, np.zeros(len(busy)), tail))
        stderr = np.maximum(stderr, scatter)
    found = _estimate(busy, stderr, 2 / drain_times, most=1)
    evidence = Evidence.of(np.abs(busy - theory.load), tolerance, _load_resolution(theory))
    return Checks.of(Check.BUSY_FRACTION, row, np.arange(len(busy)), theory.load, found, evidence)


def _firing_rates(theory: SteadyState, tally: Tally, row: int, tail: float) -> Checks:
    """While a neuron is excited its spikes are a Poisson process, whatever it hears."""
    expected, excited = theory.rate * tally.busy, np.where(tally.busy > 0, tally.busy, np.nan)
    found = _estimate(tally.fired / excited, np.sqrt(tally.fired) / excited, 1 / excited)
    resolution = _load_resolution(theory) * theory.drain * tally.time
    evidence = Evidence.of(np.abs(tally.fired - expected), count_tolerance(expected, tail), resolution)
    return Checks.of(Check.FIRING_RATE, row, np.arange(len(expected)), theory.rate, found, evidence)


def _links(theory: SteadyState, tally: Tally, row: int, tail: float) -> Checks:
    """A link is tested once a change in it that moves its target's load by the resolution would show."""
    wiring = theory.wiring
    time, excites = tally.time[wiring.target], wiring.kind == CUSTOMER
    expected = theory.flow * time
    tolerance, stderr = count_tolerance(expected, tail), np.sqrt(tally.spikes)
    if wiring.has_loops:
        # A spike can cross a link again and again, so the count is a sum of bursts, as a busy time is of spells.
        burst = np.minimum(theory.visits[wiring.source], theory.visits[wiring.target])
        tolerance = np.where(burst > 1, busy_tolerance(expected, 1 / burst, tail), tolerance)
        scatter = np.sqrt(tally.spikes_variance)
        tolerance = np.maximum(tolerance, tolerances(scatter, tally.dof, np.sqrt(expected), tail))
        stderr = np.maximum(stderr, scatter)
    # A spike more in each unit of time raises the target's load by 1 / drain, or lowers it by load / drain.
    effect = np.where(excites, 1, theory.load[wiring.target]) / theory.drain[wiring.target]
    resolution = _load_resolution(theory)[wiring.target] / effect * time
    evidence = Evidence.of(np.abs(tally.spikes - expected), tolerance, resolution)
    found = _estimate(tally.spikes / time, stderr / time, 1 / time)
    check = np.where(excites, Check.EXCITATORY_LINK, Check.INHIBITORY_LINK)
    return Checks.of(check, row, wiring.source, theory.flow, found, evidence, wiring.target)


def _known(values: np.ndarray) -> Estimate:
    return Estimate(values, np.zeros(len(values)), values, values)


def _estimate(mean: np.ndarray, stderr: np.ndarray, one_more: np.ndarray, most: float = np.inf) -> Estimate:
    """The 95% interval, allowing for what `one_more` occurrence would add where there have been few."""
    reach = t_quantile(np.inf) * np.hypot(stderr, one_more)
    return Estimate(mean, stderr, np.maximum(mean - reach, 0), np.minimum(mean + reach + 2 * one_more, most))
