"""Every keyword of a network, declared once.

This table drives the constructor's checks, `replace`, files, equality, printing, `Compiled.features` and
docs/keywords.md. Its order is the order of the columns, and of the keys in a file.
"""

import numpy as np

from gqsim.model.forms import Batch, Count, Field, Flag, OneOf, Population, Rate, Routing, Timing
from gqsim.model.options import DISCIPLINES, SIGNAL_HITS, VICTIMS

_TABLE = (
    Timing("arrival", basic=True, meaning="Customers from outside."),
    Timing("negative_arrival", basic=True, meaning="Signals from outside."),
    Timing("service", basic=True, default=None, may_be_instant=True, meaning="Services by one busy server."),
    Rate("reset_arrival", meaning="Resets from outside: signals that refill an empty queue."),
    Routing("p_plus", basic=True, leftover="p_exit", meaning="A customer served at i joins j."),
    Routing("p_minus", basic=True, leftover="p_exit", meaning="A customer served at i reaches j as a signal."),
    Routing("p_reset", leftover="p_exit", meaning="A customer served at i reaches j as a reset."),
    Routing("trigger_plus", leftover="p_kill", meaning="A signal at i moves one customer to j."),
    Routing("trigger_minus", leftover="p_kill", meaning="A signal at i destroys one customer, and goes on to j."),
    Batch("batch", meaning="The most customers that one signal destroys."),
    Count("servers", default=1.0, meaning="How many can be served at once."),
    Count(
        "capacity",
        default=np.inf,
        meaning="How many can be present, those in service included. Further arrivals are lost.",
    ),
    Population("population", meaning="Customers present at time 0. Those with no way out circulate for ever."),
    OneOf(
        "signal_hit",
        choices=SIGNAL_HITS,
        default="always",
        meaning="Whether a signal aims at a random server, and misses if that is idle.",
    ),
    OneOf("discipline", choices=DISCIPLINES, default="fcfs", meaning="The order of service."),
    OneOf("victim", choices=VICTIMS, default="newest", meaning="Whom a signal takes."),
    Flag("protect_service", meaning="Whether those in service are immune to signals."),
)

FIELDS: dict[str, Field] = {field.name: field for field in _TABLE}

BASIC = frozenset(field.name for field in _TABLE if field.basic)
"""The features of the basic G-network: Poisson streams, one exponential server, signals that take one customer."""
