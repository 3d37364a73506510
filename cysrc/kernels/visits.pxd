# What every kind of station in a `LineKernel` does with a customer: draw its work, and add it to the sums.
#
# Sums are kept where the customers are, and a queue's are added up from its cells'. A time integral takes off the
# clock's reading when a customer comes, and adds it when the customer goes, so the order of those does not matter.

from libc.math cimport isnan
from libc.stdint cimport int64_t

from ..enums cimport BUSY_TIME, LENGTH_TIME, Fate
from ..inputs.durations cimport next_duration
from ..measurement.ledger cimport add_journey, add_visit
from ..structures.sampling cimport state_of
from ..structures.variates cimport fill_exponentials
from .family cimport QueueState
from .lines cimport EXPONENTIALS_AHEAD, SHARING, LineKernel, Stand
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


cdef inline void count_in(LineKernel kernel, Py_ssize_t place, int64_t customers, double time,
                          double served) noexcept nogil:
    """Or out, if they are negative."""
    cdef QueueState *state = kernel.state + place
    state.length += customers
    state.sums[<int>LENGTH_TIME] -= customers * (time - kernel.settled)
    state.sums[<int>BUSY_TIME] += served


cdef inline void end_visit(LineKernel kernel, Py_ssize_t i, Ticket *ticket, Fate fate, double time,
                           double served) noexcept nogil:
    """`served` is the service that it has had; under sharing, the reading of the station's clock."""
    cdef double stay = time - ticket.arrived, wait = stay - served
    if kernel.ledger is not None:
        wait *= (kernel.stations[i].kind != SHARING) & (wait > WAIT_ROUNDING * (time + stay))
        add_visit(kernel.ledger, i, ticket.place, fate, stay, wait)
    count_in(kernel, ticket.place, -1, time, served)


cdef inline void end_journey(LineKernel kernel, Ticket *ticket, Fate fate, double time) noexcept nogil:
    if kernel.ledger is not None and not isnan(ticket.entered):
        add_journey(kernel.ledger, ticket.entered_as, fate, time - ticket.entered)
