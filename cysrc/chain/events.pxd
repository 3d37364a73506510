# What can happen next in the state that a kernel holds, at what rate, and how to have the kernel carry it out.
#
# Some states take no time: a long chain of signals that has paused, or a duration that has yet to choose its first
# phase. Keeping them as states lets the many ways to one result join up. They are left at `instant_rate`, and count
# for nothing in a time average.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..kernels.event cimport EventKernel
from ..kernels.operations cimport OperationsKernel
from ..structures.log cimport Log
from .lines cimport Lines
from .snapshot cimport Snapshots


cdef enum:
    NOT_STARTED = -2  # as the kernel's `chain_target`: the first customers are yet to be put in place


# What runs until an event, or changes its phase in one.
cdef enum Timer:
    SERVICE  # at whose end the customer takes `link`
    PATIENCE
    BREAKDOWN  # a time up or down
    STREAM  # from outside, by `link`
    CHAIN  # of signals, which has paused
    START


cdef packed struct Event:
    int32_t timer
    int32_t owner  # a queue; or a stream with a law, or -1 for a Poisson one
    int32_t line, run  # of the customer, if the kernel follows them
    int32_t phase  # that the timer changes to, or NO_PHASE if it ends
    int64_t link
    double rate


@cython.final
cdef class Events:
    cdef EventKernel kernel
    cdef OperationsKernel operations  # the same kernel, if it is one; else None
    cdef Snapshots snapshots
    cdef Lines lines  # or None
    cdef const int64_t[::1] population
    cdef double instant_rate

    # From phase k, the moves phase_first[k]:phase_first[k + 1] lead to another phase, or to NO_PHASE for the end.
    cdef const int64_t[::1] phase_first
    cdef const int32_t[::1] phase_target, first_stream_phases
    cdef const double[::1] phase_rate
    cdef const uint8_t[::1] phase_is_instant

    cdef Log listed
    cdef bint takes_time  # whether the state does, whose events were last listed

    cdef void list_all(self) noexcept nogil
    cdef void carry_out(self, const Event *event) noexcept nogil

    cdef void list_line(self, Py_ssize_t i, Py_ssize_t line) noexcept nogil
    cdef void list_timer(self, Event event, Py_ssize_t place, int32_t phase, double speed,
                         double rate) noexcept nogil
    cdef void list_end(self, Event event, Py_ssize_t place, double speed, double rate) noexcept nogil
    cdef void start(self) noexcept with gil
