# The customers at one queue, held so that every discipline and victim rule finds its choice at once.
#
# Customers live in one pool and are known by position. A room links all that are present, and apart from
# that those who wait, in order of arrival. Both chains are rings through a stand-in customer, whose position is
# the queue's, so linking needs no branch. Those in service are in a heap by completion, and those who wait
# are also in a bag, if anyone is ever drawn at random.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport realloc


cdef enum Discipline:
    FIRST_COME, LAST_COME, PREEMPTIVE, SHARING, AT_RANDOM


cdef enum Victim:
    NEWEST, OLDEST, ANYONE, IN_SERVICE


cdef enum:
    PRESENT, WAITING  # the two chains
    END = -1


cdef struct Neighbours:
    int32_t older, newer


cdef struct Customer:
    int64_t number
    double entered, arrived, started  # at the network, at this queue, in service
    double work  # what is left of it while waiting, negative until drawn; in service, when it will be done
    double served  # service had so far; in service, less the room's clock
    Neighbours links[2]
    int32_t place  # in the heap or the bag
    int32_t in_service


cdef struct Crowd:
    int32_t *members
    int32_t count, room


cdef struct Room:
    Crowd heap, bag
    int32_t anchor, waiting
    int32_t fits  # so many can be present before the heap or the bag must grow
    int32_t law  # of service times, or -1 for the exponential
    # Work is measured on the room's own clock, which processor sharing slows to `pace`.
    double clock, pace, since


cdef inline int32_t oldest(Customer *pool, Room *room, int chain) noexcept nogil:
    return pool[room.anchor].links[chain].newer


cdef inline int32_t newest(Customer *pool, Room *room, int chain) noexcept nogil:
    return pool[room.anchor].links[chain].older


cdef inline void chain_in(Customer *pool, Room *room, int chain, int32_t c) noexcept nogil:
    cdef int32_t before = newest(pool, room, chain)
    pool[c].links[chain] = Neighbours(before, room.anchor)
    pool[before].links[chain].newer = pool[room.anchor].links[chain].older = c


cdef inline void chain_out(Customer *pool, int chain, int32_t c) noexcept nogil:
    cdef int32_t older = pool[c].links[chain].older, newer = pool[c].links[chain].newer
    pool[older].links[chain].newer, pool[newer].links[chain].older = newer, older


cdef inline bint make_room(Crowd *crowd, int32_t count) noexcept nogil:
    cdef void *members
    if count > crowd.room:
        members = realloc(crowd.members, 2 * <size_t>count * sizeof(int32_t))
        if members == NULL:
            return False
        crowd.members, crowd.room = <int32_t *>members, 2 * count
    return True


cdef inline void seat(Customer *pool, Crowd *crowd, int32_t place, int32_t c) noexcept nogil:
    crowd.members[place] = c
    pool[c].place = place


cdef inline bint is_due_before(Customer *a, Customer *b) noexcept nogil:
    return a.work < b.work or (a.work == b.work and a.number < b.number)


cdef inline void heap_seat(Customer *pool, Crowd *heap, int32_t place, int32_t c) noexcept nogil:
    """Put `c` where it belongs, starting from the vacant `place`."""
    cdef int32_t other
    while place and is_due_before(pool + c, pool + heap.members[(place - 1) >> 1]):
        other = (place - 1) >> 1
        seat(pool, heap, place, heap.members[other])
        place = other
    while 2 * place + 1 < heap.count:
        other = 2 * place + 1
        other += other + 1 < heap.count and is_due_before(pool + heap.members[other + 1], pool + heap.members[other])
        if is_due_before(pool + c, pool + heap.members[other]):
            break
        seat(pool, heap, place, heap.members[other])
        place = other
    seat(pool, heap, place, c)


cdef inline void start_serving(Customer *pool, Room *room, int32_t c) noexcept nogil:
    pool[c].in_service = True
    pool[c].work += room.clock
    pool[c].served -= room.clock
    room.heap.count += 1
    if room.heap.count == 1:
        seat(pool, &room.heap, 0, c)
    else:
        heap_seat(pool, &room.heap, room.heap.count - 1, c)


cdef inline void stop_serving(Customer *pool, Room *room, int32_t c) noexcept nogil:
    pool[c].in_service = False
    pool[c].work = fabs(pool[c].work - room.clock)  # below zero by rounding alone
    pool[c].served += room.clock
    room.heap.count -= 1
    if pool[c].place < room.heap.count:
        heap_seat(pool, &room.heap, pool[c].place, room.heap.members[room.heap.count])


cdef inline void start_waiting(Customer *pool, Room *room, int32_t c) noexcept nogil:
    chain_in(pool, room, WAITING, c)
    if room.bag.room:
        seat(pool, &room.bag, room.waiting, c)
    room.waiting += 1


cdef inline void stop_waiting(Customer *pool, Room *room, int32_t c) noexcept nogil:
    chain_out(pool, WAITING, c)
    room.waiting -= 1
    if room.bag.room:
        seat(pool, &room.bag, pool[c].place, room.bag.members[room.waiting])
