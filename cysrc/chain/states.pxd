# The states of a Markov chain, each a short list of integers, numbered in the order in which they were first seen.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..structures.log cimport Log


cdef enum:
    NO_ROOM = -1


@cython.final
cdef class StateTable:
    cdef Log words  # of all states, one after another
    cdef Log ends  # where each state's words end
    cdef int32_t *slots  # a hash table of state numbers, plus one; 0 is an empty slot
    cdef size_t slot_count  # a power of two

    # The number of the state with these words, which is added if it is new; NO_ROOM past the limit or the memory.
    cdef int32_t number_of(self, const int32_t *words, int32_t count) noexcept nogil
    cdef bint rehash(self) noexcept nogil


cdef inline int64_t first_word(StateTable table, int64_t state) noexcept nogil:
    return (<int64_t *>table.ends.entries)[state - 1] if state else 0


cdef inline const int32_t *words_of(StateTable table, int64_t state) noexcept nogil:
    """Valid until the next state is added."""
    return <int32_t *>table.words.entries + first_word(table, state)


cdef inline int32_t word_count(StateTable table, int64_t state) noexcept nogil:
    return first_word(table, state + 1) - first_word(table, state)


cdef inline uint64_t hash_of(const int32_t *words, int32_t count) noexcept nogil:
    cdef uint64_t mixed = 0
    cdef int32_t k
    for k in range(count):
        mixed = (mixed + <uint64_t>words[k] + 1) * 0x9E3779B97F4A7C15ULL  # 2**64 over the golden ratio
        mixed ^= mixed >> 32
    return mixed
