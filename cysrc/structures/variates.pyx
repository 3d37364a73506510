from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport M_LN2, M_PI, M_SQRT1_2, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np

from .bits cimport FRACTION_BITS
from .sampling cimport Sfc64, bitgen_t, random_bits


cdef enum:
    TERMS = 11  # of each series, which leaves less than a rounding
    SEEDS = 3 * STREAMS
    SINES = 0  # in place of a number of phases


cdef extern from "structures/dispatch.h" nogil:
    """
    #include <stdint.h>
    static ALWAYS_INLINE void gqsim_fill(const uint64_t *, Py_ssize_t, double *, int);
    FOR_EACH_CPU FLATTEN static void fill_block(const uint64_t *seeds, Py_ssize_t count, double *out, int phases) {
        gqsim_fill(seeds, count, out, phases);
    }
    """
    void fill_block(const uint64_t *, Py_ssize_t, double *, int)


# A union would keep the loops from being made of vectors.

cdef inline double with_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, sizeof(value))
    return value


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline double uniform(uint64_t bits) noexcept nogil:
    """Strictly between 0 and 1: the middle of one of 2**52 equal parts."""
    return with_bits(bits_of(1) | bits >> (64 - FRACTION_BITS)) - (1 - 2.0**-53)


cdef inline double minus_log(double x) noexcept nogil:
    """Of x < 1, which is doubled until it is within a factor of sqrt(2) of 1. There log x = 2 atanh((x-1) / (x+1))."""
    cdef uint64_t doublings = (bits_of(2 * M_SQRT1_2) - 1 - bits_of(x)) >> FRACTION_BITS
    x = with_bits(bits_of(x) + (doublings << FRACTION_BITS))
    cdef double ratio = (x - 1) / (x + 1), series = 0
    cdef int k
    for k in range(TERMS - 1, -1, -1):
        series = series * (ratio * ratio) + 2.0 / (2 * k + 1)
    return (with_bits(bits_of(2.0**52) | doublings) - 2.0**52) * M_LN2 - ratio * series  # AVX2 cannot convert integers


cdef inline double sine(double x) noexcept nogil:
    """Within a right angle of 0."""
    cdef double series = 1
    cdef int k
    for k in range(TERMS - 1, 0, -1):
        series = 1 - series * (x * x * (1.0 / (2 * k * (2 * k + 1))))
    return x * series


cdef inline void fill "gqsim_fill"(const uint64_t *seeds, Py_ssize_t count, double *out, int phases) noexcept nogil:
    """With sums of so many exponentials, or with `SINES`. Each stream is an SFC64 that starts from three `seeds`."""
    cdef double products[STREAMS]
    cdef uint64_t a[STREAMS]
    cdef uint64_t b[STREAMS]
    cdef uint64_t c[STREAMS]
    cdef Sfc64 state
    cdef Py_ssize_t row, k
    cdef uint64_t step = 0
    for k in range(STREAMS):
        a[k], b[k], c[k] = seeds[k], seeds[STREAMS + k], seeds[2 * STREAMS + k]
    for row in range(count // STREAMS):
        for k in range(STREAMS):
            products[k] = 1
        for _ in range(max(phases, 1)):  # a sum of logarithms is the logarithm of a product
            for k in range(STREAMS):
                state = Sfc64(a[k], b[k], c[k], step)
                products[k] *= uniform(random_bits(&state))
                a[k], b[k], c[k] = state.a, state.b, state.c
            step += 1
        memcpy(out + row * STREAMS, products, sizeof(products))
    if phases == SINES:
        for k in range(count):
            out[k] = sine(M_PI * (out[k] - 0.5))
    else:
        for k in range(count):
            out[k] = minus_log(out[k])


cdef void fill_exponentials(Sfc64 *rng, Py_ssize_t count, double *out) noexcept nogil:
    cdef uint64_t seeds[SEEDS]
    cdef Py_ssize_t k
    for k in range(SEEDS):
        seeds[k] = random_bits(rng)
    fill_block(seeds, count, out, 1)


cdef object block_of(rng, Py_ssize_t count, int phases):
    cdef bitgen_t *source = <bitgen_t *>PyCapsule_GetPointer(rng.bit_generator.capsule, "BitGenerator")
    cdef uint64_t seeds[SEEDS]
    cdef double[::1] block = np.empty((count // STREAMS + 1) * STREAMS)
    cdef Py_ssize_t k
    with rng.bit_generator.lock:
        for k in range(SEEDS):
            seeds[k] = source.next_uint64(source.state)
    with nogil:
        fill_block(seeds, block.shape[0], &block[0], phases)
    return block.base[:count]


def exponentials(rng, Py_ssize_t count, int phases=1):
    """From any NumPy `Generator`. Each is the sum of a few `phases` with mean 1."""
    return block_of(rng, count, phases)


def normals(rng, Py_ssize_t count):
    """By Box and Muller's method."""
    return np.sqrt(2 * block_of(rng, count, 1)) * block_of(rng, count, SINES)


def gammas(rng, Py_ssize_t count, double shape):
    """With scale 1 and a shape of 1 or more, by Marsaglia and Tsang's method, which refuses a few of its draws."""
    cdef double[::1] found = np.empty(count), normal, exponential
    cdef double d = shape - 1.0 / 3, c = 1 / sqrt(9 * d), z, v, squeeze
    cdef Py_ssize_t k, filled = 0
    while filled < count:
        normal, exponential = normals(rng, count - filled), block_of(rng, count - filled, 1)
        for k in range(normal.shape[0]):
            z = normal[k]
            v = (1 + c * z) * (1 + c * z) * (1 + c * z)
            squeeze = 0.0331 * (z * z) * (z * z)  # their bound on the chance of a refusal, which saves most logarithms
            if exponential[k] * (1 - squeeze) > squeeze or (
                    v > 0 and exponential[k] > d * (v - 1 - log(v)) - z * z / 2):
                found[filled] = d * v
                filled += 1
    return found.base
