# The Echo State Queueing Network: one sweep of the traffic equations for each step of a series.

from libc.stdint cimport int32_t


cpdef run_reservoir(const int32_t[:, ::1] source, const double[:, :, ::1] recurrent, const double[:, :, ::1] feed,
                    const double[:, ::1] constant, const double[:, ::1] inputs, double[::1] state,
                    double[:, ::1] states)
