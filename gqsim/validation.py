"""Theory against simulation, with one verdict for all rows together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate, PlusMinus, t_quantile
from gqsim.model.network import Network
from gqsim.simulation import Run, simulate
from gqsim.simulation.request import MEASURES
from gqsim.solver import Solution, solve
from gqsim.solver.fluctuations import standard_errors, start_up_times, visits_ahead
from gqsim.tables import MOST_ROWS, Columns, Table

FALSE_ALARMS = 0.01
"""The most often that a correct simulation is said to disagree, however many rows there are."""


def validate(net: Network, horizon: float | None = None, **options: Any) -> Comparison:
    """Solve a network, simulate it with `simulate`'s options, and compare the two.

    Examples
    --------
    >>> print(validate(Network(arrival=1, negative_arrival=1, service=3), seed=1).verdict)
    Simulation agrees with theory: all 4 rows are within chance (false alarms: at most 1%).
    """
    solution = solve(net)
    return compare(simulate(net, horizon, **options), solution)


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
    theory = np.array([getattr(solution, measure) for measure in MEASURES])
    simulated = run._summary.measures
    mean, stderr, expected = simulated.mean.copy(), simulated.stderr.copy(), theory.copy()
    chance, chance_of_growth = standard_errors(solution, run._summary.observed)

    # Where either side has no finite length, the row is judged by how fast the queue grows.
    unbounded = solution.saturated | ~np.isfinite(mean[1])
    mean[1, unbounded], stderr[1, unbounded] = run.growth_rate.mean[unbounded], run.growth_rate.stderr[unbounded]
    expected[1, unbounded] = solution.growth_rate[unbounded]
    chance[1, unbounded] = chance_of_growth[unbounded] * np.sqrt(2)  # measured over half the run

    # The replications all start alike, so a saturated queue's early idling does not average out.
    chance[:, solution.saturated] *= np.sqrt(run.replications)

    dof, gap = run._summary.averages.dof, np.abs(mean - expected)
    tolerance, excused = tolerances(stderr, dof, chance, expected), False
    if (gap > tolerance).any():
        # Before a row counts against theory, allow for what a short run cannot show in its own spread:
        # rare, long bursts of visits, and what is left of the start.
        start_up = start_up_times(solution, run.initial_state)
        thin = (stderr >= 0.1 * np.abs(mean)) | (run.horizon < 200 * start_up) | ~run.settled
        bursts = np.where(thin, np.sqrt(2 * visits_ahead(solution) - 1), 1)
        bias = expected * start_up / run.horizon * np.exp(-run.warmup / np.maximum(2 * start_up, 1e-300))
        bias[1] *= 1 + np.where(unbounded, 0, expected[1])
        allowed = np.where(
            run.horizon < 5 * start_up, np.inf, tolerances(stderr, dof, chance * bursts, expected) + bias
        )
        excused = bool(((gap > tolerance) & (gap <= allowed)).any())
        tolerance = allowed

    by_queue = Estimate(*(part.T.ravel() for part in (simulated.mean, simulated.stderr, simulated.low, simulated.high)))
    return Comparison(run, solution, theory.T.ravel(), by_queue, gaps(gap, tolerance).T.ravel(), excused)


def tolerances(stderr: np.ndarray, dof: int, chance: np.ndarray, expected: np.ndarray, rows: int = 0) -> np.ndarray:
    """How far each of `rows` estimates (by default, these) may lie from theory before that is a disagreement.

    The false alarms are shared out over the rows (Bonferroni), with half kept in reserve for skew. An estimate
    that is too low tends to have too low a standard error, so the one that theory expects, `chance`, is a floor.
    """
    tail = FALSE_ALARMS / 4 / (rows or stderr.size)
    return np.maximum(t_quantile(dof, tail) * stderr, t_quantile(np.inf, tail) * chance) + 1e-9 * expected


def gaps(gap: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """Gaps as shares of their tolerances."""
    return np.divide(gap, tolerance, out=np.where(gap > 0, np.inf, 0.0), where=tolerance > 0)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Table):
    """A row for each queue and measure, in that order, and the verdict `agrees`."""

    run: Run
    solution: Solution
    theory: np.ndarray
    simulated: Estimate
    gap: np.ndarray
    """The distance between the two, as a share of what chance allows. Above 1, the row disagrees."""
    _excused: bool

    @property
    def agrees(self) -> bool:
        """Whether no row is further from theory than chance and the run's length explain."""
        return bool((self.gap <= 1).all())

    @property
    def conclusive(self) -> bool:
        """False if the two agree only for want of evidence: the run was too short to test every row."""
        return not self.agrees or (bool(self.run.settled.all()) and not self._excused)

    def __bool__(self) -> bool:
        return self.agrees

    @property
    def verdict(self) -> str:
        rate = f"(false alarms: at most {FALSE_ALARMS:.0%})"
        if not self.conclusive:
            return "Inconclusive: no row disagrees, but the run is too short to test them all. Give a longer horizon."
        if self.agrees:
            return f"Simulation agrees with theory: all {len(self.gap):,} rows are within chance {rate}."
        queue, measure = divmod(int(self.gap.argmax()), len(MEASURES))
        return (
            f"Simulation DISAGREES with theory in {np.sum(~(self.gap <= 1)):,} of {len(self.gap):,} rows, most of "
            f"all in the {MEASURES[measure]} of queue {self.run.network.compiled.names[queue]!r} {rate}."
        )

    @property
    def notes(self) -> list[str]:
        return [*(self.solution.notes if self.run.stable else []), *self.run.notes, self.verdict]

    def title(self) -> str:
        return self.run.title()

    def _keys(self) -> Columns:
        names = np.array(self.run.network.names, object)
        measures = np.tile(np.array(MEASURES, object), len(names))
        return {"queue": names.repeat(len(MEASURES)), "measure": measures, "theory": self.theory}

    def columns(self) -> Columns:
        return {**self._keys(), **self.simulated.named_columns("simulated"), "gap": self.gap, "agrees": self.gap <= 1}

    def shown_columns(self) -> Columns:
        return {**self._keys(), "simulated": PlusMinus(self.simulated), "agrees": self.gap <= 1}

    def shown_rows(self, count: int) -> list[int]:
        """Those furthest from theory."""
        return sorted(np.argsort(-self.gap)[: MOST_ROWS // 2].tolist())
