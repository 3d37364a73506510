"""`solve`, and the product-form steady state that it returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.measures import shown_measures
from gqsim.model import (
    CUSTOMER,
    SIGNAL,
    Compiled,
    Given,
    Network,
    QueueKey,
    by_position,
    counts,
    goes_by_label,
    is_dict,
    named_flags,
    require_network,
    whole,
)
from gqsim.solver import marginals
from gqsim.solver.equations import Equations, State
from gqsim.solver.family import Family
from gqsim.solver.product_form import require_product_form
from gqsim.tables import Columns, Table

ROUTES = {"p_plus": CUSTOMER, "p_minus": SIGNAL, "p_reset": CUSTOMER}
"""What each sends to its target. In the traffic equations a reset counts as a customer."""

CRITICAL = 1 - 1e-13
"""A load above this is 1 but for rounding."""


def solve(net: Network) -> Solution:
    """The exact steady state of a network, from its traffic equations.

    Examples
    --------
    >>> solve(Network(arrival=1, negative_arrival=1, service=3)).load
    array([0.25])
    """
    require_network(net)
    model = net.compiled
    equations, state = fixed_point(model)
    busy, (plus, minus) = state.load[: len(model), 0], state.inflow[:, :, 0]
    servers = model.options.get("servers")
    saturated = busy > (CRITICAL if servers is None else CRITICAL * servers)
    busy[saturated] = 1 if servers is None else servers[saturated]
    kill_rate, throughput = minus * equations.removal(state)[0][:, 0], busy * model.service
    resets = model.reset_arrival
    if links := model.links.get("p_reset"):
        resets = resets + np.bincount(links.target, links.value * throughput[links.source], len(model))
    customers = plus - resets
    return Solution(
        network=net,
        load=busy if servers is None else busy / servers,
        mean_length=marginals.mean_length(busy, servers),
        throughput=throughput,
        kill_rate=kill_rate,
        growth_rate=np.maximum(customers - kill_rate - throughput, 0) * saturated,
        saturated=saturated,
        positive_rate_in=np.maximum(customers, 0),
        signal_rate_in=minus,
        busy_servers=busy,
        residual=float(state.residual[0]),
    )


def fixed_point(model: Compiled) -> tuple[Equations, State]:
    """The network's traffic equations, and their solution as a batch of one."""
    equations = equations_of(model)
    outside = np.array([model.arrival + model.reset_arrival, model.negative_arrival])
    return equations, equations.solve(outside[:, :, None], model.transitions.fed[:, None])


def equations_of(model: Compiled) -> Equations:
    """The traffic equations, if they have one solution and that is the steady state."""
    require_product_form(model)
    weights = [(ROUTES[key], links.times(model.service)) for key, links in model.links.items() if key in ROUTES]
    return Equations(weights, model.service, Family.of(model))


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

    def probability(self, state: Given) -> float:
        """The probability of these lengths: a list with one for each queue, or a dict of some by name."""
        names = self.network.compiled.names
        lengths = counts("state", state, names)
        chosen = list(by_position("state", state, names)) if is_dict(state) or goes_by_label(state) else slice(None)
        return float(np.prod(marginals.probability(lengths, self.busy_servers, self.network.servers)[chosen]))

    def busy_probability(self, pattern: Given) -> float:
        """The probability that just these queues are busy: a list of true and false, or a dict of some."""
        pattern = named_flags("pattern", pattern, self.network.compiled.names)
        empty = marginals.probability(np.zeros(()), self.busy_servers, self.network.servers)
        occupied = np.where(self.network.servers == 1, self.load, 1 - empty)
        return float(np.prod([occupied[i] if busy else empty[i] for i, busy in pattern.items()]))

    def length_distribution(self, queue: QueueKey, up_to: int = 20) -> np.ndarray:
        """The probabilities that `queue` holds 0, 1, ..., `up_to` customers."""
        up_to = whole("up_to", up_to, 0, 10**8)
        i = self.network.index(queue)
        return marginals.probability(np.arange(up_to + 1), self.busy_servers[i], self.network.servers[i])

    def title(self) -> str:
        return f"Product form: {'stable' if self.stable else 'not stable'}, residual {self.residual:.1g}"

    def columns(self) -> Columns:
        measures = [measure for measure in shown_measures(self.network.compiled.features) if hasattr(self, measure)]
        values = {measure: getattr(self, measure) for measure in measures}
        return {"queue": self.network.names, **values, "saturated": self.saturated}

    @property
    def notes(self) -> list[str]:
        model = self.network.compiled
        if self.stable:
            return list(model.remarks)
        return [f"Saturated, and growing without bound: {model.names.listing(self.saturated)}.", *model.remarks]
