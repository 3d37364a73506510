# The event kernel that follows each customer: for general service times, sojourns and records.
# It supplies the hooks of `FamilyKernel`, on a pool of customers (pool.pxd) and a room for each queue (rooms.pxd).

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..enums cimport Fate
from ..measurement.ledger cimport Ledger
from .event cimport EventKernel
from .pool cimport Pool
from .rooms cimport Room


@cython.final
cdef class CustomerKernel(EventKernel):
    cdef Pool pool  # position i is the anchor of room i
    cdef Room *rooms
    cdef int64_t next_number
    cdef Ledger ledger
    cdef bint keeps_sojourns, keeps_records
    cdef bint is_open  # whether any customer can arrive from outside
    cdef bint out_of_room  # for more customers, by the limit or by the memory

    cdef inline void update_room_clock(self, Py_ssize_t i) noexcept nogil
    cdef inline int32_t newcomer(self, bint from_outside) noexcept nogil
    cdef inline int32_t any_below(self, int32_t count) noexcept nogil
    cdef bint enlarge(self, Py_ssize_t i, int32_t count) noexcept nogil
    cdef void preempt(self, Py_ssize_t i) noexcept nogil
    cdef inline void serve(self, Py_ssize_t i, int32_t c) noexcept nogil
    cdef inline void serve_next(self, Py_ssize_t i) noexcept nogil
    cdef inline double due_under_sharing(self, Py_ssize_t i) noexcept nogil
    cdef inline void finish_customer(self, Py_ssize_t i, int32_t c) noexcept nogil
    cdef inline int32_t any_victim(self, Py_ssize_t i, int32_t waiting, int32_t serving) noexcept nogil
    cdef inline void release(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil
    cdef void record(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil
