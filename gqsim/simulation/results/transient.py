"""`Transient`: loads and lengths over time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.estimate import Estimate
from gqsim.model import Network
from gqsim.simulation.results.class_tables import require_classes
from gqsim.simulation.results.measured import as_columns, as_printed
from gqsim.tables import Columns, Table, class_rows


@dataclass(frozen=True, repr=False, eq=False)
class Transient(Table):
    """`load` and `mean_length` have shape (times, queues), with a 95% interval at each point."""

    network: Network
    times: np.ndarray
    load: Estimate
    mean_length: Estimate
    replications: int
    seed: int
    engine: str
    _by_class: Transient | None = None

    @property
    def by_class(self) -> Transient:
        """The same with the shape (times, queues, classes)."""
        require_classes(self.network)
        return self._by_class or self

    def title(self) -> str:
        return (
            f"Transient, with 95% intervals: {self.replications:,} replications, {self.engine} engine, seed {self.seed}"
        )

    def _rows(self, *, printed: bool) -> Columns:
        net, estimates = self.network, {"load": self.load, "mean_length": self.mean_length}
        labels = {"queue": np.array(net.names, object)}
        if net.classes:
            has_totals = printed and self._by_class is not None
            comes = self.by_class.mean_length.high.max(0) > 0 if printed else None
            labels, places = class_rows(net.names, net.classes, comes, totals=has_totals)
            for name, totals in estimates.items():
                cells = getattr(self.by_class, name).reshape(len(self.times), -1).transposed()
                parts = [totals.transposed(), cells] if has_totals else [cells]
                by_place = Estimate.joined(parts).reshape(-1, len(self.times)).transposed()
                estimates[name] = by_place[:, places if has_totals else places - len(net)]
        keys = {name: np.tile(column, len(self.times)) for name, column in labels.items()}
        return {"time": self.times.repeat(len(labels["queue"])), **keys, **estimates}

    def columns(self) -> Columns:
        return as_columns(self._rows(printed=False))

    def shown_columns(self) -> Columns:
        return as_printed(self._rows(printed=True))

    @property
    def notes(self) -> list[str]:
        return list(self.network.compiled.remarks)
