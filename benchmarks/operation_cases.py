"""Hard cases with patience, blocking, overflow, breakdowns and batches of arrivals, each with its exact answer."""

from functools import partial

import numpy as np
from hard_cases import SHORT, Case, Truths, case, difference, erlang_b, lognormal, pareto
from scipy import stats

import gqsim as gq
from gqsim import Deterministic, Network

ONWARD = [[0, 1], [0, 0]]
BACK = [[0, 0], [1, 0]]
BY_CHAIN = ("load", "mean_length", "throughput", "loss_rate", "abandon_rate", "blocked", "downtime", "mean_wait")


def impatient_callers(arrival: float, servers: int, patience: object, times: tuple[float, ...] = ()) -> Truths:
    """Of an M/M/c+G queue with a service rate of 1, from the density of the wait of one who would never give up."""
    is_fixed = isinstance(patience, Deterministic)
    x = np.linspace(0, 150 / servers + (patience.mean if is_fixed else 10 * patience.median()), 400_001)
    step, middle = x[1], x[1:] - x[1] / 2
    stays_on = 1.0 * (middle < patience.mean) if is_fixed else patience.sf(middle)
    waited = (np.cumsum(stays_on) - stays_on / 2) * step
    weight = arrival * np.exp(arrival * waited - servers * middle) * step
    weight /= 1 / erlang_b(arrival, servers - 1) + weight.sum()
    beyond = np.cumsum(weight[::-1])[::-1] * stays_on
    gives_up, wait = weight @ (1 - stays_on), weight @ waited
    truths = {"prob_abandon": gives_up, "abandon_rate": arrival * gives_up, "mean_wait": wait}
    truths["mean_length"] = arrival * (wait + 1 - gives_up)
    if times:
        truths |= {f"within {t:g}": 1 - np.interp(t, x[:-1], beyond) for t in times}
        for q in (0.5, 0.99):
            quantile = x[np.argmax(beyond <= 1 - q)]
            truths[f"wait {q:g}"] = patience.mean if is_fixed and gives_up > 1 - q else quantile
        truths["sojourn_abandoned"] = patience.mean if is_fixed else weight @ (waited - middle * stays_on) / gives_up
    return truths


def callers(arrival: float, servers: int, patience: object, times: tuple[float, ...] = (), **options: object) -> Case:
    net = Network(arrival=arrival, service=1, servers=servers, patience=patience)
    return case(net, impatient_callers(arrival, servers, patience, times), sojourn=bool(times), **options)


def patient_callers(arrival: float, servers: int, times: tuple[float, ...], **options: object) -> Case:
    """At an M/M/c queue, the wait of those who wait is exponential."""
    lost = erlang_b(arrival, servers)
    waits, rate = lost / (1 - arrival / servers * (1 - lost)), servers - arrival
    truths = {f"within {t:g}": 1 - waits * np.exp(-rate * t) for t in times}
    truths |= {f"wait {q:g}": max(np.log(waits / (1 - q)) / rate, 0) for q in (0.5, 0.99, 0.9999)}
    return case(Network(arrival=arrival, service=1, servers=servers), truths, sojourn=True, **options)


def with_breakdowns(arrival: float, failure: float, repair: float, square: float) -> Truths:
    """Of an M/M/1 queue with a service rate of 1, from the mean and the mean square of a repair.

    Over its time up alone, it is a queue to which each repair brings a batch.
    """
    downtime, spare = failure * repair / (1 + failure * repair), 1 - arrival * (1 + failure * repair)
    if spare <= 0:
        return {"mean_length": np.inf, "downtime": downtime, "throughput": 1 - downtime}
    while_up = (2 * arrival + failure * (arrival**2 * square + 2 * arrival * repair)) / (2 * spare)
    length = while_up + downtime * arrival * square / (2 * repair)
    return {"mean_length": length, "mean_response": length / arrival, "downtime": downtime, "load": arrival}


def breakdowns(arrival: float, failure: float, repair: object, **options: object) -> Case:
    """`repair` is a law, or a mean."""
    law = stats.expon(scale=repair) if np.isscalar(repair) else repair
    mean, variance = (law.mean, 0) if isinstance(law, Deterministic) else (law.mean(), law.var())
    net = Network(arrival=arrival, service=1, failure=failure, repair=law)
    return case(net, with_breakdowns(arrival, failure, mean, mean**2 + variance), **options)


def batches(arrival: float, sizes: dict[int, float], **options: object) -> Case:
    mean, square = (sum(p * size**power for size, p in sizes.items()) for power in (1, 2))
    load = arrival * mean
    length = arrival * (square + mean) / (2 * (1 - load)) if load < 1 else np.inf
    truths = {"mean_length": length, "load": min(load, 1), "throughput": min(load, 1)}
    return case(Network(arrival=arrival, service=1, arrival_batch=sizes), truths, **options)


def by_chain(net: Network, measures: tuple[str, ...] = BY_CHAIN, **options: object) -> Case:
    """Solved when it is first run."""
    truths: Truths = {}

    def trial(seed: int) -> object:
        if not truths:
            solution = gq.solve(net, method="chain")
            truths.update({measure: getattr(solution, measure) for measure in measures})
        return case(net, truths, **options)(seed)

    return trial


def overflow(offered: float, servers: int, rate: float, **options: object) -> Case:
    """Those who find no server go to endless ones of this rate."""
    net = Network(
        arrival=[offered, 0],
        service=[1, rate],
        servers=[servers, np.inf],
        capacity=[servers, np.inf],
        p_overflow=ONWARD,
    )
    lost = offered * erlang_b(offered, servers)
    flows = [offered - lost, lost, lost, offered]
    truths = {"mean_length": [offered - lost, lost / rate], "throughput": [offered - lost, lost], "flow": flows}
    return case(net, truths, flows=True, **options)


def retrials(arrival: float, rate: float, **options: object) -> Case:
    """One server with no waiting room. Whoever finds it busy tries again at this rate."""
    net = Network(
        arrival=[arrival, 0],
        service=[1, rate],
        servers=[1, np.inf],
        capacity=[1, np.inf],
        p_overflow=ONWARD,
        p_plus=BACK,
    )
    orbit = arrival**2 * (1 + 1 / rate) / (1 - arrival) if arrival < 1 else np.inf
    return case(net, {"mean_length": [min(arrival, 1), orbit], "loss_rate": [orbit * rate, 0]}, **options)


def with_retries(arrival: float, share: float, **more: object) -> Network:
    """A share of those who give up come back after a back-off."""
    model = {"service": [1, 0.2], "patience": [Deterministic(5), 0], "p_abandon": [[0, share], [0, 0]], "p_plus": BACK}
    return Network(arrival=[arrival, 0], servers=[1, np.inf], **model | more)


def line(arrival: float, capacity: list[float], **more: object) -> Network:
    size = len(capacity)
    model = {"service": 1, "p_plus": np.eye(size, k=1), "when_full": "block"}
    return Network(arrival={0: arrival}, capacity=capacity, **model | more)


def difference_in_patience(horizon: float) -> Case:
    laws = [stats.expon(scale=2), stats.expon(scale=2.1)]
    before, after = (impatient_callers(9, 10, law) for law in laws)
    nets = [Network(arrival=9, service=1, servers=10, patience=law) for law in laws]
    return partial(difference, nets, horizon, {name: after[name] - before[name] for name in before})


ERLANG = stats.gamma(4, scale=0.25)
STORMY = with_retries(0.15, 1, service=[ERLANG, 0.2], abandon_in_service=True)
RING = Network(service=[1, 2, 3], p_plus=np.roll(np.eye(3), 1, 1), capacity=2, when_full="block", population=[2, 2, 1])
WARDS = Network(arrival=[4, 0], service=1, servers=[12, 2], capacity=[12, 2], p_overflow=ONWARD)
RARE_STOPS = {"failure": [0, 2e-5], "repair": [0, 2e-3]}

CASES: dict[str, Case] = {
    "Erlang A": callers(9, 10, stats.expon(scale=2), (0, 0.3), **SHORT),
    "Erlang A, horizon 100": callers(9, 10, stats.expon(scale=2), (0, 0.3), horizon=100),
    "Erlang A in overload, horizon 1,000": callers(1.5, 1, stats.expon(scale=100), (0, 20, 40), horizon=1e3),
    "Erlang A in overload, 100 replications": callers(1.5, 1, stats.expon(scale=30), horizon=100, replications=100),
    "a fixed patience in overload": callers(11, 10, Deterministic(0.5), (0, 0.25, 0.499, 0.5), horizon=3e3),
    "1 in 5,000 gives up, horizon 2e4": callers(0.8, 1, Deterministic(33), (0, 5, 30), horizon=2e4),
    "Pareto patience of shape 1.3": callers(2, 1, pareto(1.3), (0, 1), horizon=1e4),
    "Pareto patience of shape 1.3 and no service": case(
        Network(arrival=50, service=0, patience=pareto(1.3), abandon_in_service=True), {"mean_length": 50}, horizon=1e3
    ),
    "difference: 5% more patience": difference_in_patience(3e3),
    "service level at load 0.9, horizon 3e4": patient_callers(0.9, 1, (0, 1, 20, 70), horizon=3e4),
    "service level where 1 in 2,000 waits": patient_callers(1, 6, (0, 0.1, 1), horizon=1e4),
    "service level of 110 servers, 30 replications": patient_callers(100, 110, (0, 0.1), horizon=50, replications=30),
    "breakdowns": breakdowns(0.5, 0.01, 10, **SHORT),
    "breakdowns, horizon 3,000": breakdowns(0.5, 0.01, 10, horizon=3e3),
    "no long breakdown in most runs": breakdowns(0.5, 3e-6, 1e3, horizon=1e5),
    "5 long breakdowns in a run": breakdowns(0.5, 5e-5, 1e3, horizon=1e5),
    "5 fixed repairs in a run": breakdowns(0.5, 5e-5, Deterministic(1e3), horizon=1e5),
    "40 long breakdowns in a run": breakdowns(0.5, 4e-4, 200, horizon=1e5),
    "a repair that outlasts the run": breakdowns(0.5, 3e-5, 1e4, horizon=1e4),
    "repairs that outlast 100 replications": breakdowns(0.3, 1e-3, 300, horizon=300, replications=100),
    "lognormal repairs, σ = 2": breakdowns(0.5, 0.05, lognormal(2), horizon=1e5),
    "Pareto repairs of shape 1.8": breakdowns(0.3, 0.05, pareto(1.8), horizon=3e4),
    "overload by breakdowns that most runs miss": breakdowns(0.7, 1e-6, 1e6, horizon=3e4),
    "signals that break a queue 3 times in a run": by_chain(
        Network(arrival=0.5, service=1, capacity=30, negative_arrival=2e-4, signal_breaks=True, repair=0.01),
        horizon=3e4,
    ),
    "batches of 100, horizon 3e4": batches(0.005, {100: 1}, horizon=3e4),
    "no batch of 3,000 in most runs": batches(0.5, {1: 1 - 5e-6, 3000: 5e-6}, horizon=1e5),
    "5 batches of 1,000 in a run": batches(0.5, {1: 1 - 1e-4, 1000: 1e-4}, horizon=1e5),
    "overload by batches that most runs miss": batches(0.5, {1: 1 - 2e-6, 10**6: 2e-6}, horizon=3e4),
    "a rare batch overflows": by_chain(
        WARDS.replace(arrival_batch=[{1: 1 - 1e-4, 40: 1e-4}, 1], capacity=[20, 10]), horizon=3e3
    ),
    "6 overflow in a run": overflow(4, 12, 0.01, horizon=2.5e3),
    "overflow from 130 servers, horizon 300": overflow(100, 130, 1, horizon=300),
    "overflow to a ward that is seldom full": by_chain(WARDS, horizon=5e3),
    "retrials at load 0.9, horizon 3e4": retrials(0.9, 0.2, horizon=3e4),
    "retrials in overload": retrials(1.2, 0.2, horizon=3e3),
    "retries in overload": by_chain(with_retries(1.3, 0.8, patience=[0.2, 0]), horizon=5e3),
    "retries in 2 breakdowns a run": by_chain(
        with_retries(0.5, 0.8, patience=[0.2, 0], failure=[1e-4, 0], repair=[0.005, 0]), horizon=2e4
    ),
    "a retry storm that no run falls into": case(STORMY, {"mean_length": np.inf}, horizon=3e4),
    "a line with blocking": by_chain(line(0.5, [np.inf, 2, 2], failure=0.02, repair=0.5), horizon=3e4),
    "a closed ring with blocking, horizon 300": by_chain(RING, horizon=300),
    "blocked twice in a run": by_chain(line(0.8, [10, 35]), horizon=3e4),
    "blocked by a breakdown that half the runs miss": by_chain(line(0.5, [200, 3], **RARE_STOPS), horizon=3e4),
    "blocked by Pareto services of shape 1.8": case(
        line(0.2, [np.inf, 2], service=[1, pareto(1.8)]), {"load": [0.2, 0.2], "throughput": 0.2}, horizon=3e4
    ),
    "overload by blocking": case(
        line(0.8, [np.inf, 1]),
        {"throughput": 2 / 3, "growth rate": [0.8 - 2 / 3, 0], "blocked": [1 / 3, 0]},
        horizon=3e4,
    ),
}
