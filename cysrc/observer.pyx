# The optional measurements, which every engine reports to: link counts, length histograms, the joint
# busy pattern, losses and missed signals, the sample path, and the ledger of customers.

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t

import numpy as np


cdef enum Happening:
    ARRIVED, SERVED, KILLED, MISSED, LOST, MOVED, REFILLED


cdef packed struct Step:
    double time
    int64_t length
    int32_t queue
    int32_t source
    int8_t kind


HAPPENINGS = ("arrival", "service", "kill", "miss", "loss", "move", "reset")
STEP = np.dtype([("time", "f8"), ("length", "i8"), ("queue", "i4"), ("source", "i4"), ("kind", "i1")])


@cython.final
cdef class Observer:
    """Adds to arrays that its caller owns; an empty one is a measurement not wanted.

    `length_times` is (queues, bins), and `failures` is (2, queues) for missed signals and lost customers.
    `watched` lists the queues of the pattern, whose first is the highest bit.
    """

    cdef double[::1] link_counts, pattern_times, since
    cdef double[:, ::1] length_times, failures
    cdef int64_t[::1] length, bit
    cdef int64_t pattern
    cdef double pattern_since
    cdef bint follows_lengths
    cdef readonly Log path
    cdef readonly Ledger ledger

    def __init__(self, initial, link_counts, length_times, pattern_times, failures, watched, Py_ssize_t most_steps,
                 Ledger ledger):
        cdef Py_ssize_t place, queue, n = len(initial)
        self.link_counts, self.length_times, self.pattern_times = link_counts, length_times, pattern_times
        self.failures, self.ledger = failures, ledger
        self.path = Log(STEP, most_steps) if most_steps else None
        self.follows_lengths = length_times.size or pattern_times.size or most_steps
        self.length, self.since, self.bit = np.array(initial), np.zeros(n), np.zeros(n, np.int64)
        for place, queue in enumerate(reversed(watched)):
            self.bit[queue] = 1 << place
            self.pattern |= self.bit[queue] if self.length[queue] else 0

    cpdef inline void count(self, Py_ssize_t link) noexcept nogil:
        if self.link_counts.shape[0]:
            self.link_counts[link] += 1

    cpdef inline void see(self, double time, Py_ssize_t queue, int64_t length, int kind,
                          Py_ssize_t source) noexcept nogil:
        """Something of `kind` from `source` (n or more for the outside) has left `queue` at `length`."""
        if (kind == MISSED or kind == LOST) and self.failures.shape[1]:
            self.failures[kind - MISSED, queue] += 1
        if self.follows_lengths:
            self.follow(time, queue, length, kind, source)

    cdef void follow(self, double time, Py_ssize_t queue, int64_t length, int kind, Py_ssize_t source) noexcept nogil:
        if self.length_times.shape[1]:
            self.settle_length(queue, time)
        if self.bit[queue] and (length > 0) != (self.length[queue] > 0):
            self.settle_pattern(time)
            self.pattern ^= self.bit[queue]
        self.length[queue] = length
        cdef Step *step = NULL if self.path is None else <Step *>self.path.append()
        if step:
            step[0] = Step(time, length, queue, source if source < self.bit.shape[0] else -1, kind)

    def settle(self, double time):
        """Bring the time sums up to `time`."""
        cdef Py_ssize_t queue
        if self.length_times.shape[1]:
            for queue in range(self.length.shape[0]):
                self.settle_length(queue, time)
        if self.pattern_times.shape[0]:
            self.settle_pattern(time)

    cdef inline void settle_length(self, Py_ssize_t queue, double time) noexcept nogil:
        self.length_times[queue, min(self.length[queue], self.length_times.shape[1] - 1)] += time - self.since[queue]
        self.since[queue] = time

    cdef inline void settle_pattern(self, double time) noexcept nogil:
        self.pattern_times[self.pattern] += time - self.pattern_since
        self.pattern_since = time
