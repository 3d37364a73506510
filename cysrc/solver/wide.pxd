# Non-negative numbers with a double's precision and no limit of range. A chain's probabilities can span thousands of
# decades, and two basins are weighed by the flow across the saddle between them, however small that is.
#
# The value is mantissa * STEP ** scale. The step is so long that nearly all sums are of numbers with one scale, which
# cost a comparison more than a double's. A stored number is `tidy`; a product of two, or a sum of such products,
# still fits a double, and must be made tidy before it is multiplied again.
#
# Python holds arrays of them with the dtype WIDE, and calls `widen`, `shares`, `log_ratios` and `times_exp`.

from libc.math cimport log
from libc.stdint cimport int32_t


cdef extern from *:
    """
    #define WIDE_STEP 0x1p400
    #define WIDE_HALF_STEP 0x1p200
    #define WIDE_LOG_STEP 277.25887222397812
    """
    const double STEP "WIDE_STEP"
    const double HALF_STEP "WIDE_HALF_STEP"
    const double LOG_STEP "WIDE_LOG_STEP"


cdef packed struct Wide:
    double mantissa
    int32_t scale


cdef inline Wide wide(double mantissa, int32_t scale) noexcept nogil:
    cdef Wide number
    number.mantissa = mantissa
    number.scale = scale
    return number


cdef inline Wide tidy(Wide number) noexcept nogil:
    """The same finite value, with a mantissa within half a step of 1."""
    while number.mantissa >= HALF_STEP:
        number = wide(number.mantissa / STEP, number.scale + 1)
    while number.mantissa < 1 / HALF_STEP and number.mantissa > 0:
        number = wide(number.mantissa * STEP, number.scale - 1)
    return number


cdef inline Wide times(Wide a, Wide b) noexcept nogil:
    return wide(a.mantissa * b.mantissa, a.scale + b.scale)


cdef inline Wide over(Wide a, Wide b) noexcept nogil:
    """a / b, tidy. `b` must be tidy."""
    return tidy(wide(a.mantissa / b.mantissa, a.scale - b.scale))


cdef inline double narrow(Wide number) noexcept nogil:
    """The nearest double, which may be zero or infinite."""
    cdef int32_t _
    for _ in range(min(number.scale, 4)):
        number.mantissa *= STEP
    for _ in range(min(-number.scale, 4)):
        number.mantissa /= STEP
    return number.mantissa


cdef inline Wide plus(Wide a, Wide b) noexcept nogil:
    if a.scale == b.scale:
        return wide(a.mantissa + b.mantissa, a.scale)
    if a.mantissa == 0:
        return b
    if b.mantissa == 0:
        return a
    if a.scale > b.scale:
        return wide(a.mantissa + narrow(wide(b.mantissa, b.scale - a.scale)), a.scale)
    return wide(b.mantissa + narrow(wide(a.mantissa, a.scale - b.scale)), b.scale)


cdef inline double logarithm(Wide number) noexcept nogil:
    return log(number.mantissa) + number.scale * LOG_STEP
