"""What the rare, long durations of a law would add to a run that has not drawn them.

A run of N draws says little about durations that fewer than a handful in N exceed, nor about those that are
longer than the run. The law is known, so their effect can be worked out. A long service occupies a server, and
if the other servers cannot keep up, customers pile up behind it for as long as it lasts (this is the
Pollaczek-Khinchine formula). They then flood the queues downstream.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gqsim.model import SIGNAL, Law, Tail, mean_of, tail_of
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.doubts import MARGIN, Doubt, Stretch
from gqsim.simulation.statistics.traffic import Traffic

FEW_DRAWS = 3
"""Durations that a run expects fewer of than this count as unseen. Of the others it draws none in under 5% of runs."""

MOMENTS_IN_TIME = 8
"""The effect is averaged over this many times in the run, since early on it has had less time to build up."""

SIGNAL_TIMES = 10
"""A service that signals can end lasts no longer than this many of the times between them, to all intents."""

MOST_STUCK = 8
"""If more servers than this must be held up at once, the law's tail is judged as for this many, which is stricter."""

RATE_ERROR = 0.05
"""Allowed for in a measured rate, before it decides whether a mean is infinite."""

NEGLIGIBLE = 1e-5
"""An effect below this, in customers or as a share of time, is not followed downstream."""

REASON = (
    "Rare, long durations weigh on {queues}, and the run has drawn too few of them. "
    "The intervals allow for the rest of the law."
)


@dataclass
class Effects:
    """Of the unseen durations at each queue itself."""

    busy: np.ndarray
    """More servers busy, on average."""
    stalled: np.ndarray
    """The share of time for which the queue's output is upset."""
    unfinished: np.ndarray
    """The share of services that are too long to have ended so early in the run."""
    duration: np.ndarray
    """About how long one such upset lasts, as its effect on lengths weighs it."""
    pile: np.ndarray
    """More customers waiting, on average."""
    infinite: np.ndarray
    """Whether the mean length is certainly infinite."""


def long_durations(traffic: Traffic, growing: np.ndarray, stretch: Stretch, power: int = 1) -> Doubt | None:
    """With `power=2`, `mean_length` stands for the rate of arrivals times the mean square of the sojourn."""
    model, outlook = traffic.model, traffic.outlook
    if not model.laws:
        return None
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        queues = _Queues(traffic, growing, stretch)
        own = queues.effects(power)
        stalled = np.minimum(outlook.largest_upstream(np.maximum(own.stalled, own.unfinished), NEGLIGIBLE), 1)
        flood = queues.backlog_from_upstream(queues.within_room(own.pile, stalled))
        silence = outlook.largest_upstream(_product(own.stalled, own.duration), NEGLIGIBLE / queues.inflow.max())

        pile = np.where(queues.can_be_flooded(stalled > 0), _product(flood, queues.stretching), 0.0)
        pile = np.maximum(own.pile, pile)
        starved = (queues.inflow >= traffic.service_capacity) & queues.signals_can_pause(stalled > 0)
        pile += np.where(starved, _product(silence, queues.inflow * queues.stretching / 2), 0.0)
        in_service = _product(own.busy, 1 + traffic.congestion * queues.stretching)
        more_present = queues.within_room(in_service + pile, stalled)

        below = {
            "load": traffic.load,
            "mean_length": traffic.length,
            "throughput": queues.inflow,
            "kill_rate": np.minimum(queues.inflow, queues.removal),
            "loss_rate": queues.inflow,
            "miss_rate": queues.signals,
        }
        below = {name: MARGIN * stalled * value for name, value in below.items()}
        more = {"load": np.nan_to_num(own.busy / model.servers, posinf=1), "mean_length": more_present}
        above = {name: value + MARGIN * more.get(name, 0.0) for name, value in below.items()}
    return Doubt(REASON, below, above, np.minimum(MARGIN * stalled, 1), infinite=own.infinite)


def _product(small: np.ndarray, large: np.ndarray) -> np.ndarray:
    """In which nothing times infinity is nothing."""
    return np.where((small > 0) & (large > 0), small * large, 0.0)


class _Queues:
    """How each queue stands up to a pause in its service, or in its signals."""

    def __init__(self, traffic: Traffic, growing: np.ndarray, stretch: Stretch) -> None:
        self.traffic, self.model, self.outlook, self.stretch = traffic, traffic.model, traffic.outlook, stretch
        customers, self.signals = traffic.long_run_inflow(saturated=growing)
        self.inflow = np.where(self.outlook.sustained & ~growing, customers, traffic.departures)
        self.removal = traffic.removal_rate(self.signals)
        # A backlog takes this many times as long to clear as it took to build, were it the only work.
        # At a queue that grows, a pause leaves nothing to catch up with: its servers are always busy anyway.
        self.growing = growing
        load = np.minimum(traffic.load, quotient(np.maximum(self.inflow - self.removal, 0), traffic.service_capacity))
        total = self.outlook.rivals.total
        self.stretching = np.where(growing, 1.0, 1 / np.maximum(1 - total(load), 1 / (2 + total(traffic.length))))
        self.times = stretch.start + stretch.duration * (np.arange(MOMENTS_IN_TIME)[:, None] + 0.5) / MOMENTS_IN_TIME
        # No duration counts beyond the end of a question about a set time.
        self.last_time = stretch.end if stretch.is_terminating or self.outlook.replays else np.inf

    def effects(self, power: int) -> Effects:
        n = len(self.model)
        found = Effects(np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n, bool))
        for law, tail, queues in self._with_tails("service"):
            self._add_services(found, law, tail, queues, power)
        for key in ("arrival", "negative_arrival"):
            for law, tail, queues in self._with_tails(key):
                unseen = self._unseen(tail, np.full(len(queues), 1 / law.typical))
                missed = tail.excess(1, unseen, self.last_time).mean(0)
                duration = np.nan_to_num(
                    tail.excess(1 + power, unseen, self.last_time).mean(0) / missed, nan=0, posinf=np.inf
                )
                found.stalled[queues] += missed / law.typical
                found.duration[queues] = np.maximum(found.duration[queues], duration)
        return found

    def _with_tails(self, key: str) -> Iterator[tuple[Law, Tail, np.ndarray]]:
        """Each random law under this keyword, with the queues in use that have it."""
        users: dict[Law, list[int]] = defaultdict(list)
        for i, law in self.model.laws.get(key, {}).items():
            users[law].append(i)
        for law, positions in users.items():
            queues = np.array(positions)
            queues = queues[self.outlook.occupied[queues]]
            if len(queues) and (tail := tail_of(law)) is not None:
                yield law, tail, queues

    def _unseen(self, tail: Tail, rate: np.ndarray) -> np.ndarray:
        """From which length on durations that are drawn at `rate` go unseen: (times in the run, queues)."""
        too_rare = tail.exceeded_with(FEW_DRAWS / (rate * self.stretch.observed))
        return too_rare[None] if self.stretch.is_terminating else np.minimum(too_rare, self.times)

    def _add_services(self, found: Effects, law: Law, tail: Tail, queues: np.ndarray, power: int) -> None:
        from scipy.special import gammaln

        model, rate, mean = self.model, self.inflow[queues], mean_of(law)
        unseen, cut_at = self._unseen(tail, rate), np.minimum(self._longest_service(queues), self.last_time)
        missed = tail.excess(1, unseen, cut_at).mean(0)
        busy = _product(rate, missed)
        found.busy[queues] = busy if power == 1 else _product(rate, tail.excess(power, unseen, cut_at).mean(0))

        # Customers pile up while so many servers are stuck that the rest cannot keep up.
        servers, surplus = model.servers[queues], rate - self.removal[queues]
        waits = np.isfinite(servers) & ~np.isin(model.discipline[queues], ("ps", "lcfs_preemptive"))
        by_rivals = np.nan_to_num(servers - self.traffic.servers_left[queues])
        needed = np.minimum(_product(surplus, np.full(len(queues), mean)) + by_rivals, servers)
        stuck = np.maximum(servers - np.floor(needed * (1 + RATE_ERROR)), 1)
        all_stuck = np.where(waits, np.exp(stuck * np.log(busy) - gammaln(stuck + 1)), 0.0)
        # Where room is limited, so is the backlog, however long the pause.
        roomy = 1 + quotient(self.outlook.longest[queues], rate * unseen.mean(0), np.inf)
        stretching = self.stretching[queues] = np.minimum(self.stretching[queues], roomy)
        # What is held up is a share of the servers, or of all the customers that can be there.
        held_up = np.nan_to_num(busy / np.minimum(servers, self.outlook.longest[queues]), posinf=1)
        found.stalled[queues] = _product(np.maximum(all_stuck, held_up), stretching)
        found.unfinished[queues] = np.where(cut_at > self.times, tail.survival_at(self.times), 0.0).mean(0)

        duration = np.zeros(len(queues))
        for count in np.unique(np.minimum(stuck, MOST_STUCK)[waits]):
            chosen = waits & (np.minimum(stuck, MOST_STUCK) == count)
            heavy = tail.excess(1 + power / count, unseen[:, chosen], cut_at[chosen]).mean(0)
            duration[chosen] = np.where(np.isinf(heavy), np.inf, quotient(heavy, missed[chosen]) ** count)
        found.duration[queues] = duration
        piled = np.where(surplus > 0, _product(duration, surplus * stretching / 2), 0.0)
        # Signals that come faster than customers, or that empty the queue, set a limit to the pile.
        relief = np.maximum(-surplus, np.where(np.isinf(self.outlook.largest_removal), self.signals, 0.0)[queues])
        held = np.where(relief > 0, np.minimum(rate / relief, rate * duration), 0.0)
        found.pile[queues] = np.where(self.growing[queues], 0.0, _product(all_stuck, piled + held))

        # With k servers stuck at once, the mean is infinite if the moment of order 1 + 1 / k is.
        surely_stuck = np.maximum(servers - np.floor(needed * (1 - RATE_ERROR)), 1)
        signalled = self.outlook.signalled[queues]
        lasts = np.isinf(cut_at) & (self.removal[queues] < (1 - RATE_ERROR) * rate)
        if signalled.any():  # a random victim is now and then the long job, and a loop changes the rates meanwhile
            spared = model.protect_service[queues] | (model.victim[queues] == "newest")
            lasts &= ~signalled | (spared & ~self.outlook.on_a_loop[queues])
        endless = (waits & (tail.index <= 1 + 1 / surely_stuck)) | ((tail.index <= 1) & ~signalled)
        found.infinite[queues] = endless & lasts & self.outlook.sustained[queues] & np.isinf(model.capacity[queues])

    def _longest_service(self, queues: np.ndarray) -> np.ndarray:
        """By when signals will have ended any service; infinite where they leave it alone."""
        model, signals = self.model, self.signals[queues]
        if not signals.any():
            return np.full(len(queues), np.inf)
        victim, discipline = model.victim[queues], model.discipline[queues]
        all_served = (discipline == "ps") | np.isinf(model.servers[queues])
        reaches_service = np.isin(victim, ("oldest", "in_service")) | np.isinf(self.outlook.largest_removal[queues])
        reaches_service |= (discipline == "lcfs_preemptive") | (all_served & (victim == "random"))
        # Otherwise they reach it only if they clear all who wait, faster than more come.
        rate = np.where(reaches_service, signals, np.maximum(self.removal[queues] - self.inflow[queues], 0))
        rate = np.where(model.protect_service[queues], 0.0, np.minimum(rate, signals))
        per_server = np.where(model.signal_hit[queues] == "per_server", model.servers[queues], 1)
        return SIGNAL_TIMES * np.maximum(1 + self.traffic.length[queues], per_server) / rate

    def within_room(self, more: np.ndarray, upset: np.ndarray) -> np.ndarray:
        """So many `more` customers on average, or as many as fit in the share of time that a queue is `upset`."""
        room = self.outlook.longest - self.traffic.length
        return np.minimum(more, np.where(np.isinf(room), np.inf, _product(upset, room)))

    def backlog_from_upstream(self, pile: np.ndarray) -> np.ndarray:
        """The part of a `pile` upstream that can come to each queue, leaving out the time that it takes to clear.

        A queue with less traffic than the one that stalled gets no more than its share.
        """
        backlog, upstream = pile / self.stretching, self.outlook.largest_upstream
        delay = upstream(quotient(backlog, self.inflow), NEGLIGIBLE / self.inflow.max())
        return np.minimum(upstream(backlog, NEGLIGIBLE), _product(delay, self.inflow))

    def can_be_flooded(self, upset: np.ndarray) -> np.ndarray:
        """Whether the queues upstream could send more than it can serve, with those that are `upset` at full tilt."""
        traffic = self.traffic
        fastest = quotient(np.minimum(traffic.service_capacity, 1e30), np.maximum(traffic.share_served, 1e-9))
        most = self.outlook.outside_rates["arrival"] + traffic.sent_on(np.where(upset, fastest, self.inflow))
        steady_signals = np.where(self.signals_can_pause(upset), 0.0, self.removal)
        return most >= (traffic.service_capacity + steady_signals) * (1 - 1e-9)

    def signals_can_pause(self, upset: np.ndarray) -> np.ndarray:
        pausing = self.traffic.sent_on(upset.astype(float), SIGNAL) > 0
        pausing[list(self.model.laws.get("negative_arrival", ()))] = True
        return pausing
