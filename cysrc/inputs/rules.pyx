cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..structures.alias cimport Alias, alias_tables
from ..structures.memory cimport allocate


@cython.final
cdef class Rules:
    """From an array for each field of `Rule`, where a count may be infinite, and a `BatchTable`."""

    def __init__(self, *, const double[:] servers, const double[:] capacity, const double[:] refill,
                 const uint8_t[:] per_server, const uint8_t[:] protected, const uint8_t[:] discipline,
                 const uint8_t[:] victim, batches):
        cdef Py_ssize_t i, n = servers.shape[0]
        cdef const int32_t[::1] law = batches.law
        cdef const int64_t[::1] begin = batches.first[:len(batches.first) - 1]
        cdef const int64_t[::1] end = batches.first[1:]
        cdef bint has_one_size
        self.memory = []
        self.batch_law = law
        self.batch_first = batches.first
        self.batch_size = batches.size
        self.batch_probability = batches.probability
        self.by_queue = <Rule *>allocate(self.memory, n * sizeof(Rule))
        self.batch_laws = <Alias *>allocate(self.memory, n * sizeof(Alias))
        cdef Alias *tables = alias_tables(self.memory, batches.probability, begin, end, NULL)
        for i in range(n):
            has_one_size = end[law[i]] == begin[law[i]] + 1
            if not has_one_size:
                self.batch_laws[i] = tables[law[i]]
            self.by_queue[i] = Rule(
                servers=as_count(servers[i]),
                capacity=as_count(capacity[i]),
                batch=as_count(self.batch_size[begin[law[i]]]) if has_one_size else 0,
                refill=refill[i],
                per_server=per_server[i],
                protected=protected[i],
                discipline=discipline[i],
                victim=victim[i],
            )
