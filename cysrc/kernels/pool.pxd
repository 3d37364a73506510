# All the customers of a network, in one array that grows. A customer is known by its position there.
# Further arrays of the same length, the layers, let a customer be in further rooms at the same time.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, realloc


cdef enum:
    PRESENT, WAITING  # the two rings of a room (rooms.pxd)
    NO_VACANCY = -1


cdef enum:
    BY_CLASS, HELD, LAYERS  # see classes.pxd and operations.pxd


cdef struct Neighbours:
    int32_t older, newer


cdef struct Customer:  # its times are in ticks
    int64_t number
    double entered  # the network; NaN if its stay does not count from end to end
    double arrived, started  # at this queue, and in service
    double work  # what is left of it while waiting, negative until drawn; in service, when it will be done
    double served  # service had so far; in service, less the room's clock
    double waited  # so far; while it waits, less the kernel's clock
    Neighbours rings[2]
    int32_t cell  # the place where it is: its queue, if there are no classes
    int32_t entered_as  # its class then, or -1
    int32_t place  # in its room's heap or bag; if it is vacant, the next vacant position
    int32_t in_service


cdef struct Pool:
    Customer *customers
    Customer *layers[LAYERS]  # NULL unless asked for
    bint has_layer[LAYERS]
    int32_t size, most
    int32_t vacant  # the first such position


cdef inline bint start_pool(Pool *pool, int32_t anchors, int32_t most) noexcept nogil:
    """The first positions are the anchors of empty rooms. Tells whether there was memory for it."""
    cdef int32_t c, k
    pool.size = anchors
    pool.most = anchors + most
    if not grow_pool(pool):
        return False
    for c in range(anchors):
        pool.customers[c].rings[PRESENT] = pool.customers[c].rings[WAITING] = Neighbours(c, c)
        pool.customers[c].in_service = False
        for k in range(LAYERS):
            if pool.has_layer[k]:
                pool.layers[k][c] = pool.customers[c]
    return True


cdef inline void free_pool(Pool *pool) noexcept nogil:
    cdef int k
    free(pool.customers)
    pool.customers = NULL
    for k in range(LAYERS):
        free(pool.layers[k])
        pool.layers[k] = NULL


cdef inline bint resize(Customer **array, int32_t size) noexcept nogil:
    cdef void *moved = realloc(array[0], size * sizeof(Customer))
    if moved:
        array[0] = <Customer *>moved
    return moved != NULL


cdef inline bint grow_pool(Pool *pool) noexcept nogil:
    """Add vacant positions, when there are none, and tell whether the limit and the memory allowed it."""
    cdef int32_t c, k, size = min(2 * pool.size + 64, pool.most)
    if size <= pool.size or not resize(&pool.customers, size):
        return False
    for k in range(LAYERS):
        if pool.has_layer[k] and not resize(pool.layers + k, size):
            return False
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
