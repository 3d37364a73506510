from libc.math cimport ldexp
from libc.stdint cimport int64_t, uint32_t, uint64_t

from .bits cimport bits_to_number
from .memory cimport allocate


cdef Alias *alias_tables(list owner, const double[::1] weight, const int64_t[::1] begin, const int64_t[::1] end,
                         double *totals) except NULL:
    cdef Py_ssize_t i, size = 0, count = begin.shape[0]
    cdef Alias *tables = <Alias *>allocate(owner, count * sizeof(Alias))
    cdef double total
    for i in range(count):
        tables[i].shift = 64 - max(bits_to_number(end[i] - begin[i]), 1)  # C cannot shift by all 64
        if end[i] > begin[i]:
            size += width_of(tables[i])
    cdef Column *columns = <Column *>allocate(owner, size * sizeof(Column))
    for i in range(count):
        if end[i] > begin[i]:
            tables[i].columns = columns
            columns += width_of(tables[i])
            total = fill(tables[i], &weight[begin[i]], begin[i], end[i] - begin[i])
            if totals:
                totals[i] = total
    return tables


cdef inline Py_ssize_t width_of(Alias table) noexcept nogil:
    return <Py_ssize_t>1 << (64 - table.shift)


cdef double fill(Alias table, const double *weight, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Each choice below the average is topped up by one above it, the donor, which may then fall below the
    average and be topped up by the next. Two cursors do this with no list of either kind.
    """
    cdef Py_ssize_t k, width = width_of(table)
    cdef double share, total = 0
    for k in range(count):
        total += weight[k]
    cdef double scale = width / total  # from weights to columns

    cdef Py_ssize_t donor = 0
    while donor < count - 1 and weight[donor] * scale < 1:
        donor += 1
    for k in range(width):  # until it is topped up, a column gives its own choice alone
        set_column(table, k, 0, first + donor, first + min(k, count - 1))

    cdef double spare = weight[donor] * scale
    cdef Py_ssize_t next_donor = donor + 1
    for k in range(width):
        share = weight[k] * scale if k < count else 0
        if share >= 1 or k == donor:
            continue
        set_column(table, k, share, first + min(k, count - 1), first + donor)
        spare -= 1 - share
        while spare < 1:
            while next_donor < count and weight[next_donor] * scale < 1:
                next_donor += 1
            if next_donor >= count:  # short by rounding alone
                break
            set_column(table, donor, max(spare, 0.0), first + donor, first + next_donor)
            spare += weight[next_donor] * scale - 1
            donor = next_donor
            next_donor += 1
    return total


cdef inline void set_column(Alias table, uint64_t k, double share, uint32_t own, uint32_t other) noexcept nogil:
    """Give `share` of column k to `own`, and the rest to `other`."""
    table.columns[k].threshold = (k << table.shift) + <uint64_t>ldexp(share, table.shift)
    table.columns[k].choice[0] = own
    table.columns[k].choice[1] = other
