from libc.math cimport exp

import numpy as np

WIDE = np.dtype([("mantissa", np.float64), ("scale", np.int32)])


def widen(const double[::1] values):
    """Finite, non-negative doubles as wide numbers."""
    cdef Wide[::1] numbers = np.empty(values.shape[0], WIDE)
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        numbers[i] = tidy(wide(values[i], 0))
    return numbers.base


def shares(const Wide[::1] numbers):
    """Each number's share of their sum, as a double."""
    cdef double[::1] result = np.empty(numbers.shape[0])
    cdef Wide total = wide(0, 0)
    cdef Py_ssize_t i
    for i in range(numbers.shape[0]):
        total = plus(total, numbers[i])
    total = tidy(total)
    for i in range(numbers.shape[0]):
        result[i] = narrow(over(numbers[i], total))
    return result.base / result.base.sum()  # NumPy's pairwise sum rounds less than the running one


def log_ratios(const Wide[::1] numerators, const Wide[::1] denominators):
    """log(numerators / denominators), for positive numbers."""
    cdef double[::1] result = np.empty(numerators.shape[0])
    cdef Py_ssize_t i
    for i in range(numerators.shape[0]):
        result[i] = logarithm(over(numerators[i], denominators[i]))
    return result.base


def times_exp(const Wide[::1] numbers, const double[::1] exponents):
    """numbers * exp(exponents), for finite exponents."""
    cdef Wide[::1] result = np.empty(numbers.shape[0], WIDE)
    cdef Py_ssize_t i
    cdef int32_t scale
    for i in range(numbers.shape[0]):
        scale = <int32_t> (exponents[i] / LOG_STEP)
        result[i] = tidy(times(numbers[i], wide(exp(exponents[i] - scale * LOG_STEP), scale)))
    return result.base
