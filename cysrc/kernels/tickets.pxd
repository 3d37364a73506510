# The little that a `LineKernel` knows of a customer, and the array in which such tickets stand at a queue.
# The array is a ring, in order of arrival; or it is a heap, with the ticket that has least work at its head.

from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free


cdef enum:
    SHORTEST_LINE = 4  # in positions


cdef struct Ticket:
    double arrived  # at this queue
    double entered  # the network; NaN if its stay does not count from end to end
    double work  # each kind of station says what this holds
    int32_t place
    int32_t entered_as  # its class then, or -1


cdef struct Line:
    Ticket *tickets
    size_t last  # position. Their number is a power of two, so this is a mask too
    size_t head, count  # a heap's head stays at 0
    double served  # what the head of a ring had before it was last interrupted


cdef inline Ticket *ticket_at(Line *line, size_t k) noexcept nogil:
    """Counted from the head. Past the last there are stale ones, which can be read and written to no effect."""
    return line.tickets + ((line.head + k) & line.last)


cdef inline bint refit(Line *line) noexcept nogil:
    """Move to an array that has room for half as many again, and tell whether there was memory for it."""
    cdef size_t k, size = SHORTEST_LINE
    while size <= line.count + line.count // 2:
        size *= 2
    cdef Ticket *tickets = <Ticket *>calloc(size, sizeof(Ticket))
    if tickets == NULL:
        return False
    for k in range(line.count):
        tickets[k] = ticket_at(line, k)[0]
    free(line.tickets)
    line[0] = Line(tickets, size - 1, 0, line.count, line.served)
    return True


cdef inline Ticket *append(Line *line) noexcept nogil:
    line.count += 1
    return ticket_at(line, line.count - 1)


cdef inline Ticket *pop_oldest(Line *line) noexcept nogil:
    cdef Ticket *ticket = ticket_at(line, 0)
    line.head += 1
    line.count -= 1
    return ticket


cdef inline Ticket *pop_newest(Line *line) noexcept nogil:
    line.count -= 1
    return ticket_at(line, line.count)


cdef inline void bring_to_head(Line *line, size_t k) noexcept nogil:
    """By an exchange, so the order of arrival is lost."""
    cdef Ticket chosen = ticket_at(line, k)[0]
    ticket_at(line, k)[0] = ticket_at(line, 0)[0]
    ticket_at(line, 0)[0] = chosen


cdef inline Line *most_urgent(Line *lines, Py_ssize_t count) noexcept nogil:
    """The first that has anyone, or else the last."""
    cdef Py_ssize_t k, first = 0
    for k in range(count - 1):
        first += (first == k) & (lines[k].count == 0)
    return lines + first


cdef inline size_t rise(Ticket *heap, size_t vacant, double work) noexcept nogil:
    """Move a vacant position up to where a ticket with so much work belongs, and return it."""
    while vacant and work < heap[(vacant - 1) // 2].work:
        heap[vacant] = heap[(vacant - 1) // 2]
        vacant = (vacant - 1) // 2
    return vacant


cdef inline Ticket *push(Line *line, double work) noexcept nogil:
    line.count += 1
    return line.tickets + rise(line.tickets, line.count - 1, work)


cdef inline void remove(Line *line, size_t vacant) noexcept nogil:
    """From a heap. The vacancy sinks to the bottom, and then rises to where the last ticket belongs."""
    cdef Ticket *heap = line.tickets
    cdef size_t child = 2 * vacant + 1, last = line.count - 1
    line.count = last
    while child < last:
        child += heap[child + 1].work < heap[child].work  # a branch would be a coin toss
        heap[vacant] = heap[child]
        vacant = child
        child = 2 * vacant + 1
    if vacant != last:
        heap[rise(heap, vacant, heap[last].work)] = heap[last]
