"""A liquid on the compiled engine: a kernel for each step, which starts from the backlogs that the last one left.

The network is Markovian, so that is an exact run of `Liquid.driven_by`, without the cost of checking a network for
each sequence.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from gqsim import _engine
from gqsim.model import kernel_rules
from gqsim.rnn.liquids.liquid import Liquid
from gqsim.solver import refill_ratios

SPIKES = _engine.SUMS.index("services")

NEXT_TO_NOTHING = 1e-30
"""Stands for an arrival rate of zero, which a list of transitions may not hold."""


class Runner:
    def __init__(self, liquid: Liquid) -> None:
        net = liquid.network([1.0] * len(liquid.heads))
        self.liquid, self.units = liquid, liquid.units
        self.links, self.rules = net.compiled.transitions, kernel_rules(net.compiled, refill_ratios(net))

    def activity(
        self, sequences: np.ndarray, seeds: Iterable[list[int]], report: Callable[[float], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's spikes in the last step as at the full gain, (sequences, units), and each sequence's events."""
        activity, events = np.empty((len(sequences), self.units)), np.empty(len(sequences), np.int64)
        for k, (sequence, seed) in enumerate(zip(sequences, seeds, strict=True)):
            rates, gain = self.liquid.arrivals(sequence)
            spikes, events[k] = self._run(rates, np.random.SFC64(seed))
            activity[k] = spikes * (self.liquid.gain / gain)
            report((k + 1) / len(sequences))
        return activity, events

    def _run(self, arrivals: np.ndarray, bits: np.random.SFC64) -> tuple[np.ndarray, int]:
        links, lengths, events = self.links, np.zeros(self.units, np.int64), 0
        inner_rates = links.rate[: links.first[self.units]]
        for step in np.maximum(arrivals, NEXT_TO_NOTHING):
            rates = np.concatenate([inner_rates, step])
            wiring = _engine.Wiring(links.first, links.source, links.target, links.kind, links.cause, rates)
            kernel = _engine.MoveKernel(wiring, self.rules, lengths, bits, None, None, None)
            sums = np.zeros((len(_engine.SUMS), self.units))
            while kernel.now < 1:
                kernel.advance(1.0, sums.ravel())
            lengths, events = kernel.lengths(), events + kernel.events
        return sums[SPIKES], events
