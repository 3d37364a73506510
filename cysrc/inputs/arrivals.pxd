# Arrivals whose rate follows a schedule. They are a Poisson process of rate 1 on the clock of the schedule's integral.

cimport cython


@cython.final
cdef class ScheduledArrivals:
    cdef const double[::1] starts, rates  # by stretch
    cdef double[::1] amounts  # the integral up to each start, and then up to the end of a period
    cdef double period  # 0 if the schedule does not repeat
    cdef double ticks_per_unit

    # At the latest arrival, less whole periods.
    cdef double time, amount
    cdef Py_ssize_t stretch
