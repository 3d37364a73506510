# The traffic equation of one queue, which is also the activation of one random neuron.

cdef extern from *:
    const double TINY "1e-290"  # a number below this has too few digits to divide by


cdef inline double load_of(double plus, double drain) noexcept nogil:
    """`plus` is the rate of customers in; `drain` is the service rate and the rate of signals together."""
    return min(1.0, plus / max(drain, TINY))
