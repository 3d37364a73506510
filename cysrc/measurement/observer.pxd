# The optional measurements, which every engine reports to: link counts, length histograms, the joint
# busy pattern, missed signals and losses, the sample path, and the ledger of customers.

cimport cython
from libc.stdint cimport int64_t

from ..enums cimport FATE_LOST, HAPPENING_LOSS, HAPPENING_MISS
from ..structures.log cimport Log
from .ledger cimport Ledger
from .windows cimport WindowBook


cdef enum:
    MISSES, LOSSES  # the rows of `failures`


@cython.final
cdef class Observer:
    # Sums, in arrays that the caller owns. An empty one is a measurement not wanted.
    cdef double[::1] link_counts
    cdef double[:, ::1] length_times  # (queues, bins)
    cdef double[::1] pattern_times
    cdef double[:, ::1] failures  # (2, queues)
    cdef readonly Log path  # or None
    cdef readonly Ledger ledger  # or None
    cdef WindowBook windows  # the ledger's, or None

    cdef bint follows_lengths  # whether it must see every change, and so keeps the state below
    cdef int64_t[::1] length
    cdef double[::1] length_since
    cdef int64_t[::1] pattern_bit  # by queue; 0 for one that is not watched
    cdef int64_t pattern
    cdef double pattern_since

    cdef void follow(self, double time, Py_ssize_t queue, int64_t length, int happening,
                     Py_ssize_t source) noexcept nogil


cdef inline void count_link(Observer observer, Py_ssize_t link) noexcept nogil:
    if observer.link_counts.shape[0]:
        observer.link_counts[link] += 1


cdef inline bint is_failure(int happening) noexcept nogil:
    return happening == HAPPENING_MISS or happening == HAPPENING_LOSS


cdef inline void observe(Observer observer, double time, Py_ssize_t queue, int64_t length, int happening,
                         Py_ssize_t source) noexcept nogil:
    """Something from `source` (n or more for the outside) has left `queue` at `length`."""
    if is_failure(happening) and observer.failures.shape[1]:
        observer.failures[MISSES if happening == HAPPENING_MISS else LOSSES, queue] += 1
    if happening == HAPPENING_LOSS and observer.windows is not None:
        observer.windows.count(queue, FATE_LOST, time)
    if happening == HAPPENING_MISS and observer.windows is not None:
        observer.windows.miss(queue, time)
    if observer.follows_lengths:
        observer.follow(time, queue, length, happening, source)
