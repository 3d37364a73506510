"""The reservoir of an Echo State Queueing Network: how it is wired, and its run over a series."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gqsim import _engine
from gqsim.rnn.spiking.circuit import Circuit


@dataclass(frozen=True)
class Design:
    """What tuning chooses. Every unit fires at rate 1, so weights between units are probabilities."""

    ring: bool
    """Whether each unit feeds the next around one ring, or its image under a random permutation."""
    lost: float
    """The share of a unit's spikes that leaves the reservoir."""
    self_loop: float
    """The share of the others that excites the unit itself, which slows it down."""
    inhibitory: float
    """The share of links that inhibit."""
    excitation: float
    inhibition: float
    """The largest weights from an input to a unit's two ports."""
    density: float
    """The share of those weights that are not zero."""
    bias: float
    spread: float
    """How many decades the input weights span."""
    slowness: float
    """The share of units that have the self-loop in full; in the others it is weaker."""
    mirrored: float
    """The share of input links that come from the input neuron for 1 - u."""

    def build(self, units: int, channels: int, seed: int) -> Circuit:
        """The input neurons for u, those for 1 - u, then the units. One seed gives like wiring for like designs."""
        rng, own = np.random.default_rng(seed), np.arange(units)
        shuffled = rng.permutation(units)
        onward = (own + 1) % units if self.ring else shuffled
        inhibits = rng.random(units) < self.inhibitory
        passed_on = (1 - self.self_loop) ** np.minimum(rng.random(units) / (1.001 - self.slowness), 1)
        passed_on, kept = (1 - self.lost) * passed_on, (1 - self.lost) * (1 - passed_on)
        draws = rng.random((4, 2, channels, units))
        feed = draws[0] * (draws[1] < self.density) * 10 ** (-self.spread * draws[2]) / channels
        feed = np.hstack([feed * (draws[3] >= self.mirrored), feed * (draws[3] < self.mirrored)])
        channels *= 2
        size = channels + units

        def matrix(from_inputs: np.ndarray, to_self: np.ndarray, to_next: np.ndarray) -> sparse.csr_array:
            inputs, targets = np.nonzero(from_inputs)
            source = np.concatenate([inputs, own + channels, own + channels])
            target = channels + np.concatenate([targets, own, onward])
            links = sparse.csr_array(
                (np.concatenate([from_inputs[inputs, targets], to_self, to_next]), (source, target)), (size, size)
            )
            links.eliminate_zeros()
            return links

        w_plus = matrix(feed[0] * self.excitation, kept, passed_on * ~inhibits)
        w_minus = matrix(feed[1] * self.inhibition, np.zeros(units), passed_on * inhibits)
        rate = np.maximum((w_plus + w_minus).sum(1) * (1 + 1e-9), 1)
        bias = np.append(np.zeros(channels), self.bias * rng.random(units))
        return Circuit(w_plus, w_minus, rate, bias, unit_names(channels, units))


def unit_names(channels: int, units: int) -> list[str]:
    return [*(f"in{i}" for i in range(channels)), *(f"unit{i}" for i in range(units))]


class Reservoir:
    """A circuit's weights, laid out for the compiled recurrence."""

    def __init__(self, circuit: Circuit, channels: int) -> None:
        plus, minus = sparse.csr_array(circuit.w_plus), sparse.csr_array(circuit.w_minus)
        self.units = len(circuit.rate) - channels
        self._feed = np.stack([w[:channels, channels:].toarray() for w in (plus, minus)], axis=1)
        self._constant = np.array([circuit.bias[channels:], circuit.rate[channels:]], float)

        inward = (plus + 1j * minus)[channels:, channels:].T.tocsr()  # one entry a link, with both its weights
        degree = np.diff(inward.indptr)
        unit = np.repeat(np.arange(self.units), degree)
        slot = np.arange(inward.nnz) - inward.indptr[unit]
        self._source = np.zeros((degree.max(), self.units), np.int32)
        self._recurrent = np.zeros((degree.max(), 2, self.units))
        self._source[slot, unit] = inward.indices
        self._recurrent[slot, 0, unit], self._recurrent[slot, 1, unit] = inward.data.real, inward.data.imag

    def run(self, drive: np.ndarray, state: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
        """The units' loads after each row of input loads. `state` is moved on in place."""
        states = np.empty((len(drive), self.units)) if states is None else states
        if drive.shape[1] != len(self._feed) or state.shape != (self.units,):
            raise ValueError("The inputs or the state do not fit the reservoir's weights.")
        drive, step = np.ascontiguousarray(drive), 2**23 // self.units + 1  # in pieces, so that Ctrl-C can act
        for start in range(0, len(drive), step):
            rows = slice(start, start + step)
            _engine.run_reservoir(
                self._source, self._recurrent, self._feed, self._constant, drive[rows], state, states[rows]
            )
        return states

    def step(self, drive: np.ndarray, states: np.ndarray) -> np.ndarray:
        """One step of many runs at once, each with its own row of input loads and of states."""
        ports = self._constant + np.tensordot(drive, self._feed, 1)
        for source, weights in zip(self._source, self._recurrent, strict=True):
            ports += states[:, None, source] * weights
        return np.minimum(ports[:, 0] / ports[:, 1], 1, order="C")
