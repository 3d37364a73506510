cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..structures.memory cimport allocate


@cython.final
cdef class Operations:
    """From arrays by place. `laws` and `rates` each have a row for patience, failure and repair."""

    def __init__(self, *, const int32_t[:, :] laws, const double[:, :] rates, const int32_t[:] shift_law,
                 const int64_t[:] first_shift, const int64_t[:] end_shift, staffing,
                 const uint8_t[:] abandon_in_service, const uint8_t[:] signal_breaks, const uint8_t[:] blocks,
                 const uint8_t[:] can_deadlock):
        cdef Py_ssize_t i, n = blocks.shape[0]
        self.memory = []
        self.staffing = staffing
        self.by_place = <Operation *>allocate(self.memory, n * sizeof(Operation))
        for i in range(n):
            self.by_place[i] = Operation(
                patience=Timing(laws[0, i], rates[0, i]),
                failure=Timing(laws[1, i], rates[1, i]),
                repair=Timing(laws[2, i], rates[2, i]),
                shift_law=shift_law[i],
                first_shift=first_shift[i],
                end_shift=end_shift[i],
                abandon_in_service=abandon_in_service[i],
                signal_breaks=signal_breaks[i],
                blocks=blocks[i],
                can_deadlock=can_deadlock[i],
            )
            self.has_patience |= rates[0, i] > 0
            self.has_breakdowns |= rates[1, i] > 0 or signal_breaks[i]
            self.has_shifts |= shift_law[i] >= 0
