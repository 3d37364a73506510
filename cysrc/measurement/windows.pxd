# Sums by window of time. Window g lasts from g * length to (g + 1) * length.
#
# The sums lie in *slots*: a table with a slot for each window of a period, and such a table for each slice of the
# run. Where nothing repeats there is one table, with a slot for every window.
#
# A kernel stops at the end of each window, and its own sums are booked there. A visit is booked when it ends, in the
# window in which it began.

cimport cython
from libc.stdint cimport int64_t


# What is added up for each place and fate.
cpdef enum VisitSum:
    VISITS
    STAY
    STAY_SQUARED
    WAIT
    WAIT_SQUARED


@cython.final
cdef class WindowBook:
    # By slot, in arrays that the caller owns.
    cdef double[::1] time
    cdef double[:, ::1] kernel_sums  # as in a row
    cdef double[:, :, :, ::1] visits  # (slots, places, fates, `VisitSum`)
    cdef double[:, ::1] misses  # (slots, places)
    # (slots, places, served or not, bins). The first bin holds waits of zero, and each other includes its upper end.
    # There may be no bins.
    cdef double[:, :, :, ::1] waits
    cdef int64_t[::1] lowest_bin
    cdef int bits

    cdef double length
    cdef int64_t windows_a_table
    cdef int64_t first  # the first window that is booked
    cdef int64_t windows_a_slice  # the last slice also takes any that are left over
    cdef int64_t known_window, known_slot  # the start of the period last looked up, which saves most divisions
    cdef public double end  # whoever comes from then on is left out
    cdef readonly int64_t work  # done in booking, counted in events that take about as long

    # The stretch under way, from `since` to `stop`. It covers `ahead` windows from `current` on, or ends within one.
    cdef int64_t current, ahead
    cdef double since, stop
    cdef bint is_within_a_window  # at `since`
    cdef readonly double[::1] unbooked  # the row that the kernel adds to

    cpdef double next_stop(self, double until, double next_event) noexcept nogil
    cdef void book_into(self, double *row) noexcept nogil
    cpdef void visit(self, Py_ssize_t queue, Py_ssize_t place, int fate, double arrival, double stay,
                     double wait) noexcept nogil
    cdef void count(self, Py_ssize_t place, int fate, double arrival) noexcept nogil
    cdef void miss(self, Py_ssize_t place, double time) noexcept nogil
