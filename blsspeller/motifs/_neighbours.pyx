"""Tallies all the words that differ from one in a column, in one pass over its near matches."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from blsspeller.motifs._arrays cimport BLANK, Arrays, arrays_of, leaf_of
from blsspeller.motifs._tally cimport MEMO_BITS, Memo, add, forget, remembered_bls

import numpy as np

cdef enum:
    MAX_COLUMNS = 64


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
