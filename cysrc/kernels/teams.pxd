# A `LineKernel`'s station with several servers, each of which has a seat and a timer. No signal comes here.
#
# In a seat, a ticket's `work` is when its service began. In a line, it is when its patience ends. That is no event:
# one who has given up is found when a server comes to it, or when the lines are swept, and is then booked at that time.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..enums cimport CAUSE_ABANDON, FATE_ABANDONED
from ..inputs.durations cimport next_duration
from ..inputs.wiring cimport first_link, has_links
from ..structures.timers cimport NEVER, set_timer
from .lines cimport LineKernel, Seat, Stand, Station
from .steps cimport take_link
from .tickets cimport Line, Ticket, append, most_urgent, pop_oldest, ticket_at
from .visits cimport draw_exponential, draw_work, end_journey, end_visit


cdef enum:
    NO_SEAT = -1


cdef inline void count_waiting(LineKernel kernel, Py_ssize_t place, int64_t customers, double time) noexcept nogil:
    kernel.stands[place].waiting += customers
    kernel.stands[place].waiting_time -= customers * (time - kernel.settled)


cdef inline void take_seat(LineKernel kernel, int32_t k, Ticket *ticket) noexcept nogil:
    set_timer(kernel.timers, k, kernel.clock.ticks + draw_work(kernel, kernel.stands + ticket.place))
    kernel.seats[k].ticket = ticket[0]
    kernel.seats[k].ticket.work = kernel.clock.ticks


cdef inline void join_team(LineKernel kernel, Station *station, Stand *stand, Ticket *ticket) noexcept nogil:
    cdef int32_t k = station.free_seat
    if k != NO_SEAT:
        station.free_seat = kernel.seats[k].next_free
        take_seat(kernel, k, ticket)
        return
    if stand.patience.law >= 0:
        ticket.work = kernel.clock.ticks + next_duration(kernel.durations, stand.patience.law)
    elif stand.patience.rate:
        ticket.work = kernel.clock.ticks + draw_exponential(kernel) / stand.patience.rate
    else:
        ticket.work = INFINITY
    append(stand.line)[0] = ticket[0]
    count_waiting(kernel, ticket.place, 1, kernel.clock.ticks)


cdef inline void fill_seat(LineKernel kernel, int32_t k) noexcept nogil:
    """With the first who still waits, or leave it free."""
    cdef Seat *seat = kernel.seats + k
    cdef Station *station = kernel.stations + seat.queue
    cdef Line *line = most_urgent(station.lines, station.line_count)
    cdef Ticket *ticket
    while line.count:
        ticket = pop_oldest(line)
        if ticket.work >= kernel.clock.ticks:
            take_seat(kernel, k, ticket)
            count_waiting(kernel, ticket.place, -1, kernel.clock.ticks)
            return
        book_abandonment(kernel, ticket)
        line = most_urgent(station.lines, station.line_count)
    set_timer(kernel.timers, k, NEVER)
    seat.ticket.place = NO_SEAT
    seat.next_free = station.free_seat
    station.free_seat = k


cdef inline void book_abandonment(LineKernel kernel, Ticket *ticket) noexcept nogil:
    cdef Stand *stand = kernel.stands + ticket.place
    kernel.events += 1
    kernel.abandons += 1
    kernel.stations[stand.queue].length -= 1
    stand.abandons += 1
    if kernel.counts_links and has_links(kernel.wiring, ticket.place, CAUSE_ABANDON):  # the one link out
        take_link(kernel, first_link(kernel.wiring, ticket.place, CAUSE_ABANDON))
    count_waiting(kernel, ticket.place, -1, ticket.work)
    end_visit(kernel, stand.queue, ticket, FATE_ABANDONED, ticket.work, 0)
    end_journey(kernel, ticket, FATE_ABANDONED, ticket.work)


cdef inline void sweep(LineKernel kernel, Line *line) noexcept nogil:
    """Take out all who have given up by now."""
    cdef size_t k, kept = 0
    for k in range(line.count):
        if ticket_at(line, k).work <= kernel.clock.ticks:
            book_abandonment(kernel, ticket_at(line, k))
        else:
            ticket_at(line, kept)[0] = ticket_at(line, k)[0]
            kept += 1
    kernel.budget -= line.count // 16  # which take about as long as one event
    line.count = kept
