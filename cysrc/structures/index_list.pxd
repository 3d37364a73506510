# A list of positions, of queues or of customers, that can grow without the GIL. Its owner frees `members`.

from libc.stdint cimport int32_t
from libc.stdlib cimport realloc


cdef struct IndexList:
    int32_t *members
    int32_t count, allocated


cdef inline bint reserve(IndexList *indices, int32_t count) noexcept nogil:
    """Make room for `count` members, and tell whether there was memory for it."""
    cdef void *members
    if count > indices.allocated:
        members = realloc(indices.members, 2 * <size_t>count * sizeof(int32_t))
        if members == NULL:
            return False
        indices.members = <int32_t *>members
        indices.allocated = 2 * count
    return True
