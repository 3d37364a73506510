"""An oracle that follows each customer: the Markov chain of a small exponential network, with every keyword but
resets and schedules. `chain.Chain` keeps lengths alone, and so goes further on the models that it covers.

    chain = CustomerChain(net)
    chain.measures()["abandon_rate"]           # by queue
    chain.by_class()["mean_wait"]              # (queues, classes)
    chain.by_fate("killed")["mean_response"]   # (queues, classes)

A thousand states take about a second.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np
from chain_rules import Customer, Play, Rules
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import expm_multiply, splu, spsolve

FATES = ("served", "killed", "moved", "abandoned")
RATES = ("throughput", "kill_rate", "loss_rate", "abandon_rate", *FATES)
LEVELS = ("mean_length", "load", "waiting", "blocked", "held", "downtime")
"""`waiting` is the number without a server, and `held` the number blocked."""

NEGLIGIBLE = 1e-13
"""A probability that rounding alone has left over."""

MOST_MOVES_A_STATE = 200
"""On average. Chains of signals that take random victims from a long queue can go millions of ways in one event."""


class TooManyStatesError(Exception):
    pass


def outcomes(rules, state, act, *arguments):
    """Each way that an event can go, as (probability, play). It is played again for each sequence of choices."""
    scripts = [()]
    while scripts:
        script, made, chances = scripts.pop(), [], [1.0]

        def choose(options, script=script, made=made, chances=chances):
            options = [option for option in options if option[0] > NEGLIGIBLE]
            if len(made) < len(script):
                made.append(script[len(made)])
            else:
                scripts.extend((*made, other) for other in range(1, len(options)))
                made.append(0)
            chance, chosen = options[made[-1]]
            chances.append(chances[-1] * chance)
            return chosen

        play = Play(rules, state, choose)
        act(play, *arguments)
        yield chances[-1], play


def _fill(play, lengths):
    for room, by_class in zip(play.rooms, lengths, strict=True):
        room += [Customer(k) for k, count in enumerate(by_class) for _ in range(count)]
    play.settle()


class CustomerChain:
    """A queue of endless capacity is cut off at `cap`. `initial` has shape (queues, classes) or (queues,)."""

    def __init__(self, net, cap=np.inf, initial=None, most_states=20_000):
        self.rules = rules = Rules(net, cap)
        self.shape = rules.n, rules.classes
        self.states, self._index, self._most_states = [], {}, most_states
        empty = ((),) * rules.n, ((),) * rules.n, (False,) * rules.n
        lengths = rules.population if initial is None else np.reshape(initial, self.shape).tolist()
        starts = [(p, self._number(play.state())) for p, play in outcomes(rules, empty, _fill, lengths)]
        self._moves, rewards = [], []
        for source, state in enumerate(self.states):  # which grows meanwhile
            rewards.append(self._explore(source, state))
        self.rewards = dict(zip((*LEVELS, *RATES), np.swapaxes(rewards, 0, 1), strict=True))
        """Each measure in each state, as (states, queues, classes)."""
        size = len(self.states)
        self.start = np.bincount([k for _, k in starts], [p for p, _ in starts], size)
        flows = _matrix([move[:3] for move in self._moves], size)
        self.generator = (flows - sparse.diags_array(flows.sum(1))).tocsr()

    def _number(self, state):
        if state not in self._index:
            if len(self.states) >= self._most_states:
                raise TooManyStatesError
            self._index[state] = len(self.states)
            self.states.append(state)
        return self._index[state]

    def _explore(self, source, state):
        """Note the moves out of a state, and return its rewards."""
        rules, now = self.rules, Play(self.rules, state, None)
        reward = {measure: np.zeros(self.shape) for measure in (*LEVELS, *RATES)}
        for i, room in enumerate(now.rooms):
            for customer in room:
                reward["mean_length"][i, customer.kind] += 1
                reward["waiting"][i, customer.kind] += not customer.has_server
                reward["load"][i, customer.kind] += customer.has_server * now.pace(i) / rules.servers[i]
            for k in now.blocked_at(i):
                reward["mean_length"][i, k] += 1
                reward["held"][i, k] += 1
                reward["blocked"][i, k] += 1 / rules.servers[i]
            reward["downtime"][i] = now.down[i]
        for rate, act, arguments in now.events():
            for p, play in outcomes(rules, state, act, *arguments) if rate else ():
                for measure, i, k in play.counted:
                    reward[measure][i, k] += rate * p
                came_from = [customer.was for room in play.rooms for customer in room]
                self._moves.append((rate * p, source, self._number(play.state()), came_from, play.fates))
                if len(self._moves) > MOST_MOVES_A_STATE * self._most_states:
                    raise TooManyStatesError
        return list(reward.values())

    @cached_property
    def closed_parts(self):
        """The sets of states that are never left."""
        count, part = csgraph.connected_components(self.generator, connection="strong")
        rows, columns = self.generator.nonzero()
        left = set(part[rows[part[rows] != part[columns]]].tolist())
        return [np.flatnonzero(part == k) for k in range(count) if k not in left]

    @cached_property
    def deadlocks(self):
        """The closed parts in which those blocked on some queue never move again."""
        moves_in = defaultdict(set)
        for _, source, target, came_from, _ in self._moves:
            queues = [i for i, room in enumerate(self.states[target][0]) for _ in room]
            moves_in[source].update(i for i, was in zip(queues, came_from, strict=True) if was is None)

        def never_moves(part, j):
            return all(self.states[k][1][j] and j not in moves_in[k] for k in part)

        return [part for part in self.closed_parts if any(never_moves(part, j) for j in range(self.rules.n))]

    @property
    def can_deadlock(self):
        return bool(self.deadlocks)

    @property
    def longest_time_to_settle(self):
        """The mean time to reach a closed part, from the state that is farthest from one."""
        passing = np.setdiff1d(np.arange(len(self.states)), np.concatenate(self.closed_parts))
        return spsolve(-self.generator[passing][:, passing].tocsc(), np.ones(len(passing))).max()

    @cached_property
    def stationary(self):
        (part,) = self.closed_parts
        balance, weights = self.generator[part][:, part].T.tocsc(), np.zeros(len(self.states))
        weights[part[0]] = 1
        if len(part) > 1:
            weights[part[1:]] = spsolve(balance[1:, 1:], -balance[1:, [0]].toarray().ravel())
        return weights / weights.sum()

    def at(self, time):
        """The states' probabilities at a time, which `by_class` and `measures` take in place of the stationary ones."""
        return expm_multiply(self.generator.T * time, self.start)

    def by_class(self, probabilities=None):
        """Each measure as (queues, classes). Times and shares are NaN where nobody comes."""
        p = self.stationary if probabilities is None else probabilities
        return _with_ratios({measure: np.tensordot(p, values, 1) for measure, values in self.rewards.items()})

    def measures(self, probabilities=None):
        """Each measure by queue."""
        cells = self.by_class(probabilities)
        return _with_ratios({key: cells[key].sum(1) for key in self.rewards} | {"downtime": cells["downtime"][:, 0]})

    def by_fate(self, fate):
        """The `rate`, `mean_response` and `mean_wait` of the visits that end in a fate, each as (queues, classes).

        They follow by Little's law from the chance, for each customer in each state, that this will be its fate.
        """
        owners, cells, is_waiting, ends, factors = self._tagged
        weights = self.stationary[owners]
        destined = weights * factors.solve(ends[fate])

        def total(values):
            return np.bincount(cells, values, np.prod(self.shape)).reshape(self.shape)

        measures = self.by_class()
        rate, present = measures[fate], total(destined) + (measures["held"] if fate == "served" else 0)
        waiting = total(destined * is_waiting)
        return {"rate": rate, "mean_response": _ratio(present, rate), "mean_wait": _ratio(waiting, rate)}

    @cached_property
    def _tagged(self):
        """The chain of a state and one of its customers, which ends with that customer's service or removal."""
        customers = [
            (owner, i * self.rules.classes + kind, not has_server)
            for owner, (rooms, _, _) in enumerate(self.states)
            for i, room in enumerate(rooms)
            for kind, has_server in room
        ]
        owners, cells, is_waiting = np.transpose(customers)
        first = np.searchsorted(owners, np.arange(len(self.states))).tolist()
        ends, entries = {fate: np.zeros(len(owners)) for fate in FATES}, []
        for rate, source, target, came_from, fates in self._moves:
            for position, was in enumerate(came_from):
                if was is not None:
                    entries.append((rate, first[source] + was, first[target] + position))
            for was, fate in fates.items():
                if was is not None:
                    ends[fate][first[source] + was] += rate
        flows = _matrix(entries, len(owners))
        leaving = sparse.diags_array(flows.sum(1) + sum(ends.values()))
        return owners, cells, is_waiting, ends, splu((leaving - flows).tocsc())


def _matrix(entries, size):
    rates, rows, columns = np.reshape(entries, (-1, 3)).T
    return sparse.csr_array((rates, (rows.astype(int), columns.astype(int))), (size, size))


def _ratio(top, bottom):
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def _with_ratios(found):
    admitted = found["throughput"] + found["kill_rate"] + found["abandon_rate"]
    return found | {
        "mean_response": _ratio(found["mean_length"], admitted),
        "mean_wait": _ratio(found["waiting"], admitted),
        "prob_lost": _ratio(found["loss_rate"], admitted + found["loss_rate"]),
        "prob_abandon": _ratio(found["abandon_rate"], admitted + found["loss_rate"]),
    }
