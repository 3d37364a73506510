cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from ..inputs.rules cimport Rules
from ..inputs.wiring cimport Wiring
from ..measurement.observer cimport Observer
from ..structures.bits cimport EXPONENT_BITS, log_bin
from ..structures.index_list cimport reserve
from ..structures.memory cimport allocate
from ..structures.sampling cimport next_exponential, next_uniform
from .family cimport NOBODY, FamilyKernel
from .steps cimport arrive, begin_event, complete_service, send_on, take_route


cdef enum:
    GROUP_BITS = 2  # each doubling of the rate has four groups
    GROUPS = 1 << (EXPONENT_BITS + GROUP_BITS)
    NULL_STEP = -1


@cython.final
cdef class JumpKernel(FamilyKernel):
    def __init__(self, Wiring wiring, Rules rules, const int64_t[::1] initial, bit_generator, Observer observer):
        FamilyKernel.__init__(self, wiring, rules, initial, bit_generator, observer)
        cdef Py_ssize_t i
        self.memberships = <Membership *>allocate(self.memory, self.queues * sizeof(Membership))
        self.groups = <Group *>allocate(self.memory, GROUPS * sizeof(Group))
        self.active = <Group **>allocate(self.memory, GROUPS * sizeof(void *))
        for i in range(self.queues):
            self.reschedule(i)

    def __del__(self):  # by the time of __dealloc__, `memory` may be gone
        cdef Py_ssize_t k
        if self.groups:
            for k in range(GROUPS):
                free(self.groups[k].queues.members)

    cdef int raise_any_error(self) except -1:
        if self.out_of_memory:
            raise MemoryError("There is no memory left for the list of busy queues.")

    cdef bint run(self, double end) noexcept nogil:
        cdef double ticks = self.clock.ticks, outside_rate = self.wiring.source_rate[self.queues], point
        cdef Py_ssize_t i
        self.sum_afresh()
        while self.budget > 0:
            if self.step_rate < self.peak_rate * 2.0**-20:  # what is left may be mostly rounding error
                self.sum_afresh()
            ticks += next_exponential(&self.random) / self.step_rate
            if not ticks <= end - self.clock.origin:
                return True
            point = next_uniform(&self.random) * self.step_rate
            if point < outside_rate:
                begin_event(self, ticks)
                arrive(self, take_route(self, self.queues))
            else:
                i = self.queue_at(point - outside_rate)
                if i == NULL_STEP:
                    continue
                begin_event(self, ticks)
                if complete_service(self, i):
                    self.reschedule(i)
                send_on(self, i, NOBODY)
            ticks = self.clock.ticks  # the origin may have moved
        return False

    cdef inline Py_ssize_t queue_at(self, double point) noexcept nogil:
        """Lay the busy queues end to end, each as wide as its group's bound: whose own rate covers `point`?"""
        cdef Group *group
        cdef int32_t k, place, i
        for k in range(self.active_count - 1, -1, -1):
            group = self.active[k]
            if point < group.bound * group.queues.count:
                point *= group.inverse_bound
                place = min(<int32_t>point, group.queues.count - 1)
                i = group.queues.members[place]
                if (point - place) * group.bound <= self.memberships[i].rate:
                    return i
                break
            point -= group.bound * group.queues.count
        return NULL_STEP

    cdef void sum_afresh(self) noexcept nogil:
        cdef int32_t k
        self.step_rate = self.wiring.source_rate[self.queues]
        for k in range(self.active_count):
            self.step_rate += self.active[k].bound * self.active[k].queues.count
        self.peak_rate = self.step_rate

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        if self.memberships[i].group:
            self.leave_group(i)
        cdef double rate = self.state[i].busy * self.wiring.source_rate[i]
        self.memberships[i].rate = rate
        if rate > 0:
            self.join_group(i, self.groups + log_bin(rate, GROUP_BITS))

    cdef inline void leave_group(self, Py_ssize_t i) noexcept nogil:
        cdef Membership *membership = self.memberships + i
        cdef Group *group = membership.group
        group.queues.count -= 1
        cdef int32_t last = group.queues.members[group.queues.count], place = membership.place
        group.queues.members[place] = last
        self.memberships[last].place = place
        membership.group = NULL
        self.step_rate -= group.bound
        # A lone group stays active, which saves a branch that is hard to predict.
        if self.active_count > 1 and group.queues.count == 0:
            self.active_count -= 1
            group.is_active = False
            self.active[group.place] = self.active[self.active_count]
            self.active[group.place].place = group.place

    cdef inline void join_group(self, Py_ssize_t i, Group *group) noexcept nogil:
        cdef Membership *membership = self.memberships + i
        if not reserve(&group.queues, group.queues.count + 1):
            self.out_of_memory = True
            self.budget = 0
            return
        if membership.rate > group.bound:
            self.step_rate += (membership.rate - group.bound) * group.queues.count
            group.bound = membership.rate
            group.inverse_bound = 1 / membership.rate
        if not group.is_active:
            group.is_active = True
            group.place = self.active_count
            self.active[group.place] = group
            self.active_count += 1
        membership.group = group
        membership.place = group.queues.count
        group.queues.members[membership.place] = i
        group.queues.count += 1
        self.step_rate += group.bound
        self.peak_rate = max(self.peak_rate, self.step_rate)
