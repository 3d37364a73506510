# The event kernel that follows each customer: for general service times, sojourns and records.

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, realloc

from rooms cimport (
    ANYONE, AT_RANDOM, END, FIRST_COME, IN_SERVICE, NEWEST, OLDEST, PREEMPTIVE, PRESENT, SHARING, WAITING,
    Customer, Neighbours, Room, chain_in, chain_out, make_room, newest, oldest, start_serving, start_waiting,
    stop_serving, stop_waiting,
)
from sampling cimport next_exponential, next_uniform
from tournament cimport schedule


class TooManyCustomers(Exception):
    """More are present than a `CustomerKernel` may follow."""


@cython.final
cdef class CustomerKernel(EventKernel):
    """`service_laws` gives each queue's position in `durations`, or -1. At most `most` can be present at once."""

    cdef Customer *pool
    cdef Room *rooms
    cdef int32_t size, most, vacant  # vacant customers are chained through `place`
    cdef int64_t numbered
    cdef Ledger ledger
    cdef bint keeps_sojourns, keeps_records, crowded
    cdef bint is_open  # whether any customer can arrive from outside

    def __init__(self, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator, Observer observer,
                 durations, stream_laws, const int32_t[::1] service_laws, int32_t most):
        cdef Py_ssize_t i
        owner = []
        self.rooms = <Room *>allocate(owner, wiring.queues * sizeof(Room))
        self.follows_customers, self.size, self.most = True, wiring.queues, wiring.queues + most
        if not self.grow():
            raise MemoryError
        for i in range(wiring.first[wiring.queues], wiring.rate.shape[0]):
            self.is_open |= wiring.moves[i].port & 3 == CUSTOMER
        self.ledger = None if observer is None else observer.ledger
        self.keeps_sojourns = self.ledger is not None and self.ledger.has_sums
        self.keeps_records = self.ledger is not None and self.ledger.visits is not None
        for i in range(wiring.queues):
            self.pool[i].links[PRESENT] = self.pool[i].links[WAITING] = Neighbours(i, i)
            self.rooms[i].anchor, self.rooms[i].law, self.rooms[i].pace = i, service_laws[i], 1
        EventKernel.__init__(self, wiring, rules, initial, bit_generator, observer, durations, stream_laws)
        self.memory += owner
        for i in range(wiring.queues):
            for _ in range(initial[i]):
                if not self.admit(i, NOBODY):
                    break
            self.reschedule(i)

    def __del__(self):
        cdef Py_ssize_t i
        for i in range(self.queues):
            free(self.rooms[i].heap.members)
            free(self.rooms[i].bag.members)
        free(self.pool)

    cdef raise_any_error(self):
        EventKernel.raise_any_error(self)
        if self.crowded and self.size == self.most:
            raise TooManyCustomers
        if self.crowded:
            raise MemoryError("There is no memory left for the customers who are present.")

    def record_those_present(self):
        cdef Py_ssize_t i
        cdef int32_t c
        cdef Customer *customer
        for i in range(self.queues):
            self.tick(i)
            c = oldest(self.pool, self.rooms + i, PRESENT)
            while c != i:
                customer = self.pool + c
                self.ledger.record(customer.number, i, IS_PRESENT, self.time_of(customer.arrived),
                                   self.time_of(customer.started), NAN,
                                   (customer.served + (self.rooms[i].clock if customer.in_service else 0))
                                   / self.ticks_per_unit)
                c = customer.links[PRESENT].newer

    cdef inline void tick(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        if self.rules[i].discipline == SHARING:
            room.clock += (self.clock - room.since) * room.pace
            room.since = self.clock
        else:
            room.clock = self.clock

    cdef inline int32_t newcomer(self, bint counts_end_to_end) noexcept nogil:
        if self.vacant == END and not self.grow():
            return END
        cdef int32_t c = self.vacant
        self.vacant = self.pool[c].place
        self.pool[c].number, self.pool[c].entered = self.numbered, self.clock if counts_end_to_end else NAN
        self.numbered += 1
        return c

    cdef bint grow(self) noexcept nogil:
        cdef int32_t c, size = min(2 * self.size + 64, self.most)
        cdef void *pool = realloc(self.pool, size * sizeof(Customer)) if size > self.size else NULL
        if pool == NULL:
            return False
        self.pool = <Customer *>pool
        for c in range(self.size, size):
            self.pool[c].place = c + 1 if c + 1 < size else END
        self.vacant, self.size = self.size, size
        return True

    cdef bint enlarge(self, Py_ssize_t i, int32_t count) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef Rule *rule = self.rules + i
        room.fits = count
        if rule.discipline == AT_RANDOM or rule.victim == ANYONE:
            if not make_room(&room.bag, count):
                return False
        return make_room(&room.heap, count if rule.discipline == SHARING else min(count, rule.servers))

    cdef bint admit(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef Rule *rule = self.rules + i
        cdef int32_t ousted, present = room.heap.count + room.waiting + 1
        if c < 0:
            c = self.newcomer(c == FROM_OUTSIDE or not self.is_open)
        if c == END or (present > room.fits and not self.enlarge(i, 2 * present)):
            self.crowded, self.work = True, 0
            return False
        self.tick(i)
        cdef Customer *customer = self.pool + c
        customer.arrived, customer.started, customer.work, customer.served = self.clock, NAN, -1, 0
        customer.in_service = False
        if rule.discipline == PREEMPTIVE and room.heap.count == rule.servers:
            # Those in service are the newest, so the oldest of them comes just after all who wait.
            ousted = self.pool[newest(self.pool, room, WAITING)].links[PRESENT].newer
            stop_serving(self.pool, room, ousted)
            start_waiting(self.pool, room, ousted)
            if self.least_clock and room.law >= 0:
                self.pool[ousted].work = snap(self.pool[ousted].work, 2.0**-50 * self.clock)
        chain_in(self.pool, room, PRESENT, c)
        if room.heap.count < rule.servers or rule.discipline == SHARING:
            self.serve(i, c)
            self.service_changed = True
        else:
            start_waiting(self.pool, room, c)
        return True

    cdef inline void serve(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef Customer *customer = self.pool + c
        cdef int32_t law = self.rooms[i].law
        if customer.work < 0:
            customer.started = self.clock
            if law < 0:
                customer.work = self.state[i].mean_service * next_exponential(&self.stock)
            else:
                customer.work = self.durations.draw(law)
        start_serving(self.pool, self.rooms + i, c)

    cdef inline void serve_next(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef int32_t c = newest(self.pool, room, WAITING)
        if self.rules[i].discipline == FIRST_COME:
            c = oldest(self.pool, room, WAITING)
        elif self.rules[i].discipline == AT_RANDOM:
            c = room.bag.members[self.any_of(room.waiting)]
        stop_waiting(self.pool, room, c)
        self.serve(i, c)

    cdef inline int32_t any_of(self, int32_t count) noexcept nogil:
        return <int32_t>(next_uniform(&self.stock) * count)

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef double due = INFINITY
        self.service_changed = False
        while room.heap.count < self.rules[i].servers and room.waiting:
            self.serve_next(i)
        if room.heap.count:
            due = self.pool[room.heap.members[0]].work
            if self.rules[i].discipline == SHARING:
                room.pace = min(1.0, <double>self.rules[i].servers / room.heap.count)
                due = max(due - room.clock, 0.0) / room.pace
                if self.least_clock and room.law >= 0:
                    due = snap(self.clock + snap(due, 2.0**-46 * self.clock), 2.0**-46 * self.clock)
                    due = max(due, self.clock)
                else:
                    due += self.clock
        elif self.rules[i].discipline == SHARING:
            room.clock = 0
        schedule(self.calendar, i, due)

    cdef void finish_service(self, Py_ssize_t i) noexcept nogil:
        cdef int32_t c = self.rooms[i].heap.members[0]
        self.tick(i)
        self.release(i, c, WAS_SERVED)
        self.complete(i)
        self.reschedule(i)
        self.send_on(i, c)

    cdef int32_t evict(self, Py_ssize_t i, Fate fate, bint everyone) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef Rule *rule = self.rules + i
        cdef int exposed = WAITING if rule.protected else PRESENT
        cdef int32_t c
        self.tick(i)
        if rule.victim == NEWEST or everyone:
            c = newest(self.pool, room, exposed)
        elif rule.victim == OLDEST:
            c = oldest(self.pool, room, exposed)
        elif rule.victim == IN_SERVICE:
            if room.heap.count == 0:  # a batch has taken them all, and goes on with whoever is next
                self.serve_next(i)
            c = room.heap.members[self.any_of(room.heap.count)]
        else:
            c = self.any_of(room.waiting + (0 if rule.protected else room.heap.count))
            c = room.bag.members[c] if c < room.waiting else room.heap.members[c - room.waiting]
        self.release(i, c, fate)
        if fate == WAS_KILLED:
            self.depart(c, fate)
        return c

    cdef inline void release(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil:
        cdef Customer *customer = self.pool + c
        if customer.in_service:
            stop_serving(self.pool, self.rooms + i, c)
            self.service_changed = True
        else:
            stop_waiting(self.pool, self.rooms + i, c)
        chain_out(self.pool, PRESENT, c)
        if self.keeps_sojourns:
            self.ledger.stay(i, fate, (self.clock - customer.arrived) / self.ticks_per_unit)
        if self.keeps_records:
            self.record(i, customer, fate)

    cdef void record(self, Py_ssize_t i, Customer *customer, Fate fate) noexcept nogil:
        cdef double arrived = self.time_of(customer.arrived), now = self.time_of(self.clock)
        self.ledger.record(customer.number, i, fate, arrived, self.time_of(customer.started), now,
                           min(customer.served / self.ticks_per_unit, now - arrived))

    cdef void turn_away(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef double now = self.time_of(self.clock)
        if self.keeps_records:
            self.ledger.record(self.numbered if c < 0 else self.pool[c].number, i, WAS_LOST, now, NAN, now, 0)
        if c < 0:
            self.numbered += 1
        else:
            self.depart(c, WAS_LOST)

    cdef void depart(self, int32_t c, Fate fate) noexcept nogil:
        if self.keeps_sojourns and fate != WAS_LOST and not isnan(self.pool[c].entered):
            self.ledger.stay(self.queues, fate, (self.clock - self.pool[c].entered) / self.ticks_per_unit)
        self.pool[c].place, self.vacant = self.vacant, c

    cdef void move_origin(self, double shift) noexcept nogil:
        cdef Py_ssize_t i
        cdef int32_t c
        cdef Customer *customer
        cdef double own, limit = self.longest_clock * (1 + self.size / 64)  # so that walking them all stays cheap
        if self.clock < (power_of_two(min(limit, EXACT_TICKS)) if self.least_clock else limit):
            return
        for i in range(self.queues):
            self.tick(i)
            own = self.rooms[i].clock if self.rules[i].discipline == SHARING else shift
            c = oldest(self.pool, self.rooms + i, PRESENT)
            while c != i:
                customer = self.pool + c
                customer.entered -= shift
                customer.arrived -= shift
                customer.started -= shift
                if customer.in_service:
                    customer.work -= own
                    customer.served += own
                c = customer.links[PRESENT].newer
            self.rooms[i].clock -= own
            self.rooms[i].since -= shift
        EventKernel.move_origin(self, shift)
