"""The checksum of the sources that the engine was built from, by which a stale engine is known."""

cdef extern from *:
    unsigned long SOURCE_DIGEST  # defined by build.py

BUILT_FROM = SOURCE_DIGEST
