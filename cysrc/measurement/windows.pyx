cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

import numpy as np

from ..enums cimport FATE_SERVED
from ..structures.bits cimport log_bin

# A time this near the end of a window, as a share of itself, is meant to be that end: 3 * 0.1 is 0.3.
cdef double ROUNDING = 2.0**-49

cdef enum:
    NO_SLOT = -1
    SUMS_AN_EVENT = 64  # booking so many sums takes about as long as one event

VISIT_SUMS = tuple([name.lower() for name in VisitSum.__members__])


@cython.final
cdef class WindowBook:
    """Adds to the five arrays of windows.pxd. Bin 1 of a place's waits ends at its `shortest`."""

    def __init__(self, time, kernel_sums, visits, misses, waits, const double[:] shortest, int bits, double length,
                 int64_t windows_a_table, int64_t first, int64_t windows_a_slice):
        cdef Py_ssize_t place
        self.time = time
        self.kernel_sums = kernel_sums
        self.visits = visits
        self.misses = misses
        self.waits = waits
        self.bits = bits
        self.lowest_bin = np.empty(shortest.shape[0], np.int64)
        for place in range(shortest.shape[0]):
            self.lowest_bin[place] = log_bin(shortest[place], bits) - 1
        self.length = length
        self.windows_a_table = windows_a_table
        self.windows_a_slice = windows_a_slice
        self.first = self.current = self.known_window = first
        self.since = self.stop = first * length
        self.end = INFINITY
        self.unbooked = np.zeros(kernel_sums.shape[1])

    def double_slices(self):
        self.windows_a_slice *= 2
        self.known_window, self.known_slot = self.first, 0

    cpdef double next_stop(self, double until, double next_event) noexcept nogil:
        """Where the kernel must stop on its way to `until`, which is within one slice.

        Windows in which nothing happens are all alike, so those well before the `next_event` are taken together.
        """
        if self.stop > self.since:
            return self.stop
        self.ahead = 1
        if not self.is_within_a_window:
            self.ahead = max(<int64_t>(min(until, next_event) / self.length) - 1 - self.current, 1)
        self.stop = (self.current + self.ahead) * self.length
        if self.stop > until * (1 + ROUNDING):
            self.ahead = 0
        if self.stop >= until * (1 - ROUNDING):
            self.stop = until
        return self.stop

    def book(self, double[::1] row):
        """The kernel has reached the stop. Move `unbooked` to the windows, and to `row`."""
        self.book_into(&row[0])

    cdef void book_into(self, double *row) noexcept nogil:
        cdef Py_ssize_t k, width = self.unbooked.shape[0], slot = slot_of(self, self.current)
        cdef int64_t windows = max(self.ahead, 1), table = self.windows_a_table
        cdef int64_t j, rounds = 0, left_over = windows, position = self.current % table
        cdef Py_ssize_t table_start = slot - position
        cdef double share
        cdef double *sums
        if windows > table:
            rounds = windows // table
            left_over = windows % table
        for j in range(min(windows, table)):
            share = <double>(rounds + (j < left_over)) / windows
            sums = &self.kernel_sums[table_start + position, 0]
            self.time[table_start + position] += share * (self.stop - self.since)
            for k in range(width):
                sums[k] += share * self.unbooked[k]
            position = position + 1 if position + 1 < table else 0
        for k in range(width):
            row[k] += self.unbooked[k]
            self.unbooked[k] = 0
        self.work += 1 + min(windows, table) * width // SUMS_AN_EVENT
        self.current += self.ahead
        self.is_within_a_window = self.ahead == 0
        self.since = self.stop

    cpdef void visit(self, Py_ssize_t queue, Py_ssize_t place, int fate, double arrival, double stay,
                     double wait) noexcept nogil:
        """One that has ended: at a queue, and at the customer's own place if that is a cell."""
        cdef Py_ssize_t slot = slot_at(self, arrival)
        if slot == NO_SLOT:
            return
        add_visit(self, slot, queue, fate, stay, wait)
        if place != queue:
            add_visit(self, slot, place, fate, stay, wait)

    cdef void count(self, Py_ssize_t place, int fate, double arrival) noexcept nogil:
        """A customer who is turned away, or is still present."""
        cdef Py_ssize_t slot = slot_at(self, arrival)
        if slot != NO_SLOT:
            self.visits[slot, place, fate, <int>VISITS] += 1

    cdef void miss(self, Py_ssize_t place, double time) noexcept nogil:
        cdef Py_ssize_t slot = slot_at(self, time)
        if slot != NO_SLOT:
            self.misses[slot, place] += 1


cdef inline Py_ssize_t slot_of(WindowBook book, int64_t window) noexcept nogil:
    cdef int64_t table = book.windows_a_table
    if not 0 <= window - book.known_window < table:
        book.known_window = window - window % table
        book.known_slot = min((window - book.first) // book.windows_a_slice * table, book.time.shape[0] - table)
    return book.known_slot + window - book.known_window


cdef inline Py_ssize_t slot_at(WindowBook book, double time) noexcept nogil:
    """Whoever comes just as a window starts belongs to it."""
    time *= 1 + ROUNDING
    if time >= book.end:
        return NO_SLOT
    cdef int64_t window = <int64_t>(time / book.length)
    return slot_of(book, window) if window >= book.first else NO_SLOT


cdef inline void add_visit(WindowBook book, Py_ssize_t slot, Py_ssize_t place, int fate, double stay,
                           double wait) noexcept nogil:
    cdef double *sums = &book.visits[slot, place, fate, 0]
    cdef int64_t k, bins = book.waits.shape[3]
    sums[<int>VISITS] += 1
    sums[<int>STAY] += stay
    sums[<int>STAY_SQUARED] += stay * stay
    sums[<int>WAIT] += wait
    sums[<int>WAIT_SQUARED] += wait * wait
    if bins:
        k = 1 + max(log_bin(wait * (1 - ROUNDING), book.bits) - book.lowest_bin[place], 0) if wait > 0 else 0
        book.waits[slot, place, <int>(fate != FATE_SERVED), min(k, bins - 1)] += 1
