"""A synthetic closed line in gqsim, cimba, Ciw and SimPy: ten machines in a ring, with blocking after service.

Each job takes a horizon and returns `MEASURES`. Service is lognormal with a shape `sigma`, or exponential if that is 0.
"""

from __future__ import annotations

import random as python_random
from functools import partial

import cimba
import ciw
import numpy as np
import simpy
from cimba import random
from scipy import stats
from shared_model import SharedModel

import gqsim as gq

RATES = (1.2, 1.0, 1.4, 1.1, 1.3, 0.9, 1.2, 1.5, 1.0, 1.1)
MACHINES, CAPACITY, PALLETS_EACH = len(RATES), 3, 2

MEASURES = ("throughput", "mean length at the first machine", "mean length at the slowest")
SLOWEST = int(np.argmin(RATES))
RING = np.roll(np.eye(MACHINES), 1, axis=1)


def mus(sigma: float) -> list[float]:
    """Of the lognormal laws that have the `RATES`."""
    return (-np.log(RATES) - sigma**2 / 2).tolist()


def network(sigma: float) -> gq.Network:
    service = [stats.lognorm(sigma, scale=np.exp(mu)) for mu in mus(sigma)] if sigma else RATES
    pallets = [PALLETS_EACH] * MACHINES
    return gq.Network(service=service, p_plus=RING, capacity=CAPACITY, when_full="block", population=pallets)


def read(run: gq.Run) -> np.ndarray:
    return np.array([run.throughput.mean[0], *run.mean_length.mean[[0, SLOWEST]]])


class Machine(cimba.Model):
    end: cimba.Param[float] = 0.0
    mean_work: cimba.Param[float] = 1.0
    mu: cimba.Param[float] = 0.0
    sigma: cimba.Param[float] = 0.0
    before: cimba.Ref[Machine]
    after: cimba.Ref[Machine]
    present: int = PALLETS_EACH
    is_blocked: bool = False
    done: int = 0
    settled_at: float = 0.0
    length_time: float = 0.0
    throughput: cimba.Output[float]
    mean_length: cimba.Output[float]

    @cimba.on_start
    def open(self):
        # Each draw is written out in place, since a call would slow cimba by a few per cent.
        work = random.lognormal(self.mu, self.sigma) if self.sigma > 0 else random.exponential(self.mean_work)
        cimba.schedule(self.finish, work)

    @cimba.function
    def change(self, by: int, clock: float) -> None:
        self.length_time += self.present * (clock - self.settled_at)
        self.settled_at = clock
        self.present += by
        if self.present == 1 if by > 0 else self.present > 0:
            work = random.lognormal(self.mu, self.sigma) if self.sigma > 0 else random.exponential(self.mean_work)
            cimba.schedule(self.finish, work)

    @cimba.event
    def finish(self):
        clock = cimba.now()
        if clock <= self.end:
            self.done += 1
            if self.after.present == CAPACITY:
                self.is_blocked = True
                return
            self.after.change(1, clock)
            machine = self
            while machine.before.is_blocked:  # each passes a pallet on and takes one in, so its length stays
                mu, sigma = machine.mu, machine.sigma
                work = random.lognormal(mu, sigma) if sigma > 0 else random.exponential(machine.mean_work)
                cimba.schedule(machine.finish, work)
                machine = machine.before
                machine.is_blocked = False
            machine.change(-1, clock)

    @cimba.on_end
    def close(self):
        self.throughput = self.done / self.end
        self.mean_length = (self.length_time + self.present * (self.end - self.settled_at)) / self.end


class Line(cimba.Model):
    machines: list[Machine]


def in_cimba(sigma: float, horizon: float, seed: int) -> np.ndarray:
    line = Line()
    line.machines = machines = [Machine() for _ in RATES]
    for i, machine in enumerate(machines):
        machine.end, machine.mean_work = horizon, 1 / RATES[i]
        machine.mu, machine.sigma = mus(sigma)[i], sigma
        machine.before, machine.after = machines[i - 1], machines[(i + 1) % MACHINES]
    found = cimba.Experiment(line, window=cimba.Window(duration=horizon), seed=seed).run(workers=1, on_failure="raise")
    first, slowest = found[machines[0]], found[machines[SLOWEST]]
    return np.array([first.throughput[0, 0], first.mean_length[0, 0], slowest.mean_length[0, 0]])


def in_simpy(sigma: float, horizon: float, seed: int) -> np.ndarray:
    """On timeouts with callbacks, which are faster than its processes and stores."""
    env, draws, mu = simpy.Environment(), python_random.Random(seed), mus(sigma)
    present, is_blocked, done = [PALLETS_EACH] * MACHINES, [False] * MACHINES, [0] * MACHINES
    length_time = [PALLETS_EACH * horizon] * MACHINES  # a change lasts until the horizon

    def start(i: int) -> None:
        work = draws.lognormvariate(mu[i], sigma) if sigma else draws.expovariate(RATES[i])
        env.timeout(work, i).callbacks.append(finish)

    def finish(event: simpy.Event) -> None:
        i, time_left = event.value, horizon - env.now
        after = (i + 1) % MACHINES
        done[i] += 1
        if present[after] == CAPACITY:
            is_blocked[i] = True
            return
        present[after] += 1
        length_time[after] += time_left
        if present[after] == 1:
            start(after)
        while is_blocked[i - 1]:
            start(i)
            i = (i - 1) % MACHINES
            is_blocked[i] = False
        present[i] -= 1
        length_time[i] -= time_left
        if present[i]:
            start(i)

    for i in range(MACHINES):
        start(i)
    env.run(horizon)
    return np.array([done[0], length_time[0], length_time[SLOWEST]]) / horizon


def in_ciw(sigma: float, horizon: float, seed: int) -> np.ndarray:
    laws = [ciw.dists.Lognormal(mu, sigma) for mu in mus(sigma)] if sigma else map(ciw.dists.Exponential, RATES)
    line = ciw.create_network(
        arrival_distributions=[ciw.dists.Sequential([0.0, np.inf]) for _ in RATES],
        batching_distributions=[ciw.dists.Deterministic(PALLETS_EACH) for _ in RATES],
        service_distributions=list(laws),
        number_of_servers=[1] * MACHINES,
        queue_capacities=[CAPACITY - 1] * MACHINES,
        routing=RING.tolist(),
    )
    ciw.seed(seed)
    simulation, sums = ciw.Simulation(line), np.zeros(3)
    simulation.simulate_until_max_time(horizon)
    for record in simulation.get_all_records():
        if record.node == 1:
            sums[:2] += 1, record.exit_date - record.arrival_date
        elif record.node == SLOWEST + 1:
            sums[2] += record.exit_date - record.arrival_date
    return sums / horizon


def model(sigma: float) -> SharedModel:
    peers = {"cimba": in_cimba, "SimPy": in_simpy, "Ciw": in_ciw}
    return SharedModel(network(sigma), MEASURES, read, {name: partial(job, sigma) for name, job in peers.items()})
