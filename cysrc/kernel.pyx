# What the simulation kernels have in common.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t

from sampling cimport bitgen_t


# A kernel's row of sums holds these four for every queue, one measure after another.
cdef enum:
    BUSY_TIME, LENGTH_TIME, SERVICES, KILLS


cdef bitgen_t *generator_of(bit_generator) except NULL:
    return <bitgen_t *>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


cdef class Kernel:
    """A network's state, moved forward by `advance(until, row)`.

    One call does some milliseconds of work without the GIL and may stop short of `until`. By the call that
    sets `now` to `until`, the time integrals and counts since the previous `until` have been added to `row`.
    `lengths()` is the state.
    """

    cdef readonly double now
    cdef readonly int64_t events, arrivals, exits, kills, losses
    cdef Py_ssize_t queues
    cdef Wiring wiring
    cdef Observer observer
    cdef bitgen_t *rng
    cdef list memory

    def __init__(self, Wiring wiring not None, bit_generator, Observer observer):
        self.wiring, self.queues, self.observer = wiring, wiring.queues, observer
        self.rng = generator_of(bit_generator)
        self.memory = [bit_generator]
