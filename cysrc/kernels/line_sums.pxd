# Bringing a `LineKernel`'s sums up to the present, and moving its times to another origin.

from libc.math cimport INFINITY

from ..enums cimport ABANDONS, BLOCKED_TIME, BUSY_TIME, DOWN_TIME, FATE_PRESENT, LENGTH_TIME, STAFF_TIME, WAITING_TIME
from .clock cimport duration_of, time_of
from .family cimport QueueState
from .last_stops cimport book_departures
from .lines cimport LAST_STOP, NO_SEAT, SHARING, TEAM, Level, LineKernel, Stand, Station, Team
from .sharing cimport shared_clock
from .steps cimport queue_of
from .teams cimport book_abandonments
from .tickets cimport Line, Ticket, ticket_at


cdef inline void catch_up(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """Take out those who have left queue i with no event, so that its length is right."""
    if kernel.stations[i].kind == LAST_STOP:
        book_departures(kernel, i)
    elif kernel.stations[i].kind == TEAM:
        book_abandonments(kernel, i)


cdef inline double first_unbooked(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """Nobody leaves queue i with no event before this."""
    cdef Station *station = kernel.stations + i
    if station.kind == LAST_STOP and station.lines.count:
        return ticket_at(station.lines, 0).work
    return kernel.teams[i].first_deadline if station.kind == TEAM else INFINITY


cdef inline void settle_all(LineKernel kernel) noexcept nogil:
    """Bring the time integrals up to now, and have them count from there. The last stops must have caught up."""
    cdef Py_ssize_t k
    cdef double elapsed = kernel.clock.ticks - kernel.settled
    cdef QueueState *state
    cdef Stand *stand
    for k in range(kernel.first_cell):
        if kernel.stations[k].kind == TEAM:
            settle_level(&kernel.teams[k].staff, elapsed)
            settle_level(&kernel.teams[k].down, elapsed)
        elif kernel.extra_sums:  # its servers are always there
            kernel.teams[k].staff.integral += elapsed * kernel.stations[k].servers
    for k in range(kernel.first_stand, kernel.queues):
        state, stand = kernel.state + k, kernel.stands + k
        state.sums[<int>LENGTH_TIME] += state.length * elapsed
        state.since = kernel.clock.ticks
        settle_level(&stand.waiting, elapsed)
        settle_level(&stand.blocked, elapsed)
        settle_level(&stand.working, elapsed)
        state.sums[<int>BUSY_TIME] += stand.working.integral
        stand.working.integral = 0
    kernel.settled = kernel.clock.ticks
    add_service_under_way(kernel, 1)


cdef inline void settle_level(Level *level, double elapsed) noexcept nogil:
    level.integral += level.count * elapsed


cdef inline void add_service_under_way(LineKernel kernel, double sign) noexcept nogil:
    """A service counts when it ends. So what there has been of it is added to one slice, and taken off the next."""
    cdef Py_ssize_t place
    cdef Station *station
    cdef Line *line
    cdef double served
    for place in range(kernel.first_stand, kernel.queues):
        station = kernel.stations + kernel.stands[place].queue
        line = kernel.stands[place].line
        if station.kind == SHARING:
            served = kernel.state[place].length * shared_clock(kernel, station)
        elif station.kind != TEAM and line.count and ticket_at(line, 0).place == place:
            served = line.served + (kernel.clock.ticks - station.since if line == station.serving else 0)
        else:
            continue
        kernel.state[place].sums[<int>BUSY_TIME] += sign * served


cdef inline void collect_extra(LineKernel kernel, double *extra) noexcept nogil:
    cdef Py_ssize_t i, place, n = kernel.queues
    cdef Stand *stand
    cdef Team *team
    for place in range(kernel.first_stand, n):
        stand = kernel.stands + place
        add_extra(kernel, stand, extra + place)
        if place != stand.queue:
            add_extra(kernel, stand, extra + stand.queue)
        stand.abandons = stand.waiting.integral = stand.blocked.integral = 0
    for place in range(n - 1, -1, -1):  # a cell reads its queue's sums before those are cleared
        i = queue_of(kernel, place)
        team = kernel.teams + i
        extra[STAFF_TIME * n + place] += duration_of(&kernel.clock, team.staff.integral / kernel.stations[i].servers)
        extra[DOWN_TIME * n + place] += duration_of(&kernel.clock, team.down.integral)
        if place == i:
            team.staff.integral = team.down.integral = 0


cdef inline void add_extra(LineKernel kernel, Stand *stand, double *extra) noexcept nogil:
    cdef Py_ssize_t n = kernel.queues
    cdef double blocked = stand.blocked.integral * kernel.stations[stand.queue].server_share
    extra[ABANDONS * n] += stand.abandons
    extra[WAITING_TIME * n] += duration_of(&kernel.clock, stand.waiting.integral)
    extra[BLOCKED_TIME * n] += duration_of(&kernel.clock, blocked)


cdef inline void count_those_present(LineKernel kernel) noexcept nogil:
    """In the windows in which they came."""
    cdef Py_ssize_t k
    cdef size_t position
    for k in range(kernel.first_cell):
        catch_up(kernel, k)
    for k in range(kernel.line_count):
        for position in range(kernel.lines[k].count):
            count_present(kernel, ticket_at(kernel.lines + k, position))
    for k in range(kernel.seat_count):
        if kernel.seats[k].ticket.place != NO_SEAT:
            count_present(kernel, &kernel.seats[k].ticket)


cdef inline void count_present(LineKernel kernel, Ticket *ticket) noexcept nogil:
    kernel.windows.count(ticket.place, FATE_PRESENT, time_of(&kernel.clock, ticket.arrived))


cdef inline void shift_ticket(Ticket *ticket, double shift, double work_shift) noexcept nogil:
    ticket.arrived -= shift
    ticket.entered -= shift
    ticket.work -= work_shift


cdef inline void shift_station(Station *station, double shift) noexcept nogil:
    cdef Py_ssize_t k
    cdef size_t position
    cdef double work_shift = shift if station.kind in (TEAM, LAST_STOP) else station.clock
    for k in range(station.line_count):
        for position in range(station.lines[k].count):
            shift_ticket(ticket_at(station.lines + k, position), shift, work_shift)
    station.since -= shift
    station.clock -= work_shift
