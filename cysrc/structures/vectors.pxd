# Loops over vectors of doubles, whose sums are taken in one fixed order on every CPU.

cdef extern from "structures/dispatch.h" nogil:
    """
    FOR_EACH_CPU static void add_scaled(double *total, double scale, const double *row, Py_ssize_t size) {
        for (Py_ssize_t k = 0; k < size; k++)
            total[k] += scale * row[k];
    }
    """
    void add_scaled(double *total, double scale, const double *row, Py_ssize_t size)


cdef inline double dot(const double *a, const double *b, Py_ssize_t size) noexcept nogil:
    cdef double[4] part = [0, 0, 0, 0]  # four sums side by side make one vector instruction
    cdef Py_ssize_t k, lane
    for k in range(size // 4):
        for lane in range(4):
            part[lane] += a[4 * k + lane] * b[4 * k + lane]
    for k in range(size - size % 4, size):
        part[0] += a[k] * b[k]
    return (part[0] + part[1]) + (part[2] + part[3])
