"""Whether a run has kept its promise: settled intervals, as narrow as was asked."""

from __future__ import annotations

import numpy as np

from gqsim.simulation.statistics.stays import Stays
from gqsim.simulation.statistics.summary import Summary


def imprecision(summary: Summary) -> np.ndarray:
    """For each queue, the precision that its least exact measure or quantile has reached."""
    if not summary.request.sojourn:
        return summary.imprecision
    return np.maximum(summary.imprecision, Stays(summary).imprecision())


def is_precise(summary: Summary, precision: float | None) -> np.ndarray:
    """For each queue. With no precision asked for, to have settled is enough."""
    if precision is None or not summary.settled.any():
        return summary.settled
    return summary.settled & (imprecision(summary) <= precision)
