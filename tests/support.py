"""Assertions and model generators that the tests share."""

import numpy as np
import pytest
from customer_chain import CustomerChain, TooManyStatesError
from scipy import sparse, stats

import gqsim as gq

MEASURES = ("load", "mean_length", "throughput", "kill_rate")


def assert_estimates(estimate, truth, *, within=0.05, floor=1e-3):
    """The estimate is near the truth, and is sharp enough for that to mean something.

    Four times the reach of a 95% interval is 8.3 standard errors or more. With the 15 or more degrees of
    freedom that runs have, a correct engine fails that less than once in a million for each entry.
    """
    truth = np.asarray(truth, float)
    reach = np.maximum(estimate.high - estimate.mean, estimate.mean - estimate.low)
    assert np.all(np.abs(estimate.mean - truth) <= 4 * reach + 1e-9 * truth), f"{estimate}\nagainst {truth}"
    assert np.all(reach <= within * np.abs(truth) + floor), f"too vague to test:\n{estimate}"


def most_failures(trials, rate):
    """A count that failures at `rate` exceed less than once in a million."""
    return stats.binom.isf(1e-6, trials, rate)


def slow_if_twin(engine):
    """An engine's name as a parameter. The SimPy twin takes most of a second to simulate enough."""
    return pytest.param(engine, marks=[pytest.mark.slow] if engine == "simpy" else [])


def random_network(rng, n, *, most_load=0.7):
    """Links of both signs, self-loops among them, with service rates that keep every load moderate."""
    weights = rng.random((n, 2 * n + 1)) * (rng.random((n, 2 * n + 1)) < 0.6)
    weights[:, -1] += 0.3
    weights /= weights.sum(1, keepdims=True)
    p_plus, p_minus = weights[:, :n], weights[:, n:-1]
    arrival = rng.uniform(0.2, 1, n)
    most_traffic = np.linalg.solve(np.eye(n) - p_plus.T, arrival)
    return gq.Network(
        arrival=arrival,
        negative_arrival=rng.uniform(0.1, 0.5, n) * (rng.random(n) < 0.7),
        service=most_traffic / rng.uniform(0.3, most_load, n),
        p_plus=p_plus,
        p_minus=p_minus,
    )


def scattered(rng, n, links, total):
    """A sparse matrix whose rows each spread `total` over `links` random targets."""
    rows = np.repeat(np.arange(n), links)
    return sparse.csr_array((np.full(n * links, total / links), (rows, rng.integers(n, size=n * links))), (n, n))


def large_network(rng, n, **changes):
    model = {"arrival": 0.3, "negative_arrival": 0.1, "service": 1.0}
    return gq.Network(**model | {"p_plus": scattered(rng, n, 4, 0.5), "p_minus": scattered(rng, n, 2, 0.2)} | changes)


DISCIPLINES = ("fcfs", "lcfs", "lcfs_preemptive", "ps", "random")
VICTIMS = ("newest", "oldest", "random", "in_service")


def random_mix(rng, n, *, product_form):
    """Each queue with its own mix of signals and rules; without product form, also small capacities."""

    def each(*choices):
        return [choices[k] for k in rng.integers(len(choices), size=n)]

    def some(total):
        return rng.dirichlet(np.ones(n), n) * total * np.array(each(0, 1, 1))[:, None]

    net = random_network(rng, n, most_load=0.35)
    servers, victim = np.array(each(1, 1, 2, 3, np.inf)), each(*VICTIMS)
    batch = each(1, 3, "all", {1: 0.5, 4: 0.3, "all": 0.2})
    net = net.replace(
        trigger_plus=some(0.3), trigger_minus=some(0.4), servers=servers, victim=victim, discipline=each(*DISCIPLINES)
    )
    if product_form:
        lone = servers == 1
        resets = {"reset_arrival": 0.1 * lone * net.service, "p_reset": some(0.2) * net.p_exit[:, None] * lone}
        return net.replace(
            signal_hit="per_server", batch=[b if one else 1 for b, one in zip(batch, lone, strict=True)], **resets
        )
    return net.replace(
        arrival=3 * net.arrival,
        batch=batch,
        capacity=each(1, 4, 7),
        signal_hit=each("always", "per_server"),
        protect_service=[flag and rule != "in_service" for flag, rule in zip(each(False, True), victim, strict=True)],
    )


PRIORITIES = ("priority", "priority_preemptive")
OPERATIONS = ("patience", "blocking", "overflow", "breakdowns", "arrival_batch")
SIGNALS = ("signals", "triggers", "batch")


def small_mix(rng, n=2, classes=2, *, using=(*SIGNALS, *OPERATIONS), capacities=(2, 3), **fixed):
    """An open exponential network of finite queues, each with its own random mix of the rules named in `using`.

    `classes` is a number, and may be 0. Each class arrives somewhere, and can leave from everywhere. Blocking may
    deadlock. Keywords in `fixed` take the place of those drawn.
    """
    names, kinds = [f"q{i}" for i in range(n)], [f"c{k}" for k in range(classes)]
    cells = [(queue, kind) for queue in names for kind in kinds] or names

    def one_of(choices):
        return choices[rng.integers(len(choices))]

    def each(*choices, among=names):
        return {key: one_of(choices) for key in among}

    def rates(low, high, share, among=cells):
        return {key: rng.uniform(low, high) * (rng.random() < share) for key in among}

    def routes(most, *, onward=False):
        """One or two links from most cells, to a bare queue or to a class there."""
        rows = {}
        for cell in cells:
            later = names[names.index(cell[0] if kinds else cell) + 1 :] if onward else names
            targets = [*later, *((queue, kind) for queue in later for kind in kinds)]
            count = one_of([0, 1, 1, 2]) if targets else 0
            rows[cell] = {one_of(targets): rng.uniform(0.4, 1) * most / count for _ in range(count)}
        return rows

    arrival = rates(0.3, 1.2, 0.6) | rates(0.5, 1.2, 1, cells[: max(classes, 1)])
    model = {"arrival": arrival, "service": rates(0.7, 2.5, 1), "p_plus": routes(0.6)}
    model |= {"capacity": each(*capacities), "servers": each(1, 1, 1, 2, 2, np.inf)}
    model["discipline"] = each(*DISCIPLINES, *(PRIORITIES * 2 if kinds else ()))
    if kinds:
        model |= {"classes": kinds, "priority": {queue: rng.permutation(kinds).tolist() for queue in names}}
    if "signals" in using:
        victim = each(*VICTIMS) | (dict.fromkeys(names, fixed["victim"]) if "victim" in fixed else {})
        model |= {"negative_arrival": rates(0.2, 0.8, 0.6, dict.fromkeys([*names, *cells])), "p_minus": routes(0.25)}
        model |= {"victim": victim, "signal_hit": each("always", "always", "per_server")}
        model["protect_service"] = {queue: victim[queue] != "in_service" and rng.random() < 0.25 for queue in names}
    if "triggers" in using:
        model |= {"trigger_plus": routes(0.4), "trigger_minus": routes(0.3)}
    if "batch" in using:
        model["batch"] = each(1, 2, "all", {1: 0.5, 2: 0.3, "all": 0.2})
    if "patience" in using:
        model |= {"patience": rates(0.3, 1.5, 0.7), "abandon_in_service": each(False, False, True)}
        model["p_abandon"] = routes(0.6)
    if "blocking" in using:
        model["when_full"] = each("block", "block", "lose")
    if "overflow" in using:
        model["p_overflow"] = routes(0.9, onward=True)
    if "breakdowns" in using:
        model |= {"failure": rates(0.1, 0.5, 0.5, names), "repair": rates(0.8, 2, 1, names)}
        model["signal_breaks"] = each(False, False, "signals" in using)
    if "arrival_batch" in using:
        model["arrival_batch"] = each(1, 1, 2, {1: 0.6, 3: 0.4}, among=cells)
    return gq.Network(names=names, **model | fixed)


def mix_and_chain(rng, *shape, most_states=600, **options):
    """A `small_mix` that has a steady state and few enough states, and its oracle."""
    while True:
        net = small_mix(rng, *shape, **options)
        try:
            chain = CustomerChain(net, most_states=most_states)
        except TooManyStatesError:
            continue
        if len(chain.closed_parts) == 1 and not chain.can_deadlock:
            return net, chain
