from libc.stdint cimport int64_t, uint64_t


cdef inline double span(
    const uint64_t* branch_leaves, const double* branch_lengths, int64_t branches, uint64_t leaves
) noexcept nogil:
    """The length of the branches that have chosen leaves on both sides."""
    cdef double total = 0
    cdef uint64_t below
    cdef int64_t branch
    for branch in range(branches):
        below = leaves & branch_leaves[branch]
        total += branch_lengths[branch] * ((below != 0) & (below != leaves))
    return total
