# Suffixes, and the ways to deal a list of them onto other lists.
#
# A suffix is one integer that holds a window of 16 letters and all else that the walk needs:
#
#     bit 63        44 43  38 37 36 35  32 31                 0
#        |    unit    | leaf |first|end - 1| letters, 2 bits each |
#
# The window's letter 0 is in the lowest bits. Letters `first` to `end` are the run of real bases
# around the anchor, a place that every word covers; together they are the suffix's reach. The
# others are arbitrary, and are ruled out only when a word is counted. A unit is what must conserve
# a word: a family (af), or one column of one strand of a family (ab). Lists stay sorted by unit
# and then by leaf.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from blsspeller.kernel.vector cimport (
    WIDTH, bit_of_words, compress, count_bits, leading_zeros, load, store, vector, words_below
)


cdef enum:
    WINDOW = 16
    REACH_SHIFT = 32
    LEAF_SHIFT = 38
    UNIT_SHIFT = 44
    MAX_UNITS = 1 << 20
    SELECT_RUN = 32
    PER_VECTOR = WIDTH // 8


cdef struct Prefix:
    # The exact letters on the way from the root to a node.
    int length
    int offsets[WINDOW]
    uint64_t mask  # of those offsets in a suffix
    uint64_t letters
    int composition
    int end


cdef inline int leaf_of(uint64_t suffix) noexcept nogil:
    return (suffix >> LEAF_SHIFT) & 63


cdef inline void split(
    const uint64_t* suffixes, int64_t size, int offset, uint64_t** ends
) noexcept nogil:
    """Deal suffixes by their base at `offset`, onto four lists whose ends move on.

    It reads and writes up to a vector past the end of a list.
    """
    cdef uint64_t* a = ends[0]
    cdef uint64_t* c = ends[1]
    cdef uint64_t* g = ends[2]
    cdef uint64_t* t = ends[3]
    cdef uint32_t low, high, present = (1 << PER_VECTOR) - 1
    cdef vector some
    while size > 0:
        if size < PER_VECTOR:
            present = (1 << size) - 1
        some = load(suffixes)
        low = bit_of_words(some, 2 * offset) & present
        high = bit_of_words(some, 2 * offset + 1) & present
        a = append(a, some, present ^ (low | high))
        c = append(c, some, low & ~high)
        g = append(g, some, high & ~low)
        t = append(t, some, low & high)
        suffixes += PER_VECTOR
        size -= PER_VECTOR
    ends[0], ends[1], ends[2], ends[3] = a, c, g, t


cdef inline uint64_t* append(uint64_t* end, vector suffixes, uint32_t chosen) noexcept nogil:
    store(end, compress(suffixes, chosen))
    return end + count_bits(chosen)


cdef inline int64_t select(
    const uint64_t* suffixes, int64_t size, const Prefix* prefix, uint64_t* out
) noexcept nogil:
    """Copy the suffixes that have these letters. Few do, so whole runs are ruled out first."""
    cdef uint64_t mask = prefix.mask, letters = prefix.letters
    cdef int64_t first = 0, i, hits, selected = 0
    while first < size:
        hits = first + SELECT_RUN > size
        if not hits:
            for i in range(SELECT_RUN):
                hits += suffixes[first + i] & mask == letters
        if hits:
            for i in range(first, min(first + SELECT_RUN, size)):
                out[selected] = suffixes[i]
                selected += suffixes[i] & mask == letters
        first += SELECT_RUN
    return selected


cdef inline uint64_t joins(const uint64_t* suffixes, int64_t size, int shift) noexcept nogil:
    """For the first 64 suffixes: whether the next one is the same from bit `shift` on."""
    cdef uint64_t joined = 0
    cdef int64_t step, at
    for step in range((min(size, <int64_t>64) + PER_VECTOR - 1) // PER_VECTOR):
        at = step * PER_VECTOR
        joined |= <uint64_t>words_below(load(suffixes + at) ^ load(suffixes + at + 1), shift) << at
    return joined if size > 64 else joined & ((<uint64_t>1 << (size - 1)) - 1)


cdef inline int64_t whole_run(uint64_t joined, int64_t size) noexcept nogil:
    """How many of the first 64 suffixes are in units that end there; all 64 if none does."""
    return min(size, 64 - leading_zeros(~joined) if ~joined else 64)


cdef inline uint64_t* append_chosen(
    uint64_t* end, const uint64_t* suffixes, int64_t run, uint64_t chosen
) noexcept nogil:
    cdef int64_t step
    chosen &= ~<uint64_t>0 >> (64 - run)
    for step in range((run + PER_VECTOR - 1) // PER_VECTOR):
        end = append(end, load(suffixes + step * PER_VECTOR), chosen & ((1 << PER_VECTOR) - 1))
        chosen >>= PER_VECTOR
    return end
