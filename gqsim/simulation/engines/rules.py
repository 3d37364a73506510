"""A network's options, as the plain data that the kernels take."""

from __future__ import annotations

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError, NoProductFormError
from gqsim.model import Network, batch_table
from gqsim.simulation.engines.durations import end_of_first_trace
from gqsim.solver import gets_resets, solve_traffic


def last_traced_arrival(net: Network) -> float:
    """When the first trace of arrivals, of either sign, runs out; infinite if none does."""
    return end_of_first_trace(net.compiled)


def rules_of(net: Network) -> _engine.Rules:
    model = net.compiled

    def codes(key: str, choices: tuple[object, ...]) -> np.ndarray:
        """The position of each queue's option among `choices`, whose first is the default."""
        found = np.zeros(len(model), np.uint8)
        if key in model.options:
            for code, choice in enumerate(choices):
                found[model.options[key] == choice] = code
        return found

    per_server = codes("signal_hit", ("always", "per_server"))
    per_server[model.servers == 1] = False  # a lone server is busy whenever there is anyone to take
    return _engine.Rules(
        servers=model.servers,
        capacity=model.capacity,
        refill=refill_ratios(net),
        per_server=per_server,
        protected=codes("protect_service", (False, True)),
        discipline=codes("discipline", _engine.DISCIPLINES),
        victim=codes("victim", _engine.VICTIMS),
        batches=batch_table(model.batch),
    )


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
