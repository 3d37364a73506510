"""`Sweep`: the runs of many variants, side by side."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from gqsim.estimate import Estimate, PlusMinus
from gqsim.measures import measure_named
from gqsim.simulation.results.measured import Measured, as_columns, as_printed
from gqsim.simulation.results.run import Run
from gqsim.simulation.results.sweep_stays import SweepSojourns, SweepWaits
from gqsim.simulation.results.sweep_windows import SweepWindows
from gqsim.simulation.results.variants import Variants
from gqsim.simulation.statistics.paired import Paired
from gqsim.tables import ALL_CLASSES, Columns, Table

MOST_NOTES = 5

OF_STAYS = ("no_wait", "wait_p", "served_p")
"""How the columns begin that a data frame takes from the tables of waits and of sojourns."""


class SweepFigures(Measured, Table):
    """A sweep's figures by class, or less those of one variant, as in `sweep.by_class` and `Sweep.against`.

    Attributes
    ----------
    load, mean_length, throughput, mean_wait, ... : Estimate
        Each measure of a `Run`, with a first axis for the variants.
    waits, sojourns, end_to_end
        They have the figures of a run's `Waits` and `Sojourns`, with a first axis for the variants. They need
        `sojourn=True`.
    by_class : SweepFigures
        With classes, the same with a last axis for the classes.

    Examples
    --------
    >>> import gqsim as gq
    >>> found = gq.sweep({rate: gq.Network(arrival=1, service=rate) for rate in (2, 5)}, 1e6)
    >>> found.against(2).load.mean.round(2).ravel()
    array([ 0. , -0.3])
    """

    def __init__(self, variants: Variants) -> None:
        self._variants = variants

    def estimate(self, measure: str) -> Estimate:
        """Give any measure by its name.

        Parameters
        ----------
        measure : str
            The name of a measure of a `Run`, such as "loss_rate" or "sojourn_served".

        Returns
        -------
        Estimate
            It has a first axis for the variants.
        """
        variants, declared = self._variants, measure_named(measure)
        if declared.needs_sojourn and declared.total is None:
            return getattr(self.sojourns, measure)
        runs, paired = variants.runs, variants.paired
        if variants.is_by_class:
            return variants.gather(lambda k: runs[k].by_class.estimate(measure), lambda k: paired[k].terms(measure))
        return variants.gather(lambda k: runs[k].estimate(measure), lambda k: paired[k].by_queue.terms(measure))

    def against(self, baseline: Hashable = None) -> SweepFigures:
        """Give each variant's figures less those of one variant.

        The runs are compared over the same stretches of time, so the noise that they share cancels. Where a queue has
        not settled, or the runs differ only now and then, their errors add instead.

        Parameters
        ----------
        baseline : label, optional
            The label of the variant to subtract. The default is the first.

        Returns
        -------
        SweepFigures
            It has the sweep's measures, `waits`, `sojourns`, `end_to_end` and `by_class`, and prints as a table.

        Examples
        --------
        >>> import gqsim as gq
        >>> found = gq.sweep({rate: gq.Network(arrival=1, service=rate) for rate in (2, 5)}, 1e6, sojourn=True)
        >>> found.against(2).sojourns.quantile(0.5).mean.round(1).ravel()
        array([ 0. , -0.5])
        """
        return SweepFigures(self._variants.against(baseline))

    def difference(self, measure: str = "mean_length", baseline: Hashable = None) -> Estimate:
        """Give one measure of each variant, less that of one variant, as `against` does for all.

        Parameters
        ----------
        measure : str, default "mean_length"
            The name of the measure.
        baseline : label, optional
            The label of the variant to subtract. The default is the first.

        Returns
        -------
        Estimate
            The differences, with a first axis for the variants.
        """
        return self.against(baseline).estimate(measure)

    @cached_property
    def by_class(self) -> SweepFigures:
        """The same with a last axis for the classes."""
        return SweepFigures(self._variants.by_class())

    @cached_property
    def waits(self) -> SweepWaits:
        """The quantiles of the wait at each queue, and the share within a time. Needs `sojourn=True`."""
        return SweepWaits(self._variants)

    @cached_property
    def sojourns(self) -> SweepSojourns:
        """Fates and sojourn times at each queue, with quantiles. Needs `sojourn=True`."""
        return SweepSojourns(self._variants)

    @cached_property
    def end_to_end(self) -> SweepSojourns:
        """The same from entering the network to leaving it."""
        return SweepSojourns(self._variants, whole_network=True)

    def _shown_measures(self) -> list[str]:
        """Each that any variant shows."""
        return list(dict.fromkeys(measure for run in self._variants.runs for measure in run.shown_measures()))

    def title(self) -> str:
        return self._variants.titled("Measures")

    def _gathered_rows(self) -> Columns:
        finest = SweepFigures(self._variants.finest())
        return finest._variants.rows({measure: finest.estimate(measure) for measure in self._shown_measures()})

    def columns(self) -> Columns:
        columns = dict(as_columns(self._gathered_rows()))
        if self._variants.runs[0].has_sojourns:
            columns |= _of_stays(self.waits, self.sojourns)
        return columns

    def shown_columns(self) -> Columns:
        return as_printed(self._gathered_rows())

    @property
    def notes(self) -> list[str]:
        labelled = zip(self._variants.labels, self._variants.runs, strict=True)
        notes = [f"Variant {label!r}: {note}" for label, run in labelled for note in run.notes]
        if len(notes) <= MOST_NOTES:
            return notes
        return [*notes[: MOST_NOTES - 1], f"And {len(notes) - MOST_NOTES + 1:,} more: see each run's notes."]


class Sweep(SweepFigures, Sequence[Run]):
    """The runs of many variants side by side, which is what `gqsim.sweep` returns.

    It is a sequence, with a `Run` for each network in their order. If all the networks have as many queues, each figure
    of a run is also here, with a first axis for the variants.

    Attributes
    ----------
    labels : list
        The keys of the dict that was swept, or else 0, 1, 2 and so on.
    load, mean_length, throughput, mean_wait, ... : Estimate
        Each measure of a `Run`, with the shape (variants, queues).
    waits, sojourns, end_to_end
        They have the figures of a run's `Waits` and `Sojourns`, such as `waits.quantile(0.9)`, with a first axis for
        the variants. They need `sojourn=True`.
    windows
        It has the figures of a run's `Windows`, with the shape (variants, windows, queues). It needs `window=`.
    by_class : SweepFigures
        With classes, the same with a last axis for the classes.
    seed, events : int
        The seed that repeats the sweep, and the events of all its runs.
    notes : list of str
        What is amiss with any of the runs.

    Examples
    --------
    >>> import gqsim as gq
    >>> found = gq.sweep({"slow": gq.Network(arrival=1, service=2), "fast": gq.Network(arrival=1, service=5)}, 1e6)
    >>> found.labels, found.load.mean.shape, found[1].load.mean.round(2)
    (['slow', 'fast'], (2, 1), array([0.2]))
    """

    def __init__(self, labels: list[Hashable], runs: list[Run], paired: list[Paired]) -> None:
        super().__init__(Variants(labels, runs, paired))
        self.labels, self.seed, self.events = labels, runs[0].seed, sum(run.events for run in runs)
        self._runs = runs

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, position: int) -> Run: ...
    @overload
    def __getitem__(self, position: slice) -> list[Run]: ...
    def __getitem__(self, position: int | slice) -> Run | list[Run]:
        try:
            return self._runs[position]
        except TypeError:
            raise TypeError(
                f"A sweep's runs go by position, and {position!r} is not one. "
                f"To go by label, write sweep[sweep.labels.index({position!r})]."
            ) from None

    @cached_property
    def windows(self) -> SweepWindows:
        """Each measure through time, with the shape (variants, windows, queues). Needs `window=`."""
        return SweepWindows(self.labels, [run.windows for run in self])

    def title(self) -> str:
        times = f"{self[0].replications:,} x " * (self[0].replications > 1)
        return (
            f"{self._variants.titled(f'Sweep of {len(self):,} networks')}: {self.events:,} events, "
            f"{times}horizon {max(run.horizon for run in self):.4g}, seed {self.seed}"
        )

    def _rows(self, *, printed: bool) -> Columns:
        """Every variant's rows, one after the other, for each measure that any of them shows."""
        measures = self._shown_measures()
        has_classes = any(run.network.classes for run in self)
        parts = [run.rows(measures, printed=printed) for run in self]
        variants = [label for label, part in zip(self.labels, parts, strict=True) for _ in part["queue"]]
        columns: dict[str, object] = {"variant": variants, "queue": np.concatenate([part["queue"] for part in parts])}
        if has_classes:
            columns["class"] = np.concatenate([part.get("class", [ALL_CLASSES] * len(part["queue"])) for part in parts])
        for measure in measures:
            joined = Estimate.joined([part[measure] for part in parts])
            columns |= {measure: PlusMinus(joined)} if printed else joined.named_columns(measure)
        if self[0].has_sojourns and not printed:
            stays = [_of_stays(run.waits, run.sojourns) for run in self]
            columns |= {name: np.concatenate([each[name] for each in stays]) for name in stays[0]}
        for flag in () if printed else ("growing", "settled"):
            columns[flag] = np.concatenate([part[flag] for part in parts])
        return columns

    def columns(self) -> Columns:
        return self._rows(printed=False)

    def shown_columns(self) -> Columns:
        return self._rows(printed=True)


def _of_stays(*tables: Table) -> dict[str, np.ndarray]:
    return {name: column for table in tables for name, column in table.columns().items() if name.startswith(OF_STAYS)}
