"""Finds a pattern's matches in a whole corpus, and the BLS of each.

A hit is twice the position of a match's first code, plus 1 on the reverse strand. Hits come
in rising order.

Words are matched 64 positions at a time. A base's plane has a bit for each position that holds
the base, and a letter's plane is the OR of its bases' planes. Shifting the plane of a word's
letter j down by j, and taking the AND over all j, leaves the starts of its matches:

    sequence   A C G T A C      word ASG:  A  1 0 0 0 1 0
                                           S  1 1 0 0 1 .   (shifted by 1)
                                           G  1 0 0 0 . .   (shifted by 2)
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from blsspeller.kernel.vector cimport lowest_bit
from blsspeller.motifs._arrays cimport Arrays, arrays_of, bls_of, leaf_of

import numpy as np

cdef enum:
    CHUNK = 128  # 64-bit blocks at a time, so that the planes of all letters stay in the cache
    MAX_WIDTH = 1024
    REACH = MAX_WIDTH // 64 + 1

PADDING = CHUNK + REACH
"""The empty blocks that must end each plane."""
WIDTH_LIMIT = MAX_WIDTH


def match_word(const uint64_t[:, ::1] planes, const uint8_t[:, ::1] masks, bint near=False):
    """The hits of a word, given as base masks for each strand. `near` allows one mismatch."""
    cdef int64_t width = masks.shape[1], blocks = planes.shape[1] - PADDING
    if width > MAX_WIDTH:
        raise ValueError("the word is too long")
    cdef uint64_t letters[16][CHUNK + REACH]
    cdef uint64_t found[2][CHUNK]
    cdef uint64_t either
    cdef int64_t first = 0, count = 0, i, strand, bit
    cdef unsigned used = sum({1 << mask for mask in np.ravel(masks).tolist()})
    hits = np.empty(1 << 16, dtype=np.int64)
    cdef int64_t[::1] out = hits
    with nogil:
        while first < blocks:
            if count + 2 * 64 * CHUNK > out.shape[0]:
                with gil:
                    hits = np.concatenate([hits, np.empty_like(hits)])
                    out = hits
            for i in range(16):
                if used >> i & 1:
                    _letter_plane(planes, first, CHUNK + width // 64 + 1, i, letters[i])
            for strand in range(2):
                _match_chunk(letters, &masks[strand, 0], width, near, found[strand])
            for i in range(CHUNK):
                either = found[0][i] | found[1][i]
                while either:
                    bit = lowest_bit(either)
                    either &= either - 1
                    for strand in range(2):
                        out[count] = 2 * (64 * (first + i) + bit) + strand
                        count += found[strand][i] >> bit & 1
            first += CHUNK
    return hits[:count]


cdef inline void _letter_plane(
    const uint64_t[:, ::1] planes, int64_t first, int64_t blocks, int mask, uint64_t* out
) noexcept nogil:
    cdef int64_t i, base
    cdef const uint64_t* plane
    for i in range(blocks):
        out[i] = 0
    for base in range(4):
        if mask >> base & 1:
            plane = &planes[base, first]
            for i in range(blocks):
                out[i] |= plane[i]


cdef inline void _match_chunk(
    uint64_t[16][CHUNK + REACH] letters, const uint8_t* masks, int64_t width, bint near,
    uint64_t* found,
) noexcept nogil:
    cdef uint64_t exact[CHUNK]
    cdef uint64_t within_one[CHUNK]
    cdef uint64_t fits
    cdef const uint64_t* plane
    cdef int64_t i, column
    cdef int shift
    for i in range(CHUNK):
        exact[i] = within_one[i] = ~<uint64_t>0
    for column in range(width):
        plane = &letters[masks[column]][column // 64]
        shift = column % 64
        if near:
            for i in range(CHUNK):
                fits = plane[i] >> shift | plane[i + 1] << 1 << (63 - shift)
                within_one[i] = within_one[i] & fits | exact[i]
                exact[i] &= fits
        else:
            for i in range(CHUNK):
                exact[i] &= plane[i] >> shift | plane[i + 1] << 1 << (63 - shift)
    for i in range(CHUNK):
        found[i] = within_one[i] if near else exact[i]


def match_matrix(const uint8_t[::1] codes, const double[:, :, ::1] losses, double allowance):
    """The hits that lose at most `allowance`, given a loss for each strand, column and code."""
    cdef int64_t width = losses.shape[1], count = 0, position, strand, step, column
    cdef double lost
    # The choosiest columns go first, so that most positions fail at once.
    cdef const int64_t[:, ::1] order = np.argsort(-np.asarray(losses)[:, :, :4].sum(axis=2))
    hits = np.empty(1 << 16, dtype=np.int64)
    cdef int64_t[::1] out = hits
    with nogil:
        for position in range(codes.shape[0] - width + 1):
            if count + 2 > out.shape[0]:
                with gil:
                    hits = np.concatenate([hits, np.empty_like(hits)])
                    out = hits
            for strand in range(2):
                lost = 0
                for step in range(width):
                    column = order[strand, step]
                    lost += losses[strand, column, codes[position + column]]
                    if step & 3 == 3 and lost > allowance:
                        break
                out[count] = 2 * position + strand
                count += lost <= allowance
    return hits[:count]


def score_hits(corpus, const int64_t[::1] hits, bint aligned):
    """Each hit's family, its gene, and the leaves that share it, and their BLS."""
    cdef Arrays arrays = arrays_of(corpus)
    cdef int64_t count = hits.shape[0], first = 0, end, i, gene, family = 0, group
    result = (
        np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.uint64),
        np.empty(count),
    )
    cdef int64_t[::1] families = result[0], genes = result[1]
    cdef uint64_t[::1] leaves = result[2]
    cdef double[::1] scores = result[3]
    # Hits that vouch for each other form a group: a family, or one strand of one of its columns.
    cdef uint64_t[::1] groups = np.zeros(
        2 * np.diff(corpus.gene_starts).max() if aligned else 1, np.uint64
    )
    with nogil:
        while first < count:
            while arrays.gene_starts[arrays.family_genes[family + 1]] <= hits[first] >> 1:
                family += 1
            gene = arrays.family_genes[family]
            end = first
            while end < count and (
                hits[end] >> 1 < arrays.gene_starts[arrays.family_genes[family + 1]]
            ):
                while arrays.gene_starts[gene + 1] <= hits[end] >> 1:
                    gene += 1
                families[end], genes[end] = family, gene
                group = aligned * (hits[end] - 2 * arrays.gene_starts[gene])
                groups[group] |= leaf_of(&arrays, gene)
                end += 1
            for i in range(first, end):
                leaves[i] = groups[aligned * (hits[i] - 2 * arrays.gene_starts[genes[i]])]
                if i > first and leaves[i] == leaves[i - 1]:
                    scores[i] = scores[i - 1]
                else:
                    scores[i] = bls_of(&arrays, family, leaves[i])
            for i in range(first, end):
                groups[aligned * (hits[i] - 2 * arrays.gene_starts[genes[i]])] = 0
            first = end
    return result
