"""How much time averages scatter around the product form, by theory alone."""

from __future__ import annotations

import numpy as np

from gqsim.model.transitions import CUSTOMER
from gqsim.solver.linear import LinearSolver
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
    variances = np.array([of_load, of_length, solution.throughput, solution.kill_rate])
    return np.sqrt(variances / time), np.sqrt((solution.positive_rate_in + load * drain) / time)


def visits_ahead(solution: Solution) -> np.ndarray:
    """The mean number of visits that a customer makes from each queue on: a bound on how much visits bunch."""
    net = solution.network
    links, n = net._transitions, len(net)
    inner = (links.kind == CUSTOMER) & (links.source < n) & (links.target < n)
    source, target = links.source[inner], links.target[inner]
    # A customer of a saturated queue waits for ever.
    onward = links.rate[inner] / (net.service + solution.signal_rate_in)[source] * ~solution.saturated[source]
    visits = LinearSolver(n, source, target).solve(np.ones(n), onward, np.ones(n))
    return np.ones(n) if visits is None else np.maximum(visits, 1)
