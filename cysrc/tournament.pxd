# The event calendar: one due time for each slot, and the earliest of them at the root of a binary tree.
# Changing a time costs log2(slots) steps with no branch to mispredict. The lowest slot wins a tie.

from libc.stdint cimport int64_t


cdef union Time:
    double value
    int64_t order  # times are never negative, so their bits sort as they do


cdef struct Match:
    Time due
    int64_t slot


cdef struct Tournament:
    Match *matches  # [1] is the root, and slot s is at [leaves + s]
    size_t leaves  # a power of two


cdef inline void schedule(Tournament tree, int64_t slot, double due) noexcept nogil:
    cdef size_t node = tree.leaves + slot
    cdef Time best
    cdef Match *rival
    cdef int64_t beaten
    best.value = due
    tree.matches[node].due = best
    while node > 1:
        rival = tree.matches + (node ^ 1)
        beaten = -<int64_t>(rival.due.order - <int64_t>(node & 1) < best.order)
        slot ^= (slot ^ rival.slot) & beaten
        best.order = min(best.order, rival.due.order)
        node >>= 1
        tree.matches[node].due = best
        tree.matches[node].slot = slot
