"""Estimates of the optional sums: the traffic on each link, and shares of time at each length and busy pattern."""

from __future__ import annotations

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.summary import Summary


def link_rates(summary: Summary) -> Estimate:
    request, model = summary.request, summary.request.model
    links, columns, n = model.transitions, request.layout["flows"], len(model)
    is_triggered, source = links.triggered, links.source
    possible = ~is_triggered | np.append(request.outlook.signalled, True)[source]
    found = summary.estimate(columns, np.append(summary.return_visits, 1.0)[source] * possible)
    if summary.doubts or summary.short_run:
        # A link carries a fixed share of its source's services, or of the signals that hit there.
        of_services = np.append(quotient(summary.doubt_about("throughput"), model.service), 0.0)
        of_hits = np.append(summary.doubt_about("kill_rate"), 0.0)
        doubt = links.rate * np.where(is_triggered, of_hits[source], of_services[source])
        doubt = np.where(possible & np.append(request.outlook.occupied, False)[source] & (source < n), doubt, 0.0)
        # A stream from outside is as much in doubt as the time at the queue that it comes to.
        from_outside = (source >= n) & (links.target < n)
        doubt[from_outside] = links.rate[from_outside] * summary.missed_time[links.target[from_outside]]
        found = found.widened(doubt, doubt)
    return found.within(0)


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
    return summary.estimate(columns, stay * passes * possible, stay).widened(missed, missed).within(0, 1)


def time_in_each_pattern(summary: Summary) -> Estimate:
    watched = list(summary.request.pattern)
    stay, missed = summary.one_more("mean_length")[watched].max(), summary.missed_time[watched].sum()
    found = summary.estimate(summary.request.layout["pattern"], stay, stay).widened(missed, missed)
    return found.within(0, 1).reshape(*[2] * len(watched))
