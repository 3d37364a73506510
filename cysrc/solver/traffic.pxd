# The traffic equations, for a batch of external rates at once. No simulation kernel uses this module.
#
#     plus_i  = arrival_i  + sum_j load_j w+_ji + sum_j hits_j trigger+_ji
#     minus_i = negative_i + sum_j load_j w-_ji + sum_j hits_j trigger-_ji
#     plus_i  = load_i service_i + minus_i removal_i(load_i), unless that would take load_i past servers_i
#     hits_i  = minus_i load_i / servers_i
#
# Here `load` is the mean number of busy servers, and `removal` the mean number of customers that a signal
# takes. In the basic model that is the load itself, so load_i = min(1, plus_i / (service_i + minus_i)).

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t


@cython.final
cdef class Traffic:
    # The links into queue i are first[i]:first[i + 1]. A trigger from queue j has the source n + j.
    cdef const int64_t[::1] first
    cdef const int32_t[::1] source
    cdef const uint8_t[::1] kind
    cdef const double[::1] weight, service
    cdef int32_t[::1] order  # of the queues, in a sweep

    cdef bint is_basic  # if so, the rest is not set
    cdef const double[::1] servers
    cdef const double[::1] moved  # the probability that a signal triggers rather than destroys
    # How many a signal destroys: the fields of a `BatchTable`.
    cdef const int32_t[::1] batch_law
    cdef const int64_t[::1] batch_first
    cdef const double[::1] batch_size, batch_probability, batch_tail

    cdef double removed(self, Py_ssize_t i, double load, double *slope) noexcept nogil
    cdef double response(self, Py_ssize_t i, double plus, double minus) noexcept nogil
    cdef inline void balance(self, Py_ssize_t i, Py_ssize_t batch, const double[:, :, ::1] outside,
                             double[:, ::1] load, double[:, :, ::1] inflow, double *residual,
                             bint update) noexcept nogil
