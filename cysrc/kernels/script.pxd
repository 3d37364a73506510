# A script takes the place of random numbers, so that one event can be replayed with each of its outcomes in turn.
#
# Wherever the dynamics would draw, they ask the script for an option, and then tell it that option's probability and
# whether another follows. `next_outcome` moves on to the next sequence of options, like an odometer.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .pool cimport Customer


cdef enum:
    MOST_DECISIONS = 4096  # in one outcome


cdef struct Script:
    int32_t option[MOST_DECISIONS]
    bint has_more[MOST_DECISIONS]
    int32_t decided  # so many decisions have been made in this replay
    int32_t written  # so many are fixed by the script; later ones take their first option
    double probability  # of the options taken so far
    bint overflowed


cdef inline void first_outcome(Script *script) noexcept nogil:
    script.written = 0
    script.decided = 0
    script.probability = 1


cdef inline bint next_outcome(Script *script) noexcept nogil:
    """Tells whether there is one."""
    script.written = script.decided
    while script.written and not script.has_more[script.written - 1]:
        script.written -= 1
    if script.written == 0:
        return False
    script.option[script.written - 1] += 1
    script.decided = 0
    script.probability = 1
    return True


cdef inline int32_t scripted_option(Script *script) noexcept nogil:
    return script.option[script.decided] if script.decided < script.written else 0


cdef inline void decide(Script *script, int32_t option, double probability, bint has_more) noexcept nogil:
    script.probability *= probability
    if script.decided == MOST_DECISIONS:
        script.overflowed = True
        return
    script.option[script.decided] = option
    script.has_more[script.decided] = has_more
    script.decided += 1


# The kinds of draw.

cdef inline int64_t scripted_pick(Script *script, const double *weight, int64_t begin, int64_t end) noexcept nogil:
    """A position from begin:end, in proportion to its weight."""
    cdef int32_t option = scripted_option(script)
    cdef double total = 0
    cdef int64_t k
    for k in range(begin, end):
        total += weight[k]
    decide(script, option, weight[begin + option] / total, begin + option + 1 < end)
    return begin + option


cdef inline int32_t scripted_below(Script *script, int32_t count) noexcept nogil:
    """Any of 0, ..., count - 1."""
    cdef int32_t option = scripted_option(script)
    decide(script, option, 1.0 / count, option + 1 < count)
    return option


cdef inline bint scripted_toss(Script *script, double yes, double no) noexcept nogil:
    """True or false, in proportion to the two weights."""
    if yes == 0 or no == 0:
        return yes > 0
    cdef int32_t option = scripted_option(script)
    decide(script, option, (yes if option else no) / (yes + no), option == 0)
    return option


cdef inline int64_t scripted_geometric(Script *script, double ratio, int64_t most) noexcept nogil:
    """k from 1 with probability (1 - ratio) ratio^(k - 1), where `most` stands for all larger ones too."""
    cdef int32_t option = scripted_option(script)
    cdef bint has_more = option + 1 < most and ratio > 0
    decide(script, option, ratio**option * (1 - ratio if has_more else 1), has_more)
    return option + 1


cdef inline int32_t scripted_by_work(Script *script, Customer *customers, int32_t *members,
                                     int32_t count) noexcept nogil:
    """Any of `members`. Those with the same work left are one option, and options go by rising work."""
    cdef int32_t option = scripted_option(script), chosen = 0, alike = 0, left = count, k
    cdef double work, below = -1
    for _ in range(option + 1):
        work = INFINITY
        for k in range(count):
            if below < customers[members[k]].work < work:
                chosen = members[k]
                work = customers[chosen].work
                alike = 0
            alike += customers[members[k]].work == work
        left -= alike
        below = work
    decide(script, option, <double>alike / count, left > 0)
    return chosen
