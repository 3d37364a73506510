"""`Traffic`: the flows that a run saw at each queue, and what the routing makes of them in the long run."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gqsim.linear import LARGEST_DENSE, LinearSolver
from gqsim.model import ABANDON, CUSTOMER, OVERFLOW, SIGNAL, TRIGGER, mean_servers, removed_moment
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.outlook import Outlook

SWEEPS = 12
"""In a large network, flows are followed along this many links before a linear solver is called."""


class Traffic:
    """From the averages of the measures over some stretch of a run, by name. Each array has an entry for each queue."""

    def __init__(self, outlook: Outlook, averages: Mapping[str, np.ndarray]) -> None:
        self.outlook, self.model, self.averages = outlook, outlook.model, averages
        self.load, self.length = averages["load"], averages["mean_length"]
        self.served, self.killed = averages["throughput"], averages["kill_rate"]
        self.lost = averages.get("loss_rate", 0.0)
        self.abandoned = averages.get("abandon_rate", 0.0)
        self.blocked, self.downtime = averages.get("blocked", 0.0), averages.get("downtime", 0.0)
        self.departures = self.served + self.killed + self.abandoned

    @cached_property
    def busy_servers(self) -> np.ndarray:
        servers = self.model.servers
        if "servers" not in self.model.options:
            return self.load
        return np.where(np.isinf(servers), self.length, self.load * np.where(np.isinf(servers), 0, servers))

    @cached_property
    def waiting(self) -> np.ndarray:
        return np.maximum(self.length - self.busy_servers, 0)

    @cached_property
    def congestion(self) -> np.ndarray:
        """About how many others a customer holds up: the length at one server, and none among idle servers."""
        total = self.outlook.rivals.total
        if "servers" not in self.model.options:
            found = total(self.length)
        else:
            found = total(self.waiting) / self.model.servers + np.minimum(self.crowd_load, 1) ** self.model.servers
        if not self.model.schedules:
            return found
        # A backlog that comes and goes with the schedule is no memory. What carries over follows from the mean load.
        with np.errstate(divide="ignore", invalid="ignore"):
            load = self.crowd_load * self.model.servers / mean_servers(self.model)
            return np.where(load < 1, np.minimum(found, load / (1 - load)), found)

    @cached_property
    def crowd_load(self) -> np.ndarray:
        """The share of the servers that a newcomer cannot have: with classes, counting a cell's rivals."""
        return self.outlook.rivals.total(self.load + self.blocked) + self.downtime

    @cached_property
    def availability(self) -> np.ndarray | float:
        """The share of time that each queue would be up, by its laws, if it were never empty."""
        model, outlook = self.model, self.outlook
        if not model.can_break.any():
            return 1.0
        breaks = quotient(np.ones(len(model)), outlook.mean_time("failure"), np.inf)
        if "signal_breaks" in model.options:
            signals = model.negative_arrival + self.sent_on(self.departures + self.lost, SIGNAL)
            breaks = breaks + model.signal_breaks * outlook.rivals.at_queue(signals, np.maximum)
        repair = outlook.mean_time("repair")
        return 1 / (1 + np.multiply(breaks, repair, out=np.zeros(len(model)), where=(breaks > 0) & (repair > 0)))

    @cached_property
    def crowd_stay(self) -> np.ndarray:
        """The mean stay of a cell's rivals."""
        total = self.outlook.rivals.total
        return quotient(total(self.length), total(self.departures))

    @cached_property
    def share_of_queue(self) -> np.ndarray:
        """Of the customers present at a cell's queue, or of its classes if there were none."""
        at_queue = self.outlook.rivals.at_queue
        weight = np.where(at_queue(self.length) > 0, self.length, 1.0)
        return weight / at_queue(weight)

    @cached_property
    def is_captive(self) -> np.ndarray:
        """Whether a class keeps coming to a queue with no limit, and has no way out of it that other classes lack."""
        at_queue = self.outlook.rivals.at_queue
        signals = self.model.negative_arrival + self.sent_on(np.ones(len(self.model)), SIGNAL)
        has_own_signals = self.outlook.signalled & (signals > at_queue(signals, np.minimum))
        return self.outlook.can_grow & ~has_own_signals & ~self.model.can_abandon

    @cached_property
    def servers_left(self) -> np.ndarray:
        """Those that are up and on duty, on average, and that a cell's rivals do not need for their own work."""
        servers = np.where(self.availability > 0, mean_servers(self.model), 0) * self.availability
        if not self.outlook.rivals.exist:
            return servers
        total, work = self.outlook.rivals.total, quotient(self.served, self.model.service)
        needed = np.minimum(total(work) - work, total(self.busy_servers) - self.busy_servers)
        return np.maximum(servers - needed, 0)

    @cached_property
    def service_capacity(self) -> np.ndarray:
        """The rate of services with every server busy."""
        return np.where(self.model.service > 0, self.servers_left, 0) * self.model.service

    @cached_property
    def lone_rate(self) -> np.ndarray:
        """At which a customer would leave if it were alone."""
        return self.model.service + self.model.negative_arrival + self.model.patience * self.model.abandon_in_service

    @cached_property
    def stay(self) -> np.ndarray:
        """A customer's mean time at the queue, by Little's law; or by the rates, where nobody was seen to leave."""
        by_rates = quotient(np.maximum(self.length / self.model.servers, 1), self.lone_rate)
        return np.divide(self.length, self.departures, out=by_rates, where=self.departures > 0)

    @cached_property
    def stay_unserved(self) -> np.ndarray:
        """How long a customer stays if the servers are swamped: until it gives up, or as long as it does now."""
        model = self.model
        rate = np.where(np.isinf(model.servers), self.lone_rate, model.patience * model.can_abandon)
        return np.maximum(self.stay, quotient(np.ones(len(model)), rate))

    @cached_property
    def share_served(self) -> np.ndarray:
        """Of all who come."""
        by_rates = quotient(self.model.service, self.lone_rate)
        return np.divide(
            self.served, self.departures + self.lost, out=by_rates, where=self.departures + self.turned_on > 0
        )

    @cached_property
    def turned_on(self) -> np.ndarray | float:
        """The rate at which customers are turned away, where they may then try another queue."""
        return self.lost if "p_overflow" in self.model.links else 0.0

    @cached_property
    def share_diverted(self) -> dict[int, np.ndarray]:
        """Of all who come, by cause: those who give up and those who are turned away, if any then go on."""
        if not self.outlook.detours.has_diversions:
            return {}
        rates, zero = {ABANDON: self.abandoned, OVERFLOW: self.lost}, np.zeros(len(self.model))
        return {cause: quotient(zero + rate, self.departures + self.lost) for cause, rate in rates.items()}

    @cached_property
    def going_round(self) -> dict[str, np.ndarray]:
        """By measure, the rates that rise with the number of customers in a retry loop; zero outside one."""
        model, in_a_loop = self.model, self.outlook.detours.retry_loop >= 0
        rates = {
            "throughput": self.served * np.isinf(model.servers),
            "loss_rate": self.lost,
            "abandon_rate": self.abandoned,
        }
        return {name: np.where(in_a_loop, rate, 0.0) for name, rate in rates.items()}

    def when_overrun(self, share: np.ndarray | float) -> Traffic:
        """Shares as if, wherever customers can give up or overflow to a queue, at least this `share` of them did."""
        model, links, diversions = self.model, self.outlook.links, self.outlook.detours.diversions
        gives_up, overflows = (
            np.isin(np.arange(len(model)), links.source[diversions & (links.cause == cause)])
            for cause in (ABANDON, OVERFLOW)
        )
        seen = self.share_diverted[ABANDON] + self.share_diverted[OVERFLOW]
        diverted = np.maximum(share, seen) * (gives_up | overflows)
        lost = np.where(overflows, np.where(gives_up, diverted / 2, diverted), 0.0)
        shares = {"loss_rate": lost, "abandon_rate": diverted - lost, "throughput": 1 - diverted}
        return Traffic(self.outlook, {**self.averages, **shares, "kill_rate": np.zeros(len(model))})

    @cached_property
    def _onward(self) -> tuple[np.ndarray, ...]:
        """The source, target and kind of each link between queues, and the share of the source's customers on it."""
        links, n = self.model.transitions, len(self.model)
        inner = (links.source < n) & (links.target < n)
        source, rate = links.source[inner], links.rate[inner]
        share = quotient(self.share_served, self.model.service)[source] * rate
        if links.special[inner].any():
            others = {TRIGGER: quotient(self.killed, self.departures + self.lost), **self.share_diverted}
            for cause, of_all in others.items():
                share = np.where(links.cause[inner] == cause, of_all[source] * rate, share)
            share = np.where(self.outlook.detours.never_taken[inner], 0.0, share)
        return source, links.target[inner], links.kind[inner], share

    def sent_on(self, leaving: np.ndarray, kind: int = CUSTOMER) -> np.ndarray:
        """The rate of customers, or of signals, that reach each queue directly if customers leave at these rates."""
        source, target, kinds, share = self._onward
        sent = np.where(kinds == kind, leaving[source] * share, 0.0)
        return np.bincount(target, sent, len(leaving)).astype(float, copy=False)

    def carried(self, leaving: np.ndarray, blocked: np.ndarray, accuracy: float) -> tuple[np.ndarray, np.ndarray]:
        """The rates of customers and of signals that those `leaving` bring to each queue, over all further visits.

        The `blocked` queues pass on nothing of what reaches them.
        """
        n = len(leaving)
        if not len(self._onward[0]):
            return np.zeros(n), np.zeros(n)
        total = wave = leaving
        for _ in range(SWEEPS if n > LARGEST_DENSE else 0):
            wave = np.where(blocked, 0.0, self.sent_on(wave))
            total = total + wave
            if np.abs(wave).max() <= accuracy * np.abs(leaving).max():
                break
        else:
            source, target, kinds, share = self._onward
            passes = (kinds == CUSTOMER) & ~blocked[target]
            # Just short of all, so that a closed loop has a solution.
            exact = LinearSolver(n, target[passes], source[passes]).solve(
                np.ones(n), share[passes] * (1 - 1e-9), leaving
            )
            total = total if exact is None else exact
        return self.sent_on(total), self.sent_on(total, SIGNAL)

    @cached_property
    def saturated_outflow(self) -> np.ndarray:
        """The departures from a queue that is never empty, had the run seen no more downtime than the laws give."""
        if not self.model.can_break.any():
            return self.departures
        up = 1 - self.averages["downtime"]
        as_usual = self.served * np.maximum(quotient(self.availability * np.ones(len(up)), up), 1)
        capacity = np.nan_to_num(self.service_capacity, posinf=0)
        return self.departures - self.served + np.where((self.served == 0) & (up < 1), capacity, as_usual)

    def long_run_inflow(self, saturated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rates of customers and of signals, once every queue but the `saturated` ones lets out what it takes in.

        They start from the model's own outside rates, so they take in what the run has not shown yet: a stream
        that is too rare, a line that is still filling, the end of a backlog.
        """
        outside = self.outlook.outside_rates
        leaving = np.where(saturated, self.saturated_outflow + self.lost, outside["arrival"])
        customers, signals = self.carried(leaving, saturated, accuracy=1e-3)
        return outside["arrival"] + customers, outside["negative_arrival"] + signals

    def removal_rate(self, signals: np.ndarray) -> np.ndarray:
        """At which signals of these rates take customers from a very long queue."""
        model, taken = self.model, np.minimum(self.outlook.largest_removal, 1.0) * self.availability
        if "batch" in model.options:
            batch = removed_moment(model.batch, np.full(len(model), 1e30))
            taken = taken * (batch if model.p_kill is None else 1 + model.p_kill * (batch - 1))
        if not self.outlook.rivals.exist:
            return signals * taken
        spent_on_others = self.outlook.rivals.at_queue(self.killed) - self.killed
        return np.maximum(signals * taken - spent_on_others, np.minimum(self.killed, signals * taken))
