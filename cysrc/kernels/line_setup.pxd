# Laying out a `LineKernel`'s stations, teams and stands, from the model.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from ..enums cimport DISCIPLINE_PRIORITY, DISCIPLINE_PRIORITY_PREEMPTIVE, DISCIPLINE_RANDOM
from ..inputs.operations cimport Timing
from ..inputs.rules cimport Rule
from ..structures.memory cimport allocate
from .lines cimport NO_SEAT, NOWHERE, SHARING, TEAM, LineKernel, Seat, Stand, Station, Team
from .steps cimport class_of, queue_of
from .tickets cimport Line, refit


cdef inline int build_stations(LineKernel kernel, const uint8_t[::1] kinds) except -1:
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
        station.capacity = rule.capacity
        station.servers = rule.servers
        station.server_share = 1.0 / rule.servers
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


cdef inline int build_teams(LineKernel kernel) except -1:
    """With every seat free, and nobody on duty yet."""
    cdef Py_ssize_t i, k = 0
    cdef Team *team
    kernel.teams = <Team *>allocate(kernel.memory, kernel.first_cell * sizeof(Team))
    kernel.seats = <Seat *>allocate(kernel.memory, kernel.seat_count * sizeof(Seat))
    for i in range(kernel.first_cell):
        if kernel.stations[i].kind != TEAM:
            continue
        team = kernel.teams + i
        team.first_seat = team.free_seat = k
        team.first_blocked = NO_SEAT
        team.first_deadline = INFINITY
        team.operation.shift_law = -1
        if kernel.operations is not None:
            team.operation = kernel.operations.by_place[i]
        kernel.has_blocking |= team.operation.blocks
        for _ in range(kernel.stations[i].servers):
            kernel.seats[k].ticket.place = NO_SEAT
            kernel.seats[k].queue = i
            kernel.seats[k].next = k + 1
            kernel.seats[k].bound_for = NOWHERE
            k += 1


cdef inline int build_stands(LineKernel kernel, const int32_t[::1] ranks, const int32_t[::1] service_laws) except -1:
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
        stand.patience = Timing(-1, 0) if kernel.operations is None else kernel.operations.by_place[place].patience
