from libc.math cimport floor, log, nextafter
from libc.stdint cimport int32_t, int64_t

from ..enums cimport (
    BUSY_TIME, CAUSE_TRIGGER, CUSTOMER, DISCIPLINE_PS, FATE_KILLED, FATE_LOST, FATE_MOVED,
    HAPPENING_KILL, HAPPENING_LOSS, HAPPENING_MISS, HAPPENING_MOVE, HAPPENING_RESET, KILLS, LENGTH_TIME, SUM_COUNT,
    Fate,
)
from ..inputs.batches cimport UNLIMITED, Batches, as_count, fixed_size
from ..inputs.rules cimport Rule, Rules
from ..inputs.wiring cimport Move, Wiring, has_links, kind_of, target_of
from ..measurement.observer cimport Observer
from ..structures.alias cimport pick
from ..structures.memory cimport allocate
from ..structures.sampling cimport next_bits, next_exponential, next_uniform
from .clock cimport duration_of, has_ties, start_clock, ticks_meant_by, time_of
from .kernel cimport BUDGET_A_CALL, Kernel
from .script cimport scripted_geometric, scripted_pick, scripted_toss
from .steps cimport (
    change_length, choose_link, is_full, join, overflow_from, plan_route, queue_of, report_at, settle_sums, take_link,
)


cdef enum:
    SHIFTS_AN_EVENT = 16  # shifting so many queues' times takes about as long as one event


def in_ticks(double time, double ticks_per_unit):
    """`ticks_meant_by`, for Python."""
    return ticks_meant_by(time, ticks_per_unit)


cdef class FamilyKernel(Kernel):
    def __init__(self, Wiring wiring, Rules rules not None, const int64_t[::1] initial, bit_generator,
                 Observer observer, double ticks_per_unit=1, double longest_fixed=0):
        Kernel.__init__(self, wiring, bit_generator, observer)
        wiring.prepare_routes()
        cdef Py_ssize_t i, n = self.queues
        cdef double fastest_rate = 0
        if observer is not None:
            self.windows = observer.windows
            self.reports_all = observer.follows_lengths
            self.counts_links = observer.link_counts.shape[0] > 0
        self.options = rules
        self.rules = rules.by_queue
        self.has_arrival_batches = rules.arrival_batches is not None
        self.first_cell = n // (1 + rules.classes)
        self.chain_target = -1
        self.random.rng = self.rng
        self.state = <QueueState *>allocate(self.memory, (n + 1) * sizeof(QueueState))
        for i in range(n + 1):
            fastest_rate = max(fastest_rate, wiring.source_rate[i])
            if wiring.routes[i].columns:
                plan_route(self, i)
                self.state[i].has_choice = wiring.first_special[i] > wiring.first[i] + 1
        self.clock = start_clock(ticks_per_unit, longest_fixed, fastest_rate)
        for i in range(self.first_cell):
            self.state[i].length = initial[i]
            self.state[i].busy = min(initial[i], self.rules[i].servers)
        for i in range(self.first_cell, n):
            self.state[i].queue = (i - self.first_cell) // rules.classes
        for i in range(n):
            self.state[i].since = self.clock.ticks
            self.state[i].mean_service = ticks_per_unit / wiring.source_rate[i]

    def advance_by_windows(self, double until, double[::1] row):
        """`advance`, with a stop at the end of each window."""
        cdef double next_event
        cdef int64_t work
        self.raise_any_error()
        self.budget = BUDGET_A_CALL
        with nogil:
            while self.now < until and self.budget > 0:
                next_event = time_of(&self.clock, self.next_event())
                if not self.advance_to(self.windows.next_stop(until, next_event), &self.windows.unbooked[0]):
                    break
                work = self.windows.work
                self.windows.book_into(&row[0])
                self.budget -= self.windows.work - work
        self.raise_any_error()

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.queues):
            lengths[i] = self.state[i].length

    cdef bint advance_to(self, double until, double *row) noexcept nogil:
        cdef double end = ticks_meant_by(until, self.clock.ticks_per_unit) if has_ties(&self.clock) else until
        if self.chain_target >= 0:
            self.signal(self.chain_target, self.chain_source)
        if self.chain_target >= 0 or not self.run(end):
            self.now = min(time_of(&self.clock, self.clock.ticks), nextafter(until, 0))
            return False
        self.clock.ticks = max(self.clock.ticks, end - self.clock.origin)
        self.collect(row)
        self.now = until
        return True

    cdef void collect(self, double *row) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double *sums
        for i in range(self.queues):
            settle_sums(self.state + i, self.clock.ticks)
            sums = self.state[i].sums
            sums[<int>BUSY_TIME] *= 0 if self.rules[i].servers == UNLIMITED else 1.0 / self.rules[i].servers
            sums[<int>BUSY_TIME] = duration_of(&self.clock, sums[<int>BUSY_TIME])
            sums[<int>LENGTH_TIME] = duration_of(&self.clock, sums[<int>LENGTH_TIME])
            for k in range(SUM_COUNT):
                row[k * self.queues + i] += sums[k]
                sums[k] = 0

    cdef void move_origin(self, double shift) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.queues):
            self.state[i].since -= shift
        self.clock.origin += shift
        self.clock.ticks -= shift
        self.budget -= self.queues // SHIFTS_AN_EVENT

    cdef void reset(self, Py_ssize_t i, Py_ssize_t source) noexcept nogil:
        """Refill queue i, if it is empty, with a geometric number of customers."""
        if self.state[i].length:
            return
        cdef int64_t count = choose_refill(self, i)
        self.arrivals += count
        if self.follows_customers:
            for _ in range(count):
                if not self.admit(i, NOBODY):
                    break
        change_length(self, i, count, HAPPENING_RESET, source)
        self.reschedule(i)

    cdef void arrive_together(self, Py_ssize_t place) noexcept nogil:
        cdef int64_t count = fixed_size(self.options.arrival_batches, place)
        count = count or choose_batch(self, self.options.arrival_batches, place)
        self.arrivals += count
        self.budget -= count
        for _ in range(count):
            join(self, place, self.queues, FROM_OUTSIDE)

    cdef void overflow(self, Py_ssize_t place, Py_ssize_t source, int32_t customer) noexcept nogil:
        while is_full(self, queue_of(self, place)):
            report_at(self, place, HAPPENING_LOSS, source)
            if self.follows_customers:
                customer = self.turn_away(place, customer)
            source = place
            place = overflow_from(self, source)
            if place >= self.queues:
                self.losses += 1
                if self.follows_customers:
                    self.depart(customer, FATE_LOST)
                return
        join(self, place, source, customer)

    cdef void signal(self, Py_ssize_t place, Py_ssize_t source) noexcept nogil:
        """One signal, and the whole chain that it sets off: a loop, since that can be as long as the population."""
        cdef Move move
        cdef int64_t exposed, batch
        cdef Py_ssize_t hit  # the victim's own place, whose triggers apply
        self.chain_target = -1
        while True:
            exposed = self.count_exposed(place) if self.is_extended else exposed_by_length(self, place)
            if exposed == 0 or picks_idle_server(self, place):
                report_at(self, place, HAPPENING_MISS, source)
                return
            if self.wiring.special[<int>CAUSE_TRIGGER] == NULL:
                break
            hit = self.pick_victim(place) if place < self.first_cell < self.queues else place
            if not has_links(self.wiring, hit, CAUSE_TRIGGER):
                break
            move = take_link(self, choose_link(self, hit, CAUSE_TRIGGER))
            if target_of(move) >= self.queues:  # it triggers nothing this time
                break
            if kind_of(move) == CUSTOMER:
                join(self, target_of(move), hit, move_victim(self, place, source, exposed))
                return
            kill(self, place, source, 1, exposed)
            source = hit
            place = target_of(move)
            self.budget -= 1
            if self.budget < 0:
                self.chain_target = place
                self.chain_source = source
                return
        batch = self.rules[place].batch or choose_batch(self, self.options.signal_batches, place)
        kill(self, place, source, min(batch, exposed), exposed)

    cdef double working_share(self, Py_ssize_t place) noexcept nogil:
        return <double>self.state[place].busy / self.rules[place].servers

    cdef bint run(self, double end) noexcept nogil:
        return False

    cdef double next_event(self) noexcept nogil:
        return self.clock.ticks

    cdef void reschedule(self, Py_ssize_t i) noexcept nogil:
        pass

    cdef bint admit(self, Py_ssize_t place, int32_t customer) noexcept nogil:
        return True

    cdef int32_t turn_away(self, Py_ssize_t place, int32_t customer) noexcept nogil:
        return NOBODY

    cdef int32_t evict(self, Py_ssize_t place, Fate fate, bint everyone, Py_ssize_t source) noexcept nogil:
        return NOBODY

    cdef void depart(self, int32_t customer, Fate fate) noexcept nogil:
        pass

    cdef int64_t count_exposed(self, Py_ssize_t place) noexcept nogil:
        return 0

    cdef Py_ssize_t pick_victim(self, Py_ssize_t i) noexcept nogil:
        return i


cdef inline int64_t exposed_by_length(FamilyKernel kernel, Py_ssize_t i) noexcept nogil:
    """How many at queue i a signal could take."""
    if not kernel.rules[i].protected:
        return kernel.state[i].length
    if kernel.rules[i].discipline == DISCIPLINE_PS:  # everyone is in service
        return 0
    return kernel.state[i].length - kernel.state[i].busy


# What chance decides within an event. Each is drawn, or read from the script if there is one.

cdef inline bint picks_idle_server(FamilyKernel kernel, Py_ssize_t place) noexcept nogil:
    cdef Rule *rule = kernel.rules + place
    if not rule.per_server:
        return False
    cdef double share = 0 if rule.servers == UNLIMITED else kernel.working_share(place)
    if kernel.script:
        return scripted_toss(kernel.script, 1 - share, share)
    return next_uniform(&kernel.random) >= share


cdef inline int64_t choose_batch(FamilyKernel kernel, Batches batches, Py_ssize_t place) noexcept nogil:
    cdef int64_t entry, law = batches.law[place]
    if kernel.script:
        entry = scripted_pick(kernel.script, &batches.probability[0], batches.first[law], batches.first[law + 1])
    else:
        entry = pick(batches.tables[law], next_bits(&kernel.random))
    return as_count(batches.size[entry])


cdef inline int64_t choose_refill(FamilyKernel kernel, Py_ssize_t i) noexcept nogil:
    if kernel.script:
        return scripted_geometric(kernel.script, kernel.rules[i].refill, kernel.rules[i].capacity)
    return 1 + as_count(floor(next_exponential(&kernel.random) / -log(kernel.rules[i].refill)))


cdef inline void kill(FamilyKernel kernel, Py_ssize_t place, Py_ssize_t source, int64_t count,
                      int64_t exposed) noexcept nogil:
    cdef Py_ssize_t i = queue_of(kernel, place)
    if kernel.follows_customers:
        for _ in range(count):
            kernel.depart(kernel.evict(place, FATE_KILLED, count == exposed, source), FATE_KILLED)
    kernel.state[i].sums[<int>KILLS] += count
    kernel.kills += count
    if change_length(kernel, i, -count, HAPPENING_KILL, source):
        kernel.reschedule(i)


cdef inline int32_t move_victim(FamilyKernel kernel, Py_ssize_t place, Py_ssize_t source,
                                int64_t exposed) noexcept nogil:
    """Out of its queue. It counts as a kill there, but not in the network."""
    cdef Py_ssize_t i = queue_of(kernel, place)
    cdef int32_t victim = NOBODY
    if kernel.follows_customers:
        victim = kernel.evict(place, FATE_MOVED, exposed == 1, source)
    kernel.state[i].sums[<int>KILLS] += 1
    if change_length(kernel, i, -1, HAPPENING_MOVE, source):
        kernel.reschedule(i)
    return victim
