# A `LineKernel`'s loop of events: an arrival, the end of a service and a signal, at any kind of station.
#
# `uses` says what the run can need, and is a constant once these are inlined. A step that it rules out costs nothing.

from libc.stdint cimport int32_t

from ..enums cimport CUSTOMER, FATE_KILLED, FATE_SERVED, HAPPENING_MISS, KILLS, SERVICES, SIGNAL
from ..inputs.durations cimport next_duration
from ..inputs.wiring cimport Move, kind_of, target_of
from ..structures.sampling cimport next_uniform
from ..structures.timers cimport about_first_due, first_to_ring, set_timer
from .last_stops cimport is_idle, join_last_stop, take_last
from .lines cimport (
    LAST_STOP, LONE_SERVER, NOWHERE, OTHER_STATIONS, SHARING, TEAM, TEAMS, VISITS, LineKernel, Stand, Station,
    has_priorities,
)
from .lone_server cimport join_line, take_head, take_victim
from .sharing cimport start_sharing, stop_sharing
from .steps cimport begin_event, report, take_link, take_route
from .teams cimport fill_seat, join_team
from .tickets cimport Line, Ticket
from .visits cimport change_level, count_in, draw_exponential, draw_work, end_journey, end_visit, observe_visit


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
