"""The optional parts of a `Run`: traffic on each link, the sample path, and the records of visits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gqsim._engine import FATES, HAPPENINGS
from gqsim.estimate import Estimate, PlusMinus
from gqsim.model import CUSTOMER, KINDS, SIGNAL, Network, QueueKey
from gqsim.tables import Columns, Table

OUTSIDE = -1


def _labels(net: Network, queues: np.ndarray) -> np.ndarray:
    return np.array([*net.names, "(outside)"], object)[queues]


@dataclass(frozen=True, repr=False, eq=False)
class Flows(Table):
    """The traffic after warm-up on each link, those from and to the outside (position -1) included."""

    network: Network
    source: np.ndarray
    target: np.ndarray
    kind: np.ndarray
    """Each is "customer", "signal" or "reset"."""
    triggered: np.ndarray
    """Whether a signal at the source, and not a service, sends it. To the outside, that is a signal that kills."""
    count: np.ndarray
    rate: Estimate

    @classmethod
    def of(cls, net: Network, rate: Estimate, observed: float) -> Flows:
        links = net.compiled.transitions
        source, target = (np.where(ends == len(net), OUTSIDE, ends) for ends in (links.source, links.target))
        count = np.rint(rate.mean * observed).astype(np.int64)
        return cls(net, source, target, np.array(KINDS, object)[links.kind], links.triggered, count, rate)

    def between(
        self, source: QueueKey | None, target: QueueKey | None, *, signal: bool = False, triggered: bool = False
    ) -> Estimate:
        """The rate of customers, or of signals, on one link. None stands for the outside."""
        i, j = (OUTSIDE if queue is None else self.network.index(queue) for queue in (source, target))
        found = (self.source == i) & (self.target == j) & (self.kind == KINDS[SIGNAL if signal else CUSTOMER])
        found &= self.triggered == triggered
        return self.rate[found.argmax()] if found.any() else Estimate(*np.zeros(4))

    def title(self) -> str:
        return "Flows, with 95% intervals"

    def _links(self) -> Columns:
        ends = {"source": _labels(self.network, self.source), "target": _labels(self.network, self.target)}
        cause = {"triggered": self.triggered} if self.triggered.any() else {}
        return {**ends, "kind": self.kind, **cause, "count": self.count}

    def columns(self) -> Columns:
        return {**self._links(), **self.rate.named_columns("rate")}

    def shown_columns(self) -> Columns:
        return {**self._links(), "rate": PlusMinus(self.rate)}


class SamplePath(Table):
    """Everything that happened from time 0, a step for each queue that an event touched.

    `time`, `queue`, `kind`, `length` and `source` are arrays with an entry for each step. `kind` is "arrival",
    "service", "kill", "miss" (a signal found nobody), "loss", "move" (by a trigger) or "reset".
    A batch is one step. `length` is the queue's after the step, and
    `source` is where the customer or signal came from, with -1 for the outside.
    """

    def __init__(self, network: Network, initial: np.ndarray, horizon: float, steps: np.ndarray) -> None:
        self.network, self.initial, self.horizon, self._steps = network, initial, horizon, steps
        self.time, self.queue, self.length, self.source = (steps[f] for f in ("time", "queue", "length", "source"))

    @cached_property
    def kind(self) -> np.ndarray:
        return np.array(HAPPENINGS, object)[self._steps["kind"]]

    def lengths(self, queue: QueueKey) -> tuple[np.ndarray, np.ndarray]:
        """One queue's step function from 0 to the horizon: times, and the length from each time on."""
        i = self.network.index(queue)
        own = self.queue == i
        lengths = np.append(self.initial[i], self.length[own])
        return np.concatenate([[0], self.time[own], [self.horizon]]), np.append(lengths, lengths[-1])

    def __len__(self) -> int:
        return len(self._steps)

    def title(self) -> str:
        return f"Sample path to time {self.horizon:g}"

    def columns(self) -> Columns:
        queue, source = _labels(self.network, self.queue), _labels(self.network, self.source)
        return {"time": self.time, "queue": queue, "kind": self.kind, "length": self.length, "source": source}


class Records(Table):
    """Every visit from time 0, in order of arrival. Each column is also an array attribute.

    `customer` numbers customers as they enter the network. `start` is when service first began, `end` when the
    visit ended, and either is NaN if that never happened. `service` is the work received. `fate` is "served",
    "killed", "moved" (by a trigger), "lost" (at a full queue) or "present" (at the end of the run).
    """

    def __init__(self, network: Network, visits: np.ndarray) -> None:
        visits = visits[np.argsort(visits["arrival"], kind="stable")]
        self.network, self.fate = network, np.array(FATES, object)[visits["fate"]]
        self.customer, self.queue = visits["customer"], visits["queue"]
        self.arrival, self.start, self.end, self.service = (visits[f] for f in ("arrival", "start", "end", "service"))

    def __len__(self) -> int:
        return len(self.fate)

    def title(self) -> str:
        return "Visits"

    def columns(self) -> Columns:
        times = {name: getattr(self, name) for name in ("arrival", "start", "end", "service")}
        return {"customer": self.customer, "queue": _labels(self.network, self.queue), **times, "fate": self.fate}
