"""`Run`: what a simulation found."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate
from gqsim.measures import shown_measures
from gqsim.model import CellKey, QueueKey
from gqsim.simulation.engines.durations import end_of_first_trace
from gqsim.simulation.engines.replication import Ending
from gqsim.simulation.results.by_class import RunByClass
from gqsim.simulation.results.class_tables import require_classes
from gqsim.simulation.results.flows import Flows
from gqsim.simulation.results.logs import Records, SamplePath
from gqsim.simulation.results.measured import Measured, as_columns, as_printed, estimate_in, require_sojourns
from gqsim.simulation.results.notes import findings, left_crowded, risk_of_deadlock, shortcomings, time_covered
from gqsim.simulation.results.sojourns import Sojourns
from gqsim.simulation.results.waits import Waits
from gqsim.simulation.results.windows import Windows
from gqsim.simulation.statistics import shares
from gqsim.simulation.statistics.precision import imprecision, is_precise
from gqsim.simulation.statistics.summary import Summary
from gqsim.simulation.statistics.totals import by_queue
from gqsim.simulation.statistics.windows import WindowEstimates
from gqsim.tables import Columns, Table


class Run(Measured, Table):
    """The estimates from a simulation and how it went, which is what `simulate` returns.

    Each measure is an `Estimate` with an entry for each queue. A run prints as a table of those that its model makes
    interesting, and the others are there all the same. Before you use the numbers, look at `converged`.

    Attributes
    ----------
    load : Estimate
        The share of the servers that are working.
    mean_length : Estimate
        The mean number of customers present, whether waiting or in service. It is infinite at a queue that grows, and
        NaN at one that the whole budget of events could not tell from a critical one.
    throughput, kill_rate, loss_rate, abandon_rate : Estimate
        The customers who, in a unit of time, are served, are taken by signals, are turned away, and give up.
    blocked, downtime : Estimate
        The share of the servers that hold a blocked customer, and the share of time for which the queue is down.
    mean_response, mean_wait : Estimate
        The mean time at the queue of a customer who is let in, whatever its fate, and the part of that without a
        server. They are NaN where nobody came.
    prob_lost, prob_abandon : Estimate
        The share of all who come that is turned away, and the share that gives up.
    miss_rate : Estimate
        The signals that find nobody to take, in a unit of time. It needs `sojourn=True`.
    prob_served, sojourn_served, sojourn_killed, sojourn_abandoned : Estimate
        The share who are served, and the mean stay by fate, as in `Sojourns`. They need `sojourn=True`.
    by_class : RunByClass
        With classes, the measures above are totals for each queue, and this has them for each class.
    sojourns, end_to_end : Sojourns
        Fates and stays with their quantiles, at each queue and for the whole journey. They need `sojourn=True`.
    waits : Waits
        The quantiles of the wait, and the share who wait at most a given time. It needs `sojourn=True`.
    windows : Windows
        Each measure through time. It needs `window=`.
    busy_pattern : Estimate
        The joint shares of time, with an axis for each queue in `pattern=`. Index 0 is empty, and 1 is busy.
    flows : Flows or None
        The traffic on each link, if `flows=True` was given and there was no deadlock.
    trace : SamplePath or None
        Everything that happened, if `trace=True` was given.
    records : Records or None
        Every visit, if `records=True` was given.
    converged : bool
        Whether all the queues settled, and `precision` was reached if there was one.
    notes : list of str
        What is amiss, if anything. The notes are printed under the table.
    settled : ndarray of bool
        The queues of which the run saw enough. The intervals of the others allow for what it may have missed.
    precision_reached : float
        The reach of the widest interval that `precision` applies to, as a share of its estimate. It is infinite until
        all the queues settle.
    growing : ndarray of bool
        The queues that were found to grow without bound.
    growth_rate : Estimate
        The customers that each queue gained in a unit of time, over the second half of the run.
    stable : bool
        Whether no queue was found to grow, and there was no deadlock.
    deadlock : object or None
        If blocked customers came to wait for one another for good, it has the `time` and the `queues`. With
        replications it has the `times` of all, and the `count` of those that deadlocked. The run ends there, and its
        estimates are NaN.
    can_deadlock : bool
        Whether the network can deadlock sooner or later. If so, the run never converges, even if it met no deadlock.
    is_set_time : bool
        Whether schedules make the estimates averages over a set time, and not a steady state.
    horizon, warmup : float
        The time that was simulated, and how much of its start the estimates leave out.
    observed, dof : float
        The time that was measured, over all replications, and the degrees of freedom of the standard errors.
    events, arrivals, exits, kills, losses, abandons : int
        Exact counts from time 0, over all replications. The customers at the start and the arrivals add up to the
        exits, kills, losses and abandons, and those left at the end. A served customer that goes on as a signal is an
        exit, and those that a reset makes are arrivals. One that is moved by a trigger, overflows or retries is not
        counted here, though it is in `kill_rate`, `loss_rate` or `abandon_rate`.
    initial_state, final_state : ndarray of int
        The lengths of the queues at the start and at the end. With replications, `final_state` has a row for each.
    network, seed, engine, replications
        What is needed to repeat the run.

    Examples
    --------
    >>> import gqsim as gq
    >>> run = gq.simulate(gq.Network(arrival=1, service=2), 1e6)
    >>> run.converged, run.mean_length.mean.round(1)
    (True, array([1.]))
    >>> bool(run.arrivals == run.exits + run.final_state.sum())
    True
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
        self._finest, self._budget, self._logs = summary, budget, endings[0].logs
        self._summary = summary = by_queue(summary)
        self.network, self.initial_state = summary.request.net, summary.request.initial
        self.seed, self.engine, self.precision, self.replications = seed, engine, precision, len(endings)
        self.horizon, self.warmup = max(ending.time for ending in endings), summary.stretch.start
        self.deadlock = summary.deadlock
        self.observed, self.dof = summary.stretch.observed, summary.averages.dof
        self.growing = summary.diagnosis.growing
        self.events, self.arrivals, self.exits, self.kills, self.losses, self.abandons = (
            sum(getattr(ending, count) for ending in endings)
            for count in ("events", "arrivals", "exits", "kills", "losses", "abandons")
        )
        self._final_by_place = endings[0].state if len(endings) == 1 else np.array([e.state for e in endings])
        self.final_state = self._final_by_place[..., : len(self.network)]

    @cached_property
    def by_class(self) -> RunByClass:
        """The same measures for each class at each queue."""
        require_classes(self.network)
        return RunByClass(self, self._finest, self._final_by_place[..., len(self.network) :])

    def estimate(self, measure: str) -> Estimate:
        """Give any measure by its name.

        Parameters
        ----------
        measure : str
            The name of a measure, such as "mean_length". They are listed in docs/reference/measures.md.

        Returns
        -------
        Estimate
            It has an entry for each queue.
        """
        return estimate_in(self._summary, measure, lambda: self.sojourns)

    @property
    def has_sojourns(self) -> bool:
        """Whether `sojourn=True` was given."""
        return self._summary.request.sojourn

    @property
    def is_set_time(self) -> bool:
        """Whether schedules make the estimates averages over a set time, and not a steady state."""
        return self._finest.request.timetable.is_set_time

    @property
    def settled(self) -> np.ndarray:
        return self._summary.settled

    @property
    def _at_risk(self) -> np.ndarray:
        """The queues that can deadlock."""
        return self._finest.request.whole.queues_at_risk

    @property
    def can_deadlock(self) -> bool:
        """Whether the network can deadlock sooner or later, even if this run did not."""
        return bool(self._at_risk.any())

    @cached_property
    def converged(self) -> bool:
        is_steady = self.horizon <= end_of_first_trace(self.network.compiled) and not self._at_risk.any()
        is_steady &= self._finest.request.timetable.could_settle
        is_steady &= not left_crowded(self._finest, self._present).any()
        return bool(is_steady and is_precise(self._finest, self.precision).all())

    @property
    def precision_reached(self) -> float:
        return float(imprecision(self._finest).max()) if self._finest.settled.all() else np.inf

    @property
    def _present(self) -> np.ndarray:
        """At the end, summed over the replications: by cell, if there are classes."""
        return np.atleast_2d(self._final_by_place).sum(0)[-len(self._finest.request.model) :]

    @property
    def stable(self) -> bool:
        """Whether no queue was found to grow, and there was no deadlock."""
        return not (self.growing.any() or self.deadlock)

    @property
    def growth_rate(self) -> Estimate:
        """Customers gained per unit of time, over the second half of the run."""
        return self._summary.growth_rate

    @cached_property
    def flows(self) -> Flows | None:
        """Each link's traffic, if `flows=True` was given and there was no deadlock."""
        if not self._finest.request.whole.flows or self.deadlock:
            return None
        return Flows(self.network, *shares.link_rates(self._finest), self.observed)

    @cached_property
    def trace(self) -> SamplePath | None:
        """The sample path, if `trace=True` was given."""
        steps = self._logs.get("trace")
        return (
            None if steps is None else SamplePath(self.network, self._finest.request.whole.initial, self.horizon, steps)
        )

    @cached_property
    def records(self) -> Records | None:
        """Every visit, if `records=True` was given."""
        return Records(self.network, self._logs["records"]) if "records" in self._logs else None

    @cached_property
    def sojourns(self) -> Sojourns:
        """Fates and sojourn times at each queue, with quantiles. Needs `sojourn=True`."""
        require_sojourns(self._summary)
        return Sojourns(self._finest)

    @cached_property
    def end_to_end(self) -> Sojourns:
        """The same from entering the network to leaving it."""
        require_sojourns(self._summary)
        return Sojourns(self._finest, whole_network=True)

    @cached_property
    def waits(self) -> Waits:
        """The time without a server at each queue: its quantiles, and the share within a time. Needs `sojourn=True`."""
        require_sojourns(self._summary)
        return Waits(self._finest)

    @cached_property
    def windows(self) -> Windows:
        """Each measure through time. Needs `window=`."""
        if self._finest.windows is None:
            raise ModelError("This run kept no windows. Run it again with window=..., the length of one.")
        return Windows(WindowEstimates(self._finest))

    def length_distribution(self, queue: QueueKey | CellKey) -> Estimate:
        """Give the shares of time for which a queue held 0, 1, 2, ... customers. It needs `histogram=`.

        Parameters
        ----------
        queue : str, int or tuple
            The name of the queue, or its position. With classes it may be a pair `(queue, class)`.

        Returns
        -------
        Estimate
            It has an entry for each length. The last is for that many customers or more.

        Examples
        --------
        >>> import gqsim as gq
        >>> run = gq.simulate(gq.Network(arrival=1, service=5), 1e6, histogram=2)
        >>> run.length_distribution("q0").mean.round(2)
        array([0.8 , 0.16, 0.04])
        """
        if isinstance(queue, tuple):
            return self.by_class.length_distribution(queue)
        return shares.time_at_each_length(self._summary, self.network.index(queue))

    @property
    def busy_pattern(self) -> Estimate:
        """The joint shares of time, with an axis for each queue in `pattern`: index 0 is empty and 1 is busy."""
        if not self._summary.request.pattern:
            raise ModelError("This run watched no queues. Run it again with pattern=[...], naming some.")
        return shares.time_in_each_pattern(self._summary)

    def title(self) -> str:
        times = f"{self.replications:,} x " * (self.replications > 1)
        intervals = "of one path" if self._finest.is_one_path else "with 95% intervals"
        return (
            f"Simulation, {intervals}: {self.events:,} events, {times}horizon {self.horizon:.4g}, "
            f"warm-up {self.warmup:.3g}, {self.engine} engine, seed {self.seed}"
        )

    def shown_measures(self) -> list[str]:
        """Those in the table."""
        return shown_measures(self.network.compiled.features, sojourn=self.has_sojourns)

    def rows(self, measures: list[str], *, printed: bool) -> Columns:
        """The labels, these measures as estimates, and two flags.

        With classes a data frame has a row for each cell, and print one for each queue and each class that comes.
        """
        if not self.network.classes:
            estimates = {measure: self.estimate(measure) for measure in measures}
            return {"queue": self.network.names, **estimates, "growing": self.growing, "settled": self.settled}
        return self.by_class.rows(measures, printed=printed, totals=printed)

    def columns(self) -> Columns:
        return as_columns(self.rows(self.shown_measures(), printed=False))

    def shown_columns(self) -> Columns:
        return as_printed(self.rows(self.shown_measures(), printed=True))

    @property
    def notes(self) -> list[str]:
        amiss = risk_of_deadlock(self._finest, self._at_risk) + shortcomings(self._finest, self.precision, self._budget)
        return [
            *self.network.compiled.remarks,
            *findings(self._finest),
            *time_covered(self._finest, self.horizon, self._present),
            *amiss,
        ]
