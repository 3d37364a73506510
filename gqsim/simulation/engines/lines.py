"""The lean kernel of cysrc/kernels/lines.pxd, where it can follow the customers in place of the general one."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gqsim import _engine
from gqsim.model import Compiled, has_operations, kernel_operations
from gqsim.simulation.engines.kernels import LINES
from gqsim.simulation.engines.line_conditions import station_kinds
from gqsim.simulation.request import Request

MOST_WINDOWS_A_PATIENCE = 32
"""The end of each window looks through the lines for any who have given up. So nobody may stand there for many more."""


def can_line_up(request: Request, outputs: list[str]) -> bool:
    model = request.model
    if request.bins or request.pattern or not LINES.accepts(model, outputs):
        return False
    if request.window and "patience" in model.features:
        is_searched = (np.bincount(model.queue_of, model.can_abandon) > 0)[model.queue_of] & np.isinf(model.capacity)
        is_searched[: model.queues.size] &= not model.classes  # the customers are in the cells
        stays_long = model.transitions.reached_from(request.initial > 0) & (
            model.patience * request.window * MOST_WINDOWS_A_PATIENCE < 1
        )
        if (is_searched & stays_long).any():
            return False
    return not request.queues_at_risk.any()


def line_kernel(
    model: Compiled, laws: Mapping[str, np.ndarray], arguments: tuple[object, ...], most_present: int
) -> _engine.LineKernel:
    """The arguments are those of `customer_kernel`."""
    operations = kernel_operations(model, laws) if has_operations(model) else None
    return _engine.LineKernel(station_kinds(model), operations, model.ranks, *arguments, laws["service"], most_present)
