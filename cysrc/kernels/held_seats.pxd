# Blocking between a `LineKernel`'s teams. A blocked customer keeps its seat, and the seats that wait for room at one
# queue are linked in the order in which they were blocked. The kernel is never given a model that can deadlock.

from libc.stdint cimport int32_t

from ..enums cimport CUSTOMER, FATE_SERVED, SERVICES
from ..inputs.wiring cimport Move, kind_of, target_of
from ..structures.timers cimport NEVER, set_timer
from .lines cimport NO_SEAT, NOWHERE, LineKernel, Seat, Stand, Team, slot_of_seat
from .steps cimport take_route
from .teams cimport fill_seat, join_team
from .tickets cimport Ticket
from .visits cimport change_level, count_in, end_visit


cdef inline bint leave_or_hold(LineKernel kernel, int32_t k) noexcept nogil:
    """The service in seat k is done. Tells whether its customer has left the queue, and is not blocked."""
    cdef Py_ssize_t i = kernel.seats[k].queue, j = NOWHERE
    cdef Move move = kernel.state[kernel.seats[k].ticket.place].next_move
    if kind_of(move) == CUSTOMER and target_of(move) < kernel.queues:
        j = kernel.stands[target_of(move)].queue
    if j == i:  # it comes straight back, and keeps its place
        kernel.stations[i].length -= 1
        fill_seat(kernel, k)
        return True
    if j != NOWHERE and kernel.stations[j].length >= kernel.stations[j].capacity and kernel.teams[j].operation.blocks:
        hold_seat(kernel, k, kernel.teams + j)
        return False
    while k != NO_SEAT:
        k = leave_seat(kernel, k)
    return True


cdef inline void hold_seat(LineKernel kernel, int32_t k, Team *full) noexcept nogil:
    cdef Seat *seat = kernel.seats + k
    set_timer(kernel.timers, slot_of_seat(kernel, k), NEVER)
    seat.bound_for = target_of(take_route(kernel, seat.ticket.place))
    seat.next = NO_SEAT
    if full.first_blocked == NO_SEAT:
        full.first_blocked = k
    else:
        kernel.seats[full.last_blocked].next = k
    full.last_blocked = k
    kernel.state[seat.ticket.place].sums[<int>SERVICES] += 1
    change_level(kernel, &kernel.stands[seat.ticket.place].blocked, 1, kernel.clock.ticks)


cdef inline int32_t leave_seat(LineKernel kernel, int32_t k) noexcept nogil:
    """The first who is blocked takes the room that this makes, before the server chooses. Returns the seat it held."""
    cdef Py_ssize_t i = kernel.seats[k].queue
    cdef Team *team = kernel.teams + i
    cdef int32_t freed = team.first_blocked
    kernel.stations[i].length -= 1
    if freed != NO_SEAT:
        team.first_blocked = kernel.seats[freed].next
        move_in(kernel, kernel.seats + freed, i)
    fill_seat(kernel, k)
    return freed


cdef inline void move_in(LineKernel kernel, Seat *seat, Py_ssize_t i) noexcept nogil:
    cdef double now = kernel.clock.ticks
    cdef Ticket ticket = Ticket(now, seat.ticket.entered, 0, seat.bound_for, seat.ticket.entered_as)
    cdef Stand *stand = kernel.stands + seat.bound_for
    seat.bound_for = NOWHERE
    change_level(kernel, &kernel.stands[seat.ticket.place].blocked, -1, now)
    end_visit(kernel, seat.queue, &seat.ticket, FATE_SERVED, now, now - seat.ticket.work)
    if stand.line.count > stand.line.last and not kernel.make_room(i, stand.line):
        return
    kernel.stations[i].length += 1
    join_team(kernel, kernel.teams + i, stand, &ticket)
    count_in(kernel, ticket.place, 1, now, 0)
