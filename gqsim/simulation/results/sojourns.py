"""`Sojourns`: what became of customers, and how long that took."""

from __future__ import annotations

from functools import cached_property

from gqsim.errors import ModelError, suggest
from gqsim.estimate import Estimate
from gqsim.measures import MEASURES
from gqsim.model import is_number, show
from gqsim.simulation.results.stay_table import StayTable
from gqsim.simulation.statistics.stays import KILLED, QUANTILES, SERVED, Stays

FATES = {"served": SERVED, "killed": KILLED}


class Sojourns(StayTable):
    """Of those who left after the warm-up: an entry for each queue, or one value for the whole network.

    At a queue, "killed" includes being moved on by a trigger. The whole network's figures are about the customers
    who came from outside. An estimate is NaN where nobody met that fate, and where a queue grows without bound.

    Attributes
    ----------
    prob_served : Estimate
        At a queue, the share served of those who were let in. For the whole network, the share of all who came
        that left after a service, and were neither killed nor turned away anywhere.
    sojourn_served, sojourn_killed : Estimate
        The mean time from arrival to that fate.
    """

    @cached_property
    def prob_served(self) -> Estimate:
        return self._read(Stays.share_served)

    @cached_property
    def sojourn_served(self) -> Estimate:
        return self._read(lambda stays: stays.moment(1, SERVED))

    @cached_property
    def sojourn_killed(self) -> Estimate:
        return self._read(lambda stays: stays.moment(1, KILLED))

    def second_moment(self, fate: str = "served") -> Estimate:
        """The mean square of the sojourn."""
        return self._read(lambda stays: stays.moment(2, _position(fate)))

    def quantile(self, q: float, fate: str = "served") -> Estimate:
        """The time within which a share `q` of those with this fate had met it.

        It is read from a histogram, and its interval is rounded outwards to whole bins.
        """
        if not (is_number(q) and 0 < q < 1):
            raise ModelError(f"q is {show(q)}. Give a share between 0 and 1, such as 0.99.")
        return self._read(lambda stays: stays.quantile(q, _position(fate)))

    def title(self) -> str:
        return self._titled(f"Sojourns {'end to end' if self._whole else 'at each queue'}")

    def _estimates(self) -> dict[str, Estimate]:
        by_fate = [name for name, measure in MEASURES.items() if measure.needs_sojourn and measure.total is None]
        found = {name: getattr(self, name) for name in by_fate}
        return found | {f"served_p{100 * q:g}": self.quantile(q) for q in QUANTILES}

    @property
    def notes(self) -> list[str]:
        summary = self._summary
        listing, notes = summary.request.model.names.listing, []
        if (growing := summary.diagnosis.growing).any():
            notes.append(
                f"Stays have no steady mean or quantile, since ever more customers are held up at {listing(growing)}."
            )
        if summary.infinite_by_law.any():
            notes.append(f"Very long services leave no finite mean stay at {listing(summary.infinite_by_law)}.")
        return notes


def _position(fate: str) -> int:
    if fate not in FATES:
        raise ModelError(f"There is no fate {fate!r}. {suggest(fate, FATES)}")
    return FATES[fate]
