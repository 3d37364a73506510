cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t

import numpy as np

from ..enums cimport FATE_PRESENT
from ..structures.bits cimport log_bin
from ..structures.log cimport Log, new_entry
from .windows cimport WindowBook


cdef packed struct Visit:
    int64_t customer
    double arrival, start, end, service
    int32_t queue
    int8_t fate


VISIT = np.dtype([("customer", "i8"), ("arrival", "f8"), ("start", "f8"), ("end", "f8"), ("service", "f8"),
                  ("queue", "i4"), ("fate", "i1")])
MOMENTS = FIRST_BIN


@cython.final
cdef class Ledger:
    """Adds to the four arrays of ledger.pxd, unless they are empty.

    A row of `sums` has MOMENTS and then bins, of which bin 1 starts at `shortest`. One of `waits` has one more bin.
    """

    def __init__(self, sums, waits, unserved_waits, turned_away, const double[:] shortest, int bits,
                 Py_ssize_t most_visits, WindowBook windows):
        cdef Py_ssize_t place
        self.sums = sums
        self.waits = waits
        self.unserved_waits = unserved_waits
        self.turned_away = turned_away
        self.has_sums = sums.size > 0
        self.bits = bits
        self.lowest_bin = np.empty(shortest.shape[0], np.int64)
        for place in range(shortest.shape[0]):
            self.lowest_bin[place] = log_bin(shortest[place], bits) - 1
        self.visits = Log(VISIT, most_visits) if most_visits else None
        self.windows = windows

    def visit(self, Py_ssize_t queue, Py_ssize_t place, int fate, double stay, double wait):
        """`add_visit`, for Python."""
        add_visit(self, queue, place, fate, stay, wait)

    def journey(self, Py_ssize_t entered_as, int fate, double duration):
        """`add_journey`, for Python."""
        add_journey(self, entered_as, fate, duration)

    cpdef void record(self, int64_t customer, Py_ssize_t queue, int fate, double arrival, double start, double end,
                      double service) noexcept nogil:
        if fate == FATE_PRESENT and self.windows is not None:
            self.windows.count(queue, fate, arrival)
        cdef Visit *visit = <Visit *>new_entry(self.visits)
        if visit:
            visit[0] = Visit(customer, arrival, start, end, service, queue, fate)
