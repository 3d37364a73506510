cimport cython

from ..structures.alias cimport alias_tables


@cython.final
cdef class Batches:
    """From a `BatchTable`."""

    def __init__(self, table):
        self.law = table.law
        self.first = table.first
        self.size = table.size
        self.probability = table.probability
        self.memory = []
        self.tables = alias_tables(self.memory, self.probability, self.first[:len(table.first) - 1], self.first[1:],
                                   NULL)
