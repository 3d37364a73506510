# Exponential and normal variates by the block, from formulas with no branch, so that a vector makes many at once.
# They use only the four operations of arithmetic, so a seed gives the same numbers on every CPU.

from .sampling cimport Sfc64


cdef enum:
    STREAMS = 32  # of random bits, side by side. A loop over fewer would be unrolled, and not made of vectors


# With mean 1. `count` is a multiple of STREAMS.
cdef void fill_exponentials(Sfc64 *rng, Py_ssize_t count, double *out) noexcept nogil
