cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from ..enums cimport (
    CUSTOMER, DISCIPLINE_FCFS, DISCIPLINE_LCFS_PREEMPTIVE, DISCIPLINE_PS, DISCIPLINE_RANDOM, FATE_KILLED, FATE_LOST,
    FATE_PRESENT, FATE_SERVED, VICTIM_IN_SERVICE, VICTIM_NEWEST, VICTIM_OLDEST, VICTIM_RANDOM, Fate,
)
from ..inputs.durations cimport next_duration
from ..inputs.rules cimport Rule, Rules
from ..inputs.wiring cimport Wiring, kind_of
from ..measurement.ledger cimport add_sojourn
from ..measurement.observer cimport Observer
from ..structures.index_list cimport reserve
from ..structures.memory cimport allocate
from ..structures.sampling cimport next_exponential, next_uniform
from ..structures.tournament cimport schedule
from .clock cimport duration_of, has_ties, postponed_most, snap, time_of
from .event cimport EventKernel
from .family cimport FROM_OUTSIDE, NOBODY
from .pool cimport NO_VACANCY, PRESENT, WAITING, Customer, Neighbours, grow_pool, take_vacant, vacate
from .rooms cimport Room, link, newest, oldest, start_serving, start_waiting, stop_serving, stop_waiting, unlink
from .script cimport Script, decide, scripted_below, scripted_option, scripted_toss
from .steps cimport complete_service, send_on

# Rounding errors, as shares of the clock's reading: of a difference of two readings, and of the many steps of sharing.
cdef double SUBTRACTION_ERROR = 2.0**-50
cdef double SHARING_ERROR = 2.0**-46


class TooManyCustomers(Exception):
    """More are present than a `CustomerKernel` may follow."""


@cython.final
cdef class CustomerKernel(EventKernel):
    """`service_laws` gives each queue's position in `durations`, or -1. At most `most` can be present at once."""

    def __init__(self, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator, Observer observer,
                 durations, stream_laws, const int32_t[::1] service_laws, int32_t most):
        cdef Py_ssize_t i, k, n = wiring.queues
        self.follows_customers = True
        if observer is not None and observer.ledger is not None:
            self.ledger = observer.ledger
            self.keeps_sojourns = self.ledger.has_sums
            self.keeps_records = self.ledger.visits is not None
        for k in range(wiring.first[n], wiring.first[n + 1]):
            if kind_of(wiring.moves[k]) == CUSTOMER:
                self.is_open = True

        # The rooms come first, since the base class schedules each queue.
        self.rooms = <Room *>allocate(self.memory, n * sizeof(Room))
        self.pool.size = n
        self.pool.most = n + most
        if not grow_pool(&self.pool):
            raise MemoryError("There is no memory left for the customers.")
        for i in range(n):
            self.pool.customers[i].rings[PRESENT] = Neighbours(i, i)
            self.pool.customers[i].rings[WAITING] = Neighbours(i, i)
            self.rooms[i].anchor = i
            self.rooms[i].law = service_laws[i]
            self.rooms[i].pace = 1
        EventKernel.__init__(self, wiring, rules, initial, bit_generator, observer, durations, stream_laws)
        for i in range(n):
            for _ in range(initial[i]):
                if not self.admit(i, NOBODY):
                    break
            self.reschedule(i)

    def __del__(self):  # by the time of __dealloc__, `memory` may be gone
        cdef Py_ssize_t i
        for i in range(self.queues):
            free(self.rooms[i].heap.members)
            free(self.rooms[i].bag.members)
        free(self.pool.customers)

    def record_those_present(self):
        cdef Py_ssize_t i
        cdef int32_t c
        for i in range(self.queues):
            self.update_room_clock(i)
            c = oldest(self.pool.customers, self.rooms + i, PRESENT)
            while c != self.rooms[i].anchor:
                self.record(i, c, FATE_PRESENT)
                c = self.pool.customers[c].rings[PRESENT].newer

    cdef int raise_any_error(self) except -1:
        EventKernel.raise_any_error(self)
        if self.out_of_room and self.pool.size == self.pool.most:
            raise TooManyCustomers
        if self.out_of_room:
            raise MemoryError("There is no memory left for the customers.")

    cdef inline void update_room_clock(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        if self.rules[i].discipline == DISCIPLINE_PS:
            room.clock += (self.clock.ticks - room.since) * room.pace
            room.since = self.clock.ticks
        else:
            room.clock = self.clock.ticks

    cdef inline int32_t any_below(self, int32_t count) noexcept nogil:
        if self.script:
            return scripted_below(self.script, count)
        return <int32_t>(next_uniform(&self.random) * count)

    # Coming in.

    cdef inline int32_t newcomer(self, bint from_outside) noexcept nogil:
        cdef int32_t c = take_vacant(&self.pool)
        if c != NO_VACANCY:
            self.pool.customers[c].number = self.next_number
            self.pool.customers[c].entered = self.clock.ticks if from_outside or not self.is_open else NAN
            self.next_number += 1
        return c

    cdef bint enlarge(self, Py_ssize_t i, int32_t count) noexcept nogil:
        """Make room for `count` to be present, and tell whether there was memory for it."""
        cdef Room *room = self.rooms + i
        cdef Rule *rule = self.rules + i
        if rule.discipline == DISCIPLINE_RANDOM or rule.victim == VICTIM_RANDOM:
            if not reserve(&room.bag, count):
                return False
        if not reserve(&room.heap, count if rule.discipline == DISCIPLINE_PS else min(count, rule.servers)):
            return False
        room.fits = count
        return True

    cdef bint admit(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef Rule *rule = self.rules + i
        cdef int32_t present = room.heap.count + room.waiting + 1
        if c < 0:
            c = self.newcomer(c == FROM_OUTSIDE)
        if c == NO_VACANCY or (present > room.fits and not self.enlarge(i, 2 * present)):
            self.out_of_room = True
            self.budget = 0
            return False
        self.update_room_clock(i)
        cdef Customer *customer = self.pool.customers + c
        customer.arrived = self.clock.ticks
        customer.started = NAN
        customer.work = -1
        customer.served = 0
        customer.in_service = False
        if rule.discipline == DISCIPLINE_LCFS_PREEMPTIVE and room.heap.count == rule.servers:
            self.preempt(i)
        link(self.pool.customers, room, PRESENT, c)
        if room.heap.count < rule.servers or rule.discipline == DISCIPLINE_PS:
            self.serve(i, c)
            self.service_changed = True
        else:
            start_waiting(self.pool.customers, room, c)
        return True

    cdef void turn_away(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef double now = time_of(&self.clock, self.clock.ticks)
        cdef int64_t number
        if c < 0:
            number = self.next_number
            self.next_number += 1
        else:
            number = self.pool.customers[c].number
            self.depart(c, FATE_LOST)
        if self.keeps_records:
            self.ledger.record(number, i, FATE_LOST, now, NAN, now, 0)

    # Service.

    cdef void preempt(self, Py_ssize_t i) noexcept nogil:
        """Free the server of the oldest in service. Those are the newest present, so it is next after all who wait."""
        cdef Room *room = self.rooms + i
        cdef Customer *customers = self.pool.customers
        cdef int32_t c = customers[newest(customers, room, WAITING)].rings[PRESENT].newer
        stop_serving(customers, room, c)
        start_waiting(customers, room, c)
        if has_ties(&self.clock) and room.law >= 0:
            customers[c].work = snap(customers[c].work, SUBTRACTION_ERROR * self.clock.ticks)

    cdef inline void serve(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef Customer *customer = self.pool.customers + c
        cdef int32_t law = self.rooms[i].law
        if customer.work < 0:
            customer.started = self.clock.ticks
            if law < 0:
                customer.work = self.state[i].mean_service * next_exponential(&self.random)
            else:
                customer.work = next_duration(self.durations, law)
        start_serving(self.pool.customers, self.rooms + i, c)

    cdef inline void serve_next(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef int32_t c
        if self.rules[i].discipline == DISCIPLINE_FCFS:
            c = oldest(self.pool.customers, room, WAITING)
        elif self.rules[i].discipline == DISCIPLINE_RANDOM:
            c = room.bag.members[self.any_below(room.waiting)]
        else:
            c = newest(self.pool.customers, room, WAITING)
        stop_waiting(self.pool.customers, room, c)
        self.serve(i, c)

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef double due = INFINITY
        self.service_changed = False
        while room.heap.count < self.rules[i].servers and room.waiting:
            self.serve_next(i)
        if self.rules[i].discipline == DISCIPLINE_PS:
            due = self.due_under_sharing(i)
        elif room.heap.count:
            due = self.pool.customers[room.heap.members[0]].work
        schedule(self.calendar, i, due)

    cdef inline double due_under_sharing(self, Py_ssize_t i) noexcept nogil:
        """Set the room's pace for those now present, and return when the first of them will be done."""
        cdef Room *room = self.rooms + i
        if room.heap.count == 0:
            room.clock = 0  # which keeps it fine
            return INFINITY
        room.pace = min(1.0, <double>self.rules[i].servers / room.heap.count)
        cdef double now = self.clock.ticks
        cdef double delay = max(self.pool.customers[room.heap.members[0]].work - room.clock, 0.0) / room.pace
        if has_ties(&self.clock) and room.law >= 0:  # three thirds of a tick must make a whole one
            return max(snap(now + snap(delay, SHARING_ERROR * now), SHARING_ERROR * now), now)
        return now + delay

    cdef void finish_service(self, Py_ssize_t i) noexcept nogil:
        self.finish_customer(i, self.rooms[i].heap.members[0])

    cdef inline void finish_customer(self, Py_ssize_t i, int32_t c) noexcept nogil:
        self.update_room_clock(i)
        self.release(i, c, FATE_SERVED)
        complete_service(self, i)
        self.reschedule(i)
        send_on(self, i, c)

    # Leaving.

    cdef int32_t evict(self, Py_ssize_t i, Fate fate, bint everyone) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef Rule *rule = self.rules + i
        cdef int exposed = WAITING if rule.protected else PRESENT
        cdef int32_t c
        self.update_room_clock(i)
        if rule.victim == VICTIM_NEWEST or everyone:
            c = newest(self.pool.customers, room, exposed)
        elif rule.victim == VICTIM_OLDEST:
            c = oldest(self.pool.customers, room, exposed)
        elif rule.victim == VICTIM_IN_SERVICE:
            if room.heap.count == 0:  # a batch has taken them all, and goes on with whoever is next
                self.serve_next(i)
            c = self.any_victim(i, 0, room.heap.count)
        else:
            c = self.any_victim(i, room.waiting, 0 if rule.protected else room.heap.count)
        self.release(i, c, fate)
        if fate == FATE_KILLED:
            self.depart(c, fate)
        return c

    cdef inline int32_t any_victim(self, Py_ssize_t i, int32_t waiting, int32_t serving) noexcept nogil:
        """At random, from so many who wait (all or none) and so many in service."""
        cdef Room *room = self.rooms + i
        cdef int32_t k
        if self.script and self.rules[i].discipline != DISCIPLINE_LCFS_PREEMPTIVE:
            # Places in the line do not matter here, and all who wait are alike, which saves many outcomes.
            if scripted_toss(self.script, waiting, serving):
                return room.bag.members[0]
            return scripted_by_work(self.script, self.pool.customers, room.heap.members, serving)
        k = self.any_below(waiting + serving)
        return room.bag.members[k] if k < waiting else room.heap.members[k - waiting]

    cdef inline void release(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil:
        """End a visit."""
        cdef Customer *customer = self.pool.customers + c
        if customer.in_service:
            stop_serving(self.pool.customers, self.rooms + i, c)
            self.service_changed = True
        else:
            stop_waiting(self.pool.customers, self.rooms + i, c)
        unlink(self.pool.customers, PRESENT, c)
        if self.keeps_sojourns:
            add_sojourn(self.ledger, i, fate, duration_of(&self.clock, self.clock.ticks - customer.arrived))
        if self.keeps_records:
            self.record(i, c, fate)

    cdef void record(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil:
        cdef Customer *customer = self.pool.customers + c
        cdef double arrived = time_of(&self.clock, customer.arrived), started = time_of(&self.clock, customer.started)
        cdef double end = NAN, served
        if fate == FATE_PRESENT:
            served = duration_of(&self.clock, customer.served + (self.rooms[i].clock if customer.in_service else 0))
        else:
            end = time_of(&self.clock, self.clock.ticks)
            served = min(duration_of(&self.clock, customer.served), end - arrived)  # more by rounding alone
        self.ledger.record(customer.number, i, fate, arrived, started, end, served)

    cdef void depart(self, int32_t c, Fate fate) noexcept nogil:
        cdef double entered = self.pool.customers[c].entered
        if self.keeps_sojourns and fate != FATE_LOST and not isnan(entered):
            add_sojourn(self.ledger, self.queues, fate, duration_of(&self.clock, self.clock.ticks - entered))
        vacate(&self.pool, c)

    cdef void move_origin(self, double shift) noexcept nogil:
        cdef Py_ssize_t i
        cdef double room_shift
        if self.clock.ticks < postponed_most(&self.clock, 1 + self.pool.size // 64):  # so that the walk stays cheap
            return
        for i in range(self.queues):
            self.update_room_clock(i)
            room_shift = self.rooms[i].clock if self.rules[i].discipline == DISCIPLINE_PS else shift
            shift_times(self.pool.customers, self.rooms + i, shift, room_shift)
        EventKernel.move_origin(self, shift)


cdef int32_t scripted_by_work(Script *script, Customer *customers, int32_t *members, int32_t count) noexcept nogil:
    """Any of `members`. Those with the same work left are one option, and options go by rising work."""
    cdef int32_t option = scripted_option(script), chosen = 0, alike = 0, left = count, k
    cdef double work, below = -1
    for _ in range(option + 1):
        work = INFINITY
        for k in range(count):
            if below < customers[members[k]].work < work:
                chosen = members[k]
                work = customers[chosen].work
                alike = 0
            alike += customers[members[k]].work == work
        left -= alike
        below = work
    decide(script, option, <double>alike / count, left > 0)
    return chosen


cdef void shift_times(Customer *customers, Room *room, double shift, double room_shift) noexcept nogil:
    """Take `shift` off each reading of the kernel's clock in a room, and `room_shift` off those of the room's own."""
    cdef int32_t c = oldest(customers, room, PRESENT)
    while c != room.anchor:
        customers[c].entered -= shift
        customers[c].arrived -= shift
        customers[c].started -= shift
        if customers[c].in_service:
            customers[c].work -= room_shift
            customers[c].served += room_shift
        c = customers[c].rings[PRESENT].newer
    room.clock -= room_shift
    room.since -= shift
