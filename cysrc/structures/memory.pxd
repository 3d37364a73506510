# Memory for C structures, which Python frees.

# Zeroed memory, aligned to a cache line, that lives as long as the list `owner`.
cdef void *allocate(list owner, size_t size) except NULL


cdef extern from "structures/dispatch.h" nogil:
    # Ask for a cache line that will soon be read.
    void prefetch "PREFETCH"(const void *address)
