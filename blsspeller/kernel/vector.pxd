# A vector is WIDTH bytes, called lanes. C's operators work lane by lane.
# A mask is a vector of 0 and 255, so subtracting one counts its true lanes.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "kernel/vector.h" nogil:
    enum: WIDTH
    ctypedef uint64_t vector  # any number type: it only lets Cython pass the operators on

    vector load(const void* source)
    void store(void* target, vector value)
    vector repeat(uint8_t byte)
    vector equal(vector a, vector b)
    vector at_least(vector a, vector b)
    vector load_table(const uint8_t* sixteen_bytes)
    vector look_up(vector table, vector index_below_16)
    uint64_t flags(vector mask)  # a bit a lane

    # The same bytes as lanes of 16 bits.
    ctypedef uint64_t shorts
    shorts as_shorts(vector lanes)
    vector as_bytes(shorts lanes)
    shorts repeat_short(uint16_t value)
    shorts shorts_equal(shorts a, shorts b)
    shorts signed_above(shorts a, shorts b)
    shorts least(shorts a, shorts b)

    # On a vector of 64-bit words.
    uint32_t bit_of_words(vector words, int bit)  # a bit a word
    uint32_t words_below(vector words, int bit)  # whether each has no bit from this one on
    vector compress(vector words, uint32_t chosen)  # the chosen words first

    int widest_vector()  # the WIDTH that this processor could run

    int lowest_bit "__builtin_ctzll"(uint64_t bits)
    int leading_zeros "__builtin_clzll"(uint64_t bits)
    int count_bits "__builtin_popcountll"(uint64_t bits)


cdef enum:
    BITS_AT_ONCE = 4


cdef inline int64_t list_bits(
    uint64_t bits, int64_t base, uint16_t* places, int64_t count
) noexcept nogil:
    """Append the places of up to 60 bits, plus `base`, to a list. Returns its new length.

    A loop over just the few bits that are set would mostly be mispredicted, so this writes
    BITS_AT_ONCE at a time, also past the end.
    """
    cdef int64_t i, end = count + count_bits(bits)
    bits |= ~<uint64_t>0 << (64 - BITS_AT_ONCE)  # so that there is always a lowest one
    while True:
        for i in range(BITS_AT_ONCE):
            places[count + i] = base + lowest_bit(bits)
            bits &= bits - 1
        count += BITS_AT_ONCE
        if count >= end:
            return end
