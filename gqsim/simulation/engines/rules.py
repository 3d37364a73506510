"""A network's options and laws, as the plain data that the kernels take."""

from __future__ import annotations

from typing import Any

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError, NoProductFormError
from gqsim.model.batches import batch_table
from gqsim.model.network import Network
from gqsim.model.options import DISCIPLINES, SIGNAL_HITS, VICTIMS
from gqsim.simulation.engines.durations import end_of_first_trace
from gqsim.solver import gets_resets, solve


def last_traced_arrival(net: Network) -> float:
    """When the first trace of arrivals, of either sign, runs out; infinite if none does."""
    return end_of_first_trace(net.compiled)


def rules_of(net: Network) -> _engine.Rules:
    def codes(key: str, choices: tuple[Any, ...]) -> np.ndarray:
        found = np.zeros(len(net), np.uint8)
        for code, choice in enumerate(choices if key in net.compiled.options else ()):
            found[net.compiled.options[key] == choice] = code
        return found

    per_server = codes("signal_hit", SIGNAL_HITS) * (net.servers > 1)
    flags = (
        per_server,
        codes("protect_service", (False, True)),
        codes("discipline", DISCIPLINES),
        codes("victim", VICTIMS),
    )
    return _engine.Rules(net.servers, net.capacity, refill_ratios(net), *flags, batch_table(net.batch))


def refill_ratios(net: Network) -> np.ndarray:
    """A reset refills a queue by its own steady-state law, which only the solver can give."""
    reset = gets_resets(net.compiled)
    if not reset.any():
        return np.zeros(len(net))
    try:
        solution = solve(net)
    except NoProductFormError as error:
        reason = str(error).removesuffix(" Use simulate instead.")
        raise ModelError(
            f"A reset refills {net.compiled.names.listing(reset)} by the product form. "
            f"{reason} Remove that, or the resets."
        ) from None
    for i in np.flatnonzero(reset & solution.saturated):
        raise net.compiled.names.error(
            i, "it is saturated, so a reset would refill it without end. Lower its arrivals or resets."
        )
    return solution.load * reset
