# The traffic equations, for a batch of external rates at once. No simulation kernel uses this file.
#
#     plus_i  = arrival_i  + sum_j load_j w+_ji
#     minus_i = negative_i + sum_j load_j w-_ji
#     load_i  = min(1, plus_i / (service_i + minus_i))

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from neuron cimport load_of


cdef extern from *:
    """
    #include "dispatch.h"
    FOR_EACH_CPU static void gq_add_scaled(double *, double, const double *, Py_ssize_t);
    """


cdef double TINY = 1e-290  # a load below this has too few digits for a relative error


cdef void add_scaled "gq_add_scaled"(double *total, double scale, const double *row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        total[k] += scale * row[k]


cdef class Traffic:
    """The links into queue i are first[i]:first[i + 1]. Arrays of rates and loads are (queues, batch)."""

    cdef const int64_t[::1] first
    cdef const int32_t[::1] source
    cdef const uint8_t[::1] kind
    cdef const double[::1] weight, service
    cdef int32_t[::1] order

    def __init__(self, first, source, kind, weight, service):
        self.first, self.source, self.kind, self.weight, self.service = first, source, kind, weight, service
        self.order = post_order(self.first, self.source)

    def sweep(self, const double[:, :, ::1] outside, double[:, ::1] load, double[:, :, ::1] inflow,
              double[::1] residual, bint update):
        """Evaluate each queue's equations in turn, upstream first, and return the largest residual.

        `outside` and `inflow` stack (plus, minus). `residual` gets each batch member's largest relative
        gap between the two sides. With `update`, each load is replaced at once (Gauss-Seidel), so one
        sweep solves a network without cycles.
        """
        cdef Py_ssize_t k, b, batch = load.shape[1]
        cdef double worst = 0
        with nogil:
            residual[:] = 0
            for k in range(self.order.shape[0]):
                if batch == 1:  # spelt out, so that the compiler drops the inner loops
                    self.balance(self.order[k], 1, outside, load, inflow, &residual[0], update)
                else:
                    self.balance(self.order[k], batch, outside, load, inflow, &residual[0], update)
            for b in range(batch):
                worst = max(worst, residual[b])
        return worst

    cdef inline void balance(self, Py_ssize_t i, Py_ssize_t batch, const double[:, :, ::1] outside,
                             double[:, ::1] load, double[:, :, ::1] inflow, double *residual,
                             bint update) noexcept nogil:
        cdef Py_ssize_t k, b
        cdef double *plus = &inflow[0, i, 0]
        cdef double *minus = &inflow[1, i, 0]
        cdef double *own = &load[i, 0]
        cdef double *port
        cdef double *sender
        cdef double weight, new, service = self.service[i]
        for b in range(batch):
            plus[b], minus[b] = outside[0, i, b], outside[1, i, b]
        for k in range(self.first[i], self.first[i + 1]):
            port, sender, weight = minus if self.kind[k] else plus, &load[self.source[k], 0], self.weight[k]
            if batch == 1:
                port[0] += weight * sender[0]
            else:
                add_scaled(port, weight, sender, batch)
        for b in range(batch):
            new = load_of(plus[b], service + minus[b])
            residual[b] = max(residual[b], fabs(new - own[b]) / max(new, own[b], TINY))
            own[b] = new if update else own[b]
