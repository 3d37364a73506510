"""Each measure by window, as a ratio of two sums: (windows, places)."""

from __future__ import annotations

import numpy as np

from gqsim.estimate import Estimate
from gqsim.measures import MEASURES, magnitudes
from gqsim.simulation.engines.windows import (
    ABANDONED,
    KILLED,
    LOST,
    MOVED,
    SERVED,
    STAY,
    STAY_SQUARED,
    WAIT,
    WAIT_SQUARED,
)
from gqsim.simulation.statistics import little
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.summary import Summary
from gqsim.simulation.statistics.window_ratios import ADMITTED, LEFT, WindowRatios, time_covered, visits

PEAK_SLACK = 2.5
"""A window's interval need only be within this many times the precision, of the measure's peak over the windows. It
has a small part of the run's data, and is read against the others, as in a plot."""

SELDOM = 0.5
"""A window with fewer servers than this on average has none on duty for most of its time."""

FATES_COUNTED = {"prob_lost": (LOST,), "prob_abandon": (ABANDONED,), "prob_served": (SERVED,)}
TIMES = {
    "mean_response": (STAY, STAY_SQUARED, LEFT),
    "mean_wait": (WAIT, WAIT_SQUARED, LEFT),
    "sojourn_served": (STAY, STAY_SQUARED, (SERVED,)),
    "sojourn_killed": (STAY, STAY_SQUARED, (KILLED, MOVED)),
    "sojourn_abandoned": (STAY, STAY_SQUARED, (ABANDONED,)),
}
"""For each mean time: its sum, that of its squares, and the fates of the customers that it is about."""


class WindowEstimates(WindowRatios):
    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self._found: dict[str, Estimate] = {}

    def measure(self, name: str) -> Estimate:
        if name not in self._found:
            if name in TIMES:
                found = self._mean_time(name)
            elif name in FATES_COUNTED:
                found = self._share_of_customers(name)
            else:
                found = self._average(name)
            self._found[name] = self.reported(found)
        return self._found[name]

    def _average(self, name: str) -> Estimate:
        measure = MEASURES[name]
        assert measure.total is not None
        found = self.quotient(self._kernel_sum(measure.total), self._staff if name in little.OF_STAFF else time_covered)
        possible = self.can_happen(name) | (found.value > 0).any(0)
        is_share, window = measure.unit == "share", self.request.timetable.window
        if measure.unit == "rate":
            one_more = self.burst(found.value, found.stderr) if name != "throughput" else 1.0
            if name == "kill_rate":
                one_more = np.maximum(one_more, np.minimum(self._largest_removal, 1 + self._longest))
        elif name == "downtime":
            one_more = np.minimum(quotient(np.ones(len(self.model)), self.model.repair), window)
        else:
            spare = np.minimum(found.value, 1 - found.value) if is_share else found.value
            one_more = self.burst(spare, found.stderr) * np.minimum(self._size_of_one(STAY, STAY_SQUARED, LEFT), window)
            if is_share:
                one_more = np.minimum(one_more / self.model.servers, window)
        one_more = one_more * possible
        estimate = self.interval(
            found, one_more, 0.0 if measure.unit == "rate" else one_more, 1.0 if is_share else np.inf
        )
        return self._doubted(estimate, name).within(0, 1.0 if is_share else np.inf)

    def _share_of_customers(self, name: str) -> Estimate:
        everyone = visits(ADMITTED if name == "prob_served" else (*ADMITTED, LOST))
        if name == "prob_served":
            can_fail = self.can_happen("kill_rate") | self.can_happen("abandon_rate")
            found = self.missed(self.share(visits((SERVED,)), everyone, can_fail), can_fail)
        else:
            found = self._doubted(self.share(visits(FATES_COUNTED[name]), everyone, self.can_happen(name)), name)
        if name == "prob_served" or (name == "prob_abandon" and self.model.can_abandon.any()):
            found = self.open_to_the_unfinished(found, everyone)
        return found.within(0, 1)

    def _mean_time(self, name: str) -> Estimate:
        kind, squares, fates = TIMES[name]
        found = self.quotient(visits(fates, kind), visits(fates))
        like = "mean_wait" if kind == WAIT else "mean_response"
        one_more = self._size_of_one(kind, squares, fates) * self.burst(found.value, found.stderr)
        one_more = one_more * (self.can_happen(like) | (found.value > 0).any(0))
        estimate = self.interval(found, one_more, np.nan_to_num(found.value))
        estimate = estimate.where(self.unfinished == 0, self.unknown(np.inf))
        if name == like:
            return self._doubted(estimate, name).within(0)
        return self._doubted(estimate, like).within(0).where(~self.growing, np.nan)

    def imprecision(self) -> np.ndarray:
        """For each queue, or each cell if there are classes, on the scale of a run's precision."""
        size = len(self.summary.request.model)
        if not self.dof:
            return np.zeros(size)
        found = {name: self.measure(name)[:, -size:] for name in self.request.promised_measures}
        # Where a server is seldom present, as long after closing, shares of its time cannot be made precise.
        is_staffed = self.quotient(self._staff, time_covered).value[:, -size:] * self.model.servers[-size:] >= SELDOM
        found |= {name: found[name].where(is_staffed, 0.0) for name in found if name in little.OF_STAFF}
        peaks = {name: np.fmax.reduce(each.mean) for name, each in found.items()}
        sizes = magnitudes(peaks, classes=size // len(self.request.net))
        return np.max([each.reach.max(0) / sizes[name] for name, each in found.items()], axis=0) / PEAK_SLACK
