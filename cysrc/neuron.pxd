# The traffic equation of one queue, which is also the activation of one random neuron.


cdef inline double load_of(double plus, double drain) noexcept nogil:
    """`plus` is the rate of customers in; `drain` is the service rate and the rate of signals together."""
    return min(1.0, plus / max(drain, 1e-290))
