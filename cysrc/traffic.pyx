# The traffic equations, for a batch of external rates at once. No simulation kernel uses this file.
#
#     plus_i  = arrival_i  + sum_j load_j w+_ji + sum_j hits_j trigger+_ji
#     minus_i = negative_i + sum_j load_j w-_ji + sum_j hits_j trigger-_ji
#     plus_i  = load_i service_i + minus_i removal_i(load_i), unless that would take load_i past servers_i
#     hits_i  = minus_i load_i / servers_i
#
# Here `load` is the mean number of busy servers, and `removal` the mean number of customers that a signal
# takes. In the basic model that is the load itself, so load_i = min(1, plus_i / (service_i + minus_i)).

from libc.math cimport INFINITY, expm1, fabs, log
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from neuron cimport load_of


cdef extern from *:
    """
    #include "dispatch.h"
    FOR_EACH_CPU static void add_scaled(double *total, double scale, const double *row, Py_ssize_t size) {
        for (Py_ssize_t k = 0; k < size; k++)
            total[k] += scale * row[k];
    }
    """
    void add_scaled(double *total, double scale, const double *row, Py_ssize_t size) noexcept nogil


cdef double TINY = 1e-290  # a load below this has too few digits for a relative error


cdef inline void settle(double *unknown, double new, double *residual, bint update) noexcept nogil:
    residual[0] = max(residual[0], fabs(new - unknown[0]) / max(new, unknown[0], TINY))
    unknown[0] = new if update else unknown[0]


cdef class Traffic:
    """The links into queue i are first[i]:first[i + 1]. Arrays of rates and loads are (queues, batch).

    Beyond the basic model, `rules` is (servers, moved, batch_first, batch_size, batch_chance). If there are
    triggers, `load` has n more rows for the hits, and a trigger from queue j is a link from n + j.
    """

    cdef const int64_t[::1] first, batch_first
    cdef const int32_t[::1] source
    cdef const uint8_t[::1] kind
    cdef const double[::1] weight, service, servers, moved, batch_size, batch_chance, batch_tail
    cdef const int32_t[::1] batch_law
    cdef int32_t[::1] order
    cdef bint basic

    def __init__(self, first, source, kind, weight, service, rules):
        self.first, self.source, self.kind, self.weight, self.service = first, source, kind, weight, service
        self.basic = rules is None
        if not self.basic:
            self.servers, self.moved, self.batch_law, self.batch_first = rules[:4]
            self.batch_size, self.batch_chance, self.batch_tail = rules[4:]
        self.order = np.arange(len(service), dtype=np.int32)

    def sort_upstream_first(self):
        """Then one sweep solves a network without cycles, but a large one reads its memory at random."""
        self.order = post_order(self.first, np.asarray(self.source) % np.int32(self.order.shape[0]))

    def removal(self, const double[:, ::1] load):
        """removal(load) and its slope, each (queues, batch)."""
        cdef double[:, :, ::1] found = np.empty((2, self.service.shape[0], load.shape[1]))
        cdef Py_ssize_t i, b
        for i in range(found.shape[1]):
            for b in range(found.shape[2]):
                found[0, i, b] = self.removed(i, load[i, b], &found[1, i, b])
        return found.base

    cdef double removed(self, Py_ssize_t i, double x, double *slope) noexcept nogil:
        """A batch of b takes x + x² + ... + x^b from a geometric length on average, and a trigger takes x."""
        if self.servers[i] > 1:
            slope[0] = 1 / self.servers[i]
            return x / self.servers[i]
        cdef double share, size, terms, power, total = self.moved[i]
        cdef double room = max(1 - x, 1e-100), log_x = log(x)
        cdef Py_ssize_t k
        slope[0] = self.moved[i]
        for k in range(self.batch_first[self.batch_law[i]], self.batch_first[self.batch_law[i] + 1]):
            share, size = (1 - self.moved[i]) * self.batch_chance[k], self.batch_size[k]
            if size == INFINITY or size * log_x < -50:
                share = (1 - self.moved[i]) * self.batch_tail[k]
                total += share / room
                slope[0] += share / room ** 2
                break
            power = expm1(size * log_x)  # x^b - 1
            terms = size if x == 1 or size == 1 else -power / room
            total += share * terms
            if size * room < 1e-6:
                slope[0] += share * size * (size + 1) / 2
            else:
                slope[0] += share * (terms - size * (power + 1)) / room
        return x * total

    cdef double response(self, Py_ssize_t i, double plus, double minus) noexcept nogil:
        """The load that balances `plus`. The removal is convex, so Newton's method within a bracket finds it."""
        cdef double service = self.service[i], servers = self.servers[i], low = 0, high, x, excess, slope, better
        if servers > 1:
            return min(servers, plus / max(service + minus / servers, TINY), 1e100)
        x = high = load_of(plus, service + minus)
        for _ in range(200):
            excess = x * service + minus * self.removed(i, x, &slope) - plus
            if excess > 0:
                high = x
            elif x == high or excess == 0:
                break
            else:
                low = x
            better = x - excess / (service + minus * slope)
            if x == 1 or not low <= better <= high:
                better = (low + high) / 2
            if fabs(better - x) <= 2e-16 * x:
                break
            x = better
        return x

    def sweep(self, const double[:, :, ::1] outside, double[:, ::1] load, double[:, :, ::1] inflow,
              double[::1] residual, bint update):
        """Evaluate each queue's equations in turn, and return the largest residual.

        `outside` and `inflow` stack (plus, minus). `residual` gets each batch member's largest relative
        gap between the two sides. With `update`, each load is replaced at once (Gauss-Seidel).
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
        cdef double customers, signals, sent, service = self.service[i]
        for b in range(batch):
            plus[b], minus[b] = outside[0, i, b], outside[1, i, b]
        if batch == 1:  # in registers
            customers = signals = 0
            for k in range(self.first[i], self.first[i + 1]):
                sent = self.weight[k] * (&load[0, 0])[self.source[k]]
                customers += sent * (1 - self.kind[k])
                signals += sent * self.kind[k]
            plus[0] += customers
            minus[0] += signals
        else:
            for k in range(self.first[i], self.first[i + 1]):
                add_scaled(minus if self.kind[k] else plus, self.weight[k], &load[self.source[k], 0], batch)
        if self.basic:
            for b in range(batch):
                settle(own + b, load_of(plus[b], service + minus[b]), residual + b, update)
            return
        for b in range(batch):
            settle(own + b, self.response(i, plus[b], minus[b]), residual + b, update)
            if load.shape[0] > inflow.shape[1]:
                settle(&load[inflow.shape[1] + i, b], minus[b] * own[b] / self.servers[i], residual + b, update)
