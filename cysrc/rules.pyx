# Each queue's options, as the kernels read them.

cimport cython
from libc.stdint cimport int64_t, uint8_t

from sampling cimport Alias

cdef int64_t UNLIMITED = <int64_t>1 << 62


cdef struct Rule:
    int64_t servers, capacity
    int64_t batch  # 0 if it is random
    double refill  # a reset brings k customers with chance (1 - refill) refill^(k - 1)
    uint8_t per_server, protected, discipline, victim


cdef inline int64_t whole(double count) noexcept nogil:
    return <int64_t>count if count < UNLIMITED else UNLIMITED


@cython.final
cdef class Rules:
    """From an array for each field of `Rule`, where a count may be infinite, and the batch laws."""

    cdef Rule *rules
    cdef Alias *batches  # draws a position in batch_size
    cdef const double[::1] batch_size
    cdef list memory

    def __init__(self, const double[:] servers, const double[:] capacity, const double[:] refill,
                 const uint8_t[:] per_server, const uint8_t[:] protected, const uint8_t[:] discipline,
                 const uint8_t[:] victim, batches):
        cdef const int32_t[::1] law = batches.law
        cdef const int64_t[::1] batch_first = batches.first
        cdef const double[::1] batch_size = batches.size
        cdef Alias *tables = alias_tables(owner := [], batches.probability, batch_first[:batch_first.shape[0] - 1],
                                          batch_first[1:], NULL)
        cdef Py_ssize_t i, n = servers.shape[0]
        cdef int64_t batch
        self.memory, self.batch_size = owner, batch_size
        self.rules = <Rule *>allocate(self.memory, n * sizeof(Rule))
        for i in range(n):
            batch = whole(batch_size[batch_first[law[i]]]) if batch_first[law[i] + 1] == batch_first[law[i]] + 1 else 0
            self.rules[i] = Rule(whole(servers[i]), whole(capacity[i]), batch, refill[i], per_server[i], protected[i],
                                 discipline[i], victim[i])
        self.batches = <Alias *>allocate(self.memory, n * sizeof(Alias))
        for i in range(n):
            self.batches[i] = tables[law[i]]
