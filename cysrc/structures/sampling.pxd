# Random draws. The bits and the standard laws are NumPy's, and need no GIL.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint64_t


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void *state
        uint64_t (*next_uint64)(void *state) noexcept nogil

    void random_standard_exponential_fill(bitgen_t *rng, Py_ssize_t count, double *out)
    int64_t random_poisson(bitgen_t *rng, double mean)


cdef inline bitgen_t *generator_of(bit_generator) except NULL:
    """The state inside a NumPy `BitGenerator`, which the caller must keep alive."""
    return <bitgen_t *>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


cdef inline uint64_t random_bits(bitgen_t *rng) noexcept nogil:
    return rng.next_uint64(rng.state)


cdef enum:
    BUFFERED = 128


# Draws made ahead in blocks. After a mispredicted branch the next one is then a single load away.
cdef struct RandomBuffer:
    bitgen_t *rng
    size_t bits_left, exponentials_left
    uint64_t bits[BUFFERED]
    double exponentials[BUFFERED]


cdef inline void refill_bits(RandomBuffer *buffer) noexcept nogil:
    cdef int k
    for k in range(BUFFERED):
        buffer.bits[k] = random_bits(buffer.rng)
    buffer.bits_left = BUFFERED


cdef inline uint64_t next_bits(RandomBuffer *buffer) noexcept nogil:
    if buffer.bits_left == 0:
        refill_bits(buffer)
    buffer.bits_left -= 1
    return buffer.bits[buffer.bits_left]


cdef inline double next_uniform(RandomBuffer *buffer) noexcept nogil:
    """On [0, 1), from the 53 bits that a double can hold."""
    return <int64_t>(next_bits(buffer) >> (64 - 53)) * 2.0**-53


cdef inline double next_exponential(RandomBuffer *buffer) noexcept nogil:
    """With mean 1."""
    if buffer.exponentials_left == 0:
        random_standard_exponential_fill(buffer.rng, BUFFERED, buffer.exponentials)
        buffer.exponentials_left = BUFFERED
    buffer.exponentials_left -= 1
    return buffer.exponentials[buffer.exponentials_left]
