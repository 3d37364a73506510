# What became of each customer: sums and histograms of sojourn times by fate, and a record of every visit.

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t

import numpy as np

from tournament cimport Time


cdef enum Fate:
    WAS_SERVED, WAS_KILLED, WAS_MOVED, WAS_LOST, IS_PRESENT


cdef packed struct Visit:
    int64_t customer
    double arrival, start, end, service
    int32_t queue
    int8_t fate


FATES = ("served", "killed", "moved", "lost", "present")
VISIT = np.dtype([("customer", "i8"), ("arrival", "f8"), ("start", "f8"), ("end", "f8"), ("service", "f8"),
                  ("queue", "i4"), ("fate", "i1")])


@cython.final
cdef class Ledger:
    """`sums` has shape (places, 2, 3 + bins), for each queue and then the whole network, served and not.

    The three are the count, the sum of sojourns and that of their squares. Bins cut each doubling of time
    into 2**`bits` equal parts, which a double's leading bits give at once; bin 1 starts at `shortest`.
    """

    cdef double[:, :, ::1] sums
    cdef int64_t[::1] lowest
    cdef int shift
    cdef readonly Log visits
    cdef readonly bint has_sums

    def __init__(self, sums, shortest, int bits, Py_ssize_t most_visits):
        self.sums, self.has_sums, self.shift = sums, sums.size, 52 - bits
        self.lowest = (np.array(shortest, float).view(np.int64) >> self.shift) - 1
        self.visits = Log(VISIT, most_visits) if most_visits else None

    cpdef inline void stay(self, Py_ssize_t place, int fate, double duration) noexcept nogil:
        """Only for a ledger that has sums."""
        cdef double *sums = &self.sums[0, 0, 0] + (2 * place + (fate != WAS_SERVED)) * self.sums.shape[2]
        cdef Time time
        time.value = duration
        sums[0] += 1
        sums[1] += duration
        sums[2] += duration * duration
        sums[3 + min(max((time.order >> self.shift) - self.lowest[place], 0), self.sums.shape[2] - 4)] += 1

    cpdef void record(self, int64_t customer, Py_ssize_t queue, int fate, double arrival, double start, double end,
                      double service) noexcept nogil:
        cdef Visit *visit = NULL if self.visits is None else <Visit *>self.visits.append()
        if visit:
            visit[0] = Visit(customer, arrival, start, end, service, queue, fate)
