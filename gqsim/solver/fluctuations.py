"""How much time averages scatter around the steady state, and how long they remember the start, by theory alone."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from gqsim.linear import LinearSolver
from gqsim.model import ABANDON, OVERFLOW, SIGNAL, Compiled, Places, removed_moment
from gqsim.solver.solution import Solution

TINY = 1e-100
"""In place of a rate of zero that divides."""


class Fluctuations:
    """Each queue is taken as an M/M/1 queue with its own rates in and out, and each count as Poisson.

    That gives standard errors only for the open product form with exponential times and no classes. A limit to a
    queue's length, or more regular times, can make it scatter far less than an M/M/1 queue of the same load.
    """

    def __init__(self, solution: Solution) -> None:
        self.solution, self.model = solution, _as_one_class(solution)
        hits = solution.load * solution.signal_rate_in
        batch = np.divide(solution.kill_rate, hits, out=np.ones(len(hits)), where=hits > 0)
        removal = solution.signal_rate_in * batch
        # The rates at which a queue loses customers with all its servers busy, and with one.
        self._full_drain = np.maximum(self.model.service * np.minimum(self.model.servers, 1e30) + removal, TINY)
        self._lone_drain = np.maximum(self.model.service + removal, TINY)

        is_open = not (self.model.transitions.closed().any() or "capacity" in self.model.options)
        is_open &= not solution.network.classes
        self.like_lone_queues = solution.method == "product_form" and is_open and not self.model.laws
        self._slack = np.where(solution.saturated, 1.0, np.maximum(1 - solution.load, 1 / (1 + self._swing)))

    @cached_property
    def _swing(self) -> np.ndarray:
        """About how far each length roams: from empty, or from full if that is nearer."""
        model, length = self.model, self.solution.mean_length
        if self.like_lone_queues:
            return length
        room = np.minimum(model.capacity, np.where(model.transitions.fed, np.inf, model.population.sum(dtype=float)))
        return np.where(np.isfinite(length), np.minimum(length, np.abs(room - np.minimum(length, 1e300))), 1e15)

    @property
    def length_sensitivity(self) -> np.ndarray:
        """A relative change in a queue's traffic changes its length by about so many times as much."""
        return 1 + self._swing

    def standard_errors(self, time: float) -> dict[str, np.ndarray]:
        """Of each measure, and of the "growth_rate" over half of it, when averaged over `time`; 0 if unknown."""
        solution, saturated = self.solution, self.solution.saturated
        of_load = 2 * solution.load / self._full_drain
        of_length = np.maximum(
            of_load * (1 + solution.load) / self._slack**4, 2 * solution.busy_servers / self._lone_drain
        )
        # A saturated queue that is slow to fill is idle for a while, in all as long as its arrivals take to come.
        filling = np.where(saturated, solution.busy_servers / np.maximum(solution.positive_rate_in, TINY), 0.0)
        of_load = of_load + filling**2 / time

        kills = solution.kill_rate * self._bunching()
        idling = np.where(saturated, of_load, 0.0)
        variances = {
            "load": of_load,
            "mean_length": np.where(saturated, 0.0, of_length),
            "throughput": solution.throughput + solution.throughput**2 * idling,
            "kill_rate": kills + kills**2 * idling,
        }
        known = saturated | self.like_lone_queues
        errors = {name: np.where(known, np.sqrt(variance / time), 0.0) for name, variance in variances.items()}
        growth = 2 * (solution.positive_rate_in + solution.throughput + kills)
        return errors | {"growth_rate": np.sqrt(growth / time)}

    def _bunching(self) -> np.ndarray | float:
        """About E[K²] / E[K] for the number K that a signal takes. A rare large batch can make up most of it."""
        if "batch" not in self.model.options:
            return 1.0
        batch, present = self.model.batch, np.minimum(1 + self.solution.mean_length, 1e15)
        return 2 * removed_moment(batch, present, 2) / removed_moment(batch, present) - 1

    @cached_property
    def visits_ahead(self) -> np.ndarray:
        """The mean number of visits that a customer makes from each queue on. At a saturated one it waits for ever."""
        model, solution = self.model, self.solution
        served = model.service / np.maximum(model.service + solution.signal_rate_in / model.servers, TINY)
        return model.transitions.visits_ahead(np.where(solution.saturated, 0.0, served))

    def start_up_times(self, initial: np.ndarray) -> np.ndarray:
        """About how long each queue takes to forget the start: its own time, and that of its sources."""
        solution, n = self.solution, len(self.model)
        filling = np.where(solution.load > 0, 1 / (self._full_drain * self._slack**2), 0.0)
        to_move = initial
        if not self.like_lone_queues:  # a queue that is nearly full in the long run has to fill
            to_move = np.abs(initial - np.where(np.isfinite(solution.mean_length), solution.mean_length, 0.0))
        draining = np.where(solution.saturated, 0.0, to_move / (self._full_drain * self._slack))
        last_service = np.where(solution.busy_servers > 0, (1 + np.log1p(initial)) / self._lone_drain, 0.0)
        repairs = np.divide(1, self.model.repair, out=np.zeros(n), where=solution.downtime > 0)
        own = np.maximum(filling + draining, last_service) + repairs

        # Customers carry their age along, except through a saturated queue; signals carry it one step.
        source, target, is_signal, share = self._shares_of_traffic()
        # In a closed part they would carry it for ever, and yet the part forgets as fast as its slowest queue does.
        closed = self.model.transitions.closed()
        own[closed] = own[closed].max(initial=0.0)
        by_customers = np.where(is_signal | (solution.saturated | closed)[source], 0.0, share * (1 - 1e-9))
        solver = LinearSolver(n, target, source)
        times = solver.solve(np.ones(n), by_customers, own)
        if times is not None:
            by_signals = np.bincount(target, np.where(is_signal, share * times[source], 0.0), n)
            times = solver.solve(np.ones(n), by_customers, own + by_signals)
        return own if times is None else np.maximum(times, own)

    def _shares_of_traffic(self) -> tuple[np.ndarray, ...]:
        """Each link between queues: its ends, whether it carries signals, and its share of the target's flow."""
        solution, model, links, n = self.solution, self.model, self.model.transitions, len(self.model)
        inner = (links.source < n) & (links.target < n)
        source, target, is_signal = links.source[inner], links.target[inner], links.kind[inner] == SIGNAL
        hits = solution.load * solution.signal_rate_in
        senders = np.select(
            [links.triggered[inner], links.cause[inner] == ABANDON, links.cause[inner] == OVERFLOW],
            [hits[source], solution.abandon_rate[source], solution.loss_rate[source]],
            solution.busy_servers[source],
        )
        traffic = senders * links.rate[inner]
        customers = np.bincount(target, np.where(is_signal, 0.0, traffic), n) + model.arrival + model.reset_arrival
        inflow = np.maximum(solution.positive_rate_in, customers)
        share = traffic / np.maximum(np.where(is_signal, self._full_drain[target], inflow[target]), TINY)
        return source, target, is_signal, share


def _as_one_class(solution: Solution) -> Compiled:
    """With classes, a queue remembers for as long as if all its customers were of its slowest class."""
    model = solution.network.compiled
    if not isinstance(model.names, Places):
        return model
    is_served = solution.by_class.throughput > 0
    slowest = model.names.by_class(model.service).min(1, where=is_served, initial=np.inf)
    service = np.where(is_served.any(1), slowest, model.pooled.service)
    return replace(model.pooled, rates={**model.pooled.rates, "service": service})
