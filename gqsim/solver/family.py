"""Which networks beyond the basic one have a product form, and what their equations need to know."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.model.batches import BatchTable, batch_table
from gqsim.model.compiled import Compiled
from gqsim.model.links import Links
from gqsim.model.network import Network


def has_product_form(model: Compiled) -> bool:
    try:
        require_product_form(model)
    except NoProductFormError:
        return False
    return True


def require_product_form(net: Compiled) -> None:
    transitions = net.transitions
    if (closed := transitions.closed()).any():
        raise NoProductFormError(
            f"Customers can neither enter nor leave {net.names.listing(closed)}, so the steady state depends "
            "on how many are there. Add an arrival rate or a way out, or use simulate(net, initial=...)."
        )
    for key, laws in net.laws.items():
        for i, law in laws.items():
            if transitions.fed[i]:
                raise _refusal(net, i, f"its {key} times are {law!r}, not exponential")
    if not net.options:
        return
    hit, several = transitions.signalled, net.servers > 1
    reasons = {
        "its capacity is finite": net.capacity < np.inf,
        "its customers in service are immune to signals": net.protect_service & hit,
        'it has several servers and signals that always hit (signal_hit="per_server" has a product form)': (
            several & hit & (net.signal_hit == "always")
        ),
        "it has several servers and signals that remove batches": several & hit & (net.batch != 1),
        "it has several servers and resets": several & gets_resets(net),
    }
    for reason, applies in reasons.items():
        for i in np.flatnonzero(applies & transitions.fed).tolist():
            raise _refusal(net, i, reason)


def _refusal(net: Compiled, i: int, reason: str) -> NoProductFormError:
    return NoProductFormError(
        f"There is no product form to solve, because of queue {net.names[i]!r}: {reason}. Use simulate instead."
    )


def gets_resets(net: Network | Compiled) -> np.ndarray:
    net = net.compiled if isinstance(net, Network) else net
    reached = net.reset_arrival > 0
    if links := net.links.get("p_reset"):
        reached[links.target] = True
    return reached


@dataclass
class Family:
    """What signals and servers do at each queue, where that is more than removing one customer from one server."""

    servers: np.ndarray
    moved: np.ndarray
    """The chance that a signal triggers rather than destroys."""
    batches: BatchTable
    triggers: list[tuple[int, Links]]
    """By what reaches the target."""

    @classmethod
    def of(cls, net: Network) -> Family | None:
        if net.compiled.p_kill is None and not {"servers", "batch"} & net.compiled.options.keys():
            return None
        keys = enumerate(("trigger_plus", "trigger_minus"))
        moved = np.zeros(len(net)) if net.compiled.p_kill is None else 1 - net.compiled.p_kill
        triggers = [(kind, net.compiled.links[key]) for kind, key in keys if key in net.compiled.links]
        return cls(np.array(net.servers), moved, batch_table(net.batch), triggers)
