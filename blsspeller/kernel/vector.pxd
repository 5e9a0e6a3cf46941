# A vector is WIDTH bytes, called lanes. C's operators work lane by lane.
# A mask is a vector of 0 and 255, so subtracting one counts its true lanes.

from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "kernel/vector.h" nogil:
    enum: WIDTH
    ctypedef uint64_t vector  # any number type: it only lets Cython pass the operators on

    vector load(const void* source)
    void store(void* target, vector value)
    vector repeat(uint8_t byte)
    vector repeat_four(uint32_t four_bytes)
    vector equal(vector a, vector b)
    vector at_least(vector a, vector b)
    vector load_table(const uint8_t* sixteen_bytes)
    vector look_up(vector table, vector index_below_16)
    uint32_t flags(vector mask)  # a bit a lane

    # On a vector of 64-bit words.
    uint32_t bit_of_words(vector words, int bit)  # a bit a word
    vector compress(vector words, uint32_t chosen)  # the chosen words first

    bint has_avx2()

    int lowest_bit "__builtin_ctzll"(uint64_t bits)
    int leading_zeros "__builtin_clzll"(uint64_t bits)
    int count_bits "__builtin_popcountll"(uint64_t bits)
