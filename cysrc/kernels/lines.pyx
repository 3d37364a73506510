cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from ..enums cimport (
    BUSY_TIME, CUSTOMER, DISCIPLINE_FCFS, DISCIPLINE_PRIORITY_PREEMPTIVE, DISCIPLINE_PS, FATE_KILLED, FATE_SERVED,
    HAPPENING_MISS, KILLS, LENGTH_TIME, SERVICES, SIGNAL, SUM_COUNT, VICTIM_NEWEST, Fate,
)
from ..inputs.durations cimport Durations, next_duration
from ..inputs.rules cimport Rules
from ..inputs.wiring cimport Move, Wiring, kind_of, target_of
from ..measurement.ledger cimport add_journey, add_visit
from ..measurement.observer cimport Observer
from ..structures.memory cimport allocate
from ..structures.sampling cimport next_exponential, next_uniform
from ..structures.timers cimport NEVER, about_first_due, first_to_ring, idle_timers, set_timer
from .clock cimport postponed_most
from .family cimport FamilyKernel, QueueState
from .steps cimport begin_event, class_of, queue_of, report, take_link, take_route
from .tickets cimport Ticket, append, pop_newest, pop_oldest, push, refit, remove, ticket_at

from .customers import TooManyCustomers

cdef double ROUNDING = 2.0**-46  # a wait below this share of the times that it is a difference of is no wait
cdef double[2] NEVER_IF = [0, NEVER]  # a delay, chosen with no branch

cdef enum:
    SPARE_POSITIONS = 1 << 20  # lines that were once long give up their memory only past so many


@cython.final
cdef class LineKernel(FamilyKernel):
    """It takes the arguments of a `ClassKernel`."""

    def __init__(self, const int32_t[::1] ranks, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator,
                 Observer observer, Durations durations not None, const int32_t[::1] stream_laws,
                 const int32_t[::1] service_laws, int64_t most):
        FamilyKernel.__init__(self, wiring, rules, initial, bit_generator, observer)
        cdef Py_ssize_t stream, n = self.queues
        self.durations = durations
        self.stream_laws = stream_laws
        self.ledger = None if observer is None else observer.ledger
        self.most = most
        self.first_stand = self.first_cell if rules.classes else 0
        self.timers = idle_timers(self.memory, self.first_cell + stream_laws.shape[0])
        self.clock.most /= self.timers.leaves  # for the bits that a slot takes
        self.poisson_gap = 1 / wiring.source_rate[n]
        self.poisson_due = self.poisson_gap * next_exponential(&self.random)
        for stream in range(stream_laws.shape[0]):
            set_timer(self.timers, self.first_cell + stream, next_duration(durations, stream_laws[stream]))
        build_stations(self, ranks, service_laws)
        seat_initial(self, initial)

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
        cdef Py_ssize_t slot, stream, n = self.queues
        cdef Move move
        while self.budget > 0:
            if self.poisson_due < about_first_due(self.timers):
                if self.poisson_due > end - self.clock.origin:
                    return True
                begin_event(self, max(self.poisson_due, self.clock.ticks))
                self.poisson_due = self.clock.ticks + self.poisson_gap * next_exponential(&self.random)
                move = take_route(self, n)
            else:
                slot = first_to_ring(self.timers)
                if self.timers.due[slot] > end - self.clock.origin:
                    return True
                begin_event(self, max(self.timers.due[slot], self.clock.ticks))
                if slot < self.first_cell:
                    finish_service(self, slot)
                    continue
                stream = slot - self.first_cell
                set_timer(self.timers, slot, self.clock.ticks + next_duration(self.durations, self.stream_laws[stream]))
                move = take_link(self, self.wiring.first_special[n] + stream)
            if kind_of(move) == CUSTOMER:
                self.arrivals += 1
                join(self, target_of(move), self.clock.ticks, self.stands[target_of(move)].kind)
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
            return station.length > 0
        if station.discipline == DISCIPLINE_PS:
            return <double>self.state[place].length / station.length
        return ticket_at(station.serving, 0).place == place

    cdef void collect(self, double *row) noexcept nogil:
        cdef Py_ssize_t place, k
        settle_all(self)
        for place in range(self.first_cell, self.queues):
            for k in range(SUM_COUNT):
                self.state[self.stands[place].queue].sums[k] += self.state[place].sums[k]
        FamilyKernel.collect(self, row)
        add_service_under_way(self, -1)

    cdef void move_origin(self, double shift) noexcept nogil:
        cdef Py_ssize_t i, place, k
        cdef Station *station
        cdef Ticket *ticket
        cdef Line *line
        if self.clock.ticks < postponed_most(&self.clock, 1 + present(self) // 64):  # so that the walk stays cheap
            return
        settle_all(self)
        for i in range(self.first_cell):
            station = self.stations + i
            for k in range(station.line_count):
                line = station.lines + k
                for place in range(<Py_ssize_t>line.count):
                    ticket = ticket_at(line, place)
                    ticket.arrived -= shift
                    ticket.entered -= shift
                    ticket.work -= station.clock
            station.since -= shift
            station.clock = 0
        self.slice_start -= shift
        for i in range(self.first_cell + self.stream_laws.shape[0]):
            set_timer(self.timers, i, max(self.timers.due[i] - shift, 0.0))
        self.poisson_due -= shift
        FamilyKernel.move_origin(self, shift)
        add_service_under_way(self, -1)


# Setting up, and memory.

cdef int build_stations(LineKernel kernel, const int32_t[::1] ranks, const int32_t[::1] service_laws) except -1:
    cdef Py_ssize_t i, place, k, count = 0, classes = kernel.options.classes
    cdef Station *station
    kernel.stations = <Station *>allocate(kernel.memory, kernel.first_cell * sizeof(Station))
    kernel.stands = <Stand *>allocate(kernel.memory, kernel.queues * sizeof(Stand))
    kernel.lines = <Line *>allocate(kernel.memory, kernel.queues * sizeof(Line))
    for i in range(kernel.first_cell):
        station = kernel.stations + i
        station.discipline = kernel.rules[i].discipline
        station.victim = kernel.rules[i].victim
        station.line_count = 1 if station.discipline in (DISCIPLINE_FCFS, DISCIPLINE_PS) else classes
        station.lines = station.serving = kernel.lines + count
        count += station.line_count
        kernel.state[i].length = kernel.state[i].busy = 0
    kernel.line_count = count
    for k in range(count):
        if not refit(kernel.lines + k):
            raise MemoryError("There is no memory left for the customers.")
    for place in range(kernel.first_stand, kernel.queues):
        i = queue_of(kernel, place)
        station = kernel.stations + i
        kernel.stands[place] = Stand(line=station.lines + (ranks[place] if station.line_count > 1 else 0),
                                     mean_service=kernel.state[place].mean_service,
                                     queue=i, kind=class_of(kernel, place), law=service_laws[place])


cdef void seat_initial(LineKernel kernel, const int64_t[::1] initial) noexcept:
    """All stand in line before a server chooses."""
    cdef Py_ssize_t i, place, link, n = kernel.queues
    cdef double entered = 0
    for link in range(kernel.wiring.first[n], kernel.wiring.first[n + 1]):
        if kind_of(kernel.wiring.moves[link]) == CUSTOMER:
            entered = NAN
    for place in range(kernel.first_stand, n):
        for _ in range(initial[place]):
            kernel.initial += 1
            join(kernel, place, entered, kernel.stands[place].kind)
            if kernel.out_of_memory:
                return
    for i in range(kernel.first_cell):
        if kernel.stations[i].line_count > 1:
            serve_next(kernel, i)


cdef inline int64_t present(LineKernel kernel) noexcept nogil:
    return kernel.initial + kernel.arrivals - kernel.exits - kernel.kills


cdef bint make_room(LineKernel kernel, Line *line) noexcept nogil:
    """In a full line. Tells whether there was memory for it."""
    cdef Py_ssize_t k
    kernel.positions += line.count
    if kernel.positions > 4 * present(kernel) + kernel.line_count + SPARE_POSITIONS:
        kernel.positions = 2 * present(kernel)
        for k in range(kernel.line_count):
            refit(kernel.lines + k)
    if refit(line):
        return True
    kernel.out_of_memory = True
    kernel.budget = 0
    return False


# Sums.

cdef inline void count_in(LineKernel kernel, Py_ssize_t place, int64_t customers, double served) noexcept nogil:
    """Or out, if they are negative."""
    cdef QueueState *state = kernel.state + place
    state.length += customers
    state.sums[<int>LENGTH_TIME] -= customers * (kernel.clock.ticks - kernel.slice_start)
    state.sums[<int>BUSY_TIME] += served


cdef void settle_all(LineKernel kernel) noexcept nogil:
    """As if all went now, and came back at the start of a new slice."""
    cdef Py_ssize_t place
    cdef QueueState *state
    for place in range(kernel.first_stand, kernel.queues):
        state = kernel.state + place
        state.sums[<int>LENGTH_TIME] += state.length * (kernel.clock.ticks - kernel.slice_start)
        state.since = kernel.clock.ticks
    kernel.slice_start = kernel.clock.ticks
    add_service_under_way(kernel, 1)


cdef void add_service_under_way(LineKernel kernel, double sign) noexcept nogil:
    cdef Py_ssize_t place
    cdef Station *station
    cdef Line *line
    cdef double served
    for place in range(kernel.first_stand, kernel.queues):
        station = kernel.stations + kernel.stands[place].queue
        line = kernel.stands[place].line
        if station.discipline == DISCIPLINE_PS:
            served = kernel.state[place].length * shared_clock(kernel, station)
        elif line.count and ticket_at(line, 0).place == place:
            served = line.served + (kernel.clock.ticks - station.since if line == station.serving else 0)
        else:
            continue
        kernel.state[place].sums[<int>BUSY_TIME] += sign * served


cdef inline void end_visit(LineKernel kernel, Py_ssize_t i, Ticket *ticket, Fate fate, double served) noexcept nogil:
    cdef double stay = kernel.clock.ticks - ticket.arrived, wait = stay - served
    if kernel.ledger is not None:
        wait *= (kernel.stations[i].discipline != DISCIPLINE_PS) & (wait > ROUNDING * (kernel.clock.ticks + stay))
        add_visit(kernel.ledger, i, ticket.place, fate, stay, wait)
    count_in(kernel, ticket.place, -1, served)
    kernel.state[ticket.place].sums[<int>SERVICES if fate == FATE_SERVED else <int>KILLS] += 1


cdef inline void end_journey(LineKernel kernel, Ticket *ticket, Fate fate) noexcept nogil:
    if kernel.ledger is not None and not isnan(ticket.entered):
        add_journey(kernel.ledger, ticket.entered_as, fate, kernel.clock.ticks - ticket.entered)


# Service in order.

cdef inline void serve_next(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """The head of the most urgent line that has anyone, if any has."""
    cdef Station *station = kernel.stations + i
    cdef Py_ssize_t k, first = 0
    for k in range(station.line_count - 1):
        first += (first == k) & (station.lines[k].count == 0)
    cdef Line *line = station.lines + first
    cdef Ticket *head = ticket_at(line, 0)
    cdef double work = max(head.work - line.served, 0.0)
    station.serving = line
    station.place = head.place
    station.since = kernel.clock.ticks
    set_timer(kernel.timers, i, kernel.clock.ticks + work + NEVER_IF[station.length == 0])


cdef inline double end_service(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """Of a head that has just left its line. Returns the service that it has had."""
    cdef Station *station = kernel.stations + i
    cdef double served = station.serving.served + (kernel.clock.ticks - station.since)
    station.serving.served = 0
    serve_next(kernel, i)
    return served


# Sharing.

cdef inline double shared_clock(LineKernel kernel, Station *station) noexcept nogil:
    station.clock += (kernel.clock.ticks - station.since) * station.pace
    station.since = kernel.clock.ticks
    return station.clock


cdef inline void share_anew(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    cdef Station *station = kernel.stations + i
    cdef Ticket *head = station.serving.tickets
    cdef double sharers = station.length + (station.length == 0)
    cdef double delay = max(head.work - station.clock, 0.0) * sharers
    station.pace = (station.length > 0) / sharers
    station.place = head.place
    set_timer(kernel.timers, i, kernel.clock.ticks + delay + NEVER_IF[station.length == 0])


cdef inline double stop_sharing(LineKernel kernel, Py_ssize_t i, size_t k, Ticket *ticket) noexcept nogil:
    """Take out the k-th ticket, and return the reading of the station's clock."""
    cdef Station *station = kernel.stations + i
    cdef double reading = shared_clock(kernel, station)
    ticket[0] = station.serving.tickets[k]
    remove(station.serving, k)
    share_anew(kernel, i)
    return reading


# Events.

cdef inline void join(LineKernel kernel, Py_ssize_t place, double entered, int32_t entered_as) noexcept nogil:
    cdef Stand *stand = kernel.stands + place
    cdef Py_ssize_t i = stand.queue
    cdef Station *station = kernel.stations + i
    cdef Line *line = stand.line
    cdef double work, reading = 0
    if line.count > line.last and not make_room(kernel, line):
        return
    station.length += 1
    if stand.law < 0:
        work = stand.mean_service * next_exponential(&kernel.random)
    else:
        work = next_duration(kernel.durations, stand.law)
    if station.discipline == DISCIPLINE_PS:
        reading = shared_clock(kernel, station)
        push(line, reading + work)[0] = Ticket(kernel.clock.ticks, entered, reading + work, place, entered_as)
        share_anew(kernel, i)
    else:
        append(line)[0] = Ticket(kernel.clock.ticks, entered, work, place, entered_as)
        if station.length == 1:
            station.serving = line
            station.place = place
            station.since = kernel.clock.ticks
            set_timer(kernel.timers, i, kernel.clock.ticks + work)
        elif station.discipline == DISCIPLINE_PRIORITY_PREEMPTIVE and line < station.serving:
            station.serving.served += kernel.clock.ticks - station.since
            serve_next(kernel, i)
    count_in(kernel, place, 1, -reading)


cdef inline void finish_service(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    cdef Station *station = kernel.stations + i
    cdef Move move = take_route(kernel, station.place)
    cdef Ticket ticket
    cdef double served
    station.length -= 1
    if station.discipline == DISCIPLINE_PS:
        served = stop_sharing(kernel, i, 0, &ticket)
    else:
        ticket = pop_oldest(station.serving)[0]
        served = end_service(kernel, i)
    end_visit(kernel, i, &ticket, FATE_SERVED, served)
    if kind_of(move) == CUSTOMER and target_of(move) < kernel.queues:
        join(kernel, target_of(move), ticket.entered, ticket.entered_as)
        return
    kernel.exits += 1
    end_journey(kernel, &ticket, FATE_SERVED)
    if kind_of(move) == SIGNAL:
        hit(kernel, target_of(move), ticket.place)


cdef inline Line *line_of_newest(LineKernel kernel, Py_ssize_t i) noexcept nogil:
    """Those present at the start came in the order of their classes."""
    cdef Py_ssize_t k, classes = kernel.options.classes
    cdef Line *line
    cdef Line *found = kernel.stations[i].serving
    for k in range(classes):
        line = kernel.stands[kernel.first_cell + i * classes + k].line
        if line.count and ticket_at(line, line.count - 1).arrived >= ticket_at(found, found.count - 1).arrived:
            found = line
    return found


cdef inline void hit(LineKernel kernel, Py_ssize_t i, Py_ssize_t source) noexcept nogil:
    """By a signal. It takes anyone under sharing, and elsewhere the newest or the one in service."""
    cdef Station *station = kernel.stations + i
    cdef Line *line = station.serving
    cdef Ticket victim
    cdef double served = 0
    if station.length == 0:
        report(kernel, i, HAPPENING_MISS, source)
        return
    station.length -= 1
    if station.discipline == DISCIPLINE_PS:
        served = stop_sharing(kernel, i, <Py_ssize_t>(next_uniform(&kernel.random) * line.count), &victim)
    else:
        if station.victim == VICTIM_NEWEST and station.line_count > 1:
            line = line_of_newest(kernel, i)
        victim = (pop_newest(line) if station.victim == VICTIM_NEWEST else pop_oldest(line))[0]
        if station.victim != VICTIM_NEWEST or station.serving.count == 0:
            served = end_service(kernel, i)
        elif line.count == 0:  # it may have been interrupted
            served, line.served = line.served, 0
    kernel.kills += 1
    end_visit(kernel, i, &victim, FATE_KILLED, served)
    end_journey(kernel, &victim, FATE_KILLED)
