# The Markov chain without null steps at idle queues, at a constant cost for each event.
#
# Busy queues are kept in groups whose rates differ by under a quarter. A step picks a group in proportion
# to its size times its highest rate, then a member uniformly, and is thinned to that member's own rate.
# So at least four in five steps are events, however stiff or lightly loaded the network is, and all are
# if the rates within each group are equal.

cimport cython
from libc.stdint cimport int32_t

from ..structures.index_list cimport IndexList
from .family cimport FamilyKernel


cdef struct Group:
    IndexList queues
    double bound, inverse_bound  # the highest rate that any member has had, and one over it
    bint is_active
    int32_t place  # among the active groups


cdef struct Membership:
    double rate  # of all the queue's busy servers
    Group *group  # NULL while it is idle
    int32_t place  # in the group


@cython.final
cdef class JumpKernel(FamilyKernel):
    cdef Membership *memberships  # by queue
    cdef Group *groups
    cdef Group **active  # those with members; the latest, which tend to be the fastest, are searched first
    cdef int32_t active_count
    cdef double step_rate, peak_rate  # the second is the highest of the first since that was last summed afresh
    cdef bint out_of_memory

    cdef void sum_afresh(self) noexcept nogil
    cdef inline Py_ssize_t queue_at(self, double point) noexcept nogil
    cdef inline void leave_group(self, Py_ssize_t i) noexcept nogil
    cdef inline void join_group(self, Py_ssize_t i, Group *group) noexcept nogil
