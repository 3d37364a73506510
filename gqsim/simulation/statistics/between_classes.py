"""Doubts that one class casts on the others at its queue."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.doubts import MARGIN, RATES, UNSEEN, Doubt, Stretch
from gqsim.simulation.statistics.stalls import NEGLIGIBLE
from gqsim.simulation.statistics.traffic import Traffic

MANY_VISITS = 100
"""Of a class that the run has served so often, the effect on the others shows in their own spread."""

REASON = (
    "A class that seldom comes and is slow to serve weighs on {queues}, and the run has seen too few of it. "
    "The intervals allow for more."
)


def _felt_by_others(traffic: Traffic, values: np.ndarray) -> np.ndarray:
    """For each cell, the largest value among those whose long service would keep it waiting."""
    model, rivals = traffic.model, traffic.outlook.rivals
    # Without preemption, even the least urgent customer keeps its server.
    return np.where(model.discipline == "priority", rivals.at_queue(values, np.maximum), rivals.largest(values))


def rare_classes(traffic: Traffic, growing: np.ndarray, stretch: Stretch) -> Doubt | None:
    """A few more, or fewer, of a rare class's long services would have held up everyone behind them."""
    model, outlook = traffic.model, traffic.outlook
    if not outlook.rivals.exist:
        return None
    inflow = np.where(outlook.sustained & ~growing, traffic.long_run_inflow(saturated=growing)[0], traffic.departures)
    seen = traffic.departures * stretch.observed
    is_rare = (seen < MANY_VISITS) & (inflow > 0) & np.isfinite(np.minimum(model.servers, model.capacity))
    if not is_rare.any():
        return None
    missed = np.minimum(MARGIN * inflow + traffic.departures, (UNSEEN + MARGIN * np.sqrt(seen)) / stretch.observed)
    duration = np.where(is_rare, quotient(np.ones(len(seen)), traffic.lone_rate), 0.0)
    if stretch.is_terminating or outlook.replays:  # no service counts beyond the end of a question about a set time
        duration = np.minimum(duration, stretch.end)
    stretching = 1 + np.minimum(traffic.congestion, quotient(traffic.crowd_load, 1 - traffic.crowd_load, np.inf))
    stretching = np.where(outlook.rivals.largest(growing), 1.0, stretching)  # there, no backlog is ever cleared
    held = missed * duration / np.minimum(model.servers, model.capacity)

    share = np.minimum(outlook.largest_upstream(_felt_by_others(traffic, held) * stretching, NEGLIGIBLE), 1)
    # Under sharing and preemption a long service only slows the others. Elsewhere they pile up while it lasts.
    piles_up = ~np.isin(model.discipline, ("ps", "lcfs_preemptive"))
    delay = np.where(piles_up, _felt_by_others(traffic, held * duration) * stretching, 0.0)
    pile = outlook.largest_upstream(delay, NEGLIGIBLE / inflow.max()) * inflow
    room = np.where(np.isinf(outlook.longest), np.inf, share * np.nan_to_num(outlook.longest, posinf=0))
    length = np.minimum(pile + share * traffic.length * stretching, room)
    errors = {"load": share * traffic.load, "mean_length": length, **dict.fromkeys(RATES, share * inflow)}
    return Doubt(REASON, errors, errors, share)


def shared_delays(traffic: Traffic, tails: Doubt | None) -> Doubt | None:
    """Whoever waits behind another class's long service is delayed as much as that class's own customers are."""
    model, outlook = traffic.model, traffic.outlook
    if tails is None or not outlook.rivals.exist:
        return tails
    waits = np.isfinite(model.servers) & ~np.isin(model.discipline, ("ps", "lcfs_preemptive")) & outlook.occupied
    inflow = np.maximum(traffic.long_run_inflow(saturated=np.zeros(len(model), bool))[0], traffic.departures)
    delay = _felt_by_others(traffic, quotient(tails.above["mean_length"], inflow))
    with np.errstate(invalid="ignore"):
        pile = np.where(waits & (inflow > 0), np.minimum(delay * inflow, outlook.longest), 0.0)
    above = {**tails.above, "mean_length": np.maximum(tails.above["mean_length"], pile)}
    infinite = tails.infinite
    if infinite is not None:
        infinite = infinite | (_felt_by_others(traffic, infinite) & waits & traffic.is_captive)
    return replace(tails, above=above, infinite=infinite)
