"""Frees an ancestor's residues, so that a new path through the pair HMM can choose them.

Take the ancestor out, and two of its neighbours remain aligned. A column that both have is in the
ancestor. A run of columns that only one has was either deleted on the way to the other or inserted
on the way to this one. Such a run is *optional*: a path keeps or skips it, with the odds of these
two events.

    first     A C G T - A        the ancestor is ACA, ACGTA, ACCA or ACGTCA
    second    A C - - C A

A run may also be part deletion and part insertion. So it is cut wherever the ancestor now has only
one side of the cut, and elsewhere by chance, as in Swendsen and Wang's (1987) cluster moves.

The ancestor may even have had a residue that both neighbours lost. Offering one at every place
would double the columns, so a few *blank* columns are strewn at random, at odds that make up for
their rarity.
"""

from libc.math cimport exp
from libc.stdint cimport int32_t, uint64_t

from blsspeller.turnover._draw cimport uniform
from blsspeller.turnover._kinds cimport ABSENT, BOTH

import numpy as np

cdef double LEAST_CHANCE = 1e-9
cdef int NEITHER = 0
cdef double BLANK_ODDS = 0.25


def pair_up(const int32_t[:, ::1] positions, lengths, double lost_twice, uint64_t seed):
    """Align two neighbours through their ancestor, given its residues' `positions` in each.

    Returns each column's position in the first, the second and the ancestor. What was inserted
    next to a deletion could stand on either side of it, and chance decides. `lost_twice` is the
    chance that both neighbours delete a residue.
    """
    cdef int32_t[2] ends = lengths
    cdef int32_t[2] placed = [0, 0]
    cdef bint[2] is_early = [uniform(&seed) < 0.5, uniform(&seed) < 0.5]
    cdef int leading = uniform(&seed) < 0.5, turn, side
    result = np.full((3, ends[0] + ends[1] + 2 * positions.shape[1]), ABSENT, dtype=np.int32)
    cdef int32_t[:, ::1] out = result
    cdef Py_ssize_t size = positions.shape[1], count = 0, k
    cdef Py_ssize_t[2] upcoming = [0, 0]  # the next of the ancestor's residues that each side has
    cdef int32_t stop
    for k in range(size + 1):
        for turn in range(2):
            side = turn ^ leading
            upcoming[side] = max(upcoming[side], k)
            while upcoming[side] < size and positions[side, upcoming[side]] == ABSENT:
                upcoming[side] += 1
            if is_early[side] or upcoming[side] == k:
                stop = ends[side] if upcoming[side] == size else positions[side, upcoming[side]]
                while placed[side] < stop:
                    out[side, count] = placed[side]
                    placed[side] += 1
                    count += 1
        if k < size:
            for side in range(2):
                out[side, count] = positions[side, k]
                placed[side] += upcoming[side] == k
            out[2, count] = k
            count += 1
            if upcoming[0] == upcoming[1] == k:
                count += uniform(&seed) * BLANK_ODDS < lost_twice
    return result[:, :count].copy()


def optional_runs(const int32_t[:, ::1] columns, branches, uint64_t seed):
    """For the columns of `pair_up`: the fields of `profiles.Runs`."""
    cdef Py_ssize_t size = columns.shape[1], start = 0, stop, piece, i, length
    results = np.full(size + 1, ABSENT, dtype=np.int32), np.zeros(size + 1), np.ones(size)
    cdef int32_t[::1] skip_starts = results[0]
    cdef double[::1] skip_weights = results[1], keep_weights = results[2]
    cdef const double[:, ::1] log_gaps = np.array([branch.log_gaps for branch in branches])
    cdef double[2] log_no_gap = [branch.log_no_gap for branch in branches]
    cdef double log_odds, cut_chance, chance
    cdef int holders, having
    while start < size:
        stop = start + 1
        holders = holders_of(columns, start)
        while stop < size and holders_of(columns, stop) == holders:
            stop += 1
        if holders == NEITHER:
            keep_weights[start] = BLANK_ODDS / (1 + BLANK_ODDS)
            skip_starts[stop], skip_weights[stop] = start, 1 / (1 + BLANK_ODDS)
        elif holders != BOTH:
            having = holders >> 1
            length = min(stop - start, log_gaps.shape[1] - 1)
            log_odds = length * log_no_gap[having]
            log_odds += log_gaps[1 - having, length] - log_gaps[having, length]
            cut_chance = exp(
                log_gaps[0, (length + 1) // 2] + log_gaps[1, (length + 1) // 2]
                - (log_gaps[0, length] + log_gaps[1, length]) / 2
            )
            piece = start
            for i in range(start + 1, stop + 1):
                if (
                    i == stop
                    or (columns[2, i] == ABSENT) != (columns[2, i - 1] == ABSENT)
                    or uniform(&seed) < cut_chance
                ):
                    chance = 1 / (1 + exp(-log_odds * (i - piece) / (stop - start)))
                    keep_weights[piece] = max(chance, LEAST_CHANCE)
                    skip_starts[i], skip_weights[i] = piece, max(1 - chance, LEAST_CHANCE)
                    piece = i
        start = stop
    return results


cdef inline int holders_of(const int32_t[:, ::1] columns, Py_ssize_t i) noexcept:
    """Bit 0 is set if the first neighbour has the column, and bit 1 if the second does."""
    return (columns[0, i] != ABSENT) | (columns[1, i] != ABSENT) << 1
