# Discrete-event simulation with true event times. The calendar has a slot for each queue's next completion,
# then one for each stream of arrivals with a law of its own. So at equal times completions come first.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from sampling cimport next_exponential
from tournament cimport Match, Tournament, schedule


cdef class EventKernel(Stations):
    """Service is exponential. `stream_laws` gives each special stream's position in `durations`."""

    cdef Tournament calendar
    cdef double outside_due, mean_gap  # all other arrivals from outside are one Poisson stream
    cdef Durations durations
    cdef const int32_t[::1] stream_laws

    def __init__(self, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator, Observer observer,
                 Durations durations not None, const int32_t[::1] stream_laws):
        Stations.__init__(self, wiring, rules, initial, bit_generator, observer, durations.ticks_per_unit,
                          durations.longest_fixed)
        cdef Py_ssize_t i, n = self.queues, slots = n + stream_laws.shape[0]
        cdef Py_ssize_t leaves = <Py_ssize_t>1 << column_bits(slots) if slots > 1 else 1
        self.durations, self.stream_laws = durations, stream_laws
        self.calendar = Tournament(<Match *>allocate(self.memory, 2 * leaves * sizeof(Match)), leaves)
        for i in range(2 * leaves):
            self.calendar.matches[i].due.value = INFINITY
            self.calendar.matches[i].slot = i % leaves
        self.mean_gap = self.ticks_per_unit / wiring.source_rate[n]
        self.outside_due = self.clock + self.mean_gap * next_exponential(&self.stock)
        for i in range(stream_laws.shape[0]):
            schedule(self.calendar, n + i, self.clock + durations.draw(stream_laws[i]))
        for i in range(n):
            if initial[i]:
                self.reschedule(i)

    cdef raise_any_error(self):
        if self.durations.error is not None:
            raise self.durations.error

    cdef bint run(self, double until) noexcept nogil:
        cdef Match *earliest = self.calendar.matches + 1
        cdef Py_ssize_t slot, n = self.queues
        while self.work > 0:
            if self.outside_due < earliest.due.value:
                if self.outside_due > until - self.origin:
                    return True
                self.set_clock(self.outside_due)
                self.outside_due = self.clock + self.mean_gap * next_exponential(&self.stock)
                self.come_in(self.route(n))
                continue
            if earliest.due.value > until - self.origin:
                return True
            slot = earliest.slot
            self.set_clock(earliest.due.value)
            if slot < n:
                self.finish_service(slot)
            else:
                schedule(self.calendar, slot, self.clock + self.durations.draw(self.stream_laws[slot - n]))
                self.come_in(self.take(self.wiring.first_special[n] + slot - n))
        return False

    cdef void finish_service(self, Py_ssize_t i) noexcept nogil:
        self.complete(i)
        EventKernel.reschedule(self, i)
        self.send_on(i, NOBODY)

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        # Exponential times have no memory, so one fresh draw stands for all the busy servers.
        cdef Queue *queue = self.state + i
        cdef double due = INFINITY
        if queue.busy == 1:  # spelt out to save a division
            due = self.clock + queue.mean_service * next_exponential(&self.stock)
        elif queue.busy:
            due = self.clock + queue.mean_service * next_exponential(&self.stock) / queue.busy
        schedule(self.calendar, i, due)

    cdef void move_origin(self, double shift) noexcept nogil:
        cdef size_t node
        for node in range(1, 2 * self.calendar.leaves):
            self.calendar.matches[node].due.value -= shift
        self.outside_due -= shift
        Stations.move_origin(self, shift)
