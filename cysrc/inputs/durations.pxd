# Durations from any law, in ticks. Python fills a buffer for each law, a block at a time.

cimport cython
from libc.math cimport INFINITY


cdef struct Unread:
    const double *next
    const double *end


@cython.final
cdef class Durations:
    cdef Unread *unread  # by law
    cdef list samplers, blocks, memory
    cdef object error  # what a sampler raised, for the kernel to raise once it has the GIL
    cdef double ticks_per_unit, longest_fixed  # for the kernel's `Clock`

    cdef bint refill(self, Py_ssize_t law) noexcept with gil


cdef inline double next_duration(Durations durations, Py_ssize_t law) noexcept nogil:
    """Infinite if the law has run out, or has failed."""
    cdef Unread *unread = durations.unread + law
    if unread.next == unread.end and not durations.refill(law):
        return INFINITY
    cdef double duration = unread.next[0]
    unread.next += 1
    return duration + 0.0  # never -0.0, whose bits would sort wrongly
