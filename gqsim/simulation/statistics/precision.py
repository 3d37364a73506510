"""Whether a run has kept its promise: settled intervals, as narrow as was asked."""

from __future__ import annotations

import numpy as np

from gqsim.simulation.statistics.stays import Stays
from gqsim.simulation.statistics.summary import Summary
from gqsim.simulation.statistics.windows import WindowEstimates


def imprecision(summary: Summary) -> np.ndarray:
    """For each queue, the precision that its least exact measure, quantile or window has reached."""
    found = summary.imprecision
    if summary.request.sojourn:
        found = np.maximum(found, Stays(summary).imprecision())
    if summary.windows is not None:
        found = np.maximum(found, WindowEstimates(summary).imprecision())
    return found


def is_precise(summary: Summary, precision: float | None) -> np.ndarray:
    """For each queue. With no precision asked for, to have settled is enough."""
    if precision is None or not summary.settled.any():
        return summary.settled
    return summary.settled & (imprecision(summary) <= precision)
