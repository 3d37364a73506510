# Builds a network's Markov chain. It has no dynamics of its own: it loads a state into a simulation kernel, has the
# kernel carry out one event under a script (kernels/script.pxd), and reads back the state that results.
#
# Some states take no time: a long chain of signals that has paused, or a duration that has yet to choose its first
# phase. Keeping them as states lets the many ways to one result join up. They are left at `instant_rate`, and count
# for nothing in a time average.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..kernels.event cimport EventKernel
from ..kernels.script cimport Script
from ..structures.log cimport Log
from .snapshot cimport Snapshots
from .states cimport StateTable


cdef enum Action:
    COMPLETE  # a service, whose customer then takes `link`
    ARRIVE  # from outside, by `link`
    CHANGE_PHASE
    RESUME_CHAIN


cdef struct Event:
    Action action
    int32_t owner  # a queue, or the number of queues plus a stream; -1 for a Poisson arrival
    int32_t rank  # of the customer at that queue, from the oldest
    int32_t phase  # that it changes to
    int64_t link
    double rate


@cython.final
cdef class ChainBuilder:
    cdef EventKernel kernel
    cdef Snapshots snapshots
    cdef StateTable states
    cdef Script script
    cdef Py_ssize_t queues
    cdef double instant_rate

    # From phase k, the moves phase_first[k]:phase_first[k + 1] lead to another phase, or to 0 for the end.
    cdef const int64_t[::1] phase_first
    cdef const int32_t[::1] phase_target
    cdef const double[::1] phase_rate
    cdef const uint8_t[::1] phase_is_instant

    # The cut, as gqsim/solver/chain/cut.py describes it.
    cdef const double[::1] base, span
    cdef const int32_t[::1] pinned

    cdef int32_t[::1] current, result  # the words of the state in hand, and of where an outcome leads
    cdef int64_t work  # what is left for this call
    cdef readonly Py_ssize_t explored
    cdef readonly bint is_too_large
    cdef Log transitions, row_ends, takes_time

    # While sums are taken: what one outcome adds, their total, and the probability of the state in hand.
    cdef double[::1] row, totals
    cdef double weight
    cdef bint is_summing

    cdef bint visit(self, Py_ssize_t state) noexcept nogil
    cdef void make_room_within_cut(self) noexcept nogil
    cdef bint replay_instant_event(self) noexcept nogil
    cdef void replay_timed_events(self) noexcept nogil
    cdef void replay_phase_moves(self, int32_t owner, int32_t rank, int32_t phase, double speed) noexcept nogil
    cdef void replay_completions(self, int32_t i, int32_t rank, double speed) noexcept nogil
    cdef void replay(self, Event event) noexcept nogil
    cdef void carry_out(self, Event event) noexcept nogil
    cdef int32_t customer_at(self, Py_ssize_t i, int32_t rank) noexcept nogil
    cdef void record(self, double rate) noexcept nogil
    cdef void add_row(self, double factor) noexcept nogil
