"""Service laws in the product form (Chao, 1995).

At a symmetric queue where signals take ν customers for each busy server and unit of time, a customer is served with
probability B*(ν), where B* is the law's Laplace transform, and holds a server for (1 - B*(ν)) / ν on average. An
exponential server of one particular rate does the same, and stands in for the law in the traffic equations.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.model import Law

SETTLED = 1e-13
"""A relative change in the rates of signals that is only the rounding of the transforms."""
ACCEPTABLE = 1e-10
"""The accuracy of a transform that is found by quadrature."""
MOST_SUBSTITUTIONS = 40
LARGEST_DENSE = 40
"""With more unknowns, a Jacobian by differences costs more than Krylov steps do."""
SMALLEST_RATE = 1e-280
"""Where hardly anyone is served, the transform underflows, and links would vanish with it."""


@lru_cache(maxsize=256)
def moment_of(law: Law, order: int) -> float:
    """Remembered, since it may take an integral, and thousands of queues may share a law."""
    return law.moment(order)


def equivalent_rate(law: Law, signals: float) -> float:
    """The exponential service rate that stands in for `law`, with `signals` to each busy server."""
    if signals == 0:
        return 1 / moment_of(law, 1)
    return max(signals * law.laplace(signals) / law.one_minus_laplace(signals), SMALLEST_RATE)


def settle(signals_after: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> tuple[np.ndarray, float]:
    """Rates of signals that `signals_after` gives back unchanged, and the relative change that is left."""

    def change(logs: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(signals_after(np.exp(logs)), SMALLEST_RATE)) - logs

    logs = np.log(np.maximum(start, SMALLEST_RATE))
    for _ in range(MOST_SUBSTITUTIONS):
        step = change(logs)
        if np.abs(step).max() <= SETTLED:
            return np.exp(logs), float(np.abs(step).max())
        logs += step

    from scipy.optimize import root

    logs -= step / 2  # plain substitution may be swinging between two points
    if len(logs) <= LARGEST_DENSE:
        logs = root(change, logs, method="hybr", tol=SETTLED).x
    else:
        logs = root(change, logs, method="krylov", options={"fatol": 10 * SETTLED, "maxiter": 50}).x
    residual = float(np.abs(change(logs)).max())
    if not residual <= ACCEPTABLE:
        raise NoProductFormError(f"The product form's equations did not converge: the residual is {residual:.1e}.")
    return np.exp(logs), residual
