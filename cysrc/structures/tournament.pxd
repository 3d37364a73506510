# The event calendar: one due time for each slot, and the earliest of them at the root of a binary tree.
# Changing a time costs log2(slots) steps with no branch to mispredict. The lowest slot wins a tie.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .bits cimport Double, bits_to_number, mask64
from .memory cimport allocate


cdef struct Entry:
    Double due
    int64_t slot


cdef struct Tournament:
    Entry *entries  # [1] is the root, [k] is the earlier of [2k] and [2k + 1], and slot s is at [leaves + s]
    size_t leaves  # a power of two


cdef inline Tournament empty_tournament(list owner, Py_ssize_t slots) except *:
    cdef size_t node, leaves = <size_t>1 << bits_to_number(slots)
    cdef Entry *entries = <Entry *>allocate(owner, 2 * leaves * sizeof(Entry))
    for node in range(2 * leaves):
        entries[node].due.value = INFINITY
        entries[node].slot = node % leaves
    return Tournament(entries, leaves)


cdef inline Entry *earliest_of(Tournament tree) noexcept nogil:
    return tree.entries + 1


cdef inline double due_at(Tournament tree, int64_t slot) noexcept nogil:
    return tree.entries[tree.leaves + slot].due.value


cdef inline size_t sibling_of(size_t node) noexcept nogil:
    return node ^ 1


cdef inline void schedule(Tournament tree, int64_t slot, double due) noexcept nogil:
    cdef size_t node = tree.leaves + slot
    cdef Double best
    cdef Entry *rival
    cdef int64_t head_start, beaten
    best.value = due
    tree.entries[node].due = best
    while node > 1:
        rival = tree.entries + sibling_of(node)
        head_start = node % 2  # the rival of an odd node has the lower slots, and so wins a tie
        beaten = mask64(rival.due.bits - head_start < best.bits)
        slot ^= (slot ^ rival.slot) & beaten  # the rival's slot if beaten
        best.bits = min(best.bits, rival.due.bits)
        node //= 2
        tree.entries[node].due = best
        tree.entries[node].slot = slot


cdef inline void subtract_from_all(Tournament tree, double shift) noexcept nogil:
    cdef size_t node
    for node in range(1, 2 * tree.leaves):
        tree.entries[node].due.value -= shift
