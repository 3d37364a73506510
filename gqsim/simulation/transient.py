"""`transient`: loads and lengths over time, from many short runs."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from gqsim.errors import ModelError
from gqsim.estimate import Estimate, PlusMinus
from gqsim.model.network import Network, require_network
from gqsim.model.values import check_seed, is_list, show, whole
from gqsim.progress import Progress
from gqsim.simulation import request as checks
from gqsim.simulation.engines.choice import Choice, choose_engine
from gqsim.simulation.engines.replication import Replication
from gqsim.simulation.parallel import Pool, Share, blocks
from gqsim.tables import Columns, Table


def transient(
    net: Network,
    times: Any,
    *,
    replications: int,
    initial: Any = None,
    seed: int | np.random.Generator | None = None,
    engine: str = "auto",
    workers: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> Transient:
    """Estimate each queue's load and mean length at each of `times`, starting from `initial` at time 0.

    The state at a time includes the events at that time. The other options are `simulate`'s.

    Examples
    --------
    >>> found = transient(Network(service=1), [0, 1], replications=100_000, initial=1)
    >>> found.load.mean.round(1)  # a lone customer is still there with chance exp(-t)
    array([[1. ],
           [0.4]])
    """
    require_network(net)
    request, seed = checks.parse_request(net, initial), check_seed(seed)
    count = whole("replications", replications, 2, checks.MOST_REPLICATIONS)
    given = list(times) if is_list(times) else [times]
    if not given or len(given) * len(net) > checks.MOST_SUMS / 4:
        raise ModelError(f"times is {show(times)}. Give from 1 to {checks.MOST_SUMS // 4 // len(net):,} times.")
    clock = np.array([checks.check_time(request, "A time", time, zero=True, replications=count) for time in given])
    distinct, position = np.unique(clock, return_inverse=True)
    choice = choose_engine(engine, request, distinct[-1] or 1e-100)

    with Progress("simulating", progress) as bar:
        # The blocks do not depend on the workers, so neither does the order of the sums.
        tasks = [(request, choice, seed, distinct, which) for which in blocks(count, count // 64 + 1)]
        with closing(Pool(workers, executor, bar).map(_observe, tasks)) as parts:
            sums = reduce(np.add, parts)
    start = _measures(net, request.initial)[:, None]
    change = sums[0] / count
    stderr = np.sqrt(np.maximum(sums[1] / count - change**2, 0) / (count - 1))
    # One replication in which something else happened would move the mean by this much.
    can_change = (distinct > 0)[:, None] & (net.compiled.transitions.fed | request.initial.any())
    grain = can_change * _measures(net, np.ones(len(net)))[:, None] / count
    found = Estimate.of(start + change, stderr, count - 1, grain, np.array([1, np.inf])[:, None, None])
    found = Estimate(found.mean, stderr, np.maximum(found.low - 2 * grain, 0), found.high)[:, position]
    return Transient(net, clock, found[0], found[1], count, seed, choice.engine)


def _measures(net: Network, lengths: np.ndarray) -> np.ndarray:
    return np.array([np.minimum(lengths, net.servers) / net.servers, lengths])


def _observe(
    request: checks.Request, choice: Choice, seed: int, times: np.ndarray, which: range, report: Share
) -> np.ndarray:
    """Over `which` replications, the sums of the two measures' changes since the start, and of their squares."""
    net, sums = request.net, np.zeros((2, 2, len(times), len(request.net)))
    start, lengths, unused = _measures(net, request.initial)[:, None], np.empty(sums.shape[2:]), np.zeros(request.width)
    for done, k in enumerate(which):

        def within(time: float, events: int, done: int = done) -> None:
            report((done + time / (times[-1] or 1)) / len(which))

        replication = Replication(choice, request, np.random.SeedSequence(seed, spawn_key=(k,)), within)
        for row, time in enumerate(times.tolist()):
            replication.fill(unused, time or 5e-324)
            lengths[row] = replication.kernel.lengths()
        change = _measures(net, lengths) - start
        sums[0] += change
        sums[1] += change**2
    return sums


@dataclass(frozen=True, repr=False, eq=False)
class Transient(Table):
    """`load` and `mean_length` have shape (times, queues), with a 95% interval at each point."""

    network: Network
    times: np.ndarray
    load: Estimate
    mean_length: Estimate
    replications: int
    seed: int
    engine: str

    def title(self) -> str:
        return (
            f"Transient, with 95% intervals: {self.replications:,} replications, {self.engine} engine, seed {self.seed}"
        )

    def _keys(self) -> Columns:
        names = np.array(self.network.names, object)
        return {"time": self.times.repeat(len(names)), "queue": np.tile(names, len(self.times))}

    def columns(self) -> Columns:
        return {**self._keys(), **self.load.named_columns("load"), **self.mean_length.named_columns("mean_length")}

    def shown_columns(self) -> Columns:
        return {**self._keys(), "load": PlusMinus(self.load), "mean_length": PlusMinus(self.mean_length)}
