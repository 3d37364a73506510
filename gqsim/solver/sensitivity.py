"""`sensitivity`: how a load responds to every rate and routing probability."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.model.names import Queue
from gqsim.model.network import Network
from gqsim.model.values import numbers
from gqsim.solver.solution import fixed_point
from gqsim.tables import Columns, Table


def sensitivity(net: Network, of: Queue | Any) -> Sensitivity:
    """The exact derivatives of one queue's load, of the sum over a list of names, or of a weighted sum.

    Examples
    --------
    >>> found = sensitivity(Network(arrival=1, negative_arrival=1, service=3), "q0")
    >>> found.arrival, found.service
    (array([0.25]), array([-0.0625]))
    """
    equations, state = fixed_point(net)
    of = [of] if isinstance(of, str) else {of: 1.0} if isinstance(of, int | np.integer) else of
    if isinstance(of, list | tuple) and all(isinstance(name, str) for name in of):
        of = dict.fromkeys(of, 1.0)
    weights = numbers("of", of, net.compiled.names)
    if not np.isfinite(weights).all():
        raise ModelError("of has a weight that is not finite. Give a queue, or a finite weight for each.")
    by_plus, by_minus, by_service = equations.gradient(state, (weights / net.servers)[:, None])[:, :, 0]
    load, by_routing = state.load[: len(net), 0], {}

    # A faster server drains its own queue, and also sends more down each of its links.
    for key, by_inflow in (("p_plus", by_plus), ("p_minus", by_minus), ("p_reset", by_plus)):
        if not (links := net.compiled.links.get(key)):
            continue
        sent = load * net.service
        by_service += load * np.bincount(links.source, links.value * by_inflow[links.target], len(net))
        on_links = replace(links, value=sent[links.source] * by_inflow[links.target])
        by_routing[key] = on_links.matrix() if links.sparse else np.outer(sent, by_inflow)
    return Sensitivity(net, by_plus, by_minus, by_service, by_routing["p_plus"], by_routing["p_minus"])


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Table):
    """Derivatives by the network's rates and routing, in their shapes.

    A routing probability rises at the cost of the exit. A sparse matrix has derivatives for its links only.
    """

    network: Network
    arrival: np.ndarray
    negative_arrival: np.ndarray
    service: np.ndarray
    p_plus: Any
    p_minus: Any

    def title(self) -> str:
        return "Derivatives of the load, largest first"

    def columns(self) -> Columns:
        net, names = self.network, np.array(self.network.names, object)
        parts = [
            (key, names, np.full(len(net), "", object), getattr(self, key))
            for key in ("arrival", "negative_arrival", "service")
        ]
        for key in ("p_plus", "p_minus"):
            if len((links := net.compiled.links[key]).value):
                values = getattr(self, key)[links.source, links.target]
                parts.append((key, names[links.source], names[links.target], values))
        keys, queues, targets, values = zip(*parts, strict=True)
        by = np.repeat(np.array(keys, object), [len(part) for part in queues])
        columns = {"by": by, "queue": np.concatenate(queues), "to": np.concatenate(targets)}
        derivative = np.concatenate(values)
        order = np.argsort(-np.abs(derivative), kind="stable")
        return {name: column[order] for name, column in (columns | {"derivative": derivative}).items()}
