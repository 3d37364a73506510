# A list of entries of one NumPy dtype that can grow without the GIL, up to a limit.

cimport cython


@cython.final
cdef class Log:
    cdef char *entries
    cdef Py_ssize_t count, allocated, most, entry_size
    cdef object dtype
    cdef readonly bint overflowed

    cdef bint grow(self) noexcept nogil


cdef inline void *new_entry(Log log) noexcept nogil:
    """Room for one more entry; NULL if the log is None, or full."""
    if log is None or (log.count == log.allocated and not log.grow()):
        return NULL
    log.count += 1
    return log.entries + (log.count - 1) * log.entry_size
