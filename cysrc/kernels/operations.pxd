# The customer kernel for queues as they are run: customers give up or are blocked, and servers stop or change shifts.
#
# Whatever changes at a queue, `reschedule` follows: blocked customers move in, and then the free servers choose.
#
# The calendar has a slot for each queue's next change of shift, then its completion, its failure or repair, and its
# first customer to give up, and last the streams. That is their order at equal times.
#
# A third layer of the pool, and a second room for each queue, its annex, hold what a customer waits for besides
# service. The annex's heap has the running patiences, and there `work` is what is left of one. A blocked customer is
# in the PRESENT ring of its own queue's annex and the WAITING ring of its target's, and there `cell` is that target.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..enums cimport EXTRA_SUM_COUNT
from ..inputs.operations cimport Operation, Operations
from ..structures.index_list cimport IndexList
from .classes cimport ClassKernel
from .rooms cimport Room


cdef struct Levels:  # of one place
    int64_t waiting, blocked, down, staff  # as they have been `since` this reading of the clock
    double since
    double sums[EXTRA_SUM_COUNT]


cdef struct Station:  # one queue's servers
    int64_t on_duty, shift
    int32_t blocked
    bint is_hit  # by a signal that breaks it, in the event under way
    bint is_out_of_order  # under preemptive LCFS, those in service may not be the newest
    bint is_touched, has_room  # whether it is in each of the two lists of `let_blocked_in`


@cython.final
cdef class OperationsKernel(ClassKernel):
    cdef Operations operations
    cdef Operation *operation  # by place
    cdef Levels *levels  # by place
    cdef Station *stations  # by queue
    cdef Room *annexes  # by queue
    cdef Py_ssize_t first_breakdown, first_deadline  # in the calendar
    cdef bint keeps_place  # for the customer who has just been served, and comes straight back
    cdef IndexList touched, with_room

    # A knot is a set of full queues whose customers wait for one another. deadlock.pxd finds them.
    cdef uint8_t[::1] can_leave  # by place: whether one who waits for a server there can leave without it
    cdef uint8_t[::1] is_visited
    cdef IndexList visited
    cdef public bint has_knot  # the kernel sets it and pauses; its owner clears it
    cdef readonly double knot_time

    # The events. Each is whole, and leaves every queue rescheduled.
    cdef void give_up(self, Py_ssize_t i, int32_t c) noexcept nogil
    cdef void fail(self, Py_ssize_t i) noexcept nogil
    cdef void repair(self, Py_ssize_t i) noexcept nogil
    cdef void change_shift(self, Py_ssize_t i) noexcept nogil

    cdef void stop(self, Py_ssize_t i) noexcept nogil
    cdef void block(self, Py_ssize_t i, int32_t c) noexcept nogil
    # Customer c at queue i keeps its server, in the line for a place; and it leaves both.
    cdef void start_holding(self, Py_ssize_t i, int32_t c, Py_ssize_t target) noexcept nogil
    cdef void stop_holding(self, Py_ssize_t i, int32_t c) noexcept nogil
    cdef void let_blocked_in(self, Py_ssize_t j) noexcept nogil
    cdef void touch(self, Py_ssize_t i) noexcept nogil
    cdef void move_in(self, int32_t c) noexcept nogil
    cdef void assign_servers(self, Py_ssize_t i) noexcept nogil
    cdef void preempt_all(self, Py_ssize_t i) noexcept nogil
