# A list of fixed-size entries that can grow without the GIL, up to a limit.

cimport cython
from libc.stdlib cimport free, realloc

import numpy as np


@cython.final
cdef class Log:
    cdef char *entries
    cdef Py_ssize_t count, room, most, size
    cdef object dtype
    cdef readonly bint overflowed

    def __init__(self, dtype, Py_ssize_t most):
        self.dtype, self.size, self.most = dtype, dtype.itemsize, most

    def __dealloc__(self):
        free(self.entries)

    cdef inline void *append(self) noexcept nogil:
        """Room for one more entry, or NULL."""
        if self.count == self.room and not self.grow():
            return NULL
        self.count += 1
        return self.entries + (self.count - 1) * self.size

    cdef bint grow(self) noexcept nogil:
        cdef Py_ssize_t room = min(2 * self.room + 1024, self.most)
        cdef void *entries = realloc(self.entries, room * self.size) if room > self.room else NULL
        if entries == NULL:
            self.overflowed = True
            return False
        self.entries, self.room = <char *>entries, room
        return True

    def to_array(self):
        return np.frombuffer(self.entries[:self.count * self.size] if self.count else b"", self.dtype)
