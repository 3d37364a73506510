# The event kernel that follows each customer: for general service times, sojourns and records.
# It supplies the hooks of `FamilyKernel`, on a pool of customers (pool.pxd) and a room for each queue (rooms.pxd).

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..enums cimport Fate, Happening, Sum
from ..measurement.ledger cimport Ledger
from .event cimport EventKernel
from .pool cimport Customer, Pool
from .rooms cimport Room
from .steps cimport report


# Where a customer stands at its queue.
cdef enum Status:
    ABSENT, WAITS, SERVING, BLOCKED


cdef double SHARING_ERROR  # the rounding that sharing leaves in a time, as a share of the clock's reading


cdef class CustomerKernel(EventKernel):
    cdef Pool pool  # position i is the anchor of room i
    cdef Room *rooms  # by place
    cdef int64_t next_number
    cdef Ledger ledger
    cdef bint keeps_sojourns, keeps_records
    cdef bint is_open  # whether any customer can arrive from outside
    cdef bint out_of_room  # for more customers, by the limit or by the memory

    # Put the initial customers in place.
    cdef void begin(self, const int64_t[::1] initial) noexcept
    cdef void finish_customer(self, Py_ssize_t i, int32_t c) noexcept nogil
    # Take `shift` off every reading of the clock that the kernel holds.
    cdef void shift_times(self, double shift) noexcept nogil

    # Hooks for a subclass, called only if it `is_extended`.
    # A customer has come, gone, or begun or ceased to be served. Its queue's room and that room's clock are up to date.
    cdef void note_change(self, int32_t c, Status before, Status after) noexcept nogil
    # Whom a free server takes, under a discipline of priorities.
    cdef int32_t most_urgent(self, Py_ssize_t i) noexcept nogil
    cdef int64_t servers_present(self, Py_ssize_t i) noexcept nogil

    # The steps, which a subclass may call.
    @cython.final
    cdef bint run_out_of_room(self) noexcept nogil

    @cython.final
    cdef bint enlarge(self, Py_ssize_t place, int32_t count) noexcept nogil

    @cython.final
    cdef void serve_next(self, Py_ssize_t i) noexcept nogil

    @cython.final
    cdef void preempt(self, Py_ssize_t i, int32_t c) noexcept nogil

    @cython.final
    cdef int32_t choose_victim(self, Customer *layer, Py_ssize_t place, bint everyone) noexcept nogil

    @cython.final
    cdef void take_out(self, Py_ssize_t i, int32_t c, Status after) noexcept nogil

    @cython.final
    cdef void note_visit(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil

    @cython.final
    cdef void release(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil

    @cython.final
    cdef void record(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil


cdef inline void update_room_clock(CustomerKernel kernel, Py_ssize_t i) noexcept nogil:
    cdef Room *room = kernel.rooms + i
    if room.has_own_clock:
        room.clock += (kernel.clock.ticks - room.since) * room.pace
        room.since = kernel.clock.ticks
    else:
        room.clock = kernel.clock.ticks


cdef inline void count_at_cell(CustomerKernel kernel, int32_t c, Sum which, Happening happening,
                               Py_ssize_t source) noexcept nogil:
    """What has just happened to a customer, for its class."""
    cdef Py_ssize_t place = kernel.pool.customers[c].cell
    if place >= kernel.first_cell:
        kernel.state[place].sums[<int>which] += 1
        report(kernel, place, happening, source)
