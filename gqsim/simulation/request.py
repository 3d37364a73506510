"""A checked request for a simulation, and the layout of the sums that it makes an engine keep."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gqsim import _engine
from gqsim.errors import ModelError
from gqsim.model.network import Network
from gqsim.model.values import as_float, counts, is_list, is_number, show

MEASURES = ("load", "mean_length", "throughput", "kill_rate")

MOST_EVENTS = 1e15
MOST_REPLICATIONS = 10_000_000
MOST_PATH_STEPS = 10_000_000
MOST_PATTERN_QUEUES = 16
MOST_SUMS = 100_000_000


@dataclass(frozen=True)
class Request:
    """What to simulate and what to measure, with every value checked."""

    net: Network
    initial: np.ndarray
    flows: bool = False
    bins: int = 0
    """Lengths told apart in each queue's histogram, the last being "or more"; 0 for no histogram."""
    pattern: tuple[int, ...] = ()
    trace: bool = False

    @cached_property
    def layout(self) -> dict[str, slice]:
        """Where each kind of sum lies in a row."""
        n = len(self.net)
        widths = dict.fromkeys(MEASURES, n) | {
            "flows": len(self.net._transitions.rate) * self.flows,
            "histogram": n * self.bins,
            "pattern": 2 ** len(self.pattern) if self.pattern else 0,
        }
        layout, start = {}, 0
        for name, width in widths.items():
            layout[name] = slice(start, start := start + width)
        return layout

    @property
    def width(self) -> int:
        return self.layout["pattern"].stop

    def observer(self) -> _engine.Observer | None:
        if self.width == self.layout["flows"].start and not self.trace:
            return None
        links = self.layout["flows"].stop - self.layout["flows"].start
        return _engine.Observer(self.initial, links, self.bins, self.pattern, MOST_PATH_STEPS * self.trace)


def parse_request(net: Network, initial: Any, flows: bool, histogram: Any, pattern: Any, trace: bool) -> Request:
    if histogram is True:
        bins = min(max(2**16 // len(net), 32), 1024)
    else:
        bins = 0 if histogram in (False, None) else whole("histogram", histogram, 1, 10**6) + 1
    request = Request(net, initial_state(net, initial), bool(flows), bins, _pattern(net, pattern), bool(trace))
    if request.width > MOST_SUMS:
        raise ModelError(
            f"This run would keep {request.width:,} sums, and the limit is {MOST_SUMS:,}. "
            "Leave out flows, or ask for a shorter histogram."
        )
    return request


def initial_state(net: Network, initial: Any) -> np.ndarray:
    return np.zeros(len(net), np.int64) if initial is None else counts("initial", initial, net._names)


def _pattern(net: Network, queues: Any) -> tuple[int, ...]:
    if queues is None or queues is False:
        return ()
    chosen = range(len(net)) if queues is True else queues if is_list(queues) else [queues]
    if len(chosen) > MOST_PATTERN_QUEUES:
        raise ModelError(f"pattern has {len(chosen):,} queues. Choose at most {MOST_PATTERN_QUEUES}.")
    return tuple(dict.fromkeys(net._names.index(queue, "pattern: ") for queue in chosen))


def whole(key: str, value: Any, least: int, most: float) -> int:
    if not (is_number(value) and least <= value <= most and value == int(value)):
        raise ModelError(f"{key} is {show(value)}. Give a whole number from {least:,} to {most:,.0f}.")
    return int(value)


def check_time(request: Request, key: str, value: Any, *, zero: bool = False, replications: int = 1) -> float:
    """A span of simulated time that is finite, positive (or zero, if allowed) and can be reached."""
    time = as_float(value) if is_number(value) else np.nan
    if not (1e-200 < time < 1e200 or (zero and time == 0)):
        least = "of 0 or more" if zero else "above 0"
        raise ModelError(
            f"{key} is {show(value)}. Give a finite time {least}{', from 1e-200 to 1e200' * (0 < time < np.inf)}."
        )
    links = request.net._transitions
    rate = links.outside_rate
    if request.initial.any() and (closed := links.closed())[request.initial > 0].any():
        rate += request.net.service[closed].min()
    if (events := time * rate * replications) > MOST_EVENTS:
        raise ModelError(
            f"{key} is {time:g}, which means {events:.2g} events or more, and the limit is {MOST_EVENTS:g}. "
            "Give a shorter time."
        )
    return time


def check_seed(seed: Any) -> int:
    """The seed as an integer, newly drawn if there is none. It has 48 bits, so that JSON keeps it exact."""
    if seed is None:
        return int.from_bytes(os.urandom(6))
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**48))
    if not isinstance(seed, int | np.integer) or isinstance(seed, bool) or seed < 0:
        raise ModelError(f"seed is {show(seed)}. Give a whole number, zero or more.")
    return int(seed)


def path_too_long() -> ModelError:
    return ModelError(
        f"The trace would have more than {MOST_PATH_STEPS:,} steps. Give a shorter horizon, or leave out trace."
    )
