cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp

import numpy as np

from ..structures.log cimport Log, new_entry


@cython.final
cdef class StateTable:
    def __init__(self, Py_ssize_t most_states, Py_ssize_t most_words):
        self.words = Log(np.dtype(np.int32), most_words)
        self.ends = Log(np.dtype(np.int64), most_states)
        if not self.rehash():
            raise MemoryError

    def __dealloc__(self):
        free(self.slots)

    cdef int32_t number_of(self, const int32_t *words, int32_t count) noexcept nogil:
        cdef size_t slot = hash_of(words, count) & (self.slot_count - 1)
        cdef int32_t state, k
        cdef void *entry
        while self.slots[slot]:
            state = self.slots[slot] - 1
            if word_count(self, state) == count and memcmp(words_of(self, state), words, count * sizeof(int32_t)) == 0:
                return state
            slot = (slot + 1) & (self.slot_count - 1)

        for k in range(count):
            entry = new_entry(self.words)
            if entry == NULL:
                return NO_ROOM
            (<int32_t *>entry)[0] = words[k]
        entry = new_entry(self.ends)
        if entry == NULL:
            return NO_ROOM
        (<int64_t *>entry)[0] = self.words.count
        self.slots[slot] = self.ends.count
        if 2 * <size_t>self.ends.count > self.slot_count and not self.rehash():
            return NO_ROOM
        return self.ends.count - 1

    cdef bint rehash(self) noexcept nogil:
        """Into a table twice as large."""
        cdef size_t slot, slot_count = max(2 * self.slot_count, <size_t>1024)
        cdef int32_t *slots = <int32_t *>calloc(slot_count, sizeof(int32_t))
        cdef int32_t state
        if slots == NULL:
            return False
        for state in range(self.ends.count):
            slot = hash_of(words_of(self, state), word_count(self, state)) & (slot_count - 1)
            while slots[slot]:
                slot = (slot + 1) & (slot_count - 1)
            slots[slot] = state + 1
        free(self.slots)
        self.slots = slots
        self.slot_count = slot_count
        return True
