# A kernel's state as a list of integers, and back: all that the future depends on, and nothing else.
#
#   the length of each queue
#   the phase of each stream that has a law
#   the queue that a paused chain of signals is to reach next, or -1; and the queue that it comes from
#   for each queue with a service law: a number of runs, and then the code and the count of each run of customers
#
# A customer's code is WAITS if it has not been served yet, and otherwise tells its phase and whether it is in service.
# The runs go from the oldest customer to the newest, and leave out those at the end who have not been served yet.
# Where the order of arrival cannot matter, the others are sorted by their code, so that fewer states are told apart.
#
# In the kernel, a customer's `work` holds its phase. The clock stands at 0, so serving never changes it.

cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..kernels.customers cimport CustomerKernel
from ..kernels.event cimport EventKernel


cdef enum:
    WAITS = 0
    EXPONENTIAL = 0  # in place of a first phase. Phases are numbered from 1, over all laws together


cdef inline int32_t code_of(int32_t phase, bint in_service) noexcept nogil:
    return 2 * phase + in_service


cdef inline int32_t phase_in(int32_t code) noexcept nogil:
    return code // 2


cdef inline bint is_in_service(int32_t code) noexcept nogil:
    return code % 2


@cython.final
cdef class Snapshots:
    cdef EventKernel kernel
    cdef CustomerKernel customers  # the same kernel, if it follows customers; else None
    cdef Py_ssize_t queues, streams
    cdef const int32_t[::1] first_phase  # of each queue's service, and then of each stream
    cdef const uint8_t[::1] keeps_order
    cdef int32_t[::1] stream_phase  # the part of the state that the kernel does not hold
    cdef int32_t[::1] tally  # zero for each code, between uses
    cdef Py_ssize_t customers_placed  # since the owner last zeroed it: a measure of work

    cdef void load(self, const int32_t *words) noexcept nogil
    # Gives the number of words written. With n queues and c customers, there are at most 2 n + 2 c + streams + 2.
    cdef int32_t save(self, int32_t *words) noexcept nogil

    cdef void load_alike(self, Py_ssize_t i, int32_t length) noexcept nogil
    cdef void load_runs(self, Py_ssize_t i, int32_t length, const int32_t *runs) noexcept nogil
    cdef void keep_at_most(self, Py_ssize_t i, int32_t serving, int32_t waiting) noexcept nogil
    cdef void put_customers(self, Py_ssize_t i, int32_t code, int32_t count) noexcept nogil
    cdef int32_t *save_in_order(self, Py_ssize_t i, int32_t *runs) noexcept nogil
    cdef int32_t *save_sorted(self, Py_ssize_t i, int32_t *runs) noexcept nogil
    cdef inline int32_t code(self, Py_ssize_t i, int32_t c) noexcept nogil


cdef inline const int32_t *paused_chain(Snapshots snapshots, const int32_t *words) noexcept nogil:
    return words + snapshots.queues + snapshots.streams


cdef inline const int32_t *first_runs(Snapshots snapshots, const int32_t *words) noexcept nogil:
    return paused_chain(snapshots, words) + 2
