"""Models on which a simulation's intervals are apt to be wrong, each with its exact answer.

A case takes a seed, and gives whether the run converged and whether each of its intervals holds the truth.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

import gqsim as gq
from gqsim import Network


@dataclass
class Trial:
    converged: bool | None
    covered: dict[str, bool]


Case = Callable[[int], Trial]
Truths = dict[str, float | list[float]]


def pareto(shape: float) -> object:
    """With mean 1."""
    return stats.pareto(shape, scale=(shape - 1) / shape)


def lognormal(sigma: float) -> object:
    """With mean 1."""
    return stats.lognorm(sigma, scale=np.exp(-(sigma**2) / 2))


def rare_huge_job(probability: float, size: int) -> object:
    return stats.rv_discrete(values=([1, size], [1 - probability, probability]))


def read(run: gq.Run, name: str) -> gq.Estimate:
    if name.startswith("p") and name[1].isdigit():
        return run.sojourns.quantile(float(name[1:]) / 100)
    if name.startswith("within "):
        return run.waits.within(float(name.split()[1]))
    if name.startswith("wait "):
        return run.waits.quantile(float(name.split()[1]))
    if name == "second moment":
        return run.sojourns.second_moment()
    if name == "last bin":
        return run.length_distribution(0)[-1:]
    if name == "end to end":
        return run.end_to_end.prob_served.reshape(1)
    if name == "end-to-end sojourn":
        return run.end_to_end.sojourn_served.reshape(1)
    if name == "growth rate":
        return run.growth_rate
    if name == "flow":
        return run.flows.rate
    return run.estimate(name)


def steady(net: Network, truths: Truths, seed: int, **options: object) -> Trial:
    run = gq.simulate(net, seed=seed, progress=False, **options)
    covered = {}
    for name, truth in truths.items():
        for position, holds in enumerate(read(run, name).contains(truth)):
            covered[f"{name} {position}"] = bool(holds)
    return Trial(run.converged, covered)


def case(net: Network, truths: Truths, **options: object) -> Case:
    return partial(steady, net, truths, **options)


def product_form(net: Network, **options: object) -> Case:
    solution = gq.solve(net)
    measures = ("load", "mean_length", "throughput", "kill_rate")
    return case(net, {measure: getattr(solution, measure) for measure in measures}, **options)


def g_queue(load: float, **options: object) -> Case:
    return product_form(Network(arrival=1.5 * load, negative_arrival=0.5, service=1), **options)


def pollaczek_khinchine(arrival: float, law: object, **options: object) -> Case:
    load = arrival * law.mean()
    length = load + arrival**2 * law.moment(2) / (2 * (1 - load))
    truths = {"load": load, "mean_length": length}
    if options.get("sojourn"):
        truths["sojourn_served"] = length / arrival
    return case(Network(arrival=arrival, service=law), truths, **options)


def finite_room(load: float, capacity: int) -> Truths:
    shares = load ** np.arange(capacity + 1.0)
    shares /= shares.sum()
    return {"loss_rate": load * shares[-1], "mean_length": shares @ np.arange(capacity + 1), "load": 1 - shares[0]}


def erlang_b(offered: float, servers: int) -> float:
    return stats.poisson.pmf(servers, offered) / stats.poisson.cdf(servers, offered)


def by_little(arrival: float, servers: int, capacity: int = 5000) -> Truths:
    """Of an M/M/c/K queue with a service rate of 1."""
    lengths = np.arange(capacity + 1)
    shares = np.cumprod(np.append(1, arrival / np.minimum(lengths[1:], servers)))
    shares /= shares.sum()
    wait = shares @ np.maximum(lengths - servers, 0) / (arrival * (1 - shares[-1]))
    return {"mean_wait": wait, "mean_response": wait + 1} | ({"prob_lost": shares[-1]} if capacity < 5000 else {})


def waits(arrival: float, servers: int, capacity: int | None = None, **options: object) -> Case:
    net = Network(arrival=arrival, service=1, servers=servers, capacity=capacity)
    return case(net, by_little(arrival, servers, capacity or 5000), **options)


def general_waits(arrival: float, law: object, **options: object) -> Case:
    wait = arrival * law.moment(2) / (2 * (1 - arrival * law.mean()))
    return case(
        Network(arrival=arrival, service=law), {"mean_wait": wait, "mean_response": wait + law.mean()}, **options
    )


def difference_of_waits(arrival: float, other: float, servers: int, capacity: int, horizon: float) -> Case:
    before, after = by_little(arrival, servers, capacity), by_little(other, servers, capacity)
    nets = [Network(arrival=rate, service=1, servers=servers, capacity=capacity) for rate in (arrival, other)]
    return partial(difference, nets, horizon, {name: after[name] - before[name] for name in before})


def quantiles(load: float, **options: object) -> Case:
    """A sojourn at an M/M/1 queue is exponential."""
    truths = {f"p{100 * q:g}": -np.log(1 - q) / (1 - load) for q in (0.5, 0.99, 0.9999)}
    truths |= {"sojourn_served": 1 / (1 - load), "second moment": 2 / (1 - load) ** 2}
    return case(Network(arrival=load, service=1), truths, sojourn=True, **options)


def difference(nets: list[Network], horizon: float, truths: Truths, seed: int) -> Trial:
    found = gq.sweep(nets, horizon, seed=seed, progress=False)
    return Trial(None, {name: bool(found.difference(name)[1, 0].contains(truth)) for name, truth in truths.items()})


def two_capacities(load: float, first: int, second: int, horizon: float) -> Case:
    before, after = finite_room(load, first), finite_room(load, second)
    nets = [Network(arrival=load, service=1, capacity=capacity) for capacity in (first, second)]
    return partial(difference, nets, horizon, {name: after[name] - before[name] for name in before})


def with_and_without(plain: Network, horizon: float, **changes: object) -> Case:
    nets = [plain, plain.replace(**changes)]
    before, after = map(gq.solve, nets)
    truths = {name: getattr(after, name)[0] - getattr(before, name)[0] for name in ("mean_length", "kill_rate")}
    return partial(difference, nets, horizon, truths)


def at_a_time(net: Network, time: float, length: float, seed: int, **options: object) -> Trial:
    found = gq.transient(net, [time], seed=seed, progress=False, **options)
    return Trial(None, {"mean_length": bool(found.mean_length.contains(length).all())})


SHORT = {"max_events": 4_000_000}
RIVALS = Network(arrival=[80, 80], service=1, servers=np.inf, p_minus=[[0, 1], [1, 0]], batch=3)
FORK = Network(service=[1, 1, 1], p_plus=[[0, 3 / 8, 5 / 8], [0, 1, 0], [0, 0, 1]])
TWO_HALVES = gq.Trace([1.0] * 300_000 + [4.0] * 300_000, repeat=True)
CLOCKWORK = Network(arrival=gq.Deterministic(1), service=gq.Deterministic(0.7))
CATASTROPHES = Network(service=0, negative_arrival=1, batch="all")
STALL = Network(service=stats.rv_discrete(values=([0, 10**6], [1 - 4e-6, 4e-6])))
HALF_LOAD = Network(arrival=0.5, service=1)
SWAP = [[0, 1], [1, 0]]
TWO_PAIRS = [[0, 1, 0, 0], [1 - 1e-5, 0, 1e-5, 0], [0, 1e-5, 0, 1 - 1e-5], [0, 0, 1, 0]]
SLOW_DETOUR = Network(arrival=[1, 0], service=[2, 1e-4], p_plus=[[0, 2e-5], [0, 0]])

CASES: dict[str, Case] = {
    "a G-queue at load 0.5": g_queue(0.5),
    "at load 0.9": g_queue(0.9),
    "at load 0.99": g_queue(0.99),
    "at load 0.99, horizon 300": g_queue(0.99, horizon=300),
    "at load 0.99, horizon 1e5": g_queue(0.99, horizon=1e5),
    "at load 0.9, horizon 3,000": g_queue(0.9, horizon=3e3),
    "at load 0.9, 200 replications of horizon 100": g_queue(0.9, horizon=100, replications=200),
    "recurrent, horizon 30": product_form(gq.example("recurrent"), horizon=30),
    "a line of 30 that is still filling": product_form(gq.tandem(0.9, [1] * 30, 1), horizon=300),
    "gamma service": pollaczek_khinchine(0.7, stats.gamma(2, scale=0.5)),
    "lognormal service, σ = 1": pollaczek_khinchine(0.5, lognormal(1)),
    "lognormal service, σ = 2, horizon 1e5": pollaczek_khinchine(0.5, lognormal(2), horizon=1e5, sojourn=True),
    "Pareto service of shape 2.1": pollaczek_khinchine(0.1, pareto(2.1), **SHORT),
    "Pareto service of shape 3, horizon 1e5": pollaczek_khinchine(0.7, pareto(3), horizon=1e5),
    "endless servers, lognormal σ = 3": case(
        Network(arrival=1000, servers=np.inf, service=lognormal(3)), {"mean_length": 1000}, **SHORT
    ),
    "one huge job in ten million": pollaczek_khinchine(0.5, rare_huge_job(1e-7, 20_000), **SHORT),
    "one huge job in 20,000, horizon 2e5": pollaczek_khinchine(0.5, rare_huge_job(5e-5, 1000), horizon=2e5),
    "a repeating trace in two halves": case(Network(arrival=TWO_HALVES, service=2), {"load": 0.2}, **SHORT),
    "a slow queue that starts with 5": case(
        Network(arrival=[1, 0], service=[2, 1e-7]), {"mean_length": [1, 0]}, initial=[0, 5], **SHORT
    ),
    "two basins": case(RIVALS, {"mean_length": 38.76}, **SHORT),
    "two closed parts": case(FORK, {"mean_length": [0, 3 / 8, 5 / 8]}, initial=[1, 0, 0], **SHORT),
    "two closed parts, 100 replications": case(
        FORK, {"mean_length": [0, 3 / 8, 5 / 8]}, initial=[1, 0, 0], horizon=200, replications=100
    ),
    "no randomness, 100 replications": case(CLOCKWORK, {"load": 0.7, "throughput": 1}, horizon=100.3, replications=100),
    "a closed loop of endless servers, lognormal σ = 3": case(
        Network(service=[lognormal(3), 1], servers=np.inf, p_plus=SWAP),
        {"mean_length": 50, "throughput": 50},
        initial=[100, 0],
        horizon=1e3,
    ),
    "two closed pairs that customers seldom pass between": case(
        Network(service=1, p_plus=TWO_PAIRS), {"mean_length": 1.25}, initial=[5, 0, 0, 0], horizon=1e5
    ),
    "a backlog of 300 and no warm-up": case(HALF_LOAD, {"mean_length": 1}, initial=300, warmup=0, horizon=1e5),
    "30 replications whose warm-up is too short": case(
        HALF_LOAD, {"mean_length": 1, "load": 0.5}, initial=100, warmup=150, horizon=3e3, replications=30
    ),
    "overload with Pareto service of shape 1.2": case(
        Network(arrival=2, service=pareto(1.2)), {"growth rate": 1, "throughput": 1}, horizon=5e4
    ),
    "Pareto arrivals of shape 1.2": case(Network(arrival=pareto(1.2), service=5), {"flow": 1}, flows=True, horizon=3e4),
    "stays that outlast the run": case(
        Network(arrival=500, servers=np.inf, service=pareto(1.2)),
        {"p99": pareto(1.2).ppf(0.99), "p99.9": pareto(1.2).ppf(0.999)},
        sojourn=True,
        horizon=100,
    ),
    "a slow detour that 1 in 50,000 takes": case(SLOW_DETOUR, {"end-to-end sojourn": 1.25}, sojourn=True, horizon=5e4),
    "two kills in a run": case(
        Network(arrival=0.8, service=1, negative_arrival=1e-4, victim="oldest"),
        {"sojourn_killed": 1 / 0.2001},
        sojourn=True,
        horizon=2e4,
    ),
    "capacity 110 at load 0.9": case(Network(arrival=0.9, service=1, capacity=110), finite_room(0.9, 110)),
    "capacity 60 at load 0.9, horizon 2e5": case(
        Network(arrival=0.9, service=1, capacity=60), finite_room(0.9, 60), horizon=2e5
    ),
    "capacity 3 at load 2": case(
        Network(arrival=2, service=1, capacity=3), finite_room(2, 3) | {"end to end": 7 / 15}, sojourn=True, horizon=1e4
    ),
    "140 servers and no waiting room, horizon 1,000": case(
        Network(arrival=100, service=1, servers=140, capacity=140), {"loss_rate": 100 * erlang_b(100, 140)}, horizon=1e3
    ),
    "100 customers or more at load 0.9, horizon 1e5": case(
        Network(arrival=0.9, service=1), {"last bin": 0.9**100}, histogram=100, horizon=1e5
    ),
    "waits: 3 servers, capacity 8": waits(2.5, 3, 8),
    "waits: load 0.9, horizon 3,000": waits(0.9, 1, horizon=3e3),
    "waits: load 0.9, horizon 1e5": waits(0.9, 1, horizon=1e5),
    "waits: load 0.5, horizon 20": waits(0.5, 1, horizon=20),
    "waits: 300 replications of horizon 500": waits(1.2, 2, 6, horizon=500, replications=300),
    "waits: 1 in 4,000 waits, horizon 1e4": waits(1, 6, horizon=1e4),
    "waits: 130 servers for a load of 100, horizon 300": waits(100, 130, 150, horizon=300),
    "waits: 130 servers for a load of 100, horizon 5,000": waits(100, 130, 150, horizon=5e3),
    "waits: 999 in 1,000 are lost, horizon 30": waits(1000, 1, 2, horizon=30),
    "waits: lognormal service, σ = 2, horizon 1e5": general_waits(0.5, lognormal(2), horizon=1e5),
    "waits: Pareto service of shape 3, horizon 1e5": general_waits(0.7, pareto(3), horizon=1e5),
    "difference of waits: 2% more arrivals": difference_of_waits(1.6, 1.632, 2, 10, 5e4),
    "quantiles at load 0.5": quantiles(0.5),
    "quantiles at load 0.9, horizon 1e5": quantiles(0.9, horizon=1e5),
    "quantiles at load 0.9, horizon 2,000": quantiles(0.9, horizon=2e3),
    "difference: capacity 110 and 120": two_capacities(0.9, 110, 120, 2e5),
    "difference: capacity 60 and 61": two_capacities(0.9, 60, 61, 2e5),
    "difference: service 0.001% faster": with_and_without(Network(arrival=0.9, service=1), 1e5, service=1.00001),
    "difference: rare signals": with_and_without(Network(arrival=0.9, service=1), 1e5, negative_arrival=2e-5),
    "difference: service 1% faster": with_and_without(Network(arrival=0.7, service=1), 1e5, service=1.01),
    "transient: a rare catastrophe": partial(
        at_a_time, CATASTROPHES, 0.002, 1000 * np.exp(-0.002), initial=1000, replications=100
    ),
    "transient: rarely no catastrophe": partial(
        at_a_time, CATASTROPHES, 5, 1000 * np.exp(-5), initial=1000, replications=100
    ),
    "transient: a rare huge job": partial(
        at_a_time, STALL, 1000, np.sum(1 - (1 - 4e-6) ** np.arange(1, 1001)), initial=1000, replications=100
    ),
    "transient: a rare arrival": partial(at_a_time, Network(arrival=0.01, service=0), 1, 0.01, replications=100),
}
