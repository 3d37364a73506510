"""One queue's steady state: P(n) ∝ busy^n / Π_{k<=n} min(k, servers), where `busy` is the mean of busy servers."""

from __future__ import annotations

import numpy as np


def probability(length: np.ndarray, busy: np.ndarray, servers: np.ndarray) -> np.ndarray:
    """Zero at a saturated queue."""
    if np.all(servers == 1):
        return (1 - busy) * busy**length
    from scipy.special import xlogy

    served = np.minimum(length, servers)
    logs = _log_poisson(served, busy) + xlogy(length - served, busy / servers)
    return np.exp(logs) / np.sum(_weights(busy, servers), axis=0)


def mean_length(busy: np.ndarray, servers: np.ndarray | None) -> np.ndarray:
    load = busy if servers is None else busy / servers
    lone = np.divide(load, 1 - load, out=np.full(len(load), np.inf), where=load < 1)
    if servers is None:
        return lone
    free, full = _weights(busy, servers)
    return busy + lone * (1 - free / (free + full))


def _log_poisson(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln, xlogy

    return xlogy(count, mean) - mean - gammaln(count + 1)


def _weights(busy: np.ndarray, servers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the states with a server free and of those without, on the scale of Poisson probabilities."""
    from scipy.special import gammaincc

    servers = np.minimum(servers, 1e30)
    with np.errstate(divide="ignore"):
        return gammaincc(servers, busy), np.exp(_log_poisson(servers, busy)) / (1 - busy / servers)
