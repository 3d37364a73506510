# The state of a network of the whole G-network family, and its dynamics on queue lengths. The steps that every
# event takes are inline functions in steps.pxd. A subclass decides when things happen, by `run` and `reschedule`.

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..enums cimport SUM_COUNT, Fate
from ..inputs.rules cimport Rule, Rules
from ..inputs.wiring cimport Move
from ..measurement.windows cimport WindowBook
from ..structures.sampling cimport RandomBuffer
from .clock cimport Clock
from .kernel cimport Kernel
from .script cimport Script


# In place of a customer's position in the pool.
cdef enum:
    NOBODY = -1  # customers are not followed, or this one is yet to be made inside the network
    FROM_OUTSIDE = -2  # one yet to be made, who arrives from outside


cdef struct QueueState:
    int64_t length, busy
    double since  # the sums are settled up to this reading of the clock
    double sums[SUM_COUNT]
    double mean_service  # in ticks
    # Where its next served customer will go. Drawing that ahead takes the table's latency off the critical path.
    Move next_move
    uint32_t next_link
    bint has_choice
    int32_t queue  # of a cell


cdef class FamilyKernel(Kernel):
    cdef QueueState *state  # by place, and then for the outside, which only routes
    cdef Py_ssize_t first_cell  # the number of queues. The places from there on are cells
    cdef RandomBuffer random
    cdef Script *script  # NULL, unless the builder of a Markov chain decides in place of `random`
    cdef Rules options
    cdef Rule *rules  # by place
    cdef Clock clock
    cdef WindowBook windows  # the observer's, or None
    cdef bint reports_all, counts_links, has_arrival_batches
    cdef Py_ssize_t chain_target, chain_source  # a chain of signals that a call left unfinished, if the target >= 0

    cdef void signal(self, Py_ssize_t i, Py_ssize_t source) noexcept nogil
    cdef void reset(self, Py_ssize_t i, Py_ssize_t source) noexcept nogil
    cdef void arrive_together(self, Py_ssize_t place) noexcept nogil
    # A customer finds a place's queue full. It overflows to one that has room, or is lost.
    cdef void overflow(self, Py_ssize_t place, Py_ssize_t source, int32_t customer) noexcept nogil
    cdef void collect(self, double *row) noexcept nogil
    cdef void move_origin(self, double shift) noexcept nogil

    # Make events happen while the budget lasts, and tell whether all have, up to `end` ticks from time 0.
    cdef bint run(self, double end) noexcept nogil
    # A reading of the clock before which nothing will happen.
    cdef double next_event(self) noexcept nogil
    # Queue i's busy servers, or those whom they serve, have changed.
    cdef void reschedule(self, Py_ssize_t i) noexcept nogil

    # Hooks for a subclass that follows each customer. They are called only if it says so.
    cdef bint follows_customers
    cdef bint service_changed  # set by a hook that changed who is served, and cleared by `reschedule`
    # Let a customer in, and tell whether there was memory for it.
    cdef bint admit(self, Py_ssize_t place, int32_t customer) noexcept nogil
    # Returns the customer, who has been made if it was yet to be.
    cdef int32_t turn_away(self, Py_ssize_t place, int32_t customer) noexcept nogil
    # Take out one victim, and return it. If `everyone` exposed is to go, the order does not matter.
    cdef int32_t evict(self, Py_ssize_t place, Fate fate, bint everyone, Py_ssize_t source) noexcept nogil
    # A customer, who is at no queue by now, leaves the network.
    cdef void depart(self, int32_t customer, Fate fate) noexcept nogil

    # Hooks for a subclass in which a queue's length does not tell who is in service. Called only if it says so.
    cdef bint is_extended
    cdef int64_t count_exposed(self, Py_ssize_t place) noexcept nogil
    # Settle on whom the next `evict` at queue i takes, and return its cell.
    cdef Py_ssize_t pick_victim(self, Py_ssize_t i) noexcept nogil
