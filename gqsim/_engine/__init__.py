"""gqsim's compiled core, built from cysrc/. It takes flat arrays and a random state, and uses nothing else of gqsim."""

import pkgutil

# Python started in a checkout finds this folder first, and the compiled modules are in the installed copy.
__path__ = pkgutil.extend_path(__path__, __name__)

from gqsim._engine.chain.builder import BLOCKAGES, ChainBuilder
from gqsim._engine.chain.lines import FORMS, MEMBERS
from gqsim._engine.digest import BUILT_FROM
from gqsim._engine.enums import CAUSES, DISCIPLINES, EXTRA_SUMS, FATES, HAPPENINGS, KINDS, SUMS, VICTIMS
from gqsim._engine.inputs.arrivals import ScheduledArrivals
from gqsim._engine.inputs.durations import Durations
from gqsim._engine.inputs.operations import Operations
from gqsim._engine.inputs.rules import Rules
from gqsim._engine.inputs.schedules import Schedules
from gqsim._engine.inputs.wiring import Wiring
from gqsim._engine.kernels.classes import ClassKernel
from gqsim._engine.kernels.customers import CustomerKernel, TooManyCustomers
from gqsim._engine.kernels.event import EventKernel
from gqsim._engine.kernels.family import in_ticks
from gqsim._engine.kernels.fcfs import FcfsKernel
from gqsim._engine.kernels.jump import JumpKernel
from gqsim._engine.kernels.kernel import Kernel
from gqsim._engine.kernels.labels import BITS_A_LABEL, LabelKernel
from gqsim._engine.kernels.lanes import LANES_A_BANK, LaneKernel
from gqsim._engine.kernels.lines import STATION_KINDS, LineKernel
from gqsim._engine.kernels.moves import MoveKernel
from gqsim._engine.kernels.operations import OperationsKernel
from gqsim._engine.kernels.packed import MOST_PACKED, PackedKernel
from gqsim._engine.kernels.race import MOST_RACING, WIDEST_RACE, RaceKernel
from gqsim._engine.kernels.uniformized import UniformizedKernel
from gqsim._engine.measurement.ledger import MOMENTS, Ledger
from gqsim._engine.measurement.observer import Observer
from gqsim._engine.measurement.windows import VISIT_SUMS, WindowBook
from gqsim._engine.reservoir.readout import expand, learn_lms, learn_rls, read_out
from gqsim._engine.reservoir.recurrence import run_reservoir
from gqsim._engine.solver.aggregation import (
    balance,
    holding_times,
    merge_flows,
    merge_states,
    pair_up,
    scale_groups,
    strongest_inflows,
)
from gqsim._engine.solver.elimination import Elimination, front_sizes
from gqsim._engine.solver.traffic import Traffic
from gqsim._engine.solver.wide import WIDE, log_ratios, shares, times_exp, widen
from gqsim._engine.statistics.series import (
    add_products,
    batch_errors,
    describe,
    describe_steps,
    rows_outside,
    typical_jumps,
)
from gqsim._engine.structures.graph import merge_by_source, reach
from gqsim._engine.structures.log import Log
from gqsim._engine.structures.variates import exponentials, gammas, normals
