/* The vector instructions that neither C's operators nor the compiler's own loops reach. */
#include <stdint.h>

#if defined(__AVX512VBMI2__)
#define WIDTH 64
#elif defined(__AVX2__)
#define WIDTH 32
#else
#define WIDTH 16
#endif

typedef uint8_t vector __attribute__((vector_size(WIDTH), aligned(1), may_alias));
typedef uint16_t shorts __attribute__((vector_size(WIDTH)));
typedef int16_t signed_shorts __attribute__((vector_size(WIDTH)));
typedef uint64_t vector_of_words __attribute__((vector_size(WIDTH)));

#define load(from) (*(const vector *)(from))
#define store(to, value) (*(vector *)(to) = (value))
#define repeat(byte) ((vector){0} + (uint8_t)(byte))
#define equal(a, b) ((vector)((a) == (b)))
#define at_least(a, b) ((vector)((a) >= (b)))
#define as_shorts(bytes) ((shorts)(bytes))
#define as_bytes(values) ((vector)(values))
#define repeat_short(value) ((shorts){0} + (uint16_t)(value))
#define shorts_equal(a, b) ((shorts)((a) == (b)))
#define signed_above(a, b) ((shorts)((signed_shorts)(a) > (signed_shorts)(b)))

#if WIDTH == 64
#include <immintrin.h>
#define load_table(from) ((vector)_mm512_broadcast_i32x4(_mm_loadu_si128((void *)(from))))
#define look_up(table, index) ((vector)_mm512_shuffle_epi8((__m512i)(table), (__m512i)(index)))
#define ENTRIES 64
#define entries_at(table, index) ((vector)_mm512_permutexvar_epi8((__m512i)(index), (__m512i)load(table)))
#define least(a, b) ((shorts)_mm512_min_epu16((__m512i)(a), (__m512i)(b)))
typedef __mmask32 choice;
#define having(a, bit) _mm512_test_epi16_mask((__m512i)(a), (__m512i)(bit))
#define masked(op, lanes, a, b) ((shorts)_mm512_mask_##op((__m512i)(a), lanes, (__m512i)(a), (__m512i)(b)))
#define add_where(lanes, a, b) masked(add_epi16, lanes, a, b)
#define least_where(lanes, a, b) masked(min_epu16, lanes, a, b)
#define fill_where(lanes, a) masked(max_epu16, lanes, a, repeat_short(0xFFFF))
#define flags(mask) ((uint64_t)_mm512_movepi8_mask((__m512i)(mask)))
#define bit_of_words(words, bit) _mm512_test_epi64_mask((__m512i)(words), _mm512_set1_epi64(1ULL << (bit)))
#define words_below(words, bit) _mm512_testn_epi64_mask((__m512i)(words), _mm512_set1_epi64(~0ULL << (bit)))
#define compress(words, chosen) ((vector)_mm512_maskz_compress_epi64(chosen, (__m512i)(words)))
static const vector_of_words lane_numbers = {
    0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110, 0x1F1E1D1C1B1A1918,
    0x2726252423222120, 0x2F2E2D2C2B2A2928, 0x3736353433323130, 0x3F3E3D3C3B3A3938};
#define places_of(bits, half) ((shorts)_mm512_cvtepu8_epi16( \
    _mm512_extracti64x4_epi64(_mm512_maskz_compress_epi8(bits, (__m512i)lane_numbers), half)))
#elif WIDTH == 32
#include <immintrin.h>
#define load_table(from) ((vector)_mm256_broadcastsi128_si256(_mm_loadu_si128((void *)(from))))
#define look_up(table, index) ((vector)_mm256_shuffle_epi8((__m256i)(table), (__m256i)(index)))
#define least(a, b) ((shorts)_mm256_min_epu16((__m256i)(a), (__m256i)(b)))
#define flags(mask) ((uint32_t)_mm256_movemask_epi8((__m256i)(mask)))
#define bit_of_words(words, bit) _mm256_movemask_pd((__m256d)((vector_of_words)(words) << (63 - (bit))))
#define PAIR(word) (0x100000000 + 0x200000002 * word)
#define ORDER(a, b, c, d) {PAIR(a), PAIR(b), PAIR(c), PAIR(d)}
static const vector_of_words chosen_first[16] = {
    ORDER(0, 0, 0, 0), ORDER(0, 0, 0, 0), ORDER(1, 0, 0, 0), ORDER(0, 1, 0, 0),
    ORDER(2, 0, 0, 0), ORDER(0, 2, 0, 0), ORDER(1, 2, 0, 0), ORDER(0, 1, 2, 0),
    ORDER(3, 0, 0, 0), ORDER(0, 3, 0, 0), ORDER(1, 3, 0, 0), ORDER(0, 1, 3, 0),
    ORDER(2, 3, 0, 0), ORDER(0, 2, 3, 0), ORDER(1, 2, 3, 0), ORDER(0, 1, 2, 3)};
#define compress(words, chosen) \
    ((vector)_mm256_permutevar8x32_epi32((__m256i)(words), (__m256i)chosen_first[chosen]))
#else
#define word_at(words, place) (((vector_of_words)(words))[place])
#define bit_of_words(words, bit) ((word_at(words, 0) >> (bit) & 1) | (word_at(words, 1) >> (bit) & 1) << 1)
#define compress(words, chosen) ((vector)(vector_of_words){word_at(words, ~(chosen) & 1), word_at(words, 1)})
#define load_table load
#define least(a, b) ((b) ^ (((a) ^ (b)) & (shorts)((a) < (b))))
#if defined(__aarch64__)
#include <arm_neon.h>
#define look_up(table, index) ((vector)vqtbl1q_u8((uint8x16_t)(table), (uint8x16_t)(index)))
#else
static inline vector look_up(vector table, vector index) {
    uint8_t entries[WIDTH], lanes[WIDTH]; /* compilers move a vector's single lanes slowly */
    store(entries, table);
    store(lanes, index);
    for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = entries[lanes[lane] & 15];
    return load(lanes);
}
#endif
static inline uint32_t flags(vector mask) {
    vector_of_words gathered = ((vector_of_words)mask & 0x8040201008040201) * 0x0101010101010101 >> 56;
    return gathered[0] | gathered[1] << 8;
}
#endif

#if WIDTH < 64
#define ENTRIES 16
#define entries_at(table, index) look_up(load_table(table), index)
#define words_below(words, bit) bit_of_words(((vector_of_words)(words) >> (bit)) - 1, 63)
#define places_of(bits, half) repeat_short(0)
typedef shorts choice;
#define having(a, bit) shorts_equal((a) & (bit), bit)
#define add_where(lanes, a, b) ((a) + ((b) & (lanes)))
#define least_where(lanes, a, b) least(a, (b) | ~(lanes))
#define fill_where(lanes, a) ((a) | (lanes))
#endif

#if defined(__x86_64__)
#define has(feature) __builtin_cpu_supports(feature)
#define widest_vector() \
    (has("avx512vbmi") && has("avx512vbmi2") && has("avx512vl") && has("avx512dq") ? 64 \
     : has("avx2") && has("bmi2") ? 32 : 16)
#else
#define widest_vector() 16
#endif
