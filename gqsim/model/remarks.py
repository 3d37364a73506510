"""What to tell a user about a valid model that probably does not say what they meant."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gqsim.model.compiled import Compiled

Idle = tuple[str, np.ndarray, str]
"""A keyword, the queues at which it can do nothing, and why."""


def idle_options(model: Compiled) -> list[str]:
    """A sentence for each option that can do nothing, with the likely misunderstanding."""
    if not model.options and model.p_kill is None and model.service.all():
        return []
    signalled = model.transitions.ever_signalled
    return [*_defeated(model, signalled), *_without_effect(model, signalled)]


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


def _without_effect(model: Compiled, signalled: np.ndarray) -> Iterator[str]:
    reasons = list(_reasons(model, signalled))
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


def _reasons(model: Compiled, signalled: np.ndarray) -> Iterator[Idle]:
    """For each keyword, the likeliest reason first."""
    no_signal = "no signal comes there"
    yield "batch", ~signalled, f"{no_signal}. It is the number that a signal removes, not the size of an arrival"
    for key in ("trigger_plus", "trigger_minus", "signal_hit", "victim", "protect_service"):
        yield key, ~signalled, no_signal
    for key in ("batch", "victim"):
        yield key, model.capacity == 1, "there is room for only one customer"
    always_kills = np.ones(len(model), bool)
    if model.p_kill is not None:
        yield "batch", model.p_kill == 0, "every signal there is a trigger, which takes one customer"
        always_kills = model.p_kill == 1
    yield "victim", always_kills & (model.batch == "all"), "a signal takes everyone"
    yield "signal_hit", model.servers == 1, "with one server, both rules are the same"
    yield "discipline", model.capacity <= model.servers, "nobody ever waits there"
    for key in ("p_plus", "p_minus", "p_reset"):
        yield key, model.service == 0, "service is 0, so nobody is served there"
