"""`solve`, and the product-form steady state that it returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gqsim.errors import ModelError, NoProductFormError
from gqsim.model.names import Queue
from gqsim.model.network import Network, require_network
from gqsim.model.values import counts, named_flags
from gqsim.solver.equations import Equations, State
from gqsim.tables import Columns, Table

CRITICAL = 1 - 1e-13
"""A load above this is 1 but for rounding."""


def solve(net: Network) -> Solution:
    """The exact steady state of a network, from its traffic equations.

    Examples
    --------
    >>> solve(Network(arrival=1, negative_arrival=1, service=3)).load
    array([0.25])
    """
    state = fixed_point(net)[1]
    load, (plus, minus) = state.load[:, 0], state.inflow[:, :, 0]
    saturated = load > CRITICAL
    load[saturated] = 1
    return Solution(
        network=net,
        load=load,
        mean_length=np.divide(load, 1 - load, out=np.full(len(net), np.inf), where=~saturated),
        throughput=load * net.service,
        kill_rate=load * minus,
        growth_rate=np.maximum(plus - minus - net.service, 0) * saturated,
        saturated=saturated,
        positive_rate_in=plus,
        signal_rate_in=minus,
        residual=float(state.residual[0]),
    )


def fixed_point(net: Network) -> tuple[Equations, State]:
    """The network's traffic equations, and their solution as a batch of one."""
    equations = equations_of(net)
    outside = np.array([net.arrival, net.negative_arrival])
    return equations, equations.solve(outside[:, :, None], net._transitions.fed[:, None])


def equations_of(net: Network) -> Equations:
    """The traffic equations, if they have one solution and that is the steady state."""
    require_network(net)
    closed = net._transitions.closed()
    if closed.any():
        raise NoProductFormError(
            f"Customers can neither enter nor leave {net._names.listing(closed)}, so the steady state depends "
            "on how many are there. Add an arrival rate or a way out, or use simulate(net, initial=...)."
        )
    w_plus, w_minus = (net._links[key].times(net.service) for key in ("p_plus", "p_minus"))
    return Equations(w_plus, w_minus, net.service)


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Table):
    """The steady state π(n) = Π_i (1 - ρ_i) ρ_i^n_i. Each array has an entry for each queue."""

    network: Network
    load: np.ndarray
    """ρ, the chance that the queue is busy."""
    mean_length: np.ndarray
    """Customers present, waiting or in service; infinite at a saturated queue."""
    throughput: np.ndarray
    """Services completed per unit of time."""
    kill_rate: np.ndarray
    """Customers removed by signals per unit of time."""
    growth_rate: np.ndarray
    """Customers gained per unit of time; zero at a stable queue."""
    saturated: np.ndarray
    """Whether the queue grows without bound. It then serves at its full rate, and the rest stay exact."""
    positive_rate_in: np.ndarray
    """λ+, the total rate of customers into the queue."""
    signal_rate_in: np.ndarray
    """λ-, the total rate of signals into the queue."""
    residual: float
    """The largest relative gap between the two sides of a traffic equation."""

    @property
    def stable(self) -> bool:
        return not self.saturated.any()

    def probability(self, state: Any) -> float:
        """The chance of these lengths: a list with one for each queue, or a dict of some queues by name."""
        names = self.network._names
        lengths = counts("state", state, names)
        chosen = [names.index(queue) for queue in state] if isinstance(state, dict) else slice(None)
        return float(np.prod(((1 - self.load) * self.load**lengths)[chosen]))

    def busy_probability(self, pattern: Any) -> float:
        """The chance that just these queues are busy: a list of true and false, or a dict of some by name."""
        pattern = named_flags("pattern", pattern, self.network._names)
        return float(np.prod([self.load[i] if busy else 1 - self.load[i] for i, busy in pattern.items()]))

    def length_distribution(self, queue: Queue, up_to: int = 20) -> np.ndarray:
        """The chances that `queue` holds 0, 1, ..., `up_to` customers."""
        if not isinstance(up_to, int | np.integer) or not 0 <= up_to <= 10**8:
            raise ModelError(f"up_to is {up_to!r}. Give a whole number from 0 to 1e8.")
        load = self.load[self.network.index(queue)]
        return (1 - load) * load ** np.arange(up_to + 1)

    def _title(self) -> str:
        return f"Product form: {'stable' if self.stable else 'not stable'}, residual {self.residual:.1g}"

    def _columns(self) -> Columns:
        measures = ("load", "mean_length", "throughput", "kill_rate", "saturated")
        return {"queue": self.network.names, **{measure: getattr(self, measure) for measure in measures}}

    @property
    def notes(self) -> list[str]:
        if self.stable:
            return []
        return [f"Saturated, and growing without bound: {self.network._names.listing(self.saturated)}."]
