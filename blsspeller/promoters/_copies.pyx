"""Finds stretches of a sequence that are near copies of a library's, by seed and extension.

Each SEED-letter word of the library is chained into a hash table. Where the sequence has the same
word, the pair is extended both ways without gaps, until the score falls DROP below its best:

    library   ...TTgGCGCAATCGGTAGCGCGTaTGACTCTTAAgc...
    sequence  ...CAtGCGCAATCGGTAGCGCGTcTGACTCTTAAta...
                    |-- seed ----|----- kept ---|      28 matches, 1 mismatch: score 26

A match of simple sequence, such as a run of A, says nothing of descent and is no seed.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

import numpy as np

cdef enum:
    SEED = 14
    SEED_MASK = (1 << 2 * SEED) - 1
    MIN_TRIPLETS = 9  # different ones, of a seed's 12
    MAX_TRIES = 32  # of one seed's places in the library
    MATCH = 1
    MISMATCH = -2
    DROP = 12
    MIN_SCORE = 30
    NO_BASE = 4

cdef uint8_t[256] CODES
for letter in range(256):
    CODES[letter] = "ACGT".index(chr(letter).upper()) if letter in b"ACGTacgt" else NO_BASE


cdef class Library:
    """Sequences to look for, on the given strand only, with any letter but ACGT between them."""

    cdef const uint8_t[::1] letters
    cdef int32_t[::1] heads  # by hash, the end of the last seed that has it, or 0
    cdef int32_t[::1] earlier  # by a seed's end, that of the one before it in its chain
    cdef int shift

    def __init__(self, bytes letters):
        if len(letters) >= 1 << 30:
            raise ValueError("the library is too large")
        bits = max(len(letters).bit_length() + 2, 8)
        bits = min(bits, 2 * SEED)
        self.letters = letters
        self.shift = 32 - bits
        self.heads = np.zeros(1 << bits, dtype=np.int32)
        self.earlier = np.zeros(len(letters) + 1, dtype=np.int32)
        cdef Py_ssize_t end, run = 0
        cdef uint32_t word = 0, slot
        cdef uint8_t code
        for end in range(1, self.letters.shape[0] + 1):
            code = CODES[self.letters[end - 1]]
            run = 0 if code == NO_BASE else run + 1
            word = (word << 2 | code & 3) & SEED_MASK
            if run >= SEED and is_complex(word):
                slot = self.slot(word)
                self.earlier[end] = self.heads[slot]
                self.heads[slot] = end

    def copies_in(self, const uint8_t[::1] sequence):
        """The half-open spans of the sequence that match the library. They may overlap."""
        cdef Py_ssize_t end, place, tries, left, right, run = 0, covered = 0
        cdef uint32_t word = 0
        cdef uint8_t code
        cdef int score
        spans = []
        for end in range(1, sequence.shape[0] + 1):
            code = CODES[sequence[end - 1]]
            run = 0 if code == NO_BASE else run + 1
            word = (word << 2 | code & 3) & SEED_MASK
            if run < SEED or end <= covered:
                continue
            place, tries = self.heads[self.slot(word)], 0
            while place and tries < MAX_TRIES:
                if self.has_word(place, word):
                    score = SEED * MATCH
                    left = self.extend(sequence, end - SEED - 1, place - SEED - 1, -1, &score)
                    right = self.extend(sequence, end, place, 1, &score)
                    if score >= MIN_SCORE:
                        spans.append((end - SEED - left, end + right))
                        covered = max(covered, end + right)
                place, tries = self.earlier[place], tries + 1
        return spans

    cdef inline uint32_t slot(self, uint32_t word) noexcept:
        return <uint32_t>(word * 2654435761U) >> self.shift  # Knuth's multiplicative hash

    cdef inline bint has_word(self, Py_ssize_t end, uint32_t word) noexcept:
        cdef Py_ssize_t back
        for back in range(SEED):
            if CODES[self.letters[end - 1 - back]] != word >> 2 * back & 3:
                return False
        return True

    cdef Py_ssize_t extend(
        self, const uint8_t[::1] sequence, Py_ssize_t at, Py_ssize_t place, int step, int *total
    ) noexcept:
        """The length of the best extension from two positions. Its score is added to `total`."""
        cdef Py_ssize_t length = 0, best_length = 0
        cdef int score = 0, best = 0
        cdef uint8_t code
        while 0 <= at < sequence.shape[0] and 0 <= place < self.letters.shape[0]:
            code = CODES[self.letters[place]]
            if code == NO_BASE or score <= best - DROP:
                break
            score += MATCH if code == CODES[sequence[at]] else MISMATCH
            at, place, length = at + step, place + step, length + 1
            if score > best:
                best, best_length = score, length
        total[0] += best
        return best_length


cdef inline bint is_complex(uint32_t word) noexcept:
    cdef uint64_t seen = 0, bit
    cdef int i, triplets = 0
    for i in range(SEED - 2):
        bit = <uint64_t>1 << (word >> 2 * i & 63)
        triplets += not seen & bit
        seen |= bit
    return triplets >= MIN_TRIPLETS
