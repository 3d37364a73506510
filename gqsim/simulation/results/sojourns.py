"""`Sojourns`: what became of customers, and how long that took."""

from __future__ import annotations

from typing import Any

import numpy as np

from gqsim.errors import ModelError, suggest
from gqsim.estimate import Estimate, PlusMinus, t_quantile
from gqsim.model.values import is_number, show
from gqsim.simulation.request import MOMENTS
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.diagnosis import has_no_mean_length
from gqsim.simulation.statistics.summary import Summary
from gqsim.tables import Columns, Table

FATES = ("served", "killed")


def require_sojourns(summary: Summary) -> None:
    if not summary.request.sojourn:
        raise ModelError("This run did not follow its customers. Run it again with sojourn=True.")


class Sojourns(Table):
    """Of those who left after the warm-up: an entry for each queue, or one value for the whole network.

    At a queue, "killed" includes being moved on by a trigger. Customers lost at a full queue count in neither fate.
    An estimate is NaN where nobody met that fate, and a time is NaN where a queue grows without bound.

    Attributes
    ----------
    prob_served : Estimate
        The share served, of those served or killed.
    sojourn_served, sojourn_killed : Estimate
        The mean time from arrival to that fate.
    """

    def __init__(self, summary: Summary, *, whole_network: bool) -> None:
        require_sojourns(summary)
        request, averages, growing = summary.request, summary.averages, summary.diagnosis.growing
        self._summary, self._whole = summary, whole_network
        self._places: Any = -1 if whole_network else slice(-1)
        self._sums = request.part("sojourns", averages.mean)
        self._steady = np.where(np.append(growing, growing.any()), np.nan, 1.0)
        assert averages.ratio_stderr is not None
        self._residual = averages.ratio_stderr

        served, killed = self._sums[:, :, 0].T
        total, signalled = served + killed, request.net.compiled.transitions.signalled
        # The residual is that of served - (served / killed) killed, which is total / killed times the one needed.
        stderr = quotient(self._residual[:, 0, 0] * killed, total**2, np.nan)
        grain = quotient(np.append(signalled, signalled.any()) / summary.observed, total)
        share = Estimate.of(quotient(served, total, np.nan), stderr, averages.dof, grain, 1)
        self.prob_served = Estimate(share.mean, stderr, np.maximum(share.low - 2 * grain, 0), share.high)[self._places]
        self.sojourn_served, self.sojourn_killed = (self._moment(1, fate) for fate in FATES)

    def second_moment(self, fate: str = "served") -> Estimate:
        """The mean square of the sojourn."""
        return self._moment(2, fate)

    def _moment(self, power: int, fate: str) -> Estimate:
        k = _position(fate)
        count = self._sums[:, k, 0]
        mean, stderr = (
            quotient(top, count, np.nan) * self._steady
            for top in (self._sums[:, k, power], self._residual[:, k, power])
        )
        # A few customers say little, even if they happen to be alike.
        grain = quotient(mean, (count * self._summary.observed) ** 1.5)
        endless = has_no_mean_length(self._summary.request.net)
        mean[np.append(endless, endless.any())] = np.nan
        return Estimate.of(mean, stderr, self._summary.averages.dof, grain)[self._places]

    def quantile(self, q: float, fate: str = "served") -> Estimate:
        """The time within which a share `q` of those with this fate had met it.

        It is read from a histogram, and its interval is rounded outwards to whole bins.
        """
        if not (is_number(q) and 0 < q < 1):
            raise ModelError(f"q is {show(q)}. Give a share between 0 and 1, such as 0.99.")
        k, summary = _position(fate), self._summary
        count, bins = self._sums[:, k, 0], self._sums[:, k, MOMENTS:]
        shares = np.cumsum(bins, axis=1) / np.where(count > 0, count, np.nan)[:, None]
        mean = self._time_at(shares, np.full(len(count), q))

        # Sojourns are correlated, so take the sample to be as much smaller as the error of their mean shows it to be.
        first, second = (quotient(self._sums[:, k, power], count) for power in (1, 2))
        independent = 1 / np.maximum(count * summary.observed, 1e-100)
        shown = quotient(quotient(self._residual[:, k, 1], count) ** 2, second - first**2 * (1 - 1e-9))
        t = t_quantile(summary.averages.dof)
        reach = t * np.sqrt(q * (1 - q) * np.maximum(independent, shown)) + independent
        low, high = self._time_at(shares, q - reach, 0.0), self._time_at(shares, q + reach, 1.0)
        stderr = (self._time_at(shares, np.minimum(q + reach, 1 - 1e-12)) - self._time_at(shares, q - reach)) / (2 * t)
        return Estimate(mean, stderr, low, np.where(np.isnan(high) & ~np.isnan(low), np.inf, high))[self._places]

    def _time_at(self, shares: np.ndarray, q: np.ndarray, within: float | None = None) -> np.ndarray:
        """Where the cumulative `shares` reach q: by interpolation, or at the start (0) or end (1) of that bin."""
        request, places = self._summary.request, np.arange(len(q))
        k = np.minimum((shares < np.maximum(q, 1e-300)[:, None]).sum(1), shares.shape[1] - 1)
        before = np.where(k > 0, shares[places, k - 1], 0)
        part = quotient(np.maximum(q, 0) - before, shares[places, k] - before) if within is None else within
        doublings, step = np.divmod(k - 1, 2**request.sojourn_bits)
        scaled = np.where(k > 0, 2.0**doublings * (1 + (step + part) / 2**request.sojourn_bits), part)
        known = ~np.isnan(shares[:, 0]) & ((k < shares.shape[1] - 1) | (within == 0))
        return np.where(known, scaled * (q > 0) * request.shortest_sojourns * self._steady, np.nan)

    def title(self) -> str:
        return f"Sojourns {'end to end' if self._whole else 'at each queue'}, with 95% intervals"

    def _estimates(self) -> dict[str, Estimate]:
        found = {name: getattr(self, name) for name in ("prob_served", "sojourn_served", "sojourn_killed")}
        return found | {f"served_p{100 * q:g}": self.quantile(q) for q in (0.5, 0.95, 0.99)}

    def _keys(self) -> Columns:
        return {"queue": ["(all)"] if self._whole else self._summary.request.net.names}

    def columns(self) -> Columns:
        named = (estimate.named_columns(name) for name, estimate in self._estimates().items())
        return {**self._keys(), **{name: column for columns in named for name, column in columns.items()}}

    def shown_columns(self) -> Columns:
        return {**self._keys(), **{name: PlusMinus(estimate) for name, estimate in self._estimates().items()}}


def _position(fate: str) -> int:
    if fate not in FATES:
        raise ModelError(f"There is no fate {fate!r}. {suggest(fate, FATES)}")
    return FATES.index(fate)
