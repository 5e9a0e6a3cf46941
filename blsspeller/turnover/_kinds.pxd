"""The constants of `builder.Kind`, `substitution` and `arrays`, for the kernels."""

cdef enum:
    # Bits of a state's kind
    PARENT = 1
    CHILD = 2
    BOTH = 3
    # The first axis of a branch's matrices
    RETAINED = 0
    LOST = 1
    GAINED = 2
    ABSENT = -1
