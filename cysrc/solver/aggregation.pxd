# The passes of multilevel aggregation over an irreducible Markov chain, each linear in its transitions. Python calls:
#
#   holding_times, balance       improve an estimate of the stationary distribution locally
#   strongest_inflows, pair_up   group the states whose errors `balance` leaves alike
#   merge_states, merge_flows    make the chain of the groups, whose solution is the factor that each group is off by
#   scale_groups                 apply those factors
#
# The transitions into state j are first[j]:first[j + 1], each with a source other than j and a positive rate.

from .wide cimport Wide, tidy, times


cdef inline Wide flow_along(Wide rate, Wide probability) noexcept nogil:
    return tidy(times(rate, probability))
