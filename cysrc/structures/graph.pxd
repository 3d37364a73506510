# Linear-time work on directed graphs. The edges out of node i are first[i]:first[i + 1].
# Python also calls `merge_by_source`, which builds such a graph, and `reach`.

from libc.stdint cimport int32_t, int64_t


# The nodes in an order that puts each after all that it points to, wherever no cycle forbids it.
cdef int32_t[::1] post_order(const int64_t[::1] first, const int32_t[::1] target)
