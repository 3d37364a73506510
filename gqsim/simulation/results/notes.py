"""What a run says under its table: what it found that is no number, and why it has not converged."""

from __future__ import annotations

import numpy as np

from gqsim.measures import MEASURES
from gqsim.model import Names
from gqsim.simulation.engines.deadlock import Deadlock
from gqsim.simulation.engines.durations import end_of_first_trace
from gqsim.simulation.statistics.precision import imprecision, is_precise
from gqsim.simulation.statistics.summary import Summary

TOO_FEW = {
    "loss_rate": "were turned away",
    "abandon_rate": "gave up",
    "blocked": "were blocked",
    "downtime": "breakdowns came",
}
"""The measures that may rest on rare events, and those events."""

AGAINST_DEADLOCK = 'Give one of them a way out: when_full="lose", or patience and room to wait.'
"""Patience alone is none, since blocked customers do not give up."""

STILL_PRESENT = 0.02
"""At the end of a set time, as a share of those who left. More than this matter beside the default precision."""


def findings(summary: Summary) -> list[str]:
    request, listing, notes = summary.request, summary.request.model.names.listing, []
    if summary.deadlock:
        return [_deadlock_note(summary.request.net.compiled.queues, summary.deadlock)]
    if (growing := summary.diagnosis.growing).any():
        fastest = summary.diagnosis.growth_rate[growing].max()
        pace = f"up to {fastest:.3g}" if growing.sum() > 1 else f"{fastest:.3g}"
        notes.append(f"Growing without bound, by {pace} customers per unit of time: {listing(growing)}.")
    if (unknown := np.isnan(summary.measure("mean_length").mean)).any():
        notes.append(f"No steady length showed, whether from a backlog or a load too near 1: {listing(unknown)}.")
    if (empty := request.model.transitions.closed() & ~request.outlook.occupied).any():
        notes.append(f"Closed to customers, and so empty unless a population is given: {listing(empty)}.")
    if summary.infinite_by_law.any():
        times = "Service or repair times" if "repair" in request.model.laws else "Service times"
        notes.append(
            f"{times} with so heavy a tail make the mean length infinite at {listing(summary.infinite_by_law)}."
        )
    for measure, cause in TOO_FEW.items():
        found = summary.measure(measure)
        if (rough := summary.settled & (found.high > 2 * found.mean)).any():
            label = MEASURES[measure].label
            notes.append(f"Too few {cause} to give more than an upper limit of the {label} at {listing(rough)}.")
    return notes


def _deadlock_note(queues: Names, deadlock: Deadlock) -> str:
    when, times = f"at time {deadlock.time:.6g}", deadlock.times[np.isfinite(deadlock.times)]
    if len(times) > 1:
        when = f"at times from {times.min():.4g} to {times.max():.4g}, with a mean of {times.mean():.4g}"
    if len(deadlock.times) > 1:
        when = f"in {deadlock.count:,} of {len(deadlock.times):,} replications, {when}"
    return (
        f"Deadlock {when}: {queues.listing(np.isin(queues.all, deadlock.queues))} are full, and their customers wait "
        f"for one another. There is no steady state. {AGAINST_DEADLOCK}"
    )


def risk_of_deadlock(summary: Summary, at_risk: np.ndarray) -> list[str]:
    if summary.deadlock or not at_risk.any():
        return []
    return [
        f"Not converged. Sooner or later {summary.request.net.compiled.queues.listing(at_risk)} can fill up and "
        f"deadlock, so the estimates hold only until then, and are no steady state. {AGAINST_DEADLOCK}"
    ]


def left_crowded(summary: Summary, final_state: np.ndarray) -> np.ndarray:
    """Where a set time ends with so many present that those who left are no fair sample of those who came."""
    left_over = final_state / (1 + summary.traffic.departures * summary.stretch.observed)
    return summary.request.timetable.is_set_time & (left_over > STILL_PRESENT)


def time_covered(summary: Summary, horizon: float, final_state: np.ndarray) -> list[str]:
    """Where schedules make the averages something other than a steady state, or leave out the end of the run.

    `final_state` is summed over the replications.
    """
    timetable, stretch, notes = summary.request.timetable, summary.stretch, []
    if summary.deadlock:
        return []
    if timetable.is_set_time:
        averages = f"averages from time {stretch.start:g} to {stretch.end:g}"
        if summary.is_one_path:
            averages = f"one path's {averages}, with no intervals. Give replications to simulate for those"
        notes.append(f"{timetable.no_steady_state}. These are {averages}.")
        if (crowded := left_crowded(summary, final_state)).any():
            notes.append(
                f"Not converged. Many are still at {summary.request.model.names.listing(crowded)} at the end. "
                "Means and shares of customers are per customer who left; window= follows the others too."
            )
    if timetable.period and horizon - stretch.end > 1e-9 * timetable.period:
        notes.append(f"The averages are over whole periods, and leave out the time from {stretch.end:g} on.")
    return notes


def shortcomings(summary: Summary, precision: float | None, budget: int | None) -> list[str]:
    """Empty if the run has converged. `budget` is None if it had a horizon."""
    names = summary.request.model.names
    if summary.deadlock or summary.is_one_path:
        return []
    if (last := end_of_first_trace(summary.request.model)) < summary.stretch.end:
        return [f"A trace of arrivals ran out at time {last:g}. The averages include the time after it."]

    notes, explained = [], np.zeros(names.size, bool)
    for doubt in summary.doubts:
        if doubt.reason and (queues := summary.weighs_on(doubt)).any():
            notes.append("Not converged. " + doubt.reason.replace("{queues}", names.listing(queues)))
            explained |= queues

    remedy = "Give a longer horizon." if budget is None else "Raise max_events, or give a horizon."
    ended = "The run ended" if budget is None else f"The budget of {budget:,} events ended"
    if summary.gave_up:
        ended = f"The run was stopped, since its budget of {budget:,} events would have ended far"
    short = ~summary.settled & ~explained
    if summary.stretch.is_set_time:
        remedy = "Give more replications."
    if short.any() and summary.stretch.is_set_time:
        notes.append(f"The replications are too few to bound the length of {names.listing(short)}. {remedy}")
    elif short.any() and summary.stretch.is_terminating:
        notes.append("With no warm-up, these are averages from time 0 to the horizon, and not the steady state.")
    elif short.any():
        notes.append(f"{ended} too soon for {names.listing(short)} to settle, so the intervals are wide. {remedy}")
    elif precision is not None and (vague := ~is_precise(summary, precision) & ~explained).any():
        reached = np.where(vague, imprecision(summary), 0.0)
        notes.append(
            f"{ended} short of the precision of {100 * precision:.3g}%: "
            f"queue {names[reached.argmax()]!r} has reached {100 * min(reached.max(), 1):.3g}%. {remedy}"
        )
    return notes
