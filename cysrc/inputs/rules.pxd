# Each queue's options, as the kernels read them.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..structures.alias cimport Alias, pick
from ..structures.sampling cimport RandomBuffer, next_bits


cdef extern from *:
    const int64_t UNLIMITED "((int64_t)1 << 62)"  # an infinite count


cdef struct Rule:
    int64_t servers, capacity
    int64_t batch  # how many a signal takes; 0 if that is random
    double refill  # a reset brings k customers with probability (1 - refill) refill^(k - 1)
    uint8_t per_server  # whether a signal picks a server, and misses if that is idle
    uint8_t protected  # whether those in service are immune to signals
    uint8_t discipline, victim


@cython.final
cdef class Rules:
    cdef Rule *by_queue
    cdef Alias *batch_laws  # by queue; each draws a position in batch_size
    # The same laws as plain lists: queue i's entries are batch_first[k]:batch_first[k + 1], where k = batch_law[i].
    cdef const int32_t[::1] batch_law
    cdef const int64_t[::1] batch_first
    cdef const double[::1] batch_size, batch_probability
    cdef list memory


cdef inline int64_t as_count(double count) noexcept nogil:
    return <int64_t>count if count < UNLIMITED else UNLIMITED


cdef inline int64_t draw_batch(Rules rules, Py_ssize_t queue, RandomBuffer *random) noexcept nogil:
    return as_count(rules.batch_size[pick(rules.batch_laws[queue], next_bits(random))])
