# The hot loops of a `MoveKernel`. A block of steps is drawn, and then applied up to the first that is not plain.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from ..structures.alias cimport Alias, pick_by_half, pick_many
from ..structures.bits cimport high_half, low_half
from ..structures.memory cimport prefetch
from ..structures.sampling cimport Sfc64, bitgen_t, random_bits, state_of
from .family cimport QueueState
from .nodes cimport COPIES, GATES, INLET_RANKS, RANKS, Node, Step, apply_if_plain, part_at


cdef enum:
    AHEAD = 256  # steps drawn before any is applied


cdef struct Block:
    Node *nodes
    Step *steps
    int uses
    int64_t count
    uint64_t first_stamp
    uint32_t rows[AHEAD]  # of its steps
    uint32_t rank_bits[AHEAD]  # drawn only if it uses RANKS


cdef extern from "structures/dispatch.h" nogil:
    """
    #include <stdint.h>
    static ALWAYS_INLINE int64_t gqsim_apply_using(const void *, int64_t, int);
    """


cdef inline void draw_block(Block *block, Alias table, bitgen_t *rng) noexcept nogil:
    if not block.uses & RANKS:
        pick_many(table, rng, block.rows, block.count)
        return
    cdef Sfc64 state = state_of(rng)[0]
    cdef uint64_t bits
    cdef int64_t k
    for k in range(block.count):
        bits = random_bits(&state)
        block.rows[k] = pick_by_half(table, &state, high_half(bits))
        block.rank_bits[k] = low_half(bits)
    state_of(rng)[0] = state


cdef inline void fetch_block(Block *block, QueueState *copies, size_t queues) noexcept nogil:
    """Ask for each cache line that the steps will touch, so that the misses overlap."""
    cdef int64_t k
    cdef Step *step
    for k in range(block.count):
        prefetch(block.steps + block.rows[k])
    for k in range(block.count):
        step = block.steps + block.rows[k]
        prefetch(part_at(block.nodes, step.source))
        prefetch(part_at(block.nodes, step.target))
        prefetch(part_at(block.nodes, step.inlet))
        if block.uses & COPIES:
            prefetch(copies + min(step.source // sizeof(Node), queues))
            prefetch(copies + min(step.target // sizeof(Node), queues))


cdef inline int64_t apply_using "gqsim_apply_using"(const void *drawn, int64_t k, int uses) noexcept nogil:
    """It is always inlined, so that each constant `uses` gives a loop of its own."""
    cdef const Block *block = <const Block *>drawn
    cdef Node *nodes = block.nodes
    cdef Step *steps = block.steps
    cdef int64_t count = block.count
    cdef uint64_t first_stamp = block.first_stamp
    cdef uint32_t bits
    while k < count:
        bits = block.rank_bits[k] if uses & RANKS else 0
        if not apply_if_plain(nodes, steps + block.rows[k], bits, first_stamp + k, uses):
            break
        k += 1
    return k


cdef inline int64_t apply_from(Block *block, int64_t k) noexcept nogil:
    """Returns the position of the first step from k on that is not plain, or else the count."""
    if block.uses == COPIES | GATES:
        return apply_using(block, k, COPIES | GATES)
    if block.uses == 0:
        return apply_using(block, k, 0)
    if block.uses == RANKS:
        return apply_using(block, k, RANKS)
    if block.uses == RANKS | GATES:
        return apply_using(block, k, RANKS | GATES)
    if block.uses == COPIES:
        return apply_using(block, k, COPIES)
    if block.uses == COPIES | RANKS:
        return apply_using(block, k, COPIES | RANKS)
    if block.uses == COPIES | RANKS | GATES:
        return apply_using(block, k, COPIES | RANKS | GATES)
    if block.uses == COPIES | RANKS | INLET_RANKS:
        return apply_using(block, k, COPIES | RANKS | INLET_RANKS)
    return apply_using(block, k, COPIES | RANKS | GATES | INLET_RANKS)
