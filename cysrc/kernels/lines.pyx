from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free

from ..enums cimport CUSTOMER, EXTRA_SUM_COUNT, FATE_LOST, HAPPENING_LOSS, HAPPENING_MISS, SUM_COUNT
from ..inputs.batches cimport UNLIMITED
from ..inputs.durations cimport Durations
from ..inputs.operations cimport Operations
from ..inputs.rules cimport Rules
from ..inputs.wiring cimport Wiring, kind_of
from ..measurement.observer cimport Observer
from ..structures.timers cimport first_to_ring, idle_timers, shift_timers
from .clock cimport postponed_most
from .duties cimport fail_or_be_repaired, open_team, start_shift
from .family cimport FamilyKernel
from .held_seats cimport leave_or_hold
from .line_events cimport book_kill, join, run_using, schedule_stream
from .line_setup cimport build_stands, build_stations, build_teams
from .line_sums cimport (
    add_service_under_way, catch_up, collect_extra, count_those_present, first_unbooked, settle_all, shift_station,
    shift_ticket,
)
from .lone_server cimport serve_next
from .steps cimport overflow_from, queue_of, report, report_at
from .teams cimport take_newest, trim_line
from .tickets cimport SHORTEST_LINE, refit, refit_to_at_least
from .visits cimport draw_exponential, end_journey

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


cdef bint run_specialised "gqsim_run_lines"(void *kernel, double end) noexcept nogil:
    """`uses` is a constant at each call, so the compiler makes a loop for each, without the steps that it rules out."""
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
