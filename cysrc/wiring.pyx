# A network's transitions as the kernels read them, with alias tables to draw them in constant time.

from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

from sampling cimport Alias, Column


cdef enum:
    CUSTOMER = 0
    SIGNAL = 1
    RESET = 2
    # The outside is more stations after the n queues: n + kind sends that kind, and n + SINK takes.
    SINK = 3


cdef struct Move:
    uint32_t source
    uint32_t port  # 4 * target + kind


cdef void *allocate(list owner, size_t size) except NULL:
    """Zeroed memory, aligned to a cache line, that lives as long as `owner`."""
    cdef uint8_t[::1] block = np.zeros(size + 64, np.uint8)
    owner.append(block.base)
    return &block[-<size_t>&block[0] % 64]


cdef inline int column_bits(Py_ssize_t choices) noexcept nogil:
    cdef int bits = 1
    while (<Py_ssize_t>1 << bits) < choices:
        bits += 1
    return bits


cdef double fill_alias(Alias table, const double *rate, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    """Make `table` draw k from begin:end in proportion to rate[k], and return the rates' sum.

    Each choice below the average is topped up by one above it, the donor, which may then fall below the
    average and be topped up by the next. Two cursors do this with no list of either kind.
    """
    cdef Py_ssize_t size = <Py_ssize_t>1 << (64 - table.shift), count = end - begin, k, donor = 0, after
    cdef double total = 0, scale, spare, share
    rate += begin
    for k in range(count):
        total += rate[k]
    if count == 0:
        return 0
    scale = size / total
    while donor < count - 1 and rate[donor] * scale < 1:
        donor += 1
    for k in range(size):
        set_column(table, k, 0, begin + donor, begin + min(k, count - 1))
    spare = rate[donor] * scale
    after = donor + 1
    for k in range(size):
        share = rate[k] * scale if k < count else 0
        if share >= 1 or k == donor:
            continue
        set_column(table, k, share, begin + min(k, count - 1), begin + donor)
        spare -= 1 - share
        while spare < 1:
            while after < count and rate[after] * scale < 1:
                after += 1
            if after >= count:  # short by rounding alone
                break
            set_column(table, donor, max(spare, 0.0), begin + donor, begin + after)
            spare += rate[after] * scale - 1
            donor, after = after, after + 1
    return total


cdef inline void set_column(Alias table, uint64_t k, double share, uint32_t own, uint32_t other) noexcept nogil:
    table.columns[k].threshold = (k << table.shift) + <uint64_t>ldexp(share, table.shift)
    table.columns[k].choice[0] = own
    table.columns[k].choice[1] = other


cdef Alias *alias_tables(list owner, const double[::1] weight, const int64_t[::1] begin, const int64_t[::1] end,
                         double *totals) except NULL:
    """A table for each range begin[i]:end[i] of `weight`; an empty range gets no columns."""
    cdef Py_ssize_t i, size = 0, count = begin.shape[0]
    cdef Alias *tables = <Alias *>allocate(owner, count * sizeof(Alias))
    cdef double total
    for i in range(count):
        tables[i].shift = 64 - column_bits(end[i] - begin[i])
        size += <Py_ssize_t>(end[i] > begin[i]) << (64 - tables[i].shift)
    cdef Column *columns = <Column *>allocate(owner, size * sizeof(Column))
    for i in range(count):
        if end[i] > begin[i]:
            tables[i].columns = columns
            columns += <Py_ssize_t>1 << (64 - tables[i].shift)
            total = fill_alias(tables[i], &weight[0], begin[i], end[i])
            if totals:
                totals[i] = total
    return tables


cdef class Wiring:
    """Transitions sorted by source, where source and target n mean the outside.

    A source's `special` ones come last: a queue's triggers, and the outside's streams with laws of their own.
    """

    cdef Py_ssize_t queues
    cdef const int64_t[::1] first
    cdef int64_t[::1] first_special
    cdef const double[::1] rate
    cdef Move *moves
    cdef list memory

    cdef Alias any_move  # draws among all transitions
    cdef double total_rate
    cdef Alias *routes  # routes[i] draws among the ordinary ones from i
    cdef Alias *triggers
    cdef double *source_rate

    def __init__(self, first, const int32_t[::1] source, const int32_t[::1] target, const uint8_t[::1] kind,
                 const uint8_t[::1] special, rate):
        cdef Py_ssize_t k, n = len(first) - 2
        self.queues, self.first, self.first_special, self.rate, self.memory = n, first, first[1:].copy(), rate, []
        self.moves = <Move *>allocate(self.memory, source.shape[0] * sizeof(Move))
        for k in range(source.shape[0]):
            self.moves[k].source = source[k] if source[k] < n else n + kind[k]
            self.moves[k].port = 4 * (target[k] if target[k] < n else n + SINK) + kind[k]
            self.first_special[source[k]] -= special[k]

    # The tables are made when first needed, and published last, so threads can share a wiring.

    cdef void prepare_any_move(self):
        cdef double total = 0
        if not self.any_move.columns:
            table = alias_tables(self.memory, self.rate, self.first[:1], self.first[self.queues + 1:], &total)[0]
            self.total_rate, self.any_move = total, table

    cdef void prepare_routes(self):
        if self.routes:
            return
        cdef Py_ssize_t n = self.queues
        cdef double *source_rate = <double *>allocate(self.memory, (n + 1) * sizeof(double))
        cdef Alias *routes = alias_tables(self.memory, self.rate, self.first[:n + 1], self.first_special, source_rate)
        self.triggers = alias_tables(self.memory, self.rate, self.first_special[:n], self.first[1:], NULL)
        self.source_rate, self.routes = source_rate, routes
