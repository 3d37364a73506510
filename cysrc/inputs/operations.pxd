# What a network with patience, blocking, breakdowns or shifts adds to its rules.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef struct Timing:
    int32_t law  # its position in the kernel's `durations`, or -1 for the exponential
    double rate  # in the model's unit of time; 0 for never


cdef struct Operation:  # of one place
    Timing patience, failure, repair
    int32_t shift_law  # gives the length of each shift in turn; -1 if the servers have no schedule
    int64_t first_shift, end_shift  # the positions of the shifts in `staffing`
    uint8_t abandon_in_service, signal_breaks
    uint8_t blocks  # whether a served customer who finds it full waits at its server
    uint8_t can_deadlock  # whether it lies on a cycle of such routes


@cython.final
cdef class Operations:
    cdef Operation *by_place
    cdef const int64_t[::1] staffing  # the servers on duty in each shift
    cdef bint has_patience, has_breakdowns, has_shifts
    cdef list memory
