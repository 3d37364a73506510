"""Random neurons and their weights, with the first few driven by data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from gqsim.model import CUSTOMER, SIGNAL, Links, Names, Network, breaks_rate_constraint
from gqsim.solver import Equations

Weights: TypeAlias = np.ndarray | sparse.csr_array
"""Spike rates, with a row for each sender."""


@dataclass
class Circuit:
    """`drive`, below, has a row for each case, and holds the loads that the first neurons are to have."""

    w_plus: Weights
    w_minus: Weights
    rate: np.ndarray
    bias: np.ndarray
    """Excitatory spikes from outside, apart from the data."""
    names: list[str]

    def sent(self) -> np.ndarray:
        """Each neuron's outgoing weights, summed."""
        return self.w_plus.sum(1) + self.w_minus.sum(1)

    def broken(self) -> np.ndarray:
        """Which neurons break the rate constraint, or have a weight that is no rate."""
        negative = (self.w_plus < 0).sum(1) + (self.w_minus < 0).sum(1) > 0
        return breaks_rate_constraint(self.sent(), self.rate) | negative

    def arrivals(self, drive: np.ndarray) -> np.ndarray:
        arrival = np.tile(self.bias, (len(drive), 1))
        arrival[:, : drive.shape[1]] += drive * self.rate[: drive.shape[1]]
        return arrival

    def event_rates(self, drive: np.ndarray) -> np.ndarray:
        """Each row's arrivals and firings in a unit of time, in the steady state."""
        return self.arrivals(drive).sum(1) + self.loads(drive) @ self.rate

    def links(self) -> int:
        return int((self.w_plus > 0).sum() + (self.w_minus > 0).sum())

    def rows_at_once(self) -> int:
        """How many rows' networks to hold and sweep together."""
        return 16 * min(max(50_000 // (self.links() + 1), 1), 8)

    def networks(self, drive: np.ndarray) -> list[Network]:
        net = Network.from_weights(w_plus=self.w_plus, w_minus=self.w_minus, rate=self.rate, names=self.names)
        return [net.replace(arrival=arrival) for arrival in self.arrivals(drive)]

    def loads(self, drive: np.ndarray, first: int = 0) -> np.ndarray:
        """The solver's fixed point for each row, from neuron `first` on."""
        # Input neurons hear from no other, so what they send is one matrix product, and far faster so.
        k = drive.shape[1]
        if self.w_plus[:, :k].sum() or self.w_minus[:, :k].sum():
            k = 0
        weights, inner = (self.w_plus, self.w_minus), Names(len(self.rate) - k, tuple(self.names[k:]))
        plus, minus = (
            Links.parse(key, w[k:, k:], inner) for key, w in zip(("w_plus", "w_minus"), weights, strict=True)
        )
        equations = Equations([(CUSTOMER, plus), (SIGNAL, minus)], np.array(self.rate[k:], float))
        feed = [w[:k, k:].T if sparse.issparse(w) else np.ascontiguousarray(w[:k, k:].T) for w in weights]

        loads, step = np.empty((len(drive), len(self.rate) - first)), max(2**20 // len(self.rate), 64)
        for start in range(0, len(drive), step):
            arrival = self.arrivals(drive[start : start + step]).T
            inputs = np.minimum(arrival[:k] / self.rate[:k, None], 1)
            outside = np.array([arrival[k:] + feed[0] @ inputs, feed[1] @ inputs])
            others = equations.solve(outside, np.zeros(outside.shape[1:])).load
            loads[start : start + step] = (others[first - k :] if first >= k else np.vstack([inputs, others])[first:]).T
        return loads
