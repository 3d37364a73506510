"""The product form of a whole network: its open part, each closed part, and each lone Erlang loss queue."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.model import CUSTOMER, Compiled, Network
from gqsim.solver import marginals
from gqsim.solver.classes.closed import solve_closed
from gqsim.solver.classes.lattice import OPEN
from gqsim.solver.classes.stations import Station, Stations
from gqsim.solver.convolution import ClosedNetwork
from gqsim.solver.open_part import OpenPart
from gqsim.solver.parts import Parts, parts_of
from gqsim.solver.pieces import Piece, TabulatedLength, with_pieces
from gqsim.solver.solution import LengthLaw, Solution
from gqsim.solver.stationary import long_run_probabilities
from gqsim.solver.traffic import fixed_point, open_solution

LONGEST_TABLE = 2 * 10**7
"""Of a lone queue's lengths."""


def solve_product_form(net: Network) -> Solution:
    """For a network that `PRODUCT_FORM` accepts."""
    model = net.compiled
    if not (model.laws or model.classes or "population" in model.options or "capacity" in model.options):
        return open_solution(net, *fixed_point(model))
    return solve_beside(net, "product_form", [])


def solve_beside(net: Network, method: str, lone: Sequence[Piece]) -> Solution:
    """The product form of all but some `lone` queues, which have been solved otherwise."""
    model, parts = net.compiled, parts_of(net.compiled)
    left_out = np.zeros(len(model), bool)
    for piece in lone:
        left_out[piece.queues] = True
    rest = OpenPart(parts, left_out)
    pieces = [*lone, *_closed_pieces(parts, rest)]
    for queue, cells in parts.by_queue(parts.erlang_loss & ~left_out):
        pieces.append(truncated_queue(model, queue, cells, rest.service[cells], rest.signals[cells]))
    return with_pieces(net, method, rest.values, rest.residual, pieces)


def _closed_pieces(parts: Parts, rest: OpenPart) -> list[Piece]:
    if not parts.closed.any():
        return []
    model, pieces = parts.model, []
    traffic = np.where(parts.closed, _demands(parts, rest.service, rest.signals), rest.values["busy_servers"])
    for group in parts.closed_groups() if model.classes else [[queues] for queues in parts.closed_parts()]:
        lengths: LengthLaw
        if model.classes:
            places, lengths, busy, queued = _shared_queues(parts, group, traffic)
        else:
            (places,) = group
            lengths = ClosedNetwork(places, traffic[places], model.servers[places], int(parts.population[places[0]]))
            busy, queued = lengths.busy_servers, lengths.mean_queued
        pieces.append(Piece(places, lengths, busy, queued, busy * rest.service[places], busy * rest.signals[places]))
    return pieces


def _shared_queues(
    parts: Parts, group: list[np.ndarray], traffic: np.ndarray
) -> tuple[np.ndarray, Stations, np.ndarray, np.ndarray]:
    """The cells of the queues that a group of closed parts visits, and what `solve_closed` gives for them."""
    group = sorted(group, key=lambda cells: parts.population[cells[0]])
    axes = np.full(len(parts.model), OPEN)
    for axis, cells in enumerate(group):
        axes[cells] = axis
    visited = parts.by_queue(parts.anywhere(axes != OPEN) & parts.lasting)
    stations = [Station(i, cells, traffic[cells], axes[cells], parts.model.servers[i]) for i, cells in visited]
    solved = solve_closed(stations, [int(parts.population[cells[0]]) for cells in group])
    return np.concatenate([cells for _, cells in visited]), *solved


def _demands(parts: Parts, service: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """The share of time that a customer alone in its closed part would spend at each place.

    `service` and `signals` are the rates for each busy server. In a closed part every signal moves a customer.
    """
    from scipy.sparse import csr_array

    model, demand = parts.model, np.zeros(len(parts.model))
    links = model.transitions
    inside = np.append(parts.closed, False)
    moves = inside[links.source] & inside[links.target] & (links.kind == CUSTOMER)
    source, target, triggered = links.source[moves], links.target[moves], links.triggered[moves]
    speed_up = np.divide(service, model.service, out=np.zeros(len(model)), where=model.service > 0)
    rates = links.rate[moves] * np.where(triggered, signals[source], speed_up[source])
    one_customer = csr_array((rates, (source, target)), (len(model), len(model)))
    for places in parts.closed_parts():
        demand[places] = long_run_probabilities(one_customer[places][:, places])
    return demand


def truncated_queue(model: Compiled, queue: int, cells: np.ndarray, service: np.ndarray, signals: np.ndarray) -> Piece:
    """A lone queue with finite room, whose law is that without the limit, cut off there and scaled up.

    `cells` are those that have arrivals; without classes, the queue itself.
    """
    arrival, servers, capacity = model.arrival[cells], model.servers[queue], model.capacity[queue]
    offered = np.divide(arrival, service + signals, out=np.full(len(cells), np.inf), where=service + signals > 0)
    if marginals.longest_length(offered.sum(), servers, capacity) > LONGEST_TABLE:
        raise NoProductFormError(f"The product form of queue {model.names[queue]!r} has too many lengths to sum.")
    table = marginals.truncated(offered.sum(), servers, capacity)
    law: LengthLaw = TabulatedLength(table[0], table[1:].sum(), table)
    share, lengths = np.ones(1), np.arange(len(table))
    if len(cells) > 1:
        station = Station(queue, cells, offered, np.full(len(cells), OPEN), servers, table)
        law, share = Stations([station]), station.share
    busy = share * (table @ np.minimum(lengths, servers))
    return Piece(
        cells,
        law,
        busy_servers=busy,
        mean_queued=share * (table @ np.maximum(lengths - servers, 0)),
        throughput=busy * service,
        kill_rate=busy * signals,
        loss_rate=arrival * table[-1] if len(table) > capacity else 0.0,
    )
