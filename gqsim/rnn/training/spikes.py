"""What a run of a layered network costs in events, and how noisy its answer is.

In a stable network without loops, the spikes that leave the output neurons are independent Poisson streams (Burke's
theorem, which holds for G-queues too). So the hidden neurons add no noise of their own, however few spikes they get.
If the outputs fire at rates f and the whole network has c events in a unit of time, then a run of B events lasts
B / c, and measures each f with variance f c / B. Both f and c follow from the loads, and so does their gradient.

The events are those of the network that `export` would make. A neuron fires as fast as its outgoing weights demand,
and its largest activation over all possible inputs is scaled to the ceiling. Inhibition has to keep up with the
firing rate, so a neuron whose peak is far above its usual activation is dear.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gqsim.rnn.spiking.export import CEILING
from gqsim.rnn.training.layers import Layer, Pass, Stack

EVENTS_AN_INPUT_SPIKE = 2
"""It arrives, and is fired."""
LEAST_VARIANCE = 0.25
"""Of a count. A neuron that expects next to no spikes still loses to any rival that happens to get one."""
STEPS_TO_THE_PEAKS = 10
"""Dinkelbach's method converges as Newton's does."""
TINY = 1e-12


@dataclass
class Peak:
    """Each neuron's largest activation, and the corner of the box of its senders' activations that gives it."""

    value: np.ndarray
    raised: np.ndarray
    """(neurons, inputs): which senders are at their own peaks there. The others are at 0."""
    corner: np.ndarray
    drain: np.ndarray
    """r + v at the corner."""


@dataclass
class Bill:
    """A batch's activations and events."""

    passes: list[Pass]
    peaks: list[Peak]
    spikes: list[np.ndarray]
    """For the inputs and then each layer: how fast each neuron fires for a unit of its activation."""
    events: np.ndarray
    """For each row, in a unit of time."""

    @property
    def firing(self) -> np.ndarray:
        """(outputs, rows)"""
        return self.passes[-1].output


class Meter:
    """Counts the events of a `Stack` in which no neuron has an inhibitory bias."""

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self._peaks = [np.zeros(layer.size, np.float32) for layer in stack.layers]

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> Bill:
        """`inputs` is (inputs, rows).

        Each call brings the peaks one step of Dinkelbach's method nearer, which keeps up with training.
        """
        layers, passes = self.stack.layers, self.stack.forward(weights, inputs)
        peaks, highest = [], np.ones(len(inputs), inputs.dtype)
        for layer, done, guess in zip(layers, passes, self._peaks, strict=True):
            peaks.append(_peak(layer, done.weights, highest, guess))
            highest = peaks[-1].value
        self._peaks = [peak.value for peak in peaks]

        spikes, events = [np.ones(layers[-1].size, inputs.dtype)], np.zeros(inputs.shape[1], inputs.dtype)
        for layer, done, peak in reversed(list(zip(layers, passes, peaks, strict=True))):
            needed = _spikes_a_weight(layer, spikes[0], peak) @ done.weights
            events += spikes[0] @ done.output + needed[-1]  # the last is the bias, whose spikes come from outside
            spikes.insert(0, needed[:-1])
        direct, mirrored = spikes[0].reshape(2, -1)
        events += EVENTS_AN_INPUT_SPIKE * ((direct - mirrored) @ inputs + mirrored.sum())
        return Bill(passes, peaks, spikes, events)

    def traffic(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The spikes that each weight carries while its sender is at its peak, for each event of an average row."""
        for _ in range(STEPS_TO_THE_PEAKS):
            bill = self.forward(weights, inputs)
        traffic = weights / (bill.events.mean() + TINY)
        for k, (layer, part) in enumerate(zip(self.stack.layers, self.stack.split(traffic), strict=True)):
            part *= _spikes_a_weight(layer, bill.spikes[k + 1], bill.peaks[k])[:, None]
            if k > 0:
                part[:, :-1] *= bill.peaks[k - 1].value
        return traffic

    def backward(self, bill: Bill, by_firing: np.ndarray, by_events: np.ndarray) -> np.ndarray:
        """The gradient by the weights, given those by the outputs' firing rates and by each row's events."""
        gradient = np.empty(self.stack.size, by_firing.dtype)
        layers = list(zip(self.stack.layers, bill.passes, bill.peaks, bill.spikes[1:], strict=True))

        # The demand for spikes went from the outputs to the inputs, so its gradient goes the other way.
        total, by_direct = by_events.sum(), bill.passes[0].inputs @ by_events
        by_spikes = EVENTS_AN_INPUT_SPIKE * np.concatenate([by_direct, total - by_direct])
        by_needed, by_peaks = [], []
        for layer, done, peak, spikes in layers:
            by_needed.append(np.append(by_spikes, total))
            excitation, inhibition = (done.weights @ by_needed[-1]).reshape(2, -1) / layer.leak
            by_peaks.append(spikes * inhibition / CEILING)
            by_spikes = done.output @ by_events + excitation + inhibition * peak.value / CEILING

        by_output = by_firing
        for k, part in reversed(list(enumerate(self.stack.split(gradient)))):
            layer, done, peak, spikes = layers[k]
            by_drive = layer.by_drive(done, by_output + spikes[:, None] * by_events)
            layer.by_weights(done, by_drive, part)
            part += _spikes_a_weight(layer, spikes, peak)[:, None] * by_needed[k]
            by_corner_drive = np.array([by_peaks[k], -by_peaks[k] * peak.value]) / peak.drain
            _add_at_corners(layer, peak, by_corner_drive, part)
            if k > 0:
                by_output = layer.by_inputs(done, by_drive)
                slopes = layer.affine(done.weights)[0].reshape(2, layer.size, -1)
                by_peaks[k - 1] += np.einsum("sj,sji->i", by_corner_drive, slopes * peak.raised)
        return gradient


def _peak(layer: Layer, weights: np.ndarray, highest: np.ndarray, guess: np.ndarray) -> Peak:
    slope, constant = layer.affine(weights)
    slopes = slope.reshape(2, layer.size, -1)
    raised = slopes[0] > guess[:, None] * slopes[1]
    corner = raised * highest
    excitation, inhibition = np.vecdot(slopes, corner) + constant.reshape(2, -1)
    drain = layer.leak + inhibition
    return Peak(excitation / drain, raised, corner, drain)


def _spikes_a_weight(layer: Layer, spikes: np.ndarray, peak: Peak) -> np.ndarray:
    """The spikes that a unit of weight carries from a sender of activation 1: excitatory, and then inhibitory."""
    return np.concatenate([spikes, spikes * peak.value / CEILING]) / layer.leak


def _add_at_corners(layer: Layer, peak: Peak, by_drive: np.ndarray, gradient: np.ndarray) -> None:
    """Add to the gradient by the weights, given that by each neuron's u and v at its own corner."""
    by_direct = (by_drive[:, :, None] * peak.corner).reshape(2 * layer.size, -1)
    gradient[:, : layer.inputs] += by_direct
    gradient[:, -1] += by_drive.ravel()
    if layer.paired:
        gradient[:, layer.inputs : layer.fed] += by_drive.reshape(-1, 1) - by_direct


def measured(bill: Bill, budget: float, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The firing rates as a run of `budget` events finds them, given standard normal `draws`.

    Also returns their derivatives by the true rates and by the events.
    """
    firing, one_spike = np.maximum(bill.firing, 0), bill.events / budget + TINY
    deviation = np.sqrt(one_spike * (firing + LEAST_VARIANCE * one_spike))
    by_variance = draws / (2 * deviation)
    by_events = by_variance * (firing + 2 * LEAST_VARIANCE * one_spike) / budget
    return firing + deviation * draws, 1 + by_variance * one_spike, by_events
