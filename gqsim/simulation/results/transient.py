"""`Transient`: loads and lengths over time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.estimate import Estimate, PlusMinus
from gqsim.model import Network
from gqsim.tables import Columns, Table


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

    def title(self) -> str:
        return (
            f"Transient, with 95% intervals: {self.replications:,} replications, {self.engine} engine, seed {self.seed}"
        )

    def _keys(self) -> Columns:
        names = np.array(self.network.names, object)
        return {"time": self.times.repeat(len(names)), "queue": np.tile(names, len(self.times))}

    def columns(self) -> Columns:
        return {**self._keys(), **self.load.named_columns("load"), **self.mean_length.named_columns("mean_length")}

    def shown_columns(self) -> Columns:
        return {**self._keys(), "load": PlusMinus(self.load), "mean_length": PlusMinus(self.mean_length)}

    @property
    def notes(self) -> list[str]:
        return list(self.network.compiled.remarks)
