"""Formulas for a lone server with endless room: M/G/1 with or without signals, and GI/M/1.

λ is the rate of arrivals, ν that of signals, S a service time and B* its Laplace transform.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.model import Compiled, Law
from gqsim.solver.pieces import LoneLength, Piece
from gqsim.solver.races import outlasts_events, outlasts_two
from gqsim.solver.service_laws import moment_of
from gqsim.solver.traffic import CRITICAL

PREEMPTIVE = ("ps", "lcfs_preemptive")
"""These two give the length the same law, and so do the other three."""

LONGEST_RECURSION = 2_000
"""Each length of an M/G/1 queue takes an integral."""


def general_service(model: Compiled, i: int) -> Piece:
    """M/G/1, where a signal ends the service in progress: Pollaczek-Khinchine with min(S, time to a signal) for S."""
    arrival, signals, law = model.arrival[i], model.negative_arrival[i], model.laws["service"][i]
    is_preemptive = model.discipline[i] in PREEMPTIVE
    holding = _time_until(law, signals)
    load, served = arrival * holding, law.laplace(signals)
    if load > CRITICAL:
        if not is_preemptive:
            return _saturated(i, served / holding, signals, arrival - 1 / holding)
        # Short services get ahead, and the longest never end: growth takes customers as more signals would.
        growth = _rate_at_which(law, 1 / arrival) - signals if load > 1 else 0.0
        return _saturated(i, arrival * law.laplace(signals + growth), signals, growth)

    lengths: LoneLength
    if is_preemptive:
        queued, lengths = load**2 / (1 - load), GeometricLength(1 - load, load, ratio=load, stop=1 - load)
    else:
        square = holding_moments(law, signals)[1]
        queued, lengths = arrival**2 * square / (2 * (1 - load)), EmbeddedLength(1 - load, load, law, arrival, signals)
    return Piece(i, lengths, load, queued, throughput=arrival * served, kill_rate=signals * load)


def catastrophes(model: Compiled, i: int) -> Piece:
    """M/G/1, where a signal takes everyone. The queue is empty with probability ν / s, where s = ν + λ(1 - B*(s))."""
    arrival, signals, law = model.arrival[i], model.negative_arrival[i], model.laws["service"][i]
    # s - ν is the rate of customers whose own busy period a catastrophe ends.
    doomed = _root(lambda rate: arrival * law.one_minus_laplace(signals + rate) / rate - 1, below=arrival)
    total = signals + doomed
    empty, load = signals / total, doomed / total

    lengths: LoneLength
    if model.discipline[i] in PREEMPTIVE:
        queued, throughput = load**2 / empty, arrival * law.laplace(total)
        lengths = GeometricLength(empty, load, ratio=load, stop=empty)
    else:
        holding = _time_until(law, signals)
        throughput = load * law.laplace(signals) / holding if holding else arrival
        # The mean length is (arrival - throughput) / ν. This is that less the load, with nothing subtracted.
        queued = arrival * load * outlasts_two(law, signals, doomed) / (signals**2 * holding) if holding else 0.0
        lengths = UnknownLength(empty, load, model.names[i])
    return Piece(i, lengths, load, queued, throughput, kill_rate=signals * (load + queued))


def renewal_arrivals(model: Compiled, i: int) -> Piece:
    """GI/M/1, where a signal does what a service does. Arrivals find a geometric length, of ratio σ = A*(m(1 - σ))."""
    law, service, signals = model.laws["arrival"][i], model.service[i], model.negative_arrival[i]
    if moment_of(law, 1) == np.inf:
        raise NoProductFormError(
            f"The formula method does not cover queue {model.names[i]!r}: the mean time between arrivals is infinite."
        )
    arrival, drain = 1 / moment_of(law, 1), service + signals
    if arrival > CRITICAL * drain:
        return _saturated(i, service, signals, arrival - drain)
    load, rate = arrival / drain, _rate_at_which(law, 1 / drain)
    ratio, stop = law.laplace(rate), rate / drain
    lengths = GeometricLength(1 - load, load, ratio, stop)
    return Piece(i, lengths, load, load * ratio / stop, throughput=load * service, kill_rate=load * signals)


def _saturated(i: int, throughput: float, kill_rate: float, growth: float) -> Piece:
    lengths = GeometricLength(0.0, 1.0, ratio=1.0, stop=0.0)
    return Piece(i, lengths, 1.0, np.inf, throughput, kill_rate, growth_rate=max(growth, 0.0), saturated=True)


def _time_until(law: Law, rate: float) -> float:
    """The mean of the shorter of S and an exponential time of this rate."""
    return law.one_minus_laplace(rate) / rate if rate else moment_of(law, 1)


def holding_moments(law: Law, signals: float) -> tuple[float, float]:
    """The mean and the mean square of a service that the first signal cuts short."""
    square = 2 * outlasts_two(law, signals, 0.0) / signals**2 if signals else moment_of(law, 2)
    return _time_until(law, signals), square


def _rate_at_which(law: Law, time: float) -> float:
    """That at which `_time_until` is `time`, which must be less than the mean."""
    return _root(lambda rate: _time_until(law, rate) / time - 1, below=1 / time)


def _root(falling: Callable[[float], float], below: float) -> float:
    """Where a falling function is zero, to full relative accuracy however small that is."""
    from scipy.optimize import brentq

    high = below
    if falling(high) >= 0:
        return high
    while falling(low := high / 1000) < 0:
        if low < 1e-290:
            return 0.0
        high = low
    return brentq(falling, low, high, xtol=1e-305, rtol=1e-15)


@dataclass(eq=False)
class GeometricLength(LoneLength):
    ratio: float
    stop: float
    """1 - `ratio`, with its own digits."""

    def above_zero(self, lengths: np.ndarray) -> np.ndarray:
        return self.occupied * self.stop * self.ratio ** (lengths - 1)


@dataclass(eq=False)
class EmbeddedLength(LoneLength):
    """That which departures leave behind in an M/G/1 queue, and so that over time."""

    law: Law
    arrival: float
    signals: float
    known: np.ndarray = field(default_factory=lambda: np.zeros(1))
    """The probabilities found so far, by length."""

    def above_zero(self, lengths: np.ndarray) -> np.ndarray:
        longest = int(lengths[-1])
        if longest > LONGEST_RECURSION:
            raise NoProductFormError(
                f"The formula method gives the probabilities of an M/G/1 queue's lengths up to {LONGEST_RECURSION:,} "
                f"only, not {longest:,}. Ask for fewer."
            )
        if longest >= len(self.known):
            self.known = self._up_to(min(max(longest, 2 * len(self.known)), LONGEST_RECURSION))
        return self.known[lengths]

    def _up_to(self, longest: int) -> np.ndarray:
        """Departures cross each level as often downward as upward, which takes no subtraction."""
        rate = self.arrival + self.signals
        # During one service: that nobody arrives, and that more than 0, 1, 2, ... do.
        nobody = (self.signals + self.arrival * self.law.laplace(rate)) / rate
        more = (self.arrival / rate) ** np.arange(1, longest + 1) * outlasts_events(self.law, rate, longest)
        found = np.append(self.empty, np.zeros(longest))
        for n in range(1, longest + 1):
            found[n] = (found[0] * more[n - 1] + found[1:n] @ more[n - 1 : 0 : -1]) / nobody
        return found


@dataclass(eq=False)
class UnknownLength(LoneLength):
    name: str

    def above_zero(self, lengths: np.ndarray) -> np.ndarray:
        raise NoProductFormError(
            f"The formula for catastrophes at queue {self.name!r} gives the probability of no length but zero. "
            'Use method="chain" if its service is phase-type, or simulate with histogram=True.'
        )
