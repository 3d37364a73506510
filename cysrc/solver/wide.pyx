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
