# A network's transitions as the kernels read them, with alias tables to draw them in constant time.
#
# The nodes are the n places (gqsim/model/places.py), and then the outside:
# node n + kind sends that kind, and node n + SINK takes all.
# A link is the position of a transition in the list.

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from ..enums cimport CAUSE_COUNT, RESET, Kind
from ..structures.alias cimport Alias


cdef enum:
    SINK = RESET + 1
    OUTSIDE_NODES = SINK + 1
    KIND_BITS = 2


cdef struct Move:  # eight bytes, so that it travels in one register
    uint32_t source
    uint32_t target_and_kind


cdef inline Move make_move(uint32_t source, uint32_t target, Kind kind) noexcept nogil:
    return Move(source, target << KIND_BITS | kind)


cdef inline uint32_t target_of(Move move) noexcept nogil:
    return move.target_and_kind >> KIND_BITS


cdef inline Kind kind_of(Move move) noexcept nogil:
    return <Kind>(move.target_and_kind & ((1 << KIND_BITS) - 1))


@cython.final
cdef class Wiring:
    cdef Py_ssize_t queues
    # The links out of i are first[i]:first[i + 1], where n is the whole outside. From first_special[i] on they are
    # a queue's links of other causes than a service, or the outside's streams with laws of their own.
    cdef const int64_t[::1] first
    cdef int64_t[::1] first_special
    cdef const double[::1] rate
    cdef const uint8_t[::1] cause
    cdef Move *moves
    cdef list memory

    cdef Alias any_link  # draws among all
    cdef double total_rate
    cdef int prepare_any_link(self) except -1

    cdef Alias *routes  # routes[i] draws among the ordinary links out of i, whose rates sum to source_rate[i]
    cdef Alias *special[CAUSE_COUNT]  # special[cause][i] draws among those of another cause; NULL if no link has it
    cdef double *source_rate
    cdef int prepare_routes(self) except -1


cdef inline bint has_links(Wiring wiring, Py_ssize_t i, int cause) noexcept nogil:
    return wiring.special[cause] != NULL and wiring.special[cause][i].columns != NULL


cdef inline int64_t first_link(Wiring wiring, Py_ssize_t i, int cause) noexcept nogil:
    """Of those out of i whose cause is this one or a later one."""
    cdef int64_t link = wiring.first_special[i]
    while link < wiring.first[i + 1] and wiring.cause[link] < cause:
        link += 1
    return link
