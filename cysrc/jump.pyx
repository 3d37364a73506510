# The Markov chain without null steps at idle queues, at a constant cost for each event.
#
# Busy queues are kept in groups whose rates differ by under a quarter. A step picks a group in proportion
# to its size times its highest rate, then a member uniformly, and is thinned to that member's own rate.
# So at least four in five steps are events, however stiff or lightly loaded the network is, and all are
# if the rates within each group are equal.

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from rooms cimport Crowd, make_room
from sampling cimport next_exponential, next_uniform
from tournament cimport Time


cdef enum:
    GROUP_SHIFT = 50  # a rate's group is its exponent and the two bits after it
    GROUPS = 1 << (63 - GROUP_SHIFT)


cdef struct Group:
    Crowd crowd
    double bound, inverse  # the highest rate that any member has had, and one over it
    bint is_active
    int32_t place  # among the active groups


cdef struct Seat:
    double rate
    Group *group
    int32_t place


@cython.final
cdef class JumpKernel(Stations):
    cdef Seat *seats
    cdef Group *groups
    cdef Group **active  # those with members; the latest, which tend to be the fastest, are searched first
    cdef int32_t actives
    cdef double total, peak  # the rate of steps, and its highest since it was last summed afresh
    cdef bint crowded

    def __init__(self, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator, Observer observer):
        Stations.__init__(self, wiring, rules, initial, bit_generator, observer)
        cdef Py_ssize_t i
        self.seats = <Seat *>allocate(self.memory, self.queues * sizeof(Seat))
        self.groups = <Group *>allocate(self.memory, GROUPS * sizeof(Group))
        self.active = <Group **>allocate(self.memory, GROUPS * sizeof(void *))
        for i in range(self.queues):
            self.reschedule(i)

    def __del__(self):
        cdef Py_ssize_t k
        for k in range(GROUPS if self.groups else 0):
            free(self.groups[k].crowd.members)

    cdef raise_any_error(self):
        if self.crowded:
            raise MemoryError("There is no memory left for the list of busy queues.")

    cdef bint run(self, double until) noexcept nogil:
        cdef double clock = self.clock, outside = self.wiring.source_rate[self.queues], left
        cdef Group *group
        cdef int32_t k, place, i
        self.sum_afresh()
        while self.work > 0:
            if self.total < self.peak * 2.0**-20:  # what is left may be mostly rounding error
                self.sum_afresh()
            clock += next_exponential(&self.stock) / self.total
            if not clock <= until - self.origin:
                return True
            left = next_uniform(&self.stock) * self.total
            if left < outside:
                self.set_clock(clock)
                self.come_in(self.route(self.queues))
                clock = self.clock
                continue
            left -= outside
            for k in range(self.actives - 1, -1, -1):
                group = self.active[k]
                if left < group.bound * group.crowd.count:
                    left *= group.inverse
                    place = min(<int32_t>left, group.crowd.count - 1)
                    i = group.crowd.members[place]
                    if (left - place) * group.bound <= self.seats[i].rate:
                        self.set_clock(clock)
                        if self.complete(i):
                            self.reschedule(i)
                        self.send_on(i, NOBODY)
                        clock = self.clock
                    break
                left -= group.bound * group.crowd.count
        return False

    cdef void sum_afresh(self) noexcept nogil:
        cdef int32_t k
        self.total = self.wiring.source_rate[self.queues]
        for k in range(self.actives):
            self.total += self.active[k].bound * self.active[k].crowd.count
        self.peak = self.total

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        cdef Seat *seat = self.seats + i
        cdef Time rate
        if seat.group:
            self.unseat(seat)
        rate.value = seat.rate = self.state[i].busy * self.wiring.source_rate[i]
        if rate.value > 0:
            self.seat(i, self.groups + (rate.order >> GROUP_SHIFT))

    cdef inline void unseat(self, Seat *seat) noexcept nogil:
        cdef Group *group = seat.group
        group.crowd.count -= 1
        cdef int32_t last = group.crowd.members[group.crowd.count]
        group.crowd.members[seat.place], self.seats[last].place = last, seat.place
        seat.group = NULL
        self.total -= group.bound
        if self.actives > 1 and group.crowd.count == 0:  # a lone group stays, which saves a hard-to-predict branch
            self.actives -= 1
            group.is_active = False
            self.active[group.place] = self.active[self.actives]
            self.active[group.place].place = group.place

    cdef inline void seat(self, Py_ssize_t i, Group *group) noexcept nogil:
        cdef Seat *seat = self.seats + i
        if not make_room(&group.crowd, group.crowd.count + 1):
            self.crowded, self.work = True, 0
            return
        if seat.rate > group.bound:
            self.total += (seat.rate - group.bound) * group.crowd.count
            group.bound, group.inverse = seat.rate, 1 / seat.rate
        if not group.is_active:
            self.active[self.actives], group.place, group.is_active = group, self.actives, True
            self.actives += 1
        seat.group, seat.place = group, group.crowd.count
        group.crowd.members[seat.place] = i
        group.crowd.count += 1
        self.total += group.bound
        self.peak = max(self.peak, self.total)
