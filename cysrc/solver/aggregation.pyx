from libc.stdint cimport int32_t, int64_t

from .wide cimport Wide, narrow, over, plus, tidy, times, wide

import numpy as np

from .wide import WIDE

cdef enum:
    NONE = -1

# A later source must be this much stronger to win. Near ties then fall one way, and a lattice's groups line up.
cdef double CLEARLY = 1.1


def holding_times(Py_ssize_t states, const int32_t[::1] source, const Wide[::1] rate):
    """The mean length of a stay in each state."""
    cdef Wide[::1] result = np.zeros(states, WIDE)
    cdef Py_ssize_t k, state
    with nogil:
        for k in range(source.shape[0]):
            result[source[k]] = plus(result[source[k]], rate[k])
        for state in range(states):
            result[state] = over(wide(1, 0), tidy(result[state]))
    return result.base


def balance(const int64_t[::1] first, const int32_t[::1] source, const Wide[::1] rate, const Wide[::1] holding,
            Wide[::1] estimate):
    """Set each state's flow out to its flow in, from first to last and back (symmetric Gauss-Seidel)."""
    cdef Py_ssize_t last = estimate.shape[0] - 1, step, state, k
    cdef Wide inflow
    with nogil:
        for step in range(2 * last + 1):
            state = min(step, 2 * last - step)
            k = first[state]
            inflow = times(rate[k], estimate[source[k]])
            for k in range(k + 1, first[state + 1]):
                inflow = plus(inflow, times(rate[k], estimate[source[k]]))
            estimate[state] = tidy(times(inflow, holding[state]))


cdef inline Wide larger(Wide a, Wide b) noexcept nogil:
    """Of two tidy numbers, `b` positive."""
    if a.mantissa == 0 or b.scale > a.scale or (b.scale == a.scale and b.mantissa > a.mantissa):
        return b
    return a


def strongest_inflows(const int64_t[::1] first, const int32_t[::1] source, const Wide[::1] rate,
                      const Wide[::1] estimate, const int32_t[::1] group, Py_ssize_t groups):
    """For each group, the largest flow along one transition into any of its states."""
    cdef Wide[::1] result = np.zeros(groups, WIDE)
    cdef Py_ssize_t state, k
    with nogil:
        for state in range(group.shape[0]):
            for k in range(first[state], first[state + 1]):
                result[group[state]] = larger(result[group[state]], flow_along(rate[k], estimate[source[k]]))
    return result.base


cdef inline double strength_of(Wide rate, Wide probability, Wide yardstick) noexcept nogil:
    cdef Wide flow = times(rate, probability)
    return narrow(wide(flow.mantissa / yardstick.mantissa, flow.scale - yardstick.scale))


def pair_up(const int64_t[::1] first, const int32_t[::1] source, const Wide[::1] rate, const Wide[::1] estimate,
            const Wide[::1] yardstick, double strong):
    """Each state's group, numbered in the order of their first states.

    A flow into a state is strong if it is above `strong` times the state's `yardstick`. A state pairs with the free
    source of its strongest such flow. One that is left over joins a pair in the same way, or else stays alone.
    """
    cdef Py_ssize_t states = estimate.shape[0], state, k, choice, groups = 0
    cdef int32_t[::1] leader = np.full(states, NONE, np.int32)  # of the pair that a state is in
    cdef int32_t[::1] number = np.full(states, NONE, np.int32)  # of a leader's group
    cdef int32_t[::1] group = np.empty(states, np.int32)
    cdef double best, strength
    with nogil:
        for state in reversed(range(states)):
            if leader[state] != NONE:
                continue
            choice, best = NONE, strong
            for k in range(first[state], first[state + 1]):
                if leader[source[k]] == NONE:
                    strength = strength_of(rate[k], estimate[source[k]], yardstick[state])
                    if strength > best:
                        choice, best = source[k], strength * CLEARLY
            if choice != NONE:
                leader[state] = leader[choice] = state
        for state in range(states):
            choice = leader[state]
            if choice == NONE:
                choice, best = state, strong
                for k in range(first[state], first[state + 1]):
                    strength = strength_of(rate[k], estimate[source[k]], yardstick[state])
                    if leader[source[k]] != NONE and strength > best:
                        choice, best = leader[source[k]], strength
            if number[choice] == NONE:
                number[choice] = groups
                groups += 1
            group[state] = number[choice]
    return group.base


def merge_states(const int64_t[::1] first, const int32_t[::1] source, const int32_t[::1] group, Py_ssize_t groups):
    """The transitions between groups, as (first, source), and which of them each old one is part of, or NONE."""
    cdef Py_ssize_t states = group.shape[0], state, target, origin, k, count = 0
    cdef int32_t[::1] first_member = np.full(groups, NONE, np.int32)
    cdef int32_t[::1] next_member = np.empty(states, np.int32)
    cdef int64_t[::1] latest = np.full(groups, NONE, np.int64)  # of the transitions from each group
    cdef int64_t[::1] merged_first = np.zeros(groups + 1, np.int64)
    cdef int32_t[::1] merged_source = np.empty(source.shape[0], np.int32)
    cdef int32_t[::1] part_of = np.empty(source.shape[0], np.int32)
    with nogil:
        for state in reversed(range(states)):
            next_member[state] = first_member[group[state]]
            first_member[group[state]] = state
        for target in range(groups):
            state = first_member[target]
            while state != NONE:
                for k in range(first[state], first[state + 1]):
                    origin = group[source[k]]
                    if origin == target:
                        part_of[k] = NONE
                        continue
                    if latest[origin] < merged_first[target]:
                        latest[origin] = count
                        merged_source[count] = origin
                        count += 1
                    part_of[k] = latest[origin]
                state = next_member[state]
            merged_first[target + 1] = count
    return merged_first.base, merged_source.base[:count].copy(), part_of.base


def merge_flows(const int32_t[::1] source, const Wide[::1] rate, const Wide[::1] estimate,
                const int32_t[::1] part_of, Wide[::1] flow):
    """Fill `flow` with the flows along the transitions that `merge_states` made."""
    cdef Py_ssize_t k
    with nogil:
        for k in range(flow.shape[0]):
            flow[k] = wide(0, 0)
        for k in range(source.shape[0]):
            if part_of[k] != NONE:
                flow[part_of[k]] = plus(flow[part_of[k]], times(rate[k], estimate[source[k]]))
        for k in range(flow.shape[0]):
            flow[k] = tidy(flow[k])


def scale_groups(Wide[::1] estimate, const int32_t[::1] group, const Wide[::1] factor):
    """Multiply each state's estimate by its group's factor."""
    cdef Py_ssize_t state
    with nogil:
        for state in range(estimate.shape[0]):
            estimate[state] = tidy(times(estimate[state], factor[group[state]]))
