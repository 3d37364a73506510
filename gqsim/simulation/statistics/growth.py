"""Which of the queues that rise will go on so: those to which more keep coming than they are sure to let out.

The others rise for a while only: behind one long service or repair, in a backlog's wake, or until signals come.
"""

from __future__ import annotations

import numpy as np

from gqsim.model import mean_of
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.traffic import Traffic

STALLED = 0.5
"""A queue that worked at under this share of its usual pace was stalled, and says nothing of what it can pass.
A stall must take up two thirds of the time before the rise behind it passes for growth."""

SATURATED = 0.99
"""The share of its servers, or of its room, that is taken at a queue which passes all that it can."""

BACKLOG = 1.1
"""A queue that got this many times its long-run inflow was in the wake of a backlog."""


def growing_queues(traffic: Traffic, rising: np.ndarray) -> np.ndarray:
    model, outlook, loop = traffic.model, traffic.outlook, traffic.outlook.detours.retry_loop
    growing = rising
    while growing.any():
        in_a_storm = (loop >= 0) & np.isin(loop, loop[growing])
        customers, signals = traffic.long_run_inflow(saturated=growing | in_a_storm)
        outflow = _sure_outflow(traffic, customers, signals)
        overloaded = (customers > outflow) | _too_much_work(traffic, customers)
        if in_a_storm.any():
            coming, going = map(outlook.detours.in_loop, (customers, _outflow_in_a_storm(traffic, outflow, signals)))
            overloaded = np.where(in_a_storm, coming > going, overloaded)
        if overloaded[growing].all():
            break
        growing = growing & overloaded
    if not model.service.all():  # with no way out, growth is certain however slow it is
        growing = growing | (outlook.can_grow & (model.service == 0) & ~outlook.signalled & ~model.can_abandon)
    if outlook.rivals.exist:  # whoever waits behind a class that grows grows too
        growing = growing | (outlook.rivals.largest(growing) & traffic.is_captive)
    return growing


def _too_much_work(traffic: Traffic, customers: np.ndarray) -> np.ndarray:
    """Whether classes that must all be served bring, together, more work than the servers can do.

    Among many small classes, what the others leave to each is too noisy to show that.
    """
    model, outlook = traffic.model, traffic.outlook
    if not outlook.rivals.exist:
        return np.zeros(len(model), bool)
    work = np.where(traffic.is_captive & ~outlook.signalled, quotient(customers, model.service), 0.0)
    return (work > 0) & (outlook.rivals.total(work) > model.servers)


def _sure_outflow(traffic: Traffic, customers: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """A rate at which a very long queue loses customers to its servers and to signals, at the least."""
    model, detours, removed = traffic.model, traffic.outlook.detours, traffic.removal_rate(signals)
    outflow = traffic.service_capacity + removed
    for i, law in model.laws.get("service", {}).items():
        served = traffic.servers_left[i] / mean_of(law) if law.mean and model.servers[i] < np.inf else np.inf
        # Signals that cut services short waste work, so the two ways out need not add up.
        spares_service = model.protect_service[i] or (model.victim[i] == "newest" and model.discipline[i] == "fcfs")
        outflow[i] = served + removed[i] if spares_service else max(served, removed[i])
    if detours.can_be_blocked.any():  # then only the run can tell, if it saw the line as it usually is
        is_unusual = (_pace(traffic) < STALLED) | (traffic.departures + traffic.lost > BACKLOG * customers)
        is_usual = detours.can_be_blocked & ~detours.held_up_by(is_unusual)
        as_seen = np.minimum(outflow, traffic.served + traffic.abandoned + removed)
        outflow = np.where(is_usual & (traffic.crowd_load > SATURATED), as_seen, outflow)
        # Endless servers finish all who come, and then hold them for as long as the next queue stays full.
        is_full = traffic.outlook.rivals.at_queue(traffic.length) > SATURATED * model.capacity
        outflow = np.where(is_usual & np.isinf(model.servers) & detours.at_next_blocker(is_full), 0.0, outflow)
    return outflow


def _pace(traffic: Traffic) -> np.ndarray:
    """How fast each queue worked while it had customers, as a share of what its laws give in the long run."""
    model, ones = traffic.model, np.ones(len(traffic.model))
    busy = np.where(np.isfinite(model.servers), traffic.busy_servers, 0.0)
    # Those who left unserved may have been in service.
    serving = np.minimum(quotient(traffic.departures, busy * model.service, 1.0), 1)
    return serving * np.minimum(quotient(ones - traffic.downtime, ones * traffic.availability, 1.0), 1)


def _outflow_in_a_storm(traffic: Traffic, sure_outflow: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """Those who go round the loop count as the run saw them, so they cancel against the inflow that they make."""
    model, cuts_short = traffic.model, traffic.outlook.detours.cuts_short
    as_seen = traffic.served + traffic.removal_rate(signals)
    return traffic.abandoned + traffic.lost + np.where(np.isinf(model.servers) | cuts_short, as_seen, sure_outflow)
