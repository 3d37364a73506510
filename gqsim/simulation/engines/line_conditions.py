"""Which models the lean kernel of cysrc/kernels/lines.pxd can run, and the kind of station that each queue is there."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from gqsim import _engine
from gqsim.model import CUSTOMER, SIGNAL, Compiled, Trace, blocks, can_deadlock, has_operations
from gqsim.simulation.engines.durations import timing_of

MOST_SEATS = 4096
"""Each server of a team has a timer, busy or not. Past so many, a heap of the busy ones may be quicker."""

MOST_SEARCHED_SEATS, MOST_SEARCHED_WAITING = 64, 256
"""A signal looks through a team's seats for the newest, and one who finds the room full looks through its lines for any
who have given up. Past so many, that may take longer than the general kernel does."""

FEW_TIMERS, MOST_TIMED_SERVICES = 64, 2.0**33
"""A timer's number takes the last bits of its time, and the clock reads more than the longest fixed duration. Past so
many timers, and so many services in that duration at all of them, too few bits are left to keep the events in order."""

LONE_SERVER, LAST_STOP, SHARING, TEAM = (
    _engine.STATION_KINDS[name] for name in ("lone_server", "last_stop", "sharing", "team")
)

_REASONS: WeakKeyDictionary[Compiled, str | None] = WeakKeyDictionary()


def station_kinds(model: Compiled) -> np.ndarray:
    """By queue. Only teams keep the sums that go with patience, blocking, breakdowns and shifts."""
    n = model.queues.size
    servers, discipline = model.servers[:n], model.discipline[:n]
    can_stop = (discipline == "fcfs") & ((model.victim[:n] == "newest") | ~model.transitions.ever_signalled[:n])
    can_stop[model.queue_of[_leads_on(model)]] = False
    kinds = np.where(can_stop, LAST_STOP, LONE_SERVER).astype(np.uint8)
    kinds[(servers > 1) | has_operations(model)] = TEAM
    kinds[(discipline == "ps") | np.isinf(servers)] = SHARING
    return kinds


def _leads_on(model: Compiled) -> np.ndarray:
    """The places whose served customers can go on to a queue, or become signals."""
    links, found = model.transitions, np.zeros(len(model) + 1, bool)
    found[links.source[~links.special & ((links.target < len(model)) | (links.kind != CUSTOMER))]] = True
    return found[:-1]


def needs_rooms(model: Compiled) -> str | None:
    """Why a model whose features suit the lean kernel needs the general one all the same."""
    if model not in _REASONS:
        kinds = station_kinds(model)
        checks = (_unsuited_teams, _unsuited_blocking, _unsuited_signals, _unsuited_ties, _unsuited_clock)
        _REASONS[model] = next(filter(None, (check(model, kinds) for check in checks)), None)
    return _REASONS[model]


def _unsuited_teams(model: Compiled, kinds: np.ndarray) -> str | None:
    n, teams = model.queues.size, kinds == TEAM
    if not set(model.discipline[:n][teams]) <= {"fcfs", "priority"} or model.servers[:n][teams].sum() > MOST_SEATS:
        return "A team of servers is very large, or does not serve in order."
    if not has_operations(model):
        return None
    if (model.can_break | model.queues_using("servers=schedule"))[:n][~teams].any():
        return "Shared or endless servers break down, or work in shifts."
    waiting_room = model.capacity[model.can_abandon] - model.servers[model.can_abandon]
    if (waiting_room[np.isfinite(waiting_room)] > MOST_SEARCHED_WAITING).any():
        return "Many may wait in a finite room, and give up."
    return None


def _unsuited_blocking(model: Compiled, kinds: np.ndarray) -> str | None:
    if "when_full=block" not in model.features:
        return None
    links, blocking = model.transitions, blocks(model)
    involved = blocking.copy()
    involved[links.source[~links.special & (links.source < len(model)) & np.append(blocking, False)[links.target]]] = 1
    if (kinds[model.queue_of[involved]] != TEAM).any():
        return "Shared or endless servers block, or are blocked."
    if (blocking & model.can_abandon).any():
        return "One who gives up can let a blocked customer in."
    if (can_deadlock(model) & (model.discipline != "fcfs")).any():
        return "On a cycle of blocking, several customers can move in before a server chooses among them."
    return None


def _unsuited_signals(model: Compiled, kinds: np.ndarray) -> str | None:
    signalled = model.transitions.target[model.transitions.kind == SIGNAL]
    if len(signalled) and model.features & {"when_full=block", "failure"}:
        return "Signals spare customers who are blocked, and queues that are down."
    if len(signalled) and timing_of(model).has_ties:
        return "With fixed durations, a signal can tie with another event, and two customers for the newest."
    if (signalled >= model.queues.size).any():
        return "A signal that is aimed at a class takes a customer from the middle of a line."
    if not _finds_its_victim(model, kinds)[signalled].all():
        return "A signal takes a customer from the middle of a line, or picks one of several servers."
    return None


def _unsuited_ties(model: Compiled, kinds: np.ndarray) -> str | None:
    """The kernel orders a queue's own events that tie. But it has no order among completions, nor rounds a share."""
    has_ties, leads_on = timing_of(model).has_ties, _leads_on(model)
    for place, law in model.laws.get("service", {}).items():
        if id(law) not in has_ties or (model.classes and place < model.queues.size):
            continue
        kind = kinds[model.queue_of[place]]
        if leads_on[place] or kind == SHARING or model.discipline[place] == "priority_preemptive":
            return "Fixed services lead on to a queue, or are shared or interrupted."
        if isinstance(law, Trace) and kind != TEAM:
            return "A trace of service times is read as services start, and only a team draws them then."
    return None


def _unsuited_clock(model: Compiled, kinds: np.ndarray) -> str | None:
    timers = len(model) + model.servers[: model.queues.size][kinds == TEAM].sum()
    if timers <= FEW_TIMERS:
        return None
    ticks = timing_of(model).ticks
    if timers * model.service.max() * ticks.longest / ticks.per_unit > MOST_TIMED_SERVICES:
        return "A fixed duration is so long that the clock is too coarse for this many timers."
    return None


def _finds_its_victim(model: Compiled, kinds: np.ndarray) -> np.ndarray:
    """At which queues a signal would."""
    n = model.queues.size
    victim, discipline, servers = model.victim[:n], model.discipline[:n], model.servers[:n]
    newest, in_order, in_service = victim == "newest", discipline == "fcfs", victim == "in_service"
    if_shared = (victim == "random") | in_service
    at_a_team = newest & in_order & (servers <= MOST_SEARCHED_SEATS)
    at_one_server = (newest & (discipline != "random")) | ((victim == "oldest") & in_order) | in_service
    is_found = np.where(kinds == SHARING, if_shared, np.where(kinds == TEAM, at_a_team, at_one_server))
    return is_found & ((model.signal_hit[:n] == "always") | (servers == 1))
