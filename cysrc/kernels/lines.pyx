cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free

from ..enums cimport (
    ABANDONS, BUSY_TIME, CUSTOMER, DISCIPLINE_PRIORITY, DISCIPLINE_PRIORITY_PREEMPTIVE, DISCIPLINE_RANDOM,
    EXTRA_SUM_COUNT, FATE_KILLED, FATE_SERVED, HAPPENING_MISS, KILLS, LENGTH_TIME, SERVICES, SIGNAL, STAFF_TIME,
    SUM_COUNT, WAITING_TIME,
)
from ..inputs.batches cimport UNLIMITED
from ..inputs.durations cimport Durations, next_duration
from ..inputs.operations cimport Operations, Timing
from ..inputs.rules cimport Rule, Rules
from ..inputs.wiring cimport Move, Wiring, kind_of, target_of
from ..measurement.observer cimport Observer
from ..structures.memory cimport allocate
from ..structures.sampling cimport next_uniform
from ..structures.timers cimport about_first_due, first_to_ring, idle_timers, set_timer
from .clock cimport postponed_most, time_of
from .family cimport FamilyKernel, QueueState
from .lone_server cimport join_line, serve_next, take_head, take_victim
from .sharing cimport shared_clock, start_sharing, stop_sharing
from .steps cimport begin_event, class_of, queue_of, report, take_link, take_route
from .teams cimport NO_SEAT, fill_seat, join_team, sweep
from .tickets cimport refit, ticket_at
from .visits cimport count_in, draw_exponential, draw_work, end_journey, end_visit

from .customers import TooManyCustomers


cdef enum:
    SPARE_POSITIONS = 1 << 20  # lines that were once long give up their memory only past so many


STATION_KINDS = {"lone_server": LONE_SERVER, "sharing": SHARING, "team": TEAM}


@cython.final
cdef class LineKernel(FamilyKernel):
    """It takes each queue's kind of station, `operations` if there is patience, and a `ClassKernel`'s arguments."""

    def __init__(self, const uint8_t[::1] kinds, Operations operations, const int32_t[::1] ranks, Wiring wiring,
                 Rules rules, const int64_t[::1] initial, bit_generator, Observer observer,
                 Durations durations not None, const int32_t[::1] stream_laws, const int32_t[::1] service_laws,
                 int64_t most):
        FamilyKernel.__init__(self, wiring, rules, initial, bit_generator, observer)
        cdef Py_ssize_t stream
        self.durations = durations
        self.stream_laws = stream_laws
        self.ledger = None if observer is None else observer.ledger
        self.most = most
        self.extra_sums = 0 if operations is None else EXTRA_SUM_COUNT
        build_stations(self, kinds)
        build_stands(self, operations, ranks, service_laws)
        self.timers = idle_timers(self.memory, first_stream(self) + stream_laws.shape[0])
        self.clock.most /= self.timers.leaves  # for the bits that a slot takes
        self.poisson_gap = 1 / wiring.source_rate[self.queues]
        self.poisson_due = self.poisson_gap * draw_exponential(self)
        for stream in range(stream_laws.shape[0]):
            schedule_stream(self, stream)
        place_initial(self, initial)

    def __del__(self):  # by the time of __dealloc__, `memory` may be gone
        cdef Py_ssize_t k
        for k in range(self.line_count):
            free(self.lines[k].tickets)
        self.line_count = 0

    cdef int raise_any_error(self) except -1:
        if self.durations.error is not None:
            raise self.durations.error
        if self.out_of_memory:
            raise MemoryError("There is no memory left for the customers.")
        if present(self) > self.most:
            raise TooManyCustomers

    cdef bint run(self, double end) noexcept nogil:
        cdef Py_ssize_t slot, n = self.queues
        cdef Move move
        while self.budget > 0:
            if self.poisson_due < about_first_due(self.timers):
                if self.poisson_due > end - self.clock.origin:
                    return True
                begin_event(self, max(self.poisson_due, self.clock.ticks))
                self.poisson_due = self.clock.ticks + self.poisson_gap * draw_exponential(self)
                move = take_route(self, n)
            else:
                slot = first_to_ring(self.timers)
                if self.timers.due[slot] > end - self.clock.origin:
                    return True
                begin_event(self, max(self.timers.due[slot], self.clock.ticks))
                if slot < first_stream(self):
                    finish_service(self, slot)
                    continue
                schedule_stream(self, slot - first_stream(self))
                move = take_link(self, self.wiring.first_special[n] + slot - first_stream(self))
            if kind_of(move) == CUSTOMER:
                self.arrivals += 1
                join(self, target_of(move), self.clock.ticks, self.stands[target_of(move)].class_index)
            else:
                hit(self, target_of(move), n)
        return False

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        FamilyKernel.write_lengths(self, lengths)
        for i in range(self.first_cell):
            lengths[i] = self.stations[i].length

    cdef double working_share(self, Py_ssize_t place) noexcept nogil:
        cdef Station *station = self.stations + queue_of(self, place)
        if place < self.first_cell or station.length == 0:
            return min(station.length * station.server_share, 1.0)
        if station.kind == LONE_SERVER:
            return station.place == place
        if station.kind == SHARING:
            return self.state[place].length * station.pace * station.server_share
        return (self.state[place].length - self.stands[place].waiting) * station.server_share

    cdef void collect(self, double *row) noexcept nogil:
        cdef Py_ssize_t place, k
        settle_all(self)
        for place in range(self.first_cell, self.queues):
            for k in range(SUM_COUNT):
                self.state[self.stands[place].queue].sums[k] += self.state[place].sums[k]
        FamilyKernel.collect(self, row)
        add_service_under_way(self, -1)
        if self.extra_sums:
            collect_extra(self, row + SUM_COUNT * self.queues)

    cdef void move_origin(self, double shift) noexcept nogil:
        cdef Py_ssize_t k
        if self.clock.ticks < postponed_most(&self.clock, 1 + present(self) // 64):  # so that the walk stays cheap
            return
        settle_all(self)
        for k in range(self.first_cell):
            shift_station(self.stations + k, shift)
        for k in range(self.seat_count):
            shift_ticket(&self.seats[k].ticket, shift, shift)
        for k in range(first_stream(self) + self.stream_laws.shape[0]):
            set_timer(self.timers, k, max(self.timers.due[k] - shift, 0.0))
        self.poisson_due -= shift
        self.settled -= shift
        FamilyKernel.move_origin(self, shift)
        add_service_under_way(self, -1)


# Events.

cdef inline Py_ssize_t first_stream(LineKernel kernel) noexcept nogil:
    return kernel.seat_count + kernel.first_cell


cdef inline void schedule_stream(LineKernel kernel, Py_ssize_t stream) noexcept nogil:
    cdef double gap = next_duration(kernel.durations, kernel.stream_laws[stream])
    set_timer(kernel.timers, first_stream(kernel) + stream, kernel.clock.ticks + gap)


cdef inline void join(LineKernel kernel, Py_ssize_t place, double entered, int32_t entered_as) noexcept nogil:
    cdef Stand *stand = kernel.stands + place
    cdef Py_ssize_t i = stand.queue if kernel.first_stand else place
    cdef Station *station = kernel.stations + i
    cdef Line *line = stand.line if has_priorities(kernel) else kernel.lines + i
    cdef Ticket ticket = Ticket(kernel.clock.ticks, entered, 0, place, entered_as)
    cdef double reading = 0
    if line.count > line.last and not make_room(kernel, line):
        return
    station.length += 1
    if station.kind == TEAM:
        join_team(kernel, station, stand, &ticket)
    else:
        ticket.work = draw_work(kernel, stand)
        if station.kind == SHARING:
            reading = start_sharing(kernel, i, &ticket)
        else:
            join_line(kernel, i, line, &ticket)
    count_in(kernel, place, 1, kernel.clock.ticks, -reading)


cdef inline void finish_service(LineKernel kernel, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t place, i = slot - kernel.seat_count
    cdef Ticket ticket
    cdef Move move
    cdef double served
    if slot < kernel.seat_count:
        i = kernel.seats[slot].queue
        ticket = kernel.seats[slot].ticket
        served = kernel.clock.ticks - ticket.work
        kernel.stations[i].length -= 1
        fill_seat(kernel, slot)
    else:
        place = kernel.stations[i].place if kernel.first_stand else i
        kernel.stations[i].length -= 1
        if kernel.stations[i].kind == SHARING:
            served = stop_sharing(kernel, i, 0, &ticket)
        else:
            served = take_head(kernel, i, &ticket)
        ticket.place = place  # the same, but known sooner
    move = take_route(kernel, ticket.place)
    end_visit(kernel, i, &ticket, FATE_SERVED, kernel.clock.ticks, served)
    kernel.state[ticket.place].sums[<int>SERVICES] += 1
    if kind_of(move) == CUSTOMER and target_of(move) < kernel.queues:
        join(kernel, target_of(move), ticket.entered, ticket.entered_as)
        return
    kernel.exits += 1
    end_journey(kernel, &ticket, FATE_SERVED, kernel.clock.ticks)
    if kind_of(move) == SIGNAL:
        hit(kernel, target_of(move), ticket.place)


cdef inline void hit(LineKernel kernel, Py_ssize_t i, Py_ssize_t source) noexcept nogil:
    """By a signal. Under sharing it takes anyone."""
    cdef Station *station = kernel.stations + i
    cdef Ticket victim
    cdef double served
    if station.length == 0:
        report(kernel, i, HAPPENING_MISS, source)
        return
    station.length -= 1
    if station.kind == SHARING:
        served = stop_sharing(kernel, i, <Py_ssize_t>(next_uniform(&kernel.random) * (station.length + 1)), &victim)
    else:
        served = take_victim(kernel, i, &victim)
    kernel.kills += 1
    end_visit(kernel, i, &victim, FATE_KILLED, kernel.clock.ticks, served)
    end_journey(kernel, &victim, FATE_KILLED, kernel.clock.ticks)
    kernel.state[victim.place].sums[<int>KILLS] += 1


# Setting up, and memory.

cdef int build_stations(LineKernel kernel, const uint8_t[::1] kinds) except -1:
    cdef Py_ssize_t i, k, lines = 0, n = kernel.first_cell
    cdef Station *station
    cdef Rule *rule
    kernel.stations = <Station *>allocate(kernel.memory, n * sizeof(Station))
    kernel.lines = <Line *>allocate(kernel.memory, kernel.queues * sizeof(Line))
    for i in range(n):
        station, rule = kernel.stations + i, kernel.rules + i
        station.kind = kinds[i]
        station.victim = rule.victim
        station.preempts = rule.discipline == DISCIPLINE_PRIORITY_PREEMPTIVE
        station.at_random = rule.discipline == DISCIPLINE_RANDOM
        station.server_share = 0 if rule.servers == UNLIMITED else 1.0 / rule.servers
        station.free_seat = NO_SEAT
        station.line_count = 1
        if kinds[i] != SHARING and (station.preempts or rule.discipline == DISCIPLINE_PRIORITY):
            station.line_count = kernel.options.classes
        station.lines = station.serving = kernel.lines + lines
        lines += station.line_count
        kernel.seat_count += rule.servers if kinds[i] == TEAM else 0
        kernel.state[i].length = kernel.state[i].busy = 0
    kernel.line_count = lines
    for k in range(lines):
        if not refit(kernel.lines + k):
            raise MemoryError("There is no memory left for the customers.")
    kernel.seats = <Seat *>allocate(kernel.memory, kernel.seat_count * sizeof(Seat))
    k = 0
    for i in range(n):
        for _ in range(kernel.rules[i].servers if kinds[i] == TEAM else 0):
            kernel.seats[k].queue = i
            k += 1


cdef int build_stands(LineKernel kernel, Operations operations, const int32_t[::1] ranks,
                      const int32_t[::1] service_laws) except -1:
    cdef Py_ssize_t place
    cdef Station *station
    cdef Stand *stand
    kernel.first_stand = kernel.first_cell if kernel.options.classes else 0
    kernel.stands = <Stand *>allocate(kernel.memory, kernel.queues * sizeof(Stand))
    for place in range(kernel.first_stand, kernel.queues):
        stand = kernel.stands + place
        stand.queue = queue_of(kernel, place)
        station = kernel.stations + stand.queue
        stand.line = station.lines + (ranks[place] if station.line_count > 1 else 0)
        stand.mean_service = kernel.state[place].mean_service
        stand.law = service_laws[place]
        stand.class_index = class_of(kernel, place)
        stand.patience = Timing(-1, 0) if operations is None else operations.by_place[place].patience


cdef void place_initial(LineKernel kernel, const int64_t[::1] initial) noexcept:
    """All stand in line before a server chooses."""
    cdef Py_ssize_t k, place, n = kernel.queues
    cdef double entered = 0
    for k in range(kernel.wiring.first[n], kernel.wiring.first[n + 1]):
        if kind_of(kernel.wiring.moves[k]) == CUSTOMER:
            entered = NAN
    for place in range(kernel.first_stand, n):
        for _ in range(initial[place]):
            kernel.initial += 1
            join(kernel, place, entered, kernel.stands[place].class_index)
            if kernel.out_of_memory:
                return
    for k in range(kernel.first_cell):
        if kernel.stations[k].kind == LONE_SERVER:
            serve_next(kernel, k)
    for k in range(kernel.seat_count):
        fill_seat(kernel, k)


cdef inline int64_t present(LineKernel kernel) noexcept nogil:
    return kernel.initial + kernel.arrivals - kernel.exits - kernel.kills - kernel.abandons


cdef bint make_room(LineKernel kernel, Line *line) noexcept nogil:
    """In a full line. Tells whether there was memory for it."""
    cdef Py_ssize_t k
    if kernel.extra_sums:
        sweep(kernel, line)
    kernel.positions += line.count
    if kernel.positions > 8 * present(kernel) + kernel.line_count + SPARE_POSITIONS:
        kernel.positions = 3 * present(kernel)
        for k in range(kernel.line_count):
            refit(kernel.lines + k)
    if refit(line):
        return True
    kernel.out_of_memory = True
    kernel.budget = 0
    return False


# Sums, and the clock.

cdef void settle_all(LineKernel kernel) noexcept nogil:
    """Bring the time integrals up to now, and have them count from there."""
    cdef Py_ssize_t k
    cdef double elapsed = kernel.clock.ticks - kernel.settled
    cdef QueueState *state
    for k in range(kernel.line_count if kernel.extra_sums else 0):
        sweep(kernel, kernel.lines + k)
    for k in range(kernel.first_stand, kernel.queues):
        state = kernel.state + k
        state.sums[<int>LENGTH_TIME] += state.length * elapsed
        state.since = kernel.clock.ticks
        kernel.stands[k].waiting_time += kernel.stands[k].waiting * elapsed
    kernel.settled = kernel.clock.ticks
    add_service_under_way(kernel, 1)


cdef void add_service_under_way(LineKernel kernel, double sign) noexcept nogil:
    """A service counts when it ends. So what there has been of it is added to one slice, and taken off the next."""
    cdef Py_ssize_t place, k
    cdef Station *station
    cdef Line *line
    cdef Ticket *ticket
    cdef double served
    for place in range(kernel.first_stand, kernel.queues):
        station = kernel.stations + kernel.stands[place].queue
        line = kernel.stands[place].line
        if station.kind == SHARING:
            served = kernel.state[place].length * shared_clock(kernel, station)
        elif station.kind == LONE_SERVER and line.count and ticket_at(line, 0).place == place:
            served = line.served + (kernel.clock.ticks - station.since if line == station.serving else 0)
        else:
            continue
        kernel.state[place].sums[<int>BUSY_TIME] += sign * served
    for k in range(kernel.seat_count):
        ticket = &kernel.seats[k].ticket
        if ticket.place != NO_SEAT:
            kernel.state[ticket.place].sums[<int>BUSY_TIME] += sign * (kernel.clock.ticks - ticket.work)


cdef void collect_extra(LineKernel kernel, double *extra) noexcept nogil:
    cdef Py_ssize_t place, n = kernel.queues
    cdef double now = time_of(&kernel.clock, kernel.clock.ticks)
    cdef Stand *stand
    for place in range(n):
        stand = kernel.stands + place
        extra[STAFF_TIME * n + place] += now - kernel.collected
        extra[ABANDONS * n + place] += stand.abandons
        extra[WAITING_TIME * n + place] += stand.waiting_time
        if place >= kernel.first_cell:
            extra[ABANDONS * n + stand.queue] += stand.abandons
            extra[WAITING_TIME * n + stand.queue] += stand.waiting_time
        stand.abandons = stand.waiting_time = 0
    kernel.collected = now


cdef inline void shift_ticket(Ticket *ticket, double shift, double work_shift) noexcept nogil:
    ticket.arrived -= shift
    ticket.entered -= shift
    ticket.work -= work_shift


cdef void shift_station(Station *station, double shift) noexcept nogil:
    cdef Py_ssize_t k
    cdef size_t position
    for k in range(station.line_count):
        for position in range(station.lines[k].count):
            shift_ticket(ticket_at(station.lines + k, position), shift,
                         shift if station.kind == TEAM else station.clock)
    station.since -= shift
    station.clock = 0
