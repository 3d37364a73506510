"""`Sweep`: the runs of many variants, side by side."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.estimate import Estimate, PlusMinus
from gqsim.measures import measure_named
from gqsim.simulation.results.class_tables import require_classes
from gqsim.simulation.results.measured import Measured
from gqsim.simulation.results.run import Run
from gqsim.simulation.results.sweep_windows import SweepWindows
from gqsim.simulation.statistics.paired import Paired
from gqsim.tables import ALL_CLASSES, Columns, Table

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
        return self._differences(measure, baseline, self.estimate(measure), self._paired_by_queue)

    @cached_property
    def _paired_by_queue(self) -> list[Paired]:
        return [paired.by_queue() for paired in self._paired]

    def _differences(self, measure: str, baseline: Hashable, every: Estimate, paired: list[Paired]) -> Estimate:
        """`every` has a row for each variant."""
        if baseline is not None and baseline not in self.labels:
            raise ModelError(f"No variant is labelled {baseline!r}. {suggest(baseline, map(str, self.labels))}")
        base, differences = 0 if baseline is None else self.labels.index(baseline), []
        for k, own in enumerate(paired):
            if k == base or self[k].network == self[base].network:
                differences.append(Estimate.exact(np.zeros(every.mean.shape[1])))
            else:
                differences.append(own.minus(paired[base], measure, every[k].minus(every[base])))
        return Estimate.stacked(differences)

    @cached_property
    def by_class(self) -> SweepByClass:
        """The same measures and differences, with the shape (variants, queues, classes)."""
        for run in self:
            require_classes(run.network)
        return SweepByClass(self)

    @cached_property
    def windows(self) -> SweepWindows:
        """Each measure through time, with the shape (variants, windows, queues). Needs `window=`."""
        return SweepWindows(self.labels, [run.windows for run in self])

    def title(self) -> str:
        intervals = "one path of each" if all(run.is_set_time for run in self) else "with 95% intervals"
        return (
            f"Sweep of {len(self):,} networks, {intervals}: {self.events:,} events, "
            f"horizon {max(run.horizon for run in self):.4g}, seed {self.seed}"
        )

    def _rows(self, *, printed: bool) -> Columns:
        """Every variant's rows, one after the other, for each measure that any of them shows."""
        measures = list(dict.fromkeys(measure for run in self for measure in run.shown_measures()))
        has_classes = any(run.network.classes for run in self)
        parts = [run.rows(measures, printed=printed) for run in self]
        variants = [label for label, part in zip(self.labels, parts, strict=True) for _ in part["queue"]]
        columns: dict[str, object] = {"variant": variants, "queue": np.concatenate([part["queue"] for part in parts])}
        if has_classes:
            columns["class"] = np.concatenate([part.get("class", [ALL_CLASSES] * len(part["queue"])) for part in parts])
        for measure in measures:
            joined = Estimate.joined([part[measure] for part in parts])
            columns |= {measure: PlusMinus(joined)} if printed else joined.named_columns(measure)
        for flag in () if printed else ("growing", "settled"):
            columns[flag] = np.concatenate([part[flag] for part in parts])
        return columns

    def columns(self) -> Columns:
        return self._rows(printed=False)

    def shown_columns(self) -> Columns:
        return self._rows(printed=True)

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Variant {label!r}: {note}" for label, run in zip(self.labels, self, strict=True) for note in run.notes
        ]
        if len(notes) <= MOST_NOTES:
            return notes
        return [*notes[: MOST_NOTES - 1], f"And {len(notes) - MOST_NOTES + 1:,} more: see each run's notes."]


class SweepByClass(Measured, Table):
    """`sweep.by_class`: each measure with the shape (variants, queues, classes)."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep

    def estimate(self, measure: str) -> Estimate:
        if len({(len(run.network), run.network.classes) for run in self._sweep}) > 1:
            raise ModelError("The networks differ in their queues or their classes. Read each run, or use to_frame().")
        return Estimate.stacked([run.by_class.estimate(measure) for run in self._sweep])

    def difference(self, measure: str = "mean_length", baseline: Hashable = None) -> Estimate:
        """As `Sweep.difference`."""
        every, sweep = self.estimate(measure), self._sweep
        found = sweep._differences(measure, baseline, every.reshape(len(sweep), -1), sweep._paired)
        return found.reshape(*every.mean.shape)

    def title(self) -> str:
        return self._sweep.title()

    def columns(self) -> Columns:
        return self._sweep.columns()

    def shown_columns(self) -> Columns:
        return self._sweep.shown_columns()

    @property
    def notes(self) -> list[str]:
        return self._sweep.notes
