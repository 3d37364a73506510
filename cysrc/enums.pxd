# The enumerations that Python and Cython share, declared here alone. Python knows a member by its name in lower
# case, less the prefix: DISCIPLINE_PS is "ps". So a name here is a word in users' models and results.

# What a move brings to its target.
cpdef enum Kind:
    CUSTOMER
    SIGNAL
    RESET


# Why a move out of a queue happens.
cpdef enum Cause:
    CAUSE_SERVICE
    CAUSE_TRIGGER
    CAUSE_ABANDON
    CAUSE_OVERFLOW


cpdef enum Discipline:
    DISCIPLINE_FCFS
    DISCIPLINE_LCFS
    DISCIPLINE_LCFS_PREEMPTIVE
    DISCIPLINE_PS
    DISCIPLINE_RANDOM
    DISCIPLINE_PRIORITY
    DISCIPLINE_PRIORITY_PREEMPTIVE


# Whom a signal takes.
cpdef enum Victim:
    VICTIM_NEWEST
    VICTIM_OLDEST
    VICTIM_RANDOM
    VICTIM_IN_SERVICE


# What happened at a queue, in one step of a sample path.
cpdef enum Happening:
    HAPPENING_ARRIVAL
    HAPPENING_SERVICE
    HAPPENING_KILL
    HAPPENING_MISS
    HAPPENING_LOSS
    HAPPENING_MOVE
    HAPPENING_RESET
    HAPPENING_ABANDON
    HAPPENING_BLOCK
    HAPPENING_UNBLOCK
    HAPPENING_FAILURE
    HAPPENING_REPAIR
    HAPPENING_SHIFT


# How a customer's visit to a queue ended.
cpdef enum Fate:
    FATE_SERVED
    FATE_KILLED
    FATE_MOVED
    FATE_LOST
    FATE_PRESENT
    FATE_ABANDONED


# What every kernel adds up. A row of sums holds the first for all queues, then the second, and so on.
cpdef enum Sum:
    BUSY_TIME  # the time integral of the share of servers that are busy
    LENGTH_TIME  # the time integral of the length
    SERVICES
    KILLS


# What is also added up where customers give up or are blocked, or servers stop. Servers count as shares of the most.
cpdef enum ExtraSum:
    ABANDONS
    WAITING_TIME  # the time integral of the number without a server
    BLOCKED_TIME  # of the servers that hold a blocked customer
    DOWN_TIME
    STAFF_TIME  # of the servers present, those that finish a service after their shift included


cdef enum:
    SUM_COUNT = KILLS + 1
    EXTRA_SUM_COUNT = STAFF_TIME + 1
    CAUSE_COUNT = CAUSE_OVERFLOW + 1
