# The basic model with no null steps and no branches, for stiff or lightly loaded networks. Each busy queue, and the
# outside, has a time at which it next sends something, and the earliest wins. It reports to no observer.
#
# Times are whole ticks since the start of the call. A key holds one above a node's number, so the tree of keys needs
# only minima. Time integrals are kept as sums of changes, each times its time.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..structures.alias cimport Alias
from .kernel cimport Kernel


cdef enum:
    EXPONENTIALS = 256  # drawn at a time


cdef struct Route:
    uint32_t target
    int32_t change  # to the target's length
    uint64_t counts  # an arrival in its high half, and an exit in its low half


cdef struct Runner:  # the n queues, then the outside, then the sink
    int64_t length
    double mean_ticks
    Route next_route  # drawn ahead, which takes the table's latency off the critical path
    double length_changes
    int64_t busy_changes, served, killed


@cython.final
cdef class RaceKernel(Kernel):
    cdef Runner *runners
    cdef Route *routes  # by link
    cdef Alias *tables  # by runner
    cdef int64_t *keys  # [1] is the root, [k] is the lesser of [2k] and [2k + 1], and runner i is at [leaves + i]
    cdef Py_ssize_t leaves
    cdef double ticks_per_unit
    cdef double part_tick  # by which `now` is past the tick that times are counted from
    cdef double exponentials[EXPONENTIALS]
    cdef Py_ssize_t used  # of those

    cdef int64_t run(self, int64_t end) noexcept nogil
    cdef void collect(self, int64_t ticks, double duration, double *row) noexcept nogil
