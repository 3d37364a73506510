cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from ..enums cimport (
    CUSTOMER, DISCIPLINE_FCFS, DISCIPLINE_LCFS, DISCIPLINE_LCFS_PREEMPTIVE, DISCIPLINE_PS, DISCIPLINE_RANDOM,
    FATE_LOST, FATE_PRESENT, FATE_SERVED, HAPPENING_SERVICE, SERVICES, VICTIM_IN_SERVICE, VICTIM_NEWEST,
    VICTIM_OLDEST, VICTIM_RANDOM, Fate,
)
from ..inputs.durations cimport next_duration
from ..inputs.rules cimport Rule, Rules
from ..inputs.wiring cimport Wiring, kind_of
from ..measurement.ledger cimport add_journey, add_visit
from ..measurement.observer cimport Observer
from ..structures.calendar cimport set_due
from ..structures.index_list cimport reserve
from ..structures.memory cimport allocate
from ..structures.sampling cimport next_exponential, next_uniform
from .clock cimport duration_of, has_ties, postponed_most, snap, time_of
from .event cimport EventKernel
from .family cimport FROM_OUTSIDE, NOBODY
from .pool cimport NO_VACANCY, PRESENT, WAITING, Customer, free_pool, start_pool, take_vacant, vacate
from .rooms cimport (
    Room, link, newest, oldest, return_to_line, shift_room, start_serving, start_waiting, stop_serving, stop_waiting,
    unlink,
)
from .steps cimport class_of, complete_service, queue_of, send_on

# Rounding errors, as shares of the clock's reading: of a difference of two readings, and of the many steps of sharing.
cdef double SUBTRACTION_ERROR = 2.0**-50
SHARING_ERROR = 2.0**-46


class TooManyCustomers(Exception):
    """More are present than a `CustomerKernel` may follow."""


cdef class CustomerKernel(EventKernel):
    """`service_laws` gives each place's position in `durations`, or -1. At most `most` can be present at once."""

    def __init__(self, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator, Observer observer,
                 durations, stream_laws, const int32_t[::1] service_laws, int32_t most):
        cdef Py_ssize_t i, k, n = wiring.queues
        cdef Room *room
        self.follows_customers = True
        EventKernel.__init__(self, wiring, rules, initial, bit_generator, observer, durations, stream_laws)
        if observer is not None and observer.ledger is not None:
            self.ledger = observer.ledger
            self.keeps_sojourns = self.ledger.has_sums
            self.keeps_records = self.ledger.visits is not None
        for k in range(wiring.first[n], wiring.first[n + 1]):
            if kind_of(wiring.moves[k]) == CUSTOMER:
                self.is_open = True

        self.rooms = <Room *>allocate(self.memory, n * sizeof(Room))
        if not start_pool(&self.pool, n, most):
            raise MemoryError("There is no memory left for the customers.")
        for i in range(n):
            room = self.rooms + i
            room.anchor = i
            room.law = service_laws[i]
            room.pace = 1
            room.servers = self.rules[i].servers
            room.serves_all = room.has_own_clock = self.rules[i].discipline == DISCIPLINE_PS
        self.begin(initial)

    cdef void begin(self, const int64_t[::1] initial) noexcept:
        cdef Py_ssize_t i, place, classes = self.options.classes
        for i in range(self.first_cell):
            if self.is_extended:  # all stand in line before a server chooses
                self.rooms[i].servers = 0
            place = self.first_cell + i * classes if classes else i
            for place in range(place, place + max(classes, 1)):
                for _ in range(initial[place]):
                    if not self.admit(place, NOBODY):
                        return
            self.rooms[i].servers = self.rules[i].servers
            self.reschedule(i)

    def __del__(self):  # by the time of __dealloc__, `memory` may be gone
        cdef Py_ssize_t i
        for i in range(self.queues if self.rooms else 0):
            free(self.rooms[i].heap.members)
            free(self.rooms[i].bag.members)
        self.rooms = NULL
        free_pool(&self.pool)

    def record_those_present(self):
        cdef Py_ssize_t i
        cdef int32_t c
        for i in range(self.first_cell):
            update_room_clock(self, i)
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

    cdef void note_change(self, int32_t c, Status before, Status after) noexcept nogil:
        pass

    cdef int32_t most_urgent(self, Py_ssize_t i) noexcept nogil:
        return NOBODY

    cdef int64_t servers_present(self, Py_ssize_t i) noexcept nogil:
        return self.rules[i].servers

    # Coming in.

    @cython.final
    cdef bint run_out_of_room(self) noexcept nogil:
        self.out_of_room = True
        self.budget = 0
        return False

    @cython.final
    cdef bint enlarge(self, Py_ssize_t place, int32_t count) noexcept nogil:
        """Make room for `count` to be present, and tell whether there was memory for it."""
        cdef Room *room = self.rooms + place
        cdef Rule *rule = self.rules + place
        if rule.discipline == DISCIPLINE_RANDOM or rule.victim == VICTIM_RANDOM:
            if not reserve(&room.bag, count):
                return self.run_out_of_room()
        if not reserve(&room.heap, count if rule.discipline == DISCIPLINE_PS else min(count, rule.servers)):
            return self.run_out_of_room()
        room.fits = count
        return True

    cdef bint admit(self, Py_ssize_t place, int32_t c) noexcept nogil:
        cdef Py_ssize_t i = queue_of(self, place)
        cdef Room *room = self.rooms + i
        cdef int32_t present = room.heap.count + room.waiting + 1
        if c < 0:
            c = newcomer(self, place, c == FROM_OUTSIDE)
        if c == NO_VACANCY or (present > room.fits and not self.enlarge(i, 2 * present)):
            return False
        update_room_clock(self, i)
        cdef Customer *customers = self.pool.customers
        cdef Customer *customer = customers + c
        customer.cell = place
        customer.arrived = self.clock.ticks
        customer.started = NAN
        customer.work = -1
        customer.served = customer.waited = 0
        customer.in_service = False
        if self.rules[i].discipline == DISCIPLINE_LCFS_PREEMPTIVE and 0 < room.servers == room.heap.count:
            # Those in service are the newest present, so the oldest of them is next after all who wait.
            self.preempt(i, customers[newest(customers, room, WAITING)].rings[PRESENT].newer)
        link(customers, room, PRESENT, c)
        if room.heap.count < room.servers or room.serves_all:
            serve(self, room, c, ABSENT)
            self.service_changed = True
            return True
        start_waiting(customers, room, c)
        customer.waited -= self.clock.ticks
        if self.is_extended:
            self.note_change(c, ABSENT, WAITS)
        return True

    cdef int32_t turn_away(self, Py_ssize_t place, int32_t c) noexcept nogil:
        cdef double now = time_of(&self.clock, self.clock.ticks)
        if c < 0:
            c = newcomer(self, place, c == FROM_OUTSIDE)
        if self.keeps_records and c != NO_VACANCY:
            self.ledger.record(self.pool.customers[c].number, place, FATE_LOST, now, NAN, now, 0)
        return c

    # Service.

    @cython.final
    cdef void preempt(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef Customer *customers = self.pool.customers
        stop_serving(customers, room, c)
        if self.rules[i].discipline == DISCIPLINE_LCFS_PREEMPTIVE:
            return_to_line(customers, room, c, False)
        elif self.rules[i].protected:
            return_to_line(customers, room, c, True)
        else:  # under priorities only a signal that spares those in service reads the order of the whole line
            start_waiting(customers, room, c)
        customers[c].waited -= self.clock.ticks
        if has_ties(&self.clock) and self.rooms[customers[c].cell].law >= 0:
            customers[c].work = snap(customers[c].work, SUBTRACTION_ERROR * self.clock.ticks)
        if self.is_extended:
            self.note_change(c, SERVING, WAITS)

    @cython.final
    cdef void serve_next(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef int discipline = self.rules[i].discipline
        cdef int32_t c
        if discipline == DISCIPLINE_FCFS:
            c = oldest(self.pool.customers, room, WAITING)
        elif discipline == DISCIPLINE_RANDOM:
            c = any_customer(self, i, room.waiting, 0)
        elif discipline in (DISCIPLINE_LCFS, DISCIPLINE_LCFS_PREEMPTIVE):
            c = newest(self.pool.customers, room, WAITING)
        else:
            c = self.most_urgent(i)
        stop_waiting(self.pool.customers, room, c)
        self.pool.customers[c].waited += self.clock.ticks
        serve(self, room, c, WAITS)

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.rooms + i
        cdef double due = INFINITY
        while room.heap.count < room.servers and room.waiting:
            self.serve_next(i)
        self.service_changed = False
        if room.has_own_clock:
            due = due_by_own_clock(self, i)
        elif room.heap.count:
            due = self.pool.customers[room.heap.members[0]].work
        set_due(&self.calendar, self.first_completion + i, due)

    cdef void finish_service(self, Py_ssize_t i) noexcept nogil:
        self.finish_customer(i, self.rooms[i].heap.members[0])

    cdef void finish_customer(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef Py_ssize_t place = self.pool.customers[c].cell if self.is_extended else i
        update_room_clock(self, i)
        self.release(i, c, FATE_SERVED)
        if self.is_extended:
            count_at_cell(self, c, SERVICES, HAPPENING_SERVICE, place)
        complete_service(self, i)
        self.reschedule(i)
        send_on(self, place, c)

    # Leaving.

    cdef int32_t evict(self, Py_ssize_t i, Fate fate, bint everyone, Py_ssize_t source) noexcept nogil:
        update_room_clock(self, i)
        cdef int32_t c = self.choose_victim(self.pool.customers, i, everyone)
        self.release(i, c, fate)
        return c

    @cython.final
    cdef int32_t choose_victim(self, Customer *layer, Py_ssize_t place, bint everyone) noexcept nogil:
        """From the room of a place, whose rings are in that layer of the pool."""
        cdef Room *room = self.rooms + place
        cdef Rule *rule = self.rules + place
        cdef int exposed = WAITING if rule.protected else PRESENT
        if rule.victim == VICTIM_IN_SERVICE and not (everyone and place < self.first_cell):
            if room.heap.count == 0:  # a batch has taken them all, and goes on with whoever is next
                self.serve_next(place)
            return room.heap.members[0] if everyone else any_customer(self, place, 0, room.heap.count)
        if rule.victim == VICTIM_NEWEST or everyone:
            return newest(layer, room, exposed)
        if rule.victim == VICTIM_OLDEST:
            return oldest(layer, room, exposed)
        return any_customer(self, place, room.waiting, 0 if rule.protected else room.heap.count)

    @cython.final
    cdef void release(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil:
        """End a visit."""
        self.take_out(i, c, ABSENT)
        if self.ledger is not None:
            self.note_visit(i, c, fate)

    @cython.final
    cdef void take_out(self, Py_ssize_t i, int32_t c, Status after) noexcept nogil:
        """Of the queue's room."""
        cdef Customer *customer = self.pool.customers + c
        cdef Status before = SERVING if customer.in_service else WAITS
        if customer.in_service:
            stop_serving(self.pool.customers, self.rooms + i, c)
            self.service_changed = True
        else:
            stop_waiting(self.pool.customers, self.rooms + i, c)
            customer.waited += self.clock.ticks
        unlink(self.pool.customers, PRESENT, c)
        if self.is_extended:
            self.note_change(c, before, after)

    @cython.final
    cdef void note_visit(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil:
        cdef Customer *customer = self.pool.customers + c
        if self.keeps_sojourns:
            add_visit(self.ledger, i, customer.cell, fate,
                      duration_of(&self.clock, self.clock.ticks - customer.arrived),
                      duration_of(&self.clock, customer.waited))
        if self.windows is not None:
            self.windows.visit(i, customer.cell, fate, time_of(&self.clock, customer.arrived),
                               duration_of(&self.clock, self.clock.ticks - customer.arrived),
                               duration_of(&self.clock, customer.waited))
        if self.keeps_records:
            self.record(i, c, fate)

    @cython.final
    cdef void record(self, Py_ssize_t i, int32_t c, Fate fate) noexcept nogil:
        cdef Customer *customer = self.pool.customers + c
        cdef double arrived = time_of(&self.clock, customer.arrived), started = time_of(&self.clock, customer.started)
        cdef double end = NAN, served
        if fate == FATE_PRESENT:
            served = duration_of(&self.clock, customer.served + (self.rooms[i].clock if customer.in_service else 0))
        else:
            end = time_of(&self.clock, self.clock.ticks)
            served = min(duration_of(&self.clock, customer.served), end - arrived)  # more by rounding alone
        self.ledger.record(customer.number, customer.cell, fate, arrived, started, end, served)

    cdef void depart(self, int32_t c, Fate fate) noexcept nogil:
        if c == NO_VACANCY:  # there was no room to follow it, and the run is about to fail
            return
        cdef Customer *customer = self.pool.customers + c
        if self.keeps_sojourns and not isnan(customer.entered):
            add_journey(self.ledger, customer.entered_as, fate,
                        duration_of(&self.clock, self.clock.ticks - customer.entered))
        vacate(&self.pool, c)

    cdef void move_origin(self, double shift) noexcept nogil:
        if self.clock.ticks >= postponed_most(&self.clock, 1 + self.pool.size // 64):  # so that the walk stays cheap
            self.shift_times(shift)

    cdef void shift_times(self, double shift) noexcept nogil:
        cdef Py_ssize_t i
        cdef Room *room
        for i in range(self.first_cell):
            room = self.rooms + i
            update_room_clock(self, i)
            shift_room(self.pool.customers, room, shift, room.clock if room.has_own_clock else shift)
        EventKernel.move_origin(self, shift)


cdef inline int32_t newcomer(CustomerKernel kernel, Py_ssize_t place, bint from_outside) noexcept nogil:
    cdef int32_t c = take_vacant(&kernel.pool)
    if c == NO_VACANCY:
        kernel.run_out_of_room()
        return c
    kernel.pool.customers[c].number = kernel.next_number
    kernel.pool.customers[c].entered = kernel.clock.ticks if from_outside or not kernel.is_open else NAN
    kernel.pool.customers[c].entered_as = class_of(kernel, place)
    kernel.next_number += 1
    return c


cdef inline void serve(CustomerKernel kernel, Room *room, int32_t c, Status before) noexcept nogil:
    cdef Customer *customer = kernel.pool.customers + c
    cdef int32_t law = kernel.rooms[customer.cell].law
    if customer.work < 0:
        customer.started = kernel.clock.ticks
        if law < 0:
            customer.work = kernel.state[customer.cell].mean_service * next_exponential(&kernel.random)
        else:
            customer.work = next_duration(kernel.durations, law)
    start_serving(kernel.pool.customers, room, c)
    if kernel.is_extended:
        kernel.note_change(c, before, SERVING)


cdef inline double due_by_own_clock(CustomerKernel kernel, Py_ssize_t i) noexcept nogil:
    """Set the room's pace for those now in service, and return when the first of them will be done."""
    cdef Room *room = kernel.rooms + i
    if room.heap.count == 0:
        room.clock = 0  # which keeps it fine
        return INFINITY
    room.pace = not room.is_stopped
    if kernel.rules[i].discipline == DISCIPLINE_PS:
        room.pace = min(1.0, <double>room.servers / room.heap.count)
    if room.pace == 0:
        return INFINITY
    cdef Customer *first = kernel.pool.customers + room.heap.members[0]
    cdef double now = kernel.clock.ticks, delay = max(first.work - room.clock, 0.0) / room.pace
    if has_ties(&kernel.clock) and kernel.rooms[first.cell].law >= 0:  # three thirds of a tick must make a whole one
        return max(snap(now + snap(delay, SHARING_ERROR * now), SHARING_ERROR * now), now)
    return now + delay


cdef inline int32_t any_customer(CustomerKernel kernel, Py_ssize_t place, int32_t waiting,
                                 int32_t serving) noexcept nogil:
    """At random, from so many who wait (all or none) and so many in service."""
    cdef Room *room = kernel.rooms + place
    if kernel.script:
        return kernel.script.pick_customer(kernel.script.owner, place, waiting > 0, serving > 0)
    cdef int32_t k = <int32_t>(next_uniform(&kernel.random) * (waiting + serving))
    return room.bag.members[k] if k < waiting else room.heap.members[k - waiting]
