"""`Run`: what a simulation found."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate, PlusMinus
from gqsim.model.names import Queue
from gqsim.simulation.engines.replication import Ending
from gqsim.simulation.engines.rules import last_traced_arrival
from gqsim.simulation.request import MEASURES
from gqsim.simulation.results.details import Flows, Records, SamplePath
from gqsim.simulation.results.sojourns import Sojourns, require_sojourns
from gqsim.simulation.statistics.summary import Summary
from gqsim.tables import Columns, Table


class Run(Table):
    """Steady-state estimates from a simulation, and how it went.

    Attributes
    ----------
    load, mean_length, throughput, kill_rate : Estimate
        An entry for each queue, as in `Solution`. A growing queue's mean length is infinite, and
        that of a queue that the whole event budget could not tell from a critical one is NaN.
    growing : ndarray of bool
        The queues found to grow without bound. `growth_rate` has every queue's slope.
    settled : ndarray of bool
        The queues for which the run was long enough to trust the intervals.
    converged : bool
        Whether all queues settled, and `precision` was reached if there was one. `notes` says what is amiss.
    horizon, warmup : float
        Time simulated, and how much of its start the estimates leave out.
    events, arrivals, exits, kills, losses : int
        Exact counts from time 0, over all replications: customers at the start + arrivals = exits + kills +
        losses + final_state.sum(). A served customer that goes on as a signal is an exit, those that a reset
        makes are arrivals, and one that a trigger moves is no kill here, though it counts in `kill_rate`.
    initial_state, final_state : ndarray of int
        Queue lengths; with replications, `final_state` has a row for each.
    seed, engine, replications
        What reproduces the run.
    """

    def __init__(
        self,
        summary: Summary,
        endings: list[Ending],
        *,
        seed: int,
        engine: str,
        precision: float | None,
        budget: int | None,
    ) -> None:
        self._summary, self._budget, self._logs = summary, budget, endings[0].logs
        self.network, self.initial_state = summary.request.net, summary.request.initial
        self.seed, self.engine, self.precision, self.replications = seed, engine, precision, len(endings)
        self.observed, self.dof = summary.observed, summary.averages.dof
        self.horizon, self.warmup = endings[0].time, summary.warmup
        self.load, self.mean_length, self.throughput, self.kill_rate = (summary.measures[k] for k in range(4))
        self.growing, self.settled = summary.diagnosis.growing, summary.diagnosis.settled
        self.events, self.arrivals, self.exits, self.kills, self.losses = (
            sum(getattr(ending, count) for ending in endings)
            for count in ("events", "arrivals", "exits", "kills", "losses")
        )
        self.final_state = endings[0].state if len(endings) == 1 else np.array([e.state for e in endings])

    @cached_property
    def converged(self) -> bool:
        return self._summary.meets(self.precision) and self.horizon <= last_traced_arrival(self.network)

    @property
    def stable(self) -> bool:
        """Whether no queue was found to grow."""
        return not self.growing.any()

    @property
    def growth_rate(self) -> Estimate:
        """Customers gained per unit of time, over the second half of the run."""
        return self._summary.growth_rate

    @cached_property
    def flows(self) -> Flows | None:
        """Each link's traffic, if `flows=True` was given."""
        if not self._summary.request.flows:
            return None
        links = self.network.compiled.transitions
        possible = np.append(links.fed, True)[links.source] & (
            ~links.triggered | np.append(links.signalled, True)[links.source]
        )
        rate = self._summary.estimate(self._summary.request.layout["flows"], possible)
        return Flows.of(self.network, rate, self._summary.observed)

    @cached_property
    def trace(self) -> SamplePath | None:
        """The sample path, if `trace=True` was given."""
        steps = self._logs.get("trace")
        return None if steps is None else SamplePath(self.network, self.initial_state, self.horizon, steps)

    @cached_property
    def records(self) -> Records | None:
        """Every visit, if `records=True` was given."""
        return Records(self.network, self._logs["records"]) if "records" in self._logs else None

    @cached_property
    def sojourns(self) -> Sojourns:
        """Fates and sojourn times at each queue, with quantiles. Needs `sojourn=True`."""
        return Sojourns(self._summary, whole_network=False)

    @cached_property
    def end_to_end(self) -> Sojourns:
        """The same from entering the network to leaving it."""
        return Sojourns(self._summary, whole_network=True)

    @property
    def prob_served(self) -> Estimate:
        return self.sojourns.prob_served

    @property
    def sojourn_served(self) -> Estimate:
        return self.sojourns.sojourn_served

    @property
    def sojourn_killed(self) -> Estimate:
        return self.sojourns.sojourn_killed

    @property
    def loss_rate(self) -> Estimate:
        """Customers turned away from each full queue, per unit of time."""
        if "capacity" not in self.network.compiled.options:
            return Estimate(*np.zeros((4, len(self.network))))
        return self._failures(1, self.network.compiled.transitions.fed & np.isfinite(self.network.capacity))

    @property
    def miss_rate(self) -> Estimate:
        """Signals that found nobody to take, per unit of time. Needs `sojourn=True`."""
        require_sojourns(self._summary)
        return self._failures(0, self.network.compiled.transitions.signalled)

    def _failures(self, kind: int, possible: np.ndarray) -> Estimate:
        start = self._summary.request.layout["failures"].start + kind * len(self.network)
        return self._summary.estimate(slice(start, start + len(self.network)), possible)

    def length_distribution(self, queue: Queue) -> Estimate:
        """The shares of time that `queue` held 0, 1, 2, ... customers; the last entry is for that many or more."""
        request, i = self._summary.request, self.network.index(queue)
        if not request.bins:
            raise ModelError("This run kept no histogram. Run it again with histogram=True.")
        start = request.layout["histogram"].start + i * request.bins
        return self._summary.estimate(slice(start, start + request.bins), self._summary.visit[1, i], 1)

    @property
    def busy_pattern(self) -> Estimate:
        """The joint shares of time, with an axis for each queue in `pattern`: index 0 is empty and 1 is busy."""
        request = self._summary.request
        if not request.pattern:
            raise ModelError("This run watched no queues. Run it again with pattern=[...], naming some.")
        grain = self._summary.visit[1, list(request.pattern)].max()
        return self._summary.estimate(request.layout["pattern"], grain, 1).reshape(*[2] * len(request.pattern))

    def title(self) -> str:
        times = f"{self.replications:,} x " * (self.replications > 1)
        return (
            f"Simulation, with 95% intervals: {self.events:,} events, {times}horizon {self.horizon:.4g}, "
            f"warm-up {self.warmup:.3g}, {self.engine} engine, seed {self.seed}"
        )

    def _measures(self) -> list[str]:
        losses = ["loss_rate"] * ("capacity" in self.network.compiled.options)
        return [
            *MEASURES,
            *losses,
            *["prob_served", "sojourn_served", "sojourn_killed"] * self._summary.request.sojourn,
        ]

    def columns(self) -> Columns:
        columns = {"queue": self.network.names}
        for measure in self._measures():
            columns |= getattr(self, measure).named_columns(measure)
        return {**columns, "growing": self.growing, "settled": self.settled}

    def shown_columns(self) -> Columns:
        return {"queue": self.network.names, **{m: PlusMinus(getattr(self, m)) for m in self._measures()}}

    @property
    def notes(self) -> list[str]:
        listing, notes = self.network.compiled.names.listing, []
        remedy = "Give a longer horizon." if self._budget is None else "Raise max_events, or give a horizon."
        ended = "The run ended" if self._budget is None else f"The budget of {self._budget:,} events ended"
        if not self.stable:
            fastest = self.growth_rate.mean[self.growing].max()
            pace = f"{'up to ' * int(self.growing.sum() > 1)}{fastest:.3g} customers per unit of time"
            notes.append(f"Growing without bound, by {pace}: {listing(self.growing)}.")
        if (unknown := np.isnan(self.mean_length.mean)).any():
            notes.append(f"No steady length showed, whether from a backlog or a load too near 1: {listing(unknown)}.")
        if (closed := self.network.compiled.transitions.closed()).any() and not self.initial_state[closed].any():
            notes.append(f"Closed to customers, and so empty unless an initial state is given: {listing(closed)}.")
        if (endless := np.isinf(self.mean_length.mean) & ~self.growing).any():
            notes.append(f"Service times of infinite variance make the mean length infinite at {listing(endless)}.")
        if (last := last_traced_arrival(self.network)) < self.horizon:
            notes.append(f"A trace of arrivals ran out at time {last:g}. The averages include the time after it.")
        elif not self.settled.all():
            notes.append(f"{ended} too soon to trust the intervals of {listing(~self.settled)}. {remedy}")
        elif not self.converged:
            reached = self._summary.imprecision()
            worst = self.network.compiled.names[reached.argmax()]
            notes.append(
                f"{ended} short of the precision of {100 * (self.precision or 0):.3g}%: "
                f"queue {worst!r} has reached {100 * min(reached.max(), 1):.3g}%. {remedy}"
            )
        return notes
