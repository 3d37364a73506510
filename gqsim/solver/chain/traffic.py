"""How much traffic each place could have, which tells how far out a second basin could lie."""

from __future__ import annotations

import numpy as np

from gqsim.model import ABANDON, CUSTOMER, OVERFLOW, SERVICE, Compiled, removed_moment
from gqsim.solver.chain.layout import Layout

SWEEPS = 2000
"""For the traffic that there would be with no signals. Only its order of magnitude matters."""

LEAK = 1e-12
"""Lost on each round of a retry storm, so that one which nobody leaves still has a finite size."""


def customer_arrivals(model: Compiled) -> np.ndarray:
    """From outside, in a unit of time, with each batch counted by its members."""
    if "arrival_batch" not in model.options:
        return model.arrival
    return model.arrival * removed_moment(model.arrival_batch, np.full(len(model), np.inf))


def most_traffic(model: Compiled) -> np.ndarray:
    """About the most customers that could come to each place in a unit of time, if no signal destroyed any."""
    most_served = np.where(model.service > 0, model.servers, 0) * model.service

    def onward(key: str, rates: np.ndarray) -> np.ndarray | float:
        links = model.links.get(key)
        return 0.0 if links is None else np.bincount(links.target, links.value * rates[links.source], len(model))

    traffic = outside = customer_arrivals(model)
    for _ in range(SWEEPS):
        served, before = np.minimum(traffic, most_served), traffic
        traffic = outside + onward("p_plus", served)
        traffic += np.maximum(onward("p_abandon", before - served), onward("p_overflow", before - served))
        if "trigger_plus" in model.links:
            signals = model.negative_arrival.sum() + served @ model.links["p_minus"].row_sums()
            traffic += onward("trigger_plus", np.minimum(before, signals))
        if (traffic <= before * (1 + 1e-4)).all():
            break
    return traffic


def storm_lengths(layout: Layout) -> np.ndarray:
    """How many each place would hold in a retry storm; zero where there can be none.

    A storm needs a cycle that customers go round by giving up or being turned away, and on it a queue that finishes
    less as it grows: one that wastes its service on those who then give up, or that other classes can crowd. The
    chain can settle long before the storm's basin, which lies at most as far out as if every attempt failed.
    """
    from scipy.sparse import csgraph, csr_array, eye_array
    from scipy.sparse.linalg import spsolve

    model, links, n = layout.model, layout.model.transitions, len(layout.model)
    if model.features.isdisjoint(("p_abandon", "p_overflow")):
        return np.zeros(n)
    inner = (links.kind == CUSTOMER) & np.append(links.fed, False)[links.source] & (links.target < n)
    source, target, cause = links.source[inner], links.target[inner], links.cause[inner]
    cycle = csgraph.connected_components(csr_array((np.ones(len(source)), (source, target)), (n, n)), True, "strong")[1]
    goes_round = cycle[source] == cycle[target]

    def share_round(by: int) -> np.ndarray:
        return np.bincount(source, links.rate[inner] * (goes_round & (cause == by)), n)

    gives_up, overflows = share_round(ABANDON), share_round(OVERFLOW)
    retries = gives_up + overflows > 0
    wastes = layout.wastes_service | (layout.is_shared & np.isfinite(model.servers) & (share_round(SERVICE) > 0))
    in_storm = np.isin(cycle, cycle[retries]) & np.isin(cycle, cycle[wastes])
    if not in_storm.any():
        return np.zeros(n)

    way_on = np.where(retries, np.where(gives_up >= overflows, ABANDON, OVERFLOW), SERVICE)
    taken = cause == way_on[source]
    probability = links.rate[inner][taken] / np.where(cause == SERVICE, model.service[source], 1)[taken]
    routes = csr_array((probability * (1 - LEAK), (target[taken], source[taken])), (n, n))
    # Those who first come to the cycle do so as ever: from outside, or after a service elsewhere.
    joins = ~goes_round & in_storm[target]
    per_visit = links.rate[inner][joins] / np.where(cause == SERVICE, model.service[source], 1)[joins]
    first_come = customer_arrivals(model) + np.bincount(
        target[joins], per_visit * most_traffic(model)[source[joins]], n
    )
    traffic = np.atleast_1d(spsolve((eye_array(n) - routes).tocsc(), first_come * in_storm))
    leaving = model.patience * model.can_abandon + np.where(np.isinf(model.servers), model.service, 0)
    return np.divide(traffic, leaving, out=np.zeros(n), where=in_storm & (leaving > 0))
