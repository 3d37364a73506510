"""The fixed G-network of a liquid state machine, and the arrival rates that a sequence gives it.

The units are queues with endless servers, joined in chains. Customers come to a chain's head and pass along it,
which delays and blurs the input. From its tail they go as signals to some unit. A signal that finds nobody is lost,
so that unit passes on the positive part of a difference between two delayed inputs. No customer is served more
often than its chain is long, so the network is stable under any input.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from gqsim.model import Network, Schedule

MEAN_CHAIN = 6
"""Units. Lengths are geometric: short chains compare nearby steps, and long ones carry the result to the end."""

STAYS_REMEMBERED = 24
"""One chain in about seventy is this long, so input from more time scales before the end is not run."""

HEADS_A_CHANNEL = 3
"""Each head reads this many channels, or more if it takes more for each channel to have about so many heads."""

QUIET = 0.1
"""A head's input is divided by its spread plus this share of the widest, so a nearly constant one stays quiet."""

USUAL_SHARE = 0.9
"""The share of the training sequences that fit in the budget at the full gain. Busier ones are dimmed."""

SAFE_DEVIATIONS = 7
"""Between a sequence's most events on average and its budget, which it then passes less than once in a million."""


@dataclass(frozen=True)
class Liquid:
    """Time is in steps. Chain c is the units from `heads[c]` up to the next head, and signals `targets[c]`."""

    units: int
    heads: np.ndarray
    targets: np.ndarray
    input_weights: np.ndarray
    """(channels, chains)"""
    bias: np.ndarray
    time_scale: float = 1.0
    """Every unit's mean service time. Equal times blur the input least for a given delay."""
    gain: float = 1.0
    """Arrivals a step for each unit of drive."""
    max_events: float = np.inf

    @classmethod
    def random(cls, units: int, inputs: np.ndarray, rng: np.random.Generator) -> Liquid:
        """Each head's drive is scaled on `inputs`, (samples, channels), to a spread of about 1."""
        chains, channels = math.ceil(units / MEAN_CHAIN), inputs.shape[1]
        heads = np.append(0, np.sort(rng.choice(np.arange(1, units), chains - 1, replace=False)))
        targets = rng.integers(units, size=chains)

        read = min(channels, max(HEADS_A_CHANNEL, math.ceil(HEADS_A_CHANNEL * channels / chains)))
        weights = np.zeros((channels, chains))
        for column in weights.T:
            column[rng.choice(channels, read, replace=False)] = rng.normal(size=read)
        weights /= np.linalg.norm(weights, axis=0)
        spread = (inputs @ weights).std(0)
        weights /= spread + (QUIET * spread.max() or 1)
        bias = rng.random(chains) - inputs.mean(0) @ weights
        return cls(units, heads, targets, weights, bias)

    def tuned(self, time_scale: float, max_events: float, sequences: np.ndarray) -> Liquid:
        """The same wiring on another time scale, with the gain at which most of `sequences` just fit the budget."""
        liquid = replace(self, time_scale=time_scale, max_events=max_events)
        usual = np.quantile([liquid._most_events(liquid._drive(each)) for each in sequences], USUAL_SHARE)
        return replace(liquid, gain=liquid._allowance / (float(usual) or 1))

    @property
    def lengths(self) -> np.ndarray:
        """Of the chains."""
        return np.diff(self.heads, append=self.units)

    @property
    def window(self) -> int:
        """How many of a sequence's last steps are run."""
        return math.ceil(STAYS_REMEMBERED * self.time_scale)

    @property
    def _allowance(self) -> float:
        """The mean m for which m + k sqrt(m b) is the budget, where one arrival causes at most b events."""
        reach = SAFE_DEVIATIONS * math.sqrt(1 + self.lengths.max())
        return (math.sqrt(self.max_events + reach**2 / 4) - reach / 2) ** 2

    def _drive(self, sequence: np.ndarray) -> np.ndarray:
        return np.maximum(sequence[-self.window :] @ self.input_weights + self.bias, 0)

    def _most_events(self, rates: np.ndarray) -> float:
        """On average, if every customer arrived and was then served all along its chain."""
        return float(rates.sum(0) @ (1 + self.lengths))

    def arrivals(self, sequence: np.ndarray) -> tuple[np.ndarray, float]:
        """The rates at the heads in the steps that are run, (steps, chains), and the gain that they were given."""
        drive = self._drive(sequence)
        most_events = self._most_events(drive)
        gain = self.gain if self.gain * most_events <= self._allowance else self._allowance / most_events
        return gain * drive, gain

    def network(self, arrivals: list[float] | list[Schedule]) -> Network:
        """With these arrivals at the heads."""
        units = self.units
        tails = self.heads + self.lengths - 1
        others = np.setdiff1d(np.arange(units), tails)
        names = [f"unit{k}" for k in range(units)]
        return Network(
            names=names,
            arrival={names[head]: arrival for head, arrival in zip(self.heads, arrivals, strict=True)},
            service=1 / self.time_scale,
            servers=np.inf,
            p_plus=sparse.csr_array((np.ones(len(others)), (others, others + 1)), (units, units)),
            p_minus=sparse.csr_array((np.ones(len(tails)), (tails, self.targets)), (units, units)),
        )

    def driven_by(self, sequence: np.ndarray) -> Network:
        """Step t lasts from time t to t + 1. Nobody comes before the steps that are run, or after the last."""
        rates = self.arrivals(sequence)[0]
        rates = np.pad(rates, ((len(sequence) - len(rates), 1), (0, 0)))
        return self.network([Schedule(np.arange(len(rates)), column) for column in rates.T])
