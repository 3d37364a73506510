"""The law by which a reset refills a queue."""

from __future__ import annotations

import numpy as np

from gqsim.errors import ModelError, NoProductFormError
from gqsim.model import Network
from gqsim.solver.product_form import gets_resets
from gqsim.solver.traffic import solve_traffic


def refill_ratios(net: Network) -> np.ndarray:
    """A reset refills a queue by its own steady-state law, which only the solver can give."""
    names, reset = net.compiled.names, gets_resets(net.compiled)
    if not reset.any():
        return np.zeros(len(net))
    try:
        solution = solve_traffic(net)
    except NoProductFormError as error:
        raise ModelError(
            f"A reset refills {names.listing(reset)} by the product form. {error} Remove that, or the resets."
        ) from None
    endless = reset & solution.saturated
    if endless.any():
        raise names.error(
            endless.argmax(), "it is saturated, so a reset would refill it without end. Lower its arrivals or resets."
        )
    return solution.load * reset
