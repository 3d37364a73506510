# The arithmetic on a run's slices. Each column is the series of one sum, and each row is a slice of time.
#
# Columns are taken a block at a time, so that no temporary array grows with the network, and the loops over a block
# are vectorised. gqsim/simulation/statistics/ says what the results are for.

from cython cimport view

ctypedef const double[:, ::view.contiguous] Series


cdef enum:
    BLOCK = 128


cdef struct Moments:  # of each column of a block
    Py_ssize_t rows, columns
    double mean[BLOCK]
    double squares[BLOCK]  # the sum of the squared deviations from the mean
    double lagged[BLOCK]  # the sum of the products of neighbouring deviations
    double largest[BLOCK]  # deviation, without its sign
