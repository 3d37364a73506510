"""How much time averages scatter around the product form, by theory alone."""

from __future__ import annotations

import numpy as np

from gqsim.linear import LinearSolver
from gqsim.model.batches import removed_moment
from gqsim.model.transitions import SIGNAL
from gqsim.solver.solution import Solution


def standard_errors(solution: Solution, time: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the four measures, shape (4, queues), and of the growth rate, when averaged over `time`.

    Each queue is taken as an M/M/1 queue with its own rates in and out, and the counts as Poisson.
    """
    load, drain = solution.load, _drain(solution)
    of_load = 2 * load / drain
    of_length = of_load * (1 + load) / np.where(solution.saturated, np.inf, 1 - load) ** 4
    of_length = np.maximum(of_length, 2 * solution.busy_servers * ~solution.saturated / _drain(solution, 1))
    # A saturated queue that is slow to fill is idle for a while, in all as long as its arrivals take to come.
    first_wait = np.divide(
        solution.busy_servers,
        solution.positive_rate_in,
        out=np.zeros(len(load)),
        where=solution.saturated & (solution.positive_rate_in > 0),
    )
    of_load += first_wait**2 / time
    counts = np.array([solution.throughput, solution.kill_rate * _bunching(solution)])
    variances = np.array([of_load, of_length, *(counts + counts**2 * of_load * solution.saturated)])
    return np.sqrt(variances / time), np.sqrt((solution.positive_rate_in + counts.sum(0)) / time)


def _bunching(solution: Solution) -> np.ndarray | float:
    """About E[K²] / E[K] for the number K that a signal takes. A rare large batch can make up most of it."""
    if "batch" not in solution.network.compiled.options:
        return 1.0
    batch, present = solution.network.batch, np.minimum(1 + solution.mean_length, 1e15)
    return 2 * removed_moment(batch, present, 2) / removed_moment(batch, present) - 1


def _batch(solution: Solution) -> np.ndarray:
    """The mean number that a signal takes when it hits."""
    hits = solution.load * solution.signal_rate_in
    return np.divide(solution.kill_rate, hits, out=np.ones(len(hits)), where=hits > 0)


def _drain(solution: Solution, servers: float | None = None) -> np.ndarray:
    """The rate at which a queue with all its servers busy, or so many, loses customers."""
    working = np.minimum(solution.network.servers, 1e30) if servers is None else servers
    return np.maximum(solution.network.service * working + solution.signal_rate_in * _batch(solution), 1e-100)


def visits_ahead(solution: Solution) -> np.ndarray:
    """The mean number of visits that a customer makes from each queue on. At a saturated one it waits for ever."""
    served = solution.network.service / np.maximum(
        solution.network.service + solution.signal_rate_in / solution.network.servers, 1e-300
    )
    return solution.network.compiled.transitions.visits_ahead(served * ~solution.saturated)


def start_up_times(solution: Solution, initial: np.ndarray) -> np.ndarray:
    """About how long each queue takes to forget the start: its own time, and that of the traffic that reaches it."""
    net, load, plus = solution.network, solution.load, solution.positive_rate_in
    links, n = net.compiled.transitions, len(net)
    drain = _drain(solution)
    slack = np.where(solution.saturated, 1, 1 - load)
    own = (load > 0) / (drain * slack**2) + initial / (drain * slack) * ~solution.saturated
    own = np.maximum(own, (solution.busy_servers > 0) * (1 + np.log1p(initial)) / _drain(solution, 1))

    inner = (links.source < n) & (links.target < n)
    source, target, signal = links.source[inner], links.target[inner], links.kind[inner] == SIGNAL
    senders = np.where(links.special[inner], (load * solution.signal_rate_in)[source], solution.busy_servers[source])
    traffic = senders * links.rate[inner]
    total = np.maximum(plus, np.bincount(target, traffic * ~signal, n) + net.arrival + net.reset_arrival)
    share = traffic / np.maximum(np.where(signal, drain[target], total[target]), 1e-300)
    # Customers carry their age along, except through a saturated queue; signals carry it one step.
    upstream = share * ~signal * ~solution.saturated[source] * (1 - 1e-9)
    solver = LinearSolver(n, target, source)
    times = solver.solve(np.ones(n), upstream, own)
    if times is not None:
        times = solver.solve(np.ones(n), upstream, own + np.bincount(target, share * signal * times[source], n))
    return own if times is None else np.maximum(times, own)
