"""What to tell a user about a valid model that probably does not say what they meant."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gqsim.model.options import PRIORITIES

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled

Idle = tuple[str, np.ndarray, str]
"""A keyword, the queues at which it can do nothing, and why."""


def idle_options(model: Compiled) -> list[str]:
    """A sentence for each option that can do nothing, with the likely misunderstanding."""
    aims_signals, model = len(model.classes) > 1, model.pooled
    is_basic = not model.options and len(model.links) == 2 and not np.count_nonzero(model.repair)
    if is_basic and model.service.all():
        return []
    signalled = model.transitions.ever_signalled
    return [*_defeated(model, signalled), *_without_effect(model, signalled, aims_signals)]


def _defeated(model: Compiled, signalled: np.ndarray) -> Iterator[str]:
    """Options that take the effect out of something else."""
    endless = model.servers == np.inf
    all_in_service = (model.capacity <= model.servers) | (model.discipline == "ps")
    cases = [
        (
            (model.capacity < model.servers) & ~endless,
            "capacity is below servers at {}, so some servers never work. capacity counts those in service too: "
            "give servers plus the waiting room.",
        ),
        (
            signalled & endless & (model.signal_hit == "per_server"),
            'Signals never hit at {}: with signal_hit="per_server" they aim at one of infinitely many servers. '
            'Use "always", or a finite number of servers.',
        ),
        (
            signalled & all_in_service & model.protect_service,
            "Signals never hit at {}: protect_service makes those in service immune, and nobody waits there.",
        ),
    ]
    for queues, sentence in cases:
        if queues.any():
            yield sentence.format(model.names.listing(queues))


def _without_effect(model: Compiled, signalled: np.ndarray, aims_signals: bool) -> Iterator[str]:
    reasons = list(_reasons(model, signalled, aims_signals))
    for key in dict.fromkeys(key for key, _, _ in reasons):
        given = model.queues_using(key)
        own = [(idle, why) for other, idle, why in reasons if other == key]
        acts_somewhere = not np.any([idle for idle, _ in own], axis=0).all()
        if given.all() and acts_somewhere:  # given for all queues, and meant for those that it concerns
            continue
        for idle, why in own:
            if (given & idle).any():
                yield f"{key} does nothing at {model.names.listing(given & idle)}: {why}."
            given = given & ~idle


def _reasons(model: Compiled, signalled: np.ndarray, aims_signals: bool) -> Iterator[Idle]:
    """For each keyword, the likeliest reason first."""
    never_stops = ~model.can_break & ~model.queues_using("servers=schedule")
    is_held_up = ~never_stops | ("when_full" in model.options)
    no_signal = "no signal comes there"
    yield "batch", ~signalled, f"{no_signal}. It is the number that a signal removes: arrivals have arrival_batch"
    for key in ("trigger_plus", "trigger_minus", "signal_hit", "victim", "protect_service"):
        yield key, ~signalled, no_signal
    for key in ("batch", "victim"):
        yield key, model.capacity == 1, "there is room for only one customer"
    always_kills = np.ones(len(model), bool)
    if model.p_kill is not None:
        yield "batch", model.p_kill == 0, "every signal there is a trigger, which takes one customer"
        always_kills = model.p_kill == 1
    yield "victim", always_kills & (model.batch == "all"), "a signal takes everyone"
    if not aims_signals:
        yield "signal_hit", (model.servers == 1) & ~is_held_up, "with one server, both rules are the same"
    yield "discipline", (model.capacity <= model.servers) & never_stops, "nobody ever waits there"
    yield "priority", ~np.isin(model.discipline, PRIORITIES), 'it needs discipline="priority" or "priority_preemptive"'
    impatient = model.patience > 0
    yield "patience", impatient & ~model.can_abandon, "nobody ever waits there, so it needs abandon_in_service"
    for key in ("abandon_in_service", "p_abandon"):
        yield key, ~impatient, "customers there have no patience to run out of"
    for key in ("when_full", "p_overflow"):
        yield key, np.isinf(model.capacity), "it has no capacity, and so is never full"
    yield "when_full", ~_sent_to(model), "only a customer served at another queue is blocked, and none comes"
    yield "repair", ~model.can_break, "it has no failure or signal_breaks"
    yield "signal_breaks", ~signalled, no_signal
    yield "arrival_batch", model.arrival == 0, "nobody comes there from outside"
    for key in ("p_plus", "p_minus", "p_reset"):
        yield key, model.service == 0, "service is 0, so nobody is served there"


def _sent_to(model: Compiled) -> np.ndarray:
    links = model.links["p_plus"]
    return np.bincount(links.target[links.source != links.target], minlength=len(model)) > 0
