# Each queue's options, as the kernels read them. A cell has its queue's.

cimport cython
from libc.stdint cimport int64_t, uint8_t

from .batches cimport Batches


cdef struct Rule:
    int64_t servers  # under a schedule, the most
    int64_t capacity
    int64_t batch  # how many a signal takes; 0 if that is random
    double refill  # a reset brings k customers with probability (1 - refill) refill^(k - 1)
    uint8_t per_server  # whether a signal picks a server, and misses if that is idle
    uint8_t protected  # whether those in service are immune to signals
    uint8_t discipline, victim


@cython.final
cdef class Rules:
    cdef Rule *by_queue
    cdef Batches signal_batches
    cdef Batches arrival_batches  # None if customers come one at a time
    cdef Py_ssize_t classes  # 0 if there are none, and so no cells
    cdef list memory
