# The steps that make up an event in a `FamilyKernel`. They are inline, so each kernel's loop compiles whole.
# A `source` is the queue that sent something, or n for the outside.

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..enums cimport (
    BUSY_TIME, CUSTOMER, FATE_SERVED, HAPPENING_ARRIVAL, HAPPENING_LOSS, HAPPENING_SERVICE, LENGTH_TIME, RESET,
    SERVICES, SIGNAL, Happening,
)
from ..inputs.wiring cimport Move, kind_of, target_of
from ..measurement.observer cimport count_link, is_failure, observe
from ..structures.alias cimport pick
from ..structures.sampling cimport next_bits
from .clock cimport origin_shift, time_of
from .family cimport FROM_OUTSIDE, FamilyKernel, QueueState


cdef inline void begin_event(FamilyKernel kernel, double ticks) noexcept nogil:
    kernel.clock.ticks = ticks
    kernel.events += 1
    kernel.budget -= 1
    if ticks > kernel.clock.most:
        kernel.move_origin(origin_shift(&kernel.clock))


cdef inline void settle_sums(QueueState *queue, double ticks) noexcept nogil:
    cdef double elapsed = ticks - queue.since
    queue.sums[<int>BUSY_TIME] += elapsed * queue.busy
    queue.sums[<int>LENGTH_TIME] += elapsed * queue.length
    queue.since = ticks


cdef inline void report(FamilyKernel kernel, Py_ssize_t i, Happening happening, Py_ssize_t source) noexcept nogil:
    if kernel.reports_all or (is_failure(happening) and kernel.observer is not None):
        observe(kernel.observer, time_of(&kernel.clock, kernel.clock.ticks), i, kernel.state[i].length, happening,
                source)


cdef inline bint change_length(FamilyKernel kernel, Py_ssize_t i, int64_t by, Happening happening,
                               Py_ssize_t source) noexcept nogil:
    """Tells whether the queue must be rescheduled."""
    cdef QueueState *queue = kernel.state + i
    cdef int64_t busy_before = queue.busy
    settle_sums(queue, kernel.clock.ticks)
    queue.length += by
    queue.busy = min(queue.length, kernel.rules[i].servers)
    report(kernel, i, happening, source)
    return queue.busy != busy_before or kernel.service_changed


cdef inline bint complete_service(FamilyKernel kernel, Py_ssize_t i) noexcept nogil:
    """Tells whether the queue must be rescheduled."""
    kernel.state[i].sums[<int>SERVICES] += 1
    return change_length(kernel, i, -1, HAPPENING_SERVICE, i)


cdef inline void plan_route(FamilyKernel kernel, Py_ssize_t i) noexcept nogil:
    kernel.state[i].next_link = pick(kernel.wiring.routes[i], next_bits(&kernel.random))
    kernel.state[i].next_move = kernel.wiring.moves[kernel.state[i].next_link]


cdef inline Move take_route(FamilyKernel kernel, Py_ssize_t i) noexcept nogil:
    """One of the ordinary moves out of i, drawn by its rate."""
    cdef Move move = kernel.state[i].next_move
    if kernel.counts_links:
        count_link(kernel.observer, kernel.state[i].next_link)
    if kernel.state[i].has_choice:
        plan_route(kernel, i)
    return move


cdef inline Move take_link(FamilyKernel kernel, uint32_t link) noexcept nogil:
    if kernel.counts_links:
        count_link(kernel.observer, link)
    return kernel.wiring.moves[link]


cdef inline void join(FamilyKernel kernel, Py_ssize_t i, Py_ssize_t source, int32_t customer) noexcept nogil:
    """A customer comes to queue i, and is lost if that is full."""
    if kernel.state[i].length >= kernel.rules[i].capacity:
        kernel.losses += 1
        report(kernel, i, HAPPENING_LOSS, source)
        if kernel.follows_customers:
            kernel.turn_away(i, customer)
        return
    if kernel.follows_customers:
        kernel.admit(i, customer)
    if change_length(kernel, i, 1, HAPPENING_ARRIVAL, source):
        kernel.reschedule(i)


cdef inline void send_on(FamilyKernel kernel, Py_ssize_t i, int32_t customer) noexcept nogil:
    """Route a served customer, which has already left queue i."""
    cdef Move move = take_route(kernel, i)
    cdef Py_ssize_t target = target_of(move)
    if kind_of(move) == CUSTOMER and target < kernel.queues:
        join(kernel, target, i, customer)
        return
    kernel.exits += 1
    if kernel.follows_customers:
        kernel.depart(customer, FATE_SERVED)
    if kind_of(move) == SIGNAL:
        kernel.signal(target, i)
    elif kind_of(move) == RESET:
        kernel.reset(target, i)


cdef inline void arrive(FamilyKernel kernel, Move move) noexcept nogil:
    """A customer, a signal or a reset comes from outside."""
    if kind_of(move) == CUSTOMER:
        kernel.arrivals += 1
        join(kernel, target_of(move), kernel.queues, FROM_OUTSIDE)
    elif kind_of(move) == SIGNAL:
        kernel.signal(target_of(move), kernel.queues)
    else:
        kernel.reset(target_of(move), kernel.queues)
