# The customers of a kernel, told as lists of integers, and put back from those.
#
# They are shared out among *lines*: those at a place who wait, who are in service or both, and those who are blocked
# on the way to a queue. gqsim/solver/chain/layout.py chooses the lines, and the form of each, so that two states
# differ only if their futures can. A line is told as runs (runs.pxd).
#
# The kernel's laws give their first phase in place of a duration, and its clock stands at 0. So a customer's `work`
# holds the phase of its service, and in the HELD layer that of its patience.

cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..kernels.customers cimport CustomerKernel
from ..kernels.operations cimport OperationsKernel
from ..kernels.pool cimport BY_CLASS, PRESENT, WAITING, Customer
from ..kernels.rooms cimport Room, newest
from .runs cimport Run


cpdef enum Members:
    MEMBERS_WAITING
    MEMBERS_SERVING
    MEMBERS_PRESENT  # both of those
    MEMBERS_BLOCKED  # on the way to the line's queue


cpdef enum Form:
    FORM_COUNT  # all are alike
    FORM_SORTED  # their order cannot matter
    FORM_ORDERED  # from the oldest to the newest
    FORM_HEAD  # the same, and all who wait behind the last who has had some service are alike


@cython.final
cdef class Lines:
    cdef CustomerKernel kernel
    cdef OperationsKernel operations  # the same kernel, if it is one; else None
    cdef Py_ssize_t count
    cdef const int32_t[::1] first  # the lines of queue i are first[i]:first[i + 1], and those of the blocked come last
    cdef const int32_t[::1] place
    cdef const int32_t[::1] cell  # that all its customers are told to be in, or -1 if each is told to be in its own
    cdef const uint8_t[::1] members, form

    # What `describe` last found: the runs, and one customer of each.
    cdef Run *runs
    cdef int32_t[::1] stand_ins
    cdef int32_t found
    cdef bint overflowed  # whether a state had too many runs to be told
    cdef Py_ssize_t customers_placed  # since the owner last zeroed it: a measure of work
    cdef Py_ssize_t most_words
    cdef list memory

    cdef void describe(self, Py_ssize_t line) noexcept nogil
    # Each gives the end of the words that it wrote, or read.
    cdef int32_t *save(self, int32_t *words) noexcept nogil
    cdef const int32_t *load(self, const int32_t *words) noexcept nogil
    # Each leaves the queue to be settled.
    cdef int32_t add(self, const Run *run, bint in_service) noexcept nogil
    cdef void remove(self, int32_t c) noexcept nogil
    # Have the kernel work out all that follows from who is at queue i.
    cdef void settle(self, Py_ssize_t i) noexcept nogil

    cdef void note(self, Py_ssize_t line, int32_t c, int32_t count) noexcept nogil
    cdef void load_line(self, Py_ssize_t line, const Run *runs, int32_t count) noexcept nogil
    cdef void load_by_phase(self, Py_ssize_t line, const Run *runs, int32_t count) noexcept nogil
    cdef void load_blocked(self, Py_ssize_t j, const Run *runs, int32_t count) noexcept nogil
    cdef void load_alike(self, Py_ssize_t line, int32_t size) noexcept nogil
    cdef void remove_other_classes(self, Py_ssize_t line) noexcept nogil
    cdef void keep_at_most(self, Py_ssize_t line, int32_t kept) noexcept nogil


# For `Script.pick_customer`, with a `Lines` as the owner.
cdef int32_t pick_customer(void *owner, Py_ssize_t place, bint waiting, bint serving) noexcept nogil


cdef inline int32_t newest_at(CustomerKernel kernel, Py_ssize_t place) noexcept nogil:
    """Of those who wait, if any do."""
    cdef Room *room = kernel.rooms + place
    return newest(layer_of(kernel, place), room, WAITING if room.waiting else PRESENT)


cdef inline Customer *layer_of(CustomerKernel kernel, Py_ssize_t place) noexcept nogil:
    """That holds the rings of its room."""
    return kernel.pool.customers if place < kernel.first_cell else kernel.pool.layers[BY_CLASS]
