cimport cython
from libc.math cimport expm1, fabs, isinf, log

import numpy as np

from ..enums cimport CUSTOMER, SIGNAL
from ..structures.graph cimport post_order
from ..structures.vectors cimport add_scaled
from .neuron cimport TINY, load_of


cdef enum:
    MOST_NEWTON_STEPS = 200  # for one queue's load; halving the bracket so often would leave no error either
    NEGLIGIBLE_EXPONENT = -50  # e to this power is lost in rounding beside 1


# Of a relative gap. As a literal it would keep GCC from vectorising the loop over a batch.
cdef double SMALLEST_SCALE = TINY


cdef inline void settle(double *unknown, double new, double *residual, bint update) noexcept nogil:
    """Note the relative gap between an unknown and its `new` value, and with `update` close it."""
    residual[0] = max(residual[0], fabs(new - unknown[0]) / max(new, unknown[0], SMALLEST_SCALE))
    unknown[0] = new if update else unknown[0]


@cython.final
cdef class Traffic:
    """Arrays of rates and loads are (queues, batch). If there are triggers, `load` has n more rows for the hits.

    Beyond the basic model, `rules` is `servers`, `moved`, and then the fields of a `BatchTable`.
    """

    def __init__(self, first, source, kind, weight, service, rules):
        self.first = first
        self.source = source
        self.kind = kind
        self.weight = weight
        self.service = service
        self.order = np.arange(len(service), dtype=np.int32)
        self.is_basic = rules is None
        if not self.is_basic:
            self.servers, self.moved = rules[:2]
            self.batch_law, self.batch_first, self.batch_size, self.batch_probability, self.batch_tail = rules[2:]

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
        return tuple(found.base)

    cdef double removed(self, Py_ssize_t i, double load, double *slope) noexcept nogil:
        """At load x, a batch of b takes x + x² + ... + x^b on average from the geometric length, and a trigger x."""
        if self.servers[i] > 1:
            slope[0] = 1 / self.servers[i]
            return load / self.servers[i]
        cdef double idle = max(1 - load, 1e-100), log_load = log(load), destroys = 1 - self.moved[i]
        cdef double share, size, series, power_less_one
        cdef double per_hit = self.moved[i]  # the mean number taken from a queue that is not empty
        cdef Py_ssize_t k, law = self.batch_law[i]
        slope[0] = self.moved[i]
        for k in range(self.batch_first[law], self.batch_first[law + 1]):
            size = self.batch_size[k]
            if isinf(size) or size * log_load < NEGLIGIBLE_EXPONENT:  # this batch, and each larger one, takes all
                share = destroys * self.batch_tail[k]
                per_hit += share / idle
                slope[0] += share / idle ** 2
                break
            share = destroys * self.batch_probability[k]
            power_less_one = expm1(size * log_load)
            series = size if load == 1 or size == 1 else -power_less_one / idle  # 1 + x + ... + x^(b - 1)
            per_hit += share * series
            if size * idle < 1e-6:  # the exact slope would cancel to noise, so take its limit at x = 1
                slope[0] += share * size * (size + 1) / 2
            else:
                slope[0] += share * (series - size * (power_less_one + 1)) / idle
        return load * per_hit

    cdef double response(self, Py_ssize_t i, double plus, double minus) noexcept nogil:
        """The load that balances `plus`. The removal is convex, so Newton's method within a bracket finds it."""
        cdef double service = self.service[i], servers = self.servers[i], excess, slope, better
        if servers > 1:
            return min(servers, plus / max(service + minus / servers, TINY), 1e100)
        cdef double load = load_of(plus, service + minus), low = 0, high = load
        for _ in range(MOST_NEWTON_STEPS):
            excess = load * service + minus * self.removed(i, load, &slope) - plus
            if excess > 0:
                high = load
            elif load == high or excess == 0:
                break
            else:
                low = load
            better = load - excess / (service + minus * slope)
            if load == 1 or not low <= better <= high:
                better = (low + high) / 2
            if fabs(better - load) <= 2e-16 * load:  # one rounding
                break
            load = better
        return load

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
        """Sum what flows into queue i, and settle its unknowns."""
        cdef Py_ssize_t k, b
        cdef double *plus = &inflow[<int>CUSTOMER, i, 0]
        cdef double *minus = &inflow[<int>SIGNAL, i, 0]
        cdef double *own = &load[i, 0]
        cdef const double *loads = &load[0, 0]
        cdef double customers, signals, sent, is_signal, service = self.service[i]
        for b in range(batch):
            plus[b] = outside[<int>CUSTOMER, i, b]
            minus[b] = outside[<int>SIGNAL, i, b]
        if batch == 1:  # in registers, and with no branch on the kind
            customers = signals = 0
            for k in range(self.first[i], self.first[i + 1]):
                sent = self.weight[k] * loads[self.source[k]]
                is_signal = self.kind[k]
                customers += sent * (1 - is_signal)
                signals += sent * is_signal
            plus[0] += customers
            minus[0] += signals
        else:
            for k in range(self.first[i], self.first[i + 1]):
                add_scaled(minus if self.kind[k] else plus, self.weight[k], &load[self.source[k], 0], batch)
        if self.is_basic:
            for b in range(batch):
                settle(own + b, load_of(plus[b], service + minus[b]), residual + b, update)
            return
        for b in range(batch):
            settle(own + b, self.response(i, plus[b], minus[b]), residual + b, update)
            if load.shape[0] > inflow.shape[1]:
                settle(&load[inflow.shape[1] + i, b], minus[b] * own[b] / self.servers[i], residual + b, update)
