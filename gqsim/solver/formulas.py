"""The formula method: which lone queues it covers, and by which formula. Other queues need the product form."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gqsim.model import Backend, Compiled, Network, Trace
from gqsim.solver import one_server
from gqsim.solver.mixed import solve_without, truncated_queue
from gqsim.solver.parts import parts_of
from gqsim.solver.pieces import Piece, with_pieces
from gqsim.solver.product_form import FEATURES, Gap, first_gap, gaps, gets_resets
from gqsim.solver.service_laws import equivalent_rate
from gqsim.solver.solution import Solution

Formula = Callable[[Compiled, int], Piece]

IN_SERVICE = {"fcfs": "oldest", "ps": "random"}
"""By discipline, the victim rule that at one server is "in_service" by another name."""


class Coverage:
    """Sorts the queues: into those that have a formula of their own, and those left to the product form."""

    def __init__(self, model: Compiled) -> None:
        self.model, self.parts = model, parts_of(model)
        parts = self.parts
        self.has_service_law = model.queues_using("service=law")
        self.has_arrival_law = model.queues_using("arrival=law")
        has_law = self.has_service_law | self.has_arrival_law

        self.truncated = parts.lone & self.has_service_law & (model.capacity < np.inf)
        self.beyond_product_form = np.any([queues for queues, _ in gaps(parts, self.truncated | parts.erlang_loss)], 0)
        self.truncated &= ~self.beyond_product_form
        self.one_server = has_law & ~np.any([queues for queues, _ in self._one_server_gaps()], 0)

    def _one_server_gaps(self) -> Iterator[Gap]:
        model, hit = self.model, self.parts.hit
        yield ~self.parts.lone, "it is not a lone queue, with arrivals from outside and no links or resets"
        yield np.full(len(model), gets_resets(model).any()), "its network has resets"
        yield model.servers > 1, "it has several servers"
        yield model.capacity < np.inf, "its capacity is finite"
        yield model.queues_using("negative_arrival=law"), "its signals are not a Poisson stream"
        yield hit & model.protect_service, "its customers in service are immune to signals"
        for key, laws in model.laws.items():
            is_trace = np.isin(np.arange(len(model)), [i for i, law in laws.items() if isinstance(law, Trace)])
            yield is_trace, f"its {key} times are a trace, not independent draws"
        yield self.has_arrival_law & self.has_service_law, "neither its arrivals nor its services are exponential"

        is_catastrophe = self.has_service_law & (model.batch == "all")
        yield hit & (model.batch != 1) & ~is_catastrophe, "its signals remove batches"
        # Under preemptive LCFS those present all have alike work left, so any victim does what that one does.
        in_service = (model.victim == "in_service") | (model.discipline == "lcfs_preemptive")
        for discipline, victim in IN_SERVICE.items():
            in_service |= (model.discipline == discipline) & (model.victim == victim)
        yield hit & self.has_service_law & ~is_catastrophe & ~in_service, 'signals do not take the victim "in_service"'

    def refusal(self) -> str | None:
        uncovered = self.beyond_product_form & ~self.one_server
        if uncovered.any():
            gap = first_gap(self.model, ((queues & uncovered, reason) for queues, reason in self._one_server_gaps()))
            return f"{FORMULA.name} does not cover {gap}"
        if not self.parts.lone.any():
            return f"{FORMULA.name} is for lone queues, with arrivals from outside and no links, and there is none."
        return None

    def formula(self, i: int) -> Formula:
        if self.truncated[i]:
            return _finite_symmetric_queue
        if self.has_arrival_law[i]:
            return one_server.renewal_arrivals
        if self.parts.hit[i] and self.model.batch[i] == "all":
            return one_server.catastrophes
        return one_server.general_service


def _finite_symmetric_queue(model: Compiled, i: int) -> Piece:
    signals = model.negative_arrival[i] / model.servers[i]
    return truncated_queue(model, i, equivalent_rate(model.laws["service"][i], signals), signals)


FORMULA = Backend("The formula method", FEATURES, conditions=(lambda model: Coverage(model).refusal(),))


def solve_formulas(net: Network) -> Solution:
    """For a network that `FORMULA` accepts."""
    model = net.compiled
    coverage = Coverage(model)
    own = coverage.one_server | coverage.truncated
    rest = replace(solve_without(net, coverage.parts, own), method="formula")
    return with_pieces(rest, [coverage.formula(i)(model, i) for i in np.flatnonzero(own).tolist()])
