# The lean kernel that follows customers, for the commonest networks: single servers with endless room, that serve in
# order of arrival, by priority or by sharing; signals that take one customer of any class; and laws that never tie.
#
# Nobody then leaves from the middle of a line, so a customer is a ticket in an array (tickets.pxd), with no links.
# It draws its work as it joins. Sums are kept where the customers are, and a queue's are added up from its cells'.
# A time integral takes off the clock's reading when a customer comes, and adds it when the customer goes.
#
# An event's speed is set by the chain of reads from one timer to the next, and on some machines a read waits until
# every earlier write has its address. So each event first sets its timers, and leaves the sums for last.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..inputs.durations cimport Durations
from ..measurement.ledger cimport Ledger
from ..structures.timers cimport Timers
from .family cimport FamilyKernel
from .tickets cimport Line


cdef struct Station:  # a queue's server
    Line *lines  # under priorities one for each class, from the most urgent; otherwise one
    Line *serving  # the one whose head is served
    int64_t length
    double since  # when that service began or resumed; under sharing, when `clock` was right
    double clock, pace  # under sharing: the service that anyone present all along would have had, and its rate
    int32_t place  # of the next to finish
    int32_t line_count
    uint8_t discipline, victim


cdef struct Stand:  # a place where customers can be: a cell, or a queue if there are no classes
    Line *line
    double mean_service
    int32_t queue
    int32_t kind  # its class, or -1
    int32_t law  # of its service times, or -1 for the exponential


@cython.final
cdef class LineKernel(FamilyKernel):
    cdef Station *stations  # by queue
    cdef Stand *stands  # by place, from `first_stand` on
    cdef Line *lines
    cdef Py_ssize_t first_stand, line_count
    cdef Timers timers  # each queue's next completion, and then each stream that has a law of its own
    cdef double poisson_due, poisson_gap  # all other arrivals from outside are one Poisson stream
    cdef double slice_start  # the clock's reading, from which the integrals of lengths count
    cdef Durations durations
    cdef const int32_t[::1] stream_laws
    cdef Ledger ledger  # or None
    cdef int64_t initial, most  # customers: at the start, and at once
    cdef int64_t positions  # in all the lines
    cdef bint out_of_memory
