from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np


def merge_by_source(Py_ssize_t nodes, list groups):
    """Sort groups of (sources, targets, one kind, rates) into (first, source, target, kind, rate).

    Edges of rate zero are dropped, and the others keep their order within a source.
    """
    cdef const int32_t[::1] sources, targets
    cdef const double[::1] rates
    cdef Py_ssize_t i, k, at
    cdef uint8_t group_kind

    # Counts go two places up, so that filling moves each cursor to where its source's edges end.
    cdef int64_t[::1] cursor = np.zeros(nodes + 2, np.int64)
    for sources, _, _, rates in groups:
        for k in range(sources.shape[0]):
            cursor[sources[k] + 2] += rates[k] > 0
    for i in range(nodes):
        cursor[i + 2] += cursor[i + 1]

    edges = cursor[nodes + 1]
    cdef int32_t[::1] source = np.empty(edges, np.int32)
    cdef int32_t[::1] target = np.empty(edges, np.int32)
    cdef uint8_t[::1] kind = np.empty(edges, np.uint8)
    cdef double[::1] rate = np.empty(edges)
    for sources, targets, group_kind, rates in groups:
        for k in range(sources.shape[0]):
            if rates[k] > 0:
                at = cursor[sources[k] + 1]
                cursor[sources[k] + 1] += 1
                source[at], target[at], kind[at], rate[at] = sources[k], targets[k], group_kind, rates[k]
    return cursor.base[:nodes + 1], source.base, target.base, kind.base, rate.base


def reach(const int64_t[::1] first, const int32_t[::1] target, const uint8_t[::1] usable, start):
    """Which nodes can be reached along the `usable` edges from those where `start` is true."""
    cdef uint8_t[::1] seen = np.array(start, bool)
    cdef int32_t[::1] found = np.empty(seen.shape[0], np.int32)
    cdef Py_ssize_t node, k, done = 0, count = 0
    with nogil:
        for node in range(seen.shape[0]):
            if seen[node]:
                found[count] = node
                count += 1
        while done < count < seen.shape[0]:
            node = found[done]
            done += 1
            for k in range(first[node], first[node + 1]):
                if usable[k] and not seen[target[k]]:
                    seen[target[k]] = True
                    found[count] = target[k]
                    count += 1
    return seen.base


cdef int32_t[::1] post_order(const int64_t[::1] first, const int32_t[::1] target):
    cdef Py_ssize_t nodes = first.shape[0] - 1, root, node, depth, count = 0
    cdef int32_t[::1] order = np.empty(nodes, np.int32)
    cdef int32_t[::1] path = np.empty(nodes, np.int32)
    cdef int64_t[::1] edge = np.empty(nodes, np.int64)  # the next to follow at each depth
    cdef uint8_t[::1] seen = np.zeros(nodes, np.uint8)
    with nogil:
        for root in range(nodes):
            if seen[root]:
                continue
            depth = 0
            path[0] = root
            edge[0] = first[root]
            seen[root] = True
            while depth >= 0:
                if edge[depth] == first[path[depth] + 1]:
                    order[count] = path[depth]
                    count += 1
                    depth -= 1
                    continue
                node = target[edge[depth]]
                edge[depth] += 1
                if not seen[node]:
                    depth += 1
                    path[depth] = node
                    edge[depth] = first[node]
                    seen[node] = True
    return order
