"""The mixes of keywords that have no meaning, each refused by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from gqsim.errors import ModelError, quote, suggest
from gqsim.model import timings
from gqsim.model.options import PRIORITIES
from gqsim.model.places import Places
from gqsim.model.transitions import ABANDON, OVERFLOW, SERVICE, SIGNAL

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled


def _check_victims(model: Compiled) -> None:
    if "victim" not in model.options or "protect_service" not in model.options:
        return
    clash = (model.victim == "in_service") & model.protect_service
    if clash.any():
        raise model.names.error(
            clash.argmax(), 'victim is "in_service", but protect_service makes those immune. Change one of the two.'
        )


def check_start(model: Compiled, key: str, lengths: np.ndarray) -> None:
    """Refuse lengths by place, given as the argument `key`, that do not fit or that could not be served."""
    totals = model.with_totals(lengths)
    overfull = totals > model.capacity
    if overfull.any():
        i = overfull.argmax()
        raise model.names.error(i, f"{key} is {totals[i]}, above its capacity of {model.capacity[i]:.0f}. Give fewer.")
    if model.unserved is not None:
        reached = model.unserved & model.transitions.reached_from(lengths > 0)
        if reached.any():
            raise model.names.error(
                reached.argmax(),
                "customers of this class can come here, but service is missing. Give it one, or route them elsewhere.",
            )


def _check_population(model: Compiled) -> None:
    if "population" in model.options or model.unserved is not None:
        check_start(model, "population", model.population)


def _check_time_passes(model: Compiled) -> None:
    service, patience = (timings.instant_queues(model.laws.get(key, {})) for key in ("service", "patience"))
    if not service and not patience:
        return
    links = model.transitions
    served_at_once = (links.cause == SERVICE) & np.isin(links.source, service)
    gives_up_at_once = (links.cause == ABANDON) & np.isin(links.source, patience)
    takes_no_time = (served_at_once | gives_up_at_once | (links.cause == OVERFLOW)) & (links.kind != SIGNAL)
    loop = links.on_a_cycle(takes_no_time)
    for key, instant in (("service", service), ("patience", patience)):
        if (guilty := loop & np.isin(np.arange(len(model)), instant)).any():
            raise ModelError(
                f"{key.capitalize()} takes no time at {model.names.listing(guilty)}, and customers can circle there, "
                f"so the clock could stop. Give one of them a {key} time above zero."
            )


def _check_priorities(model: Compiled) -> None:
    if not model.classes:
        if "priority" in model.options or ("discipline" in model.options and _by_priority(model).any()):
            i = (_by_priority(model) | model.queues_using("priority")).argmax()
            raise model.names.error(i, "priorities are an order of classes, and there are none. Give classes=[...].")
        return
    assert isinstance(model.names, Places)
    classes, orders = model.names.classes, model.priority[: model.queues.size].tolist()
    for order in dict.fromkeys(filter(None, orders)):
        listed = [classes.index(name) for name in order if name in classes]
        if unknown := [name for name in order if name not in classes]:
            problem = f"priority lists {unknown[0]!r}, which is no class. {suggest(unknown[0], classes.all)}"
        elif len(set(listed)) < len(listed):
            twice = next(name for k, name in enumerate(order) if listed[k] in listed[:k])
            problem = f"priority lists class {twice!r} twice. List each class once."
        elif missing := sorted(set(range(classes.size)) - set(listed)):
            problem = f"priority misses class {quote([classes[k] for k in missing])}. List all, most urgent first."
        else:
            continue
        raise model.names.error(orders.index(order), problem)


def _by_priority(model: Compiled) -> np.ndarray:
    return np.isin(model.discipline, PRIORITIES)


def _check_resets(model: Compiled) -> None:
    if not model.classes:
        return
    for key in ("reset_arrival", "p_reset"):
        if (using := model.queues_using(key)).any():
            raise model.names.error(
                using.argmax(), f"{key} does not mix with classes: nothing says which a reset would bring. Remove one."
            )


def _check_repairs(model: Compiled) -> None:
    if "signal_breaks" not in model.options and not np.count_nonzero(model.failure):
        return
    never_repaired = model.can_break & (model.repair == 0)
    if never_repaired.any():
        i = never_repaired.argmax()
        cause = "failure" if model.failure[i] else "signal_breaks"
        raise model.names.error(i, f"it has {cause}, but no repair. Give the rate of repairs, or a law of their times.")


def _check_overflow(model: Compiled) -> None:
    if "p_overflow" not in model.links:
        return
    links = model.transitions
    loop = links.on_a_cycle(links.cause == OVERFLOW)
    if loop.any():
        raise ModelError(
            f"p_overflow goes round in a cycle at {model.names.listing(loop)}, so a customer could be turned away "
            "for ever. Leave out one of those routes."
        )


MIX_CHECKS: tuple[Callable[[Compiled], None], ...] = (
    _check_victims,
    _check_priorities,
    _check_resets,
    _check_population,
    _check_overflow,
    _check_time_passes,
    _check_repairs,
)
