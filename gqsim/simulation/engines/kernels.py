"""What each of the simulation's kernels can run."""

from gqsim.model import OPERATIONS, Backend
from gqsim.simulation.engines.line_conditions import needs_rooms

_BASIC = frozenset({"arrival", "negative_arrival", "service", "p_plus", "p_minus", "population"})

_ORDERS = frozenset(
    {"discipline=lcfs", "discipline=lcfs_preemptive", "discipline=ps", "discipline=random"}
    | {"victim=oldest", "victim=random", "victim=in_service"}
)
"""Who is served or taken first. With exponential service that does not change the lengths."""

_ONE_SERVER = _BASIC | _ORDERS | {"signal_hit=per_server"}
_SIGNALS = {"batch", "trigger_plus", "trigger_minus", "reset_arrival", "p_reset", "protect_service"}
_MARKOV = _ONE_SERVER | _SIGNALS | {"servers", "capacity", "p_overflow", "arrival_batch"}
_SCHEDULES = {"arrival=schedule", "negative_arrival=schedule"}
_TIMED_STREAMS = _MARKOV | _SCHEDULES | {"arrival=law", "negative_arrival=law"}
_TIMED_SERVICE = _TIMED_STREAMS | {"service=law"}

_CLASSES = {"classes", "priority", "discipline=priority", "discipline=priority_preemptive"}
_OPERATIONS = OPERATIONS | {"abandon_in_service", "p_abandon", "repair"}
_EVERYTHING = _TIMED_SERVICE | _CLASSES | _OPERATIONS | {"patience=law", "failure=law", "repair=law"}
_LAWS = {"arrival=law", "negative_arrival=law", "service=law", "patience=law", "failure=law", "repair=law"}
_AT_TEAMS = {"servers", "servers=schedule", "patience", "failure", "repair", "when_full=block"}
_IN_LINES = (_ONE_SERVER | _CLASSES | _LAWS | _SCHEDULES | _AT_TEAMS | {"capacity", "p_overflow"}) - {
    "discipline=lcfs",
    "discipline=lcfs_preemptive",
}

_BY_LABEL = _BASIC | _CLASSES | {"capacity", "discipline=ps", "victim=oldest", "victim=random", "victim=in_service"}

_BY_CUSTOMER = frozenset({"trace", "sojourn", "records", "window"})

_USE_EVENT = 'Use engine="event" or "auto".'

UNIFORMIZED = Backend("The uniformized kernel", _ONE_SERVER)
FCFS = Backend(
    "The markov engine",
    _BASIC | {"victim=oldest", "victim=in_service", "signal_hit=per_server"},
    outputs=frozenset({"sojourn"}),
    remedy=_USE_EVENT,
)
LANES = Backend("A sweep in lanes", _ONE_SERVER | {"servers", "capacity", "batch", "protect_service"})
MOVES = Backend("The kernel of moves", (_MARKOV | _OPERATIONS | _SCHEDULES) - {"servers=schedule", "signal_breaks"})
LABELS = Backend("The kernel of labels", _BY_LABEL, (needs_rooms,))
JUMP = Backend("The markov engine", _MARKOV, remedy=_USE_EVENT)
MARKOV_CUSTOMERS = Backend(
    "The markov engine", (_MARKOV | _CLASSES | _OPERATIONS | _SCHEDULES) - {"servers=schedule"}, remedy=_USE_EVENT
)
EVENT = Backend("The event engine", _TIMED_STREAMS, outputs=frozenset({"trace"}))
LINES = Backend("The event engine", _IN_LINES, (needs_rooms,), outputs=frozenset({"sojourn", "window"}))
CUSTOMERS = Backend("The event engine", _EVERYTHING, outputs=_BY_CUSTOMER)
SIMPY = Backend("The simpy engine", _EVERYTHING, outputs=_BY_CUSTOMER)

KERNELS = {
    "uniformized": UNIFORMIZED,
    "fcfs": FCFS,
    "lanes": LANES,
    "moves": MOVES,
    "labels": LABELS,
    "jump": JUMP,
    "markov customers": MARKOV_CUSTOMERS,
    "event": EVENT,
    "lines": LINES,
    "customers": CUSTOMERS,
    "simpy": SIMPY,
}
