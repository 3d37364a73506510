"""`Measured`: a result that has each measure as an attribute."""

from __future__ import annotations

from collections.abc import Callable

from gqsim.errors import ModelError
from gqsim.estimate import Estimate, PlusMinus
from gqsim.measures import MEASURES, measure_named
from gqsim.simulation.statistics import little
from gqsim.simulation.statistics.summary import Summary
from gqsim.tables import Columns


class Measured:
    """A result that has each of `MEASURES` as an attribute."""

    def estimate(self, measure: str) -> Estimate:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Estimate:
        if name not in MEASURES:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
        return self.estimate(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *MEASURES]


def estimate_in(summary: Summary, measure: str, sojourns: Callable[[], object]) -> Estimate:
    """Any measure by name. `sojourns` gives the table that has those by fate."""
    declared = measure_named(measure)
    if declared.needs_sojourn:
        require_sojourns(summary)
        if declared.total is None:
            return getattr(sojourns(), measure)
    return summary.reported(little.estimate_of(summary, measure))


def require_sojourns(summary: Summary) -> None:
    if not summary.request.sojourn:
        raise ModelError("This run did not follow its customers. Run it again with sojourn=True.")


def as_columns(rows: Columns) -> Columns:
    """For a data frame: each estimate becomes four columns."""
    columns: dict[str, object] = {}
    for name, column in rows.items():
        columns |= column.named_columns(name) if isinstance(column, Estimate) else {name: column}
    return columns


def as_printed(rows: Columns) -> Columns:
    """Each estimate with its ±. What the flags say is in the notes."""
    shown = {name: column for name, column in rows.items() if name not in ("growing", "settled")}
    return {name: PlusMinus(column) if isinstance(column, Estimate) else column for name, column in shown.items()}
