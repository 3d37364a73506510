# Many variants of one basic network at once, uniformized on one shared sequence of steps.
#
# Each transition is proposed at the highest rate that it has in any variant, and each variant thins it to its
# own rate by one shared random number. So each is an exact simulation, and all move together. A station holds
# sixteen variants side by side, and the loops over them compile to vector instructions. They are all on
# integers, so every CPU gets the same result.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import numpy as np

from sampling cimport bitgen_t, pick_many, random_bits, random_poisson


cdef enum:
    LANES = 16
    DRAWN = 4096  # steps drawn at a time, then applied to one bank of lanes after another
    ROOMY = 1 << 30  # a length above this cannot reach zero within a call, so its excess is set aside


cdef struct Bank:
    int32_t length[LANES]
    # Since the last collection. As in uniformized.pyx a change counts for the pieces left after it, and
    # those two sums may wrap round, since only their ends need fit.
    uint32_t length_pieces[LANES]
    uint32_t busy_pieces[LANES]
    uint32_t served[LANES]
    uint32_t killed[LANES]


cdef struct Proposal:
    uint32_t source, target, link
    uint32_t row  # of thresholds
    int32_t chance  # 31 random bits; a lane accepts if they are at most its threshold
    int32_t signal, leaves  # all ones or all zeros: whether it is a signal, and whether a customer exits


cdef extern from *:
    """
    #include "dispatch.h"
    static ALWAYS_INLINE void gq_apply(void *, const void *, Py_ssize_t, uint32_t, const int32_t *, uint32_t *,
                                       uint32_t *);
    FOR_EACH_CPU static void apply_proposals(void *banks, const void *proposals, Py_ssize_t count, uint32_t left,
                                             const int32_t *thresholds, uint32_t *exits, uint32_t *links) {
        gq_apply(banks, proposals, count, left, thresholds, exits, links);
    }
    """
    void apply_proposals(void *, const void *, Py_ssize_t, uint32_t, const int32_t *, uint32_t *,
                         uint32_t *) noexcept nogil


cdef inline void apply "gq_apply"(void *banks, const void *proposals, Py_ssize_t count, uint32_t left,
                                  const int32_t *thresholds, uint32_t *exits, uint32_t *links) noexcept nogil:
    cdef int32_t fires[LANES]
    cdef uint32_t exited[LANES]
    cdef int32_t length, acts, change
    cdef Proposal step
    cdef Bank *bank
    cdef Py_ssize_t k, lane
    for lane in range(LANES):
        exited[lane] = 0
    for k in range(count):
        step = (<const Proposal *>proposals)[k]
        for lane in range(LANES):
            fires[lane] = -<int32_t>(step.chance <= thresholds[<size_t>step.row * LANES + lane])
        bank = <Bank *>banks + step.source
        for lane in range(LANES):
            length = bank.length[lane]
            fires[lane] &= -<int32_t>(length > 0)
            bank.length[lane] = length + fires[lane]
            bank.served[lane] -= fires[lane]
            bank.length_pieces[lane] -= left & fires[lane]
            bank.busy_pieces[lane] -= left & fires[lane] & -<int32_t>(length == 1)
            exited[lane] -= fires[lane] & step.leaves
        bank = <Bank *>banks + step.target
        change = (left ^ step.signal) - step.signal  # left, negated for a signal
        for lane in range(LANES):
            length = bank.length[lane] + step.signal
            acts = fires[lane] & -<int32_t>(length >= 0)
            bank.length[lane] += acts & (step.signal | 1)
            bank.killed[lane] -= acts & step.signal
            bank.length_pieces[lane] += change & acts
            bank.busy_pieces[lane] += change & acts & -<int32_t>(length == 0)
        if links:
            for lane in range(LANES):
                links[<size_t>step.link * LANES + lane] -= fires[lane]
        left -= 1
    for lane in range(LANES):
        exits[lane] += exited[lane]


@cython.final
cdef class LaneKernel:
    """`wiring` has the highest rates. Transition k uses row rows[k] of `thresholds`, which is (banks, rows, 16).

    `advance` is as for `Kernel`, but fills a row for each variant, with link counts after the four measures if
    `flows`. `mean_steps` for a call must be small enough that no sum outgrows 31 bits.
    """

    cdef readonly double now
    cdef readonly object lengths, counts  # (variants, queues), and (variants, 4): events, arrivals, exits, kills
    cdef int64_t[:, ::1] state, totals
    cdef Wiring wiring
    cdef const uint32_t[::1] rows
    cdef const int32_t[:, :, ::1] thresholds
    cdef double mean_steps
    cdef Py_ssize_t stations, links
    cdef Bank *banks
    cdef uint32_t *exits
    cdef uint32_t *link_counts
    cdef Proposal *drawn
    cdef bitgen_t *rng
    cdef list memory

    def __init__(self, Wiring wiring, rows, const int32_t[:, :, ::1] thresholds, initial, bit_generator,
                 double mean_steps, bint flows):
        wiring.prepare_any_move()
        self.wiring, self.rows, self.thresholds, self.mean_steps = wiring, rows, thresholds, mean_steps
        self.state = self.lengths = np.array(initial, np.int64, order="C")
        self.totals = self.counts = np.zeros((len(initial), 4), np.int64)
        self.stations, self.links = wiring.queues + SINK + 1, wiring.rate.shape[0] if flows else 0
        self.memory, self.rng = [bit_generator], generator_of(bit_generator)
        self.banks = <Bank *>allocate(self.memory, thresholds.shape[0] * self.stations * sizeof(Bank))
        self.exits = <uint32_t *>allocate(self.memory, thresholds.shape[0] * LANES * 4)
        self.link_counts = <uint32_t *>allocate(self.memory, thresholds.shape[0] * self.links * LANES * 4)
        self.drawn = <Proposal *>allocate(self.memory, DRAWN * sizeof(Proposal))

    def advance(self, double until, double[:, :] rows):
        cdef double rate = self.wiring.total_rate
        cdef int64_t steps, left, count
        cdef Py_ssize_t b
        if (until - self.now) * rate > self.mean_steps:
            until = self.now + self.mean_steps / rate
        with nogil:
            self.load()
            left = steps = random_poisson(self.rng, (until - self.now) * rate)
            while left > 0:
                count = min(left, <int64_t>DRAWN)
                self.draw(count)
                for b in range(self.thresholds.shape[0]):
                    apply_proposals(self.banks + b * self.stations, self.drawn, count, left, &self.thresholds[b, 0, 0],
                                    self.exits + b * LANES,
                                    self.link_counts + b * self.links * LANES if self.links else NULL)
                left -= count
            for b in range(self.state.shape[0]):
                self.collect(b, steps + 1, (until - self.now) / (steps + 1), &rows[b, 0])
        self.now = until

    cdef void draw(self, Py_ssize_t count) noexcept nogil:
        cdef uint32_t links[DRAWN]
        cdef uint32_t link, n = self.wiring.queues
        cdef uint64_t spare = 0
        cdef int32_t signal
        cdef Move move
        cdef Py_ssize_t k
        pick_many(self.wiring.any_move, self.rng, links, count)
        for k in range(count):
            link = links[k]
            spare = spare >> 32 if k & 1 else random_bits(self.rng)
            move = self.wiring.moves[link]
            signal = -<int32_t>(move.port & 1)
            self.drawn[k] = Proposal(move.source, move.port >> 2, link, self.rows[link], spare & 0x7FFFFFFF, signal,
                                     -<int32_t>(move.source < n) & (signal | -<int32_t>(move.port >> 2 >= n)))

    cdef inline Bank *bank(self, Py_ssize_t variant, Py_ssize_t station) noexcept nogil:
        return self.banks + variant // LANES * self.stations + station

    cdef void load(self) noexcept nogil:
        cdef Py_ssize_t variant, i, n = self.wiring.queues
        for variant in range(self.state.shape[0]):
            for i in range(self.stations):
                self.bank(variant, i).length[variant % LANES] = min(self.state[variant, i], ROOMY) if i < n else ROOMY

    cdef void collect(self, Py_ssize_t variant, int64_t pieces, double piece, double *row) noexcept nogil:
        cdef Py_ssize_t i, lane = variant % LANES, n = self.wiring.queues
        cdef int64_t start, events = 0, kills = 0
        cdef uint32_t *count
        cdef Bank *bank
        for i in range(n):
            bank, start = self.bank(variant, i), self.state[variant, i]
            row[BUSY_TIME * n + i] += piece * (<int32_t>bank.busy_pieces[lane] + (pieces if start else 0))
            row[LENGTH_TIME * n + i] += piece * (<int32_t>bank.length_pieces[lane] + <double>start * pieces)
            row[SERVICES * n + i] += bank.served[lane]
            row[KILLS * n + i] += bank.killed[lane]
            events += bank.served[lane]
            kills += bank.killed[lane]
            self.state[variant, i] += bank.length[lane] - min(start, ROOMY)
            bank.length_pieces[lane] = bank.busy_pieces[lane] = bank.served[lane] = bank.killed[lane] = 0
        bank = self.bank(variant, n)
        self.totals[variant, 0] += events + bank[CUSTOMER].served[lane] + bank[SIGNAL].served[lane]
        self.totals[variant, 1] += bank[CUSTOMER].served[lane]
        self.totals[variant, 2] += self.exits[variant]
        self.totals[variant, 3] += kills
        bank[CUSTOMER].served[lane] = bank[SIGNAL].served[lane] = self.exits[variant] = 0
        for i in range(self.links):
            count = self.link_counts + (variant // LANES * self.links + i) * LANES + lane
            row[4 * n + i] += count[0]
            count[0] = 0
