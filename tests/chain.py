"""An oracle: the Markov chain of a small exponential network, cut off at a length, built from the rules alone.

It keeps lengths only. For classes, patience, blocking and the like, see `customer_chain`.
"""

import itertools
from collections.abc import Mapping
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


class Chain:
    """Outcomes are lists of (chance, state, customers that signals took from each queue)."""

    def __init__(self, net, cap, refill=None):
        self.net, self.cap, self.n, self.refill = net, cap, len(net), refill
        self.routes = {self.join: net.p_plus, self.signal: net.p_minus, self.reset: net.p_reset}
        self.triggers = {self.join: net.trigger_plus, self.signal: net.trigger_minus}
        self.servers, self.capacity = net.servers.tolist(), np.minimum(net.capacity, cap).astype(int).tolist()
        self.nobody, self.taken = np.zeros(self.n), cache(self.taken)
        states = list(itertools.product(*(range(most + 1) for most in self.capacity)))
        self.index, self.states = {state: k for k, state in enumerate(states)}, np.array(states)
        self.kills, entries = np.zeros(self.states.shape), []
        for k, state in enumerate(states):
            for rate, after, taken in self.moves(state):
                entries += [(rate, k, self.index[after]), (-rate, k, k)]
                self.kills[k] += rate * taken
        rates, rows, columns = zip(*entries, strict=True)
        self.generator = sparse.csr_array((rates, (rows, columns)), (len(states),) * 2)

    def shifted(self, state, i, by):
        return (*state[:i], min(state[i] + by, self.capacity[i]), *state[i + 1 :])

    def join(self, state, i):
        return [(1, self.shifted(state, i, 1), self.nobody)]

    def reset(self, state, i):
        if state[i]:
            return [(1, state, self.nobody)]
        ratio = self.refill[i]
        return [((1 - ratio) * ratio**k, self.shifted(state, i, k + 1), self.nobody) for k in range(self.cap)]

    def signal(self, state, i):
        return self.taken(state, i)

    def taken(self, state, i):
        busy, net, one = min(state[i], self.servers[i]), self.net, np.eye(self.n)[i]
        exposed = state[i] if not net.protect_service[i] else 0 if net.discipline[i] == "ps" else int(state[i] - busy)
        hit = (exposed > 0) * (busy / self.servers[i] if net.signal_hit[i] == "per_server" else 1)
        outcomes = [(1 - hit, state, self.nobody)]
        if hit:
            onward, rest = self.spread(self.triggers, self.shifted(state, i, -1), i)
            outcomes += [(hit * p, after, taken + one) for p, after, taken in onward]
            for size, p in (net.batch[i] if isinstance(net.batch[i], Mapping) else {net.batch[i]: 1}).items():
                count = exposed if size == "all" else min(size, exposed)
                outcomes.append((hit * rest * p, self.shifted(state, i, -count), count * one))
        merged = {}
        for p, after, taken in outcomes:
            chance, weighted = merged.get(after, (0, 0))
            merged[after] = chance + p, weighted + p * taken
        return [(p, after, weighted / p) for after, (p, weighted) in merged.items() if p > 1e-15]

    def spread(self, matrices, state, i):
        """The outcomes of following row i of the matrices, and the chance that is left."""
        links = [(matrix[i, j], act, j) for act, matrix in matrices.items() for j in range(self.n) if matrix[i, j]]
        outcomes = [(p * q, after, taken) for p, act, j in links for q, after, taken in act(state, j)]
        return outcomes, max(1 - sum(p for p, _, _ in links), 0)

    def moves(self, state):
        net = self.net
        for i in range(self.n):
            for rate, act in zip((net.arrival, net.negative_arrival, net.reset_arrival), self.routes, strict=True):
                yield from ((rate[i] * p, after, taken) for p, after, taken in (act(state, i) if rate[i] else ()))
            if state[i]:
                rate, left = net.service[i] * min(state[i], self.servers[i]), self.shifted(state, i, -1)
                outcomes, rest = self.spread(self.routes, left, i)
                yield from ((rate * p, after, taken) for p, after, taken in [*outcomes, (rest, left, self.nobody)])

    def stationary(self):
        balance = self.generator.T.tocsc()
        weights = np.append(1, spsolve(balance[1:, 1:], -balance[1:, [0]].toarray().ravel()))
        return weights / weights.sum()

    def measures(self):
        p = self.stationary()
        busy = p @ np.minimum(self.states, self.net.servers)
        return {
            "load": busy / self.net.servers,
            "mean_length": p @ self.states,
            "throughput": busy * self.net.service,
            "kill_rate": p @ self.kills,
        }
