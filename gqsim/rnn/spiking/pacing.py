"""Export layers that were trained for a budget of events, as a network that wastes none and settles at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gqsim.rnn.scaling import with_mirror
from gqsim.rnn.spiking.circuit import Circuit
from gqsim.rnn.spiking.export import CEILING, Block, assemble, bound_loads

FAST = 1e12
"""An output rate beside which the least rate that `assemble` gives a neuron counts for nothing."""
LEAST_SPARE_RATE = 30.0
"""Added to the rate of an input or output neuron, whose queue then holds back at most about 1/30 of a run's spikes."""
SPARE_STEPS = 0.5
"""Spare rate costs no events, but the simulator takes a step for it. It may take this many for each event."""


class Paced(NamedTuple):
    circuit: Circuit
    input_load: np.ndarray
    """Each input neuron's load when its input is 1."""
    scale: float
    """The factor that turns the outputs' loads into the trained layers' activations."""


def paced(blocks: list[Block], typical_inputs: np.ndarray, budget: int) -> Paced:
    """All outputs get one firing rate, and a typical row has about `budget` events in one unit of time."""
    scales, last = bound_loads(blocks), blocks[-1]
    scale = float(scales.max())
    _scale_excitation(last, scales / scale)
    draft = assemble(blocks, FAST)
    events = draft.event_rates(CEILING * with_mirror(typical_inputs[None]))[0]
    slowing = budget / max(events, FAST / budget)  # a network that is all but silent must not get endless rates
    sizes = [blocks[0].plus.shape[1], *(len(block.bias) for block in blocks)]
    inputs, *hidden, _ = np.split(draft.rate * slowing, np.cumsum(sizes)[:-1])

    for block, above, rates in zip(blocks, blocks[1:], hidden, strict=False):
        used = rates >= 1  # the others would not fire once in a run, even if they were always excited
        _scale_excitation(block, used)
        block.minus = block.minus * used[:, None]
        above.plus, above.minus = above.plus * used, above.minus * used

    # A neuron that is not inhibited passes on every spike at any rate, and at a higher one it does so sooner.
    spare = max(LEAST_SPARE_RATE, SPARE_STEPS * budget / (sizes[0] + sizes[-1]))
    haste = 1 + spare / inputs
    blocks[0].plus, blocks[0].minus = blocks[0].plus * haste, blocks[0].minus * haste
    output_rate = FAST * slowing + spare
    output_haste = output_rate / (FAST * slowing)
    _scale_excitation(last, np.full(sizes[-1], 1 / output_haste))
    return Paced(assemble(blocks, output_rate), CEILING / haste, scale * output_haste)


def _scale_excitation(block: Block, factors: np.ndarray) -> None:
    block.plus, block.bias = block.plus * factors[:, None], block.bias * factors
