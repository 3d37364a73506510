# The linear readout of a reservoir, fixed or learning as it goes. Each step's sums are taken in one fixed
# order, which BLAS does not promise, so a series gives the same outputs however it is cut into pieces.
# `features`, `targets` and `outputs` have a row for each step, and `weights` has one for each output.

cpdef expand(const double[:, ::1] states, const double[:, ::1] inputs, const double[::1] centre,
             const double[::1] scale, double[:, ::1] features)

cpdef read_out(const double[:, ::1] features, const double[:, ::1] weights, double[:, ::1] outputs)

cpdef learn_lms(const double[:, ::1] features, const double[:, ::1] targets, double[:, ::1] weights,
                double[:, ::1] outputs, double step)

cpdef learn_rls(const double[:, ::1] features, const double[:, ::1] targets, double[:, ::1] weights,
                double[:, ::1] outputs, double[:, ::1] factor, double forgetting, double ridge, Py_ssize_t seen)
