cimport cython
from libc.math cimport floor
from libc.stdint cimport int64_t

import numpy as np

from ..kernels.family cimport NOBODY
from ..kernels.steps cimport queue_of
from .lines cimport newest_at
from .runs cimport NO_PHASE, Run
from .snapshot cimport Snapshots


@cython.final
cdef class Bounds:
    def __init__(self, Snapshots snapshots not None, cut):
        self.kernel = snapshots.kernel
        self.lines = snapshots.lines
        self.places = np.flatnonzero(cut.span + cut.pinned).astype(np.int64)
        self.base = cut.base
        self.span = cut.span
        self.pinned = cut.pinned
        self.group = cut.group
        self.used = np.zeros(len(cut.group))
        self.by_waiting = cut.by_waiting
        self.highest = np.maximum(cut.pinned, cut.base).astype(np.int64)

    cdef void measure(self) noexcept nogil:
        cdef double share, spare = 1 + 1e-12
        cdef double *used
        cdef Py_ssize_t k, place
        for k in range(self.places.shape[0]):
            self.used[self.group[self.places[k]]] = 0
        for k in range(self.places.shape[0]):
            place = self.places[k]
            used = &self.used[self.group[place]]
            share = (level_of(self, place) - self.base[place]) / self.span[place] if self.span[place] else 0
            if share > used[0]:
                spare -= share - used[0]
                used[0] = share
        for k in range(self.places.shape[0]):
            place = self.places[k]
            share = max(spare, 1e-12) + self.used[self.group[place]]
            self.highest[place] = self.pinned[place] or <int64_t>(self.base[place] + floor(share * self.span[place]))

    cdef void enforce(self, double *removed) noexcept nogil:
        cdef Py_ssize_t k, place
        cdef int64_t level, wanted
        cdef Run plain
        for k in range(self.places.shape[0]):
            place = self.places[k]
            if self.lines is None:
                level = self.kernel.state[place].length
                wanted = self.pinned[place] or min(level, self.highest[place])
                self.kernel.state[place].length = wanted
                removed[place] += level - wanted
                continue
            while level_of(self, place) > self.highest[place]:
                self.lines.remove(newest_at(self.lines.kernel, place))
                self.lines.settle(queue_of(self.kernel, place))
                removed[place] += 1
            plain = Run(place, 0, NO_PHASE, 1)
            while level_of(self, place) < self.pinned[place] and self.lines.add(&plain, False) != NOBODY:
                self.lines.settle(queue_of(self.kernel, place))
                removed[place] -= 1
