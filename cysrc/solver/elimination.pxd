# The stationary distribution of an irreducible Markov chain, by the elimination of Grassmann, Taksar and Heyman.
#
# States are taken out from the last to the first, and the paths through each become transitions among the rest.
# Nothing is subtracted, so every probability keeps its relative accuracy. The new transitions join only states of the
# front: those that are still in, and have a neighbour that is out. They are held in a dense square, a slot to a state.
#
# The transitions into state j are first[j]:first[j + 1], each with a source other than j and a positive rate.
# Python also calls `front_sizes`, to learn the cost beforehand.

from libc.stdint cimport int32_t, int64_t

from .wide cimport Wide


cdef class Elimination:
    cdef readonly Py_ssize_t remaining  # states that are still in
    cdef const int32_t[::1] source
    cdef const Wide[::1] rate

    # The transitions between state k and earlier ones are joining[first_joining[k]:first_joining[k + 1]].
    cdef int64_t[::1] first_joining
    cdef int32_t[::1] joining, earlier  # the transition, and its earlier end

    cdef Py_ssize_t size  # of the front
    cdef int32_t[::1] slot_of, state_in
    cdef double[:, ::1] mantissas  # of the new rates, from slot to slot; the diagonal means nothing
    cdef int32_t[:, ::1] scales
    cdef bint scaled  # whether any scale may be other than zero; until then the rows are plain vectors

    # The rates out of and into the state that is being taken out, by slot.
    cdef Wide[::1] leaving, entering
    cdef double[::1] plain_leaving

    # State k's probability is the sum of weight * the probability of `feeder`, over last_feed[k + 1]:last_feed[k].
    cdef int64_t[::1] last_feed
    cdef int32_t[::1] feeder
    cdef Wide[::1] weight

    cdef Py_ssize_t admit(self, Py_ssize_t state) noexcept nogil
    cdef void gather(self, Py_ssize_t state) noexcept nogil
    cdef void vacate(self, Py_ssize_t slot) noexcept nogil
    cdef void bypass(self, Py_ssize_t state) noexcept nogil
    cdef void add_paths(self, Py_ssize_t slot, Wide weight) noexcept nogil
