cimport cython
from libc.stdint cimport uint8_t

from ..structures.memory cimport allocate
from .batches cimport Batches, as_count, fixed_size


@cython.final
cdef class Rules:
    """From an array by place for each field of `Rule`, where a count may be infinite, and from `BatchTable`s."""

    def __init__(self, *, const double[:] servers, const double[:] capacity, const double[:] refill,
                 const uint8_t[:] per_server, const uint8_t[:] protected, const uint8_t[:] discipline,
                 const uint8_t[:] victim, batches, arrival_batches, Py_ssize_t classes):
        cdef Py_ssize_t i, n = servers.shape[0]
        self.memory = []
        self.classes = classes
        self.signal_batches = Batches(batches)
        self.arrival_batches = None if arrival_batches is None else Batches(arrival_batches)
        self.by_queue = <Rule *>allocate(self.memory, n * sizeof(Rule))
        for i in range(n):
            self.by_queue[i] = Rule(
                servers=as_count(servers[i]),
                capacity=as_count(capacity[i]),
                batch=fixed_size(self.signal_batches, i),
                refill=refill[i],
                per_server=per_server[i],
                protected=protected[i],
                discipline=discipline[i],
                victim=victim[i],
            )
