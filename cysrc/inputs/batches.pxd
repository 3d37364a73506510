# The laws of a batch's size, one for each place: of the customers whom a signal takes, or who arrive together.

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..structures.alias cimport Alias


cdef extern from *:
    const int64_t UNLIMITED "((int64_t)1 << 62)"  # an infinite count


@cython.final
cdef class Batches:
    # Place i's entries are first[k]:first[k + 1], where k = law[i], and tables[k] draws one of them.
    cdef const int32_t[::1] law
    cdef const int64_t[::1] first
    cdef const double[::1] size, probability
    cdef Alias *tables
    cdef list memory


cdef inline int64_t as_count(double count) noexcept nogil:
    return <int64_t>count if count < UNLIMITED else UNLIMITED


cdef inline int64_t fixed_size(Batches batches, Py_ssize_t i) noexcept nogil:
    """0 if it is random."""
    cdef int64_t first = batches.first[batches.law[i]]
    return as_count(batches.size[first]) if batches.first[batches.law[i] + 1] == first + 1 else 0
