"""Simulate a network whose neurons differ in speed by decades, for as long as each neuron needs.

One run would spend all its events on the fastest neurons. So the run goes in stages. The first has the whole
network. In each later one, the neurons that have been watched for long enough are *retired*: such a neuron hears
nothing and keeps only its links to the neurons still watched, with the same weights. It fires no faster than those
links demand, and spikes from outside hold it at its old load.

The traffic equations of the watched neurons are unchanged, and so is their joint stationary law. Without loops
even their sample paths have the same law, since a neuron's spikes are a Poisson stream however fast it is.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gqsim.model import CUSTOMER, SIGNAL, Network
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.simulation import simulate

SETUP_EVENTS, SETUP_EVENTS_A_LINK = 300_000, 100
"""Setting up a stage costs about as much as this many events, so fewer are not worth saving by another."""

LEAK = 1e-9
"""Keeps the echoes finite in a loop that no spike leaves."""

MOST_INTENSITY = 2.0
"""A retired neuron that is saturated stays so with this many times the spikes that it can fire."""


@dataclass(frozen=True)
class Wiring:
    """The links that any of some circuits has, sorted by `keys`. `kind` is CUSTOMER or SIGNAL."""

    size: int
    keys: np.ndarray
    kind: np.ndarray
    source: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, *circuits: Circuit) -> Wiring:
        size, found = len(circuits[0].rate), []
        for circuit in circuits:
            for kind, weights in ((CUSTOMER, circuit.w_plus), (SIGNAL, circuit.w_minus)):
                found.append(np.ravel_multi_index((kind, *weights.nonzero()), (2, size, size)))
        keys = np.unique(np.concatenate(found))
        return cls(size, keys, *np.unravel_index(keys, (2, size, size)))

    @property
    def has_loops(self) -> bool:
        """Whether any link runs against the order of the neurons."""
        return bool((self.target <= self.source).any())

    def places(self, kind: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.keys, np.ravel_multi_index((kind, source, target), (2, self.size, self.size)))

    def weights(self, circuit: Circuit) -> np.ndarray:
        """The circuit's weight on each link."""
        weights = np.zeros(len(self.keys))
        for kind, matrix in ((CUSTOMER, circuit.w_plus), (SIGNAL, circuit.w_minus)):
            links = sparse.coo_array(matrix, copy=True)
            links.eliminate_zeros()
            weights[self.places(np.full(links.nnz, kind), links.row, links.col)] = links.data
        return weights

    def matrix(self, kind: int, weights: np.ndarray) -> sparse.csr_array:
        chosen = (self.kind == kind) & (weights > 0)
        return sparse.csr_array((weights[chosen], (self.source[chosen], self.target[chosen])), (self.size, self.size))


@dataclass(frozen=True)
class SteadyState:
    """A circuit under one row of input. `weight` has an entry for each link, and the rest for each neuron."""

    wiring: Wiring
    weight: np.ndarray
    rate: np.ndarray
    arrival: np.ndarray
    load: np.ndarray

    @property
    def flow(self) -> np.ndarray:
        """The rate of spikes on each link."""
        return self.load[self.wiring.source] * self.weight

    def received(self, kind: int) -> np.ndarray:
        return np.bincount(self.wiring.target, np.where(self.wiring.kind == kind, self.flow, 0), self.wiring.size)

    @property
    def drain(self) -> np.ndarray:
        """The rate at which an excited neuron loses potential, by firing or by inhibition."""
        return self.rate + self.received(SIGNAL)

    @property
    def intensity(self) -> np.ndarray:
        """Excitation over drain: the load, but above 1 where the neuron is saturated."""
        drain = self.drain
        return np.divide(self.arrival + self.received(CUSTOMER), drain, out=self.load.copy(), where=drain > 0)

    @cached_property
    def visits(self) -> np.ndarray:
        """How often a spike that reaches a neuron is felt there, counting its echoes: 1 unless it is on a loop.

        An inhibitory spike echoes too, if it finds its target excited.
        """
        source, target, visits = self.wiring.source, self.wiring.target, np.ones(self.wiring.size)
        backward = target <= source
        if not backward.any():
            return visits
        on_loops = slice(target[backward].min(), source[backward].max() + 1)
        felt = self.wiring.matrix(CUSTOMER, self.weight) + self.wiring.matrix(SIGNAL, self.weight * self.load[target])
        onward = felt[on_loops, on_loops].toarray() / np.maximum(self.drain[on_loops, None], 1e-200)
        visits[on_loops] = np.linalg.inv(np.eye(len(onward)) - (1 - LEAK) * onward).diagonal()
        return visits

    @property
    def event_rate(self) -> float:
        return float(self.arrival.sum() + self.load @ self.rate)

    def retire_all_but(self, watched: np.ndarray) -> SteadyState:
        weight = np.where(watched[self.wiring.target], self.weight, 0)
        rate = np.where(watched, self.rate, np.bincount(self.wiring.source, weight, self.wiring.size))
        arrival = np.where(watched, self.arrival, rate * np.minimum(self.intensity, MOST_INTENSITY))
        return SteadyState(self.wiring, weight, rate, arrival, self.load)

    def network(self) -> Network:
        plus, minus = (self.wiring.matrix(kind, self.weight) for kind in (CUSTOMER, SIGNAL))
        return Network.from_weights(w_plus=plus, w_minus=minus, rate=self.rate, arrival=self.arrival)

    def draw_potentials(self, horizon: float, rng: np.random.Generator) -> np.ndarray:
        """A state from the product form, so that a run needs no warm-up.

        A neuron at or near saturation gets only what chance is unlikely to use up within the horizon. More would
        keep it excited even if it ought not to be.
        """
        potentials = rng.geometric(np.maximum(1 - self.load, 1e-12)) - 1
        return np.minimum(potentials, 10 + 2 * np.sqrt(self.drain * horizon)).astype(np.int64)


@dataclass(frozen=True)
class Stage:
    watched: np.ndarray
    horizon: float
    events: float
    """How many are expected."""

    def stretched(self, factor: float) -> Stage:
        return Stage(self.watched, self.horizon * factor, self.events * factor)


def plan(state: SteadyState, needed: np.ndarray) -> list[Stage]:
    """Stages that watch each neuron for at least its `needed` time. Each retires half of the remaining traffic."""
    traffic = state.arrival + state.load * state.rate + state.received(CUSTOMER) + state.received(SIGNAL)
    setup = SETUP_EVENTS + SETUP_EVENTS_A_LINK * len(state.weight)
    soonest_first = np.argsort(needed)
    stages, watched, now = [], np.ones(len(needed), bool), 0.0
    while watched.any():
        event_rate = state.retire_all_but(watched).event_rate
        waiting = soonest_first[watched[soonest_first]]
        done = np.cumsum(traffic[waiting])
        end = needed[waiting[np.searchsorted(done, done[-1] / 2)]]
        if event_rate * (needed.max() - end) <= setup:
            end = needed.max()
        if end > now:
            stages.append(Stage(watched, end - now, event_rate * (end - now)))
        watched, now = needed > end, end
    return stages


class Tally:
    """Sums over the stages: for a neuron while it was watched, and for a link while its target was.

    The variances are those of the sums, by batch means with at least `dof` degrees of freedom.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.time, self.busy, self.busy_variance, self.fired = np.zeros((4, wiring.size))
        self.spikes, self.spikes_variance = np.zeros((2, len(wiring.keys)))
        self.events, self.dof = 0, np.iinfo(int).max

    def add_run(self, state: SteadyState, stage: Stage, rng: np.random.Generator) -> None:
        watched, time = stage.watched, stage.horizon
        state = state.retire_all_but(watched)
        net, initial = state.network(), state.draw_potentials(time, rng)
        run = simulate(net, time, seed=rng, warmup=0, initial=initial, flows=True, progress=False)
        self.events += run.events
        self.dof = min(self.dof, run.dof)

        self.time[watched] += time
        self.busy[watched] += run.load.mean[watched] * time
        self.busy_variance[watched] += (run.load.stderr[watched] * time) ** 2
        self.fired[watched] += np.rint(run.throughput.mean[watched] * time)

        assert run.flows is not None
        links = run.network.compiled.transitions
        inner = (links.source < len(net)) & (links.target < len(net))
        places = state.wiring.places(links.kind[inner], links.source[inner], links.target[inner])
        self.spikes[places] += run.flows.count[inner]
        self.spikes_variance[places] += (run.flows.rate.stderr[inner] * time) ** 2
