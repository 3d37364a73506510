# A run: customers of one cell who are in the same phases, so that any of them stands for them all.

from libc.stdint cimport int32_t


cdef enum:
    NO_PHASE = 0  # phases are numbered from 1, over all laws together
    RUN_WORDS = 4


cdef struct Run:
    int32_t cell
    int32_t service  # twice its phase, plus one if they are in service; for the blocked, the place that they wait for
    int32_t patience  # its phase, if that can still matter
    int32_t count


cdef inline int32_t phase_of(const Run *run) noexcept nogil:
    return run.service // 2


cdef inline bint is_in_service(const Run *run) noexcept nogil:
    return run.service % 2


cdef inline bint is_like(const Run *a, const Run *b) noexcept nogil:
    return a.cell == b.cell and a.service == b.service and a.patience == b.patience


cdef inline bint sorts_before(const Run *a, const Run *b) noexcept nogil:
    """Of two runs in one cell."""
    return a.service < b.service or (a.service == b.service and a.patience < b.patience)
