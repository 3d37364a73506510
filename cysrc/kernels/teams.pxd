# A `LineKernel`'s station with several servers, each of which has a seat and a timer. Signals take the newest.
#
# In a seat, a ticket's `work` is when its service began. In a line, it is when its patience ends. That is no event:
# one who has given up is found when a server or a signal comes to it, when its queue seems full, or when sums are
# collected, and is then booked at that time.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..enums cimport CAUSE_ABANDON, FATE_ABANDONED
from ..inputs.durations cimport next_duration
from ..inputs.wiring cimport first_link, has_links
from ..structures.timers cimport NEVER, set_timer
from .lines cimport NO_SEAT, LineKernel, Seat, Stand, Station, Team, slot_of_seat
from .steps cimport take_link
from .tickets cimport Line, Ticket, append, most_urgent, pop_newest, pop_oldest, ticket_at
from .visits cimport change_level, draw_time, draw_work, end_journey, end_visit


cdef inline int32_t hold_free_seat(LineKernel kernel, Team *team) noexcept nogil:
    cdef int32_t k = team.free_seat
    team.free_seat = kernel.seats[k].next
    team.held += 1
    return k


cdef inline void take_seat(LineKernel kernel, int32_t k, Ticket *ticket) noexcept nogil:
    cdef Stand *stand = kernel.stands + ticket.place
    set_timer(kernel.timers, slot_of_seat(kernel, k), kernel.clock.ticks + draw_work(kernel, stand))
    kernel.seats[k].ticket = ticket[0]
    kernel.seats[k].ticket.work = kernel.clock.ticks
    change_level(kernel, &stand.working, 1, kernel.clock.ticks)


cdef inline void join_team(LineKernel kernel, Team *team, Stand *stand, Ticket *ticket) noexcept nogil:
    if team.held < team.may_hold:
        if stand.patience.law >= 0:  # everyone takes one from a law, since a trace is read in order
            next_duration(kernel.durations, stand.patience.law)
        take_seat(kernel, hold_free_seat(kernel, team), ticket)
        return
    ticket.work = kernel.clock.ticks + draw_time(kernel, stand.patience)
    team.first_deadline = min(team.first_deadline, ticket.work)
    append(stand.line)[0] = ticket[0]
    change_level(kernel, &stand.waiting, 1, kernel.clock.ticks)


cdef inline bint fill_seat(LineKernel kernel, int32_t k) noexcept nogil:
    """With the first who still waits, if its server may go on. If not, the seat is freed, and this returns False."""
    cdef Seat *seat = kernel.seats + k
    cdef Station *station = kernel.stations + seat.queue
    cdef Team *team = kernel.teams + seat.queue
    cdef Line *line = most_urgent(station.lines, station.line_count)
    cdef Ticket *ticket
    while line.count and team.held <= team.may_hold:
        ticket = pop_oldest(line)
        if ticket.work >= kernel.clock.ticks:
            take_seat(kernel, k, ticket)
            change_level(kernel, &kernel.stands[ticket.place].waiting, -1, kernel.clock.ticks)
            return True
        book_abandonment(kernel, ticket)
        line = most_urgent(station.lines, station.line_count)
    set_timer(kernel.timers, slot_of_seat(kernel, k), NEVER)
    if team.held > team.on_duty:  # its server's shift is over
        change_level(kernel, &team.staff, -1, kernel.clock.ticks)
    team.held -= 1
    seat.ticket.place = NO_SEAT
    seat.next = team.free_seat
    team.free_seat = k
    return False


cdef inline void trim_line(LineKernel kernel, Line *line) noexcept nogil:
    """Take out the newest, for as long as those have given up."""
    while line.count and ticket_at(line, line.count - 1).work < kernel.clock.ticks:
        book_abandonment(kernel, pop_newest(line))


cdef inline double take_newest(LineKernel kernel, Py_ssize_t i, Ticket *ticket) noexcept nogil:
    """From a team with one line, which is trimmed. Returns the service that it has had."""
    cdef Station *station = kernel.stations + i
    cdef int32_t k, first = kernel.teams[i].first_seat, found = first
    cdef double latest = -INFINITY
    if station.lines.count:
        ticket[0] = pop_newest(station.lines)[0]
        change_level(kernel, &kernel.stands[ticket.place].waiting, -1, kernel.clock.ticks)
        return 0
    for k in range(first, first + station.servers):
        if kernel.seats[k].ticket.place != NO_SEAT and kernel.seats[k].ticket.work >= latest:  # the last to begin
            found, latest = k, kernel.seats[k].ticket.work
    ticket[0] = kernel.seats[found].ticket
    change_level(kernel, &kernel.stands[ticket.place].working, -1, kernel.clock.ticks)
    fill_seat(kernel, found)
    return kernel.clock.ticks - ticket.work


cdef inline void book_abandonment(LineKernel kernel, Ticket *ticket) noexcept nogil:
    cdef Stand *stand = kernel.stands + ticket.place
    kernel.events += 1
    kernel.abandons += 1
    kernel.stations[stand.queue].length -= 1
    stand.abandons += 1
    if kernel.counts_links and has_links(kernel.wiring, ticket.place, CAUSE_ABANDON):  # the one link out
        take_link(kernel, first_link(kernel.wiring, ticket.place, CAUSE_ABANDON))
    change_level(kernel, &stand.waiting, -1, ticket.work)
    end_visit(kernel, stand.queue, ticket, FATE_ABANDONED, ticket.work, 0)
    end_journey(kernel, ticket, FATE_ABANDONED, ticket.work)


cdef inline void book_abandonments(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """Of all at queue i who have given up by now."""
    cdef Station *station = kernel.stations + i
    cdef Team *team = kernel.teams + i
    cdef Py_ssize_t k
    if team.first_deadline > kernel.clock.ticks:
        return
    team.first_deadline = INFINITY
    for k in range(station.line_count):
        team.first_deadline = min(team.first_deadline, sweep(kernel, station.lines + k))


cdef inline double sweep(LineKernel kernel, Line *line) noexcept nogil:
    """Take out all who have given up, and return when the first of the others will."""
    cdef size_t k, kept = 0
    cdef double first_deadline = INFINITY
    for k in range(line.count):
        if ticket_at(line, k).work <= kernel.clock.ticks:
            book_abandonment(kernel, ticket_at(line, k))
        else:
            first_deadline = min(first_deadline, ticket_at(line, k).work)
            ticket_at(line, kept)[0] = ticket_at(line, k)[0]
            kept += 1
    kernel.budget -= line.count // 16  # which take about as long as one event
    line.count = kept
    return first_deadline
