# How the uniformized kernels keep time, with no clock.
#
# A span T holds N ~ Poisson(total rate * T) steps. They cut it into N + 1 pieces, each of mean length
# T / (N + 1), and time integrals use that mean, which is exact and takes no logarithm.
#
# A change of length holds for all the pieces after it, and for none before. So a step adds a stamp, which has 1 in its
# high bits and one of those numbers of pieces in its low bits: one addition keeps both a count and a time integral.

from libc.stdint cimport int64_t, uint64_t


cdef enum:
    PIECE_BITS = 42  # of a stamp; enough for the sum of the pieces after each of 2**21 steps
    MEAN_STEPS = 2_000_000  # in one span, so that it has fewer than 2**21


cdef inline uint64_t stamp_of(int64_t pieces) noexcept nogil:
    return (<uint64_t>1 << PIECE_BITS) + pieces


cdef inline int64_t count_of(uint64_t stamps) noexcept nogil:
    return stamps >> PIECE_BITS


cdef inline int64_t pieces_of(uint64_t stamps) noexcept nogil:
    return stamps & ((<uint64_t>1 << PIECE_BITS) - 1)
