# Keeps a kernel within the cut that gqsim/solver/chain/cut.py describes, by taking customers out after an event.
# The dynamics never see the cut, so it turns nobody away, blocks nobody, and spares every class that is not cut.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..kernels.event cimport EventKernel
from .lines cimport Lines


@cython.final
cdef class Bounds:
    cdef EventKernel kernel
    cdef Lines lines  # or None
    cdef const int64_t[::1] places  # that are cut, or held
    cdef const double[::1] base, span
    cdef const int32_t[::1] pinned, group
    cdef const uint8_t[::1] by_waiting
    cdef double[::1] used  # by group: its share of the simplex
    cdef int64_t[::1] highest  # by place: the level that the next event may bring it to

    # Work out `highest`, for the state that the kernel holds.
    cdef void measure(self) noexcept nogil
    # Add to `removed`, by place, how many customers that takes out, less those that it puts in.
    cdef void enforce(self, double *removed) noexcept nogil


cdef inline int64_t level_of(Bounds bounds, Py_ssize_t place) noexcept nogil:
    return bounds.lines.kernel.rooms[place].waiting if bounds.by_waiting[place] else bounds.kernel.state[place].length
