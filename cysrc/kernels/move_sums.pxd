# Turning a `MoveKernel`'s stamps into sums, at the end of a span.

from libc.stdint cimport int64_t, uint64_t

from ..enums cimport (
    ABANDONS, BLOCKED_TIME, BUSY_TIME, DISCIPLINE_PS, DOWN_TIME, KILLS, LENGTH_TIME, SERVICES, STAFF_TIME, SUM_COUNT,
    WAITING_TIME,
)
from ..inputs.batches cimport UNLIMITED
from ..inputs.rules cimport Rule
from ..measurement.observer cimport MISSES
from .moves cimport BLOCKED, DOWN, HELD, LENGTH, LEVELS, STOPPED, MoveKernel, Station
from .nodes cimport (
    AT_SERVERS, BEYOND_SERVERS, FREED, GIVING_UP, JOINING, MISSED, NOT_FREED, SERVING, SIGNALLING, Inlet, Node, Outlet,
)
from .stamps cimport count_of, pieces_of
from .stations cimport held_at, stopped_at


cdef inline uint64_t take_departures(Outlet *outlet) noexcept nogil:
    """The sum of its stamps, which are cleared."""
    cdef uint64_t total = outlet.stamps[FREED] + outlet.stamps[NOT_FREED]
    outlet.stamps[FREED] = outlet.stamps[NOT_FREED] = 0
    return total


cdef inline uint64_t take_acts(Inlet *inlet) noexcept nogil:
    """The sum of its stamps but for the misses. All are cleared."""
    cdef uint64_t total = inlet.stamps[AT_SERVERS] + inlet.stamps[BEYOND_SERVERS]
    inlet.stamps[MISSED] = inlet.stamps[AT_SERVERS] = inlet.stamps[BEYOND_SERVERS] = 0
    return total


cdef inline void collect_queue(MoveKernel kernel, Py_ssize_t i, double pieces, double piece,
                               double *row) noexcept nogil:
    """`row` starts at this queue's first sum."""
    cdef Node *node = kernel.nodes + i
    cdef Station *station = kernel.stations + i
    cdef Rule *rule = kernel.rules + i
    cdef double *changes = station.changes
    cdef double *counts = kernel.state[i].sums
    cdef Py_ssize_t level, n = kernel.queues

    cdef int64_t missed = count_of(node.inlets[SIGNALLING].stamps[MISSED])
    cdef uint64_t freed = node.outlets[SERVING].stamps[FREED] + node.outlets[GIVING_UP].stamps[FREED]
    changes[HELD] -= pieces_of(node.inlets[SIGNALLING].stamps[AT_SERVERS])
    changes[HELD] += pieces_of(node.inlets[JOINING].stamps[AT_SERVERS]) - pieces_of(freed)
    cdef uint64_t served = take_departures(node.outlets + SERVING), gave_up = take_departures(node.outlets + GIVING_UP)
    cdef uint64_t joined = take_acts(node.inlets + JOINING), killed = take_acts(node.inlets + SIGNALLING)
    changes[LENGTH] += pieces_of(joined) - pieces_of(served) - pieces_of(gave_up) - pieces_of(killed)
    kernel.events += count_of(served + gave_up)
    kernel.kills += count_of(killed)
    kernel.exits += missed + count_of(killed)
    if kernel.observer is not None and kernel.observer.failures.shape[1]:
        kernel.observer.failures[MISSES, i] += missed

    # A level's integral is as if it had always been what it now is, less each change for the pieces before it.
    cdef double length = node.length * pieces - changes[LENGTH]
    cdef double held = held_at(node) * pieces - changes[HELD]
    cdef double stopped = stopped_at(kernel, i) * pieces - changes[STOPPED]
    cdef double share = 0 if rule.servers == UNLIMITED else 1.0 / rule.servers
    row[BUSY_TIME * n] += piece * share * (held - stopped)
    row[LENGTH_TIME * n] += piece * length
    row[SERVICES * n] += count_of(served) + counts[<int>SERVICES]
    row[KILLS * n] += count_of(killed) + counts[<int>KILLS]
    if kernel.extra_sums:
        row += SUM_COUNT * n
        row[ABANDONS * n] += count_of(gave_up) + station.abandons
        if rule.discipline != DISCIPLINE_PS and rule.servers != UNLIMITED:
            row[WAITING_TIME * n] += piece * (length - held)
        row[BLOCKED_TIME * n] += piece * share * (station.blocked * pieces - changes[BLOCKED])
        row[DOWN_TIME * n] += piece * (station.is_down * pieces - changes[DOWN])
        row[STAFF_TIME * n] += piece * pieces
    counts[<int>SERVICES] = counts[<int>KILLS] = station.abandons = 0
    for level in range(LEVELS):
        changes[level] = 0
