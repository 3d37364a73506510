"""`Comparison`: the rows that were compared, and the verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gqsim.estimate import Estimate, PlusMinus
from gqsim.simulation import Run
from gqsim.solver import Solution
from gqsim.tables import MOST_ROWS, Columns, Table
from gqsim.validation.judge import RESOLUTION
from gqsim.verdict import FALSE_ALARMS, Evidence, Verdict

Expected = Solution | Run | Mapping[str, object]
ByMeasure = Mapping[str, np.ndarray]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Verdict, Table):
    """A row for each queue and each of `measures`, in that order, and the `outcome` of them all.

    That is "agrees", "disagrees" or "inconclusive". `agrees`, and the comparison itself, are true for the first alone.
    """

    run: Run
    expected: Expected
    measures: tuple[str, ...]
    theory: np.ndarray
    """The expected value of each row, wherever it came from."""
    simulated: Estimate
    evidence: Evidence
    given: np.ndarray
    """Whether each row had a value to be compared with. Tables leave out the others."""

    @classmethod
    def of(
        cls,
        run: Run,
        expected: Expected,
        values: ByMeasure,
        evidence: Mapping[str, Evidence],
        given: ByMeasure | None = None,
    ) -> Comparison:
        """From an entry for each queue, for each measure in `evidence`."""

        def by_queue(arrays: ByMeasure) -> np.ndarray:
            return np.transpose([arrays[measure] for measure in evidence]).ravel()

        theory = by_queue(values)
        is_given = np.ones(len(theory), bool) if given is None else by_queue(given)
        gap = by_queue({measure: each.gap for measure, each in evidence.items()})
        shortfall = by_queue({measure: each.shortfall for measure, each in evidence.items()})
        simulated = Estimate.stacked([run.estimate(measure) for measure in evidence]).transposed().reshape(-1)
        rows = Evidence(np.where(is_given, gap, 0.0), np.where(is_given, shortfall, 0.0))
        return cls(run, expected, tuple(evidence), theory, simulated, rows, is_given)

    @property
    def solution(self) -> Solution | None:
        """What was expected, if that is an exact solution."""
        return self.expected if isinstance(self.expected, Solution) else None

    @property
    def gap(self) -> np.ndarray:
        """Each row's distance from what is expected, as a share of what chance allows. Above 1, the row disagrees."""
        return self.evidence.gap

    @property
    def verdict(self) -> str:
        rows, rate = np.count_nonzero(self.given), f"(false alarms: at most {FALSE_ALARMS:.0%})"
        other, margin = "theory", "chance"
        if isinstance(self.expected, Run):
            other = "the other run"
        elif self.solution is None:
            other, margin = "the figures", "chance and rounding"
        if self.agrees:
            return f"Simulation agrees with {other}: all {rows:,} rows are within {margin} {rate}."
        if self.conclusive:
            return (
                f"Simulation DISAGREES with {other} in {self.evidence.disagrees.sum():,} of {rows:,} rows, "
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
        ours, theirs = self.run.notes, []
        if isinstance(self.expected, Run):
            theirs = [f"The other run: {note}" for note in self.expected.notes if note not in ours]
        elif self.solution is not None and self.run.stable:
            theirs = self.solution.notes
        return list(dict.fromkeys([*theirs, *ours, self.verdict]))

    def title(self) -> str:
        return self.run.title()

    def _keys(self) -> Columns:
        names = np.array(self.run.network.names, object)
        measures = np.tile(np.array(self.measures, object), len(names))
        return {"queue": names.repeat(len(self.measures))[self.given], "measure": measures[self.given]}

    def columns(self) -> Columns:
        evidence, given = self.evidence, self.given
        verdicts = {"gap": self.gap[given], "agrees": evidence.agrees[given], "outcome": evidence.outcomes[given]}
        simulated = self.simulated[given].named_columns("simulated")
        return {**self._keys(), "theory": self.theory[given], **simulated, **verdicts}

    def shown_columns(self) -> Columns:
        words = np.where(self.evidence.untested, "untested", np.where(self.evidence.agrees, "yes", "no"))
        expected: Columns = {"expected" if self.solution is None else "theory": self.theory[self.given]}
        if isinstance(self.expected, Run):
            other = Estimate.stacked([self.expected.estimate(measure) for measure in self.measures])
            expected = {"other run": PlusMinus(other.transposed())}
        simulated = PlusMinus(self.simulated[self.given])
        return {**self._keys(), **expected, "simulated": simulated, "agrees": words[self.given].astype(object)}

    def shown_rows(self, count: int) -> list[int]:
        """Those that disagree, then the untested, then those furthest from what is expected."""
        order = np.array([self.gap, self.evidence.untested, self.evidence.disagrees])[:, self.given]
        return sorted(np.lexsort(order)[::-1][: MOST_ROWS // 2].tolist())
