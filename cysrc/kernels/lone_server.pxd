# A `LineKernel`'s station with one server, which works for the head of a line. A ticket's `work` is drawn as it joins.
# Each step that takes a ticket out returns the service that it has had.

from ..enums cimport VICTIM_NEWEST
from ..structures.sampling cimport next_uniform
from ..structures.timers cimport never_if, set_timer
from .lines cimport LineKernel, Station, has_priorities, line_served
from .tickets cimport Line, Ticket, append, bring_to_head, most_urgent, pop_newest, pop_oldest, ticket_at


cdef inline void start_serving(LineKernel kernel, Py_ssize_t i, Line *line, Ticket *head, double work) noexcept nogil:
    cdef Station *station = kernel.stations + i
    station.serving = line
    station.place = head.place
    station.since = kernel.clock.ticks
    set_timer(kernel.timers, i, kernel.clock.ticks + work)


cdef inline void serve_next(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    cdef Station *station = kernel.stations + i
    cdef Line *line = most_urgent(station.lines, station.line_count) if has_priorities(kernel) else kernel.lines + i
    cdef Ticket *head = ticket_at(line, 0)
    if station.at_random:
        bring_to_head(line, <Py_ssize_t>(next_uniform(&kernel.random) * station.length))
    start_serving(kernel, i, line, head, max(head.work - line.served, never_if(station.length == 0)))


cdef inline void join_line(LineKernel kernel, Py_ssize_t i, Line *line, Ticket *ticket) noexcept nogil:
    cdef Station *station = kernel.stations + i
    append(line)[0] = ticket[0]
    if station.length == 1:
        start_serving(kernel, i, line, ticket, ticket.work)
    elif station.preempts and line < station.serving:
        station.serving.served += kernel.clock.ticks - station.since
        start_serving(kernel, i, line, ticket, ticket.work)


cdef inline double end_service(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    cdef Line *line = line_served(kernel, i)
    cdef double served = line.served + (kernel.clock.ticks - kernel.stations[i].since)
    line.served = 0
    serve_next(kernel, i)
    return served


cdef inline double take_head(LineKernel kernel, Py_ssize_t i, Ticket *ticket) noexcept nogil:
    ticket[0] = pop_oldest(line_served(kernel, i))[0]
    return end_service(kernel, i)


cdef inline double take_victim(LineKernel kernel, Py_ssize_t i, Ticket *ticket) noexcept nogil:
    """The newest, or else the one in service."""
    cdef Station *station = kernel.stations + i
    if station.victim != VICTIM_NEWEST:
        return take_head(kernel, i, ticket)
    cdef Line *line = line_served(kernel, i) if station.line_count == 1 else line_of_newest(kernel, i)
    cdef double served = 0
    ticket[0] = pop_newest(line)[0]
    if line_served(kernel, i).count == 0:
        return end_service(kernel, i)
    if station.preempts and line.count == 0:
        served, line.served = line.served, 0
    return served


cdef inline Line *line_of_newest(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """Those present at the start came in the order of their classes."""
    cdef Py_ssize_t k, classes = kernel.options.classes
    cdef Line *line
    cdef Line *found = kernel.stations[i].serving
    for k in range(classes):
        line = kernel.stands[kernel.first_cell + i * classes + k].line
        if line.count and ticket_at(line, line.count - 1).arrived >= ticket_at(found, found.count - 1).arrived:
            found = line
    return found
