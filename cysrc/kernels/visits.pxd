# What every kind of station in a `LineKernel` does with a customer: draw its work, and add it to the sums.
#
# Sums are kept where the customers are, and a queue's are added up from its cells'. A time integral takes off the
# clock's reading when a customer comes, and adds it when the customer goes, so the order of those does not matter.

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t

from ..enums cimport BUSY_TIME, LENGTH_TIME, Fate
from ..inputs.durations cimport next_duration
from ..inputs.operations cimport Timing
from ..measurement.ledger cimport add_journey, add_visit
from ..structures.sampling cimport state_of
from ..structures.variates cimport fill_exponentials
from .clock cimport duration_of, time_of
from .family cimport QueueState
from .lines cimport EXPONENTIALS_AHEAD, SHARING, TEAM, VISITS, Level, LineKernel, Stand
from .tickets cimport Ticket


cdef extern from *:
    const double WAIT_ROUNDING "1.5e-14"  # a wait below this share of the times that it is a difference of is no wait


cdef inline double draw_exponential(LineKernel kernel) noexcept nogil:
    if kernel.exponentials_left == 0:
        fill_exponentials(state_of(kernel.rng), EXPONENTIALS_AHEAD, kernel.exponentials)
        kernel.exponentials_left = EXPONENTIALS_AHEAD
    kernel.exponentials_left -= 1
    return kernel.exponentials[kernel.exponentials_left]


cdef inline double draw_work(LineKernel kernel, Stand *stand) noexcept nogil:
    if stand.law < 0:
        return stand.mean_service * draw_exponential(kernel)
    return next_duration(kernel.durations, stand.law)


cdef inline double draw_time(LineKernel kernel, Timing timing) noexcept nogil:
    if timing.law >= 0:
        return next_duration(kernel.durations, timing.law)
    return draw_exponential(kernel) * (kernel.clock.ticks_per_unit / timing.rate) if timing.rate else INFINITY


cdef inline void change_level(LineKernel kernel, Level *level, int64_t by, double time) noexcept nogil:
    level.count += by
    level.integral -= by * (time - kernel.settled)


cdef inline void count_in(LineKernel kernel, Py_ssize_t place, int64_t customers, double time,
                          double served) noexcept nogil:
    """Or out, if they are negative. `served` is 0 at a team, which counts those who are `working` instead."""
    cdef QueueState *state = kernel.state + place
    state.length += customers
    state.sums[<int>LENGTH_TIME] -= customers * (time - kernel.settled)
    state.sums[<int>BUSY_TIME] += served


cdef inline void end_visit(LineKernel kernel, Py_ssize_t i, Ticket *ticket, Fate fate, double time,
                           double served) noexcept nogil:
    """`served` is how long it has held a server; under sharing, the reading of the station's clock."""
    observe_visit(kernel, i, ticket, fate, time, served)
    count_in(kernel, ticket.place, -1, time, 0 if kernel.stations[i].kind == TEAM else served)


cdef inline void observe_visit(LineKernel kernel, Py_ssize_t i, Ticket *ticket, Fate fate, double time,
                               double served) noexcept nogil:
    if not kernel.uses & VISITS:
        return
    cdef double stay = time - ticket.arrived, wait = stay - served
    wait *= (kernel.stations[i].kind != SHARING) & (wait > WAIT_ROUNDING * (time + stay))
    stay, wait = in_units(kernel, stay), in_units(kernel, wait)
    if kernel.ledger is not None:
        add_visit(kernel.ledger, i, ticket.place, fate, stay, wait)
    if kernel.windows is not None:
        kernel.windows.visit(i, ticket.place, fate, time_of(&kernel.clock, ticket.arrived), stay, wait)


cdef inline void end_journey(LineKernel kernel, Ticket *ticket, Fate fate, double time) noexcept nogil:
    if kernel.ledger is not None and not isnan(ticket.entered):
        add_journey(kernel.ledger, ticket.entered_as, fate, in_units(kernel, time - ticket.entered))


cdef inline double in_units(LineKernel kernel, double ticks) noexcept nogil:
    """`duration_of`, less its division in the usual case."""
    return ticks if kernel.clock.ticks_per_unit == 1 else duration_of(&kernel.clock, ticks)
