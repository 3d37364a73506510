"""Read a run's slices: which queues grow, where the warm-up ends, and whether slices are long enough.

stopping.md, doubts.md and unbounded.md in docs/background/ explain each rule.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gqsim import _engine
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.growth import growing_queues
from gqsim.simulation.statistics.outlook import Outlook
from gqsim.simulation.statistics.traffic import Traffic

FEWEST_DEPARTURES = 100
"""In a run with fewer of some class, over all queues, the spread between slices means little."""

GROWTH_ERRORS = 5.5
"""Standard errors by which a rise must exceed a random walk's: with the allowance below, 6 for one run, which
chance gives once in a billion."""
FILLING_ERRORS = 0.5
"""More for each replication's worth of standard error, since a stable queue rises alike in all as it fills."""

MEMORIES = 64
"""One run must last so many, and a slice at least one. The error of a mean length is then a quarter at most."""
QUIET_ERRORS = 4
"""Standard errors by which the lengths behind that memory may be too low."""

WARMUP_BAND = 3
"""Standard deviations around its later mean within which a length has forgotten the start."""
WARMUP_MARGIN = 1.5
"""The warm-up is this many times what it took to enter that band, as some bias is left within it."""

ODDS_AGAINST_CORRELATION = 100
"""Independent slices are taken for correlated, at some queue, in fewer than one run in this many."""
TREND = 0.75
"""In the mean of replications, slices may be correlated. This much correlation is a trend."""

SLIGHT_SHARE = 0.01
"""A class with less than this share of a queue's customers does not pass its memory on to the others."""

ROUNDING = 1e-9
"""Relative differences between slices below this are rounding."""


@dataclass
class Window:
    """The stretch of time that a run's slices cover."""

    start: float
    span: float
    """Of one slice."""
    replications: int = 1
    finds_warmup: bool = True
    """False if the user chose the start."""
    is_set_time: bool = False
    cuts: list[int] | None = None
    """The numbers of slices that a warm-up may take, if not any."""

    @property
    def is_terminating(self) -> bool:
        return self.is_set_time or (self.replications > 1 and self.start == 0 and not self.finds_warmup)


@dataclass
class Diagnosis:
    """Each array has an entry for each queue."""

    cut: int
    """Slices to drop as warm-up."""
    growing: np.ndarray
    growth_rate: np.ndarray
    growth_stderr: np.ndarray
    correlation: np.ndarray
    """Of the mean length, from one kept slice to the next."""
    spread: np.ndarray
    """The standard deviation of the mean length over the kept slices."""
    drift: np.ndarray
    """Customers gained per unit of time, from the first kept slice to the last."""
    visits: np.ndarray
    """How many visits a customer makes from each queue on: until it leaves, or comes home in a closed part."""
    memory: np.ndarray
    """About how long the length takes to forget its past."""
    long_enough: np.ndarray
    """Whether the run is long beside that memory, so that its spread gives the error of its means."""
    start_bias: dict[str, np.ndarray]
    """If the user chose the warm-up: by how much each measure exceeds what the run's own choice would give."""


def diagnose(series: Mapping[str, np.ndarray], outlook: Outlook, window: Window) -> Diagnosis:
    """`series` has each measure by name, with shape (slices, queues). They may be means over replications."""
    length, span, replications = series["mean_length"], window.span, window.replications
    half = len(length) // 2
    late = Traffic(outlook, {name: values[half:].sum(0) / (len(values) - half) for name, values in series.items()})
    _, late_variance, _ = _engine.describe(length[half:])

    errors, rivals = GROWTH_ERRORS + FILLING_ERRORS * math.sqrt(replications), outlook.rivals
    growth, growth_stderr = _slope(length[half:], late.departures / replications, window)
    rising = growth > errors * growth_stderr
    if rivals.exist:  # many classes may each grow too slowly to tell
        together, stderr = _slope(rivals.total(length[half:]), rivals.total(late.departures) / replications, window)
        rising |= (together > errors * stderr) & (growth > 0) & late.is_captive
    if outlook.detours.has_retry_loop:
        rising = np.where(outlook.detours.retry_loop >= 0, _rise_of_loops(length[half:], late, window) > errors, rising)
    growing = np.zeros(outlook.size, bool) if window.is_terminating else growing_queues(late, rising & outlook.can_grow)

    passes_on = (outlook.sustained & ~growing) | _away_from_home(outlook, late.length)
    diverted = {cause: np.where(passes_on, share, 0.0) for cause, share in late.share_diverted.items()}
    visits = outlook.links.visits_ahead(np.where(passes_on, late.share_served, 0.0), diverted)
    memory = np.where(growing | ~outlook.occupied, 0.0, _memory(late, late_variance, visits))
    if rivals.exist:  # a class remembers as long as those that hold it up
        passed_on = rivals.largest(np.where(late.share_of_queue > SLIGHT_SHARE, memory, 0.0))
        memory = np.where(memory > 0, np.maximum(memory, passed_on), 0.0)
    if outlook.detours.can_be_blocked.any():  # and a queue as long as those that block it
        passed_back = outlook.detours.at_any_blocker(np.where(late.length > 0, memory, 0.0), memory.max() * ROUNDING)
        is_blocked = (memory > 0) & ((late.blocked > 0) | np.isinf(outlook.model.servers))
        memory = np.where(is_blocked, np.maximum(memory, passed_back), memory)
    felt = np.where(late.length > 0, memory, 0.0)  # a queue that stayed empty has nothing to forget

    cut = _warmup(length, ~growing, late.length, late_variance)
    if replications > 1:
        # Slices need not be independent here, but the start must be forgotten to within the smaller error.
        needed = felt * (2 + math.log(replications))
        cut = max(cut, math.ceil(min((needed.max() - window.start) / span, half)))
        outlasts_memory = needed <= (0.0 if window.is_terminating else window.start + cut * span)
    else:
        # A short run that happens to be quiet understates the memory, so its lengths are taken at their highest.
        error = QUIET_ERRORS * np.sqrt(_engine.describe(length)[1] / len(length))
        caution = (1 + np.minimum(error / (1 + late.length), late.congestion)) ** 2
        needed = np.maximum(felt * caution, 2 * np.minimum(late.stay, felt))
        outlasts_memory = MEMORIES * needed <= span * min(len(length), MEMORIES)

    start_bias = {}
    if not window.finds_warmup:
        if not (window.is_terminating or outlook.replays):
            start_bias = {name: values.mean(0) - values[cut:].mean(0) for name, values in series.items()}
        cut = 0
    if window.cuts is not None:
        cut = min(allowed for allowed in window.cuts if allowed >= cut)

    kept = length[cut:]
    _, variance, correlation = _engine.describe(kept)
    by_chance = math.sqrt(2 * math.log(ODDS_AGAINST_CORRELATION * outlook.size) / len(kept))
    long_enough = growing | (outlasts_memory & (correlation < max(by_chance, TREND if replications > 1 else 0)))
    has_too_few = rivals.in_class(late.departures, np.add) * span * len(kept) * replications < FEWEST_DEPARTURES
    if has_too_few.any():
        long_enough &= growing | ~has_too_few | ~(outlook.links.fed | (late.departures > 0))
    if window.is_set_time:  # there is nothing to forget, and only replications show the error
        long_enough = np.full(outlook.size, replications > 1)

    spread = np.sqrt(variance)
    drift = (kept[-1] - kept[0]) / ((len(kept) - 1) * span)
    return Diagnosis(
        cut, growing, growth, growth_stderr, correlation, spread, drift, visits, memory, long_enough, start_bias
    )


def _away_from_home(outlook: Outlook, length: np.ndarray) -> np.ndarray:
    """The queues of each closed part but its longest, which is its *home*.

    Customers there never leave, so their visits are counted until they are home. These are many if the part
    falls into groups of queues that customers seldom pass between.
    """
    away = outlook.closed_part >= 0
    if away.any():
        longest_first = np.argsort(-length)
        _, first_of_each = np.unique(outlook.closed_part[longest_first], return_index=True)
        away[longest_first[first_of_each]] = False
    return away


def _slope(length: np.ndarray, departure_rate: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Of each column, and its standard error if the column were a random walk."""
    steps = len(length) - 1
    rise, noise = _engine.describe_steps(length)
    # Averaging a walk over slices shrinks its increments' variance to 2/3. A few smooth increments can
    # hide it altogether, so it is taken as no less than that of Poisson arrivals and departures.
    poisson = 2 * departure_rate * window.span + (np.abs(rise) + 1 / steps) / window.replications
    return rise / window.span, np.sqrt(np.maximum(1.5 * noise, poisson) / steps) / window.span


def _rise_of_loops(length: np.ndarray, traffic: Traffic, window: Window) -> np.ndarray:
    """Of the retry loop that each queue is in, in standard errors. Going round adds no noise to a loop's total."""
    in_loop = traffic.outlook.detours.in_loop
    leaving = np.where(np.isinf(traffic.model.servers), 0.0, traffic.served) + traffic.killed
    rise, stderr = _slope(np.array([in_loop(row) for row in length]), in_loop(leaving) / window.replications, window)
    return rise / stderr


def _memory(traffic: Traffic, variance: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """A customer's stay, times the visits that it goes on to make or the others that it holds up."""
    outlook, held_up = traffic.outlook, traffic.congestion
    if outlook.has_upsets:  # those who come in one batch, or wait out one repair, are held up together
        held_up = np.minimum(held_up, quotient(2 * traffic.crowd_load, 1 - traffic.crowd_load, np.inf))
    if outlook.detours.has_retry_loop:  # it is like one queue, in which a stay is all of a customer's tries
        in_loop, load = outlook.detours.in_loop, traffic.crowd_load
        crowding = in_loop(quotient(load, 1 - load, np.inf), np.maximum)
        visits = visits * (1 + np.minimum(crowding, in_loop(traffic.length)))
    if outlook.can_grow.all():
        return traffic.stay * np.maximum(visits, 1 + held_up)
    # A bounded queue can be long and steady. Its memory is the time that a random walk takes to cover its range.
    walk = quotient(variance, traffic.departures)
    own = np.where(outlook.can_grow, traffic.stay * (1 + held_up), walk)
    if (impatient := traffic.model.can_abandon & np.isinf(traffic.model.capacity) & ~outlook.can_grow).any():
        until_all_gave_up = np.minimum(traffic.stay * (1 + held_up), outlook.mean_time("patience"))
        own = np.where(impatient, np.maximum(own, until_all_gave_up), own)
    return np.maximum(traffic.stay * visits, own)


def _warmup(length: np.ndarray, steady: np.ndarray, later_mean: np.ndarray, later_variance: np.ndarray) -> int:
    """One slice, and half again as many as it takes every queue, and their sum, to reach its later range."""
    half = len(length) // 2

    def lead_in(series: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> int:
        return _engine.rows_outside(series[:half], mean, WARMUP_BAND * np.sqrt(variance) + ROUNDING * mean)

    total = length @ steady[:, None]
    total_mean, total_variance, _ = _engine.describe(total[half:])
    lead = max(
        lead_in(length, later_mean, np.where(steady, later_variance, np.inf)),
        lead_in(total, total_mean, total_variance),
    )
    return min(1 + math.ceil(WARMUP_MARGIN * lead), half)
