"""`Sweep`: the runs of many variants, side by side."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import overload

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.estimate import PARTS, Estimate, PlusMinus
from gqsim.measures import measure_named
from gqsim.simulation.results.measured import Measured
from gqsim.simulation.results.run import Run
from gqsim.simulation.statistics.paired import Paired
from gqsim.tables import Columns, Table

MOST_NOTES = 5


class Sweep(Measured, Table, Sequence[Run]):
    """A `Run` for each network, in order. `labels` are the dict's keys, or 0, 1, 2, ...

    If all have as many queues, each measure of a run, such as `load`, is here an estimate of shape (variants, queues).
    """

    def __init__(self, labels: list[Hashable], runs: list[Run], paired: list[Paired]) -> None:
        self.labels, self.seed, self.events = labels, runs[0].seed, sum(run.events for run in runs)
        self._runs, self._paired = runs, paired

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, position: int) -> Run: ...
    @overload
    def __getitem__(self, position: slice) -> list[Run]: ...
    def __getitem__(self, position: int | slice) -> Run | list[Run]:
        return self._runs[position]

    def estimate(self, measure: str) -> Estimate:
        """Any per-queue estimate of a `Run`, such as "loss_rate" or "sojourn_served": (variants, queues)."""
        measure_named(measure)
        if len({len(run.network) for run in self}) > 1:
            raise ModelError("The networks have different numbers of queues. Read each run, or use to_frame().")
        return Estimate.stacked([run.estimate(measure) for run in self])

    def difference(self, measure: str = "mean_length", baseline: Hashable = None) -> Estimate:
        """Each variant's measure less that of the one labelled `baseline`, by default the first: (variants, queues).

        The runs are compared over the same stretches of time, so the noise that they share cancels. For the
        measures by fate, and wherever the runs differ only rarely, the two runs' errors add.
        """
        if baseline is not None and baseline not in self.labels:
            raise ModelError(f"No variant is labelled {baseline!r}. {suggest(baseline, map(str, self.labels))}")
        every, base = self.estimate(measure), 0 if baseline is None else self.labels.index(baseline)
        differences = []
        for k, paired in enumerate(self._paired):
            if k == base or self[k].network == self[base].network:
                differences.append(Estimate.exact(np.zeros(len(self[k].network))))
            else:
                differences.append(paired.minus(self._paired[base], measure, every[k].minus(every[base])))
        return Estimate.stacked(differences)

    def title(self) -> str:
        return (
            f"Sweep of {len(self):,} networks, with 95% intervals: {self.events:,} events, "
            f"horizon {self[0].horizon:.4g}, seed {self.seed}"
        )

    def _keys(self) -> Columns:
        variants = [label for label, run in zip(self.labels, self, strict=True) for _ in range(len(run.network))]
        return {"variant": variants, "queue": np.concatenate([run.network.names for run in self])}

    def _estimates(self) -> dict[str, Estimate]:
        """Each measure that any variant shows, for every variant's queues in a row."""
        found = {}
        for measure in dict.fromkeys(measure for run in self for measure in run.shown_measures()):
            estimates = [run.estimate(measure) for run in self]
            found[measure] = Estimate(*(np.concatenate([getattr(each, part) for each in estimates]) for part in PARTS))
        return found

    def columns(self) -> Columns:
        columns = dict(self._keys())
        for measure, estimate in self._estimates().items():
            columns |= estimate.named_columns(measure)
        flags = {flag: np.concatenate([getattr(run, flag) for run in self]) for flag in ("growing", "settled")}
        return columns | flags

    def shown_columns(self) -> Columns:
        return {**self._keys(), **{measure: PlusMinus(estimate) for measure, estimate in self._estimates().items()}}

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Variant {label!r}: {note}" for label, run in zip(self.labels, self, strict=True) for note in run.notes
        ]
        if len(notes) <= MOST_NOTES:
            return notes
        return [*notes[: MOST_NOTES - 1], f"And {len(notes) - MOST_NOTES + 1:,} more: see each run's notes."]
