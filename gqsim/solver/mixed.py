"""The product form of a whole network: its open part, each closed part, and each lone Erlang loss queue."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.model import CUSTOMER, Compiled, Network
from gqsim.solver import marginals
from gqsim.solver.convolution import ClosedNetwork
from gqsim.solver.equations import Equations, State
from gqsim.solver.parts import Parts, parts_of
from gqsim.solver.pieces import Piece, TabulatedLength, with_pieces
from gqsim.solver.service_laws import equivalent_rate, settle
from gqsim.solver.solution import Solution
from gqsim.solver.stationary import long_run_probabilities
from gqsim.solver.traffic import equations_of, fixed_point, open_solution

LONGEST_TABLE = 2 * 10**7
"""Of a lone queue's lengths."""


def solve_product_form(net: Network) -> Solution:
    """For a network that `PRODUCT_FORM` accepts."""
    model = net.compiled
    if not model.laws and "population" not in model.options and "capacity" not in model.options:
        return open_solution(net, *fixed_point(model))
    return solve_without(net, parts_of(model), np.zeros(len(model), bool))


def solve_without(net: Network, parts: Parts, left_out: np.ndarray) -> Solution:
    """The product form, with the lone queues that are `left_out` taken as empty."""
    model = net.compiled
    equations, state, residual = _solve_equations(parts, left_out)
    rest = open_solution(net, equations, state)
    unstable = rest.saturated & model.queues_using("service=law")
    if unstable.any():
        raise NoProductFormError(
            f"The product form does not cover queue {model.names[int(unstable.argmax())]!r}: it is saturated, "
            "and its service times are not exponential."
        )
    service, signals = equations.service, rest.signal_rate_in / model.servers
    pieces = _closed_pieces(parts, service, signals)
    for i in np.flatnonzero(parts.erlang_loss & ~left_out).tolist():
        pieces.append(truncated_queue(model, i, service[i], signals[i]))
    return with_pieces(replace(rest, residual=residual), pieces)


def _solve_equations(parts: Parts, left_out: np.ndarray) -> tuple[Equations, State, float]:
    """The open part's traffic equations, with an equivalent rate for each law; their solution; and its residual."""
    model = parts.model
    is_open = parts.fed & ~parts.erlang_loss & ~left_out
    outside = np.array([(model.arrival + model.reset_arrival) * is_open, model.negative_arrival])[:, :, None]
    laws, service = model.laws.get("service", {}), model.service.copy()
    has_law = model.queues_using("service=law") & parts.lasting & ~left_out
    for i in np.flatnonzero(has_law & ~parts.hit).tolist():
        service[i] = equivalent_rate(laws[i], 0.0)
    hit = np.flatnonzero(has_law & parts.hit)

    def solved() -> tuple[Equations, State]:
        equations = equations_of(model, service)
        return equations, equations.solve(outside, is_open[:, None])

    def signals_now() -> np.ndarray:
        """Customers that signals take for each busy server and unit of time."""
        equations, state = solved()
        busy, taken = state.load[hit, 0], equations.removal(state)[0][hit, 0]
        return state.inflow[1, hit, 0] * np.divide(taken, busy, out=1 / model.servers[hit], where=busy > 0)

    def signals_after(signals: np.ndarray) -> np.ndarray:
        service[hit] = [equivalent_rate(laws[i], rate) for i, rate in zip(hit.tolist(), signals, strict=True)]
        return signals_now()

    residual = 0.0
    if len(hit):
        signals, residual = settle(signals_after, signals_now())
        signals_after(signals)
    equations, state = solved()
    return equations, state, max(residual, float(state.residual[0]))


def _closed_pieces(parts: Parts, service: np.ndarray, signals: np.ndarray) -> list[Piece]:
    """`service` and `signals` are the rates for each busy server. In a closed part every signal moves a customer."""
    if not parts.closed.any():
        return []
    from scipy.sparse import csr_array

    model, pieces = parts.model, []
    links = model.transitions
    inside = np.append(parts.closed, False)
    moves = inside[links.source] & inside[links.target] & (links.kind == CUSTOMER)
    source, target, triggered = links.source[moves], links.target[moves], links.triggered[moves]
    speed_up = np.divide(service, model.service, out=np.zeros(len(model)), where=model.service > 0)
    rates = links.rate[moves] * np.where(triggered, signals[source], speed_up[source])
    one_customer = csr_array((rates, (source, target)), (len(model), len(model)))
    for queues in parts.closed_parts():
        demand = long_run_probabilities(one_customer[queues][:, queues])
        closed = ClosedNetwork(queues, demand, model.servers[queues], int(parts.most_present[queues[0]]))
        busy = closed.busy_servers
        pieces.append(Piece(queues, closed, busy, closed.mean_queued, busy * service[queues], busy * signals[queues]))
    return pieces


def truncated_queue(model: Compiled, i: int, service: float, signals: float) -> Piece:
    """A lone queue with finite room, whose law is that without the limit, cut off there and scaled up."""
    arrival, servers, capacity = model.arrival[i], model.servers[i], model.capacity[i]
    offered = arrival / (service + signals) if service + signals > 0 else np.inf
    if marginals.longest_length(offered, servers, capacity) > LONGEST_TABLE:
        raise NoProductFormError(f"The product form of queue {model.names[i]!r} has too many lengths to sum.")
    table = marginals.truncated(offered, servers, capacity)
    lengths = np.arange(len(table))
    busy = table @ np.minimum(lengths, servers)
    return Piece(
        i,
        TabulatedLength(table[0], table[1:].sum(), table),
        busy_servers=busy,
        mean_queued=table @ np.maximum(lengths - servers, 0),
        throughput=busy * service,
        kill_rate=busy * signals,
        loss_rate=arrival * table[-1] if len(table) > capacity else 0.0,
    )
