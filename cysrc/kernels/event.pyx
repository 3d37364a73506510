from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..inputs.durations cimport Durations, next_duration
from ..inputs.rules cimport Rules
from ..inputs.wiring cimport Wiring
from ..measurement.observer cimport Observer
from ..structures.calendar cimport about_next_due, due_of, empty_calendar, next_slot, set_due, shift_calendar
from ..structures.sampling cimport next_exponential
from .clock cimport has_ties
from .family cimport NOBODY, FamilyKernel, QueueState
from .steps cimport arrive, begin_event, complete_service, send_on, take_link, take_route


cdef class EventKernel(FamilyKernel):
    """Service is exponential, so it need not know one customer from another."""

    def __init__(self, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator, Observer observer,
                 Durations durations not None, const int32_t[::1] stream_laws):
        FamilyKernel.__init__(self, wiring, rules, initial, bit_generator, observer, durations.ticks_per_unit,
                              durations.longest_fixed)
        cdef Py_ssize_t i, stream, n = self.queues
        self.durations = durations
        self.stream_laws = stream_laws
        self.first_stream = self.first_stream or self.first_cell
        self.calendar = empty_calendar(self.memory, self.first_stream + stream_laws.shape[0], has_ties(&self.clock))
        self.poisson_gap = durations.ticks_per_unit / wiring.source_rate[n]
        schedule_poisson(self)
        for stream in range(stream_laws.shape[0]):
            schedule_stream(self, stream)
        for i in range(n):
            if initial[i] and not self.follows_customers:
                self.reschedule(i)

    cdef int raise_any_error(self) except -1:
        if self.durations.error is not None:
            raise self.durations.error

    cdef bint run(self, double end) noexcept nogil:
        cdef Py_ssize_t slot, n = self.queues
        cdef double due
        while self.budget > 0:
            if self.poisson_due < about_next_due(&self.calendar):
                if self.poisson_due > end - self.clock.origin:
                    return True
                begin_event(self, max(self.poisson_due, self.clock.ticks))
                schedule_poisson(self)
                arrive(self, take_route(self, n))
                continue
            slot = next_slot(&self.calendar)
            due = due_of(&self.calendar, slot)
            if due > end - self.clock.origin:
                return True
            begin_event(self, max(due, self.clock.ticks))
            if 0 <= slot - self.first_completion < self.first_cell:
                self.finish_service(slot - self.first_completion)
            elif slot >= self.first_stream:
                schedule_stream(self, slot - self.first_stream)
                arrive(self, take_link(self, self.wiring.first_special[n] + slot - self.first_stream))
            else:
                self.ring(slot)
        return False

    cdef double next_event(self) noexcept nogil:
        return min(self.poisson_due, due_of(&self.calendar, next_slot(&self.calendar)))

    cdef void finish_service(self, Py_ssize_t i) noexcept nogil:
        complete_service(self, i)
        EventKernel.reschedule(self, i)
        send_on(self, i, NOBODY)

    cdef void ring(self, Py_ssize_t slot) noexcept nogil:
        pass

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        # Exponential times have no memory, so one fresh draw stands for all the busy servers.
        cdef QueueState *queue = self.state + i
        cdef double due = INFINITY
        if queue.busy == 1:  # spelt out to save a division
            due = self.clock.ticks + queue.mean_service * next_exponential(&self.random)
        elif queue.busy:
            due = self.clock.ticks + queue.mean_service * next_exponential(&self.random) / queue.busy
        set_due(&self.calendar, i, due)

    cdef void move_origin(self, double shift) noexcept nogil:
        shift_calendar(&self.calendar, shift)
        self.poisson_due -= shift
        FamilyKernel.move_origin(self, shift)


cdef inline void schedule_poisson(EventKernel kernel) noexcept nogil:
    kernel.poisson_due = kernel.clock.ticks + kernel.poisson_gap * next_exponential(&kernel.random)


cdef inline void schedule_stream(EventKernel kernel, Py_ssize_t stream) noexcept nogil:
    cdef double gap = next_duration(kernel.durations, kernel.stream_laws[stream])
    set_due(&kernel.calendar, kernel.first_stream + stream, kernel.clock.ticks + gap)
