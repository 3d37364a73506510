"""What a run's slices come to: an estimate for every sum, and whether those can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from gqsim.estimate import Estimate, Values
from gqsim.measures import MEASURES, magnitudes
from gqsim.simulation.engines.deadlock import Deadlock
from gqsim.simulation.engines.replication import Ending
from gqsim.simulation.engines.windows import WindowSums
from gqsim.simulation.histograms import Histograms
from gqsim.simulation.request import Request
from gqsim.simulation.statistics import doubts
from gqsim.simulation.statistics.averages import Averages, Ensemble, batch_means, quotient
from gqsim.simulation.statistics.between_classes import rare_classes, shared_delays
from gqsim.simulation.statistics.diagnosis import Diagnosis, Window, diagnose
from gqsim.simulation.statistics.doubts import Doubt, Stretch
from gqsim.simulation.statistics.long_durations import long_durations
from gqsim.simulation.statistics.rare_events import RareEvents
from gqsim.simulation.statistics.traffic import Traffic
from gqsim.simulation.statistics.window_batches import WindowBatches
from gqsim.simulation.views import finest

FEW_EVENTS = 0.1
"""A standard error of this share of its mean stands for about a hundred independent events. With fewer, the
spread cannot be relied on to show how much they bunch."""

SLIGHT_DOUBT = 0.01
"""A doubt below this share of its estimate widens the interval, and does not unsettle the queue."""

GROSS_DOUBT = 0.1
"""A doubt above this share of its estimate unsettles the queue, even if chance alone leaves as much open."""

WANDERING = 0.7
"""A queue whose slices are this correlated when the budget ends cannot be told from a critical one."""

EMPTY_SLICES = 8
"""Enough for a diagnosis, in the summary of a run that has no averages."""


def _diagnosed(
    request: Request,
    slices: np.ndarray,
    warmup: float | None,
    start: float,
    end: float,
    replications: int,
    bins: Histograms | None,
) -> tuple[Diagnosis, Stretch]:
    timetable, cuts = request.timetable, bins.starts if bins else None
    window = Window(start, (end - start) / len(slices), replications, warmup is None, timetable.is_set_time, cuts)
    diagnosis = diagnose(request.series_in(slices), request.outlook, window)
    return diagnosis, Stretch(start + diagnosis.cut * window.span, end, replications, timetable.is_set_time)


@dataclass
class Summary:
    request: Request
    diagnosis: Diagnosis
    averages: Averages
    stretch: Stretch
    other_basin: Doubt | None = None
    """What runs from other starts have shown."""
    budget_spent: bool = False
    gave_up: bool = False
    """Whether the run stopped because the rest of its budget would plainly not have been enough."""
    whole_averages: Averages | None = None
    """With classes a summary is of the cells, and these are the averages of every place, for `Totals`."""
    deadlock: Deadlock | None = None
    """If there was one, the averages are empty and every estimate is NaN."""
    windows: WindowBatches | None = None
    _estimates: dict[str, Estimate] = field(default_factory=dict, init=False)

    @classmethod
    def of_one(
        cls,
        request: Request,
        slices: np.ndarray,
        bins: Histograms | None,
        warmup: float | None,
        end: float,
        start: float = 0.0,
    ) -> Summary:
        """From slices that cover the time from `warmup`, or from `start` if it is still to be found, to `end`."""
        judged = finest(request)
        diagnosis, stretch = _diagnosed(judged, slices, warmup, warmup or start, end, 1, bins)
        averages = batch_means(slices[diagnosis.cut :], request.ratios, request.little_sums)
        if bins:
            averages = bins.widen(request, averages, diagnosis.cut, stretch.observed)
        return cls(judged, diagnosis, judged.own_averages(averages), stretch, whole_averages=averages)

    @classmethod
    def of_many(
        cls,
        request: Request,
        ensemble: Ensemble,
        bins: Histograms | None,
        warmup: float | None,
        end: float,
        start: float = 0.0,
    ) -> Summary:
        judged = finest(request)
        diagnosis, stretch = _diagnosed(
            judged, ensemble.mean_slices(), warmup, warmup or start, end, ensemble.count, bins
        )
        averages = ensemble.averages(
            diagnosis.cut, share_inputs=bool(request.model.laws) and not stretch.is_terminating
        )
        if bins:
            averages = bins.widen(request, averages, diagnosis.cut, stretch.observed)
        return cls(judged, diagnosis, judged.own_averages(averages), stretch, whole_averages=averages)

    @classmethod
    def of_deadlock(cls, request: Request, endings: list[Ending]) -> Summary:
        """Of replications, some or all of which ended in one."""
        end = max(ending.time for ending in endings) or 1.0
        bins = Histograms(request, 0) if request.sojourn else None
        empty = cls.of_one(request, np.zeros((EMPTY_SLICES, request.slice_width)), bins, 0.0, end)
        empty.diagnosis.growing[:] = False
        empty.windows = WindowBatches.of_slices(WindowSums.zeros(request, 1)) if request.window else None
        return replace(empty, deadlock=Deadlock.among(request.model, [ending.deadlock for ending in endings]))

    def __reduce__(self) -> tuple[type[Summary], tuple[object, ...]]:
        """Without what is cached, which holds on to compiled tables."""
        return Summary, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    @cached_property
    def traffic(self) -> Traffic:
        """After the warm-up."""
        return Traffic(self.request.outlook, self.request.series(self.averages.mean))

    def estimate(self, columns: slice, rise: Values, fall: Values = 0.0) -> Estimate:
        """Of some sums per unit of time, allowing for chance alone.

        `rise` and `fall` are what one rare event could add to each sum, and take from it.
        """
        averages, observed = self.averages, self.stretch.observed
        mean, stderr, jump = averages.mean[columns], averages.stderr[columns], averages.jump[columns]
        if self.deadlock:
            return Estimate.unknown(len(mean))
        return Estimate.of(
            mean, stderr, averages.dof, np.maximum(rise / observed, jump), np.maximum(fall / observed, -jump)
        )

    def reported(self, found: Estimate) -> Estimate:
        """As a result gives it. One run about a set time is one path, which does not show its own error."""
        return found.without_interval() if self.is_one_path else found

    @property
    def is_one_path(self) -> bool:
        return self.stretch.is_set_time and self.stretch.replications == 1

    def measure(self, name: str) -> Estimate:
        """A measure that is one of the sums, with every doubt allowed for."""
        if name not in self._estimates:
            self._estimates[name] = self._measure(name)
        return self._estimates[name]

    def _measure(self, name: str) -> Estimate:
        if self.deadlock:
            return Estimate.unknown(len(self.request.model))
        if name not in self.request.summed_measures:
            return Estimate.exact(np.zeros(len(self.request.model)))
        found, outlook = self._by_chance[name], self.request.outlook
        if (short := self.short_run) is not None:
            found = found.widened(short.below.get(name, 0.0), short.above.get(name, 0.0))
        if name == "mean_length" and not outlook.replays:
            found = found.steepened(self.slack)
        elif outlook.detours.has_retry_loop and name in self.traffic.going_round:
            rate = self.traffic.going_round[name]
            found = found.steepened(np.where(rate > 0, self.traffic.departures + self.traffic.lost, np.inf))
        for doubt in self.doubts:
            found = found.widened(doubt.below.get(name, 0.0), doubt.above.get(name, 0.0))
        if name == "mean_length":
            return self._unbounded_lengths(found.within(0, np.maximum(outlook.longest, found.mean) * outlook.occupied))
        most = 1.0 if MEASURES[name].unit == "share" else np.inf
        return found.within(0, np.where(self._can_happen(name), most, 0.0))

    def _can_happen(self, name: str) -> np.ndarray:
        return (self._one_more[name] > 0) | (self._by_chance[name].mean > 0)

    def _unbounded_lengths(self, found: Estimate) -> Estimate:
        if self.infinite.any():
            found = found.where(~self.infinite, np.inf)
        if self.budget_spent:
            crowded = self.request.outlook.can_grow & (self.traffic.waiting > 1) & ~self.infinite
            wandering = crowded & (self.diagnosis.correlation > WANDERING)
            unknown = Estimate(
                np.full(len(wandering), np.nan), found.stderr, found.low, np.full(len(wandering), np.inf)
            )
            found = found.where(~wandering, unknown)
        return found

    @cached_property
    def infinite(self) -> np.ndarray:
        """Where the mean length is, by growth or by the tail of a law."""
        return self.diagnosis.growing | self.infinite_by_law

    @cached_property
    def infinite_by_law(self) -> np.ndarray:
        tails = self._long_durations
        if tails is None or tails.infinite is None:
            return np.zeros(len(self.request.model), bool)
        return tails.infinite & ~self.diagnosis.growing

    @property
    def slack(self) -> np.ndarray:
        """How far a length may be off before the load could be 1: the customers who wait, and the idle servers."""
        traffic, rivals = self.traffic, self.request.outlook.rivals
        slack = 1 + rivals.total(traffic.waiting) + self.request.model.servers - rivals.total(traffic.busy_servers)
        if (in_a_loop := traffic.outlook.detours.retry_loop >= 0).any():  # those who are to try again wait too
            slack = np.where(in_a_loop & traffic.outlook.can_grow, np.minimum(slack, 1 + traffic.length), slack)
        if not rivals.exist:
            return slack
        above = self._by_chance["mean_length"].high - traffic.length  # each class has its share of the error
        return slack * np.maximum(quotient(above, rivals.total(above)), np.finfo(float).tiny)

    @cached_property
    def _by_chance(self) -> dict[str, Estimate]:
        found = {}
        for name, one_more in self._one_more.items():
            is_count = MEASURES[name].unit == "rate"
            found[name] = self.estimate(self.request.columns_of(name), one_more, 0.0 if is_count else one_more)
        return found

    def are_few(self, columns: slice) -> np.ndarray:
        """Whether each of these sums rests on few events."""
        return self.averages.stderr[columns] >= FEW_EVENTS * self.averages.mean[columns]

    def one_more(self, name: str) -> np.ndarray:
        """What one more customer, or one more burst, would add to a measure's sum; zero where it cannot happen."""
        return self._one_more.get(name, np.zeros(len(self.request.model)))

    @property
    def rare_events(self) -> RareEvents:
        return RareEvents(self)

    @cached_property
    def _one_more(self) -> dict[str, np.ndarray]:
        return self.rare_events.one_more()

    @cached_property
    def short_run(self) -> Doubt | None:
        return None if self.deadlock else doubts.short_run(self.traffic, self.diagnosis, self.stretch)

    @cached_property
    def start_left_in(self) -> Doubt | None:
        return doubts.start_left_in(self.traffic, self.diagnosis, self._by_chance)

    @cached_property
    def _long_durations(self) -> Doubt | None:
        if self.deadlock:
            return None
        return shared_delays(self.traffic, long_durations(self.traffic, self.diagnosis.growing, self.stretch))

    @cached_property
    def doubts(self) -> list[Doubt]:
        """All but that of a short run."""
        is_plain = not (self.request.model.laws or self.request.initial.any() or self.request.outlook.rivals.exist)
        is_plain &= not (self.request.outlook.has_upsets or self.request.outlook.detours.has_diversions)
        if self.deadlock or (is_plain and not (self.other_basin or self.start_left_in)):
            return []
        traffic, stretch = self.traffic, self.stretch
        if stretch.is_terminating:
            return list(filter(None, [self._long_durations, rare_classes(traffic, self.diagnosis.growing, stretch)]))
        rare_trip = np.where(self.are_few(self.request.columns_of("mean_length")), self.one_more("mean_length"), 0.0)
        trip = np.maximum(rare_trip, np.where(self.diagnosis.long_enough, 0.0, self.diagnosis.memory))
        found = (
            self._long_durations,
            rare_classes(traffic, self.diagnosis.growing, stretch),
            doubts.traces_not_yet_repeated(traffic, stretch),
            doubts.customers_yet_to_leave(traffic),
            doubts.retries_without_end(traffic, self.diagnosis.growing),
            doubts.closed_parts_left_to_chance(traffic, stretch),
            doubts.slow_trips_in_a_closed_part(traffic, trip, stretch),
            self.start_left_in,
            self.other_basin,
        )
        return [doubt for doubt in found if doubt is not None]

    def doubt_about(self, name: str) -> np.ndarray:
        """All the doubts about one measure together, on its more doubtful side."""
        total = np.zeros(len(self.request.model))
        if name not in self._one_more:
            return total
        for doubt in [*self.doubts, *filter(None, [self.short_run])]:
            total += np.maximum(doubt.below.get(name, 0.0), doubt.above.get(name, 0.0))
        return np.where(self._can_happen(name), total, 0.0)

    @cached_property
    def missed_time(self) -> np.ndarray:
        """The share of time that each queue may spend in states that the run has missed."""
        shares = [doubt.time_share for doubt in [*self.doubts, *filter(None, [self.short_run])]]
        return np.minimum(sum(shares, np.zeros(len(self.request.model))), 1)

    @cached_property
    def _magnitudes(self) -> dict[str, np.ndarray]:
        means = {name: self._by_chance[name].mean for name in self.request.promised_measures}
        means["mean_length"] = np.where(self.infinite, np.inf, means["mean_length"])
        found, growing = magnitudes(means, len(self.request.model) // len(self.request.net)), self.diagnosis.growing
        if self.request.outlook.rivals.exist and growing.any():  # a class that is starved has no size of its own
            found = {name: np.where(growing, overall, found[name]) for name, overall in magnitudes(means).items()}
        return found

    def weighs_on(self, doubt: Doubt, share: float = SLIGHT_DOUBT) -> np.ndarray:
        """The queues at which a doubt is above this share of an estimate, and gross or above the error by chance."""
        found = np.zeros(len(self.request.model), bool)
        for name, magnitude in self._magnitudes.items():
            sampled, slight, gross = self._by_chance[name], share * magnitude, GROSS_DOUBT * magnitude
            weighs = doubt.below.get(name, 0.0) > np.maximum(slight, np.minimum(sampled.mean - sampled.low, gross))
            weighs |= doubt.above.get(name, 0.0) > np.maximum(slight, np.minimum(sampled.high - sampled.mean, gross))
            weighs &= self._can_happen(name)
            found |= weighs & ~self.infinite if name == "mean_length" else weighs
        return found

    @cached_property
    def doubted(self) -> np.ndarray:
        found = np.zeros(len(self.request.model), bool)
        for doubt in self.doubts:
            found |= self.weighs_on(doubt)
        return found

    @cached_property
    def settled(self) -> np.ndarray:
        """The queues whose intervals rest on the run's own spread, and on little else."""
        length = self.measure("mean_length")
        open_ended = np.isinf(length.high) & ~self.infinite
        return self.diagnosis.long_enough & ~self.doubted & ~open_ended & (self.deadlock is None)

    def out_of_reach(self, precision: float, longer: float) -> np.ndarray:
        """The queues that a run so many times `longer` would still leave in doubt."""
        lasting = [doubt for doubt in self.doubts if doubt.lasting]
        extended = replace(self.stretch, end=self.stretch.end * longer)
        if self.doubted.any() and (tails := long_durations(self.traffic, self.diagnosis.growing, extended)):
            lasting.append(shared_delays(self.traffic, tails) or tails)
        found = np.zeros(len(self.request.model), bool)
        for doubt in lasting:
            found |= self.weighs_on(doubt, precision)
        return found

    @cached_property
    def growth_rate(self) -> Estimate:
        diagnosis = self.diagnosis
        if self.deadlock:
            return Estimate.unknown(len(self.request.model))
        unseen_batch = self._one_more["kill_rate"] / self.stretch.observed
        found = Estimate.of(diagnosis.growth_rate, diagnosis.growth_stderr, self.averages.dof, fall=unseen_batch)
        doubt = self.doubt_about("throughput") + self.doubt_about("kill_rate")
        doubt = doubt + self.missed_time * np.abs(diagnosis.growth_rate)
        return self.reported(found.widened(doubt, doubt))

    @cached_property
    def imprecision(self) -> np.ndarray:
        """For each queue, its widest interval's reach as a share of the estimate."""
        return np.max([self.measure(name).reach / magnitude for name, magnitude in self._magnitudes.items()], axis=0)
