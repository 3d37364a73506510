from libc.math cimport sqrt

import numpy as np

from ..structures.vectors cimport add_scaled, dot


cpdef expand(const double[:, ::1] states, const double[:, ::1] inputs, const double[::1] centre,
             const double[::1] scale, double[:, ::1] features):
    """Fill each row of `features` with the standardised states, the inputs, the states' squares, and 1."""
    cdef Py_ssize_t t, i, units = states.shape[1], channels = inputs.shape[1]
    cdef double *row
    with nogil:
        for t in range(states.shape[0]):
            row = &features[t, 0]
            for i in range(units):
                row[i] = (states[t, i] - centre[i]) * scale[i]
            for i in range(channels):
                row[units + i] = inputs[t, i]
            for i in range(units):
                row[units + channels + i] = row[i] * row[i] - 1
            row[2 * units + channels] = 1


cpdef read_out(const double[:, ::1] features, const double[:, ::1] weights, double[:, ::1] outputs):
    cdef Py_ssize_t t, k
    with nogil:
        for t in range(features.shape[0]):
            for k in range(weights.shape[0]):
                outputs[t, k] = dot(&features[t, 0], &weights[k, 0], features.shape[1])


cdef inline void predict_and_correct(const double *features, const double *direction, double step,
                                     const double *targets, double[:, ::1] weights, double *outputs) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(weights.shape[0]):
        outputs[k] = dot(features, &weights[k, 0], weights.shape[1])
        add_scaled(&weights[k, 0], step * (targets[k] - outputs[k]), direction, weights.shape[1])


cpdef learn_lms(const double[:, ::1] features, const double[:, ::1] targets, double[:, ::1] weights,
                double[:, ::1] outputs, double step):
    """Normalised least mean squares. Each output is predicted before its target is seen."""
    cdef Py_ssize_t t
    cdef const double *row
    with nogil:
        for t in range(features.shape[0]):
            row = &features[t, 0]
            predict_and_correct(row, row, step / dot(row, row, features.shape[1]), &targets[t, 0], weights,
                                &outputs[t, 0])


cdef void rotate_in(double[:, ::1] factor, double *row, double fade) noexcept nogil:
    """Givens rotations turn the upper triangular R, with R'R = G, into that of fade² G + row row'."""
    cdef Py_ssize_t i, j, size = factor.shape[0]
    cdef double length, cosine, sine, old, new
    for i in range(size):
        length = sqrt((fade * factor[i, i]) ** 2 + row[i] ** 2)
        cosine = fade * factor[i, i] / length
        sine = row[i] / length
        for j in range(i, size):
            old = fade * factor[i, j]
            new = row[j]
            factor[i, j] = cosine * old + sine * new
            row[j] = cosine * new - sine * old


cpdef learn_rls(const double[:, ::1] features, const double[:, ::1] targets, double[:, ::1] weights,
                double[:, ::1] outputs, double[:, ::1] factor, double forgetting, double ridge, Py_ssize_t seen):
    """Recursive least squares on the Cholesky factor of the Gram matrix, which stays accurate however
    collinear the states are. Forgetting would also wear the ridge away, so that is put back, an axis a step.
    """
    cdef Py_ssize_t t, i, size = factor.shape[0]
    cdef double[::1] work = np.empty(size)
    with nogil:
        for t in range(features.shape[0]):
            if forgetting < 1:
                work[:] = 0
                work[(seen + t) % size] = sqrt((1 - forgetting) * size * ridge)
                rotate_in(factor, &work[0], 1)
            work[:] = features[t]
            rotate_in(factor, &work[0], sqrt(forgetting))
            work[:] = features[t]  # to become G^-1 features, by two triangular solves
            for i in range(size):
                work[i] /= factor[i, i]
                add_scaled(&work[i] + 1, -work[i], &factor[i, i] + 1, size - i - 1)
            for i in range(size - 1, -1, -1):
                work[i] = (work[i] - dot(&factor[i, i] + 1, &work[i] + 1, size - i - 1)) / factor[i, i]
            predict_and_correct(&features[t, 0], &work[0], 1, &targets[t, 0], weights, &outputs[t, 0])
