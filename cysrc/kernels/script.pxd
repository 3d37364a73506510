# A script takes the place of random numbers, so that one event can be replayed with each of its outcomes in turn.
#
# Wherever the dynamics would draw, they ask the script for an option, and then tell it that option's probability and
# whether another follows. `next_outcome` moves on to the next sequence of options, like an odometer.

from libc.stdint cimport int32_t, int64_t


cdef enum:
    MOST_DECISIONS = 4096  # in one outcome


cdef struct Script:
    int32_t option[MOST_DECISIONS]
    bint has_more[MOST_DECISIONS]
    int32_t decided  # so many decisions have been made in this replay
    int32_t written  # so many are fixed by the script; later ones take their first option
    double probability  # of the options taken so far
    bint overflowed
    # Only the script's owner knows which customers are alike, and so make one option. It picks any customer at a
    # place, from those who wait, those in service, or both.
    void *owner
    int32_t (*pick_customer)(void *owner, Py_ssize_t place, bint waiting, bint serving) noexcept nogil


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
