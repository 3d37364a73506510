"""Which networks have a product form."""

from __future__ import annotations

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.model import Backend, Compiled, choose


def unpopulated_part(model: Compiled) -> str | None:
    closed = model.transitions.closed()
    if not np.count_nonzero(closed):
        return None
    return (
        f"Customers can neither enter nor leave {model.names.listing(closed)}, so the steady state depends "
        "on how many are there. Add an arrival rate or a way out, or give a population and simulate it."
    )


def _general_law(model: Compiled) -> str | None:
    for key, laws in model.laws.items():
        reached = model.queues_using(f"{key}=law") & model.transitions.fed
        if reached.any():
            i = int(reached.argmax())
            return _because(model, i, f"its {key} times are {laws[i]!r}, not exponential")
    return None


def _mix_of_options(model: Compiled) -> str | None:
    if not model.options:
        return None
    hit, several = model.transitions.signalled, model.servers > 1
    reasons = {
        "its capacity is finite": model.capacity < np.inf,
        "its customers in service are immune to signals": model.protect_service & hit,
        'it has several servers and signals that always hit (signal_hit="per_server" has a product form)': (
            several & hit & (model.signal_hit == "always")
        ),
        "it has several servers and signals that remove batches": several & hit & (model.batch != 1),
        "it has several servers and resets": several & gets_resets(model),
    }
    for reason, applies in reasons.items():
        reached = applies & model.transitions.fed
        if reached.any():
            return _because(model, int(reached.argmax()), reason)
    return None


def _because(model: Compiled, queue: int, reason: str) -> str:
    return f"The product form does not cover queue {model.names[queue]!r}: {reason}."


PRODUCT_FORM = Backend(
    "The product form",
    features=frozenset(
        {"arrival", "negative_arrival", "service", "p_plus", "p_minus", "population"}
        | {"batch", "trigger_plus", "trigger_minus", "reset_arrival", "p_reset", "servers", "signal_hit=per_server"}
        | {"discipline=lcfs", "discipline=lcfs_preemptive", "discipline=ps", "discipline=random"}
        | {"victim=oldest", "victim=random", "victim=in_service"}
        # The conditions allow these only where they have no effect.
        | {"capacity", "protect_service", "arrival=law", "negative_arrival=law", "service=law"}
    ),
    conditions=(_general_law, _mix_of_options),
)


def has_product_form(model: Compiled) -> bool:
    """Whether the traffic equations give its steady state. They are not solved to find out."""
    return PRODUCT_FORM.accepts(model) and not unpopulated_part(model)


def require_product_form(model: Compiled) -> None:
    if reason := unpopulated_part(model):
        raise NoProductFormError(reason)
    choose((PRODUCT_FORM,), model, error=NoProductFormError)


def gets_resets(model: Compiled) -> np.ndarray:
    """Which queues a reset can come to."""
    reached = model.reset_arrival > 0
    if links := model.links.get("p_reset"):
        reached[links.target] = True
    return reached
