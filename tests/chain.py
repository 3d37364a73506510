"""An oracle: the Markov chain of a small network, cut off at a length, built from the rules alone."""

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


class Chain:
    def __init__(self, net, cap):
        self.net, self.cap, self.n = net, cap, len(net)
        self.p_plus, self.p_minus = net.p_plus, net.p_minus
        states = list(itertools.product(range(cap + 1), repeat=self.n))
        self.index = {state: k for k, state in enumerate(states)}
        self.states = np.array(states)
        self.kills = np.zeros(self.states.shape)
        entries = []
        for k, state in enumerate(states):
            for rate, after, victim in self.moves(state):
                entries += [(rate, k, self.index[after]), (-rate, k, k)]
                if victim is not None:
                    self.kills[k, victim] += rate
        rates, rows, columns = zip(*entries, strict=True)
        self.generator = sparse.csr_array((rates, (rows, columns)), (len(states),) * 2)

    def shifted(self, state, i, by):
        return (*state[:i], min(state[i] + by, self.cap), *state[i + 1 :])

    def signal(self, state, i):
        return (self.shifted(state, i, -1), i) if state[i] else (state, None)

    def moves(self, state):
        for i in range(self.n):
            yield self.net.arrival[i], self.shifted(state, i, 1), None
            yield self.net.negative_arrival[i], *self.signal(state, i)
            if state[i]:
                rate, left = self.net.service[i], self.shifted(state, i, -1)
                yield rate * (1 - self.p_plus[i].sum() - self.p_minus[i].sum()), left, None
                for j in range(self.n):
                    yield rate * self.p_plus[i, j], self.shifted(left, j, 1), None
                    yield rate * self.p_minus[i, j], *self.signal(left, j)

    def stationary(self):
        balance = self.generator.T.tocsc()
        weights = np.append(1, spsolve(balance[1:, 1:], -balance[1:, [0]].toarray().ravel()))
        return weights / weights.sum()

    def measures(self):
        p = self.stationary()
        load = p @ (self.states > 0)
        return {
            "load": load,
            "mean_length": p @ self.states,
            "throughput": load * self.net.service,
            "kill_rate": p @ self.kills,
        }
