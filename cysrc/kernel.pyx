# What the simulation kernels have in common.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t

import numpy as np

from sampling cimport bitgen_t


# A kernel's row of sums holds these four for every queue, one measure after another.
cdef enum:
    BUSY_TIME, LENGTH_TIME, SERVICES, KILLS


cdef enum:
    WORK_A_CALL = 200_000


cdef bitgen_t *generator_of(bit_generator) except NULL:
    return <bitgen_t *>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


cdef class Kernel:
    """A network's state, moved forward by `advance(until, row)`.

    One call does some milliseconds of work without the GIL and may stop short of `until`. By the call that
    sets `now` to `until`, the time integrals and counts since the previous `until` have been added to `row`.
    `lengths()` is the state.
    """

    cdef readonly double now
    cdef readonly int64_t events, arrivals, exits, kills, losses
    cdef Py_ssize_t queues
    cdef Wiring wiring
    cdef Observer observer
    cdef bitgen_t *rng
    cdef list memory
    cdef int64_t work  # what is left for this call

    def __init__(self, Wiring wiring not None, bit_generator, Observer observer):
        self.wiring, self.queues, self.observer = wiring, wiring.queues, observer
        self.rng = generator_of(bit_generator)
        self.memory = [bit_generator]

    def advance(self, double until, double[::1] row):
        self.raise_any_error()
        self.work = WORK_A_CALL
        with nogil:
            self.advance_to(until, &row[0])
        self.raise_any_error()

    def advance_through(self, const double[::1] times, int64_t[:, ::1] lengths):
        """Put the state at each of the sorted `times` in `lengths`, and tell how many of them this call reached."""
        cdef double[::1] unused = np.zeros(4 * self.queues)
        cdef Py_ssize_t reached = 0
        self.raise_any_error()
        self.work = WORK_A_CALL
        with nogil:
            while reached < times.shape[0] and self.work > 0 and self.advance_to(times[reached], &unused[0]):
                self.write_lengths(&lengths[reached, 0])
                self.work -= 1 + self.queues // 4
                reached += 1
        self.raise_any_error()
        return reached

    def lengths(self):
        cdef int64_t[::1] lengths = np.empty(self.queues, np.int64)
        self.write_lengths(&lengths[0])
        return lengths.base

    cdef bint advance_to(self, double until, double *row) noexcept nogil:
        """Spend `work` on the way to `until`, and tell whether that was reached."""

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        pass

    cdef raise_any_error(self):
        """Raise what went wrong while the GIL was released."""
