"""Types of the compiled core, which cysrc/ documents."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray as Array

BUILT_FROM: int
LANES_A_BANK: int
MOMENTS: int
MOST_PACKED: int
MOST_RACING: int
WIDEST_RACE: float
CAUSES: tuple[str, ...]
EXTRA_SUMS: tuple[str, ...]
BLOCKAGES: tuple[str, ...]
FORMS: tuple[str, ...]
MEMBERS: tuple[str, ...]
KINDS: tuple[str, ...]
DISCIPLINES: tuple[str, ...]
VICTIMS: tuple[str, ...]
HAPPENINGS: tuple[str, ...]
FATES: tuple[str, ...]
SUMS: tuple[str, ...]

def merge_by_source(
    nodes: int, groups: list[tuple[Array, Array, int, Array]]
) -> tuple[Array, Array, Array, Array, Array]: ...
def reach(first: Array, target: Array, usable: Array, start: Array) -> Array: ...

class Traffic:
    def __init__(
        self, first: Array, source: Array, kind: Array, weight: Array, service: Array, rules: tuple[Array, ...] | None
    ) -> None: ...
    def sweep(self, outside: Array, load: Array, inflow: Array, residual: Array, update: bool) -> float: ...
    def sort_upstream_first(self) -> None: ...
    def removal(self, load: Array) -> tuple[Array, Array]: ...

class Wiring:
    def __init__(self, first: Array, source: Array, target: Array, kind: Array, cause: Array, rate: Array) -> None: ...

class Rules:
    def __init__(
        self,
        *,
        servers: Array,
        capacity: Array,
        refill: Array,
        per_server: Array,
        protected: Array,
        discipline: Array,
        victim: Array,
        batches: tuple[Array, ...],
        arrival_batches: tuple[Array, ...] | None,
        classes: int,
    ) -> None: ...

class Operations:
    def __init__(self, **by_place: Array) -> None: ...

class Durations:
    def __init__(self, samplers: list[Callable[[int], Array]], ticks_per_unit: float, longest_fixed: float) -> None: ...

def in_ticks(time: float, ticks_per_unit: float) -> float: ...

class Log:
    overflowed: bool
    def to_array(self) -> Array: ...

VISIT_SUMS: tuple[str, ...]

class WindowBook:
    end: float
    work: int
    unbooked: Array
    def __init__(self, *sums_and_sizes: Array | float) -> None: ...
    def double_slices(self) -> None: ...
    def next_stop(self, until: float, next_event: float) -> float: ...
    def book(self, row: Array) -> None: ...
    def visit(self, queue: int, place: int, fate: int, arrival: float, stay: float, wait: float) -> None: ...

class Ledger:
    windows: WindowBook | None
    visits: Log | None
    has_sums: bool
    def __init__(
        self,
        sums: Array,
        waits: Array,
        unserved_waits: Array,
        turned_away: Array,
        shortest: Array,
        bits: int,
        most_visits: int,
        windows: WindowBook | None,
    ) -> None: ...
    def visit(self, queue: int, place: int, fate: int, stay: float, wait: float) -> None: ...
    def journey(self, entered_as: int, fate: int, duration: float) -> None: ...
    def record(
        self, customer: int, queue: int, fate: int, arrival: float, start: float, end: float, service: float
    ) -> None: ...

class Observer:
    path: Log | None
    ledger: Ledger | None
    def __init__(
        self,
        initial: Array,
        link_counts: Array,
        length_times: Array,
        pattern_times: Array,
        failures: Array,
        watched: Sequence[int],
        most_steps: int,
        ledger: Ledger | None,
    ) -> None: ...
    def count(self, link: int) -> None: ...
    def see(self, time: float, queue: int, length: int, happening: int, source: int) -> None: ...
    def settle(self, time: float) -> None: ...

class Kernel:
    now: float
    events: int
    arrivals: int
    exits: int
    kills: int
    losses: int
    abandons: int
    def __init__(
        self,
        wiring: Wiring,
        rules: Rules | None,
        initial: Array,
        bit_generator: np.random.BitGenerator,
        observer: Observer | None,
        *laws: Durations | Array | int,
    ) -> None: ...
    def advance(self, until: float, row: Array) -> None: ...
    def advance_by_slices(self, ends: Array, rows: Array) -> int: ...
    def advance_through(self, times: Array, lengths: Array, loads: Array | None = None) -> int: ...
    def lengths(self) -> Array: ...

class UniformizedKernel(Kernel): ...
class FcfsKernel(Kernel): ...

class PackedKernel(Kernel):
    def __init__(self, wiring: Wiring, initial: Array, bit_generator: np.random.SFC64) -> None: ...

class RaceKernel(Kernel):
    def __init__(self, wiring: Wiring, initial: Array, bit_generator: np.random.SFC64) -> None: ...

class ScheduledArrivals:
    def __init__(self, times: Array, values: Array, period: float | None, ticks_per_unit: float) -> None: ...
    def gaps(self, draws: Array) -> Array: ...

class Schedules:
    def __init__(self, schedules: Sequence[object], of_stream: Array) -> None: ...

class MoveKernel(Kernel):
    steps_drawn: int
    steps_not_plain: int
    def __init__(self, *arguments: object) -> None: ...

class JumpKernel(Kernel): ...
class EventKernel(Kernel): ...

class ClassKernel(CustomerKernel):
    def __init__(self, ranks: Array, *arguments: object) -> None: ...

BITS_A_LABEL: int

class LabelKernel(Kernel):
    def __init__(self, wiring: Wiring, tables: Array, labels: Array, *arguments: object) -> None: ...

STATION_KINDS: dict[str, int]

class LineKernel(Kernel):
    def __init__(self, kinds: Array, operations: Operations | None, ranks: Array, *arguments: object) -> None: ...

class OperationsKernel(ClassKernel):
    has_knot: bool
    knot_time: float
    def __init__(self, operations: Operations, can_leave: Array, ranks: Array, *arguments: object) -> None: ...
    def stuck_queues(self, can_leave: Array) -> Array: ...

class LaneKernel:
    now: float
    def __init__(
        self,
        wiring: Wiring,
        rows: Array,
        thresholds: Array,
        option_rows: Array | None,
        options: Array | None,
        initial: Sequence[Array],
        bit_generator: np.random.BitGenerator,
        mean_steps: float,
        flows: bool,
    ) -> None: ...
    def advance(self, until: float, rows: Array) -> None: ...
    def lengths(self, variant: int) -> Array: ...
    def counts(self, variant: int) -> dict[str, int]: ...

class TooManyCustomers(Exception): ...

class CustomerKernel(EventKernel):
    def advance_by_windows(self, until: float, row: Array) -> None: ...
    def record_those_present(self) -> None: ...

WIDE: np.dtype

def widen(values: Array) -> Array: ...
def shares(numbers: Array) -> Array: ...
def log_ratios(numerators: Array, denominators: Array) -> Array: ...
def times_exp(numbers: Array, exponents: Array) -> Array: ...
def holding_times(states: int, source: Array, rate: Array) -> Array: ...
def balance(first: Array, source: Array, rate: Array, holding: Array, estimate: Array) -> None: ...
def strongest_inflows(
    first: Array, source: Array, rate: Array, estimate: Array, group: Array, groups: int
) -> Array: ...
def pair_up(first: Array, source: Array, rate: Array, estimate: Array, yardstick: Array, strong: float) -> Array: ...
def merge_states(first: Array, source: Array, group: Array, groups: int) -> tuple[Array, Array, Array]: ...
def merge_flows(source: Array, rate: Array, estimate: Array, part_of: Array, flow: Array) -> None: ...
def scale_groups(estimate: Array, group: Array, factor: Array) -> None: ...
def front_sizes(first: Array, source: Array) -> Array: ...

class Elimination:
    remaining: int
    def __init__(self, first: Array, source: Array, rate: Array, sizes: Array) -> None: ...
    def advance(self, work: int) -> None: ...
    def probabilities(self) -> Array: ...

class ChainBuilder:
    found: int
    explored: int
    is_too_large: bool
    has_too_many_outcomes: bool
    def __init__(
        self,
        kernel: EventKernel,
        row: Array,
        layout: object,
        phases: object,
        cut: object,
        population: Array,
        instant_rate: float,
        most_states: int,
    ) -> None: ...
    def explore(self) -> None: ...
    def take_arrays(self) -> tuple[Array, Array, Array, Array]: ...
    def add_sums(
        self, probability: Array, state: int, totals: Array, servers: Array, lengths: Array, levels: Array
    ) -> int: ...

def run_reservoir(
    source: Array, recurrent: Array, feed: Array, constant: Array, inputs: Array, state: Array, states: Array
) -> None: ...
def expand(states: Array, inputs: Array, centre: Array, scale: Array, features: Array) -> None: ...
def read_out(features: Array, weights: Array, outputs: Array) -> None: ...
def learn_lms(features: Array, targets: Array, weights: Array, outputs: Array, step: float) -> None: ...
def learn_rls(
    features: Array,
    targets: Array,
    weights: Array,
    outputs: Array,
    factor: Array,
    forgetting: float,
    ridge: float,
    seen: int,
) -> None: ...
def exponentials(rng: np.random.Generator, count: int, phases: int = 1) -> Array: ...
def normals(rng: np.random.Generator, count: int) -> Array: ...
