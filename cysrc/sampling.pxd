# Random draws. The bits and the standard laws are NumPy's, and need no GIL.

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void *state
        uint64_t (*next_uint64)(void *state) noexcept nogil

    double random_standard_exponential(bitgen_t *rng)
    int64_t random_poisson(bitgen_t *rng, double mean)


# One column of an alias table. A draw's top bits choose the column and all 64 are compared with its
# threshold, so a choice's probability is right to 2**-64 however rare it is.
cdef struct Column:
    uint64_t threshold
    uint32_t choice[2]


cdef struct Alias:
    Column *columns  # 2**(64 - shift) of them
    int shift


cdef inline uint32_t pick(Alias table, uint64_t bits) noexcept nogil:
    cdef Column *column = table.columns + (bits >> table.shift)
    return column.choice[bits >= column.threshold]


cdef inline uint64_t random_bits(bitgen_t *rng) noexcept nogil:
    return rng.next_uint64(rng.state)


cdef inline double random_uniform(bitgen_t *rng) noexcept nogil:
    return <int64_t>(random_bits(rng) >> 11) * 2.0**-53
