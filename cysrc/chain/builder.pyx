cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from ..enums cimport DISCIPLINE_PS, SERVICES
from ..kernels.event cimport EventKernel
from ..kernels.pool cimport HELD, WAITING
from ..kernels.rooms cimport Room, oldest
from ..kernels.script cimport first_outcome, next_outcome
from ..kernels.steps cimport queue_of
from ..structures.log cimport Log, new_entry
from .bounds cimport Bounds, level_of
from .events cimport NOT_STARTED, Event, Events
from .lines cimport pick_customer
from .snapshot cimport Snapshots
from .states cimport NO_ROOM, StateTable, word_count, words_of


cdef enum:
    MOST_OUTCOMES = 100_000  # of one event
    WORK_A_CALL = 2_000_000  # in outcomes, times the places and the followed customers that each has to load


cdef packed struct Transition:
    int32_t target
    double rate


TRANSITION = np.dtype([("target", "i4"), ("rate", "f8")])

BLOCKAGES = tuple([name.removeprefix("BLOCKAGE_").lower() for name in Blockage.__members__])


@cython.final
cdef class ChainBuilder:
    """`kernel` must be empty. `row` has its sums, then those of its observer, then what `Bounds` removes by place.

    `layout` is as for `Snapshots`, and also has `watched`. `phases` is as for `Events`, and `cut` as for `Bounds`.
    """

    def __init__(self, EventKernel kernel not None, row, layout, phases, cut, const int64_t[::1] population,
                 double instant_rate, Py_ssize_t most_states):
        self.kernel = kernel
        self.row = row
        self.snapshots = Snapshots(kernel, layout, phases.of_streams)
        self.lines = self.snapshots.lines
        self.events = Events(self.snapshots, phases, population, instant_rate)
        self.bounds = Bounds(self.snapshots, cut)
        self.current = np.zeros(self.snapshots.most_words, np.int32)
        self.result = np.zeros(self.snapshots.most_words, np.int32)
        self.in_service = np.zeros(kernel.queues, np.int32)
        self.watched = layout.watched
        self.blockage = np.zeros(len(layout.watched), np.uint8)
        self.first_blocked = np.zeros(len(layout.watched), np.int32)

        # The limits on words and transitions keep memory to about a kilobyte a state.
        self.states = StateTable(most_states, 64 * most_states + self.snapshots.most_words)
        self.transitions = Log(TRANSITION, min(40 * most_states + 10**6, 2**31 - 1))
        self.row_ends = Log(np.dtype(np.int32), most_states)
        self.takes_time = Log(np.dtype(bool), most_states)
        self.blockages = Log(np.dtype(np.uint8), most_states * len(layout.watched))

        kernel.script = &self.script
        self.script.owner = <void *>self.lines
        self.script.pick_customer = pick_customer
        kernel.chain_target = NOT_STARTED
        cdef int32_t words = self.snapshots.save(&self.result[0])
        first_outcome(&self.script)
        self.events.start()
        self.bounds.enforce(&self.row[self.row.shape[0] - kernel.queues])
        if not self.script.decided:  # or else chance decides who is served first, and the start is a state of its own
            words = self.snapshots.save(&self.result[0])
        kernel.raise_any_error()
        self.is_too_large = self.lines is not None and self.lines.overflowed
        self.states.number_of(&self.result[0], words)

    @property
    def found(self):
        """States so far, of which the first `explored` have their transitions."""
        return self.states.ends.count

    def explore(self):
        """Find the transitions of some more states."""
        self.is_summing = False
        self.work = WORK_A_CALL
        with nogil:
            while self.explored < self.states.ends.count and self.work > 0 and not self.is_too_large:
                self.take_in_hand(self.explored)
                self.replay_events()
                self.is_too_large |= not self.end_row()
                self.explored += 1
        self.kernel.raise_any_error()

    def take_arrays(self):
        """Only once: where each state's transitions end, the transitions, whether it takes time, and its blockages."""
        arrays = self.row_ends.to_array(), self.transitions.to_array(), self.takes_time.to_array()
        self.transitions = None
        return *arrays, self.blockages.to_array().reshape(self.explored, self.watched.shape[0])

    def add_sums(self, const double[::1] probability, Py_ssize_t state, double[::1] totals, double[:, ::1] servers,
                 int32_t[:, ::1] lengths, int32_t[:, ::1] levels):
        """Go through some of the states from `state` on, and give the one at which to go on.

        `totals` gains what a unit of time adds to `row`. `servers` gains by place the mean numbers of servers at work
        and of customers beyond them, and at a cell the rate at which services start if none is ever cut short. For
        each state, `lengths` gets those of all places, and `levels` those of the places that are cut or held.
        """
        cdef Py_ssize_t k
        self.is_summing = True
        self.totals = totals
        self.servers = servers
        self.kernel.collect(&self.row[0])  # what exploring left behind
        self.row[:] = 0
        self.work = WORK_A_CALL
        with nogil:
            while state < self.explored and self.work > 0:
                self.take_in_hand(state)
                for k in range(self.kernel.queues):
                    lengths[state, k] = self.kernel.state[k].length
                for k in range(self.kernel.first_cell, self.kernel.queues):
                    self.in_service[k] = self.lines.kernel.rooms[k].heap.count
                for k in range(self.bounds.places.shape[0]):
                    levels[state, k] = level_of(self.bounds, self.bounds.places[k])
                self.weight = probability[state]
                if self.weight > 0 and self.events.takes_time:
                    self.add_servers()
                    self.snapshots.hold_for_a_unit_of_time(&self.row[0])
                    self.add_row(self.weight)
                if self.weight > 0:
                    self.replay_events()
                state += 1
        self.kernel.raise_any_error()
        return state

    cdef void take_in_hand(self, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t k
        memcpy(&self.current[0], words_of(self.states, state), word_count(self.states, state) * sizeof(int32_t))
        self.snapshots.load(&self.current[0])
        self.is_loaded = True
        self.work -= self.kernel.queues
        self.bounds.measure()
        self.events.list_all()
        for k in range(self.watched.shape[0]):
            self.blockage[k] = BLOCKAGE_STAYS if annex_of(self, k).waiting else BLOCKAGE_NONE

    cdef void replay_events(self) noexcept nogil:
        cdef Py_ssize_t k
        self.is_too_large |= self.events.listed.overflowed
        for k in range(self.events.listed.count):
            self.replay(<Event *>self.events.listed.entries + k)

    cdef void replay(self, const Event *event) noexcept nogil:
        """With each of its outcomes."""
        cdef int64_t outcomes = 0
        cdef Py_ssize_t k
        first_outcome(&self.script)
        while not self.is_too_large:
            if not self.is_loaded:
                self.snapshots.load(&self.current[0])
            self.is_loaded = False
            for k in range(self.watched.shape[0]):
                self.first_blocked[k] = first_blocked(self, k)
            self.events.carry_out(event)
            for k in range(self.watched.shape[0]):
                if self.blockage[k] and self.first_blocked[k] != first_blocked(self, k):
                    self.blockage[k] = BLOCKAGE_MOVES
            self.bounds.enforce(&self.row[self.row.shape[0] - self.kernel.queues])
            self.record(event.rate * self.script.probability)
            outcomes += 1
            if self.script.overflowed or outcomes > MOST_OUTCOMES:
                self.is_too_large = self.has_too_many_outcomes = True
            if not next_outcome(&self.script):
                return

    cdef void record(self, double rate) noexcept nogil:
        """The outcome that the kernel now holds: as a transition, or in the sums."""
        cdef Transition *transition
        cdef int32_t count
        self.work -= self.kernel.queues
        if self.is_summing:
            self.add_starts(self.weight * rate)
            self.kernel.collect(&self.row[0])
            self.add_row(self.weight * rate)
        elif rate > 0:
            count = self.snapshots.save(&self.result[0])
            transition = <Transition *>new_entry(self.transitions)
            if transition:
                transition[0] = Transition(self.states.number_of(&self.result[0], count), rate)
            if transition == NULL or transition.target == NO_ROOM:
                self.is_too_large = True
        if self.lines is not None:
            self.work -= self.lines.customers_placed
            self.lines.customers_placed = 0
            self.is_too_large |= self.lines.overflowed or self.lines.kernel.out_of_room

    cdef bint end_row(self) noexcept nogil:
        """Keep what has been found of the state in hand, and tell whether there was room for it."""
        cdef int32_t *end = <int32_t *>new_entry(self.row_ends)
        cdef uint8_t *flag = <uint8_t *>new_entry(self.takes_time)
        cdef Py_ssize_t k
        if end == NULL or flag == NULL:
            return False
        end[0] = self.transitions.count
        flag[0] = self.events.takes_time
        for k in range(self.watched.shape[0]):
            flag = <uint8_t *>new_entry(self.blockages)
            if flag == NULL:
                return False
            flag[0] = self.blockage[k]
        return True

    cdef void add_row(self, double factor) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.row.shape[0]):
            self.totals[k] += factor * self.row[k]
            self.row[k] = 0

    cdef void add_servers(self) noexcept nogil:
        """Under sharing, a class has its share of each."""
        cdef Py_ssize_t place, i
        cdef Room *room
        cdef double share, beyond
        for place in range(self.kernel.queues):
            i = queue_of(self.kernel, place)
            share, beyond = 1, max(self.kernel.state[i].length - self.kernel.rules[i].servers, 0)
            if self.lines is not None:
                room = self.lines.kernel.rooms + place
                share = <double>room.heap.count / max(self.lines.kernel.rooms[i].heap.count, 1)
                beyond = beyond * share if self.kernel.rules[i].discipline == DISCIPLINE_PS else room.waiting
            self.servers[<int>WORKING, place] += self.weight * share * self.kernel.state[i].busy
            self.servers[<int>QUEUED, place] += self.weight * beyond

    cdef void add_starts(self, double factor) noexcept nogil:
        cdef Py_ssize_t cell
        cdef double gained
        for cell in range(self.kernel.first_cell, self.kernel.queues):
            gained = self.lines.kernel.rooms[cell].heap.count - self.in_service[cell]
            self.servers[<int>STARTS, cell] += factor * (gained + self.kernel.state[cell].sums[<int>SERVICES])


cdef inline Room *annex_of(ChainBuilder builder, Py_ssize_t k) noexcept nogil:
    """Of the k-th queue that is watched."""
    return builder.snapshots.operations.annexes + builder.watched[k]


cdef inline int32_t first_blocked(ChainBuilder builder, Py_ssize_t k) noexcept nogil:
    return oldest(builder.snapshots.operations.pool.layers[HELD], annex_of(builder, k), WAITING)
