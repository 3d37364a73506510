cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t

import numpy as np

from ..enums cimport BUSY_TIME, CUSTOMER, KILLS, LENGTH_TIME, SERVICES, SIGNAL, SUM_COUNT
from ..inputs.wiring cimport OUTSIDE_NODES, Move, Wiring, kind_of, target_of
from ..structures.alias cimport pick_many
from ..structures.bits cimport high_half, mask32
from ..structures.memory cimport allocate
from ..structures.sampling cimport generator_of, random_bits, random_poisson, state_of


cdef enum:
    AHEAD = 4096  # steps drawn at a time, then applied to one bank of lanes after another
    NEVER_EMPTY = 1 << 30  # a length above this cannot reach zero within a call, so its excess is set aside


LANES_A_BANK = LANES


cdef extern from "structures/dispatch.h" nogil:
    """
    static ALWAYS_INLINE void gqsim_apply(void *, const void *, Py_ssize_t, uint32_t, const int32_t *, uint32_t *,
                                          uint32_t *);
    FOR_EACH_CPU static void apply_on_this_cpu(void *banks, const void *proposals, Py_ssize_t count, uint32_t left,
                                               const int32_t *thresholds, uint32_t *exits, uint32_t *links) {
        gqsim_apply(banks, proposals, count, left, thresholds, exits, links);
    }
    """
    void apply_on_this_cpu(void *, const void *, Py_ssize_t, uint32_t, const int32_t *, uint32_t *, uint32_t *)


cdef inline void apply "gqsim_apply"(void *banks, const void *proposals, Py_ssize_t count, uint32_t left,
                                     const int32_t *thresholds, uint32_t *exits, uint32_t *links) noexcept nogil:
    """Apply `count` proposals to one bank of each node, when so many pieces are `left` after the first.

    A mask is -1 or 0, so subtracting one counts, and adding one takes a customer away.
    """
    cdef int32_t fires[LANES]
    cdef uint32_t exited[LANES]
    cdef int32_t length, acts, signed_left
    cdef Proposal step
    cdef Bank *bank
    cdef Py_ssize_t k, lane
    for lane in range(LANES):
        exited[lane] = 0
    for k in range(count):
        step = (<const Proposal *>proposals)[k]
        for lane in range(LANES):
            fires[lane] = mask32(step.draw <= thresholds[<size_t>step.row * LANES + lane])

        bank = <Bank *>banks + step.source
        for lane in range(LANES):
            length = bank.length[lane]
            fires[lane] &= mask32(length > 0)
            bank.length[lane] = length + fires[lane]
            bank.served[lane] -= fires[lane]
            bank.length_pieces[lane] -= left & fires[lane]
            bank.busy_pieces[lane] -= left & fires[lane] & mask32(length == 1)
            exited[lane] -= fires[lane] & step.is_exit

        bank = <Bank *>banks + step.target
        signed_left = negated_if(left, step.is_signal)
        for lane in range(LANES):
            length = bank.length[lane] + step.is_signal  # the lower of the lengths before and after
            acts = fires[lane] & mask32(length >= 0)
            bank.length[lane] += acts & negated_if(1, step.is_signal)
            bank.killed[lane] -= acts & step.is_signal
            bank.length_pieces[lane] += signed_left & acts
            bank.busy_pieces[lane] += signed_left & acts & mask32(length == 0)

        if links:
            for lane in range(LANES):
                links[<size_t>step.link * LANES + lane] -= fires[lane]
        left -= 1
    for lane in range(LANES):
        exits[lane] += exited[lane]


cdef inline int32_t negated_if(int32_t value, int32_t mask) noexcept nogil:
    return (value ^ mask) - mask


@cython.final
cdef class LaneKernel:
    """`wiring` has the highest rates. Transition k uses row rows[k] of `thresholds`, which is (banks, rows, 16).

    `mean_steps` for a call must be small enough that no sum outgrows 31 bits.
    """

    def __init__(self, Wiring wiring, rows, const int32_t[:, :, ::1] thresholds, initial, bit_generator,
                 double mean_steps, bint flows):
        cdef Py_ssize_t banks = thresholds.shape[0]
        wiring.prepare_any_link()
        self.wiring = wiring
        self.rows = rows
        self.thresholds = thresholds
        self.mean_steps = mean_steps
        self.state = np.array(initial, np.int64, order="C")
        self.events, self.arrivals, self.exits, self.kills = np.zeros((4, len(initial)), np.int64)
        self.nodes = wiring.queues + OUTSIDE_NODES
        self.counted_links = wiring.rate.shape[0] if flows else 0
        self.rng = generator_of(bit_generator)
        self.memory = [bit_generator]
        self.banks = <Bank *>allocate(self.memory, banks * self.nodes * sizeof(Bank))
        self.new_exits = <uint32_t *>allocate(self.memory, banks * LANES * sizeof(uint32_t))
        self.link_counts = <uint32_t *>allocate(self.memory, banks * self.counted_links * LANES * sizeof(uint32_t))
        self.proposals = <Proposal *>allocate(self.memory, AHEAD * sizeof(Proposal))

    def lengths(self, Py_ssize_t variant):
        return np.array(self.state[variant])

    def counts(self, Py_ssize_t variant):
        return {
            "events": self.events[variant],
            "arrivals": self.arrivals[variant],
            "exits": self.exits[variant],
            "kills": self.kills[variant],
        }

    def advance(self, double until, double[:, :] rows):
        """As for `Kernel`, but with a row for each variant, in which link counts follow the sums if `flows`."""
        cdef double rate = self.wiring.total_rate
        cdef int64_t steps, left, count
        cdef Py_ssize_t bank, variant
        cdef uint32_t *links
        if (until - self.now) * rate > self.mean_steps:
            until = self.now + self.mean_steps / rate
        with nogil:
            self.load()
            steps = random_poisson(self.rng, (until - self.now) * rate)
            left = steps
            while left > 0:
                count = min(left, <int64_t>AHEAD)
                self.propose(count)
                for bank in range(self.thresholds.shape[0]):
                    links = self.link_counts + bank * self.counted_links * LANES if self.counted_links else NULL
                    apply_on_this_cpu(self.banks + bank * self.nodes, self.proposals, count, left,
                                      &self.thresholds[bank, 0, 0], self.new_exits + bank * LANES, links)
                left -= count
            for variant in range(self.state.shape[0]):
                self.collect(variant, steps + 1, (until - self.now) / (steps + 1), &rows[variant, 0])
        self.now = until

    cdef inline Bank *bank_of(self, Py_ssize_t variant, Py_ssize_t node) noexcept nogil:
        return self.banks + variant // LANES * self.nodes + node

    cdef void load(self) noexcept nogil:
        """Copy the state into the banks' 32 bits."""
        cdef Py_ssize_t variant, i, n = self.wiring.queues
        for variant in range(self.state.shape[0]):
            for i in range(n):
                self.bank_of(variant, i).length[variant % LANES] = min(self.state[variant, i], NEVER_EMPTY)
            for i in range(n, self.nodes):
                self.bank_of(variant, i).length[variant % LANES] = NEVER_EMPTY

    cdef void propose(self, Py_ssize_t count) noexcept nogil:
        cdef uint32_t links[AHEAD]
        cdef uint32_t link, n = self.wiring.queues
        cdef uint64_t bits = 0
        cdef int32_t is_signal, is_exit
        cdef Move move
        cdef Py_ssize_t k
        pick_many(self.wiring.any_link, self.rng, links, count)
        for k in range(count):
            link = links[k]
            bits = high_half(bits) if k % 2 else random_bits(state_of(self.rng))  # one draw serves two proposals
            move = self.wiring.moves[link]
            is_signal = mask32(kind_of(move) & SIGNAL)  # the basic model has no resets
            is_exit = mask32(move.source < n) & (is_signal | mask32(target_of(move) >= n))
            self.proposals[k] = Proposal(move.source, target_of(move), link, self.rows[link], bits & INT32_MAX,
                                         is_signal, is_exit)

    cdef void collect(self, Py_ssize_t variant, int64_t pieces, double piece, double *row) noexcept nogil:
        """Move one variant's sums out of its lanes, for a span of so many `pieces` that each last `piece`."""
        cdef Py_ssize_t i, link, lane = variant % LANES, n = self.wiring.queues
        cdef int64_t start, services = 0, kills = 0
        cdef Bank *bank
        for i in range(n):
            bank = self.bank_of(variant, i)
            start = self.state[variant, i]
            row[BUSY_TIME * n + i] += piece * (<int32_t>bank.busy_pieces[lane] + (pieces if start else 0))
            row[LENGTH_TIME * n + i] += piece * (<int32_t>bank.length_pieces[lane] + <double>start * pieces)
            row[SERVICES * n + i] += bank.served[lane]
            row[KILLS * n + i] += bank.killed[lane]
            services += bank.served[lane]
            kills += bank.killed[lane]
            self.state[variant, i] += bank.length[lane] - min(start, NEVER_EMPTY)
            bank.length_pieces[lane] = bank.busy_pieces[lane] = bank.served[lane] = bank.killed[lane] = 0

        cdef Bank *customers = self.bank_of(variant, n + CUSTOMER)  # from outside
        cdef Bank *signals = self.bank_of(variant, n + SIGNAL)
        self.events[variant] += services + customers.served[lane] + signals.served[lane]
        self.arrivals[variant] += customers.served[lane]
        self.exits[variant] += self.new_exits[variant]
        self.kills[variant] += kills
        customers.served[lane] = signals.served[lane] = self.new_exits[variant] = 0

        cdef uint32_t *counts = self.link_counts + variant // LANES * self.counted_links * LANES + lane
        for link in range(self.counted_links):
            row[SUM_COUNT * n + link] += counts[link * LANES]
            counts[link * LANES] = 0
