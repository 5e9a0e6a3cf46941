"""One-to-one maps between the positions of two sequences. ABSENT stands for no position."""

from libc.stdint cimport int32_t

from blsspeller.turnover._kinds cimport ABSENT

cimport cython

from numpy import empty, int32


@cython.boundscheck(True)
def inverted(const int32_t[::1] mapping, Py_ssize_t length):
    """The map the other way round, from a sequence of this length."""
    result = empty(length, int32)
    cdef int32_t[::1] inverse = result
    cdef Py_ssize_t i
    inverse[:] = ABSENT
    for i in range(mapping.shape[0]):
        if mapping[i] != ABSENT:
            inverse[mapping[i]] = i
    return result


@cython.boundscheck(True)
def followed(const int32_t[::1] first, const int32_t[::1] second):
    """Where one map and then another lead."""
    result = empty(first.shape[0], int32)
    cdef int32_t[::1] both = result
    cdef Py_ssize_t i
    for i in range(first.shape[0]):
        both[i] = ABSENT if first[i] == ABSENT else second[first[i]]
    return result
