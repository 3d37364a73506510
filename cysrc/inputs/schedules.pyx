cimport cython
from libc.math cimport INFINITY

import numpy as np


@cython.final
cdef class Schedules:
    """From distinct objects with the `times`, `values`, `period` and `peak` of a `Schedule`."""

    def __init__(self, schedules, of_stream):
        periods = [schedule.period or np.inf for schedule in schedules]
        self.count = len(schedules)
        self.of_stream = of_stream
        self.peak = np.array([schedule.peak for schedule in schedules])
        self.period = np.array(periods)
        self.first = np.cumsum([0] + [len(schedule.times) for schedule in schedules], dtype=np.int64)
        self.ends = np.concatenate([np.append(each.times[1:], end) for each, end in zip(schedules, periods)])
        self.rates = np.concatenate([schedule.values for schedule in schedules])
        self.stretch = np.array(self.first[:self.count])
        self.periods_done = np.zeros(self.count)

    cdef double catch_up(self, double now) noexcept nogil:
        cdef double change = INFINITY
        cdef Py_ssize_t k
        for k in range(self.count):
            while end_of_stretch(self, k) <= now:
                self.stretch[k] += 1
                if self.stretch[k] == self.first[k + 1]:
                    self.stretch[k] = self.first[k]
                    self.periods_done[k] += 1
            change = min(change, end_of_stretch(self, k))
        return change


cdef inline double end_of_stretch(Schedules schedules, Py_ssize_t k) noexcept nogil:
    cdef double start = schedules.periods_done[k] * schedules.period[k] if schedules.periods_done[k] else 0
    return start + schedules.ends[schedules.stretch[k]]
