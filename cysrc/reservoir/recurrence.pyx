from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

from ..solver.neuron cimport load_of
from ..structures.vectors cimport add_scaled


cpdef run_reservoir(const int32_t[:, ::1] source, const double[:, :, ::1] recurrent, const double[:, :, ::1] feed,
                    const double[:, ::1] constant, const double[:, ::1] inputs, double[::1] state,
                    double[:, ::1] states):
    """Fill `states` (steps, units) from `inputs` (steps, channels), and leave `state` at the last step.

    Every unit has the same number of links in, so that each loop runs over units. Link k into unit i comes
    from source[k, i] with weights recurrent[k, :, i], and input c reaches it with feed[c, :, i]. The middle
    axis is (excitatory, inhibitory); `constant` is the units' outside arrivals and their firing rates.
    """
    cdef Py_ssize_t t, k, i, units = state.shape[0]
    cdef double[:, ::1] work = np.empty((3, units))
    cdef double *plus = &work[0, 0]
    cdef double *drain = &work[1, 0]
    cdef double *sent = &work[2, 0]
    with nogil:
        for t in range(inputs.shape[0]):
            memcpy(plus, &constant[0, 0], 2 * units * sizeof(double))
            for k in range(inputs.shape[1]):
                add_scaled(plus, inputs[t, k], &feed[k, 0, 0], 2 * units)
            for k in range(source.shape[0]):
                for i in range(units):
                    sent[i] = state[source[k, i]]
                for i in range(units):
                    plus[i] += recurrent[k, 0, i] * sent[i]
                    drain[i] += recurrent[k, 1, i] * sent[i]
            for i in range(units):
                state[i] = load_of(plus[i], drain[i])
            memcpy(&states[t, 0], &state[0], units * sizeof(double))
