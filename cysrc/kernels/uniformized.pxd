# The uniformized Markov chain of the basic model. Every transition is proposed at its full rate, and one whose
# source is empty does nothing. So the next step never depends on the state, and applying it needs no branch.
# stamps.pxd says how time is kept.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from .kernel cimport Kernel


# Sums of stamps, by the length that the step met.
cdef enum:
    MET_NONE, MET_ONE, MET_MORE, CASES


cdef struct Node:
    int64_t length
    uint64_t customers[CASES]
    uint64_t signals[CASES]
    uint64_t services[CASES]


cdef struct Step:  # a move, in bytes from the first node, which saves a fifth of the instructions
    uint32_t source, target
    uint32_t target_stamps  # its `customers` or its `signals`
    int32_t change  # to the target's length


cdef class UniformizedKernel(Kernel):
    cdef Node *nodes
    cdef Step *steps  # by link; made only if they are few enough to stay in cache
    cdef uint64_t fetched  # of no use, but to keep the compiler from dropping the reads that warm the cache

    cdef void run(self, int64_t count) noexcept nogil
    cdef void run_observed(self, int64_t count, double until) noexcept nogil
    cdef void collect(self, int64_t pieces, double piece, double *row) noexcept nogil
