"""Packed words to text and back, and rows of the motif table as TSV.

A packed word has 4 bits a letter from the top down, and 0 after its end. So each of its bytes is
a pair of letters, and a table of 256 entries handles two letters in one step.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from blsspeller.iupac import LETTERS

cdef enum:
    MAX_LETTERS = 16
    PAIRS = 8
    CONFIDENCE_SCALE = 1000000
    MAX_THRESHOLD_BYTES = 40  # of F, background and confidence, with their tabs

cdef uint8_t PAIR_TEXT[256][2]
cdef uint8_t PAIR_LENGTH[256]
cdef uint8_t LETTER_CODE[256]
cdef uint8_t THREE_DIGITS[1001][4]  # padded, so that copies have a fixed size


cdef void fill_tables():
    cdef int i
    cdef bytes letters = b" " + LETTERS.encode()
    for i in range(1, 16):
        LETTER_CODE[letters[i]] = i
    for i in range(256):
        PAIR_TEXT[i][0], PAIR_TEXT[i][1] = letters[i >> 4], letters[i & 15]
        PAIR_LENGTH[i] = (i >> 4 != 0) + (i & 15 != 0)
    for i in range(1000):
        THREE_DIGITS[i][0] = c"0" + i // 100
        THREE_DIGITS[i][1] = c"0" + i // 10 % 10
        THREE_DIGITS[i][2] = c"0" + i % 10


fill_tables()


def spell(const uint64_t[::1] words):
    """The words as Arrow lays out text: where each starts (and then the end), and the letters."""
    starts_array = np.empty(words.shape[0] + 1, dtype=np.int32)
    letters_array = np.empty(words.shape[0] * MAX_LETTERS + 1, dtype=np.uint8)
    cdef int32_t[::1] starts = starts_array
    cdef uint8_t[::1] letters = letters_array
    cdef Py_ssize_t row, end = 0
    with nogil:
        starts[0] = 0
        for row in range(words.shape[0]):
            end += put_word(&letters[end], words[row])
            starts[row + 1] = end
    return starts_array, letters_array[:end]


def pack(const int32_t[::1] starts, const uint8_t[::1] letters, const int64_t[::1] rows):
    """The inverse of `spell`, for the given rows."""
    words_array = np.empty(rows.shape[0], dtype=np.uint64)
    cdef uint64_t[::1] words = words_array
    cdef Py_ssize_t i, start, length, place
    cdef uint64_t word
    with nogil:
        for i in range(rows.shape[0]):
            start = starts[rows[i]]
            length = starts[rows[i] + 1] - start
            word = 0
            for place in range(start, start + length):
                word = word << 4 | LETTER_CODE[letters[place]]
            words[i] = word << (4 * (MAX_LETTERS - length) & 63)
    return words_array


def sum_over_letters(const uint64_t[::1] words, weights):
    """For each word, the sum of weights[place, code] over its 16 places, modulo 256."""
    by_letter = np.asarray(weights, dtype=np.uint8).reshape(MAX_LETTERS, 16)
    cdef const uint8_t[:, ::1] by_pair = (
        by_letter[0::2, :, None] + by_letter[1::2, None, :]
    ).reshape(PAIRS, 256)
    sums_array = np.empty(words.shape[0], dtype=np.uint8)
    cdef uint8_t[::1] sums = sums_array
    cdef Py_ssize_t row, pair
    cdef uint8_t total
    with nogil:
        for row in range(words.shape[0]):
            total = 0
            for pair in range(PAIRS):
                total += by_pair[pair, pair_at(words[row], pair)]
            sums[row] = total
    return sums_array


def tsv_rows(
    const uint64_t[::1] words,
    const uint32_t[:, :] families,
    const uint32_t[:, :] doubled_backgrounds,
):
    """A line for each word: the word, then F, background and confidence at each threshold."""
    cdef Py_ssize_t row, t, end = 0, thresholds = families.shape[0]
    text_array = np.empty(
        words.shape[0] * (MAX_LETTERS + 1 + thresholds * MAX_THRESHOLD_BYTES), dtype=np.uint8
    )
    cdef uint8_t[::1] text = text_array
    with nogil:
        for row in range(words.shape[0]):
            end += put_word(&text[end], words[row])
            for t in range(thresholds):
                end += put_scores(&text[end], families[t, row], doubled_backgrounds[t, row])
            text[end] = c"\n"
            end += 1
    return text_array[:end]


cdef inline uint8_t pair_at(uint64_t word, Py_ssize_t pair) noexcept nogil:
    return <uint8_t>(word >> (56 - 8 * pair))


cdef inline int put_word(uint8_t* out, uint64_t word) noexcept nogil:
    """Fills 16 bytes, of which the returned number count."""
    cdef int pair, length = 0
    for pair in range(PAIRS):
        memcpy(out + 2 * pair, PAIR_TEXT[pair_at(word, pair)], 2)
        length += PAIR_LENGTH[pair_at(word, pair)]
    return length


cdef inline int put_scores(uint8_t* out, uint32_t families, uint32_t doubled) noexcept nogil:
    cdef int64_t excess = 2 * <int64_t>families - doubled
    cdef uint32_t confidence = 0
    cdef int end = put_field(out, families)
    end += put_field(out + end, doubled >> 1)
    out[end], out[end + 1] = c".", c"5"
    end += 2 * (doubled & 1)
    if excess > 0:  # rounded down, so that a printed value never passes a cut that C fails
        confidence = <uint32_t>(<double>(excess * CONFIDENCE_SCALE) / (2.0 * families))
    out[end], out[end + 1], out[end + 2] = c"\t", c"0" + confidence // CONFIDENCE_SCALE, c"."
    memcpy(out + end + 3, THREE_DIGITS[confidence // 1000 % 1000], 4)
    memcpy(out + end + 6, THREE_DIGITS[confidence % 1000], 4)
    return end + 9


cdef inline int put_field(uint8_t* out, uint32_t number) noexcept nogil:
    out[0] = c"\t"
    return 1 + put_number(out + 1, number)


cdef inline int put_number(uint8_t* out, uint32_t number) noexcept nogil:
    cdef int end
    if number >= 1000:
        end = put_number(out, number // 1000)
        memcpy(out + end, THREE_DIGITS[number % 1000], 4)
        return end + 3
    end = 1 + (number >= 10) + (number >= 100)
    memcpy(out, &THREE_DIGITS[0][0] + 4 * number + 3 - end, 3)
    return end
