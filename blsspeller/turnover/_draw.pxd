"""Random choices inside the kernels, from a seed that Python hands them."""

from libc.stdint cimport uint64_t


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """SplitMix64 (Steele, Lea and Flood 2014), scaled to [0, 1)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return ((bits ^ (bits >> 31)) >> 11) * (1.0 / (1ULL << 53))


cdef inline bint wins(uint64_t* state, double* total, double weight) noexcept nogil:
    """Offer options one by one, with `total` at 0. The last to win is a draw by weight."""
    if not weight > 0:
        return False
    total[0] += weight
    return total[0] == weight or uniform(state) * total[0] < weight
