cimport cython
from libc.stdlib cimport free, realloc

import numpy as np


@cython.final
cdef class Log:
    def __init__(self, dtype, Py_ssize_t most):
        self.dtype = dtype
        self.entry_size = dtype.itemsize
        self.most = most

    def __dealloc__(self):
        free(self.entries)

    cdef bint grow(self) noexcept nogil:
        cdef Py_ssize_t wanted = min(2 * self.allocated + 1024, self.most)
        cdef void *entries = realloc(self.entries, wanted * self.entry_size) if wanted > self.allocated else NULL
        if entries == NULL:
            self.overflowed = True
            return False
        self.entries = <char *>entries
        self.allocated = wanted
        return True

    def to_array(self):
        return np.frombuffer(self.entries[:self.count * self.entry_size] if self.count else b"", self.dtype)
