"""The networks that the benchmarks run."""

import numpy as np
from scipy import sparse, stats

import gqsim as gq


def random_sparse(n: int, *, service_decades: float = 0, traffic: float = 1) -> gq.Network:
    """Each queue sends half of its output to four others as customers, and a fifth to two as signals."""
    rng = np.random.default_rng(1)
    service = 10 ** rng.uniform(0, service_decades, n)
    routing = {}
    for key, fan_out, share in (("p_plus", 4, 0.5), ("p_minus", 2, 0.2)):
        others = (np.arange(n)[:, None] + rng.integers(1, n, (n, fan_out))) % n
        starts = np.arange(0, others.size + 1, fan_out)
        routing[key] = sparse.csr_array((np.full(others.size, share / fan_out), others.ravel(), starts), (n, n))
    return gq.Network(arrival=0.3 * traffic, negative_arrival=0.1 * traffic, service=service, **routing)


MODELS = {
    "queue": gq.example("queue"),
    "recurrent": gq.example("recurrent"),
    "sparse 100": random_sparse(100),
    "sparse 1,000": random_sparse(1000),
    "stiff 100": random_sparse(100, service_decades=4),
    "light 100": random_sparse(100, traffic=0.01),
    "light 1,000": random_sparse(1000, traffic=0.1),
}

GAMMA_QUEUE = gq.Network(arrival=1, negative_arrival=0.3, service=stats.gamma(2, scale=0.4))


def with_each_feature(net: gq.Network) -> dict[str, gq.Network]:
    return {
        "random batches": net.replace(batch={1: 0.5, 3: 0.4, "all": 0.1}),
        "triggers and chains": net.replace(trigger_plus=net.p_plus, trigger_minus=net.p_minus),
        "resets": net.replace(reset_arrival=0.02, p_reset=net.p_minus / 10),
        "three servers, finite room": net.replace(servers=3, service=0.4, capacity=8, signal_hit="per_server"),
        "gamma service": net.replace(service=stats.gamma(2, scale=0.4)),
        "gamma times, sharing": net.replace(service=stats.gamma(2, scale=0.4), discipline="ps", victim="random"),
        "gamma arrivals and service, random order": net.replace(
            arrival=stats.gamma(2, scale=1 / 0.6),
            service=stats.gamma(2, scale=0.4),
            discipline="random",
            victim="in_service",
        ),
    }


def with_each_operation(net: gq.Network) -> dict[str, gq.Network]:
    return {
        "exponential patience": net.replace(patience=0.5),
        "breakdowns": net.replace(failure=0.05, repair=0.5),
        "overflow": net.replace(capacity=4, p_overflow=0.8 * sparse.eye_array(len(net), k=1)),
        "blocking": net.replace(capacity=4, when_full="block"),
        "a schedule of arrivals": net.replace(arrival=gq.Schedule([0, 8, 18], [0.2, 0.45, 0.2], period=24)),
        "batches of arrivals": net.replace(arrival=net.arrival / 2, arrival_batch={1: 0.5, 3: 0.5}),
    }


def with_two_classes(net: gq.Network) -> dict[str, gq.Network]:
    """Half of the customers are quick, and half slow. Signals take either."""
    rates = {"quick": 1.25, "slow": 1 / 1.2}
    two = gq.Network(
        names=net.names,
        classes=list(rates),
        arrival={(queue, kind): net.arrival[i] / 2 for i, queue in enumerate(net.names) for kind in rates},
        negative_arrival=dict(zip(net.names, net.negative_arrival, strict=True)),
        service={(queue, kind): rates[kind] for queue in net.names for kind in rates},
        p_plus=net.p_plus,
        p_minus=net.p_minus,
    )
    return {
        "two classes, FCFS": two,
        "two classes, sharing": two.replace(discipline="ps", victim="random"),
        "two classes, preemptive priority": two.replace(discipline="priority_preemptive"),
    }


def sweeps(net: gq.Network) -> dict[str, list[gq.Network]]:
    """Fifty variants in each, by what varies."""
    factors, counts, family = np.linspace(0.7, 1.2, 50), range(1, 51), with_each_feature(net)
    return {
        "servers, at one total rate": [net.replace(servers=k, service=net.service / k) for k in counts],
        "1 to 4 servers, at one rate each": [
            net.replace(servers=1 + k % 4, arrival=f * net.arrival) for k, f in enumerate(factors)
        ],
        "capacity": [net.replace(capacity=k) for k in counts],
        "batch": [net.replace(batch=k) for k in counts],
        "rates, with three servers and finite room": [
            family["three servers, finite room"].replace(arrival=f * net.arrival) for f in factors
        ],
    }


def nearly_closed(n: int) -> gq.Network:
    """Loops of ten queues, joined weakly at random, that one customer in a million leaves at each visit."""
    rng, own = np.random.default_rng(1), np.arange(n)
    around = sparse.csr_array((np.full(n, 0.999), (own, own // 10 * 10 + (own + 1) % 10)))
    across = sparse.csr_array((np.full(n, 0.001), (own, rng.permutation(n))))
    return gq.Network(arrival=5e-7 * rng.random(n), service=rng.uniform(1, 2, n), p_plus=(around + across) * (1 - 1e-6))


def dense(links: int) -> gq.Network:
    n = round((100 * links) ** 0.5)
    weights = np.random.default_rng(1).random((2, n, n)) / n
    return gq.Network(arrival=0.3, service=1, p_plus=weights[0], p_minus=weights[1] / 2)


def star(n: int) -> gq.Network:
    rim, hub = np.arange(1, n), np.zeros(n - 1, int)
    spokes = sparse.csr_array((np.repeat([1 / n, 0.5], n - 1), (np.append(hub, rim), np.append(rim, hub))))
    return gq.Network(arrival={0: 0.25 * n}, service=np.append(n, np.ones(n - 1)), p_plus=spokes)


def layered(n: int) -> gq.Network:
    width = n // 10
    onward = sum(sparse.eye_array(n, k=width + k) for k in range(5)) / 5
    return gq.Network(arrival=0.6 * (np.arange(n) < width), service=1, p_plus=0.9 * onward, p_minus=0.1 * onward)


SHAPES = {
    "dense": dense,
    "star": star,
    "chain": lambda n: gq.tandem(0.5, np.ones(n), 1),
    "layered": layered,
    "heavy traffic": lambda n: gq.Network(arrival=0.49, service=1, p_plus=sparse.eye_array(n, k=1) / 2),
    "overloaded": lambda n: random_sparse(n, traffic=5),
}
