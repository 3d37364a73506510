# Builds a network's Markov chain. It has no dynamics of its own: it loads a state into a simulation kernel, has the
# kernel carry out one event under a script (kernels/script.pxd), and reads back the state that results.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..kernels.event cimport EventKernel
from ..kernels.script cimport Script
from ..structures.log cimport Log
from .bounds cimport Bounds
from .events cimport Event, Events
from .lines cimport Lines
from .snapshot cimport Snapshots
from .states cimport StateTable


cdef enum:
    WORKING, QUEUED, STARTS  # the rows of `servers`


# What a state says of the customers who are blocked on the way to a queue.
cpdef enum Blockage:
    BLOCKAGE_NONE
    BLOCKAGE_STAYS
    BLOCKAGE_MOVES  # some event lets the first of them in


@cython.final
cdef class ChainBuilder:
    cdef EventKernel kernel
    cdef Snapshots snapshots
    cdef Lines lines  # or None
    cdef Events events
    cdef Bounds bounds
    cdef StateTable states
    cdef Script script

    cdef int32_t[::1] current, result  # the words of the state in hand, and of where an outcome leads
    cdef bint is_loaded  # whether the kernel still holds the state in hand
    cdef int64_t work  # what is left for this call
    cdef readonly Py_ssize_t explored
    cdef readonly bint is_too_large
    cdef readonly bint has_too_many_outcomes  # of one event, which is one way to be too large
    cdef Log transitions, row_ends, takes_time

    # For each queue that could be in a deadlock: its `Blockage` in the state in hand, and the first who is blocked.
    cdef const int32_t[::1] watched
    cdef uint8_t[::1] blockage
    cdef int32_t[::1] first_blocked
    cdef Log blockages  # of all states

    # While sums are taken: what one outcome adds, their total, and the probability of the state in hand.
    cdef double[::1] row, totals
    cdef double[:, ::1] servers
    cdef int32_t[::1] in_service  # by place, in the state in hand
    cdef double weight
    cdef bint is_summing

    cdef void take_in_hand(self, Py_ssize_t state) noexcept nogil
    cdef void replay_events(self) noexcept nogil
    cdef void replay(self, const Event *event) noexcept nogil
    cdef void record(self, double rate) noexcept nogil
    cdef bint end_row(self) noexcept nogil
    cdef void add_row(self, double factor) noexcept nogil
    cdef void add_servers(self) noexcept nogil
    cdef void add_starts(self, double factor) noexcept nogil
