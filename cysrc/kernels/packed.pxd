# The uniformized kernel for up to eight queues. With so few, nearly every step would wait for the one before it to
# write a length to memory. So the lengths are the bytes of one word, which stays in a register.
#
# It takes the same steps as its parent, and gives the same sums. It reports to no observer.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..structures.alias cimport Column
from .uniformized cimport UniformizedKernel


cdef enum:
    BYTES = 8
    COLUMN_BITS = 8  # enough for all the links among so many queues


cdef struct PackedStep:
    uint64_t source_byte, least  # it fires if the source's byte is at least this: 1, or 0 for the outside
    uint64_t change  # one customer less at the source, and one more at the target unless it is a signal
    uint64_t victim_byte, victim  # of a signal's target, and one customer there; else 0
    int64_t fired  # since the last collection
    int64_t unused[2]  # so that a step fills one cache line


@cython.final
cdef class PackedKernel(UniformizedKernel):
    cdef PackedStep *packed  # by link
    cdef Column columns[1 << COLUMN_BITS]  # the wiring's alias table, repeated to a width that the compiler knows
    cdef double length_pieces[BYTES]  # after each step since the last collection, and before the first
    cdef int64_t busy_pieces[BYTES]
    cdef int64_t unless_killed[BYTES]  # the lengths at the last collection, and then what the links have made of them
