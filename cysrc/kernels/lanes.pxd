# Many variants of one basic network at once, uniformized on one shared sequence of steps.
#
# Each transition is proposed at the highest rate that it has in any variant, and each variant thins it to its
# own rate by one shared random number. So each is an exact simulation, and all move together. A bank holds one
# node of sixteen variants side by side, and the loops over them compile to vector instructions. They are all on
# integers, so every CPU gets the same result.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..inputs.wiring cimport Wiring
from ..structures.sampling cimport bitgen_t


cdef enum:
    LANES = 16


cdef struct Bank:
    int32_t length[LANES]
    # Since the last collection. As in uniformized.pxd a change counts for the pieces left after it, and
    # those two sums may wrap round, since only their ends need fit.
    uint32_t length_pieces[LANES]
    uint32_t busy_pieces[LANES]
    uint32_t served[LANES]
    uint32_t killed[LANES]


cdef struct Proposal:
    uint32_t source, target, link
    uint32_t row  # of thresholds
    int32_t draw  # 31 random bits; a lane accepts if they are at most its threshold
    int32_t is_signal, is_exit  # masks


@cython.final
cdef class LaneKernel:
    cdef readonly double now
    cdef int64_t[:, ::1] state  # (variants, queues)
    cdef int64_t[::1] events, arrivals, exits, kills  # by variant
    cdef Wiring wiring
    cdef const uint32_t[::1] rows
    cdef const int32_t[:, :, ::1] thresholds
    cdef double mean_steps
    cdef Py_ssize_t nodes, counted_links
    cdef Bank *banks  # (banks, nodes)
    cdef uint32_t *new_exits  # (banks, lanes)
    cdef uint32_t *link_counts  # (banks, counted links, lanes)
    cdef Proposal *proposals
    cdef bitgen_t *rng
    cdef list memory

    cdef inline Bank *bank_of(self, Py_ssize_t variant, Py_ssize_t node) noexcept nogil
    cdef void load(self) noexcept nogil
    cdef void propose(self, Py_ssize_t count) noexcept nogil
    cdef void collect(self, Py_ssize_t variant, int64_t pieces, double piece, double *row) noexcept nogil
