"""One queue's steady state: P(n) ∝ busy^n / Π_{k<=n} min(k, servers), where `busy` is the mean of busy servers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.model import Network


@dataclass(eq=False)
class IndependentLengths:
    """The lengths in an open product form."""

    busy: np.ndarray
    network: Network

    def probability(self, lengths: dict[int, int]) -> float:
        queues = list(lengths)
        each = probability(np.array(list(lengths.values())), self.busy[queues], self.network.servers[queues])
        return float(np.prod(each))

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        busy, servers = self.busy[list(pattern)], self.network.servers[list(pattern)]
        empty = probability(np.zeros(()), busy, servers)
        return float(np.prod(np.where(list(pattern.values()), _occupied(busy, servers), empty)))

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        return probability(np.arange(up_to + 1), self.busy[queue], self.network.servers[queue])


def probability(length: np.ndarray, busy: np.ndarray, servers: np.ndarray) -> np.ndarray:
    """Zero at a saturated queue."""
    if np.all(servers == 1):
        return (1 - busy) * busy**length
    from scipy.special import xlogy

    served = np.minimum(length, servers)
    logs = _log_poisson(served, busy) + xlogy(length - served, busy / servers)
    return np.exp(logs) / np.sum(_weights(busy, servers), axis=0)


def means(busy: np.ndarray, servers: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean length, and the mean number beyond the servers. `servers` is None for one at each queue."""
    load = busy if servers is None else busy / servers
    with np.errstate(divide="ignore"):
        at_one_server = load / (1 - load)
    if servers is None:
        return at_one_server, at_one_server * load
    free, full = _weights(busy, servers)
    queued = at_one_server * np.divide(full, free + full, out=np.ones(len(load)), where=load < 1)
    return busy + queued, queued


def _occupied(busy: np.ndarray, servers: np.ndarray) -> np.ndarray:
    """The probability of at least one customer, which keeps its digits when tiny."""
    if np.all(servers == 1):
        return busy
    empty = probability(np.zeros(()), busy, servers)
    # With two servers or more and under half a customer, each length is at most a quarter as likely as the last.
    summed = probability(np.arange(1, 30)[:, None], busy, servers).sum(axis=0)
    return np.where(servers == 1, busy, np.where(busy < 0.5, summed, 1 - empty))


def _log_poisson(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln, xlogy

    return xlogy(count, mean) - mean - gammaln(count + 1)


def _weights(busy: np.ndarray, servers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the states with a server free and of those without, on the scale of Poisson probabilities."""
    from scipy.special import gammaincc

    servers = np.minimum(servers, 1e30)
    with np.errstate(divide="ignore"):
        return gammaincc(servers, busy), np.exp(_log_poisson(servers, busy)) / (1 - busy / servers)


def poisson_reach(mean: np.ndarray | float) -> np.ndarray:
    """A count beyond which a Poisson probability is under 1e-308."""
    return np.floor(mean + 40 * np.sqrt(mean) + 200)


def longest_length(busy: float, servers: float, capacity: float) -> float:
    """`capacity`, or less where servers are so many that longer lengths have no probability."""
    reach = float(poisson_reach(busy))
    return min(capacity, reach) if servers > reach else capacity


def truncated(busy: float, servers: float, capacity: float) -> np.ndarray:
    """The law given that the length is at most `capacity`, as far as `longest_length`."""
    steps = busy / np.minimum(np.arange(1, longest_length(busy, servers, capacity) + 1), servers)
    # Products that go outward from the likeliest length neither overflow nor lose digits, as logarithms would.
    likeliest = np.count_nonzero(steps > 1)
    weights = np.concatenate([np.cumprod(1 / steps[:likeliest][::-1])[::-1], [1.0], np.cumprod(steps[likeliest:])])
    return weights / weights.sum()
