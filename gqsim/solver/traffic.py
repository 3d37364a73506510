"""The open G-network's product form, straight from its traffic equations."""

from __future__ import annotations

import numpy as np

from gqsim.model import CUSTOMER, SIGNAL, Compiled, Network
from gqsim.solver import marginals
from gqsim.solver.equations import Equations, State
from gqsim.solver.family import Family
from gqsim.solver.parts import possible_transitions
from gqsim.solver.product_form import require_product_form
from gqsim.solver.solution import Solution

ROUTES = {"p_plus": CUSTOMER, "p_minus": SIGNAL, "p_reset": CUSTOMER}
"""What each sends to its target. In the traffic equations a reset counts as a customer."""

CRITICAL = 1 - 1e-13
"""A load above this is 1 but for rounding."""


def solve_traffic(net: Network) -> Solution:
    """`solve` for just those networks that `has_product_form` accepts."""
    require_product_form(net.compiled)
    return open_solution(net, *fixed_point(net.compiled))


def open_solution(net: Network, equations: Equations, state: State) -> Solution:
    values = open_values(net.compiled, equations, state)
    lengths = marginals.IndependentLengths(values["busy_servers"], net)
    return Solution.from_places(net, "product_form", values, residual=float(state.residual[0]), lengths=lengths)


def open_values(model: Compiled, equations: Equations, state: State) -> dict[str, np.ndarray]:
    """The measures that follow from solved traffic equations, with each place taken as a queue of its own."""
    busy, plus, minus = state.load[: len(model), 0], state.inflow[0, :, 0], state.inflow[1, :, 0]
    servers = model.options.get("servers")
    saturated = busy > (CRITICAL if servers is None else CRITICAL * servers)
    busy[saturated] = 1 if servers is None else servers[saturated]
    kill_rate, throughput = minus * equations.removal(state)[0][:, 0], busy * equations.service
    resets = model.reset_arrival
    if links := model.links.get("p_reset"):
        resets = resets + np.bincount(links.target, links.value * throughput[links.source], len(model))
    customers = plus - resets
    growth_rate = np.zeros(len(busy))
    if np.count_nonzero(saturated):
        growth_rate[saturated] = np.maximum(customers - kill_rate - throughput, 0)[saturated]
    mean_length, mean_queued = marginals.means(busy, servers)
    return {
        "load": busy if servers is None else busy / servers,
        "mean_length": mean_length,
        "mean_queued": mean_queued,
        "busy_servers": busy,
        "throughput": throughput,
        "kill_rate": kill_rate,
        "growth_rate": growth_rate,
        "saturated": saturated,
        "positive_rate_in": np.maximum(customers, 0),
        "signal_rate_in": minus,
    }


def fixed_point(model: Compiled) -> tuple[Equations, State]:
    """The network's traffic equations, and their solution as a batch of one."""
    equations = equations_of(model, model.service)
    outside = np.array([model.arrival + model.reset_arrival, model.negative_arrival])
    return equations, equations.solve(outside[:, :, None], possible_transitions(model).fed[:, None])


def equations_of(model: Compiled, service: np.ndarray) -> Equations:
    weights = [(ROUTES[key], links.times(service)) for key, links in model.links.items() if key in ROUTES]
    return Equations(weights, service, Family.of(model))
