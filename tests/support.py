"""Assertions and model generators that the tests share."""

import numpy as np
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
