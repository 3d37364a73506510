# The dynamics of the whole G-network family, on queue lengths. Subclasses decide when things happen,
# and one of them also follows each customer, through the hooks at the end.

cimport cython
from libc.math cimport fabs, floor, ilogb, ldexp, log, nextafter, rint
from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np

from rooms cimport SHARING
from sampling cimport Stock, pick, next_bits, next_exponential, next_uniform


cdef enum:
    NOBODY = -1  # in place of a customer, when they are not followed or one is yet to be made
    FROM_OUTSIDE = -2  # one yet to be made, who arrives from outside


cdef struct Queue:
    int64_t length, busy
    double since  # the time up to which the sums are settled
    double sums[4]
    double mean_service
    # Where its next served customer will go. Drawing that ahead takes the table's latency off the critical path.
    Move next_move
    uint32_t next_link
    bint has_choice


cdef double EXACT_TICKS = 2.0**52


cdef inline double power_of_two(double x) noexcept nogil:
    return ldexp(1, ilogb(x))


cdef inline double snap(double ticks, double tolerance) noexcept nogil:
    return rint(ticks) if fabs(ticks - rint(ticks)) <= tolerance else ticks


cpdef double in_ticks(double time, double ticks_per_unit) noexcept nogil:
    return snap(time * ticks_per_unit, 2.0**-49 * time * ticks_per_unit)


cdef class Stations(Kernel):
    cdef Queue *state
    cdef Stock stock
    cdef Rules options
    cdef Rule *rules
    cdef bint follows_customers, reports_all, counts_links
    cdef bint service_changed  # set by a hook that changed who is served, and cleared by its `reschedule`
    cdef Py_ssize_t chain_at, chain_from  # a chain of signals that a call left unfinished, if chain_at >= 0
    # Times count from `origin`, which moves up before `clock` grows too coarse for the shortest of them.
    cdef double origin, clock, longest_clock
    cdef double ticks_per_unit, least_clock

    def __init__(self, Wiring wiring, Rules rules not None, const int64_t[::1] initial, bit_generator,
                 Observer observer, double ticks_per_unit=1, double longest_fixed=0):
        Kernel.__init__(self, wiring, bit_generator, observer)
        wiring.prepare_routes()
        cdef Py_ssize_t i, n = self.queues
        cdef double fastest = wiring.source_rate[n]
        if observer is not None:
            self.reports_all, self.counts_links = observer.follows_lengths, observer.link_counts.shape[0] > 0
        self.options, self.rules, self.chain_at = rules, rules.rules, -1
        self.state = <Queue *>allocate(self.memory, (n + 1) * sizeof(Queue))  # the outside only routes
        self.stock.rng = self.rng
        for i in range(n + 1):
            if wiring.routes[i].columns:
                self.plan_route(i)
                self.state[i].has_choice = wiring.first_special[i] > wiring.first[i] + 1
        for i in range(n):
            self.state[i].length, self.state[i].mean_service = initial[i], ticks_per_unit / wiring.source_rate[i]
            self.state[i].busy = min(initial[i], self.rules[i].servers)
            fastest = max(fastest, wiring.source_rate[i])
        self.ticks_per_unit, self.longest_clock = ticks_per_unit, 2.0**32 * ticks_per_unit / fastest
        if longest_fixed:
            self.longest_clock = power_of_two(min(self.longest_clock, EXACT_TICKS))
            self.least_clock = min(power_of_two(2 * longest_fixed), self.longest_clock / 4)
            self.clock, self.origin = self.least_clock, -self.least_clock
            for i in range(n):
                self.state[i].since = self.clock

    @cython.final
    cdef inline double time_of(self, double clock) noexcept nogil:
        return (self.origin + clock) / self.ticks_per_unit

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.queues):
            lengths[i] = self.state[i].length

    cdef bint advance_to(self, double until, double *row) noexcept nogil:
        cdef double end = in_ticks(until, self.ticks_per_unit) if self.least_clock else until
        if self.chain_at >= 0:
            self.signal(self.chain_at, self.chain_from)
        if self.chain_at < 0 and self.run(end):
            self.clock = max(self.clock, end - self.origin)
            self.collect(row)
            self.now = until
            return True
        self.now = min(self.time_of(self.clock), nextafter(until, 0))
        return False

    cdef bint run(self, double until) noexcept nogil:
        """Make events happen while there is work left, and tell whether all up to `until` have."""

    @cython.final
    cdef inline void set_clock(self, double clock) noexcept nogil:
        """Begin an event."""
        self.clock = clock
        self.events += 1
        self.work -= 1
        if clock > self.longest_clock:
            self.move_origin((floor(clock / self.least_clock) - 1) * self.least_clock if self.least_clock else clock)

    cdef void move_origin(self, double shift) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.queues):
            self.state[i].since -= shift
        self.origin += shift
        self.clock -= shift
        self.work -= self.queues // 16

    @cython.final
    cdef inline bint change(self, Py_ssize_t i, int64_t by, Happening kind, Py_ssize_t source) noexcept nogil:
        """Change a length, and tell whether the queue must be rescheduled."""
        cdef Queue *queue = self.state + i
        cdef int64_t busy = queue.busy
        settle_sums(queue, self.clock)
        queue.length += by
        queue.busy = min(queue.length, self.rules[i].servers)
        self.report(i, kind, source)
        return queue.busy != busy or self.service_changed

    @cython.final
    cdef inline void report(self, Py_ssize_t i, Happening kind, Py_ssize_t source) noexcept nogil:
        if self.reports_all or (kind == MISSED or kind == LOST) and self.observer is not None:
            self.observer.see(self.time_of(self.clock), i, self.state[i].length, kind, source)

    @cython.final
    cdef inline void plan_route(self, Py_ssize_t i) noexcept nogil:
        self.state[i].next_link = pick(self.wiring.routes[i], next_bits(&self.stock))
        self.state[i].next_move = self.wiring.moves[self.state[i].next_link]

    @cython.final
    cdef inline Move route(self, Py_ssize_t i) noexcept nogil:
        cdef Move move = self.state[i].next_move
        if self.counts_links:
            self.observer.count(self.state[i].next_link)
        if self.state[i].has_choice:
            self.plan_route(i)
        return move

    @cython.final
    cdef inline Move take(self, uint32_t link) noexcept nogil:
        if self.counts_links:
            self.observer.count(link)
        return self.wiring.moves[link]

    @cython.final
    cdef inline bint complete(self, Py_ssize_t i) noexcept nogil:
        self.state[i].sums[SERVICES] += 1
        return self.change(i, -1, SERVED, i)

    @cython.final
    cdef inline void send_on(self, Py_ssize_t i, int32_t customer) noexcept nogil:
        """Route a served customer, which has already left its queue."""
        cdef Move move = self.route(i)
        cdef Py_ssize_t target = move.port >> 2
        if move.port & 3 == CUSTOMER and target < self.queues:
            self.join(target, i, customer)
            return
        self.exits += 1
        if self.follows_customers:
            self.depart(customer, WAS_SERVED)
        if move.port & 3 == SIGNAL:
            self.signal(target, i)
        elif move.port & 3 == RESET:
            self.reset(target, i)

    @cython.final
    cdef inline void come_in(self, Move move) noexcept nogil:
        if move.port & 3 == CUSTOMER:
            self.arrivals += 1
            self.join(move.port >> 2, self.queues, FROM_OUTSIDE)
        elif move.port & 3 == SIGNAL:
            self.signal(move.port >> 2, self.queues)
        else:
            self.reset(move.port >> 2, self.queues)

    @cython.final
    cdef inline void join(self, Py_ssize_t i, Py_ssize_t source, int32_t customer) noexcept nogil:
        if self.state[i].length >= self.rules[i].capacity:
            self.losses += 1
            self.report(i, LOST, source)
            if self.follows_customers:
                self.turn_away(i, customer)
            return
        if self.follows_customers:
            self.admit(i, customer)
        if self.change(i, 1, ARRIVED, source):
            self.reschedule(i)

    @cython.final
    cdef void reset(self, Py_ssize_t i, Py_ssize_t source) noexcept nogil:
        if self.state[i].length:
            return
        cdef int64_t count = 1 + whole(floor(next_exponential(&self.stock) / -log(self.rules[i].refill)))
        self.arrivals += count
        for _ in range(count if self.follows_customers else 0):
            if not self.admit(i, NOBODY):
                break
        self.change(i, count, REFILLED, source)
        self.reschedule(i)

    @cython.final
    cdef void signal(self, Py_ssize_t i, Py_ssize_t source) noexcept nogil:
        """One signal, and the whole chain that it sets off: a loop, since that can be as long as the population."""
        cdef Queue *queue
        cdef Rule *rule
        cdef Move move
        cdef int64_t exposed, count
        cdef int32_t victim = NOBODY
        cdef bint moves_on
        self.chain_at = -1
        while True:
            queue, rule = self.state + i, self.rules + i
            exposed = queue.length
            if rule.protected:
                exposed = 0 if rule.discipline == SHARING else queue.length - queue.busy
            if exposed == 0 or (rule.per_server and next_uniform(&self.stock) * rule.servers >= queue.busy):
                self.report(i, MISSED, source)
                return
            if self.wiring.triggers[i].columns == NULL:
                break
            move = self.take(pick(self.wiring.triggers[i], next_bits(&self.stock)))
            if move.port >> 2 >= self.queues:
                break

            moves_on = move.port & 3 == CUSTOMER
            if self.follows_customers:
                victim = self.evict(i, WAS_MOVED if moves_on else WAS_KILLED, exposed == 1)
            queue.sums[KILLS] += 1
            if self.change(i, -1, MOVED if moves_on else KILLED, source):
                self.reschedule(i)
            if moves_on:
                self.join(move.port >> 2, i, victim)
                return
            self.kills += 1
            i, source = move.port >> 2, i
            self.work -= 1
            if self.work < 0:
                self.chain_at, self.chain_from = i, source
                return

        count = rule.batch or whole(self.options.batch_size[pick(self.options.batches[i], next_bits(&self.stock))])
        count = min(count, exposed)
        for _ in range(count if self.follows_customers else 0):
            self.evict(i, WAS_KILLED, count == exposed)
        queue.sums[KILLS] += count
        self.kills += count
        if self.change(i, -count, KILLED, source):
            self.reschedule(i)

    @cython.final
    cdef void collect(self, double *row) noexcept nogil:
        cdef Py_ssize_t i, measure
        for i in range(self.queues):
            settle_sums(self.state + i, self.clock)
            self.state[i].sums[BUSY_TIME] *= 0 if self.rules[i].servers == UNLIMITED else 1.0 / self.rules[i].servers
            self.state[i].sums[BUSY_TIME] /= self.ticks_per_unit
            self.state[i].sums[LENGTH_TIME] /= self.ticks_per_unit
            for measure in range(4):
                row[measure * self.queues + i] += self.state[i].sums[measure]
                self.state[i].sums[measure] = 0

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        """Queue i's busy servers, or those whom they serve, have changed."""

    cdef bint admit(self, Py_ssize_t i, int32_t customer) noexcept nogil:
        """Let a customer in, if there is memory for it."""

    cdef void turn_away(self, Py_ssize_t i, int32_t customer) noexcept nogil:
        pass

    cdef int32_t evict(self, Py_ssize_t i, Fate fate, bint everyone) noexcept nogil:
        """Take out one victim; if `everyone` exposed is to go, the order does not matter."""

    cdef void depart(self, int32_t customer, Fate fate) noexcept nogil:
        pass


cdef inline void settle_sums(Queue *queue, double clock) noexcept nogil:
    cdef double elapsed = clock - queue.since
    queue.sums[BUSY_TIME] += elapsed * queue.busy
    queue.sums[LENGTH_TIME] += elapsed * queue.length
    queue.since = clock
