"""Tallies all the exact words of one shape, in one pass over a corpus."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from blsspeller.motifs._arrays cimport BLANK, Arrays, arrays_of, leaf_of, scrambled
from blsspeller.motifs._tally cimport MEMO_BITS, Memo, add, forget, outcome_of, remembered_bls

import numpy as np

cdef uint64_t NO_WORD = ~<uint64_t>0

cdef struct Entry:
    uint64_t word
    uint64_t leaves
    double bls
    int64_t position
    int64_t slot


cdef class Vocabulary:
    """The exact words of one shape in one family at a time, with the BLS of each.

    The shape is `letters` bases, with `gap` Ns in their middle. A word is 2 bits a base, on the
    strand that gives the smaller number. If `paired`, a word and its complement count as one,
    which doubles each word's chance matches and leaves its rate of decay alone.
    """

    cdef object corpus, storage
    cdef Arrays arrays
    cdef bint aligned, paired
    cdef int width, half, gap
    cdef uint64_t shape
    cdef int32_t[::1] slots, entry_at
    cdef uint64_t[::1] word_at
    cdef Entry* entries
    cdef int64_t count
    cdef Memo memos[1 << MEMO_BITS]

    def __init__(self, corpus, bint aligned, int letters, int gap=0, bint paired=False):
        if letters + gap > 31 or gap and letters % 2:
            raise ValueError("the shape must fit 62 bits, and read the same on both strands")
        self.corpus, self.arrays = corpus, arrays_of(corpus)
        self.aligned, self.paired = aligned, paired
        self.width, self.half, self.gap = letters + gap, letters // 2, gap
        self.shape = int("11" * (letters - letters // 2) + "00" * gap + "11" * (letters // 2), 2)
        largest = int(np.diff(corpus.gene_starts[corpus.family_genes]).max())
        self.slots = np.zeros(2 << largest.bit_length(), np.int32)
        self.entry_at = np.empty(largest, np.int32)
        self.word_at = np.empty(largest, np.uint64)
        cdef uint8_t[::1] storage = np.empty((largest + 1) * sizeof(Entry), np.uint8)
        self.storage, self.entries = storage, <Entry*>&storage[0]
        forget(self.memos)

    def profile(self, int bins):
        """Sums of (1, outcome) over the words: for each family, and for each bin of outcomes."""
        result = np.zeros((self.arrays.families, 2)), np.zeros((bins, 2))
        cdef double[:, ::1] by_family = result[0], by_bin = result[1]
        cdef int64_t family, i, place
        cdef double outcome, total
        with nogil:
            for family in range(self.arrays.families):
                self._read(family)
                total = 0
                for i in range(self.count):
                    outcome = outcome_of(self.entries[i].bls)
                    place = min(<int64_t>(outcome * bins), bins - 1)
                    by_bin[place, 0] += 1
                    by_bin[place, 1] += outcome
                    total += outcome
                by_family[family, 0], by_family[family, 1] = self.count, total
        return result

    def tally(self, const uint8_t[::1] copies, const double[::1] expected):
        """A tally for each word, by its number with the gap closed."""
        result = np.zeros((4 ** int(self.width - self.gap), 4))
        cdef double[:, ::1] tallies = result
        cdef int64_t family, i
        cdef uint64_t word, low = (<uint64_t>1 << 2 * self.half) - 1
        cdef Entry* entry
        with nogil:
            for family in range(self.arrays.families):
                self._read(family)
                for i in range(self.count):
                    entry = &self.entries[i]
                    word = entry.word >> 2 * self.gap & ~low | entry.word & low
                    add(
                        &tallies[word, 0], 1.0 / copies[entry.position], entry.bls,
                        expected[family], entry.leaves,
                    )
        return result

    cdef void _read(self, int64_t family) noexcept nogil:
        cdef const Arrays* arrays = &self.arrays
        cdef int64_t first_gene = arrays.family_genes[family], gene, position, i
        cdef int64_t start = arrays.gene_starts[first_gene], run = 0
        cdef int64_t size = arrays.gene_starts[arrays.family_genes[family + 1]] - start
        cdef uint64_t forward = 0, reverse = 0, word, code, leaf, shape = self.shape
        cdef int bits = 1, top = 2 * (self.width - 1)
        while 1 << bits < 4 * size and 2 << bits <= self.slots.shape[0]:
            bits += 1
        self.count = 0
        for gene in range(first_gene, arrays.family_genes[family + 1]):
            leaf = leaf_of(arrays, gene)
            for position in range(arrays.gene_starts[gene], arrays.gene_starts[gene + 1]):
                code = arrays.codes[position]
                run = 0 if code == BLANK else run + 1
                forward = forward << 2 | code & 3
                reverse = reverse >> 2 | (~code & 3) << top
                if run < self.width:
                    self.word_at[position - start] = NO_WORD
                    continue
                word = min(forward & shape, reverse & shape)
                if self.paired:
                    word = min(word, ~forward & shape, ~reverse & shape)
                i = self._entry_of(word, bits, position - self.half)
                self.entries[i].leaves |= leaf
                self.word_at[position - start], self.entry_at[position - start] = forward & shape, i
        if self.aligned:
            self._score_columns(family, size // (arrays.family_genes[family + 1] - first_gene))
        for i in range(self.count):
            self.slots[self.entries[i].slot] = 0
            if not self.aligned:
                self.entries[i].bls = remembered_bls(
                    arrays, self.memos, family, self.entries[i].leaves
                )

    cdef inline int64_t _entry_of(self, uint64_t word, int bits, int64_t position) noexcept nogil:
        cdef int64_t slot = scrambled(word) >> (64 - bits)
        while self.slots[slot]:
            if self.entries[self.slots[slot] - 1].word == word:
                return self.slots[slot] - 1
            slot = (slot + 1) & ((<int64_t>1 << bits) - 1)
        self.entries[self.count] = Entry(word, 0, 0, position, slot)
        self.count += 1
        self.slots[slot] = self.count
        return self.count - 1

    cdef void _score_columns(self, int64_t family, int64_t columns) noexcept nogil:
        cdef int64_t first_gene = self.arrays.family_genes[family], column, row, other
        cdef int64_t rows = self.arrays.family_genes[family + 1] - first_gene
        cdef uint64_t word, leaves
        cdef Entry* entry
        for column in range(columns):
            for row in range(rows - 1):
                word = self.word_at[row * columns + column]
                if word == NO_WORD:
                    continue
                leaves = 0
                for other in range(row, rows):
                    if self.word_at[other * columns + column] == word:
                        self.word_at[other * columns + column] = NO_WORD
                        leaves |= leaf_of(&self.arrays, first_gene + other)
                entry = &self.entries[self.entry_at[row * columns + column]]
                entry.bls = max(entry.bls, remembered_bls(&self.arrays, self.memos, family, leaves))
