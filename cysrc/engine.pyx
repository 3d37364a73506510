"""gqsim's compiled core. It takes flat arrays and a random state, and imports nothing from gqsim.

Each included file has one job; the .pxd files hold the inline pieces of the hot loops.
"""

cdef extern from *:
    unsigned long SOURCE_DIGEST  # defined by build.py

BUILT_FROM = SOURCE_DIGEST

include "graph.pyx"
include "traffic.pyx"
include "reservoir.pyx"
include "readout.pyx"
include "wiring.pyx"
include "log.pyx"
include "ledger.pyx"
include "observer.pyx"
include "kernel.pyx"
include "uniformized.pyx"
include "lanes.pyx"
include "rules.pyx"
include "stations.pyx"
include "jump.pyx"
include "durations.pyx"
include "event.pyx"
include "customers.pyx"
