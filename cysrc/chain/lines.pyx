cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

from ..enums cimport DISCIPLINE_LCFS_PREEMPTIVE, DISCIPLINE_PRIORITY_PREEMPTIVE, DISCIPLINE_RANDOM
from ..inputs.batches cimport UNLIMITED
from ..kernels.customers cimport ABSENT, CustomerKernel
from ..kernels.family cimport NOBODY
from ..kernels.operations cimport Operation, OperationsKernel
from ..kernels.pool cimport HELD, PRESENT, WAITING, Customer, vacate
from ..kernels.rooms cimport Room, newest, oldest
from ..kernels.script cimport decide, scripted_option
from ..kernels.steps cimport queue_of
from ..structures.index_list cimport reserve
from ..structures.memory cimport allocate
from .runs cimport NO_PHASE, RUN_WORDS, Run, is_in_service, is_like, phase_of, sorts_before


cdef enum:
    MOST_RUNS = 4096  # in one state. Far fewer can be ordered in more ways than any chain could hold


MEMBERS = tuple([name.removeprefix("MEMBERS_").lower() for name in Members.__members__])
FORMS = tuple([name.removeprefix("FORM_").lower() for name in Form.__members__])


@cython.final
cdef class Lines:
    """`layout` has the arrays `first`, `place`, `cell`, `members` and `form`."""

    def __init__(self, CustomerKernel kernel not None, layout):
        self.kernel = kernel
        self.operations = kernel if isinstance(kernel, OperationsKernel) else None
        self.first = layout.first
        self.place = layout.place
        self.cell = layout.cell
        self.members = layout.members
        self.form = layout.form
        self.count = len(layout.place)
        self.most_words = self.count + RUN_WORDS * MOST_RUNS
        self.memory = []
        self.runs = <Run *>allocate(self.memory, MOST_RUNS * sizeof(Run))
        self.stand_ins = np.zeros(MOST_RUNS, np.int32)

    # From the kernel to words.

    cdef int32_t *save(self, int32_t *words) noexcept nogil:
        cdef Py_ssize_t line, runs = 0
        for line in range(self.count):
            if self.form[line] == FORM_COUNT:
                words[0] = size_of(self, line)
                words += 1
                continue
            self.describe(line)
            runs += self.found
            if runs > MOST_RUNS:
                self.overflowed = True
                break
            words[0] = self.found
            memcpy(words + 1, self.runs, self.found * sizeof(Run))
            words += 1 + RUN_WORDS * self.found
        return words

    cdef void describe(self, Py_ssize_t line) noexcept nogil:
        cdef Py_ssize_t place = self.place[line]
        cdef Room *room = self.kernel.rooms + place
        cdef Customer *layer = layer_of(self.kernel, place)
        cdef int ring = PRESENT if self.members[line] == MEMBERS_PRESENT else WAITING
        cdef int32_t c, k, size = size_of(self, line), serving = 0
        cdef bint are_alike = self.form[line] == FORM_COUNT
        self.found = 0
        if self.members[line] == MEMBERS_SERVING:
            for k in range(min(size, 1) if are_alike else size):
                self.note(line, room.heap.members[k], size if are_alike else 1)
            return
        if self.members[line] == MEMBERS_BLOCKED:
            room, layer = self.operations.annexes + place, self.kernel.pool.layers[HELD]
        c = oldest(layer, room, ring)
        for k in range(size):
            if self.form[line] == FORM_HEAD and serving == room.heap.count:
                are_alike = service_phase(self, c) == NO_PHASE
            self.note(line, c, size - k if are_alike else 1)
            if are_alike:
                return
            serving += layer[c].in_service
            c = layer[c].rings[ring].newer

    cdef void note(self, Py_ssize_t line, int32_t c, int32_t count) noexcept nogil:
        """Add customer c, and `count` - 1 like it, to the runs that have been found."""
        cdef Customer *customer = self.kernel.pool.customers + c
        cdef Run run = Run(customer.cell if self.cell[line] < 0 else self.cell[line], 0, NO_PHASE, count)
        cdef int32_t k = self.found, later
        cdef bint may_join = True
        if self.members[line] == MEMBERS_BLOCKED:
            run.service = self.kernel.pool.layers[HELD][c].cell
        else:
            run.service = 2 * service_phase(self, c) + customer.in_service
            run.patience = patience_phase(self, c)
            if self.form[line] != FORM_SORTED:  # where one of them can change and stay, it matters which one does
                may_join = phase_of(&run) == run.patience == NO_PHASE
                may_join &= self.kernel.rules[run.cell].discipline != DISCIPLINE_RANDOM
        while k and self.form[line] == FORM_SORTED and sorts_before(&run, self.runs + k - 1):
            k -= 1
        if k and may_join and is_like(&run, self.runs + k - 1):
            self.runs[k - 1].count += count
            return
        if self.found == MOST_RUNS:
            self.overflowed = True
            return
        for later in range(self.found, k, -1):
            self.runs[later] = self.runs[later - 1]
            self.stand_ins[later] = self.stand_ins[later - 1]
        self.runs[k] = run
        self.stand_ins[k] = c
        self.found += 1

    # From words to the kernel. Customers who are alike are used again as the last event left them, so a long queue
    # costs no more than a short one.

    cdef const int32_t *load(self, const int32_t *words) noexcept nogil:
        cdef Py_ssize_t line
        cdef const Run *runs
        for line in range(self.count):
            if self.form[line] == FORM_COUNT:
                self.load_alike(line, words[0])
                words += 1
                continue
            runs = <const Run *>(words + 1)
            if self.members[line] == MEMBERS_BLOCKED:
                self.load_blocked(self.place[line], runs, words[0])
            elif self.members[line] == MEMBERS_SERVING:
                self.load_by_phase(line, runs, words[0])
            else:
                self.load_line(line, runs, words[0])
            words += 1 + RUN_WORDS * words[0]
        return words

    cdef void load_alike(self, Py_ssize_t line, int32_t size) noexcept nogil:
        cdef Run alike = Run(self.cell[line], self.members[line] == MEMBERS_SERVING, NO_PHASE, size)
        if self.cell[line] != self.place[line]:
            self.remove_other_classes(line)
        if size != size_of(self, line):
            self.load_line(line, &alike, 1)

    cdef void load_by_phase(self, Py_ssize_t line, const Run *runs, int32_t count) noexcept nogil:
        """Those in service, who are alike but for their phases."""
        cdef Room *room = self.kernel.rooms + self.place[line]
        cdef int32_t k, size = 0
        for k in range(count):
            size += runs[k].count
        self.load_alike(line, size)
        self.customers_placed += size
        if self.kernel.out_of_room:
            return
        for k in range(count):
            for _ in range(runs[k].count):
                size -= 1
                set_phases(self, room.heap.members[size], runs + k)

    cdef void load_line(self, Py_ssize_t line, const Run *runs, int32_t count) noexcept nogil:
        cdef Py_ssize_t k, place = self.place[line]
        cdef Room *room = self.kernel.rooms + place
        cdef Room *whole = self.kernel.rooms + queue_of(self.kernel, place)
        cdef int32_t anchor = room.anchor, whole_anchor = whole.anchor, kept = 0, ahead_of = anchor
        cdef Run plain = Run(place, 0, NO_PHASE, 0)
        cdef bint keeps_any = self.form[line] == FORM_COUNT or self.members[line] == MEMBERS_SERVING
        if keeps_any:
            kept = runs[0].count
        elif self.form[line] == FORM_HEAD and count and is_like(runs + count - 1, &plain):
            kept = runs[count - 1].count
        self.keep_at_most(line, kept)
        if self.form[line] == FORM_HEAD and kept:
            for _ in range(kept - room.waiting):
                self.add(&plain, False)
            count -= 1
        kept = size_of(self, line) if keeps_any else 0

        # A room links a newcomer in just ahead of its anchor. Only those who wait go in behind all the others.
        if self.members[line] != MEMBERS_WAITING and self.cell[line] == place:
            ahead_of = oldest(layer_of(self.kernel, place), room, PRESENT)
        if ahead_of != anchor:
            room.anchor = whole.anchor = ahead_of
        for k in range(count):
            for _ in range(runs[k].count - kept):
                self.add(runs + k, is_in_service(runs + k))
        room.anchor, whole.anchor = anchor, whole_anchor

    cdef void remove_other_classes(self, Py_ssize_t line) noexcept nogil:
        """From those in service at a queue that forgets their classes."""
        cdef Py_ssize_t cell, classes = self.kernel.options.classes
        cdef Py_ssize_t first = self.kernel.first_cell + self.place[line] * classes
        for cell in range(first, first + classes):
            while cell != self.cell[line] and self.kernel.rooms[cell].heap.count:
                self.remove(self.kernel.rooms[cell].heap.members[0])

    cdef void keep_at_most(self, Py_ssize_t line, int32_t kept) noexcept nogil:
        """Those who are kept waiting have no phase of service."""
        cdef Room *room = self.kernel.rooms + self.place[line]
        cdef Customer *layer = layer_of(self.kernel, self.place[line])
        if self.members[line] != MEMBERS_WAITING:
            while room.heap.count > (kept if self.members[line] == MEMBERS_SERVING else 0):
                self.remove(room.heap.members[room.heap.count - 1])
        if self.members[line] != MEMBERS_SERVING:
            while room.waiting > kept or (room.waiting and service_phase(self, oldest(layer, room, WAITING))):
                self.remove(oldest(layer, room, WAITING))

    cdef void load_blocked(self, Py_ssize_t j, const Run *runs, int32_t count) noexcept nogil:
        cdef Room *annex = self.operations.annexes + j
        cdef Run plain
        cdef int32_t c, k
        while annex.waiting:
            c = oldest(self.kernel.pool.layers[HELD], annex, WAITING)
            self.operations.stop_holding(queue_of(self.kernel, self.kernel.pool.customers[c].cell), c)
            vacate(&self.kernel.pool, c)
        for k in range(count):
            plain = Run(runs[k].cell, 0, NO_PHASE, 1)
            for _ in range(runs[k].count):
                c = self.add(&plain, False)
                if c != NOBODY:
                    self.operations.start_holding(queue_of(self.kernel, plain.cell), c, runs[k].service)

    cdef int32_t add(self, const Run *run, bint in_service) noexcept nogil:
        """Gives the new customer, or NOBODY if there was no memory for it."""
        cdef Room *room = self.kernel.rooms + queue_of(self.kernel, run.cell)
        self.customers_placed += 1
        room.servers = UNLIMITED if in_service else 0
        # Until every line is loaded, more may be in service than there are servers.
        if in_service and not reserve(&room.heap, room.heap.count + 1):
            self.kernel.run_out_of_room()
            return NOBODY
        if not self.kernel.admit(run.cell, NOBODY):
            return NOBODY
        cdef int32_t c = newest(self.kernel.pool.customers, room, PRESENT)
        set_phases(self, c, run)
        return c

    cdef void remove(self, int32_t c) noexcept nogil:
        self.kernel.take_out(queue_of(self.kernel, self.kernel.pool.customers[c].cell), c, ABSENT)
        vacate(&self.kernel.pool, c)

    cdef void settle(self, Py_ssize_t i) noexcept nogil:
        cdef Room *room = self.kernel.rooms + i
        cdef int32_t blocked = 0 if self.operations is None else self.operations.stations[i].blocked
        self.kernel.state[i].length = room.heap.count + room.waiting + blocked
        if self.operations is None:
            room.servers = self.kernel.rules[i].servers
            self.kernel.state[i].busy = min(self.kernel.state[i].length, room.servers)
            self.kernel.reschedule(i)
        else:
            self.operations.stations[i].is_out_of_order = False
            self.operations.assign_servers(i)


cdef int32_t pick_customer(void *owner, Py_ssize_t place, bint waiting, bint serving) noexcept nogil:
    return pick_by_run(<Lines>owner, place, waiting, serving)


cdef inline int32_t pick_by_run(Lines lines, Py_ssize_t place, bint waiting, bint serving) noexcept nogil:
    """Each run is one option."""
    cdef Room *room = lines.kernel.rooms + place
    cdef Py_ssize_t line, i = queue_of(lines.kernel, place)
    cdef int32_t k, option = scripted_option(lines.kernel.script), passed = 0
    cdef int32_t total = waiting * room.waiting + serving * room.heap.count, left = total
    cdef Run *run
    for line in range(lines.first[i], lines.first[i + 1]):
        lines.describe(line)
        for k in range(lines.found):
            run = lines.runs + k
            if place not in (i, run.cell) or not (serving if is_in_service(run) else waiting):
                continue
            left -= run.count
            if passed == option:
                decide(lines.kernel.script, option, <double>run.count / total, left > 0)
                return lines.stand_ins[k]
            passed += 1
    return room.bag.members[0] if waiting else room.heap.members[0]  # the runs overflowed, and the chain is given up


cdef inline int32_t size_of(Lines lines, Py_ssize_t line) noexcept nogil:
    cdef Room *room = lines.kernel.rooms + lines.place[line]
    if lines.members[line] == MEMBERS_WAITING:
        return room.waiting
    if lines.members[line] == MEMBERS_SERVING:
        return room.heap.count
    if lines.members[line] == MEMBERS_PRESENT:
        return room.waiting + room.heap.count
    return lines.operations.annexes[lines.place[line]].waiting


cdef inline void set_phases(Lines lines, int32_t c, const Run *run) noexcept nogil:
    if phase_of(run):
        lines.kernel.pool.customers[c].work = phase_of(run)
    if run.patience:
        lines.kernel.pool.layers[HELD][c].work = run.patience


cdef inline int32_t service_phase(Lines lines, int32_t c) noexcept nogil:
    return <int32_t>max(lines.kernel.pool.customers[c].work, 0.0)


cdef inline int32_t patience_phase(Lines lines, int32_t c) noexcept nogil:
    if lines.operations is None:
        return NO_PHASE
    cdef Py_ssize_t cell = lines.kernel.pool.customers[c].cell
    cdef Operation *operation = lines.operations.operation + cell
    cdef Customer *held = lines.kernel.pool.layers[HELD] + c
    if operation.patience.law < 0 or operation.patience.rate == 0:
        return NO_PHASE
    cdef int discipline = lines.kernel.rules[cell].discipline
    if held.in_service or discipline in (DISCIPLINE_LCFS_PREEMPTIVE, DISCIPLINE_PRIORITY_PREEMPTIVE):
        return <int32_t>held.work
    return NO_PHASE  # it has stopped running, for good
