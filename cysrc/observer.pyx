# The optional measurements, which every engine reports to: link counts, length histograms, the joint
# busy pattern and the sample path.

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.stdlib cimport free, realloc

import numpy as np


cdef enum Happening:
    ARRIVED, SERVED, KILLED, MISSED


cdef packed struct Step:
    double time
    int64_t length
    int32_t queue
    int32_t source
    int8_t kind


HAPPENINGS = ("arrival", "service", "kill", "miss")
STEP = np.dtype([("time", "f8"), ("length", "i8"), ("queue", "i4"), ("source", "i4"), ("kind", "i1")])


@cython.final
cdef class Observer:
    """Sums up, from one `collect` to the next, `links` counts, `bins` times a queue, and a time a pattern.

    `watched` lists the queues of the pattern, whose first is the highest bit. The path holds up to
    `most_steps` steps.
    """

    cdef double[::1] sums, link_counts, length_times, pattern_times
    cdef Py_ssize_t bins
    cdef int64_t[::1] length, bit
    cdef double[::1] since
    cdef int64_t pattern
    cdef double pattern_since
    cdef Step *path
    cdef Py_ssize_t steps, room, most_steps
    cdef readonly bint overflowed

    def __init__(self, initial, Py_ssize_t links, Py_ssize_t bins, watched, Py_ssize_t most_steps):
        cdef Py_ssize_t place, queue, n = len(initial)
        sums = np.zeros(links + n * bins + (1 << len(watched) if len(watched) else 0))
        self.sums = sums
        self.link_counts, self.length_times, self.pattern_times = np.split(sums, [links, links + n * bins])
        self.bins, self.most_steps = bins, most_steps
        self.length, self.since, self.bit = np.array(initial), np.zeros(n), np.zeros(n, np.int64)
        for place, queue in enumerate(reversed(watched)):
            self.bit[queue] = 1 << place
            self.pattern |= self.bit[queue] if self.length[queue] else 0

    def __dealloc__(self):
        free(self.path)

    cpdef void count(self, Py_ssize_t link) noexcept nogil:
        if self.link_counts.shape[0]:
            self.link_counts[link] += 1

    cpdef void see(self, double time, Py_ssize_t queue, int64_t length, int kind, Py_ssize_t source) noexcept nogil:
        """Something of `kind` from `source` (n or more for the outside) has left `queue` at `length`."""
        if self.bins:
            self.settle_length(queue, time)
        if self.bit[queue] and (length > 0) != (self.length[queue] > 0):
            self.settle_pattern(time)
            self.pattern ^= self.bit[queue]
        self.length[queue] = length
        if self.most_steps and (self.steps < self.room or self.grow_path()):
            self.path[self.steps] = Step(time, length, queue, source if source < self.bit.shape[0] else -1, kind)
            self.steps += 1

    def collect(self, double time, double[::1] row):
        """Move the sums up to `time` into `row`."""
        cdef Py_ssize_t queue
        if self.bins:
            for queue in range(self.length.shape[0]):
                self.settle_length(queue, time)
        if self.pattern_times.shape[0]:
            self.settle_pattern(time)
        row[:] = self.sums
        self.sums[:] = 0

    def sample_path(self):
        if self.steps == 0:
            return np.empty(0, STEP)
        return np.frombuffer((<char *>self.path)[:self.steps * sizeof(Step)], STEP)

    cdef inline void settle_length(self, Py_ssize_t queue, double time) noexcept nogil:
        self.length_times[queue * self.bins + min(self.length[queue], self.bins - 1)] += time - self.since[queue]
        self.since[queue] = time

    cdef inline void settle_pattern(self, double time) noexcept nogil:
        self.pattern_times[self.pattern] += time - self.pattern_since
        self.pattern_since = time

    cdef bint grow_path(self) noexcept nogil:
        cdef Py_ssize_t room = min(2 * self.room + 1024, self.most_steps)
        cdef void *path = realloc(self.path, room * sizeof(Step)) if room > self.room else NULL
        if path == NULL:
            self.overflowed = True
            return False
        self.path, self.room = <Step *>path, room
        return True
