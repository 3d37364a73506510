from libc.stdint cimport uint8_t

import numpy as np


cdef enum:
    CACHE_LINE = 64


cdef void *allocate(list owner, size_t size) except NULL:
    cdef uint8_t[::1] block = np.zeros(size + CACHE_LINE, np.uint8)
    cdef size_t padding = -<size_t>&block[0] % CACHE_LINE
    owner.append(block.base)
    return &block[padding]
