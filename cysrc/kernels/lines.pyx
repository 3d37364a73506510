from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free

from ..enums cimport (
    CUSTOMER, EXTRA_SUM_COUNT, FATE_KILLED, FATE_LOST, FATE_SERVED, HAPPENING_LOSS, HAPPENING_MISS, KILLS, SERVICES,
    SIGNAL, SUM_COUNT,
)
from ..inputs.batches cimport UNLIMITED
from ..inputs.durations cimport Durations, next_duration
from ..inputs.operations cimport Operations
from ..inputs.rules cimport Rules
from ..inputs.wiring cimport Move, Wiring, kind_of, target_of
from ..measurement.observer cimport Observer
from ..structures.sampling cimport next_uniform
from ..structures.timers cimport about_first_due, first_to_ring, idle_timers, set_timer, shift_timers
from .clock cimport postponed_most
from .duties cimport fail_or_be_repaired, open_team, start_shift
from .family cimport FamilyKernel
from .held_seats cimport leave_or_hold
from .last_stops cimport is_idle, join_last_stop, take_last
from .line_setup cimport build_stands, build_stations, build_teams
from .line_sums cimport (
    add_service_under_way, catch_up, collect_extra, count_those_present, first_unbooked, settle_all, shift_station,
    shift_ticket,
)
from .lone_server cimport join_line, serve_next, take_head, take_victim
from .sharing cimport start_sharing, stop_sharing
from .steps cimport begin_event, overflow_from, queue_of, report, report_at, take_link, take_route
from .teams cimport fill_seat, join_team, take_newest, trim_line
from .tickets cimport SHORTEST_LINE, refit, refit_to_at_least
from .visits cimport change_level, count_in, draw_exponential, draw_work, end_journey, end_visit, observe_visit

from .customers import TooManyCustomers


cdef enum:
    SPARE_POSITIONS = 1 << 20  # lines that were once long give up their memory only past so many
    BOOKED_TOGETHER = 128  # positions at a last stop, so that its customers are booked in long runs


cdef extern from "structures/dispatch.h":
    """
    static INLINE_ALL_CALLS int gqsim_run_lines(void *, double);
    """

STATION_KINDS = {"lone_server": LONE_SERVER, "last_stop": LAST_STOP, "sharing": SHARING, "team": TEAM}


cdef class LineKernel(FamilyKernel):
    """It takes each queue's kind of station, `operations` if the model has any, and a `ClassKernel`'s arguments."""

    def __init__(self, const uint8_t[::1] kinds, Operations operations, const int32_t[::1] ranks, Wiring wiring,
                 Rules rules, const int64_t[::1] initial, bit_generator, Observer observer,
                 Durations durations not None, const int32_t[::1] stream_laws, const int32_t[::1] service_laws,
                 int64_t most):
        FamilyKernel.__init__(self, wiring, rules, initial, bit_generator, observer, durations.ticks_per_unit,
                              durations.longest_fixed)
        cdef Py_ssize_t i, stream
        self.durations = durations
        self.stream_laws = stream_laws
        if observer is not None and observer.ledger is not None and observer.ledger.has_sums:
            self.ledger = observer.ledger
        self.most = most
        self.operations = operations
        self.extra_sums = 0 if operations is None else EXTRA_SUM_COUNT
        build_stations(self, kinds)
        build_teams(self)
        build_stands(self, ranks, service_laws)
        self.uses = VISITS if self.ledger is not None or self.windows is not None else 0
        for i in range(self.first_cell):
            self.uses |= TEAMS if kinds[i] == TEAM else OTHER_STATIONS
        self.first_stream = self.first_breakdown = self.first_cell + self.seat_count
        if operations is not None and operations.has_breakdowns:
            self.first_stream += self.first_cell
        self.timers = idle_timers(self.memory, self.first_stream + stream_laws.shape[0])
        self.clock.most = max(self.clock.most / self.timers.leaves, 4 * self.clock.least)  # a slot takes some bits
        self.settled = self.clock.ticks
        self.poisson_gap = durations.ticks_per_unit / wiring.source_rate[self.queues]
        self.poisson_due = self.clock.ticks + self.poisson_gap * draw_exponential(self)
        for stream in range(stream_laws.shape[0]):
            schedule_stream(self, stream)
        place_initial(self, initial)

    def __del__(self):  # by the time of __dealloc__, `memory` may be gone
        cdef Py_ssize_t k
        for k in range(self.line_count):
            free(self.lines[k].tickets)
        self.line_count = 0

    def record_those_present(self):
        count_those_present(self)

    cdef int raise_any_error(self) except -1:
        if self.durations.error is not None:
            raise self.durations.error
        if self.out_of_memory:
            raise MemoryError("There is no memory left for the customers.")
        if present(self) > self.most:
            raise TooManyCustomers

    cdef bint run(self, double end) noexcept nogil:
        return run_specialised(<void *>self, end)

    cdef double next_event(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef double first = min(self.poisson_due, self.timers.due[first_to_ring(self.timers)])
        for i in range(self.first_cell):
            first = min(first, first_unbooked(self, i))
        return first

    cdef Py_ssize_t place_with_room(self, Py_ssize_t place, double entered, int32_t entered_as) noexcept nogil:
        cdef Ticket ticket = Ticket(self.clock.ticks, entered, 0, place, entered_as)
        cdef Py_ssize_t i
        while place < self.queues:
            i = self.stands[place].queue
            if self.stations[i].length >= self.stations[i].capacity:
                catch_up(self, i)
            if self.stations[i].length < self.stations[i].capacity:
                return place
            report_at(self, place, HAPPENING_LOSS, place)
            place = overflow_from(self, place)
        self.losses += 1
        end_journey(self, &ticket, FATE_LOST, self.clock.ticks)
        return NOWHERE

    cdef bint make_room(self, Py_ssize_t i, Line *line) noexcept nogil:
        cdef Py_ssize_t k
        cdef size_t fewest = SHORTEST_LINE
        if self.stations[i].kind == LAST_STOP and self.line_count * BOOKED_TOGETHER <= SPARE_POSITIONS:
            fewest = BOOKED_TOGETHER
        catch_up(self, i)
        if 2 * line.count <= line.last and line.last + 1 >= fewest:
            return True
        self.positions += line.count
        if self.positions > 8 * present(self) + self.line_count + SPARE_POSITIONS:
            self.positions = 3 * present(self)
            for k in range(self.line_count):
                refit(self.lines + k)
        if refit_to_at_least(line, fewest):
            return True
        self.out_of_memory = True
        self.budget = 0
        return False

    cdef void hit_team(self, Py_ssize_t i) noexcept nogil:
        cdef Station *station = self.stations + i
        cdef Ticket victim
        trim_line(self, station.lines)
        if station.length == 0:
            report(self, i, HAPPENING_MISS, i)
            return
        station.length -= 1
        book_kill(self, i, &victim, take_newest(self, i, &victim))

    cdef void change_duty(self, Py_ssize_t slot) noexcept nogil:
        if slot < self.first_cell:
            start_shift(self, slot, self.teams[slot].shift + 1)
        else:
            fail_or_be_repaired(self, slot - self.first_breakdown)

    cdef bint gets_away(self, int32_t k) noexcept nogil:
        return leave_or_hold(self, k)

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        FamilyKernel.write_lengths(self, lengths)
        for i in range(self.first_cell):
            lengths[i] = self.stations[i].length

    cdef double working_share(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t i = queue_of(self, place)
        cdef Station *station = self.stations + i
        if station.servers == UNLIMITED:
            return 0
        if station.kind == TEAM:
            return <double>count_working(self, place) / max(self.teams[i].staff.count, 1)
        if place < self.first_cell or station.length == 0:
            return min(station.length * station.server_share, 1.0)
        if station.kind in (LONE_SERVER, LAST_STOP):
            return station.place == place
        return self.state[place].length * station.pace * station.server_share

    cdef void collect(self, double *row) noexcept nogil:
        cdef Py_ssize_t place, k
        for k in range(self.first_cell):
            catch_up(self, k)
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
        for k in range(self.first_cell):
            if self.stations[k].kind == LAST_STOP:  # at a team, the event under way may yet serve one who is due to go
                catch_up(self, k)
        settle_all(self)
        for k in range(self.first_cell):
            shift_station(self.stations + k, shift)
            self.teams[k].first_deadline -= shift
        for k in range(self.seat_count):
            shift_ticket(&self.seats[k].ticket, shift, shift)
        shift_timers(self.timers, shift)
        self.poisson_due -= shift
        self.settled -= shift
        FamilyKernel.move_origin(self, shift)
        add_service_under_way(self, -1)


# Events. `uses` is a constant at each call, so the compiler makes a loop for each, without the steps that it rules out.

cdef bint run_specialised "gqsim_run_lines"(void *kernel, double end) noexcept nogil:
    cdef int uses = (<LineKernel>kernel).uses
    if uses == OTHER_STATIONS:
        return run_using(<LineKernel>kernel, end, OTHER_STATIONS)
    if uses == OTHER_STATIONS | VISITS:
        return run_using(<LineKernel>kernel, end, OTHER_STATIONS | VISITS)
    if uses == TEAMS:
        return run_using(<LineKernel>kernel, end, TEAMS)
    if uses == TEAMS | VISITS:
        return run_using(<LineKernel>kernel, end, TEAMS | VISITS)
    return run_using(<LineKernel>kernel, end, EVERYTHING)


cdef inline bint run_using(LineKernel kernel, double end, int uses) noexcept nogil:
    cdef Py_ssize_t slot, n = kernel.queues
    cdef Move move
    while kernel.budget > 0:
        if kernel.poisson_due < about_first_due(kernel.timers):
            if kernel.poisson_due > end - kernel.clock.origin:
                return True
            begin_event(kernel, max(kernel.poisson_due, kernel.clock.ticks))
            kernel.poisson_due = kernel.clock.ticks + kernel.poisson_gap * draw_exponential(kernel)
            move = take_route(kernel, n)
        else:
            slot = first_to_ring(kernel.timers)
            if kernel.timers.due[slot] > end - kernel.clock.origin:
                return True
            begin_event(kernel, max(kernel.timers.due[slot], kernel.clock.ticks))
            if is_completion(kernel, slot, uses):
                finish_service(kernel, slot, uses)
                continue
            if uses & TEAMS and slot < kernel.first_stream:
                kernel.change_duty(slot)
                continue
            schedule_stream(kernel, slot - kernel.first_stream)
            move = take_link(kernel, kernel.wiring.first_special[n] + slot - kernel.first_stream)
        if kind_of(move) == CUSTOMER:
            kernel.arrivals += 1
            join(kernel, target_of(move), kernel.clock.ticks, kernel.stands[target_of(move)].class_index, uses)
        else:
            hit(kernel, target_of(move), n, uses)
    return False


cdef inline bint is_team(LineKernel kernel, Py_ssize_t i, int uses) noexcept nogil:
    return uses & TEAMS and (not uses & OTHER_STATIONS or kernel.stations[i].kind == TEAM)


cdef inline bint is_completion(LineKernel kernel, Py_ssize_t slot, int uses) noexcept nogil:
    if slot < kernel.first_cell:
        return not is_team(kernel, slot, uses)
    return uses & TEAMS and slot < kernel.first_breakdown


cdef inline void schedule_stream(LineKernel kernel, Py_ssize_t stream) noexcept nogil:
    cdef double gap = next_duration(kernel.durations, kernel.stream_laws[stream])
    set_timer(kernel.timers, kernel.first_stream + stream, kernel.clock.ticks + gap)


cdef inline void join(LineKernel kernel, Py_ssize_t place, double entered, int32_t entered_as, int uses) noexcept nogil:
    cdef Py_ssize_t i = kernel.stands[place].queue if kernel.first_stand else place
    if kernel.stations[i].length >= kernel.stations[i].capacity:
        place = kernel.place_with_room(place, entered, entered_as)
        if place == NOWHERE:
            return
        i = kernel.stands[place].queue
    cdef Stand *stand = kernel.stands + place
    cdef Station *station = kernel.stations + i
    cdef Line *line = stand.line if has_priorities(kernel) else kernel.lines + i
    cdef Ticket ticket = Ticket(kernel.clock.ticks, entered, 0, place, entered_as)
    cdef double reading = 0
    if line.count > line.last and not kernel.make_room(i, line):
        return
    station.length += 1
    if is_team(kernel, i, uses):
        join_team(kernel, kernel.teams + i, stand, &ticket)
    else:
        ticket.work = draw_work(kernel, stand)
        if station.kind == LONE_SERVER:
            join_line(kernel, i, line, &ticket)
        elif station.kind == SHARING:
            reading = start_sharing(kernel, i, &ticket)
        else:
            join_last_stop(station, &ticket)
    count_in(kernel, place, 1, kernel.clock.ticks, -reading)


cdef inline void finish_service(LineKernel kernel, Py_ssize_t slot, int uses) noexcept nogil:
    cdef Py_ssize_t place, i = slot, k = slot - kernel.first_cell
    cdef Ticket ticket
    cdef Move move
    cdef double served
    cdef bint at_a_team = uses & TEAMS and (not uses & OTHER_STATIONS or k >= 0)
    if at_a_team:
        i = kernel.seats[k].queue
        ticket = kernel.seats[k].ticket
        served = kernel.clock.ticks - ticket.work
        if not kernel.has_blocking:
            kernel.stations[i].length -= 1
            fill_seat(kernel, k)
        change_level(kernel, &kernel.stands[ticket.place].working, -1, kernel.clock.ticks)
        if kernel.has_blocking and not kernel.gets_away(k):
            return
    else:
        place = kernel.stations[i].place if kernel.first_stand else i
        kernel.stations[i].length -= 1
        if kernel.stations[i].kind == SHARING:
            served = stop_sharing(kernel, i, 0, &ticket)
        else:
            served = take_head(kernel, i, &ticket)
        ticket.place = place  # the same, but known sooner
    move = take_route(kernel, ticket.place)
    if uses & VISITS:
        observe_visit(kernel, i, &ticket, FATE_SERVED, kernel.clock.ticks, served)
    count_in(kernel, ticket.place, -1, kernel.clock.ticks, 0 if at_a_team else served)
    kernel.state[ticket.place].sums[<int>SERVICES] += 1
    if kind_of(move) == CUSTOMER and target_of(move) < kernel.queues:
        join(kernel, target_of(move), ticket.entered, ticket.entered_as, uses)
        return
    kernel.exits += 1
    if uses & VISITS:
        end_journey(kernel, &ticket, FATE_SERVED, kernel.clock.ticks)
    if kind_of(move) == SIGNAL:
        hit(kernel, target_of(move), ticket.place, uses)


cdef inline void hit(LineKernel kernel, Py_ssize_t i, Py_ssize_t source, int uses) noexcept nogil:
    """By a signal. Under sharing it takes anyone."""
    cdef Station *station = kernel.stations + i
    cdef Ticket victim
    cdef double served
    if is_team(kernel, i, uses):
        kernel.hit_team(i)
        return
    if is_idle(kernel, station) if station.kind == LAST_STOP else station.length == 0:
        report(kernel, i, HAPPENING_MISS, source)
        return
    station.length -= 1
    if station.kind == SHARING:
        served = stop_sharing(kernel, i, <Py_ssize_t>(next_uniform(&kernel.random) * (station.length + 1)), &victim)
    elif station.kind == LONE_SERVER:
        served = take_victim(kernel, i, &victim)
    else:
        served = take_last(kernel, station, &victim)
    book_kill(kernel, i, &victim, served)


cdef inline void book_kill(LineKernel kernel, Py_ssize_t i, Ticket *victim, double served) noexcept nogil:
    kernel.kills += 1
    end_visit(kernel, i, victim, FATE_KILLED, kernel.clock.ticks, served)
    end_journey(kernel, victim, FATE_KILLED, kernel.clock.ticks)
    kernel.state[victim.place].sums[<int>KILLS] += 1


# The customers present.

cdef void place_initial(LineKernel kernel, const int64_t[::1] initial) noexcept:
    """All stand in line before a server chooses."""
    cdef Py_ssize_t k, place, n = kernel.queues
    cdef double entered = kernel.clock.ticks
    for k in range(kernel.wiring.first[n], kernel.wiring.first[n + 1]):
        if kind_of(kernel.wiring.moves[k]) == CUSTOMER:
            entered = NAN
    for place in range(kernel.first_stand, n):
        for _ in range(initial[place]):
            kernel.initial += 1
            join(kernel, place, entered, kernel.stands[place].class_index, EVERYTHING)
            if kernel.out_of_memory:
                return
    for k in range(kernel.first_cell):
        if kernel.stations[k].kind == LONE_SERVER:
            serve_next(kernel, k)
        elif kernel.stations[k].kind == TEAM:
            open_team(kernel, k)


cdef int64_t count_working(LineKernel kernel, Py_ssize_t place) noexcept nogil:
    """The servers of a team that work for a place."""
    if place >= kernel.first_stand:
        return kernel.stands[place].working.count
    cdef Py_ssize_t k, classes = kernel.options.classes
    cdef int64_t working = 0
    for k in range(classes):
        working += kernel.stands[kernel.first_cell + place * classes + k].working.count
    return working


cdef inline int64_t present(LineKernel kernel) noexcept nogil:
    return kernel.initial + kernel.arrivals - kernel.exits - kernel.kills - kernel.losses - kernel.abandons
