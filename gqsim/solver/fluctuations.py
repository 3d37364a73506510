"""How much time averages scatter around the product form, by theory alone."""

from __future__ import annotations

import numpy as np

from gqsim.linear import LinearSolver
from gqsim.model.transitions import SIGNAL
from gqsim.solver.solution import Solution


def standard_errors(solution: Solution, time: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the four measures, shape (4, queues), and of the growth rate, when averaged over `time`.

    Each queue is taken as an M/M/1 queue with its own rates in and out, and the counts as Poisson.
    """
    load, drain = solution.load, solution.network.service + solution.signal_rate_in
    of_load = 2 * load / np.where(drain > 0, drain, np.inf)
    of_length = of_load * (1 + load) / np.where(solution.saturated, np.inf, 1 - load) ** 4
    # A saturated queue that is slow to fill is idle for a while, in all as long as its arrivals take to come.
    first_wait = np.divide(load, solution.positive_rate_in, out=np.zeros(len(load)), where=solution.saturated)
    of_load += first_wait**2 / time
    counts = np.array([solution.throughput, solution.kill_rate])
    variances = np.array([of_load, of_length, *(counts + counts**2 * of_load * solution.saturated)])
    return np.sqrt(variances / time), np.sqrt((solution.positive_rate_in + load * drain) / time)


def visits_ahead(solution: Solution) -> np.ndarray:
    """The mean number of visits that a customer makes from each queue on. At a saturated one it waits for ever."""
    service = solution.network.service
    served = service / np.maximum(service + solution.signal_rate_in, 1e-300)
    return solution.network._transitions.visits_ahead(served * ~solution.saturated)


def start_up_times(solution: Solution, initial: np.ndarray) -> np.ndarray:
    """About how long each queue takes to forget the start: its own time, and that of the traffic that reaches it."""
    net, load, plus = solution.network, solution.load, solution.positive_rate_in
    links, n = net._transitions, len(net)
    drain = np.maximum(net.service + solution.signal_rate_in, 1e-100)
    slack = np.where(solution.saturated, 1, 1 - load)
    own = (load > 0) / (drain * slack**2) + initial / (drain * slack) * ~solution.saturated

    inner = (links.source < n) & (links.target < n)
    source, target, signal = links.source[inner], links.target[inner], links.kind[inner] == SIGNAL
    traffic = load[source] * links.rate[inner]
    share = traffic / np.maximum(np.where(signal, drain[target], plus[target]), 1e-300)
    # Customers carry their age along, except through a saturated queue; signals carry it one step.
    upstream = share * ~signal * ~solution.saturated[source] * (1 - 1e-9)
    solver = LinearSolver(n, target, source)
    times = solver.solve(np.ones(n), upstream, own)
    if times is not None:
        times = solver.solve(np.ones(n), upstream, own + np.bincount(target, share * signal * times[source], n))
    return own if times is None else np.maximum(times, own)
