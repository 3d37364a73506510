# The customer kernel for a network with classes.
#
# A queue's room holds all its customers, as ever. Each cell has a room too, in a second layer of the pool, which
# holds those of its class in the same order. So an aimed signal finds its victim by the same steps as any other,
# and a discipline of priorities picks a cell from a tree, and then that cell's oldest.

from libc.stdint cimport int32_t

from ..structures.tournament cimport Tournament
from .customers cimport CustomerKernel


cdef struct Priorities:  # of one queue. A slot is a class
    Tournament waiting  # at the root, the most urgent class that has anyone waiting
    Tournament serving  # at the root, the least urgent that has anyone in service; kept only for preemption


cdef class ClassKernel(CustomerKernel):
    cdef const int32_t[::1] ranks  # by place: 0 for the most urgent class
    cdef Priorities *priorities  # by queue
    cdef int32_t chosen  # the victim that `pick_victim` has settled on, or NOBODY

    # Bring a cell's time integrals up to now.
    cdef void settle_cell(self, Py_ssize_t cell) noexcept nogil
    # Tell the trees of priorities whether a cell has anyone waiting, and anyone in service.
    cdef void rank_cell(self, Py_ssize_t cell) noexcept nogil
    cdef void preempt_by_priority(self, Py_ssize_t i) noexcept nogil


cdef inline Py_ssize_t cell_of(ClassKernel kernel, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    """Of class k at queue i."""
    return kernel.first_cell + i * kernel.options.classes + k
