"""`solve`, and the product-form steady state that it returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gqsim.model.names import Queue
from gqsim.model.network import Network, require_network
from gqsim.model.transitions import CUSTOMER, SIGNAL
from gqsim.model.values import counts, named_flags, whole
from gqsim.solver import marginals
from gqsim.solver.equations import Equations, State
from gqsim.solver.family import Family, require_product_form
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
    equations, state = fixed_point(net)
    busy, (plus, minus) = state.load[: len(net), 0], state.inflow[:, :, 0]
    servers = net.compiled.options.get("servers")
    saturated = busy > (CRITICAL if servers is None else CRITICAL * servers)
    busy[saturated] = 1 if servers is None else servers[saturated]
    kill_rate, throughput = minus * equations.removal(state)[0][:, 0], busy * net.service
    resets = net.reset_arrival
    if links := net.compiled.links.get("p_reset"):
        resets = resets + np.bincount(links.target, links.value * throughput[links.source], len(net))
    return Solution(
        network=net,
        load=busy if servers is None else busy / servers,
        mean_length=marginals.mean_length(busy, servers),
        throughput=throughput,
        kill_rate=kill_rate,
        growth_rate=np.maximum(plus - resets - kill_rate - throughput, 0) * saturated,
        saturated=saturated,
        positive_rate_in=np.maximum(plus - resets, 0),
        signal_rate_in=minus,
        busy_servers=busy,
        residual=float(state.residual[0]),
    )


def fixed_point(net: Network) -> tuple[Equations, State]:
    """The network's traffic equations, and their solution as a batch of one."""
    equations = equations_of(net)
    outside = np.array([net.arrival + net.reset_arrival, net.negative_arrival])
    return equations, equations.solve(outside[:, :, None], net.compiled.transitions.fed[:, None])


def equations_of(net: Network) -> Equations:
    """The traffic equations, if they have one solution and that is the steady state. A reset counts as a customer."""
    require_network(net)
    require_product_form(net.compiled)
    kinds = {"p_plus": CUSTOMER, "p_minus": SIGNAL, "p_reset": CUSTOMER}
    weights = [(kinds[key], links.times(net.service)) for key, links in net.compiled.links.items() if key in kinds]
    return Equations(weights, net.service, Family.of(net))


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Table):
    """The steady state, in which the lengths are independent. Each array has an entry for each queue."""

    network: Network
    load: np.ndarray
    """ρ, the busy share of the queue's servers; zero if they are infinitely many."""
    mean_length: np.ndarray
    """Customers present, waiting or in service; infinite at a saturated queue."""
    throughput: np.ndarray
    """Services completed per unit of time."""
    kill_rate: np.ndarray
    """Customers removed by signals, or moved on by them, per unit of time."""
    growth_rate: np.ndarray
    """Customers gained per unit of time; zero at a stable queue."""
    saturated: np.ndarray
    """Whether the queue grows without bound. It then serves at its full rate, and the rest stay exact."""
    positive_rate_in: np.ndarray
    """λ+, the total rate of customers into the queue."""
    signal_rate_in: np.ndarray
    """λ-, the total rate of signals into the queue."""
    busy_servers: np.ndarray
    residual: float
    """The largest relative gap between the two sides of a traffic equation."""

    @property
    def stable(self) -> bool:
        return not self.saturated.any()

    def probability(self, state: Any) -> float:
        """The chance of these lengths: a list with one for each queue, or a dict of some queues by name."""
        names = self.network.compiled.names
        lengths = counts("state", state, names)
        chosen = [names.index(queue) for queue in state] if isinstance(state, dict) else slice(None)
        return float(np.prod(marginals.probability(lengths, self.busy_servers, self.network.servers)[chosen]))

    def busy_probability(self, pattern: Any) -> float:
        """The chance that just these queues are busy: a list of true and false, or a dict of some by name."""
        pattern = named_flags("pattern", pattern, self.network.compiled.names)
        empty = marginals.probability(np.zeros(()), self.busy_servers, self.network.servers)
        occupied = np.where(self.network.servers == 1, self.load, 1 - empty)
        return float(np.prod([occupied[i] if busy else empty[i] for i, busy in pattern.items()]))

    def length_distribution(self, queue: Queue, up_to: int = 20) -> np.ndarray:
        """The chances that `queue` holds 0, 1, ..., `up_to` customers."""
        up_to = whole("up_to", up_to, 0, 10**8)
        i = self.network.index(queue)
        return marginals.probability(np.arange(up_to + 1), self.busy_servers[i], self.network.servers[i])

    def title(self) -> str:
        return f"Product form: {'stable' if self.stable else 'not stable'}, residual {self.residual:.1g}"

    def columns(self) -> Columns:
        measures = ("load", "mean_length", "throughput", "kill_rate", "saturated")
        return {"queue": self.network.names, **{measure: getattr(self, measure) for measure in measures}}

    @property
    def notes(self) -> list[str]:
        model = self.network.compiled
        if self.stable:
            return list(model.remarks)
        return [f"Saturated, and growing without bound: {model.names.listing(self.saturated)}.", *model.remarks]
