"""A synthetic call centre in gqsim, cimba, Ciw and SimPy: 200 agents, two priorities, patience, lognormal calls.

Each job takes a horizon and returns `MEASURES`. Time is in minutes. In cimba and SimPy a caller's patience is no
event: it is looked at only when an agent is free, which is the fastest way that gives the same answers.
"""

from __future__ import annotations

import math
import random as python_random
from collections import deque

import cimba
import ciw
import numpy as np
import simpy
from cimba import random
from scipy import stats
from shared_model import SharedModel

import gqsim as gq

AGENTS, ARRIVAL, URGENT_SHARE, MEAN_PATIENCE, MEAN_CALL, SIGMA = 200, 52.0, 0.25, 2.0, 4.0, 0.8
MU = math.log(MEAN_CALL) - SIGMA**2 / 2
LINE = 4096
"""Far more callers than ever wait."""

MEASURES = ("urgent hang-ups", "other hang-ups", "urgent waiting", "other waiting")
"""Hang-ups a minute, and the mean numbers waiting."""

NET = gq.Network(
    names=["agents"],
    classes=["urgent", "other"],
    arrival={("agents", "urgent"): ARRIVAL * URGENT_SHARE, ("agents", "other"): ARRIVAL * (1 - URGENT_SHARE)},
    service=stats.lognorm(SIGMA, scale=math.exp(MU)),
    servers=AGENTS,
    discipline="priority",
    patience=1 / MEAN_PATIENCE,
)


def read(run: gq.Run) -> np.ndarray:
    by_class = run.by_class
    waiting = by_class.mean_length.mean - AGENTS * by_class.load.mean
    return np.append(by_class.abandon_rate.mean, waiting)


class Centre(cimba.Model):
    end: cimba.Param[float] = 0.0
    came_at: cimba.Array[float] = cimba.Array(2 * LINE)
    patience: cimba.Array[float] = cimba.Array(2 * LINE)
    heads_and_tails: cimba.Array[int] = cimba.Array(4)
    sums: cimba.Array[float] = cimba.Array(4)
    busy: int = 0
    urgent_hang_ups: cimba.Output[float]
    other_hang_ups: cimba.Output[float]
    urgent_waiting: cimba.Output[float]
    other_waiting: cimba.Output[float]

    @cimba.on_start
    def open(self):
        cimba.schedule(self.call, random.exponential(1 / ARRIVAL))

    @cimba.event
    def call(self):
        clock = cimba.now()
        if clock <= self.end:
            cimba.schedule(self.call, random.exponential(1 / ARRIVAL))
            if self.busy < AGENTS:
                self.busy += 1
                cimba.schedule(self.finish, random.lognormal(MU, SIGMA))
            else:
                kind = 0 if random.uniform() < URGENT_SHARE else 1
                position = kind * LINE + self.heads_and_tails[2 + kind] % LINE
                self.heads_and_tails[2 + kind] += 1
                self.came_at[position] = clock
                self.patience[position] = random.exponential(MEAN_PATIENCE)

    @cimba.event
    def finish(self):
        clock = cimba.now()
        for kind in range(2):
            while self.heads_and_tails[kind] < self.heads_and_tails[2 + kind]:
                position = kind * LINE + self.heads_and_tails[kind] % LINE
                self.heads_and_tails[kind] += 1
                wait = clock - self.came_at[position]
                if wait < self.patience[position]:
                    self.sums[2 + kind] += wait
                    cimba.schedule(self.finish, random.lognormal(MU, SIGMA))
                    return
                self.sums[kind] += 1
                self.sums[2 + kind] += self.patience[position]
        self.busy -= 1

    @cimba.on_end
    def close(self):
        self.urgent_hang_ups = self.sums[0] / self.end
        self.other_hang_ups = self.sums[1] / self.end
        self.urgent_waiting = self.sums[2] / self.end
        self.other_waiting = self.sums[3] / self.end


def in_cimba(horizon: float, seed: int) -> np.ndarray:
    centre = Centre()
    centre.end = horizon
    experiment = cimba.Experiment(centre, window=cimba.Window(duration=horizon), seed=seed)
    found = experiment.run(workers=1, on_failure="raise")[centre]
    outputs = found.urgent_hang_ups, found.other_hang_ups, found.urgent_waiting, found.other_waiting
    return np.array([output[0, 0] for output in outputs])


def in_simpy(horizon: float, seed: int) -> np.ndarray:
    """On timeouts with callbacks, which are faster than its processes and resources."""
    env, draws = simpy.Environment(), python_random.Random(seed)
    lines: tuple[deque[tuple[float, float]], ...] = (deque(), deque())
    sums, busy = [0.0] * 4, 0

    def call(_: object) -> None:
        nonlocal busy
        env.timeout(draws.expovariate(ARRIVAL)).callbacks.append(call)
        if busy < AGENTS:
            busy += 1
            env.timeout(draws.lognormvariate(MU, SIGMA)).callbacks.append(finish)
        else:
            lines[draws.random() >= URGENT_SHARE].append((env.now, draws.expovariate(1 / MEAN_PATIENCE)))

    def finish(_: object) -> None:
        nonlocal busy
        for kind, line in enumerate(lines):
            while line:
                came_at, patience = line.popleft()
                if (wait := env.now - came_at) < patience:
                    sums[2 + kind] += wait
                    env.timeout(draws.lognormvariate(MU, SIGMA)).callbacks.append(finish)
                    return
                sums[kind] += 1
                sums[2 + kind] += patience
        busy -= 1

    call(None)
    env.run(horizon)
    return np.array(sums) / horizon


def in_ciw(horizon: float, seed: int) -> np.ndarray:
    shares = {"urgent": URGENT_SHARE, "other": 1 - URGENT_SHARE}
    network = ciw.create_network(
        arrival_distributions={kind: [ciw.dists.Exponential(ARRIVAL * share)] for kind, share in shares.items()},
        service_distributions={kind: [ciw.dists.Lognormal(MU, SIGMA)] for kind in shares},
        reneging_time_distributions={kind: [ciw.dists.Exponential(1 / MEAN_PATIENCE)] for kind in shares},
        priority_classes={"urgent": 0, "other": 1},
        number_of_servers=[AGENTS],
    )
    ciw.seed(seed)
    simulation, sums = ciw.Simulation(network), np.zeros(4)
    simulation.simulate_until_max_time(horizon)
    for record in simulation.get_all_records():
        kind = int(record.customer_class == "other")
        sums[kind] += record.record_type == "renege"
        sums[2 + kind] += record.waiting_time
    return sums / horizon


MODEL = SharedModel(NET, MEASURES, read, {"cimba": in_cimba, "SimPy": in_simpy, "Ciw": in_ciw})
