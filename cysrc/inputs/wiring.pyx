cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

import numpy as np

from ..enums cimport CAUSE_COUNT, CAUSE_SERVICE, Kind
from ..structures.alias cimport Alias, alias_tables
from ..structures.memory cimport allocate


@cython.final
cdef class Wiring:
    """From transitions sorted by source, where source and target n mean the outside."""

    def __init__(self, first, const int32_t[::1] source, const int32_t[::1] target, const uint8_t[::1] kind,
                 const uint8_t[::1] cause, rate):
        cdef Py_ssize_t link, n = len(first) - 2
        cdef uint32_t source_node, target_node
        self.queues = n
        self.first = first
        self.first_special = first[1:].copy()
        self.rate = rate
        self.cause = cause
        self.memory = []
        self.moves = <Move *>allocate(self.memory, source.shape[0] * sizeof(Move))
        for link in range(source.shape[0]):
            source_node = source[link] if source[link] < n else n + kind[link]
            target_node = target[link] if target[link] < n else n + SINK
            self.moves[link] = make_move(source_node, target_node, <Kind>kind[link])
            if cause[link] != CAUSE_SERVICE:
                self.first_special[source[link]] -= 1

    # The tables are made when first needed, and published last, so threads can share a wiring.

    cdef int prepare_any_link(self) except -1:
        if self.any_link.columns:
            return 0
        cdef double total = 0
        cdef Alias *table = alias_tables(self.memory, self.rate, self.first[:1], self.first[self.queues + 1:], &total)
        self.total_rate = total
        self.any_link = table[0]

    cdef int prepare_routes(self) except -1:
        if self.routes:
            return 0
        cdef Py_ssize_t n = self.queues
        cdef double *source_rate = <double *>allocate(self.memory, (n + 1) * sizeof(double))
        cdef Alias *routes = alias_tables(self.memory, self.rate, self.first[:n + 1], self.first_special, source_rate)
        cdef int64_t[::1] begin, end
        cdef uint8_t[::1] is_used = np.zeros(CAUSE_COUNT, np.uint8)
        cdef Py_ssize_t i, link
        cdef int cause
        for link in range(self.first[n]):
            is_used[self.cause[link]] = True
        for cause in range(CAUSE_SERVICE + 1, CAUSE_COUNT):
            if is_used[cause]:
                begin, end = np.empty((2, n), np.int64)
                for i in range(n):
                    begin[i], end[i] = first_link(self, i, cause), first_link(self, i, cause + 1)
                self.special[cause] = alias_tables(self.memory, self.rate, begin, end, NULL)
        self.source_rate = source_rate
        self.routes = routes
