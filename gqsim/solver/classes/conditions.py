"""When a queue that several classes share keeps the product form (Fourneau, Gelenbe and Suros, 1996).

It does if the classes of the customers in it are independent draws, whatever its length. That is so at a symmetric
queue, and under a discipline that ignores classes if each class leaves a server at the same rate.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gqsim.model import PRIORITIES, SIGNAL
from gqsim.solver.classes.overtaking import kept_in_order
from gqsim.solver.parts import Gap, Parts

SAME_RATE = 1e-12
"""A relative difference between two rates that is only rounding."""

UNEQUAL_RATES = (
    'its classes leave a server at different rates, which needs "lcfs_preemptive" at one server, or else "ps" or a '
    'server for everyone, with the victim "random" if signals take any class'
)


class Sharing:
    """Each array has an entry for each place, and says the same at all the places of one queue."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.model = parts, parts.model
        model, is_queue = self.model, np.arange(len(self.model)) < self.model.queues.size
        self.aimed = parts.anywhere(parts.addressed & parts.lasting)
        """Whether signals come that are aimed at a class that is there."""
        self.unaimed = parts.anywhere(parts.addressed & is_queue)
        self.crowded = parts.shared & (parts.room > 1)
        """Whether customers of different classes can be there together."""
        self.needs_one_rate = self.crowded & ~parts.newest_served
        self.needs_one_rate &= ~parts.all_served | (self.unaimed & ~parts.takes_evenly)
        self.has_batches = model.batch != 1

    def gaps(self) -> Iterator[Gap]:
        """Each condition that classes add."""
        parts, model = self.parts, self.model
        by_priority = np.isin(model.discipline, PRIORITIES)
        yield parts.shared & by_priority & ~parts.all_served, "it serves several classes by priority"
        yield parts.shared & parts.present & (model.service == 0) & ~parts.hit, "it never ends a service"
        yield from self._signal_gaps()

        # Signals that other queues aim here have rates that only the traffic equations can give.
        links = model.transitions
        sent = np.isin(np.arange(len(model)), links.target[(links.kind == SIGNAL) & (links.source < len(model))])
        is_known = ~parts.anywhere(sent & parts.addressed & parts.lasting)
        yield is_known & self.unequal(model.service + model.negative_arrival / model.servers), UNEQUAL_RATES
        yield kept_in_order(parts), "its closed classes may be unable to overtake, so that their first order lasts"

    def _signal_gaps(self) -> Iterator[Gap]:
        parts, model = self.parts, self.model
        aimed, in_service = self.aimed & self.crowded, model.victim == "in_service"
        # There the age of those in service tells of past departures, and so would the class of a victim by age.
        hides_ages = np.isin(model.discipline, ("lcfs", "random")) & ~parts.all_served
        yield (
            self.crowded & self.unaimed & hides_ages & ~parts.takes_evenly,
            'several classes wait under "lcfs" or "random", and signals take the newest or the oldest',
        )
        misses_by_itself = in_service & (model.servers == 1) & (model.discipline != "ps")
        yield (
            aimed & (model.signal_hit == "always") & ~misses_by_itself,
            'signals that are aimed at a class always hit, rather than with signal_hit="per_server"',
        )
        takes_served = np.where(parts.all_served, ~self.needs_one_rate, parts.takes_served)
        yield aimed & ~takes_served, 'signals are aimed at a class, and the victim is not "in_service"'
        yield (
            self.aimed & self.has_batches & (self.crowded | in_service),
            "signals that are aimed at a class remove batches",
        )
        if parts.has_population:
            circulating = parts.anywhere(parts.ends_closed) & parts.anywhere(model.transitions.ever_signalled)
            yield circulating & parts.shared & self.has_batches, "a signal's batch may take from a closed class"

    def unequal(self, leaving: np.ndarray) -> np.ndarray:
        """Where the classes need the same rate of `leaving` a server, and do not have it."""
        places, present = self.parts.places, self.parts.places.by_class(self.parts.present)
        rates = places.by_class(leaving)
        fastest, slowest = rates.max(1, where=present, initial=0), rates.min(1, where=present, initial=np.inf)
        return self.needs_one_rate & (slowest < fastest * (1 - SAME_RATE))[places.queue_of]
