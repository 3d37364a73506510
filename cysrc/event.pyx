# Discrete-event simulation with true event times: each busy queue has a completion in the calendar.

cimport cython
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from sampling cimport pick, random_bits, random_standard_exponential
from tournament cimport Match, Tournament, schedule


cdef enum:
    EVENTS_A_CALL = 200_000


cdef struct Queue:
    int64_t length
    double mean_service
    double since  # the time up to which the sums are settled
    double sums[4]


cdef inline void change_length(Queue *queue, int64_t change, double clock) noexcept nogil:
    cdef double elapsed = clock - queue.since
    queue.sums[BUSY_TIME] += elapsed * min(queue.length, 1)
    queue.sums[LENGTH_TIME] += elapsed * queue.length
    queue.since = clock
    queue.length += change


@cython.final
cdef class EventKernel(Kernel):
    cdef Queue *state
    cdef Tournament calendar
    cdef double outside_due, mean_gap  # all arrivals from outside are one Poisson stream
    # Times count from `origin`, which moves up before `clock` grows too coarse for the shortest of them.
    cdef double origin, clock, longest_clock

    def __init__(self, Wiring wiring, const int64_t[::1] initial, bit_generator, Observer observer):
        Kernel.__init__(self, wiring, bit_generator, observer)
        wiring.prepare_routes()
        cdef Py_ssize_t i, n = self.queues
        cdef Py_ssize_t leaves = <Py_ssize_t>1 << column_bits(n)
        self.state = <Queue *>allocate(self.memory, n * sizeof(Queue))
        self.calendar = Tournament(<Match *>allocate(self.memory, 2 * leaves * sizeof(Match)), leaves)
        for i in range(2 * leaves):
            self.calendar.matches[i].due.value = INFINITY
            self.calendar.matches[i].slot = i % leaves
        self.mean_gap = 1 / wiring.source_rate[n]
        self.outside_due = self.after(self.mean_gap)
        self.longest_clock = self.mean_gap * 2.0**32
        for i in range(n):
            self.state[i].length = initial[i]
            self.state[i].mean_service = 1 / wiring.source_rate[i]
            self.longest_clock = min(self.longest_clock, self.state[i].mean_service * 2.0**32)
            if initial[i]:
                schedule(self.calendar, i, self.after(self.state[i].mean_service))

    def lengths(self):
        cdef int64_t[::1] lengths = np.empty(self.queues, np.int64)
        cdef Py_ssize_t i
        for i in range(self.queues):
            lengths[i] = self.state[i].length
        return lengths.base

    def advance(self, double until, double[::1] row):
        cdef Match *earliest = self.calendar.matches + 1
        cdef int64_t last = self.events + EVENTS_A_CALL
        cdef bint from_outside
        with nogil:
            while self.events < last:
                from_outside = self.outside_due < earliest.due.value
                if min(self.outside_due, earliest.due.value) > until - self.origin:
                    self.clock = max(self.clock, until - self.origin)
                    self.collect(&row[0])
                    self.now = until
                    break
                self.clock = min(self.outside_due, earliest.due.value)
                if self.clock > self.longest_clock:
                    self.move_origin()
                    last -= self.queues // 16  # that took as long as so many events
                self.events += 1
                if from_outside:
                    self.outside_due = self.after(self.mean_gap)
                    self.route(self.queues)
                else:
                    self.complete(earliest.slot)
            else:
                self.now = min(self.origin + self.clock, nextafter(until, 0))

    cdef inline double after(self, double mean) noexcept nogil:
        return self.clock + mean * random_standard_exponential(self.rng)

    cdef inline void complete(self, Py_ssize_t i) noexcept nogil:
        cdef Queue *queue = self.state + i
        change_length(queue, -1, self.clock)
        queue.sums[SERVICES] += 1
        schedule(self.calendar, i, self.after(queue.mean_service) if queue.length else INFINITY)
        self.report(i, SERVED, i)
        self.route(i)

    cdef inline void route(self, Py_ssize_t source) noexcept nogil:
        cdef uint32_t link = pick(self.wiring.routes[source], random_bits(self.rng))
        cdef Move move = self.wiring.moves[link]
        cdef Py_ssize_t i = move.port >> 1
        if self.observer is not None:
            self.observer.count(link)
        if i >= self.queues:
            self.exits += 1
            return
        cdef Queue *queue = self.state + i
        if move.port & 1 == CUSTOMER:
            self.arrivals += source == self.queues
            change_length(queue, 1, self.clock)
            if queue.length == 1:
                schedule(self.calendar, i, self.after(queue.mean_service))
            self.report(i, ARRIVED, source)
            return
        self.exits += source < self.queues
        if queue.length == 0:
            self.report(i, MISSED, source)
            return
        change_length(queue, -1, self.clock)
        queue.sums[KILLS] += 1
        self.kills += 1
        if queue.length == 0:
            schedule(self.calendar, i, INFINITY)
        self.report(i, KILLED, source)

    cdef inline void report(self, Py_ssize_t i, Happening kind, Py_ssize_t source) noexcept nogil:
        if self.observer is not None:
            self.observer.see(self.origin + self.clock, i, self.state[i].length, kind, source)

    cdef void collect(self, double *row) noexcept nogil:
        cdef Py_ssize_t i, measure
        for i in range(self.queues):
            change_length(self.state + i, 0, self.clock)
            for measure in range(4):
                row[measure * self.queues + i] += self.state[i].sums[measure]
                self.state[i].sums[measure] = 0

    cdef void move_origin(self) noexcept nogil:
        cdef size_t i
        for i in range(1, 2 * self.calendar.leaves):
            self.calendar.matches[i].due.value -= self.clock
        for i in range(<size_t>self.queues):
            self.state[i].since -= self.clock
        self.outside_due -= self.clock
        self.origin += self.clock
        self.clock = 0
