cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t

from ..enums cimport BUSY_TIME, CUSTOMER, KILLS, LENGTH_TIME, SERVICES, SIGNAL
from ..inputs.wiring cimport Move, Wiring, kind_of, target_of
from ..structures.alias cimport Alias, pick_by_half
from ..structures.bits cimport high_half, low_half, mask64
from ..structures.memory cimport allocate
from ..structures.sampling cimport Sfc64, random_bits, state_of
from .uniformized cimport UniformizedKernel


cdef enum:
    AHEAD = 126  # steps at a time. An even number, as each draw gives two
    NEVER_EMPTY = AHEAD + 1  # a length's excess over this is set aside for those steps, so it stays within a byte

cdef extern from *:
    const uint64_t EVEN_BYTES "0x00FF00FF00FF00FFu"
    const uint64_t LOW_BITS "0x7F7F7F7F7F7F7F7Fu"  # of each byte, all but the highest


MOST_PACKED = BYTES


cdef inline uint64_t in_byte(Py_ssize_t queue, Py_ssize_t queues, uint8_t value) noexcept nogil:
    """0 for the outside."""
    return <uint64_t>value << 8 * queue if queue < queues else 0


cdef inline uint8_t byte_of(uint64_t word, Py_ssize_t queue) noexcept nogil:
    return <uint8_t>(word >> 8 * queue)


cdef inline uint64_t apply_step(PackedStep *step, uint64_t lengths) noexcept nogil:
    cdef int64_t fires = mask64(lengths & step.source_byte >= step.least)
    cdef uint64_t killed = min((lengths + step.change) & step.victim_byte, step.victim)
    step.fired -= fires
    return lengths + ((step.change - killed) & fires)


@cython.final
cdef class PackedKernel(UniformizedKernel):
    def __init__(self, Wiring wiring, const int64_t[::1] initial, bit_generator):
        UniformizedKernel.__init__(self, wiring, None, initial, bit_generator, None)
        cdef Py_ssize_t link, target, n = self.queues
        cdef PackedStep *step
        cdef Move move
        cdef uint64_t column
        for column in range(1 << COLUMN_BITS if wiring.rate.shape[0] else 0):
            self.columns[column] = wiring.any_link.columns[column << (64 - COLUMN_BITS) >> wiring.any_link.shift]
        self.packed = <PackedStep *>allocate(self.memory, wiring.rate.shape[0] * sizeof(PackedStep))
        for link in range(wiring.rate.shape[0]):
            move, step = wiring.moves[link], self.packed + link
            target = target_of(move)
            step.source_byte = in_byte(move.source, n, 0xFF)
            step.least = in_byte(move.source, n, 1)
            step.change = in_byte(target, n, kind_of(move) == CUSTOMER) - step.least
            if kind_of(move) == SIGNAL:
                step.victim_byte = in_byte(target, n, 0xFF)
                step.victim = in_byte(target, n, 1)

    cdef void run(self, int64_t count) noexcept nogil:
        cdef uint64_t after[AHEAD]
        cdef uint64_t start
        cdef Py_ssize_t i, block
        for i in range(self.queues):
            self.unless_killed[i] = self.nodes[i].length
            self.length_pieces[i] = self.nodes[i].length
            self.busy_pieces[i] = self.nodes[i].length > 0
        while count > 0:
            block = min(count, <int64_t>AHEAD)
            start = 0
            for i in range(self.queues):
                start |= in_byte(i, BYTES, min(self.nodes[i].length, <int64_t>NEVER_EMPTY))
            take_steps(self, start, after, block)
            add_up(self, start, after, block)
            count -= block

    cdef void collect(self, int64_t pieces, double piece, double *row) noexcept nogil:
        cdef Py_ssize_t i, link, n = self.queues
        cdef PackedStep *step
        cdef Move move
        cdef int64_t killed
        for link in range(self.wiring.rate.shape[0] if pieces > 1 else 0):
            move, step = self.wiring.moves[link], self.packed + link
            self.events += step.fired
            if move.source < n:
                row[SERVICES * n + move.source] += step.fired
                self.unless_killed[move.source] -= step.fired
            elif kind_of(move) == CUSTOMER:
                self.arrivals += step.fired
            if kind_of(move) == CUSTOMER and target_of(move) < n:
                self.unless_killed[target_of(move)] += step.fired
            elif move.source < n:
                self.exits += step.fired
            step.fired = 0
        for i in range(n):
            killed = self.unless_killed[i] - self.nodes[i].length
            self.kills += killed
            row[KILLS * n + i] += killed
            row[BUSY_TIME * n + i] += piece * self.busy_pieces[i]
            row[LENGTH_TIME * n + i] += piece * self.length_pieces[i]


cdef void take_steps(PackedKernel kernel, uint64_t lengths, uint64_t *after, Py_ssize_t count) noexcept nogil:
    """Two from each draw, as in `pick_many`. In one loop, the drawing fills the wait for the step before."""
    cdef PackedStep *steps = kernel.packed
    cdef Alias table = Alias(&kernel.columns[0], 64 - COLUMN_BITS)
    cdef Sfc64 state = state_of(kernel.rng)[0]
    cdef uint64_t bits
    cdef Py_ssize_t k
    for k in range(0, count - 1, 2):
        bits = random_bits(&state)
        after[k] = lengths = apply_step(steps + pick_by_half(table, &state, high_half(bits)), lengths)
        after[k + 1] = lengths = apply_step(steps + pick_by_half(table, &state, low_half(bits)), lengths)
    if count % 2:
        after[count - 1] = apply_step(steps + pick_by_half(table, &state, high_half(random_bits(&state))), lengths)
    state_of(kernel.rng)[0] = state


cdef inline void add_up(PackedKernel kernel, uint64_t start, uint64_t *after, Py_ssize_t count) noexcept nogil:
    """The lengths `after` each of so many steps, with their excess; the last become the kernel's."""
    cdef uint64_t even = 0, odd = 0  # the sums for every other queue, in 16 bits each
    cdef uint64_t busy = 0, lengths
    cdef int64_t excess, total
    cdef Py_ssize_t i, k
    for k in range(count):
        lengths = after[k]
        even += lengths & EVEN_BYTES
        odd += (lengths >> 8) & EVEN_BYTES
        busy += ((((lengths & LOW_BITS) + LOW_BITS) | lengths) & ~LOW_BITS) >> 7  # 1 in each byte that is not 0
    for i in range(kernel.queues):
        excess = kernel.nodes[i].length - byte_of(start, i)
        total = <uint16_t>((odd if i % 2 else even) >> 16 * (i // 2))
        kernel.length_pieces[i] += total + <double>excess * count
        kernel.busy_pieces[i] += byte_of(busy, i)
        kernel.nodes[i].length = excess + byte_of(after[count - 1], i)
