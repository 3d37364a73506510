"""What a run's slices come to: an estimate for every sum, and whether those can be trusted."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim.estimate import Estimate, t_quantile
from gqsim.model.batches import largest_batch
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import Averages, batch_means
from gqsim.simulation.statistics.diagnosis import Diagnosis, diagnose, has_no_mean_length

NEGLIGIBLE = 0.01
"""An estimate below this share of the largest load or rate is held to the precision of one that size."""


@dataclass
class Summary:
    request: Request
    diagnosis: Diagnosis
    averages: Averages
    warmup: float
    observed: float
    """Time measured, over all replications."""

    @classmethod
    def of_one(cls, request: Request, slices: np.ndarray, warmup: float | None, end: float) -> Summary:
        """From slices that cover the time from `warmup`, or from 0 if it is still to be found, to `end`."""
        start = warmup or 0.0
        span = (end - start) / len(slices)
        diagnosis = diagnose(slices, request.net, span, warmup)
        start += diagnosis.cut * span
        return cls(request, diagnosis, batch_means(slices[diagnosis.cut :], request.ratios), start, end - start)

    def estimate(self, columns: slice, grain: np.ndarray | float, most: np.ndarray | float = np.inf) -> Estimate:
        mean, stderr, dof = self.averages.mean[columns], self.averages.stderr[columns], self.averages.dof
        return Estimate.of(mean, stderr, dof, grain / self.observed, most)

    @cached_property
    def measures(self) -> Estimate:
        """The four measures of every queue, with shape (4, queues)."""
        n = len(self.request.net)
        most = np.full(4 * n, np.inf)
        most[:n] = 1
        estimate = self.estimate(slice(4 * n), self.visit.ravel(), most).reshape(4, n)
        endless = self.diagnosis.growing
        if "service" in self.request.net.compiled.laws:
            endless = endless | has_no_mean_length(self.request.net)
        if endless.any():
            estimate.mean[1, endless] = estimate.low[1, endless] = estimate.high[1, endless] = np.inf
        return estimate

    @cached_property
    def visit(self) -> np.ndarray:
        """What one more customer would add to each measure's sum; zero where none can come."""
        net = self.request.net
        fed, n = net.compiled.transitions.fed, len(net)
        mean, stderr = self.averages.mean[n : 2 * n], self.averages.stderr[n : 2 * n]
        drain = net.service + net.negative_arrival
        stay = np.divide(fed, drain, out=self.observed * (fed & (mean == 0)), where=drain > 0)
        # Where visits are too few for the spread to show it, one customer may be a whole burst of them.
        burst = np.where(stderr >= 0.1 * mean, self.diagnosis.visits, 1)
        taken = fed & net.compiled.transitions.signalled
        if "batch" in net.compiled.options:  # the largest batch may not have come yet
            taken = taken * np.minimum(largest_batch(net.batch), 1 + mean)
        return burst * np.array([stay / net.compiled.options.get("servers", 1), stay, fed & (net.service > 0), taken])

    @cached_property
    def growth_rate(self) -> Estimate:
        mean, stderr = self.diagnosis.growth_rate, self.diagnosis.growth_stderr
        reach = t_quantile(self.averages.dof) * stderr
        return Estimate(mean, stderr, mean - reach, mean + reach)

    def imprecision(self) -> np.ndarray:
        """For each queue, its widest interval's reach as a share of the estimate."""
        finite = np.isfinite(self.measures.mean)
        mean, high, low = (np.where(finite, getattr(self.measures, part), 0) for part in ("mean", "high", "low"))
        floor = NEGLIGIBLE * np.repeat([mean[0].max() or mean[1].max(), mean[2:].max()], 2)[:, None]
        return (np.maximum(high - mean, mean - low) / np.maximum(np.maximum(mean, floor), 1e-200)).max(0)

    def meets(self, precision: float | None) -> bool:
        return bool(self.diagnosis.settled.all() and (precision is None or self.imprecision().max() <= precision))
