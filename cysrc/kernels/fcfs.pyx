cimport cython
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from ..enums cimport (
    BUSY_TIME, CUSTOMER, FATE_KILLED, FATE_SERVED, KILLS, LENGTH_TIME, SERVICES, SIGNAL, VICTIM_NEWEST, Fate,
)
from ..inputs.batches cimport UNLIMITED
from ..inputs.rules cimport Rules
from ..inputs.wiring cimport OUTSIDE_NODES, Move, Wiring, kind_of, target_of
from ..measurement.ledger cimport add_journey, add_stay_and_wait
from ..measurement.observer cimport MISSES, Observer
from ..structures.alias cimport pick_many
from ..structures.memory cimport allocate, prefetch
from ..structures.sampling cimport state_of
from ..structures.variates cimport fill_exponentials
from .kernel cimport BUDGET_A_CALL, Kernel
from .tickets cimport Line, Ticket, append, pop_newest, pop_oldest, refit, ticket_at

from .customers import TooManyCustomers


cdef enum:
    STEPS_AN_EVENT = 4  # for the budget
    TICKETS_A_STEP = 4  # the walk over so many, at the end of a span, takes about as long as one step
    FETCHED_AHEAD = 8  # steps, since the rings of a hundred queues already outgrow the nearest cache
    SPARE_POSITIONS = 1024  # a ring that was once long gives up its memory only past so many

cdef extern from *:
    const double NOT_A_JOURNEY "(-INFINITY)"  # the time of entry of one whose stay does not count from end to end


@cython.final
cdef class FcfsKernel(Kernel):
    """The observer must have a ledger of sums. It may count links and failures too, and nothing else."""

    def __init__(self, Wiring wiring, Rules rules not None, const int64_t[::1] initial, bit_generator,
                 Observer observer not None, int64_t most):
        Kernel.__init__(self, wiring, bit_generator, observer)
        wiring.prepare_any_link()
        self.ledger = observer.ledger
        self.rules = rules
        self.most = most
        self.used = AHEAD
        self.nodes = <Node *>allocate(self.memory, (self.queues + OUTSIDE_NODES) * sizeof(Node))
        lay_out_steps(self)
        place_initial(self, initial)

    def __del__(self):  # by the time of __dealloc__, `memory` may be gone
        cdef Py_ssize_t i
        for i in range(self.queues + OUTSIDE_NODES if self.nodes else 0):
            free(self.nodes[i].line.tickets)
        self.nodes = NULL

    cdef int raise_any_error(self) except -1:
        if self.out_of_memory:
            raise MemoryError("There is no memory left for the customers.")
        if self.present > self.most:
            raise TooManyCustomers

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.queues):
            lengths[i] = self.nodes[i].line.count

    cdef bint advance_to(self, double until, double *row) noexcept nogil:
        cdef Visit served[AHEAD]
        cdef int64_t closing = self.wiring.rate.shape[0] + self.present // TICKETS_A_STEP  # the span's cost, in steps
        cdef int64_t steps = 0, most_steps = STEPS_AN_EVENT * BUDGET_A_CALL + closing
        cdef double end = until - self.now
        self.clock = 0 if self.wiring.total_rate else end
        while self.clock < end and steps < most_steps and not self.out_of_memory:
            if self.used == AHEAD:
                fill_exponentials(state_of(self.rng), AHEAD, self.gaps)
                pick_many(self.wiring.any_link, self.rng, self.links, AHEAD)
                self.used = 0
            steps -= self.used
            book_services(self, served, take_steps(self, end, served, row))
            steps += self.used
        count_steps(self, row)
        close_span(self, row)
        self.budget -= (steps + closing) // STEPS_AN_EVENT
        self.now = until if self.clock >= end else min(self.now + self.clock, nextafter(until, 0))
        return self.clock >= end


cdef Py_ssize_t take_steps(FcfsKernel kernel, double end, Visit *served, double *row) noexcept nogil:
    """Those that have been drawn, up to the time `end`. Returns the number of visits that it has put in `served`.

    Only a kill takes a branch. Any other step writes a visit and a ticket, and keeps each if it counts.
    """
    cdef Step *steps = kernel.steps
    cdef Node *source
    cdef Line *target
    cdef Step *step
    cdef Ticket *ticket
    cdef Visit *visit = served
    cdef double entered, time = kernel.clock, mean_gap = 1 / kernel.wiring.total_rate
    cdef size_t fires, length
    cdef Py_ssize_t k = kernel.used
    while k < AHEAD:
        time += mean_gap * kernel.gaps[k]
        step = steps + kernel.links[k]
        prefetch(ticket_at(&steps[kernel.links[<size_t>(k + FETCHED_AHEAD) % AHEAD]].source.line, 0))
        k += 1
        if time >= end:  # the step is dropped, as the wait for the next has no memory
            break
        source, target = step.source, &step.target.line
        fires = source.line.count > 0
        ticket = ticket_at(&source.line, 0)
        entered = min(ticket.entered, time)
        visit[0] = Visit(ticket.arrived, entered, source.freed, time, step)
        visit += fires & step.ends_visit
        source.line.head += fires
        source.line.count -= fires
        source.freed = time
        step.fired += fires

        length = target.count
        ticket = ticket_at(target, length)
        ticket.arrived, ticket.entered = time, entered
        target.count = length + (fires & step.joins)
        if length * (fires & step.signals):
            kill(kernel, step.target - kernel.nodes, time, row)
        elif target.count > target.last and not refit(target):
            kernel.out_of_memory = True
            break
    kernel.clock, kernel.used = min(time, end), k
    return visit - served


cdef inline void kill(FcfsKernel kernel, Py_ssize_t i, double time, double *row) noexcept nogil:
    """The victim is the newest, or else the one in service."""
    cdef Node *node = kernel.nodes + i
    cdef bint takes_newest = kernel.rules.by_queue[i].victim == VICTIM_NEWEST
    cdef Ticket *victim = pop_newest(&node.line) if takes_newest else pop_oldest(&node.line)
    cdef double[2] waited_until = [node.freed, time]  # by whether it was waiting, which saves a branch
    book_visit(kernel, i, FATE_KILLED, victim.arrived, waited_until[takes_newest & (node.line.count > 0)], time)
    if victim.entered > NOT_A_JOURNEY:
        add_journey(kernel.ledger, -1, FATE_KILLED, time - victim.entered)
    if not takes_newest:
        node.freed = time
    kernel.kills += 1
    row[KILLS * kernel.queues + i] += 1
    kernel.observer.failures[MISSES, i] -= 1


# Sums.

cdef inline void book_visit(FcfsKernel kernel, Py_ssize_t i, Fate fate, double arrived, double freed,
                            double ended) noexcept nogil:
    cdef double began = max(arrived, freed)
    kernel.nodes[i].busy_time += within_span(began, ended)
    kernel.nodes[i].length_time += within_span(arrived, ended)
    add_stay_and_wait(kernel.ledger, i, fate, ended - arrived, began - arrived)


cdef inline double within_span(double start, double end) noexcept nogil:
    return min(end - start, end)


cdef void book_services(FcfsKernel kernel, Visit *served, Py_ssize_t count) noexcept nogil:
    """Those that end a journey are first listed, since a branch would be a coin toss."""
    cdef double journeys[AHEAD]
    cdef Visit *visit
    cdef Py_ssize_t k, ended = 0
    for k in range(count):
        visit = served + k
        journeys[ended] = visit.ended - visit.entered
        ended += visit.step.ends_journey & (visit.entered > NOT_A_JOURNEY)
        book_visit(kernel, visit.step.queue, FATE_SERVED, visit.arrived, visit.freed, visit.ended)
    for k in range(ended):
        add_journey(kernel.ledger, -1, FATE_SERVED, journeys[k])


cdef void count_steps(FcfsKernel kernel, double *row) noexcept nogil:
    """Every signal counts as a miss here, and `kill` has taken off those that were not."""
    cdef Py_ssize_t link
    cdef Step *step
    for link in range(kernel.wiring.rate.shape[0]):
        step = kernel.steps + link
        kernel.events += step.fired
        if step.ends_visit:
            row[SERVICES * kernel.queues + step.queue] += step.fired
            kernel.exits += step.fired * step.ends_journey
        else:
            kernel.arrivals += step.fired * step.joins
        if step.signals:
            kernel.observer.failures[MISSES, step.target - kernel.nodes] += step.fired
        if kernel.observer.link_counts.shape[0]:
            kernel.observer.link_counts[link] += step.fired
        step.fired = 0


cdef void close_span(FcfsKernel kernel, double *row) noexcept nogil:
    """Add the time of those who are still present, and count all times from now."""
    cdef Py_ssize_t i, n = kernel.queues
    cdef size_t k
    cdef double now = kernel.clock
    cdef Node *node
    cdef Ticket *ticket
    kernel.present = 0
    for i in range(n):
        node = kernel.nodes + i
        if node.line.count:
            node.busy_time += within_span(max(ticket_at(&node.line, 0).arrived, node.freed), now)
        for k in range(node.line.count):
            ticket = ticket_at(&node.line, k)
            node.length_time += within_span(ticket.arrived, now)
            ticket.arrived -= now
            ticket.entered -= now
        node.freed -= now
        row[BUSY_TIME * n + i] += node.busy_time
        row[LENGTH_TIME * n + i] += node.length_time
        node.busy_time = node.length_time = 0
        kernel.present += node.line.count
        if node.line.last > 8 * node.line.count + SPARE_POSITIONS:
            refit(&node.line)


# Setting up.

cdef int lay_out_steps(FcfsKernel kernel) except -1:
    cdef Py_ssize_t link, n = kernel.queues
    cdef Move move
    cdef bint joins, signals
    kernel.steps = <Step *>allocate(kernel.memory, kernel.wiring.rate.shape[0] * sizeof(Step))
    for link in range(kernel.wiring.rate.shape[0]):
        move = kernel.wiring.moves[link]
        joins = target_of(move) < n and kind_of(move) == CUSTOMER
        signals = target_of(move) < n and kind_of(move) == SIGNAL
        kernel.steps[link] = Step(kernel.nodes + move.source, kernel.nodes + target_of(move), 0, move.source,
                                  move.source < n, not joins, joins, signals)


cdef int place_initial(FcfsKernel kernel, const int64_t[::1] initial) except -1:
    """Where customers come from outside, the journeys of the initial ones do not count."""
    cdef Py_ssize_t i, link, n = kernel.queues
    cdef double entered = 0
    cdef Line *line
    cdef Ticket *ticket
    for link in range(kernel.wiring.first[n], kernel.wiring.first[n + 1]):
        if kernel.steps[link].joins:
            entered = NOT_A_JOURNEY
    for i in range(n + OUTSIDE_NODES):
        line = &kernel.nodes[i].line
        keep_free_position(line)
        for _ in range(initial[i] if i < n else 0):
            ticket = append(line)
            ticket.arrived, ticket.entered = 0, entered
            keep_free_position(line)
        kernel.present += line.count
    for i in (n + CUSTOMER, n + SIGNAL):  # the outside never runs out. Its one ticket enters as it is taken
        line = &kernel.nodes[i].line
        line.count, line.last = UNLIMITED, 0
        line.tickets.entered = INFINITY


cdef int keep_free_position(Line *line) except -1:
    if (line.tickets == NULL or line.count > line.last) and not refit(line):
        raise MemoryError("There is no memory left for the customers.")
