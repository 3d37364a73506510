# All the customers of a network, in one array that grows. A customer is known by its position there.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport realloc


cdef enum:
    PRESENT, WAITING  # the two rings of a room (rooms.pxd)
    NO_VACANCY = -1


cdef struct Neighbours:
    int32_t older, newer


cdef struct Customer:  # its times are in ticks
    int64_t number
    double entered  # the network; NaN if its stay does not count from end to end
    double arrived, started  # at this queue, and in service
    double work  # what is left of it while waiting, negative until drawn; in service, when it will be done
    double served  # service had so far; in service, less the room's clock
    Neighbours rings[2]
    int32_t place  # in its room's heap or bag; if it is vacant, the next vacant position
    int32_t in_service


cdef struct Pool:
    Customer *customers  # for the owner to free
    int32_t size, most
    int32_t vacant  # the first such position


cdef inline bint grow_pool(Pool *pool) noexcept nogil:
    """Add vacant positions, when there are none, and tell whether the limit and the memory allowed it."""
    cdef int32_t c, size = min(2 * pool.size + 64, pool.most)
    cdef void *customers = realloc(pool.customers, size * sizeof(Customer)) if size > pool.size else NULL
    if customers == NULL:
        return False
    pool.customers = <Customer *>customers
    for c in range(pool.size, size):
        pool.customers[c].place = c + 1 if c + 1 < size else NO_VACANCY
    pool.vacant = pool.size
    pool.size = size
    return True


cdef inline int32_t take_vacant(Pool *pool) noexcept nogil:
    """A position, or NO_VACANCY. The customers may have moved in memory."""
    if pool.vacant == NO_VACANCY and not grow_pool(pool):
        return NO_VACANCY
    cdef int32_t c = pool.vacant
    pool.vacant = pool.customers[c].place
    return c


cdef inline void vacate(Pool *pool, int32_t c) noexcept nogil:
    pool.customers[c].place = pool.vacant
    pool.vacant = c
