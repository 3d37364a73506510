cimport cython
from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from ..enums cimport DISCIPLINE_PS
from ..kernels.event cimport EventKernel
from ..kernels.family cimport NOBODY
from ..kernels.pool cimport PRESENT, Customer
from ..kernels.rooms cimport oldest
from ..kernels.script cimport first_outcome, next_outcome
from ..kernels.steps cimport arrive, join, take_link
from ..structures.log cimport Log, new_entry
from .snapshot cimport EXPONENTIAL, Snapshots, first_runs, is_in_service, paused_chain, phase_in
from .states cimport NO_ROOM, StateTable, word_count, words_of


cdef enum:
    CHAIN_STEPS = 2  # a chain of signals pauses after one more than so many
    MOST_OUTCOMES = 100_000  # of one event
    WORK_A_CALL = 2_000_000  # in outcomes, times the queues and the followed customers that each has to load


cdef packed struct Transition:
    int32_t target
    double rate


TRANSITION = np.dtype([("target", "i4"), ("rate", "f8")])


@cython.final
cdef class ChainBuilder:
    """`kernel` must be empty. `row` starts with its sums, then has those of its observer, then a drift for each queue.

    `phases` and `cut` have the attributes that the .pxd file lists. `most_present` bounds the followed customers.
    """

    def __init__(self, EventKernel kernel not None, row, phases, cut, const int64_t[::1] population,
                 double instant_rate, Py_ssize_t most_present, Py_ssize_t most_states):
        cdef Py_ssize_t i, most_words = 2 * (kernel.queues + most_present) + len(phases.first_phase) + 2
        self.kernel = kernel
        self.queues = kernel.queues
        self.row = row
        self.instant_rate = instant_rate
        self.phase_first = phases.first
        self.phase_target = phases.target
        self.phase_rate = phases.rate
        self.phase_is_instant = phases.is_instant
        self.base = cut.base
        self.span = cut.span
        self.pinned = cut.pinned
        self.snapshots = Snapshots(kernel, phases.first_phase, phases.keeps_order, len(phases.is_instant))
        self.current = np.zeros(most_words, np.int32)
        self.result = np.zeros(most_words, np.int32)

        # The limits on words and transitions keep memory to about a kilobyte a state.
        self.states = StateTable(most_states, 64 * most_states + most_words)
        self.transitions = Log(TRANSITION, min(40 * most_states + 10**6, 2**31 - 1))
        self.row_ends = Log(np.dtype(np.int32), most_states)
        self.takes_time = Log(np.dtype(bool), most_states)

        kernel.script = &self.script
        for i in range(self.queues):
            if self.snapshots.customers is None:
                kernel.state[i].length = population[i]
                continue
            for _ in range(population[i]):
                join(kernel, i, self.queues, NOBODY)
        kernel.raise_any_error()
        self.states.number_of(&self.result[0], self.snapshots.save(&self.result[0]))

    @property
    def found(self):
        """States so far, of which the first `explored` have their transitions."""
        return self.states.ends.count

    def explore(self):
        """Find the transitions of some more states."""
        cdef void *end
        cdef void *takes_time
        cdef bint is_timed
        self.is_summing = False
        self.work = WORK_A_CALL
        with nogil:
            while self.explored < self.states.ends.count and self.work > 0 and not self.is_too_large:
                is_timed = self.visit(self.explored)
                end = new_entry(self.row_ends)
                takes_time = new_entry(self.takes_time)
                if end == NULL or takes_time == NULL:
                    self.is_too_large = True
                    break
                (<int32_t *>end)[0] = self.transitions.count
                (<uint8_t *>takes_time)[0] = is_timed
                self.explored += 1
        self.kernel.raise_any_error()

    def take_arrays(self):
        """Where each state's transitions end, the transitions, and whether each state takes time. Only once."""
        arrays = self.row_ends.to_array(), self.transitions.to_array(), self.takes_time.to_array()
        self.transitions = None
        return arrays

    def lengths(self):
        """Of each queue in each state: (states, queues)."""
        cdef int32_t[:, ::1] lengths = np.empty((self.explored, self.queues), np.int32)
        cdef Py_ssize_t state
        for state in range(self.explored):
            memcpy(&lengths[state, 0], words_of(self.states, state), self.queues * sizeof(int32_t))
        return lengths.base

    def add_sums(self, const double[::1] probability, Py_ssize_t state, double[::1] totals):
        """Add what a unit of time adds to `row`, from `state` on, and give the state at which to go on."""
        self.is_summing = True
        self.totals = totals
        self.kernel.collect(&self.row[0])  # what exploring left behind
        self.row[:] = 0
        self.work = WORK_A_CALL
        with nogil:
            while state < self.explored and self.work > 0:
                self.weight = probability[state]
                if self.weight > 0 and self.visit(state):
                    self.snapshots.load(&self.current[0])
                    hold_for_a_unit_of_time(self.kernel, &self.row[0])
                    self.add_row(self.weight)
                state += 1
        return state

    cdef bint visit(self, Py_ssize_t state) noexcept nogil:
        """Replay all that can happen in a state, and tell whether it takes time."""
        memcpy(&self.current[0], words_of(self.states, state), word_count(self.states, state) * sizeof(int32_t))
        self.make_room_within_cut()
        if self.replay_instant_event():
            return False
        self.replay_timed_events()
        return True

    cdef void make_room_within_cut(self) noexcept nogil:
        """Give each queue that is cut the capacity that the lengths of the others leave it."""
        cdef double spare = 1 + 1e-12
        cdef Py_ssize_t i
        for i in range(self.queues):
            if self.span[i]:
                spare -= max(self.current[i] - self.base[i], 0.0) / self.span[i]
        for i in range(self.queues):
            if self.span[i]:
                self.kernel.rules[i].capacity = <int64_t>(
                    max(self.current[i], self.base[i]) + floor(max(spare, 0.0) * self.span[i])
                )

    cdef bint replay_instant_event(self) noexcept nogil:
        """The first that is due in the state in hand, if any is."""
        cdef const int32_t *words = &self.current[0]
        cdef const int32_t *runs = first_runs(self.snapshots, words)
        cdef int32_t owner, run, rank, code
        if paused_chain(self.snapshots, words)[0] >= 0:
            self.replay(Event(RESUME_CHAIN, -1, 0, 0, 0, self.instant_rate))
            return True
        for owner in range(self.queues, self.queues + self.snapshots.streams):
            if self.phase_is_instant[words[owner]]:
                self.replay_phase_moves(owner, 0, words[owner], self.instant_rate)
                return True
        for owner in range(self.queues):
            if self.snapshots.first_phase[owner] == EXPONENTIAL:
                continue
            rank = 0
            for run in range(runs[0]):
                code = runs[1 + 2 * run]
                if is_in_service(code) and self.phase_is_instant[phase_in(code)]:
                    self.replay_phase_moves(owner, rank, phase_in(code), self.instant_rate)
                    return True
                rank += runs[2 + 2 * run]
            runs += 1 + 2 * runs[0]
        return False

    cdef void replay_timed_events(self) noexcept nogil:
        cdef const int32_t *words = &self.current[0]
        cdef const int32_t *runs = first_runs(self.snapshots, words)
        cdef int32_t i, run, rank, code, count, n = self.queues
        cdef int64_t link
        cdef double busy, pace
        for i in range(n):
            busy = min(words[i], self.kernel.rules[i].servers)
            if self.snapshots.first_phase[i] == EXPONENTIAL:
                self.replay_completions(i, 0, busy)
                continue
            pace = busy / max(words[i], 1) if self.kernel.rules[i].discipline == DISCIPLINE_PS else 1
            rank = 0
            for run in range(runs[0]):  # the customers of a run are alike, so its first stands for them all
                code = runs[1 + 2 * run]
                count = runs[2 + 2 * run]
                if is_in_service(code):
                    self.replay_phase_moves(i, rank, phase_in(code), pace * count)
                rank += count
            runs += 1 + 2 * runs[0]
        for link in range(self.kernel.wiring.first[n], self.kernel.wiring.first_special[n]):
            self.replay(Event(ARRIVE, -1, 0, 0, link, self.kernel.wiring.rate[link]))
        for i in range(n, n + self.snapshots.streams):
            self.replay_phase_moves(i, 0, words[i], 1)

    cdef void replay_phase_moves(self, int32_t owner, int32_t rank, int32_t phase, double speed) noexcept nogil:
        cdef int64_t move, n = self.queues
        cdef double rate
        for move in range(self.phase_first[phase], self.phase_first[phase + 1]):
            rate = speed * self.phase_rate[move]
            if self.phase_target[move]:
                self.replay(Event(CHANGE_PHASE, owner, rank, self.phase_target[move], 0, rate))
            elif owner < n:
                self.replay_completions(owner, rank, rate / self.kernel.wiring.source_rate[owner])
            else:
                self.replay(Event(ARRIVE, owner, 0, 0, self.kernel.wiring.first_special[n] + owner - n, rate))

    cdef void replay_completions(self, int32_t i, int32_t rank, double speed) noexcept nogil:
        """By each link out of queue i, at `speed` times that link's own rate."""
        cdef int64_t link
        if speed > 0:
            for link in range(self.kernel.wiring.first[i], self.kernel.wiring.first_special[i]):
                self.replay(Event(COMPLETE, i, rank, 0, link, speed * self.kernel.wiring.rate[link]))

    cdef void replay(self, Event event) noexcept nogil:
        """With each of its outcomes."""
        cdef int64_t outcomes = 0
        first_outcome(&self.script)
        while not self.is_too_large:
            self.snapshots.load(&self.current[0])
            self.kernel.budget = CHAIN_STEPS
            self.carry_out(event)
            self.record(event.rate * self.script.probability)
            outcomes += 1
            if self.script.overflowed or outcomes > MOST_OUTCOMES:
                self.is_too_large = True
            if not next_outcome(&self.script):
                return

    cdef void carry_out(self, Event event) noexcept nogil:
        cdef Py_ssize_t i = event.owner
        if event.action == RESUME_CHAIN:
            self.kernel.signal(self.kernel.chain_target, self.kernel.chain_source)
        elif event.action == ARRIVE:
            if i >= 0:
                self.snapshots.stream_phase[i - self.queues] = self.snapshots.first_phase[i]
            arrive(self.kernel, take_link(self.kernel, event.link))
        elif event.action == CHANGE_PHASE and i >= self.queues:
            self.snapshots.stream_phase[i - self.queues] = event.phase
        elif event.action == CHANGE_PHASE:
            self.snapshots.customers.pool.customers[self.customer_at(i, event.rank)].work = event.phase
        else:
            self.kernel.state[i].next_link = event.link
            self.kernel.state[i].next_move = self.kernel.wiring.moves[event.link]
            if self.snapshots.customers is None:
                self.kernel.finish_service(i)
            else:
                self.snapshots.customers.finish_customer(i, self.customer_at(i, event.rank))

    cdef int32_t customer_at(self, Py_ssize_t i, int32_t rank) noexcept nogil:
        cdef Customer *customers = self.snapshots.customers.pool.customers
        cdef int32_t c = oldest(customers, self.snapshots.customers.rooms + i, PRESENT)
        for _ in range(rank):
            c = customers[c].rings[PRESENT].newer
        return c

    cdef void record(self, double rate) noexcept nogil:
        """The outcome that the kernel now holds: as a transition, or in the sums."""
        cdef int32_t count = self.snapshots.save(&self.result[0])
        cdef double *drift = &self.row[self.row.shape[0] - self.queues]
        cdef Transition *transition
        cdef Py_ssize_t i
        self.work -= self.queues + self.snapshots.customers_placed
        self.snapshots.customers_placed = 0
        for i in range(self.queues):
            if self.pinned[i]:
                drift[i] += self.result[i] - self.pinned[i]
                self.result[i] = self.pinned[i]
        if self.is_summing:
            self.kernel.collect(&self.row[0])
            self.add_row(self.weight * rate)
        elif rate > 0:
            transition = <Transition *>new_entry(self.transitions)
            if transition:
                transition[0] = Transition(self.states.number_of(&self.result[0], count), rate)
            if transition == NULL or transition.target == NO_ROOM:
                self.is_too_large = True

    cdef void add_row(self, double factor) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.row.shape[0]):
            self.totals[k] += factor * self.row[k]
            self.row[k] = 0


cdef void hold_for_a_unit_of_time(EventKernel kernel, double *row) noexcept nogil:
    """Have the kernel add its own time integrals to `row`, and put its clock back."""
    cdef Py_ssize_t i
    kernel.clock.ticks = 1
    kernel.collect(row)
    kernel.clock.ticks = 0
    for i in range(kernel.queues):
        kernel.state[i].since = 0
