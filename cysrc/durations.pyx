# Durations from any law: Python fills a buffer for each, a block at a time.

cimport cython
from libc.math cimport INFINITY

import numpy as np


cdef struct Buffer:
    const double *next
    const double *end


@cython.final
cdef class Durations:
    """Each of `samplers` takes a count and returns about so many durations, or none if there are no more.

    An exception from a sampler is kept in `error`, and its durations are then infinite.
    """

    cdef Buffer *buffers
    cdef list samplers, blocks, memory
    cdef object error
    cdef double ticks_per_unit, longest_fixed

    def __init__(self, list samplers, double ticks_per_unit, double longest_fixed):
        self.ticks_per_unit, self.longest_fixed = ticks_per_unit, longest_fixed
        self.samplers, self.blocks, self.memory = samplers, [()] * len(samplers), []
        self.buffers = <Buffer *>allocate(self.memory, len(samplers) * sizeof(Buffer))

    cdef inline double draw(self, Py_ssize_t law) noexcept nogil:
        cdef Buffer *buffer = self.buffers + law
        if buffer.next == buffer.end and not self.refill(law):
            return INFINITY
        buffer.next += 1
        return (buffer.next - 1)[0] + 0.0  # never -0.0, whose bits would sort wrongly

    cdef bint refill(self, Py_ssize_t law) noexcept with gil:
        cdef const double[::1] block
        try:
            # Blocks start small, for short runs and slow samplers, and stay small if there are many laws.
            count = min(2 * len(self.blocks[law]) + 32, max(2**22 // len(self.samplers), 32), 2**14)
            block = self.blocks[law] = np.ascontiguousarray(self.samplers[law](count), float)
        except BaseException as error:
            self.error = self.error or error
            return False
        if block.shape[0]:
            self.buffers[law] = Buffer(&block[0], &block[0] + block.shape[0])
        return block.shape[0] > 0
