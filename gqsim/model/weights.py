"""The neuron's view of a network: weights, which are rates times routing probabilities."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gqsim.errors import ModelError
from gqsim.model import rounding
from gqsim.model.links import Links
from gqsim.model.names import Names


def breaks_rate_constraint(sent: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """Whether each neuron's outgoing weights, which sum to `sent`, exceed its firing rate."""
    return ~(sent <= rate * (1 + rounding.BINARY_ROUNDING / 2))


def routing_of(w_plus: object, w_minus: object, rate: np.ndarray, names: Names) -> dict[str, Links]:
    """p_plus and p_minus."""
    weights = {"p_plus": Links.parse("w_plus", w_plus, names), "p_minus": Links.parse("w_minus", w_minus, names)}
    if any(links.single for links in weights.values()):
        weights = rounding.without_single_rounding(weights, rate)
    unit = np.where(rate > 0, rate, 1.0)
    routing = {key: replace(links.over(unit), row_unit=unit) for key, links in weights.items()}

    sent = rounding.row_totals(weights)
    broken = breaks_rate_constraint(sent, rate)
    if broken.any():
        broken &= (rate == 0) | ~rounding.within_rounding(routing, sent / unit, rounding.IS_ROUNDED)
    if broken.any():
        i = broken.argmax()
        others = f" The constraint is broken at {names.listing(broken)}." if broken.sum() > 1 else ""
        raise ModelError(
            f"Neuron {names[i]!r} breaks the rate constraint: its weights sum to {sent[i]:.13g}, above its "
            f"rate of {rate[i]:.13g}. Raise the rate to that sum, or lower the weights.{others}"
        )
    return routing
