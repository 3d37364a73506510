"""Hard cases with classes, in the form of hard_cases.py. The truths are textbook formulas, written out here."""

from functools import partial

import numpy as np
from hard_cases import Case, Trial, erlang_b, lognormal, pareto

import gqsim as gq
from gqsim import Network

Truths = dict[str, np.ndarray]
"""By measure, with the shape (queues, classes)."""

ADDED = ("load", "mean_length", "throughput", "kill_rate", "loss_rate")


def by_class(net: Network, truths: Truths, seed: int, **options: object) -> Trial:
    run, covered = gq.simulate(net, seed=seed, progress=False, **options), {}
    for name, truth in truths.items():
        cells = run.by_class.sojourns.quantile(0.99) if name == "p99" else run.by_class.estimate(name)
        covered |= {f"{name} {cell}": bool(holds) for cell, holds in np.ndenumerate(cells.contains(truth))}
        if name in ADDED:
            totals = run.estimate(name).contains(np.sum(truth, axis=1))
            covered |= {f"total {name} {queue}": bool(holds) for queue, holds in enumerate(totals)}
    return Trial(run.converged, covered)


def lone_queue(arrival: list[float], service: list[object], discipline: str) -> tuple[Network, Truths]:
    """One server, with the most urgent class first: the formulas of Cobham, and of Pollaczek and Khinchine."""
    moments = [(1 / law, 2 / law**2) if np.isscalar(law) else (law.mean(), law.moment(2)) for law in service]
    rate, (mean, square) = np.array(arrival), np.transpose(moments)
    load, residual = rate * mean, rate * square / 2
    with_own, above = np.cumsum(load), np.cumsum(load) - load
    response = {
        "fcfs": mean + residual.sum() / (1 - load.sum()),
        "ps": mean / (1 - load.sum()),
        "priority": mean + residual.sum() / ((1 - above) * (1 - with_own)),
        "priority_preemptive": (mean + np.cumsum(residual) / (1 - with_own)) / (1 - above),
    }[discipline]
    net = Network(
        classes=[f"c{k}" for k in range(len(rate))], arrival=[arrival], service=[service], discipline=discipline
    )
    truths = {"load": load, "throughput": rate, "mean_length": rate * response, "mean_response": response}
    return net, {name: values[None] for name, values in truths.items()}


def queue(arrival: list[float], service: list[object], discipline: str = "fcfs", **options: object) -> Case:
    return partial(by_class, *lone_queue(arrival, service, discipline), **options)


def rare_quantiles(**options: object) -> Case:
    """With one rate of service, first come first served, every class's stay is exponential."""
    net, _ = lone_queue([0.7, 0.002], [1, 1], "fcfs")
    truths = {"p99": np.full((1, 2), np.log(100) / 0.298), "sojourn_served": np.full((1, 2), 1 / 0.298)}
    return partial(by_class, net, truths, sojourn=True, **options)


def rare_losses(**options: object) -> Case:
    arrival, service = np.array([[20, 0.01]]), np.array([[1, 0.01]])
    lost = erlang_b(21, 34)
    net = Network(classes=["often", "seldom"], arrival=arrival, service=service, servers=34, capacity=34)
    truths = {"loss_rate": arrival * lost, "mean_length": arrival / service * (1 - lost)}
    return partial(by_class, net, truths | {"prob_lost": np.full((1, 2), lost)}, **options)


def overloaded_last_class(**options: object) -> Case:
    net, _ = lone_queue([0.6, 0.3, 0.3], [1, 1, 1], "priority_preemptive")
    truths = {"mean_length": np.array([[1.5, 7.5, np.inf]]), "throughput": np.array([[0.6, 0.3, 0.1]])}
    return partial(by_class, net, truths, **options)


CASES: dict[str, Case] = {
    "classes: priorities at load 0.8": queue([0.3, 0.25], [1, 0.5], "priority"),
    "classes: preemption at load 0.95, horizon 2e4": queue([0.8, 0.15], [1, 1], "priority_preemptive", horizon=2e4),
    "classes: a small last class at load 0.9, horizon 1e5": queue([0.89, 0.01], [1, 1], "priority", horizon=1e5),
    "classes: ten of them at load 0.9, horizon 3,000": queue([0.09] * 10, [1] * 10, horizon=3e3),
    "classes: five customers of a rare one": queue([0.7, 1e-4], [1, 1], horizon=5e4),
    "classes: a slow one that comes once in two runs": queue([0.5, 1e-5], [1, 1e-3], horizon=5e4),
    "classes: a slow one that comes 20 times, served last": queue([0.5, 2e-4], [1, 3e-3], "priority", horizon=1e5),
    "classes: a slow one that comes 150 times": queue([0.5, 1e-3], [1, 5e-3], horizon=1.5e5),
    "classes: a slow one under sharing": queue([0.5, 1e-4], [1, 1e-3], "ps", horizon=1e5),
    "classes: a slow one, 50 short replications": queue([0.5, 1e-5], [1, 2e-3], horizon=2e3, replications=50),
    "classes: behind a lognormal one, σ = 2": queue([0.5, 0.05], [1, lognormal(2)], "priority", horizon=1e5),
    "classes: behind a Pareto one of shape 2.1": queue([0.5, 0.02], [1, pareto(2.1)], horizon=1e5),
    "classes: the last is overloaded": overloaded_last_class(horizon=1e5),
    "classes: quantiles of a rare one": rare_quantiles(horizon=1e5),
    "classes: losses of a rare, slow one": rare_losses(horizon=3e3),
}
