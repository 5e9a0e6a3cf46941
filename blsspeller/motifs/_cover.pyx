"""Marks the conserved sites of millions of words in a batch of families.

Both strands of the batch are indexed by their next `depth` bases, so each exact spelling of a
word is a range of entries. Sorted words share prefixes, and so keep to one part of the index
at a time. A word takes two passes over its entries: the first gathers each group's leaves, and
the second marks the target species' sites in the groups that reach the threshold. A *group* is
a family, or in ab mode one strand of one of its columns.
"""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from blsspeller.motifs._arrays cimport BLANK, Arrays, arrays_of, bls_of

import numpy as np

from blsspeller.iupac import BASE_MASKS, LETTERS


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil

cdef enum:
    IN_FLIGHT = 64  # spellings or new entries whose cache misses overlap
    MAX_LETTERS = 16
    MAX_DEPTH = 12
    FULL_MARK = 101
    # An entry, from its lowest bit: the bases before a blank (up to MAX_LETTERS), the leaf,
    # whether the gene is a target, the group, and the hit: twice the position of the word's
    # first letter in the batch, plus 1 on the reverse strand.
    LEAF_SHIFT = 5
    TARGET_SHIFT = 11
    GROUP_SHIFT = 12
    HIT_SHIFT = 38
    ROOM_MASK = 31
    LEAF_MASK = 63
    GROUP_MASK = 0x3FFFFFF

MAX_POSITIONS = 1 << 25


cdef class Index:
    """Families `first` to `end` of a corpus. Any number of threads may call `mark` at once."""

    cdef object corpus
    cdef Arrays arrays
    cdef bint aligned
    cdef int depth
    cdef int64_t first, end, origin, size
    cdef const uint8_t[::1] is_target
    cdef uint32_t[::1] bucket_starts, group_families
    cdef uint64_t[::1] entries
    # For each entry, a site already marked there: its length, and its mark in the low byte.
    # Threads share this without a lock, since any value that one of them wrote stays true.
    cdef uint16_t[::1] marked
    cdef uint8_t[::1] letter_masks

    def __init__(self, corpus, bint aligned, const uint8_t[::1] is_target, first, end):
        self.corpus, self.arrays = corpus, arrays_of(corpus)
        self.aligned, self.is_target, self.first, self.end = aligned, is_target, first, end
        first_genes = corpus.family_genes[first:end]
        self.origin = corpus.gene_starts[first_genes[0]]
        self.size = corpus.gene_starts[corpus.family_genes[end]] - self.origin
        if self.size > MAX_POSITIONS:
            raise ValueError("the batch is too large")
        self.depth = min(max(int(self.size).bit_length() // 2, 1), MAX_DEPTH)
        self.letter_masks = np.array([0, *map(BASE_MASKS.get, LETTERS)], np.uint8)
        columns = np.diff(corpus.gene_starts)[first_genes]
        self.group_families = np.repeat(
            np.arange(first, end, dtype=np.uint32), 2 * columns if aligned else 1
        )
        starts = np.zeros(4 ** int(self.depth) + 2, np.uint32)
        self.bucket_starts = starts
        with nogil:
            self._enter(False)
        np.cumsum(starts, out=starts)
        self.entries = np.empty(int(starts[len(starts) - 1]) + 1, np.uint64)
        self.marked = np.zeros(self.entries.shape[0], np.uint16)
        with nogil:
            self._enter(True)

    cdef void _enter(self, bint write) noexcept nogil:
        """One pass of a counting sort: count each bucket two places up, or fill it one place up."""
        cdef const Arrays* arrays = &self.arrays
        cdef int64_t family, gene, start, length = 0, step, offset, strand, first_group = 0
        cdef uint64_t bucket, code, room, group
        cdef uint32_t* counters[IN_FLIGHT]
        cdef uint64_t entries[IN_FLIGHT]
        cdef int held = 0
        for family in range(self.first, self.end):
            for gene in range(arrays.family_genes[family], arrays.family_genes[family + 1]):
                start = arrays.gene_starts[gene]
                length = arrays.gene_starts[gene + 1] - start
                for strand in range(2):
                    bucket = room = 0
                    for step in range(length):  # against the direction of reading
                        offset = step if strand else length - 1 - step
                        code = arrays.codes[start + offset]
                        if code == BLANK:
                            bucket = room = 0
                            continue
                        bucket = bucket >> 2 | (code ^ 3 * strand) << 2 * (self.depth - 1)
                        room = min(room + 1, <uint64_t>MAX_LETTERS)
                        counters[held] = &self.bucket_starts[bucket + 2 - write]
                        prefetch(counters[held])
                        group = first_group + self.aligned * (2 * offset + strand)
                        entries[held] = (
                            <uint64_t>(2 * (start + offset - self.origin) + strand) << HIT_SHIFT
                            | group << GROUP_SHIFT
                            | <uint64_t>self.is_target[gene] << TARGET_SHIFT
                            | <uint64_t>arrays.gene_leaves[gene] << LEAF_SHIFT
                            | room
                        )
                        held += 1
                        if held == IN_FLIGHT:
                            self._deal(counters, entries, held, write)
                            held = 0
            first_group += 2 * length if self.aligned else 1
        self._deal(counters, entries, held, write)

    cdef inline void _deal(
        self, uint32_t** counters, const uint64_t* entries, int count, bint write
    ) noexcept nogil:
        cdef uint32_t places[IN_FLIGHT]
        cdef int i
        for i in range(count):
            places[i] = counters[i][0]
            counters[i][0] += 1
            if write:
                prefetch(&self.entries[places[i]])
        for i in range(count if write else 0):
            self.entries[places[i]] = entries[i]

    def mark(self, const uint64_t[::1] words, double min_bls, uint8_t[::1] marks):
        """Raise the marks on the sites' bases to 1 more than their BLS in percent.

        `words` are packed, and `marks` has a byte for each position of the batch.
        """
        if marks.shape[0] != self.size:
            raise ValueError("the marks do not fit the batch")
        cdef Walk walk
        cdef uint64_t[::1] leaves = np.zeros(self.group_families.shape[0], np.uint64)
        cdef uint32_t[::1] touched = np.empty(self.group_families.shape[0] + 1, np.uint32)
        cdef uint32_t[::1] targets = np.empty(self.entries.shape[0], np.uint32)
        walk.leaves, walk.touched, walk.targets = &leaves[0], &touched[0], &targets[0]
        cdef int64_t i, j
        with nogil:
            for i in range(words.shape[0]):
                walk.length = walk.touched_count = walk.target_count = 0
                while walk.length < MAX_LETTERS and words[i] << 4 * walk.length:
                    walk.masks[walk.length] = self.letter_masks[words[i] << 4 * walk.length >> 60]
                    walk.length += 1
                walk.looked_up = min(walk.length, self.depth)
                while walk.looked_up and walk.masks[walk.looked_up - 1] == 15:
                    walk.looked_up -= 1
                self._gather(&walk)
                self._keep_shared_targets(&walk)
                self._mark_targets(&walk, min_bls, &marks[0])
                for j in range(walk.touched_count):
                    walk.leaves[walk.touched[j]] = 0

    cdef void _gather(self, Walk* walk) noexcept nogil:
        """Visit every exact spelling of the indexed letters, like an odometer."""
        cdef uint64_t spelling = 0
        cdef int column, base, shift, loose_count = 0, wheel
        cdef int loose[MAX_DEPTH]
        for column in range(walk.looked_up):
            spelling |= <uint64_t>_next_base(walk.masks[column], -1) << self._shift(column)
            loose[loose_count] = column
            loose_count += walk.masks[column] & (walk.masks[column] - 1) != 0
        cdef uint64_t spellings[IN_FLIGHT]
        cdef int count = 0
        while True:
            if count == IN_FLIGHT:
                self._gather_spellings(walk, spellings, count)
                count = 0
            prefetch(&self.bucket_starts[spelling])
            spellings[count] = spelling
            count += 1
            for wheel in range(loose_count - 1, -1, -1):
                column, shift = loose[wheel], self._shift(loose[wheel])
                base = _next_base(walk.masks[column], spelling >> shift & 3)
                spelling &= ~(<uint64_t>3 << shift)
                if base < BLANK:
                    spelling |= <uint64_t>base << shift
                    break
                spelling |= <uint64_t>_next_base(walk.masks[column], -1) << shift
            else:
                self._gather_spellings(walk, spellings, count)
                return

    cdef inline void _gather_spellings(
        self, Walk* walk, const uint64_t* spellings, int count
    ) noexcept nogil:
        cdef uint64_t buckets = <uint64_t>1 << 2 * (self.depth - walk.looked_up)
        cdef int i
        for i in range(count):
            prefetch(&self.entries[self.bucket_starts[spellings[i]]])
        for i in range(count):
            self._gather_range(
                walk, self.bucket_starts[spellings[i]], self.bucket_starts[spellings[i] + buckets]
            )

    cdef inline int _shift(self, int column) noexcept nogil:
        return 2 * (self.depth - 1 - column)

    cdef inline void _gather_range(self, Walk* walk, int64_t start, int64_t end) noexcept nogil:
        cdef uint64_t entry, group
        cdef int64_t i, touched = walk.touched_count, targets = walk.target_count
        cdef bint has_tail = walk.length > self.depth
        for i in range(start, end):
            entry = self.entries[i]
            if <int>(entry & ROOM_MASK) < walk.length or has_tail and not self._fits(walk, entry):
                continue
            group = entry >> GROUP_SHIFT & GROUP_MASK
            walk.touched[touched] = group
            touched += walk.leaves[group] == 0
            walk.leaves[group] |= <uint64_t>1 << (entry >> LEAF_SHIFT & LEAF_MASK)
            walk.targets[targets] = i
            targets += entry >> TARGET_SHIFT & 1
        walk.touched_count, walk.target_count = touched, targets

    cdef inline bint _fits(self, const Walk* walk, uint64_t entry) noexcept nogil:
        """Whether the letters beyond the index's depth match."""
        cdef const uint8_t* codes = self.arrays.codes + self.origin + (entry >> HIT_SHIFT + 1)
        cdef int column, strand = entry >> HIT_SHIFT & 1
        for column in range(self.depth, walk.length):
            if not walk.masks[column] >> (codes[column * (1 - 2 * strand)] ^ 3 * strand) & 1:
                return False
        return True

    cdef inline void _keep_shared_targets(self, Walk* walk) noexcept nogil:
        """Most targets are alone in their group. Drop those without a branch."""
        cdef int64_t i, kept = 0
        cdef uint64_t leaves
        for i in range(walk.target_count):
            leaves = walk.leaves[self.entries[walk.targets[i]] >> GROUP_SHIFT & GROUP_MASK]
            walk.targets[kept] = walk.targets[i]
            kept += leaves & (leaves - 1) != 0
        walk.target_count = kept
        for i in range(kept):
            prefetch(&self.marked[walk.targets[i]])

    cdef inline void _mark_targets(
        self, const Walk* walk, double min_bls, uint8_t* marks
    ) noexcept nogil:
        cdef int64_t i, start, position
        cdef uint64_t entry, group
        cdef double bls
        cdef int mark, marked, length = walk.length
        for i in range(walk.target_count):
            entry, marked = self.entries[walk.targets[i]], self.marked[walk.targets[i]]
            if marked >> 8 >= length and marked & 255 == FULL_MARK:
                continue
            group = entry >> GROUP_SHIFT & GROUP_MASK
            bls = bls_of(&self.arrays, self.group_families[group], walk.leaves[group])
            mark = <int>(100 * bls + 1.5)
            if bls < min_bls or marked >> 8 >= length and marked & 255 >= mark:
                continue
            start = (entry >> HIT_SHIFT + 1) - (entry >> HIT_SHIFT & 1) * (length - 1)
            for position in range(start, start + length):
                marks[position] = max(marks[position], mark)
            self.marked[walk.targets[i]] = max(marked, length << 8 | mark)


cdef struct Walk:
    uint8_t masks[MAX_LETTERS]
    int length
    int looked_up
    uint64_t* leaves
    uint32_t* touched
    int64_t touched_count
    uint32_t* targets
    int64_t target_count


cdef inline int _next_base(int mask, int base) noexcept nogil:
    """The mask's first base after this one, or BLANK."""
    base += 1
    while base < BLANK and not mask >> base & 1:
        base += 1
    return base
