"""Theory against simulation, with one verdict for all rows together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate, PlusMinus, t_quantile
from gqsim.measures import magnitudes, shown_measures
from gqsim.model import Network, counts, require_network, require_room
from gqsim.simulation import Run, default_budget, simulate
from gqsim.solver import Fluctuations, Solution, solve
from gqsim.tables import MOST_ROWS, Columns, Table
from gqsim.verdict import FALSE_ALARMS, ROUNDING, Evidence, Verdict, tail_probability

RESOLUTION = 0.1
"""A row is tested if chance explains no more than this share of its value. A default run gets to about 0.04."""

FEW_EVENTS = 0.1
"""With a standard error of this share of its mean, a row rests on too few events to show how they bunch."""

START_UP_TIMES = 5
"""A run that has not settled, and is shorter than so many of a queue's start-up times, cannot test that queue."""

LEAST_LENGTHENING, MOST_LENGTHENING = 2, 64
"""From one attempt of `validate` to the next."""


def validate(net: Network, horizon: float | None = None, **options: Any) -> Comparison:
    """Solve a network, simulate it with `simulate`'s options, and compare the two.

    With no horizon, ever longer runs are made until the outcome is conclusive, or `max_events` are spent.

    Examples
    --------
    >>> validate(Network(arrival=1, negative_arrival=1, service=3), seed=1).outcome
    'agrees'
    """
    require_network(net)
    solution = solve(_started_from(net, options.get("initial")))
    run = simulate(net, horizon, **options)
    comparison = compare(run, solution)
    if horizon is not None:
        return comparison

    events_left = (options.pop("max_events", None) or default_budget(run.engine)) - run.events
    options["seed"], attempt = run.seed, 0
    while not comparison.conclusive and run.events:
        needed = 1.5 * min(comparison.evidence.shortfall.max(), MOST_LENGTHENING) ** 2
        longer = min(max(needed, LEAST_LENGTHENING), MOST_LENGTHENING, 0.95 * events_left / run.events)
        if longer < LEAST_LENGTHENING:
            break
        run = simulate(net, longer * run.horizon, **options)
        events_left -= run.events
        attempt += 1
        comparison = _compare(run, solution, attempt)
    return comparison


def _started_from(net: Network, initial: object) -> Network:
    if initial is None:
        return net
    lengths = counts("initial", initial, net.compiled.names)
    require_room(net.compiled, "initial", lengths)
    return net.replace(population=lengths)


def compare(run: Run, solution: Solution) -> Comparison:
    """Test whether a run could have come from the network that `solution` describes."""
    if not (isinstance(run, Run) and isinstance(solution, Solution)):
        raise TypeError("Give a Run and then a Solution: compare(simulate(net), solve(net)).")
    ours, theirs = run.network.names, solution.network.names
    if len(ours) != len(theirs) or (ours != theirs and set(ours) == set(theirs)):
        raise ModelError(
            f"The run's {len(ours):,} queues are not the solution's {len(theirs):,} in the same order. "
            "Simulate and solve networks with the same queues."
        )
    return _compare(run, solution, attempt=0)


def _compare(run: Run, solution: Solution, attempt: int) -> Comparison:
    theory = {measure: getattr(solution, measure) for measure in shown_measures()}
    judge = _Judge(run, solution, tail_probability(len(theory) * len(run.network), attempt))
    sizes = magnitudes(theory)
    found = {measure: judge.average(measure, theory[measure], sizes[measure]) for measure in theory}

    # Where either side has no finite length, the row is judged by how fast the queue grows.
    unbounded = solution.saturated | run.growing
    if unbounded.any():
        found["mean_length"] = found["mean_length"].where(~unbounded, judge.growth(sizes["throughput"]))

    def by_queue(values: list[np.ndarray]) -> np.ndarray:
        return np.transpose(values).ravel()

    simulated = Estimate.stacked([run.estimate(measure) for measure in theory]).transposed().reshape(-1)
    evidence = Evidence(
        by_queue([each.gap for each in found.values()]), by_queue([each.shortfall for each in found.values()])
    )
    return Comparison(run, solution, tuple(theory), by_queue(list(theory.values())), simulated, evidence)


class _Judge:
    """Works out how far a correct run could be from theory. Each row may exceed that with probability `tail`."""

    def __init__(self, run: Run, solution: Solution, tail: float) -> None:
        self.run, self.solution, self.tail = run, solution, tail
        self.fluctuations = Fluctuations(solution)
        # The replications all start alike, so a saturated queue's early idling does not average out.
        sharing = np.where(solution.saturated, np.sqrt(run.replications), 1.0)
        self.expected_stderr = {
            name: stderr * sharing for name, stderr in self.fluctuations.standard_errors(run.observed).items()
        }
        self.start_up = None if run.settled.all() else self.fluctuations.start_up_times(run.initial_state)

    def average(self, measure: str, theory: np.ndarray, size: np.ndarray) -> Evidence:
        found = self.run.estimate(measure)
        expected_stderr = self.expected_stderr[measure]
        few = (found.stderr >= FEW_EVENTS * found.mean) & (expected_stderr > 0) | ~self.run.settled
        if few.any():  # the run's own spread cannot show the rare, long bursts of visits
            expected_stderr = expected_stderr * np.where(few, np.sqrt(2 * self.fluctuations.visits_ahead - 1), 1)
        theory = np.where(np.isfinite(theory), theory, np.nan)
        tolerance = self._by_chance(found, expected_stderr) + ROUNDING * theory + self._start_up_bias(measure, theory)
        return Evidence.of(np.abs(found.mean - theory), tolerance, RESOLUTION * size)

    def growth(self, rate_size: np.ndarray) -> Evidence:
        found, theory = self.run.growth_rate, self.solution.growth_rate
        tolerance = self._by_chance(found, self.expected_stderr["growth_rate"])
        tolerance += self._start_up_bias("growth_rate", self.solution.positive_rate_in)
        # Rates that are alike do not show that both sides grow, or that neither does.
        both_grow = self.solution.saturated & self.run.growing
        resolution = np.where(both_grow, RESOLUTION * np.maximum(theory, RESOLUTION * rate_size), 0.0)
        return Evidence.of(np.abs(found.mean - theory), tolerance, resolution)

    def _by_chance(self, found: Estimate, expected_stderr: np.ndarray) -> np.ndarray:
        """The interval's reach, stretched from 95% to this test's level.

        An estimate that is too low tends to have too low a standard error, so the one that theory expects is a floor.
        """
        stretch = t_quantile(self.run.dof, self.tail) / t_quantile(self.run.dof)
        return np.maximum(stretch * found.reach, t_quantile(np.inf, self.tail) * expected_stderr)

    def _start_up_bias(self, measure: str, theory: np.ndarray) -> np.ndarray | float:
        """What theory expects to be left of the start, in a run that has not shown itself to be long enough."""
        run, start_up = self.run, self.start_up
        if start_up is None:
            return 0.0
        bias = theory * start_up / run.horizon * np.exp(-run.warmup / np.maximum(2 * start_up, 1e-100))
        if measure == "mean_length":
            bias = bias * (1 + theory)
        return np.where(run.horizon < START_UP_TIMES * start_up, np.inf, bias)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Verdict, Table):
    """A row for each queue and each of `measures`, in that order, and the `outcome` of them all.

    That is "agrees", "disagrees" or "inconclusive". `agrees`, and the comparison itself, are true for the first alone.
    """

    run: Run
    solution: Solution
    measures: tuple[str, ...]
    theory: np.ndarray
    simulated: Estimate
    evidence: Evidence

    @property
    def gap(self) -> np.ndarray:
        """Each row's distance from theory, as a share of what chance allows. Above 1, the row disagrees."""
        return self.evidence.gap

    @property
    def verdict(self) -> str:
        rows, rate = len(self.gap), f"(false alarms: at most {FALSE_ALARMS:.0%})"
        if self.agrees:
            return f"Simulation agrees with theory: all {rows:,} rows are within chance {rate}."
        if self.conclusive:
            return (
                f"Simulation DISAGREES with theory in {self.evidence.disagrees.sum():,} of {rows:,} rows, "
                f"most of all in {self._row_name(self.gap.argmax())} {rate}."
            )
        return (
            f"Inconclusive: no row disagrees, but the run is too short to test {self.evidence.untested.sum():,} of "
            f"{rows:,} to within {RESOLUTION:.0%}, such as {self._row_name(self.evidence.shortfall.argmax())}. "
            "Give a longer horizon, or none and more max_events."
        )

    def _row_name(self, row: np.intp) -> str:
        queue, measure = divmod(int(row), len(self.measures))
        return f"the {self.measures[measure]} of queue {self.run.network.compiled.names[queue]!r}"

    @property
    def notes(self) -> list[str]:
        of_theory = self.solution.notes if self.run.stable else []
        return list(dict.fromkeys([*of_theory, *self.run.notes, self.verdict]))

    def title(self) -> str:
        return self.run.title()

    def _keys(self) -> Columns:
        names = np.array(self.run.network.names, object)
        measures = np.tile(np.array(self.measures, object), len(names))
        return {"queue": names.repeat(len(self.measures)), "measure": measures, "theory": self.theory}

    def columns(self) -> Columns:
        verdicts = {"gap": self.gap, "agrees": self.evidence.agrees, "outcome": self.evidence.outcomes}
        return {**self._keys(), **self.simulated.named_columns("simulated"), **verdicts}

    def shown_columns(self) -> Columns:
        words = np.where(self.evidence.untested, "untested", np.where(self.evidence.agrees, "yes", "no"))
        return {**self._keys(), "simulated": PlusMinus(self.simulated), "agrees": words.astype(object)}

    def shown_rows(self, count: int) -> list[int]:
        """Those that disagree, then the untested, then those furthest from theory."""
        worst_first = np.lexsort((self.gap, self.evidence.untested, self.evidence.disagrees))[::-1]
        return sorted(worst_first[: MOST_ROWS // 2].tolist())
