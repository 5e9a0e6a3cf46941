"""Adds up how conserved many words are, in one pass over a corpus or over a word's near matches.

A word's *outcome* in a family that has it is its BLS squared. A *tally* holds four sums over
those families: their weights, their weighted outcomes, their weighted expected outcomes, and
the leaves that have the word. A family's weight is below 1 where its sites stand in other
families too.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from blsspeller.kernel.vector cimport count_bits
from blsspeller.motifs._arrays cimport BLANK, Arrays, arrays_of, bls_of, leaf_of

import numpy as np

cdef enum:
    MAX_COLUMNS = 64
    MEMO_BITS = 8

cdef uint64_t NO_WORD = ~<uint64_t>0
cdef uint64_t SCRAMBLE = 0x9E3779B97F4A7C15ULL

cdef struct Entry:
    uint64_t word
    uint64_t leaves
    double bls
    int64_t position
    int64_t slot

cdef struct Memo:
    uint64_t leaves
    int64_t family
    double bls


cdef inline double remembered_bls(
    const Arrays* arrays, Memo* memos, int64_t family, uint64_t leaves
) noexcept nogil:
    cdef Memo* memo = &memos[leaves * SCRAMBLE >> (64 - MEMO_BITS)]
    if memo.leaves != leaves or memo.family != family:
        memo[0] = Memo(leaves, family, bls_of(arrays, family, leaves))
    return memo.bls


cdef inline void forget(Memo* memos) noexcept nogil:
    cdef int i
    for i in range(1 << MEMO_BITS):
        memos[i] = Memo(0, -1, 0)


cdef inline void add(
    double* tally, double weight, double bls, double expected, uint64_t leaves
) noexcept nogil:
    tally[0] += weight
    tally[1] += weight * bls * bls
    tally[2] += weight * expected
    tally[3] += count_bits(leaves)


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
                    outcome = self.entries[i].bls * self.entries[i].bls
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
        cdef int64_t slot = word * SCRAMBLE >> (64 - bits)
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


def tally_neighbours(
    corpus,
    const uint8_t[::1] masks,
    int flank,
    const int64_t[::1] hits,
    const int64_t[::1] families,
    const int64_t[::1] genes,
    const int64_t[::1] groups,
    const uint8_t[::1] copies,
    const double[::1] expected,
):
    """A tally for each word that differs from a given one in one column: [column, base mask].

    Columns include `flank` more on each side. `hits` are the word's matches with at most one
    mismatch, sorted by family and by the group in which leaves vouch for each other.
    """
    cdef Arrays arrays = arrays_of(corpus)
    cdef int width = masks.shape[0], columns = width + 2 * flank
    if columns > MAX_COLUMNS:
        raise ValueError("too many columns")
    result = np.zeros((columns, 16, 4))
    cdef double[:, :, ::1] tallies = result
    cdef Neighbourhood near
    cdef Memo memos[1 << MEMO_BITS]
    cdef int64_t i, last = hits.shape[0] - 1
    with nogil:
        forget(memos)
        near.in_group = near.in_family = 0
        for i in range(last + 1):
            _note_hit(
                &near, &arrays, hits[i], genes[i], &masks[0], width, flank,
                1.0 / copies[(hits[i] >> 1) + width // 2],
            )
            if i == last or families[i + 1] != families[i] or groups[i + 1] != groups[i]:
                _close_group(&near, &arrays, memos, families[i], columns)
            if i == last or families[i + 1] != families[i]:
                _close_family(&near, &tallies[0, 0, 0], expected[families[i]], columns)
    return result


cdef struct Neighbourhood:
    # A bit for each column that the present group, or family, has written to.
    uint64_t in_group
    uint64_t in_family
    uint64_t base_leaves[MAX_COLUMNS][4]
    uint64_t leaves[MAX_COLUMNS][16]
    double bls[MAX_COLUMNS][16]
    double weights[MAX_COLUMNS]
    int64_t hits[MAX_COLUMNS]


cdef inline void _note_hit(
    Neighbourhood* near, const Arrays* arrays, int64_t hit, int64_t gene, const uint8_t* masks,
    int width, int flank, double weight,
) noexcept nogil:
    """A match tells of every column, and a near match only of the column where it differs."""
    cdef int step = -1 if hit & 1 else 1, flip = 3 if hit & 1 else 0, j, low = 0, high = width, i
    cdef int64_t origin = (hit >> 1) + (hit & 1) * (width - 1)
    cdef bint matches = True
    cdef uint64_t bit
    for j in range(width):
        if not 0 <= origin + step * j < arrays.size or arrays.codes[origin + step * j] == BLANK:
            return
        if not masks[j] >> (arrays.codes[origin + step * j] ^ flip) & 1:
            low, high, matches = j, j + 1, False
    while matches and low > -flank and _has_base(arrays, origin + step * (low - 1)):
        low -= 1
    while matches and high < width + flank and _has_base(arrays, origin + step * high):
        high += 1
    for j in range(low + flank, high + flank):
        bit = <uint64_t>1 << j
        if not near.in_group & bit:
            for i in range(4):
                near.base_leaves[j][i] = 0
        if not near.in_family & bit:
            near.weights[j] = near.hits[j] = 0
            for i in range(16):
                near.leaves[j][i] = 0
                near.bls[j][i] = 0
        near.in_group |= bit
        near.in_family |= bit
        near.base_leaves[j][arrays.codes[origin + step * (j - flank)] ^ flip] |= (
            leaf_of(arrays, gene)
        )
        near.weights[j] += weight
        near.hits[j] += 1


cdef inline bint _has_base(const Arrays* arrays, int64_t position) noexcept nogil:
    return 0 <= position < arrays.size and arrays.codes[position] != BLANK


cdef inline void _close_group(
    Neighbourhood* near, const Arrays* arrays, Memo* memos, int64_t family, int columns
) noexcept nogil:
    cdef uint64_t leaves[16]
    cdef double bls[16]
    cdef int column, base, rest, mask
    leaves[0], bls[0] = 0, 0
    for column in range(columns):
        if not near.in_group >> column & 1:
            continue
        for base in range(4):
            for rest in range(1 << base):
                mask = 1 << base | rest
                leaves[mask] = leaves[rest] | near.base_leaves[column][base]
                bls[mask] = bls[rest] if leaves[mask] == leaves[rest] else remembered_bls(
                    arrays, memos, family, leaves[mask]
                )
                near.leaves[column][mask] |= leaves[mask]
                near.bls[column][mask] = max(near.bls[column][mask], bls[mask])
    near.in_group = 0


cdef inline void _close_family(
    Neighbourhood* near, double* tallies, double expected, int columns
) noexcept nogil:
    cdef int column, mask
    cdef double weight
    for column in range(columns):
        if near.in_family >> column & 1:
            weight = near.weights[column] / near.hits[column]
            for mask in range(1, 16):
                if near.leaves[column][mask]:
                    add(
                        tallies + 4 * (16 * column + mask), weight, near.bls[column][mask],
                        expected, near.leaves[column][mask],
                    )
    near.in_family = 0


def sample_stretches(const uint8_t[::1] codes, int64_t start, int64_t end, int one_in):
    """The starts and strand-blind hashes of the 32-base stretches whose hash is among the lowest.

    Copies of a stretch are thus all sampled, or none is.
    """
    result = np.empty(end - start, np.int64), np.empty(end - start, np.uint64)
    cdef int64_t[::1] starts = result[0]
    cdef uint64_t[::1] hashes = result[1]
    cdef uint64_t forward = 0, reverse = 0, code, limit = NO_WORD // one_in
    cdef int64_t position, run = 0, count = 0
    for position in range(start, end):
        code = codes[position]
        run = 0 if code == BLANK else run + 1
        forward = forward << 2 | code & 3
        reverse = reverse >> 2 | (~code & 3) << 62
        starts[count], hashes[count] = position - 31, (min(forward, reverse) + 1) * SCRAMBLE
        count += run >= 32 and hashes[count] <= limit
    return result[0][:count].copy(), result[1][:count].copy()
