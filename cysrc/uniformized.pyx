# The uniformized Markov chain. Every transition is proposed at its full rate, and one whose source is
# empty does nothing. So the next step never depends on the state, and applying it needs no branch.
#
# A span T holds N ~ Poisson(total rate * T) steps. They cut it into N + 1 pieces, each of mean length
# T / (N + 1), and time integrals use that mean, which is exact and takes no logarithm.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import numpy as np

from sampling cimport pick_many, random_poisson


cdef enum:
    AHEAD = 256  # steps drawn before any is applied
    SERVICE = 2  # beside CUSTOMER and SIGNAL, the third thing that can happen to a station
    # A step's stamp is 2**COUNT_SHIFT + the pieces left after it. A sum of stamps then holds both a count
    # and a time integral, provided that there are fewer than 2**21 steps.
    COUNT_SHIFT = 42
    MEAN_STEPS = 2_000_000
    MOST_HOPS = 20_000
    NEAR_HOPS = 1_500  # so few are read in place


cdef struct Station:
    int64_t length
    uint64_t stamps[3][3]  # by what happened, and by the length that it met: 0, 1, or more


cdef struct Hop:  # a move, in bytes from the first station, which saves a fifth of the instructions
    uint32_t source, target, stamps
    int32_t change


cdef inline Hop hop_of(Move move) noexcept nogil:
    cdef uint32_t target = (move.port >> 2) * sizeof(Station), kind = move.port & 1
    return Hop(move.source * sizeof(Station), target, target + 8 + 24 * kind, 1 - 2 * <int32_t>kind)


cdef inline void apply_hop(char *stations, Hop *hop, uint64_t stamp) noexcept nogil:
    cdef Station *station = <Station *>(stations + hop.source)
    cdef int64_t length = station.length
    cdef int64_t fires = -length >> 63  # all ones or all zeros
    station.stamps[SERVICE][min(length, 2)] += stamp
    station.length = length + fires

    station = <Station *>(stations + hop.target)
    length = station.length
    (<uint64_t *>(stations + hop.stamps))[min(length, 2)] += stamp & fires
    station.length = max(length + (hop.change & fires), 0)


cdef inline int64_t count_of(uint64_t stamps) noexcept nogil:
    return stamps >> COUNT_SHIFT


cdef inline int64_t pieces_of(uint64_t stamps) noexcept nogil:
    return stamps & ((<uint64_t>1 << COUNT_SHIFT) - 1)


@cython.final
cdef class UniformizedKernel(Kernel):
    """For the basic model only, so it has no use for `rules`."""

    cdef Station *stations
    cdef uint64_t fetched  # of no use, but to keep the compiler from dropping the reads that warm the cache
    cdef Hop *hops  # by transition; made only if they are few enough to stay in cache

    def __init__(self, Wiring wiring, rules, const int64_t[::1] initial, bit_generator, Observer observer):
        Kernel.__init__(self, wiring, bit_generator, observer)
        wiring.prepare_any_move()
        cdef Py_ssize_t i, n = self.queues
        self.stations = <Station *>allocate(self.memory, (n + SINK + 1) * sizeof(Station))
        for i in range(n):
            self.stations[i].length = initial[i]
        if wiring.rate.shape[0] <= MOST_HOPS:
            self.hops = <Hop *>allocate(self.memory, wiring.rate.shape[0] * sizeof(Hop))
            for i in range(wiring.rate.shape[0]):
                self.hops[i] = hop_of(wiring.moves[i])
        self.stations[n + CUSTOMER].length = self.stations[n + SIGNAL].length = <int64_t>1 << 62

    cdef void write_lengths(self, int64_t *lengths) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.queues):
            lengths[i] = self.stations[i].length

    cdef bint advance_to(self, double until, double *row) noexcept nogil:
        cdef double rate = self.wiring.total_rate
        cdef bint too_far = (until - self.now) * rate > MEAN_STEPS
        if too_far:
            until = self.now + MEAN_STEPS / rate
        cdef int64_t steps = random_poisson(self.rng, (until - self.now) * rate)
        if self.observer is None:
            self.run(steps)
        else:
            self.run_observed(steps, until)
        self.collect(steps + 1, (until - self.now) / (steps + 1), row)
        self.now = until
        self.work -= steps // (MEAN_STEPS // WORK_A_CALL)
        return not too_far

    cdef void run(self, int64_t steps) noexcept nogil:
        cdef char *stations = <char *>self.stations
        cdef uint32_t links[AHEAD]
        cdef Hop ahead[AHEAD]
        cdef Hop *hops = self.hops
        cdef int64_t k, block
        cdef uint64_t fetched = 0
        while steps > 0:
            block = min(steps, <int64_t>AHEAD)
            pick_many(self.wiring.any_move, self.rng, links, block)
            if self.wiring.rate.shape[0] <= NEAR_HOPS:
                for k in range(block):
                    apply_hop(stations, hops + links[k], (<uint64_t>1 << COUNT_SHIFT) + steps - k)
            else:  # in loops of their own, the cache misses overlap
                for k in range(block):
                    ahead[k] = hops[links[k]] if hops else hop_of(self.wiring.moves[links[k]])
                for k in range(block if self.queues > MOST_HOPS else 0):
                    fetched += (<Station *>(stations + ahead[k].source)).length
                    fetched += (<Station *>(stations + ahead[k].source)).stamps[SERVICE][2]
                    fetched += (<Station *>(stations + ahead[k].target)).length
                    fetched += (<uint64_t *>(stations + ahead[k].stamps))[2]
                for k in range(block):
                    apply_hop(stations, ahead + k, (<uint64_t>1 << COUNT_SHIFT) + steps - k)
            steps -= block
        self.fetched = fetched

    cdef void run_observed(self, int64_t steps, double until) noexcept nogil:
        """The same steps as `run`, each reported to the observer."""
        cdef double time, piece = (until - self.now) / (steps + 1)
        cdef int64_t left, before
        cdef uint32_t link, target
        cdef uint32_t links[AHEAD]
        cdef Move move
        cdef Hop hop
        for left in range(steps, 0, -1):
            if (steps - left) % AHEAD == 0:
                pick_many(self.wiring.any_move, self.rng, links, min(left, <int64_t>AHEAD))
            link = links[(steps - left) % AHEAD]
            move, time = self.wiring.moves[link], until - left * piece
            before, target = self.stations[move.source].length, move.port >> 2
            hop = hop_of(move)
            apply_hop(<char *>self.stations, &hop, (<uint64_t>1 << COUNT_SHIFT) + left)
            if before > 0:
                self.observer.count(link)
                if move.source < self.queues:
                    self.observer.see(time, move.source, before - 1, SERVED, move.source)
                if target < self.queues:  # this kernel keeps no path, so the kind is never read
                    self.observer.see(time, target, self.stations[target].length, ARRIVED, move.source)

    cdef void collect(self, int64_t pieces, double piece, double *row) noexcept nogil:
        """Turn the stamps into sums: a change of length lasts for all the pieces after it."""
        cdef Py_ssize_t i, met, n = self.queues
        cdef Station *station
        cdef uint64_t joined, served, killed
        cdef int64_t start, busy
        for i in range(n + SINK + 1):
            station = self.stations + i
            joined = station.stamps[CUSTOMER][0] + station.stamps[CUSTOMER][1] + station.stamps[CUSTOMER][2]
            served = station.stamps[SERVICE][1] + station.stamps[SERVICE][2]
            killed = station.stamps[SIGNAL][1] + station.stamps[SIGNAL][2]
            self.events += count_of(served)
            if i < n:
                start = station.length - count_of(joined) + count_of(served + killed)
                busy = pieces_of(station.stamps[CUSTOMER][0])
                busy -= pieces_of(station.stamps[SERVICE][1] + station.stamps[SIGNAL][1])
                row[BUSY_TIME * n + i] += piece * (busy + (pieces if start else 0))
                row[LENGTH_TIME * n + i] += piece * (
                    <double>start * pieces + (pieces_of(joined) - pieces_of(served + killed))
                )
                row[SERVICES * n + i] += count_of(served)
                row[KILLS * n + i] += count_of(killed)
                self.kills += count_of(killed)
                # A customer that goes on as a signal has left; the signals from outside are taken off below.
                self.exits += count_of(killed + station.stamps[SIGNAL][0])
            elif i == n + CUSTOMER:
                self.arrivals += count_of(served)
            elif i == n + SIGNAL:
                self.exits -= count_of(served)
            elif i == n + SINK:
                self.exits += count_of(joined)
            for met in range(3):
                station.stamps[CUSTOMER][met] = station.stamps[SIGNAL][met] = station.stamps[SERVICE][met] = 0
