cimport cython
from libc.stdint cimport int32_t, int64_t

from ..structures.vectors cimport add_scaled
from .wide cimport Wide, over, plus, tidy, times, wide

import numpy as np

from .wide import WIDE

cdef enum:
    OUTSIDE = -1  # the slot of a state that is not in the front


def front_sizes(const int64_t[::1] first, const int32_t[::1] source):
    """How many states the front holds as each state is taken out, that one aside."""
    cdef Py_ssize_t states = first.shape[0] - 1, state, k, size = 0
    cdef int32_t[::1] last_neighbour = np.arange(states, dtype=np.int32)
    cdef int64_t[::1] sizes = np.zeros(states, np.int64)
    for state in range(states):
        for k in range(first[state], first[state + 1]):
            last_neighbour[state] = max(last_neighbour[state], source[k])
            last_neighbour[source[k]] = max(last_neighbour[source[k]], state)
    for state in range(states):
        sizes[last_neighbour[state]] += 1
    for state in reversed(range(states)):
        size += sizes[state] - 1
        sizes[state] = size
    return sizes.base


@cython.final
cdef class Elimination:
    def __init__(self, const int64_t[::1] first, const int32_t[::1] source, const Wide[::1] rate, sizes):
        """`sizes` are the chain's `front_sizes`."""
        cdef Py_ssize_t states = first.shape[0] - 1, slots = sizes.max() + 1, feeds = sizes.sum(), state, k, at
        self.remaining = states
        self.source = source
        self.rate = rate

        # Counts go two places up, so that filling moves each cursor to where its state's transitions end.
        self.first_joining = np.zeros(states + 2, np.int64)
        self.joining = np.empty(source.shape[0], np.int32)
        self.earlier = np.empty(source.shape[0], np.int32)
        for state in range(states):
            for k in range(first[state], first[state + 1]):
                self.first_joining[max(state, source[k]) + 2] += 1
        for state in range(states):
            self.first_joining[state + 2] += self.first_joining[state + 1]
        for state in range(states):
            for k in range(first[state], first[state + 1]):
                at = self.first_joining[max(state, source[k]) + 1]
                self.first_joining[max(state, source[k]) + 1] += 1
                self.joining[at] = k
                self.earlier[at] = min(state, source[k])

        self.slot_of = np.full(states, OUTSIDE, np.int32)
        self.state_in = np.empty(slots, np.int32)
        self.mantissas = np.empty((slots, slots))
        self.scales = np.zeros((slots, slots), np.int32)
        self.leaving = np.empty(slots, WIDE)
        self.entering = np.empty(slots, WIDE)
        self.plain_leaving = np.empty(slots)
        self.last_feed = np.zeros(states + 1, np.int64)
        self.feeder = np.empty(feeds, np.int32)
        self.weight = np.empty(feeds, WIDE)

    def advance(self, int64_t work):
        """Take out states until one is left, or about `work` rates have been updated."""
        with nogil:
            while self.remaining > 1 and work > 0:
                self.remaining -= 1
                self.gather(self.remaining)
                self.bypass(self.remaining)
                work -= (self.size + 8) * (self.size + 8)

    def probabilities(self):
        """The stationary distribution up to a factor, once one state is left."""
        cdef Wide[::1] result = np.empty(self.slot_of.shape[0], WIDE)
        cdef Wide total
        cdef Py_ssize_t state, k
        result[0] = wide(1, 0)
        for state in range(1, result.shape[0]):
            total = wide(0, 0)
            for k in range(self.last_feed[state + 1], self.last_feed[state]):
                total = plus(total, times(self.weight[k], result[self.feeder[k]]))
            result[state] = tidy(total)
        return result.base

    cdef Py_ssize_t admit(self, Py_ssize_t state) noexcept nogil:
        """The state's slot, after giving it an empty one if it had none."""
        cdef Py_ssize_t other, slot = self.size
        if self.slot_of[state] == OUTSIDE:
            self.slot_of[state] = slot
            self.state_in[slot] = state
            self.size += 1
            for other in range(self.size):
                self.mantissas[slot, other] = 0
                self.mantissas[other, slot] = 0
            self.leaving[slot] = wide(0, 0)
            self.entering[slot] = wide(0, 0)
        return self.slot_of[state]

    cdef void gather(self, Py_ssize_t state) noexcept nogil:
        """Fill `leaving` and `entering` with the state's rates, new and original, and take it from the front."""
        cdef Py_ssize_t other, k, slot = self.admit(state)
        for other in range(self.size):
            self.leaving[other] = wide(self.mantissas[slot, other], 0)
            self.entering[other] = wide(self.mantissas[other, slot], 0)
            if self.scaled:
                self.leaving[other].scale = self.scales[slot, other]
                self.entering[other].scale = self.scales[other, slot]
        self.vacate(slot)
        for k in range(self.first_joining[state], self.first_joining[state + 1]):
            other = self.admit(self.earlier[k])
            if self.source[self.joining[k]] == state:
                self.leaving[other] = plus(self.leaving[other], self.rate[self.joining[k]])
            else:
                self.entering[other] = plus(self.entering[other], self.rate[self.joining[k]])

    cdef void vacate(self, Py_ssize_t slot) noexcept nogil:
        """Move the state of the last slot into this one."""
        cdef Py_ssize_t other, last = self.size - 1
        for other in range(last):
            self.mantissas[slot, other] = self.mantissas[last, other]
            self.mantissas[other, slot] = self.mantissas[other, last]
            if self.scaled:
                self.scales[slot, other] = self.scales[last, other]
                self.scales[other, slot] = self.scales[other, last]
        self.leaving[slot] = self.leaving[last]
        self.entering[slot] = self.entering[last]
        self.state_in[slot] = self.state_in[last]
        self.slot_of[self.state_in[slot]] = slot
        self.size = last

    cdef void bypass(self, Py_ssize_t state) noexcept nogil:
        """Send what entered the state straight to where it would have gone next."""
        cdef Py_ssize_t slot, feed = self.last_feed[state + 1]
        cdef Wide total = wide(0, 0)
        for slot in range(self.size):
            self.leaving[slot] = tidy(self.leaving[slot])
            self.plain_leaving[slot] = self.leaving[slot].mantissa
            total = plus(total, self.leaving[slot])
            if self.leaving[slot].scale != 0:
                self.scaled = True
        total = tidy(total)
        for slot in range(self.size):
            if self.entering[slot].mantissa > 0:
                self.feeder[feed] = self.state_in[slot]
                self.weight[feed] = over(self.entering[slot], total)
                self.add_paths(slot, self.weight[feed])
                feed += 1
        self.last_feed[state] = feed

    cdef void add_paths(self, Py_ssize_t slot, Wide weight) noexcept nogil:
        """Add `weight` times `leaving` to the rates out of a slot."""
        cdef double *mantissas = &self.mantissas[slot, 0]
        cdef int32_t *scales = &self.scales[slot, 0]
        cdef Py_ssize_t other
        cdef Wide rate
        if weight.scale != 0:
            self.scaled = True
        if not self.scaled:
            add_scaled(mantissas, weight.mantissa, &self.plain_leaving[0], self.size)
            return
        for other in range(self.size):
            rate = plus(wide(mantissas[other], scales[other]), times(weight, self.leaving[other]))
            mantissas[other] = rate.mantissa
            scales[other] = rate.scale
