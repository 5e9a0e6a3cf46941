# A vector is WIDTH bytes, called lanes. C's operators work lane by lane.
# A mask is a vector of 0 and 255, so subtracting one counts its true lanes.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "kernel/vector.h" nogil:
    enum: WIDTH
    enum: ENTRIES  # the most that one instruction can look up among
    ctypedef uint64_t vector  # any number type: it only lets Cython pass the operators on

    vector load(const void* source)
    void store(void* target, vector value)
    vector repeat(uint8_t byte)
    vector equal(vector a, vector b)
    vector at_least(vector a, vector b)
    vector load_table(const uint8_t* sixteen_bytes)
    vector look_up(vector table, vector index_below_16)
    vector entries_at(const uint8_t* table, vector index_below_entries)
    uint64_t flags(vector mask)  # a bit a lane

    # The same bytes as lanes of 16 bits.
    ctypedef uint64_t shorts
    shorts as_shorts(vector lanes)
    vector as_bytes(shorts lanes)
    shorts repeat_short(uint16_t value)
    shorts shorts_equal(shorts a, shorts b)
    shorts signed_above(shorts a, shorts b)
    shorts least(shorts a, shorts b)
    shorts places_of(uint64_t bits, int half)  # of the first or second 32 set bits; WIDTH 64 only

    # Some of those lanes. The rest keep their value in `a`.
    ctypedef uint64_t choice
    choice having(shorts a, shorts bit)
    shorts add_where(choice lanes, shorts a, shorts b)
    shorts least_where(choice lanes, shorts a, shorts b)
    shorts fill_where(choice lanes, shorts a)  # with ones

    # On a vector of 64-bit words.
    uint32_t bit_of_words(vector words, int bit)  # a bit a word
    uint32_t words_below(vector words, int bit)  # whether each has no bit from this one on
    vector compress(vector words, uint32_t chosen)  # the chosen words first

    int widest_vector()  # the WIDTH that this processor could run

    void prefetch "__builtin_prefetch"(const void* place)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)
    int leading_zeros "__builtin_clzll"(uint64_t bits)
    int count_bits "__builtin_popcountll"(uint64_t bits)


cdef enum:
    BITS_AT_ONCE = 4
    LIST_SLACK = 32


cdef inline int64_t list_bits(
    uint64_t bits, int64_t base, uint16_t* places, int64_t count
) noexcept nogil:
    """Append the places of a vector's flags or of 60 bits, plus `base`. Returns the new length.

    A loop over just the few bits that are set would mostly be mispredicted, so this writes
    several at a time, and up to LIST_SLACK past the end.
    """
    cdef int64_t i, end = count + count_bits(bits)
    if WIDTH == 64:
        store(places + count, as_bytes(places_of(bits, 0) + repeat_short(base)))
        if end > count + 32:
            store(places + count + 32, as_bytes(places_of(bits, 1) + repeat_short(base)))
        return end
    bits |= ~<uint64_t>0 << (64 - BITS_AT_ONCE)  # so that there is always a lowest one
    while True:
        for i in range(BITS_AT_ONCE):
            places[count + i] = base + lowest_bit(bits)
            bits &= bits - 1
        count += BITS_AT_ONCE
        if count >= end:
            return end
