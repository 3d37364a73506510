"""The networks that the benchmarks run."""

import numpy as np
from scipy import sparse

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
