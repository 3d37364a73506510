"""Measures that are ratios of the sums which every engine keeps, so that no customer need be followed.

The error of a ratio r = a / b is that of the residual a - r b, over b.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gqsim.estimate import PARTS, Estimate
from gqsim.measures import MEASURES
from gqsim.simulation.request import ABANDONS, DEPARTURES, LENGTH, LOSSES, WAITING
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.summary import FEW_EVENTS, Summary

SUMMING_ERROR = 1e-9
"""Those who wait are the length less the busy servers. Below this share of the length, that is only rounding."""

OF_STAFF = ("load", "blocked")
"""The engines keep these as shares of the most servers that a queue ever has. Results are of the servers present."""

Weights = dict[int, np.ndarray]
"""Of some rows of `Request.little_sums`."""


@dataclass(frozen=True)
class Ratio:
    """Each array has an entry for each queue."""

    value: np.ndarray
    slopes: Weights
    """How the value changes with each of the averages that it is made of."""
    rise: np.ndarray
    """What one more rare event would add to the value."""
    fall: np.ndarray
    below: np.ndarray
    """How far the run's doubts could move it."""
    above: np.ndarray
    measured: np.ndarray
    """Whether the run saw any customer to measure it by."""
    possible: np.ndarray
    """Whether it can be above zero."""

    def linearised(self, sums: np.ndarray) -> np.ndarray:
        """The value in each slice, to first order."""
        return self.value + sum(slope * sums[:, row] for row, slope in self.slopes.items())


def estimate_of(summary: Summary, measure: str) -> Estimate:
    """Any measure that needs no customer to be followed."""
    if MEASURES[measure].ratio_of is None or summary.deadlock:
        found = summary.measure(measure)
        return _of_servers_present(summary, found) if measure in OF_STAFF else found
    ratio, outlook = RATIOS[measure](summary), summary.request.outlook
    is_time = MEASURES[measure].unit == "time"
    most = np.inf if is_time else 1.0

    found = Estimate.of(ratio.value, _stderr(summary, ratio.slopes), summary.averages.dof, ratio.rise, ratio.fall)
    if is_time and not outlook.replays:
        found = found.steepened(quotient(summary.slack, summary.traffic.departures, np.inf))
    found = found.widened(ratio.below, ratio.above).within(0, most)

    zero, missing = np.zeros(outlook.size), np.full(outlook.size, np.nan)
    found = found.where(ratio.measured, Estimate(missing, missing, zero, zero + most))
    if is_time:
        found = _as_unbounded_as_the_length(summary, found)
    visited = ratio.measured | (outlook.occupied & ~outlook.passed_through)
    return found.where(ratio.possible, Estimate.exact(zero)).where(visited, np.nan)


def per_staff(summary: Summary) -> np.ndarray:
    """The most servers that each queue has, over the mean number present; NaN if none ever was."""
    model = summary.request.model
    if "servers" not in model.schedules:
        return np.ones(len(model))
    staff = summary.averages.mean[summary.request.totals["staff_time"]]
    return np.where(model.queues_using("servers=schedule"), quotient(np.ones(len(staff)), staff, np.nan), 1.0)


def _of_servers_present(summary: Summary, share: Estimate) -> Estimate:
    """Only overrun makes their time vary, and it grows with the busy time. So adding the two errors is safe."""
    if "servers" not in summary.request.model.schedules:
        return share
    scale, staff = per_staff(summary), summary.estimate(summary.request.totals["staff_time"], 0.0)
    found = Estimate(*(scale * getattr(share, part) for part in PARTS))
    error = found.mean * scale * staff.reach
    return found.widened(error, error).within(0, 1)


def _as_unbounded_as_the_length(summary: Summary, time: Estimate) -> Estimate:
    length = summary.measure("mean_length")
    open_ended = Estimate(np.where(np.isnan(length.mean), np.nan, time.mean), time.stderr, time.low, length.high)
    goes_round = summary.request.outlook.detours.retry_loop >= 0  # there it is the visits that become ever more
    return time.where(np.isfinite(length.high), open_ended).where(~summary.infinite | goes_round, np.inf)


def _mean_response(summary: Summary) -> Ratio:
    length = summary.traffic.length
    return _time(summary, LENGTH, length, summary.one_more("mean_length"), np.ones(len(length), bool))


def _without_a_server(summary: Summary) -> np.ndarray:
    traffic = summary.traffic
    waiting = traffic.averages.get("waiting", traffic.waiting)
    return np.where(waiting > SUMMING_ERROR * traffic.length, waiting, 0.0)


def can_wait(summary: Summary) -> np.ndarray:
    model = summary.request.model
    can_stop = (model.can_break | model.queues_using("servers=schedule")) & np.isfinite(model.servers)
    can_be_busy = (summary.request.outlook.most_present > model.servers) | (_without_a_server(summary) > 0)
    return (can_be_busy | can_stop) & (model.discipline != "ps")


def _mean_wait(summary: Summary) -> Ratio:
    waiting = _without_a_server(summary)
    return _time(summary, WAITING, waiting, _burst_of_waiting(summary, waiting), can_wait(summary))


def _time(summary: Summary, row: int, customers: np.ndarray, burst: np.ndarray, possible: np.ndarray) -> Ratio:
    """Little's law, for a mean number of `customers` to whose sum one rare event could add `burst`."""
    departures, observed = summary.traffic.departures, summary.stretch.observed
    between = quotient(np.ones(len(departures)), departures)
    time = customers * between
    jump = _jump(summary, "mean_length") * quotient(customers, summary.traffic.length)
    least, most = _doubted_range(summary, customers, "mean_length")
    return Ratio(
        time,
        slopes={row: between, DEPARTURES: -time * between},
        rise=np.maximum(np.maximum(burst, time) / observed, jump) * between,
        fall=time / observed * between,
        below=time - least,
        above=most - time,
        measured=departures > 0,
        possible=possible,
    )


def _prob_lost(summary: Summary) -> Ratio:
    departures, observed = summary.traffic.departures, summary.stretch.observed
    losses, zero = summary.measure("loss_rate"), np.zeros(len(departures))
    if not losses.high.any():
        return Ratio(zero, {DEPARTURES: zero}, zero, zero, zero, zero, measured=departures > 0, possible=zero > 0)
    between = quotient(np.ones(len(zero)), losses.mean + departures)
    share = losses.mean * between
    with np.errstate(divide="ignore"):
        least, most = (1 / (1 + 1 / odds) for odds in _doubted_range(summary, losses.mean, "loss_rate"))
    return Ratio(
        share,
        slopes={LOSSES: (1 - share) * between, DEPARTURES: -share * between},
        rise=np.maximum(summary.one_more("loss_rate") / observed, _jump(summary, "loss_rate")) * between,
        fall=share * summary.one_more("throughput") / observed * between,
        below=np.maximum(share - least, 0),
        above=most - share,
        measured=between > 0,
        possible=losses.high > 0,
    )


def _prob_abandon(summary: Summary) -> Ratio:
    traffic, observed = summary.traffic, summary.stretch.observed
    abandons, zero = summary.measure("abandon_rate"), np.zeros(len(traffic.length))
    between = quotient(np.ones(len(zero)), traffic.lost + traffic.departures)
    if not abandons.high.any():
        return Ratio(zero, {DEPARTURES: zero}, zero, zero, zero, zero, measured=between > 0, possible=zero > 0)
    share = abandons.mean * between
    # As odds against all other fates, the share stays below 1 whatever the doubts.
    below, above = _doubts(summary, "abandon_rate")
    fewer, more = np.sum([_doubts(summary, name) for name in ("throughput", "kill_rate", "loss_rate")], axis=0)
    others = traffic.served + traffic.killed + traffic.lost
    surely, at_most = np.maximum(abandons.mean - below, 0), abandons.mean + above
    least = quotient(surely, surely + others + more)
    most = 1 - quotient(np.maximum(others - fewer, 0), at_most + np.maximum(others - fewer, 0))
    of_those_who_left = Ratio(
        share,
        slopes={ABANDONS: between, DEPARTURES: -share * between, LOSSES: -share * between},
        rise=np.maximum(summary.one_more("abandon_rate") / observed, _jump(summary, "abandon_rate")) * between,
        fall=share * summary.one_more("throughput") / observed * between,
        below=np.maximum(share - least, 0),
        above=np.maximum(most - share, 0),
        measured=between > 0,
        possible=abandons.high > 0,
    )
    return _of_all_who_come(summary, of_those_who_left, between)


def _of_all_who_come(summary: Summary, share: Ratio, between: np.ndarray) -> Ratio:
    """From a share of those who leave, `between` apart. At a growing queue more come than that, by its growth."""
    growing, growth = summary.diagnosis.growing, summary.growth_rate
    if not growing.any():
        return share
    leaving = 1 / (1 + np.where(growing, np.maximum(growth.mean, 0), 0.0) * between)
    error = np.where(growing & (between * share.value > 0), growth.reach, 0.0) * between * leaving**2 * share.value
    return replace(
        share,
        value=share.value * leaving,
        slopes={row: slope * leaving for row, slope in share.slopes.items()},
        below=np.hypot(share.below, error),
        above=np.hypot(share.above, error),
    )


RATIOS: dict[str, Callable[[Summary], Ratio]] = {
    "mean_response": _mean_response,
    "mean_wait": _mean_wait,
    "prob_lost": _prob_lost,
    "prob_abandon": _prob_abandon,
}


def _jump(summary: Summary, measure: str) -> np.ndarray:
    return summary.averages.jump[summary.request.columns_of(measure)]


def _stderr(summary: Summary, weights: Weights) -> np.ndarray:
    """Of a weighted sum of averages. Its batches are taken to be as correlated as those of the length."""
    covariance = summary.averages.covariance
    assert covariance is not None
    variance = sum(weights[i] * covariance[i, j] * weights[j] for i in weights for j in weights)
    of_length = summary.averages.stderr[summary.request.columns_of("mean_length")] ** 2
    return np.sqrt(np.maximum(variance, 0) * np.clip(quotient(of_length, covariance[LENGTH, LENGTH]), 1, 3))


def _burst_of_waiting(summary: Summary, waiting: np.ndarray) -> np.ndarray:
    """The waiting time in one spell with all servers busy, weighted by itself: the variance over the mean.

    If there were too few spells to show it, it is that of an M/M/1 queue as fast as all the servers together.
    """
    traffic, stderr = summary.traffic, _stderr(summary, {WAITING: np.ones(len(waiting))})
    seen = quotient(stderr**2, waiting) * summary.stretch.observed
    load, length = traffic.crowd_load, traffic.outlook.rivals.total(traffic.length)
    crowding = 1 + np.minimum(length, quotient(load, 1 - load, np.inf))
    waiting_room = np.minimum(traffic.outlook.most_present, np.finfo(float).max) - traffic.model.servers
    crowding = np.minimum(crowding, np.maximum(waiting_room, 1))
    expected = 2 * (1 + load) * crowding**3 * summary.one_more("load")
    return np.where(stderr >= FEW_EVENTS * waiting, np.maximum(seen, expected), seen)


def _doubted_range(summary: Summary, amount: np.ndarray, like: str) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that `amount` over the departures could be, if it is as doubtful as a measure."""
    below, above = _doubts(summary, like)
    fewer, more = _doubts(summary, "throughput") + _doubts(summary, "kill_rate") + _doubts(summary, "abandon_rate")
    departures = summary.traffic.departures
    surely = np.maximum(amount - below, 0)
    least = np.where(surely > 0, quotient(surely, departures + more, np.inf), 0.0)
    return least, quotient(amount + above, departures - fewer, np.inf)


def _doubts(summary: Summary, measure: str) -> np.ndarray:
    """All of them together: a row for below, and one for above."""
    total = np.zeros((2, len(summary.request.model)))
    for doubt in [*summary.doubts, *filter(None, [summary.short_run])]:
        total[0] = np.hypot(total[0], doubt.below.get(measure, 0.0))
        total[1] = np.hypot(total[1], doubt.above.get(measure, 0.0))
    return np.where(summary.measure(measure).high > 0, total, 0.0)
