# What the simulation kernels have in common. A kernel holds a network's state, and Python moves it forward in
# calls of some milliseconds each, which run without the GIL. A subclass supplies the three methods.

from libc.stdint cimport int64_t

from ..inputs.wiring cimport Wiring
from ..measurement.observer cimport Observer
from ..structures.sampling cimport bitgen_t


cdef enum:
    BUDGET_A_CALL = 200_000  # in events, or other work that takes about as long


cdef class Kernel:
    cdef readonly double now
    cdef readonly int64_t events, arrivals, exits, kills, losses, abandons
    cdef int64_t budget  # what is left for this call
    cdef Py_ssize_t queues  # or places, if there are classes: the queues, and then their cells
    cdef Py_ssize_t extra_sums  # for each of them, after the usual ones in a row: none, or every `ExtraSum`
    cdef Wiring wiring
    cdef Observer observer  # or None
    cdef bitgen_t *rng
    cdef list memory

    # Spend the budget on the way to `until`, set `now`, and tell whether `until` was reached. If so, the time
    # integrals and counts since the previous `until` have been added to `row`, in the order of `Sum`.
    cdef bint advance_to(self, double until, double *row) noexcept nogil

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil

    # The share of its queue's servers that now work for a place. Only a `FamilyKernel` has it.
    cdef double working_share(self, Py_ssize_t place) noexcept nogil

    # Raise whatever went wrong while the GIL was released.
    cdef int raise_any_error(self) except -1
