cimport cython
from libc.math cimport INFINITY, fmod, rint

import numpy as np


@cython.final
cdef class ScheduledArrivals:
    """From the `times`, `values` and `period` of a `Schedule`."""

    def __init__(self, const double[::1] times, const double[::1] values, period, double ticks_per_unit):
        cdef Py_ssize_t k, last = times.shape[0] - 1
        self.starts = times
        self.rates = values
        self.period = period or 0
        self.ticks_per_unit = ticks_per_unit
        self.amounts = np.zeros(last + 2)
        for k in range(last):
            self.amounts[k + 1] = self.amounts[k] + values[k] * (times[k + 1] - times[k])
        self.amounts[last + 1] = self.amounts[last]
        if values[last]:
            self.amounts[last + 1] += values[last] * ((self.period or INFINITY) - times[last])

    def gaps(self, double[::1] draws):
        """Turn exponential draws of mean 1 into the next gaps, in ticks. They are fewer if the arrivals end."""
        cdef Py_ssize_t k
        cdef double before
        for k in range(draws.shape[0]):
            before = self.time
            self.amount += draws[k]
            if self.amount >= self.amounts[self.stretch + 1]:
                before -= find_stretch(self)
                if before == -INFINITY:
                    return draws.base[:k]
            self.time = self.starts[self.stretch]
            self.time += (self.amount - self.amounts[self.stretch]) / self.rates[self.stretch]
            draws[k] = max(self.time - before, 0.0) * self.ticks_per_unit
        return draws.base


cdef inline double find_stretch(ScheduledArrivals arrivals) noexcept:
    """That in which the amount is reached. Returns the time of the periods that end on the way; infinite for never."""
    cdef Py_ssize_t middle, first = 0, end = arrivals.starts.shape[0]
    cdef double passed = 0, amount = arrivals.amount, in_a_period = arrivals.amounts[end]
    if amount >= in_a_period:
        if arrivals.period == 0 or in_a_period == 0:
            return INFINITY
        arrivals.amount = fmod(amount, in_a_period)
        passed = rint((amount - arrivals.amount) / in_a_period) * arrivals.period
    while end - first > 1:
        middle = (first + end) // 2
        if arrivals.amounts[middle] <= arrivals.amount:
            first = middle
        else:
            end = middle
    arrivals.stretch = first
    return passed
