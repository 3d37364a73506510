# Steps for ranks that have no bound, which are those of endless servers and of impatient customers.
#
# A fixed number of spare steps, all of one rate, are lent to the queues that need them. Each covers as many ranks as
# its rate pays for, which need not be a whole number. When none is left, all are recalled and lent again by present
# need; and if that leaves too few, the span must end so that their rate can rise. The rate follows the run's past
# alone, and changes only how many steps do nothing, so the chain stays exact.

cimport cython
from libc.stdint cimport int64_t

from .nodes cimport Node, Step


cdef struct Borrower:
    Step step
    double rate  # for each rank; 0 if this outlet does not borrow
    double first_rank
    double covered  # the ranks up to here have a step


cdef enum:
    BORROWING_OUTLETS = 2  # SERVING and GIVING_UP


@cython.final
cdef class Spares:
    cdef Py_ssize_t queues, count, lent
    cdef Node *nodes
    cdef Step *steps  # the `count` spare ones
    cdef Step unlent  # a step that never goes
    cdef Borrower *borrowers  # (queues, BORROWING_OUTLETS)
    cdef int64_t *capacities
    cdef double rate  # of each
    cdef bint ran_short
    cdef double trouble  # the cost of lending since the last review, in steps
    cdef list memory

    # Cover all the ranks at queue i, whose length has passed its limit for joining; or else set `ran_short`.
    cdef void cover(self, Py_ssize_t i) noexcept nogil
    # Between spans: weigh the trouble of lending against the `spare_steps` drawn, and raise or lower the rate.
    cdef void review(self, double spare_steps, double least_rate) noexcept nogil
    # Between spans: raise the rate until it meets every need.
    cdef void meet_all_needs(self) noexcept nogil
