cimport cython
from libc.stdint cimport int32_t

import numpy as np

from ..enums cimport DISCIPLINE_LCFS_PREEMPTIVE, DISCIPLINE_PS, DISCIPLINE_RANDOM
from ..kernels.customers cimport CustomerKernel
from ..kernels.event cimport EventKernel
from ..kernels.pool cimport NO_VACANCY, PRESENT, WAITING, Customer, take_vacant, vacate
from ..kernels.rooms cimport (
    Room, link, newest, oldest, start_serving, start_waiting, stop_serving, stop_waiting, unlink,
)


@cython.final
cdef class Snapshots:
    def __init__(self, EventKernel kernel not None, first_phase, keeps_order, Py_ssize_t phases):
        cdef Py_ssize_t i
        self.kernel = kernel
        self.customers = kernel if isinstance(kernel, CustomerKernel) else None
        self.queues = kernel.queues
        self.streams = len(first_phase) - self.queues
        self.first_phase = first_phase
        self.keeps_order = keeps_order
        self.stream_phase = np.array(first_phase[self.queues:])
        self.tally = np.zeros(code_of(phases, True) + 1, np.int32)
        for i in range(self.queues):
            kernel.state[i].mean_service = 0  # so that a service which starts has work 0, and not a drawn amount
            kernel.state[i].has_choice = False  # nor are routes drawn

    cdef void load(self, const int32_t *words) noexcept nogil:
        cdef const int32_t *runs = first_runs(self, words)
        cdef Py_ssize_t i
        for i in range(self.streams):
            self.stream_phase[i] = words[self.queues + i]
        self.kernel.chain_target = paused_chain(self, words)[0]
        self.kernel.chain_source = paused_chain(self, words)[1]
        for i in range(self.queues):
            self.kernel.state[i].length = words[i]
            self.kernel.state[i].busy = min(words[i], self.kernel.rules[i].servers)
            if self.customers is None:
                continue
            if self.first_phase[i] == EXPONENTIAL:
                self.load_alike(i, words[i])
            else:
                self.load_runs(i, words[i], runs)
                runs += 1 + 2 * runs[0]

    # Customers with no phase are all alike, so those whom the last event left are used again. A long queue then costs
    # no more than a short one.

    cdef void load_alike(self, Py_ssize_t i, int32_t length) noexcept nogil:
        cdef Room *room = self.customers.rooms + i
        cdef int32_t serving = self.kernel.state[i].busy
        if self.kernel.rules[i].discipline == DISCIPLINE_PS:
            serving = length
        self.keep_at_most(i, serving, length - serving)
        self.put_customers(i, code_of(0, True), serving - room.heap.count)
        self.put_customers(i, WAITS, length - serving - room.waiting)

    cdef void load_runs(self, Py_ssize_t i, int32_t length, const int32_t *runs) noexcept nogil:
        cdef Room *room = self.customers.rooms + i
        cdef int32_t run, anchor = room.anchor, behind = length
        for run in range(runs[0]):
            behind -= runs[2 + 2 * run]
        # Those who were interrupted have a phase, and a random choice needs the same bag in each replay.
        if self.kernel.rules[i].discipline in (DISCIPLINE_LCFS_PREEMPTIVE, DISCIPLINE_RANDOM):
            self.keep_at_most(i, 0, 0)
        else:
            self.keep_at_most(i, 0, behind)
        self.put_customers(i, WAITS, behind - room.waiting)
        room.anchor = oldest(self.customers.pool.customers, room, WAITING)  # so that the runs go in ahead of those
        for run in range(runs[0]):
            self.put_customers(i, runs[1 + 2 * run], runs[2 + 2 * run])
        room.anchor = anchor

    cdef void keep_at_most(self, Py_ssize_t i, int32_t serving, int32_t waiting) noexcept nogil:
        cdef Room *room = self.customers.rooms + i
        cdef Customer *customers = self.customers.pool.customers
        cdef int32_t c
        while room.heap.count > serving or room.waiting > waiting:
            if room.heap.count > serving:
                c = room.heap.members[room.heap.count - 1]
                stop_serving(customers, room, c)
            else:
                c = newest(customers, room, WAITING)
                stop_waiting(customers, room, c)
            unlink(customers, PRESENT, c)
            vacate(&self.customers.pool, c)

    cdef void put_customers(self, Py_ssize_t i, int32_t code, int32_t count) noexcept nogil:
        """As the newest."""
        cdef Room *room = self.customers.rooms + i
        cdef Customer *customers
        cdef int32_t c
        if not self.customers.enlarge(i, max(room.fits, room.heap.count + room.waiting + count)):
            self.customers.out_of_room = True
            return
        self.customers_placed += count
        for _ in range(count):
            c = take_vacant(&self.customers.pool)
            if c == NO_VACANCY:
                self.customers.out_of_room = True
                return
            customers = self.customers.pool.customers
            customers[c].number = room.heap.count + room.waiting
            customers[c].work = -1 if code == WAITS else phase_in(code)
            customers[c].in_service = False
            customers[c].cell = i
            link(customers, room, PRESENT, c)
            if is_in_service(code):
                start_serving(customers, room, c)
            else:
                start_waiting(customers, room, c)

    cdef int32_t save(self, int32_t *words) noexcept nogil:
        cdef int32_t *chain = <int32_t *>paused_chain(self, words)
        cdef int32_t *runs = <int32_t *>first_runs(self, words)
        cdef int32_t *end
        cdef Py_ssize_t i
        for i in range(self.streams):
            words[self.queues + i] = self.stream_phase[i]
        chain[0] = self.kernel.chain_target
        chain[1] = self.kernel.chain_source if self.kernel.chain_target >= 0 else 0
        for i in range(self.queues):
            words[i] = self.kernel.state[i].length
            if self.first_phase[i] != EXPONENTIAL:
                end = self.save_in_order(i, runs + 1) if self.keeps_order[i] else self.save_sorted(i, runs + 1)
                runs[0] = (end - runs - 1) // 2
                runs = end
        return runs - words

    cdef inline int32_t code(self, Py_ssize_t i, int32_t c) noexcept nogil:
        cdef Customer *customer = self.customers.pool.customers + c
        if customer.work < 0:
            return WAITS
        return code_of(<int32_t>customer.work or self.first_phase[i], customer.in_service)

    cdef int32_t *save_in_order(self, Py_ssize_t i, int32_t *runs) noexcept nogil:
        """Each customer who has had some service is a run of its own. Gives the end of what it wrote."""
        cdef Room *room = self.customers.rooms + i
        cdef Customer *customers = self.customers.pool.customers
        cdef int32_t waiting = 0, serving = 0, c = oldest(customers, room, PRESENT)
        while serving < room.heap.count:  # nobody behind the last in service has had any
            serving += customers[c].in_service
            if self.code(i, c) == WAITS:
                waiting += 1
            else:
                if waiting:
                    runs = write_run(runs, WAITS, waiting)
                    waiting = 0
                runs = write_run(runs, self.code(i, c), 1)
            c = customers[c].rings[PRESENT].newer
        return runs

    cdef int32_t *save_sorted(self, Py_ssize_t i, int32_t *runs) noexcept nogil:
        """Nobody is ever interrupted here, so only those in service have a phase."""
        cdef Room *room = self.customers.rooms + i
        cdef int32_t k, code, lowest = self.tally.shape[0], highest = 0
        for k in range(room.heap.count):
            code = self.code(i, room.heap.members[k])
            self.tally[code] += 1
            lowest = min(lowest, code)
            highest = max(highest, code)
        for code in range(lowest, highest + 1):
            if self.tally[code]:
                runs = write_run(runs, code, self.tally[code])
                self.tally[code] = 0
        return runs


cdef inline int32_t *write_run(int32_t *runs, int32_t code, int32_t count) noexcept nogil:
    runs[0] = code
    runs[1] = count
    return runs + 2
