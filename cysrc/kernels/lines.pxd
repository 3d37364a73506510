# The lean kernel that follows customers, for the commonest networks: those whose signals take one customer of any
# class, and in which no tie between fixed durations depends on the order of the queues. Nobody then leaves from the
# middle of a line, so a customer is a ticket in an array (tickets.pxd), with no links. A station is one of four kinds:
#
#   a lone server, in order, by priority or at random   lone_server.pxd
#   one in order, whose customers all leave after it    last_stops.pxd
#   shared or endless servers                           sharing.pxd
#   a team of servers, whose customers may give up      teams.pxd
#
# Only a team has shifts and breakdowns (duties.pxd), and only teams block one another (held_seats.pxd).
# The loop of events is in line_events.pxd.
#
# An event's speed is set by the chain of reads from one timer to the next, and on some machines a read waits until
# every earlier write has its address. So each step first sets its timer, and leaves the sums (visits.pxd) for last.

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..inputs.durations cimport Durations
from ..inputs.operations cimport Operation, Operations, Timing
from ..measurement.ledger cimport Ledger
from ..structures.timers cimport Timers
from .family cimport FamilyKernel
from .tickets cimport Line, Ticket


cdef enum:
    LONE_SERVER, LAST_STOP, SHARING, TEAM


cdef enum:  # what a run `uses`
    TEAMS = 1
    OTHER_STATIONS = 2
    VISITS = 4  # their stays and waits, for sojourns or windows
    EVERYTHING = TEAMS | OTHER_STATIONS | VISITS


cdef enum:
    EXPONENTIALS_AHEAD = 512
    NO_SEAT = -1
    NOWHERE = -1


cdef struct Level:  # a number of customers or servers
    int64_t count
    double integral  # over time, less `count` times the time since the kernel last `settled`


cdef struct Station:  # a queue's servers
    Line *lines  # under priorities one for each class, from the most urgent; otherwise one
    Line *serving  # the one whose head is served
    int64_t length  # with those who have left but are yet to be booked
    int64_t capacity, servers
    double since  # when that service began or resumed; under sharing, when `clock` was right
    double clock, pace  # under sharing: the service that anyone present all along would have had, and its rate
    double server_share  # 1 / servers
    int32_t place  # of the next to finish
    int32_t line_count
    uint8_t kind, preempts, at_random, victim


cdef struct Team:  # what more a station of that kind has
    int32_t held, may_hold  # seats: now, and the most if another service is to start
    int32_t on_duty
    int32_t first_seat, free_seat
    int32_t first_blocked, last_blocked  # the seats elsewhere that wait for room here; the first may be NO_SEAT
    double first_deadline  # no patience ends before this
    int64_t shift
    Level staff, down  # the servers present; and 1 during a breakdown
    Operation operation


cdef struct Seat:  # one server of a team
    Ticket ticket  # whose place is NO_SEAT if the seat is free
    int32_t queue
    int32_t next  # among the team's free seats, or among those that are blocked by one queue
    int32_t bound_for  # the place that its customer is blocked by, or NOWHERE
    double work_left  # during a breakdown


cdef struct Stand:  # a place where customers can be: a cell, or a queue if there are no classes
    Line *line
    double mean_service
    int32_t law  # of its service times, or -1 for the exponential
    int32_t queue
    int32_t class_index  # or -1
    Timing patience
    Level waiting, working, blocked  # at a team
    double abandons


cdef class LineKernel(FamilyKernel):
    cdef Station *stations  # by queue
    cdef Team *teams  # by queue
    cdef Stand *stands  # by place, from `first_stand` on
    cdef Line *lines
    cdef Seat *seats
    cdef Py_ssize_t first_stand, line_count, seat_count

    cdef Operations operations  # or None
    cdef bint has_blocking
    cdef int uses

    # A slot for each queue's next completion, or a team's next shift; for each seat; for each queue's failure or
    # repair, if any can break; and for each stream that has a law of its own. That is their order at equal times.
    cdef Timers timers
    cdef Py_ssize_t first_breakdown, first_stream
    cdef double poisson_due, poisson_gap  # all other arrivals from outside are one Poisson stream
    cdef double exponentials[EXPONENTIALS_AHEAD]
    cdef size_t exponentials_left
    cdef Durations durations
    cdef const int32_t[::1] stream_laws

    cdef Ledger ledger  # None unless it keeps sojourns
    cdef double settled  # the clock's reading, from which the time integrals count
    cdef int64_t initial, most  # customers: at the start, and at once
    cdef int64_t positions  # about how many all the lines have
    cdef bint out_of_memory

    # The rarer steps. They are methods so that they stay out of the loop of events, and keep that small.
    # Where one who comes to a place whose queue seems full gets in: there, where it overflows to, or NOWHERE.
    cdef Py_ssize_t place_with_room(self, Py_ssize_t place, double entered, int32_t entered_as) noexcept nogil
    # In a full line at queue i. Tells whether there was memory for it.
    cdef bint make_room(self, Py_ssize_t i, Line *line) noexcept nogil
    cdef void hit_team(self, Py_ssize_t i) noexcept nogil
    cdef void change_duty(self, Py_ssize_t slot) noexcept nogil
    # Whether the customer who has been served in seat k leaves it, where some queues block.
    cdef bint gets_away(self, int32_t k) noexcept nogil


cdef inline Py_ssize_t slot_of_seat(LineKernel kernel, int32_t k) noexcept nogil:
    return kernel.first_cell + k


# Where no queue has priorities, line i is queue i's. Knowing that saves a read in the chain.

cdef inline bint has_priorities(LineKernel kernel) noexcept nogil:
    return kernel.line_count > kernel.first_cell


cdef inline Line *line_served(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    return kernel.stations[i].serving if has_priorities(kernel) else kernel.lines + i
