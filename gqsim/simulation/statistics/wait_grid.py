"""Where the waits lie within one bin of a histogram, in a model with fixed times.

Fixed times give many customers exactly the same wait, such as one whole service. Such a wait is a sum or a difference
of fixed times, so it lies on their *grid*: the multiples of their greatest common divisor.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from gqsim.model import Compiled, Law
from gqsim.simulation.engines.durations import timing_of
from gqsim.simulation.engines.ticks import MOST_TICKS, Ticks, fixed_durations
from gqsim.simulation.request import Request
from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.stays import ROUNDING

_STEPS: WeakKeyDictionary[Compiled, tuple[float, np.ndarray]] = WeakKeyDictionary()


def has_grid(request: Request) -> bool:
    return timing_of(request.whole.model).ticks.longest > 0


def part_within(request: Request, time: float, ends: np.ndarray, found: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of the waits in each place's bin `found`, the part that is no longer than `time`.

    `counts` has the shape (..., places, bins), and a bin holds the waits up to and including its end.
    """
    step, service_steps = _steps_of(request.whole.model)
    places, last = np.arange(len(ends)), ends.shape[1] - 1
    starts = np.column_stack([ends[:, 0], ends[:, :-1]])
    start, end, widths = starts[places, found], ends[places, found], ends - starts

    def if_on_grid(step: float | np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        before, within, in_all = (np.floor(each / step) for each in (start, time * (1 + ROUNDING), end))
        return np.where(in_all > before, np.clip(quotient(within - before, in_all - before), 0, 1), otherwise)

    if_even = np.clip(quotient(time - start, end - start, 1.0), 0, 1)
    if_fixed = if_on_grid(step, if_even)
    is_between_points = np.floor(ends / step) == np.floor(starts / step)
    is_any_off_grid = ((counts > 0) & is_between_points)[..., 1:].any(-1)

    # Where some waits are random, they fill a bin as they do the emptier of its neighbours. The rest of it are
    # fixed waits, and most likely of whole services at this queue.
    own = random = counts[..., places, found]
    for beside in (np.clip(found + side, 1, last - 1) for side in (-1, 1)):
        scale = np.minimum(quotient(end - start, widths[places, beside]), 2)
        random = np.minimum(random, scale * counts[..., places, beside])
    if_services = if_on_grid(service_steps[getattr(request, "places", slice(None))], if_fixed)
    return np.where(is_any_off_grid, if_services + quotient(random, own) * (if_even - if_services), if_fixed)


def _steps_of(model: Compiled) -> tuple[float, np.ndarray]:
    """Of the grid of all fixed times, and by place of the grid of its queue's service times, if any are fixed."""
    if model not in _STEPS:
        timing = timing_of(model)
        laws = {id(law): law for by_place in model.laws.values() for law in by_place.values()}
        laws |= {id(law): law for law in timing.shifts.values()}
        divisors = {key: _divisor(law, timing.ticks) for key, law in laws.items()}
        of_all, by_queue = np.gcd.reduce(list(divisors.values())), np.zeros(len(model), np.int64)
        for place, law in model.laws.get("service", {}).items():
            np.gcd.at(by_queue, model.queue_of[place], divisors[id(law)])
        by_place, tick = np.where(by_queue > 0, by_queue, of_all)[model.queue_of], 1 / timing.ticks.per_unit
        _STEPS[model] = of_all * tick, by_place * tick
    return _STEPS[model]


def _divisor(law: Law, ticks: Ticks) -> int:
    """The greatest common one of its fixed durations, in ticks; 0 if it has none."""
    durations = ticks.count(fixed_durations(law), law)
    whole = durations[(durations == np.rint(durations)) & (durations <= MOST_TICKS)]
    return int(np.gcd.reduce(whole.astype(np.int64)))
