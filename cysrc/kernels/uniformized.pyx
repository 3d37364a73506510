from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..enums cimport (
    BUSY_TIME, CUSTOMER, HAPPENING_ARRIVAL, HAPPENING_SERVICE, KILLS, LENGTH_TIME, SERVICES, SIGNAL,
)
from ..inputs.batches cimport UNLIMITED
from ..inputs.wiring cimport OUTSIDE_NODES, SINK, Move, Wiring, kind_of, target_of
from ..measurement.observer cimport Observer, count_link, observe
from ..structures.alias cimport pick_many
from ..structures.bits cimport mask_if_positive
from ..structures.memory cimport allocate
from ..structures.sampling cimport random_poisson
from .kernel cimport BUDGET_A_CALL, Kernel
from .stamps cimport MEAN_STEPS, count_of, pieces_of, stamp_of


cdef enum:
    AHEAD = 256  # steps drawn before any is applied
    FIT_IN_CACHE = 20_000  # so many steps, or nodes
    FIT_IN_NEAREST_CACHE = 1_500


cdef inline Node *node_at(Node *nodes, uint32_t offset) noexcept nogil:
    return <Node *>(<char *>nodes + offset)


cdef inline uint64_t *stamps_at(Node *nodes, uint32_t offset) noexcept nogil:
    return <uint64_t *>(<char *>nodes + offset)


cdef inline uint32_t offset_of(Node *node, uint64_t *stamps) noexcept nogil:
    """C's `offsetof`, which Cython lacks. The compiler makes it a constant."""
    return <char *>stamps - <char *>node


cdef inline Step step_of(Move move) noexcept nogil:
    cdef Node node
    cdef uint32_t to_customers = offset_of(&node, node.customers), to_signals = offset_of(&node, node.signals)
    cdef uint32_t target = target_of(move) * sizeof(Node)
    cdef uint32_t signals = kind_of(move) & SIGNAL  # 1 or 0, as the basic model has no resets; a branch would be slow
    cdef uint32_t stamps = target + to_customers + signals * (to_signals - to_customers)
    return Step(move.source * sizeof(Node), target, stamps, 1 - 2 * <int32_t>signals)


cdef inline int64_t case_of(int64_t length) noexcept nogil:
    return min(length, <int64_t>MET_MORE)


cdef inline void apply_step(Node *nodes, Step *step, uint64_t stamp) noexcept nogil:
    cdef Node *source = node_at(nodes, step.source)
    cdef int64_t length = source.length
    cdef int64_t fires = mask_if_positive(length)
    source.services[case_of(length)] += stamp
    source.length = length + fires  # one less, if it fires

    cdef Node *target = node_at(nodes, step.target)
    length = target.length
    stamps_at(nodes, step.target_stamps)[case_of(length)] += stamp & fires
    target.length = max(length + (step.change & fires), 0)


cdef inline uint64_t fetch(Node *nodes, Step *step) noexcept nogil:
    """Read from each cache line that the step will touch."""
    cdef Node *source = node_at(nodes, step.source)
    cdef Node *target = node_at(nodes, step.target)
    return source.length + source.services[MET_MORE] + target.length + stamps_at(nodes, step.target_stamps)[MET_MORE]


cdef inline uint64_t met_anyone(uint64_t *stamps) noexcept nogil:
    return stamps[MET_ONE] + stamps[MET_MORE]


cdef class UniformizedKernel(Kernel):
    """For the basic model only, so it has no use for `rules`."""

    def __init__(self, Wiring wiring, rules, const int64_t[::1] initial, bit_generator, Observer observer):
        Kernel.__init__(self, wiring, bit_generator, observer)
        wiring.prepare_any_link()
        cdef Py_ssize_t i, link, n = self.queues, links = wiring.rate.shape[0]
        self.nodes = <Node *>allocate(self.memory, (n + OUTSIDE_NODES) * sizeof(Node))
        for i in range(n):
            self.nodes[i].length = initial[i]
        self.nodes[n + CUSTOMER].length = UNLIMITED  # the outside never runs out
        self.nodes[n + SIGNAL].length = UNLIMITED
        if links <= FIT_IN_CACHE:
            self.steps = <Step *>allocate(self.memory, links * sizeof(Step))
            for link in range(links):
                self.steps[link] = step_of(wiring.moves[link])

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.queues):
            lengths[i] = self.nodes[i].length

    cdef bint advance_to(self, double until, double *row) noexcept nogil:
        cdef double rate = self.wiring.total_rate
        cdef bint too_far = (until - self.now) * rate > MEAN_STEPS
        if too_far:
            until = self.now + MEAN_STEPS / rate
        cdef int64_t count = random_poisson(self.rng, (until - self.now) * rate)
        if self.observer is None:
            self.run(count)
        else:
            self.run_observed(count, until)
        self.collect(count + 1, (until - self.now) / (count + 1), row)
        self.now = until
        self.budget -= count // (MEAN_STEPS // BUDGET_A_CALL)
        return not too_far

    cdef void run(self, int64_t count) noexcept nogil:
        cdef Node *nodes = self.nodes
        cdef Step *steps = self.steps
        cdef uint32_t links[AHEAD]
        cdef Step ahead[AHEAD]
        cdef int64_t k, block
        cdef uint64_t fetched = 0
        while count > 0:
            block = min(count, <int64_t>AHEAD)
            pick_many(self.wiring.any_link, self.rng, links, block)
            if self.wiring.rate.shape[0] <= FIT_IN_NEAREST_CACHE:
                for k in range(block):
                    apply_step(nodes, steps + links[k], stamp_of(count - k))
            else:  # in loops of their own, the cache misses overlap
                for k in range(block):
                    ahead[k] = steps[links[k]] if steps else step_of(self.wiring.moves[links[k]])
                if self.queues > FIT_IN_CACHE:
                    for k in range(block):
                        fetched += fetch(nodes, ahead + k)
                for k in range(block):
                    apply_step(nodes, ahead + k, stamp_of(count - k))
            count -= block
        self.fetched = fetched

    cdef void run_observed(self, int64_t count, double until) noexcept nogil:
        """The same steps as `run`, each reported to the observer."""
        cdef double time, piece = (until - self.now) / (count + 1)
        cdef int64_t left, before
        cdef uint32_t link, target
        cdef uint32_t links[AHEAD]
        cdef Move move
        cdef Step step
        for left in range(count, 0, -1):
            if (count - left) % AHEAD == 0:
                pick_many(self.wiring.any_link, self.rng, links, min(left, <int64_t>AHEAD))
            link = links[(count - left) % AHEAD]
            move = self.wiring.moves[link]
            step = step_of(move)
            before = self.nodes[move.source].length
            apply_step(self.nodes, &step, stamp_of(left))
            if before == 0:
                continue
            time = until - left * piece
            target = target_of(move)
            count_link(self.observer, link)
            if move.source < self.queues:
                observe(self.observer, time, move.source, before - 1, HAPPENING_SERVICE, move.source)
            if target < self.queues:  # this kernel keeps no path, so a signal too may be called an arrival
                observe(self.observer, time, target, self.nodes[target].length, HAPPENING_ARRIVAL, move.source)

    cdef void collect(self, int64_t pieces, double piece, double *row) noexcept nogil:
        """Turn the stamps into sums, for a span of so many `pieces` that each last `piece`, and clear them."""
        cdef Py_ssize_t i, n = self.queues
        cdef Node *node
        cdef uint64_t joined, served, killed
        cdef int64_t start, busy_pieces
        cdef double length_pieces
        for i in range(n + OUTSIDE_NODES):
            node = self.nodes + i
            joined = node.customers[MET_NONE] + met_anyone(node.customers)
            served = met_anyone(node.services)
            killed = met_anyone(node.signals)
            self.events += count_of(served)
            if i < n:
                start = node.length - count_of(joined) + count_of(served + killed)
                busy_pieces = (pieces if start else 0) + pieces_of(node.customers[MET_NONE])
                busy_pieces -= pieces_of(node.services[MET_ONE] + node.signals[MET_ONE])
                length_pieces = <double>start * pieces + (pieces_of(joined) - pieces_of(served + killed))
                row[BUSY_TIME * n + i] += piece * busy_pieces
                row[LENGTH_TIME * n + i] += piece * length_pieces
                row[SERVICES * n + i] += count_of(served)
                row[KILLS * n + i] += count_of(killed)
                self.kills += count_of(killed)
                # A customer that goes on as a signal has left; the signals from outside are taken off below.
                self.exits += count_of(killed + node.signals[MET_NONE])
            elif i == n + CUSTOMER:
                self.arrivals += count_of(served)
            elif i == n + SIGNAL:
                self.exits -= count_of(served)
            elif i == n + SINK:
                self.exits += count_of(joined)
            memset(node.customers, 0, sizeof(node.customers))
            memset(node.signals, 0, sizeof(node.signals))
            memset(node.services, 0, sizeof(node.services))
