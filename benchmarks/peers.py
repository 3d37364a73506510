"""G-networks in the two fastest other simulators, cimba and rebop.

Each function builds and compiles its model, and returns a job: a call that takes a horizon, simulates,
and returns the loads. The jobs do less than gqsim does, since they give no intervals.
"""

from __future__ import annotations

from collections.abc import Callable

import cimba
import numpy as np
import rebop
from cimba import random
from scipy import sparse

import gqsim as gq

LINE = 1024
Job = Callable[[float], np.ndarray]


class Station(cimba.Model):
    """A queue on cimba's scheduled events, which are faster than its processes."""

    end: cimba.Param[float] = 0.0
    mean_gap: cimba.Param[float] = 0.0
    customer_odds: cimba.Param[float] = 0.0
    mean_work: cimba.Param[float] = 1.0
    targets: list[cimba.Ref[Station]]
    thresholds: cimba.Array[float] = cimba.Array(0)
    customer_links: cimba.Param[int] = 0  # the targets after these get signals
    timed: cimba.Param[bool] = False  # gamma service of shape 2, and the mean sojourn of those served
    came_at: cimba.Array[float] = cimba.Array(0)
    departed: int = 0
    sojourn_time: float = 0.0
    present: int = 0
    finish_at: float = -1.0  # a completion that fires at another time belongs to a killed customer
    settled_at: float = 0.0
    busy_time: float = 0.0
    length_time: float = 0.0
    load: cimba.Output[float]

    @cimba.on_start
    def open(self):
        if self.mean_gap > 0:
            cimba.schedule(self.from_outside, random.exponential(self.mean_gap))

    # The settling of the sums is written out twice, since a call costs cimba about 6% here.

    @cimba.function
    def take(self, change: int) -> None:
        before = self.present
        if before + change >= 0:
            clock = cimba.now()
            if before > 0:
                self.busy_time += clock - self.settled_at
                self.length_time += before * (clock - self.settled_at)
            self.settled_at = clock
            self.present = before + change
            if self.timed and change > 0:
                self.came_at[(self.departed + before) % LINE] = clock
            if before == 0:
                work = random.gamma(2.0, self.mean_work / 2) if self.timed else random.exponential(self.mean_work)
                self.finish_at = clock + work
                cimba.schedule(self.finish, work)
            elif before + change == 0:
                self.finish_at = -1.0

    @cimba.event
    def from_outside(self):
        if cimba.now() <= self.end:
            self.take(1 if random.uniform() < self.customer_odds else -1)
            cimba.schedule(self.from_outside, random.exponential(self.mean_gap))

    @cimba.event
    def finish(self):
        clock = cimba.now()
        if clock == self.finish_at and clock <= self.end:
            self.busy_time += clock - self.settled_at
            self.length_time += self.present * (clock - self.settled_at)
            self.settled_at = clock
            self.present -= 1
            if self.timed:
                self.sojourn_time += clock - self.came_at[self.departed % LINE]
                self.departed += 1
            if self.present > 0:
                work = random.gamma(2.0, self.mean_work / 2) if self.timed else random.exponential(self.mean_work)
                self.finish_at = clock + work
                cimba.schedule(self.finish, work)
            links = len(self.thresholds)
            if links > 0:
                draw, link = random.uniform(), 0
                while link < links and draw >= self.thresholds[link]:
                    link += 1
                if link < links:
                    self.targets[link].take(1 if link < self.customer_links else -1)

    @cimba.on_end
    def close(self):
        self.load = (self.busy_time + min(self.present, 1) * (self.end - self.settled_at)) / self.end


class Stations(cimba.Model):
    members: list[Station]


def cimba_job(net: gq.Network) -> Job:
    model = Stations()
    model.members = stations = [Station() for _ in range(len(net))]
    plus, minus = sparse.lil_array(net.p_plus), sparse.lil_array(net.p_minus)
    for i, station in enumerate(stations):
        outside = float(net.arrival[i] + net.negative_arrival[i])
        if outside:
            station.mean_gap, station.customer_odds = 1 / outside, float(net.arrival[i]) / outside
        station.mean_work = 1 / float(net.service[i])
        station.timed = net.law("service", i) is not None
        station.came_at = cimba.Array(LINE * station.timed)
        station.targets = [stations[j] for j in plus.rows[i] + minus.rows[i]]
        station.thresholds = cimba.Array(np.cumsum(plus.data[i] + minus.data[i]).tolist())
        station.customer_links = len(plus.rows[i])

    def job(horizon: float) -> np.ndarray:
        for station in stations:
            station.end = horizon
        experiment = cimba.Experiment(model, window=cimba.Window(duration=horizon), seed=1)
        outputs = experiment.run(workers=1, on_failure="raise")
        return np.array([outputs[station].load[0, 0] for station in stations])

    return job


def rebop_job(net: gq.Network) -> Job:
    """One queue as a birth-death reaction. On networks rebop is slower than cimba."""
    reactions = rebop.Gillespie()
    reactions.add_reaction(float(net.arrival[0]), [], ["N"])
    # Its rate laws have no step function, and this quotient is one but for 1e-9.
    reactions.add_reaction(f"{net.service[0] + net.negative_arrival[0]} * N / (N + 0.000000001)", ["N"], [])
    return lambda horizon: np.array([np.mean(reactions.run({}, horizon, 20_000, rng=1)["N"].values > 0)])
