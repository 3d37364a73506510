# Time as a kernel keeps it: in ticks, from an origin that moves up before the clock grows too coarse.
#
# In a model with fixed durations those are whole numbers of ticks, so their sums are exact and can tie. Two such sums
# from one random start tie too, if they are rounded alike. A sum is rounded only as it passes a power of two, so the
# clock starts above the longest fixed duration, where no step can skip one, and the origin moves just after one.
# In any other model a tick is the unit of time.

from libc.math cimport fabs, floor, rint

from ..structures.bits cimport round_down_to_power_of_two


cdef extern from *:
    const double EXACT_TICKS "4503599627370496.0"  # 2**52: whole numbers are exact up to twice this


cdef struct Clock:
    double ticks  # since the origin
    double origin
    double ticks_per_unit
    double most  # past so many ticks the origin moves
    double least  # and leaves at least so many; 0 unless the model has fixed durations


cdef inline Clock start_clock(double ticks_per_unit, double longest_fixed, double fastest_rate) noexcept nogil:
    cdef double most = 2.0**32 * ticks_per_unit / fastest_rate  # which leaves 20 bits for the shortest mean time
    cdef double least = 0
    if longest_fixed:
        most = round_down_to_power_of_two(min(most, EXACT_TICKS))
        least = min(round_down_to_power_of_two(2 * longest_fixed), most / 4)
    return Clock(ticks=least, origin=0 - least, ticks_per_unit=ticks_per_unit, most=most, least=least)


cdef inline bint has_ties(Clock *clock) noexcept nogil:
    return clock.least > 0


cdef inline double origin_shift(Clock *clock) noexcept nogil:
    """How far to move the origin now. Where there are ties, that is a round number, which subtracts exactly."""
    if has_ties(clock):
        return (floor(clock.ticks / clock.least) - 1) * clock.least
    return clock.ticks


cdef inline double postponed_most(Clock *clock, double factor) noexcept nogil:
    """`most`, for a kernel that wants the origin to move about `factor` times more seldom."""
    if has_ties(clock):
        return round_down_to_power_of_two(min(clock.most * factor, EXACT_TICKS))
    return clock.most * factor


cdef inline double duration_of(Clock *clock, double ticks) noexcept nogil:
    return ticks / clock.ticks_per_unit


cdef inline double time_of(Clock *clock, double ticks) noexcept nogil:
    """The model's time, when the clock reads `ticks`."""
    return (clock.origin + ticks) / clock.ticks_per_unit


cdef inline double snap(double ticks, double tolerance) noexcept nogil:
    """The whole number within `tolerance` of `ticks`, if there is one."""
    return rint(ticks) if fabs(ticks - rint(ticks)) <= tolerance else ticks


cdef inline double ticks_meant_by(double time, double ticks_per_unit) noexcept nogil:
    """A time that a user gave, such as 3 * 0.1, is a whole number of ticks if it is so but for a few roundings."""
    return snap(time * ticks_per_unit, 2.0**-49 * time * ticks_per_unit)
