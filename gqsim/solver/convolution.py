"""A closed product form, by convolution.

Its lengths are those of independent open queues, given that they sum to the population. The open queues' traffic
may be scaled at will, and is scaled so that their means sum to about the population. Every number in the
convolution is then a probability and the normalising constant is not small, so nothing overflows, what underflows
is negligible, and nothing is subtracted.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gqsim.errors import NoProductFormError
from gqsim.solver import marginals

NEGLIGIBLE = 2.0**-1000
"""Smaller probabilities are made zero, since arithmetic on subnormal numbers is a hundred times slower."""

LIFT = 2.0**500
"""With each factor multiplied by this, no product of two probabilities is subnormal."""

MOST_CUSTOMERS = 10**7
MOST_STORED = 5 * 10**7
"""Probabilities kept at once: a population's worth for each queue with several servers."""
MOST_WORK = 10**9
"""Customers times queues, where a queue counts once more for each `SERVERS_AS_COSTLY_AS_A_QUEUE`."""
SERVERS_AS_COSTLY_AS_A_QUEUE = 100


@dataclass
class OpenQueue:
    """The law of an open queue's length: `head` for the first lengths, and then falling by `ratio` at each step."""

    head: np.ndarray
    ratio: float

    @classmethod
    def of(cls, busy: float, servers: float) -> OpenQueue:
        head = marginals.truncated(busy, servers, servers)
        ratio = busy / servers if len(head) > servers else 0.0
        return cls(head / (1 + head[-1] * ratio / (1 - ratio)), ratio)

    def probability(self, length: np.ndarray) -> np.ndarray:
        within = np.minimum(length, len(self.head) - 1)
        return self.head[within] * self.ratio ** (length - within)

    def without_zero(self) -> OpenQueue:
        return OpenQueue(np.append(0.0, self.head[1:]), self.ratio)

    def added_to(self, law: np.ndarray) -> np.ndarray:
        """The law of this length plus one of law `law`, as far as that goes."""
        total, last = _convolved(law, self.head[:-1]), len(self.head) - 1
        if last < len(law):
            total[last:] += self.head[last] * geometric_sums(law[: len(law) - last], self.ratio)
        total[total < NEGLIGIBLE] = 0
        return total


class ClosedNetwork:
    """`population` customers among queues whose busy servers are on average in proportion to `demand`."""

    def __init__(self, queues: np.ndarray, demand: np.ndarray, servers: np.ndarray, population: int) -> None:
        self.place = {queue: k for k, queue in enumerate(queues.tolist())}
        self.population = population
        self.servers = np.where(servers >= population, np.inf, servers)
        self.traffic = _scaled(demand, self.servers, population)
        self._check_size()
        self.open_queues = [OpenQueue.of(*each) for each in zip(self.traffic, self.servers, strict=True)]

        has_several = (self.servers > 1) & (self.servers < np.inf)
        self.mean_queued = np.zeros(len(queues))
        law = self._add_several(self._sum_of(np.flatnonzero(~has_several)), np.flatnonzero(has_several))
        self.constant = float(law[-1])
        self.mean_queued /= self.constant
        self.busy_servers = np.minimum(self.traffic * law[-2] / self.constant, servers)

        # At one server, P(length >= k) = traffic^k law[population - k] / law[population].
        lengths, rest = np.arange(2.0, population + 1), law[::-1][2:] / self.constant
        for k in np.flatnonzero(self.servers == 1):
            self.mean_queued[k] = self.traffic[k] ** lengths @ rest

    def _check_size(self) -> None:
        finite = self.servers < np.inf
        widths = np.minimum(self.servers, marginals.poisson_reach(self.traffic))[finite]
        work = self.population * np.sum(1 + widths / SERVERS_AS_COSTLY_AS_A_QUEUE)
        stored = self.population * np.count_nonzero(widths > 1)
        if self.population > MOST_CUSTOMERS or work > MOST_WORK or stored > MOST_STORED:
            raise NoProductFormError(
                f"The product form of {self.population:,} customers at {len(finite):,} queues is too large to sum."
            )

    def _nobody(self) -> np.ndarray:
        return np.append(1.0, np.zeros(self.population))

    def _sum_of(self, places: Iterable[int]) -> np.ndarray:
        """The law of the sum of these open queues' lengths, up to the population."""
        places = np.fromiter(places, int)
        endless = self.servers[places] == np.inf
        law = OpenQueue.of(self.traffic[places[endless]].sum(), np.inf).added_to(self._nobody())
        for k in places[~endless]:
            law = self.open_queues[k].added_to(law)
        return law

    def _add_several(self, law: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Add the queues with several servers to `law`, and note each one's `mean_queued` times the constant.

        That needs the law of all the other queues: of those added before it, and of those to come after.
        """
        after = [self._nobody()]
        for k in places[:0:-1]:
            after.append(self.open_queues[k].added_to(after[-1]))
        for k in places:
            queue, rest = self.open_queues[k], after.pop()
            most_waiting = self.population - int(self.servers[k])
            # Summing twice weights a queue of j waiting customers by j ratio^(j - 1).
            weighted = geometric_sums(geometric_sums(law[:most_waiting], queue.ratio), queue.ratio)
            self.mean_queued[k] = queue.head[-1] * queue.ratio * (weighted[::-1] @ rest[:most_waiting])
            law = queue.added_to(law)
        return law

    def _others(self, queues: Iterable[int]) -> np.ndarray:
        left_out = {self.place[queue] for queue in queues}
        return self._sum_of(k for k in range(len(self.place)) if k not in left_out)

    def _open_queue(self, queue: int) -> OpenQueue:
        return self.open_queues[self.place[queue]]

    def probability(self, lengths: dict[int, int]) -> float:
        elsewhere = self.population - sum(lengths.values())
        if elsewhere < 0:
            return 0.0
        own = np.prod([self._open_queue(queue).probability(np.array(length)) for queue, length in lengths.items()])
        return min(own * (self._others(lengths)[elsewhere] / self.constant), 1.0)

    def busy_probability(self, pattern: dict[int, bool]) -> float:
        law = self._others(pattern)
        for queue, is_busy in pattern.items():
            own = self._open_queue(queue)
            law = own.without_zero().added_to(law) if is_busy else own.head[0] * law
        return min(law[-1] / self.constant, 1.0)

    def distribution(self, queue: int, up_to: int) -> np.ndarray:
        lengths, found = np.arange(min(up_to, self.population) + 1), np.zeros(up_to + 1)
        others = self._others([queue])[self.population - lengths] / self.constant
        found[lengths] = self._open_queue(queue).probability(lengths) * others
        return np.minimum(found, 1.0)


def _scaled(demand: np.ndarray, servers: np.ndarray, population: int) -> np.ndarray:
    """Traffic in proportion to `demand`, at which open queues hold the population to half a standard deviation."""
    share = demand / demand.sum()
    low, high = 0.0, 1 / max((share / servers).max(), 1 / population)
    while True:
        scale = (low + high) / 2
        excess = marginals.means(scale * share, servers)[0].sum() - population
        if abs(excess) <= population**0.5 / 2 or scale in (low, high):
            return scale * share
        if excess > 0:
            high = scale
        else:
            low = scale


def _convolved(law: np.ndarray, other: np.ndarray) -> np.ndarray:
    """As long as `law`. Only the stretches that are not zero are multiplied."""
    if len(other) == 1:
        return other[0] * law
    total = np.zeros(len(law))
    ours, theirs = np.flatnonzero(law), np.flatnonzero(other > NEGLIGIBLE)
    if len(ours) and len(theirs) and (start := ours[0] + theirs[0]) < len(law):
        room = len(law) - start
        first, second = law[ours[0] : ours[-1] + 1][:room], other[theirs[0] : theirs[-1] + 1][:room]
        lifted = np.convolve(first * LIFT, second * LIFT)[:room]
        total[start : start + len(lifted)] = lifted * LIFT**-2
    return total


def geometric_sums(values: np.ndarray, ratio: float) -> np.ndarray:
    """sums[n] = Σ_j ratio^j values[n - j] along the last axis, with the number of terms doubled in each pass."""
    sums, terms = values * LIFT, 1
    while terms < sums.shape[-1] and ratio**terms > NEGLIGIBLE:
        sums[..., terms:] += ratio**terms * sums[..., :-terms]
        terms *= 2
    return sums / LIFT
