"""Estimates of the optional sums: the traffic on each link, and shares of time at each length and busy pattern."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate
from gqsim.model import ABANDON, OVERFLOW, TRIGGER
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.summary import Summary

COUNTED_BY = {TRIGGER: "kill_rate", ABANDON: "abandon_rate", OVERFLOW: "loss_rate"}
"""The measure of which the links of each cause carry shares."""


def link_rates(summary: Summary) -> tuple[Estimate, Estimate]:
    """On each link; and with classes, on each of `Transitions.groups`."""
    request, outlook = summary.request.whole, summary.request.outlook
    links, n = request.model.transitions, len(request.model)

    def at(places: np.ndarray, values: np.ndarray, outside: float) -> np.ndarray:
        """With classes the summary's values are the cells', and no link starts at a whole queue."""
        return np.concatenate([np.zeros(n - len(values)), values, [outside]])[places]

    possible = ~links.triggered | (at(links.source, outlook.signalled, 1) > 0)
    one_more = at(links.source, summary.rare_events.return_visits, 1)
    # A link carries a fixed share of its source's services, or of what else it stands for.
    doubt = at(links.source, quotient(summary.doubt_about("throughput"), summary.request.model.service), 0)
    for cause, measure in COUNTED_BY.items():
        if (own := (links.cause == cause) & (links.source < n)).any():
            doubt = np.where(own, at(links.source, summary.doubt_about(measure), 0), doubt)
            if cause != TRIGGER:  # which come in bursts
                one_more = np.where(own, at(links.source, summary.one_more(measure), 0), one_more)
    doubt = np.where(possible & (at(links.source, outlook.occupied, 0) > 0), links.rate * doubt, 0.0)
    # A stream from outside is as much in doubt as the time at the queue that it comes to.
    doubt = np.where(links.source == n, links.rate * at(links.target, summary.missed_time, 0), doubt)

    every = replace(summary, averages=summary.whole_averages or summary.averages)
    found = every.estimate(request.layout["flows"], one_more * possible).widened(doubt, doubt).within(0)
    if not request.flows_by_class:
        return summary.reported(found), summary.reported(found)
    doubt, one_more_of_any = np.bincount(links.groups, doubt), np.zeros(links.groups.max(initial=-1) + 1)
    np.maximum.at(one_more_of_any, links.groups, one_more * possible)
    totals = every.estimate(request.layout["flows_between_queues"], one_more_of_any)
    return summary.reported(found), summary.reported(totals.widened(doubt, doubt).within(0))


def time_at_each_length(summary: Summary, queue: int) -> Estimate:
    if not summary.request.bins:
        raise ModelError("This run kept no histogram. Run it again with histogram=True.")
    request, congestion = summary.request, summary.traffic.congestion[queue]
    start = request.layout["histogram"].start + queue * request.bins
    columns = slice(start, start + request.bins)
    # One excursion to a rare length passes it many times, and stays at or above it for longer still.
    passes = np.where(summary.are_few(columns), 1 + 2 * congestion, 1.0)
    passes[-1] **= 2
    stay = summary.one_more("mean_length")[queue]
    possible = np.arange(request.bins) <= max(request.outlook.longest[queue], request.initial[queue])
    missed = summary.missed_time[queue] * possible
    found = summary.estimate(columns, stay * passes * possible, stay).widened(missed, missed)
    return summary.reported(found.within(0, 1))


def time_in_each_pattern(summary: Summary) -> Estimate:
    watched = list(summary.request.pattern)
    stay, missed = summary.one_more("mean_length")[watched].max(), summary.missed_time[watched].sum()
    found = summary.estimate(summary.request.layout["pattern"], stay, stay).widened(missed, missed)
    return summary.reported(found.within(0, 1)).reshape(*[2] * len(watched))
