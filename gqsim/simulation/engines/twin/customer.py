"""A customer, and its present visit to a queue."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gqsim.simulation.engines.twin.clock import Time


@dataclass(frozen=True)
class Customer:
    number: int
    entered: Time | None
    """When it came to the network; None if its stay does not count from end to end."""
    first_place: int


@dataclass(eq=False)
class Visit:
    customer: Customer
    place: int
    """The queue; or with classes, the cell of the customer's class there."""
    arrived: Time
    patience: Time = math.inf
    """What is left of it."""
    has_server: bool = False
    started: Time = math.nan
    work: Time = math.nan
    """Drawn when service first starts."""
    served: Time = 0
    waited: Time = 0
    bound_for: int = -1
    """The place that a blocked customer waits to enter."""

    @property
    def work_left(self) -> Time:
        return max(self.work - self.served, 0)
