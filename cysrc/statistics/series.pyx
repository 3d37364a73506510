from libc.math cimport copysign, fabs, sqrt

import numpy as np

# Variation below this share of the mean is a regular ripple, as of deterministic times, and is no correlation.
cdef double RIPPLE = 1e-4

# Slices with no rare events in them show less skewness than this: its standard error is 0.3 for 64 of them.
cdef double CHANCE_SKEW = 1

cdef double TINY = 1e-300


def describe(Series series):
    """Of each column: its mean, its variance, and its correlation with itself one row later."""
    cdef double[:, ::1] found = np.empty((3, series.shape[1]))
    cdef Moments moments
    cdef Py_ssize_t block, first, k
    for block in range((series.shape[1] + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        find_moments(series, first, &moments)
        for k in range(moments.columns):
            found[0, first + k] = moments.mean[k]
            found[1, first + k] = moments.squares[k] / moments.rows
            found[2, first + k] = correlation_of(&moments, k)
    return found.base


def describe_steps(Series series):
    """Of each column: the mean of its steps from one row to the next, and their sample variance."""
    cdef double[:, ::1] found = np.zeros((2, series.shape[1]))
    cdef Py_ssize_t row, k, steps = series.shape[0] - 1
    cdef double noise, weight = 1.0 / (steps - 1)
    for k in range(series.shape[1]):
        found[0, k] = (series[steps, k] - series[0, k]) / steps
    for row in range(steps):
        for k in range(series.shape[1]):
            noise = series[row + 1, k] - series[row, k] - found[0, k]
            found[1, k] += weight * noise * noise
    return found.base


def rows_outside(Series series, const double[::1] centre, const double[::1] band):
    """The most rows for which any column stays further than its `band` from its `centre`, counted from the first."""
    cdef Py_ssize_t k, row, most = 0
    for k in range(series.shape[1]):
        row = 0
        while row < series.shape[0] and fabs(series[row, k] - centre[k]) > band[k]:
            row += 1
        most = max(most, row)
    return most


def batch_errors(Series series, Py_ssize_t size):
    """Of each column: its mean, the standard error of that by batches of `size` rows, and what one jump adds to it."""
    cdef double[:, ::1] found = np.empty((3, series.shape[1]))
    cdef Moments moments
    cdef double variances[BLOCK]
    cdef double jumps[BLOCK]
    cdef Py_ssize_t block, first, k
    with nogil:
        for block in range((series.shape[1] + BLOCK - 1) // BLOCK):
            first = block * BLOCK
            find_moments(series, first, &moments)
            find_batch_variances(series, first, size, &moments, variances)
            find_jumps(series, first, &moments, jumps)
            for k in range(moments.columns):
                found[0, first + k] = moments.mean[k]
                # Neighbouring batches are still correlated across their boundary, by about 1/size of the rows'.
                found[1, first + k] = sqrt(variances[k] * (1 + 2 * max(correlation_of(&moments, k), 0.0) / size))
                found[2, first + k] = jumps[k] / moments.rows
    return found.base


def add_products(const double[:, :, ::1] samples, Py_ssize_t earlier, double[:, ::1] mean, double[:, :, ::1] products):
    """Take further samples of some figures, (samples, figures, queues), into their means and products of deviations.

    `earlier` have been taken already. It is Welford's method.
    """
    cdef Py_ssize_t s, i, j, q, figures = samples.shape[1], queues = samples.shape[2]
    cdef double share
    with nogil:
        for s in range(samples.shape[0]):
            share = 1.0 / (earlier + s + 1)
            for i in range(figures):
                for j in range(figures):
                    for q in range(queues):
                        products[i, j, q] += (1 - share) * (
                            (samples[s, i, q] - mean[i, q]) * (samples[s, j, q] - mean[j, q]))
            for i in range(figures):
                for q in range(queues):
                    mean[i, q] += share * (samples[s, i, q] - mean[i, q])


def typical_jumps(const double[::1] second, const double[::1] third):
    """`typical_jump`, for Python."""
    cdef double[::1] found = np.empty(second.shape[0])
    cdef Py_ssize_t k
    for k in range(second.shape[0]):
        found[k] = typical_jump(second[k], third[k])
    return found.base


cdef inline double typical_jump(double second, double third) noexcept nogil:
    """The size of the rare jumps behind these central moments; zero if the skewness could be chance.

    If jumps of one size come at random, that size is the third moment over the second.
    """
    cdef double size = third / second if second > 0 else 0
    return copysign(sqrt(max(size * size - CHANCE_SKEW * CHANCE_SKEW * second, 0.0)), size)


cdef inline double correlation_of(Moments *moments, Py_ssize_t k) noexcept nogil:
    cdef double ripple = RIPPLE * moments.mean[k]
    return moments.lagged[k] / (moments.squares[k] + moments.rows * ripple * ripple + TINY)


cdef void find_moments(Series series, Py_ssize_t first, Moments *moments) noexcept nogil:
    """Of the block that starts at column `first`."""
    cdef Py_ssize_t row, k, rows = series.shape[0], columns = min(series.shape[1] - first, <Py_ssize_t>BLOCK)
    cdef double deviation
    cdef double before[BLOCK]
    moments.rows, moments.columns = rows, columns
    for k in range(columns):
        moments.mean[k] = moments.squares[k] = moments.lagged[k] = moments.largest[k] = before[k] = 0
    for row in range(rows):
        for k in range(columns):
            moments.mean[k] += series[row, first + k]
    for k in range(columns):
        moments.mean[k] /= rows
    for row in range(rows):
        for k in range(columns):
            deviation = series[row, first + k] - moments.mean[k]
            moments.squares[k] += deviation * deviation
            moments.lagged[k] += deviation * before[k]
            moments.largest[k] = max(moments.largest[k], fabs(deviation))
            before[k] = deviation


cdef void find_batch_variances(Series series, Py_ssize_t first, Py_ssize_t size, Moments *moments,
                               double *variances) noexcept nogil:
    """Of each column's mean. The first batch takes in the rows that are left over, and is scaled to vary alike."""
    cdef Py_ssize_t row, k, start = 0, batches = moments.rows // size, end = size + moments.rows % size
    cdef double weight
    cdef double batch[BLOCK]
    for k in range(moments.columns):
        variances[k] = 0
    while start < moments.rows:
        for k in range(moments.columns):
            batch[k] = 0
        for row in range(start, end):
            for k in range(moments.columns):
                batch[k] += series[row, first + k] - moments.mean[k]
        weight = 1.0 / ((end - start) * (batches - 1) * moments.rows)
        for k in range(moments.columns):
            variances[k] += weight * batch[k] * batch[k]
        start, end = end, end + size


cdef void find_jumps(Series series, Py_ssize_t first, Moments *moments, double *jumps) noexcept nogil:
    """In units of the largest deviation, a cube stays within range whatever the unit of time."""
    cdef Py_ssize_t row, k
    cdef double scaled
    cdef double scale[BLOCK]
    cdef double squares[BLOCK]
    cdef double cubes[BLOCK]
    for k in range(moments.columns):
        scale[k] = 1 / (moments.largest[k] + TINY)
        squares[k] = cubes[k] = 0
    for row in range(moments.rows):
        for k in range(moments.columns):
            scaled = (series[row, first + k] - moments.mean[k]) * scale[k]
            squares[k] += scaled * scaled
            cubes[k] += scaled * scaled * scaled
    for k in range(moments.columns):
        jumps[k] = typical_jump(squares[k] / moments.rows, cubes[k] / moments.rows) / scale[k]
