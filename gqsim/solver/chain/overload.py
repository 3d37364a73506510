"""Queues that get more work than they can do, whatever the discipline and however customers are lost."""

from __future__ import annotations

import numpy as np

from gqsim.model import ABANDON, CUSTOMER, OVERFLOW, SERVICE, TRIGGER, Compiled
from gqsim.solver.chain.traffic import customer_arrivals

ROUNDING = 1e-12
"""A network that could take no more than this share of further traffic is at its limit."""


def overloaded_queues(model: Compiled) -> np.ndarray:
    """The bottlenecks, if no flow of customers is in balance within what the servers can do.

    A linear program finds the largest multiple of the arrivals that can be carried. Any number may give up, be turned
    away or be taken by signals wherever that can happen, so a network that passes may still be unstable.
    """
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, eye_array, hstack

    links, n, queues = model.transitions, len(model), model.queues.size
    arrivals = customer_arrivals(model)
    if not arrivals.any():
        return np.zeros(queues, bool)
    ways_out = {
        SERVICE: model.service > 0,
        ABANDON: model.can_abandon,
        OVERFLOW: np.isfinite(model.capacity),
        TRIGGER: links.ever_signalled,
    }

    def balance(cause: int) -> csr_array:
        """What one who leaves each place that way takes from it, less what it brings to the others."""
        goes_on = (links.cause == cause) & (links.kind == CUSTOMER) & (links.source < n) & (links.target < n)
        goes_on &= cause != TRIGGER  # the rest of a batch is destroyed
        source = links.source[goes_on]
        probability = links.rate[goes_on] / (model.service[source] if cause == SERVICE else 1)
        return eye_array(n) - csr_array((probability, (links.target[goes_on], source)), (n, n))

    # Where a service can be cut short, those that finish are the quicker ones.
    may_be_quicker = model.queues_using("service=law") & (links.ever_signalled | model.abandon_in_service)
    up = np.divide(model.repair, model.repair + model.failure, out=np.ones(n), where=model.failure > 0)
    most_served = np.where(model.service > 0, model.servers, 1) * model.service * np.where(model.signal_breaks, 1, up)
    work = np.divide(arrivals.sum(), most_served, out=np.zeros(n), where=(most_served > 0) & ~may_be_quicker)

    # The unknowns are the flows by each way out of each place, as shares of all arrivals, and last the multiple.
    unknowns = len(ways_out) * n + 1
    result = linprog(
        -np.eye(1, unknowns, unknowns - 1)[0],
        A_ub=csr_array((work, (model.queue_of, np.arange(n))), (queues, unknowns)),
        b_ub=np.ones(queues),
        A_eq=hstack([*map(balance, ways_out), csr_array(-arrivals[:, None] / arrivals.sum())]),
        b_eq=np.zeros(n),
        bounds=[*((0, None if is_open else 0) for each in ways_out.values() for is_open in each), (0, 2)],
    )
    if not result.success or result.x[-1] > 1 + ROUNDING:
        return np.zeros(queues, bool)
    return result.ineqlin.marginals < 0
