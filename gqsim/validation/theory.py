"""A run against an exact solution."""

from __future__ import annotations

import numpy as np

from gqsim.estimate import Estimate, t_quantile
from gqsim.measures import MEASURES, shown_measures
from gqsim.simulation import Run
from gqsim.solver import Fluctuations, Solution
from gqsim.validation.comparison import Comparison
from gqsim.validation.judge import BASE_MEASURES, RESOLUTION, Judge, by_their_sums, distance
from gqsim.validation.places import RunByPlace, count_rows
from gqsim.verdict import ROUNDING, Evidence, tail_probability

FEW_EVENTS = 0.1
"""With a standard error of this share of its mean, a row rests on too few events to show how they bunch."""

START_UP_TIMES = 5
"""A run that has not settled, and is shorter than so many of a queue's start-up times, cannot test that queue."""


def against_theory(run: Run, solution: Solution, attempt: int = 0) -> Comparison:
    measures = shown_measures(run.network.compiled.features | solution.network.compiled.features)
    seen = RunByPlace(run, with_classes=bool(run.network.classes and solution.network.classes))
    rows = seen.rows(measures, solution.network)
    theory = {measure: seen.exact(solution, measure) for measure in (*BASE_MEASURES, *measures)}
    judge = _TheoryJudge(Judge(seen, tail_probability(count_rows(rows), attempt)), solution)
    sizes = seen.magnitudes(theory)
    found = {measure: judge.average(measure, sizes[measure]) for measure in measures}

    # Where either side has no finite length, the row is judged by how fast the queue grows.
    unbounded = judge.saturated | (seen.growing & np.isfinite(theory["mean_length"]))
    if unbounded.any():
        found["mean_length"] = found["mean_length"].where(~unbounded, judge.growth(sizes["throughput"]))
    undefined = {measure: ~np.isfinite(theory[measure] + seen.estimate(measure).mean) for measure in measures}
    given = {name: rows[name] & ~np.isnan(theory[name]) for name in measures}  # a ratio is NaN where nobody comes
    return Comparison.of(seen, solution, theory, by_their_sums(found, undefined), given)


class _TheoryJudge:
    """Adds to a `Judge` what theory knows of a run's scatter, and of how long it remembers its start.

    Theory knows that of whole queues. A class takes as long to settle as its queue, and has its share of the scatter.
    """

    def __init__(self, judge: Judge, solution: Solution) -> None:
        self.judge, self.run, self.seen, self.solution = judge, judge.run, judge.seen, solution
        self.fluctuations, self.queue_of = Fluctuations(solution), self.seen.queue_of
        self.saturated = self.seen.exact(solution, "saturated")
        # The replications all start alike, so a saturated queue's early idling does not average out.
        sharing = np.where(self.saturated, self.run.replications, 1)
        self.expected_stderr = {
            name: stderr[self.queue_of] * np.sqrt(sharing * self._share_of_queue(name))
            for name, stderr in self.fluctuations.standard_errors(self.run.observed).items()
        }
        self.start_up = None
        if not self.seen.settled.all():
            self.start_up = self.fluctuations.start_up_times(self.run.initial_state)[self.queue_of]

    def _share_of_queue(self, measure: str) -> np.ndarray:
        own = self.seen.exact(self.solution, "positive_rate_in" if measure == "growth_rate" else measure)
        whole = own[self.queue_of]
        return np.divide(own, whole, out=np.ones(len(own)), where=(whole > 0) & (whole < np.inf))

    def average(self, measure: str, size: np.ndarray) -> Evidence:
        found, exact = self.seen.estimate(measure), self.seen.exact(self.solution, measure)
        theory = np.where(np.isfinite(exact), exact, np.nan)
        tolerance = self._by_chance(found, self._floor(measure, found)) + ROUNDING * theory
        if not (self.fluctuations.like_lone_queues and measure in self.expected_stderr):
            tolerance = np.maximum(tolerance, self.judge.tolerance(found, theory))
        tolerance = tolerance + self._start_up_bias(measure, theory)
        evidence = Evidence.of(distance(found.mean, theory), tolerance, RESOLUTION * size)
        return self.judge.with_infinities(evidence, measure, exact)

    def growth(self, rate_size: np.ndarray) -> Evidence:
        found, theory = self.seen.growth_rate, self.seen.exact(self.solution, "growth_rate")
        tolerance = self._by_chance(found, self.expected_stderr["growth_rate"])
        tolerance += self._start_up_bias("growth_rate", self.seen.exact(self.solution, "positive_rate_in"))
        # Rates that are alike do not show that both sides grow, or that neither does.
        both_grow = self.saturated & self.seen.growing
        resolution = np.where(both_grow, RESOLUTION * np.maximum(theory, RESOLUTION * rate_size), 0.0)
        return Evidence.of(np.abs(found.mean - theory), tolerance, resolution)

    def _floor(self, measure: str, found: Estimate) -> np.ndarray:
        """An estimate that is too low tends to have too low a standard error, so theory's is a floor."""
        floor = self.expected_stderr.get(measure, np.zeros(len(found.mean)))
        few = (floor > 0) & ((found.stderr >= FEW_EVENTS * found.mean) | ~self.seen.settled)
        if few.any():  # the run's own spread cannot show the rare, long bursts of visits
            return floor * np.where(few, np.sqrt(2 * self.fluctuations.visits_ahead[self.queue_of] - 1), 1)
        return floor

    def _by_chance(self, found: Estimate, floor: np.ndarray) -> np.ndarray:
        return np.maximum(self.judge.stretched(found), t_quantile(np.inf, self.judge.tail) * floor)

    def _start_up_bias(self, measure: str, theory: np.ndarray) -> np.ndarray | float:
        """What theory expects to be left of the start, in a run that has not shown itself to be long enough."""
        run, start_up = self.run, self.start_up
        if start_up is None:
            return 0.0
        bias = theory * start_up / run.horizon * np.exp(-run.warmup / np.maximum(2 * start_up, 1e-100))
        if measure != "growth_rate" and MEASURES[measure].unit in ("customers", "time"):
            bias = bias * self.fluctuations.length_sensitivity[self.queue_of]
        return np.where(run.horizon < START_UP_TIMES * start_up, np.inf, bias)
