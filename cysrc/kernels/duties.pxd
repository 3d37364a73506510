# When the servers of a `LineKernel`'s team may work: shifts and breakdowns.
#
# Both set how many seats the team `may_hold`. A service goes on past the end of its shift, but a breakdown pauses it.

from libc.stdint cimport int32_t, int64_t

from ..inputs.durations cimport next_duration
from ..structures.timers cimport NEVER, set_timer
from .lines cimport NO_SEAT, NOWHERE, LineKernel, Seat, Team, slot_of_seat
from .teams cimport fill_seat, hold_free_seat
from .visits cimport change_level, draw_time


cdef inline void open_team(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """At the start of a run."""
    cdef Team *team = kernel.teams + i
    if team.operation.failure.rate:
        set_timer(kernel.timers, kernel.first_breakdown + i,
                  kernel.clock.ticks + draw_time(kernel, team.operation.failure))
    if team.operation.shift_law >= 0:
        start_shift(kernel, i, team.operation.first_shift)
    else:
        put_on_duty(kernel, team, kernel.stations[i].servers)


cdef inline void start_shift(LineKernel kernel, Py_ssize_t i, int64_t shift) noexcept nogil:
    cdef Team *team = kernel.teams + i
    team.shift = shift if shift < team.operation.end_shift else team.operation.first_shift
    set_timer(kernel.timers, i, kernel.clock.ticks + next_duration(kernel.durations, team.operation.shift_law))
    put_on_duty(kernel, team, kernel.operations.staffing[team.shift])


cdef inline void put_on_duty(LineKernel kernel, Team *team, int32_t servers) noexcept nogil:
    """Those of them who can start a service do so."""
    change_level(kernel, &team.staff, max(servers, team.held) - team.staff.count, kernel.clock.ticks)
    team.on_duty = servers
    team.may_hold = 0 if team.down.count else servers
    while team.held < team.may_hold:
        if not fill_seat(kernel, hold_free_seat(kernel, team)):
            return


cdef inline void fail_or_be_repaired(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    cdef Team *team = kernel.teams + i
    cdef bint fails = team.down.count == 0
    cdef double duration = draw_time(kernel, team.operation.repair if fails else team.operation.failure)
    cdef int32_t k
    set_timer(kernel.timers, kernel.first_breakdown + i, kernel.clock.ticks + duration)
    change_level(kernel, &team.down, 1 if fails else -1, kernel.clock.ticks)
    for k in range(team.first_seat, team.first_seat + kernel.stations[i].servers):
        if kernel.seats[k].ticket.place == NO_SEAT or kernel.seats[k].bound_for != NOWHERE:
            continue
        if fails:
            pause_service(kernel, k)
        else:
            resume_service(kernel, k)
    put_on_duty(kernel, team, team.on_duty)


cdef inline void pause_service(LineKernel kernel, int32_t k) noexcept nogil:
    cdef Seat *seat = kernel.seats + k
    seat.work_left = max(kernel.timers.due[slot_of_seat(kernel, k)] - kernel.clock.ticks, 0.0)
    set_timer(kernel.timers, slot_of_seat(kernel, k), NEVER)
    change_level(kernel, &kernel.stands[seat.ticket.place].working, -1, kernel.clock.ticks)


cdef inline void resume_service(LineKernel kernel, int32_t k) noexcept nogil:
    cdef Seat *seat = kernel.seats + k
    set_timer(kernel.timers, slot_of_seat(kernel, k), kernel.clock.ticks + seat.work_left)
    change_level(kernel, &kernel.stands[seat.ticket.place].working, 1, kernel.clock.ticks)
