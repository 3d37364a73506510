# The steps that make up an event in a `FamilyKernel`. They are inline, so each kernel's loop compiles whole.
# `i` is a queue, and a `place` a queue or a cell. A `source` is the place that sent something, or n for the outside.

from libc.stdint cimport int32_t, int64_t, uint32_t

from ..enums cimport (
    BUSY_TIME, CAUSE_OVERFLOW, CUSTOMER, FATE_SERVED, HAPPENING_ARRIVAL, HAPPENING_SERVICE, LENGTH_TIME, RESET,
    SERVICES, SIGNAL, Happening,
)
from ..inputs.wiring cimport Move, first_link, has_links, kind_of, target_of
from ..measurement.observer cimport count_link, is_failure, observe
from ..structures.alias cimport pick
from ..structures.sampling cimport next_bits
from .clock cimport origin_shift, time_of
from .family cimport FROM_OUTSIDE, FamilyKernel, QueueState
from .script cimport scripted_pick


cdef inline Py_ssize_t queue_of(FamilyKernel kernel, Py_ssize_t place) noexcept nogil:
    return place if place < kernel.first_cell else kernel.state[place].queue


cdef inline Py_ssize_t class_of(FamilyKernel kernel, Py_ssize_t place) noexcept nogil:
    """-1 for a whole queue."""
    if place < kernel.first_cell:
        return -1
    return place - kernel.first_cell - kernel.state[place].queue * kernel.options.classes


cdef inline bint is_full(FamilyKernel kernel, Py_ssize_t i) noexcept nogil:
    return kernel.state[i].length >= kernel.rules[i].capacity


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


cdef inline void report_at(FamilyKernel kernel, Py_ssize_t place, Happening happening,
                           Py_ssize_t source) noexcept nogil:
    """What changes no length: at a place, and then at its queue if that is another."""
    report(kernel, place, happening, source)
    if place >= kernel.first_cell:
        report(kernel, kernel.state[place].queue, happening, source)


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


cdef inline uint32_t choose_link(FamilyKernel kernel, Py_ssize_t place, int cause) noexcept nogil:
    """Among those that are not ordinary: drawn, or read from the script if there is one."""
    if kernel.script:
        return scripted_pick(kernel.script, &kernel.wiring.rate[0], first_link(kernel.wiring, place, cause),
                             first_link(kernel.wiring, place, cause + 1))
    return pick(kernel.wiring.special[cause][place], next_bits(&kernel.random))


cdef inline Py_ssize_t overflow_from(FamilyKernel kernel, Py_ssize_t place) noexcept nogil:
    """The place that one who is turned away tries next; or a node outside, if it is lost."""
    if not has_links(kernel.wiring, place, CAUSE_OVERFLOW):
        return kernel.queues
    return target_of(take_link(kernel, choose_link(kernel, place, CAUSE_OVERFLOW)))


cdef inline bint enter(FamilyKernel kernel, Py_ssize_t place, Py_ssize_t source, int32_t customer) noexcept nogil:
    """A customer joins a queue that has room. Tells whether that must be rescheduled."""
    if kernel.follows_customers:
        kernel.admit(place, customer)
        if place >= kernel.first_cell:
            report(kernel, place, HAPPENING_ARRIVAL, source)
    return change_length(kernel, queue_of(kernel, place), 1, HAPPENING_ARRIVAL, source)


cdef inline void join(FamilyKernel kernel, Py_ssize_t place, Py_ssize_t source, int32_t customer) noexcept nogil:
    """A customer comes to a place, and is turned away if its queue is full."""
    cdef Py_ssize_t i = queue_of(kernel, place)
    if is_full(kernel, i):
        kernel.overflow(place, source, customer)
    elif enter(kernel, place, source, customer):
        kernel.reschedule(i)


cdef inline void send_on(FamilyKernel kernel, Py_ssize_t i, int32_t customer) noexcept nogil:
    """Route a served customer, which has already left place i."""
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
    if kind_of(move) == CUSTOMER and kernel.has_arrival_batches:
        kernel.arrive_together(target_of(move))
    elif kind_of(move) == CUSTOMER:
        kernel.arrivals += 1
        join(kernel, target_of(move), kernel.queues, FROM_OUTSIDE)
    elif kind_of(move) == SIGNAL:
        kernel.signal(target_of(move), kernel.queues)
    else:
        kernel.reset(target_of(move), kernel.queues)
