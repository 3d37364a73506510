# Random draws. The bits and the standard laws are NumPy's, and need no GIL.

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void *state
        uint64_t (*next_uint64)(void *state) noexcept nogil

    void random_standard_exponential_fill(bitgen_t *rng, Py_ssize_t count, double *out)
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


cdef inline uint32_t pick_by_half(Alias table, bitgen_t *rng, uint64_t top) noexcept nogil:
    """As `pick`, given the top 32 bits. The others matter only if those tie, and are drawn only then."""
    cdef Column *column = table.columns + (top >> (table.shift - 32))
    if top == column.threshold >> 32:
        return pick(table, top << 32 | random_bits(rng) >> 32)
    return column.choice[top > column.threshold >> 32]


cdef inline void pick_many(Alias table, bitgen_t *rng, uint32_t *choices, int64_t count) noexcept nogil:
    """Two from each draw, so `choices` needs room for an even number."""
    cdef uint64_t bits
    cdef int64_t k
    for k in range(0, count, 2):
        bits = random_bits(rng)
        choices[k] = pick_by_half(table, rng, bits >> 32)
        choices[k + 1] = pick_by_half(table, rng, bits & 0xFFFFFFFFU)


# Draws made ahead in blocks. After a mispredicted branch the next one is then a single load away.
cdef enum:
    STOCK = 128


cdef struct Stock:
    bitgen_t *rng
    size_t bits_left, exponentials_left
    uint64_t bits[STOCK]
    double exponentials[STOCK]


cdef inline void restock_bits(Stock *stock) noexcept nogil:
    cdef int k
    for k in range(STOCK):
        stock.bits[k] = random_bits(stock.rng)
    stock.bits_left = STOCK


cdef inline uint64_t next_bits(Stock *stock) noexcept nogil:
    if stock.bits_left == 0:
        restock_bits(stock)
    stock.bits_left -= 1
    return stock.bits[stock.bits_left]


cdef inline double next_uniform(Stock *stock) noexcept nogil:
    return <int64_t>(next_bits(stock) >> 11) * 2.0**-53


cdef inline double next_exponential(Stock *stock) noexcept nogil:
    if stock.exponentials_left == 0:
        random_standard_exponential_fill(stock.rng, STOCK, stock.exponentials)
        stock.exponentials_left = STOCK
    stock.exponentials_left -= 1
    return stock.exponentials[stock.exponentials_left]
