# The schedules of the streams from outside, and how far through each of them a run has come.

cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.final
cdef class Schedules:
    cdef Py_ssize_t count
    cdef const int32_t[::1] of_stream  # for each of the outside's special links, in their order
    cdef const double[::1] peak, period  # a period is infinite if the schedule does not repeat
    cdef const int64_t[::1] first  # the stretches of schedule k are first[k]:first[k + 1]
    cdef const double[::1] ends, rates  # by stretch; an end is a time within the period
    cdef int64_t[::1] stretch  # the present one of each schedule
    cdef double[::1] periods_done

    # Bring each schedule up to `now`, and return when the next of them changes.
    cdef double catch_up(self, double now) noexcept nogil
