# What became of each customer: sums and histograms of sojourn times, and a record of every visit.

cimport cython
from libc.stdint cimport int64_t

from ..enums cimport FATE_SERVED
from ..structures.bits cimport log_bin
from ..structures.log cimport Log


# The sums for one place and one fate. The histogram's bins follow the moments.
cdef enum:
    COUNT, TOTAL, SQUARES, FIRST_BIN


@cython.final
cdef class Ledger:
    cdef double[:, :, ::1] sums  # by place (each queue, then the whole network), and by served or not
    cdef int64_t[::1] lowest_bin  # by place
    cdef int bits  # each doubling of time has 2**bits bins
    cdef readonly bint has_sums
    cdef readonly Log visits  # or None

    cpdef void record(self, int64_t customer, Py_ssize_t queue, int fate, double arrival, double start, double end,
                      double service) noexcept nogil


cdef inline void add_sojourn(Ledger ledger, Py_ssize_t place, int fate, double duration) noexcept nogil:
    """Only for a ledger that has sums."""
    cdef Py_ssize_t width = ledger.sums.shape[2], row = 2 * place + (0 if fate == FATE_SERVED else 1)
    cdef double *sums = &ledger.sums[0, 0, 0] + row * width
    cdef int64_t k = log_bin(duration, ledger.bits) - ledger.lowest_bin[place]
    sums[COUNT] += 1
    sums[TOTAL] += duration
    sums[SQUARES] += duration * duration
    sums[FIRST_BIN + min(max(k, 0), width - FIRST_BIN - 1)] += 1
