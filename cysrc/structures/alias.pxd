# Alias tables, which draw among weighted choices in constant time.
#
# A draw's top bits choose a column, and all 64 are compared with its threshold to take one of its two choices.
# So a choice's probability is right to 2**-64, however rare it is.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from .bits cimport from_halves, high_half, low_half
from .sampling cimport Sfc64, bitgen_t, random_bits, state_of


cdef struct Column:
    uint64_t threshold
    uint32_t choice[2]  # below the threshold, and from it on


cdef struct Alias:
    Column *columns  # 2**(64 - shift) of them; NULL if there is nothing to choose from
    int shift


# Table i draws k from begin[i]:end[i] in proportion to weight[k]. `totals`, unless NULL, gets each range's sum.
cdef Alias *alias_tables(list owner, const double[::1] weight, const int64_t[::1] begin, const int64_t[::1] end,
                         double *totals) except NULL

# Make `table` draw first + k in proportion to weight[k], for k below `count`, and return the weights' sum.
cdef double fill(Alias table, const double *weight, Py_ssize_t first, Py_ssize_t count) noexcept nogil


cdef inline uint32_t pick(Alias table, uint64_t bits) noexcept nogil:
    cdef Column *column = table.columns + (bits >> table.shift)
    return column.choice[bits >= column.threshold]


cdef inline uint32_t pick_by_half(Alias table, Sfc64 *state, uint64_t high) noexcept nogil:
    """As `pick`, given the high 32 bits. The others matter only if those tie, and are drawn only then."""
    cdef Column *column = table.columns + (high >> (table.shift - 32))
    if high == high_half(column.threshold):
        return pick(table, from_halves(high, high_half(random_bits(state))))
    return column.choice[high > high_half(column.threshold)]


cdef inline void pick_many(Alias table, bitgen_t *rng, uint32_t *choices, int64_t count) noexcept nogil:
    """Two from each draw, so `choices` needs room for an even number."""
    cdef uint64_t bits
    cdef int64_t k
    cdef Sfc64 state = state_of(rng)[0]
    for k in range(0, count, 2):
        bits = random_bits(&state)
        choices[k] = pick_by_half(table, &state, high_half(bits))
        choices[k + 1] = pick_by_half(table, &state, low_half(bits))
    state_of(rng)[0] = state
