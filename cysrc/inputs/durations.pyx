cimport cython

import numpy as np

from ..structures.memory cimport allocate


# Blocks start small, for short runs and slow samplers, and stay small if there are many laws.
cdef enum:
    SMALLEST_BLOCK = 32
    LARGEST_BLOCK = 1 << 14
    MOST_IN_ALL_BLOCKS = 1 << 22


@cython.final
cdef class Durations:
    """Each of `samplers` takes a count and returns about so many durations, or none if there are no more."""

    def __init__(self, list samplers, double ticks_per_unit, double longest_fixed):
        self.samplers = samplers
        self.ticks_per_unit = ticks_per_unit
        self.longest_fixed = longest_fixed
        self.blocks = [()] * len(samplers)
        self.memory = []
        self.unread = <Unread *>allocate(self.memory, len(samplers) * sizeof(Unread))

    cdef bint refill(self, Py_ssize_t law) noexcept with gil:
        cdef const double[::1] block
        try:
            fair_share = max(MOST_IN_ALL_BLOCKS // len(self.samplers), SMALLEST_BLOCK)
            count = min(2 * len(self.blocks[law]) + SMALLEST_BLOCK, fair_share, LARGEST_BLOCK)
            self.blocks[law] = np.ascontiguousarray(self.samplers[law](count), float)
            block = self.blocks[law]
        except BaseException as error:
            self.error = self.error or error
            return False
        if block.shape[0] == 0:
            return False
        self.unread[law] = Unread(&block[0], &block[0] + block.shape[0])
        return True
