# A `LineKernel`'s station at which everyone is in service. Its line is a heap, and a ticket's `work` is the reading of
# the station's clock at which it will be done. Each step returns that clock's reading now.

from ..structures.timers cimport never_if, set_timer
from .lines cimport LineKernel, Station, line_served
from .tickets cimport Ticket, push, remove


cdef inline double shared_clock(LineKernel kernel, Station *station) noexcept nogil:
    station.clock += (kernel.clock.ticks - station.since) * station.pace
    station.since = kernel.clock.ticks
    return station.clock


cdef inline void share_anew(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    cdef Station *station = kernel.stations + i
    cdef Ticket *head = line_served(kernel, i).tickets
    cdef double to_a_server = max(station.length, station.servers) * station.server_share
    cdef double delay = max((head.work - station.clock) * to_a_server, never_if(station.length == 0))
    station.pace = 1 / to_a_server
    station.place = head.place
    set_timer(kernel.timers, i, kernel.clock.ticks + delay)


cdef inline double start_sharing(LineKernel kernel, Py_ssize_t i, Ticket *ticket) noexcept nogil:
    cdef Station *station = kernel.stations + i
    cdef double reading = shared_clock(kernel, station)
    ticket.work += reading
    push(line_served(kernel, i), ticket.work)[0] = ticket[0]
    share_anew(kernel, i)
    return reading


cdef inline double stop_sharing(LineKernel kernel, Py_ssize_t i, size_t k, Ticket *ticket) noexcept nogil:
    """Take out the k-th ticket."""
    cdef Station *station = kernel.stations + i
    cdef double reading = shared_clock(kernel, station)
    ticket[0] = line_served(kernel, i).tickets[k]
    remove(line_served(kernel, i), k)
    share_anew(kernel, i)
    return reading
