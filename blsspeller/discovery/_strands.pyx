"""Packs genes into the two bit strings that the speller scans."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

import numpy as np

cdef enum:
    BLANK = 4
    SLACK = 64  # positions, for reads past the last window


def pack(
    const uint8_t[::1] codes,
    const int64_t[::1] gene_starts,
    const int64_t[::1] genes,
    const int64_t[::1] strand_starts,
):
    """Letters (2 bits a position) and blanks (1 bit) of both strands of the chosen genes."""
    cdef int64_t positions = strand_starts[strand_starts.shape[0] - 1] + SLACK
    letters_array = np.zeros(positions // 4 + 8, np.uint8)
    blanks_array = np.full(positions // 8 + 8, 255, np.uint8)
    cdef uint8_t[::1] letters = letters_array, blanks = blanks_array
    cdef int64_t i, j, first, length
    with nogil:
        for i in range(genes.shape[0]):
            first = gene_starts[genes[i]]
            length = gene_starts[genes[i] + 1] - first - 1
            for j in range(length):
                put(&letters[0], &blanks[0], strand_starts[2 * i] + j, codes[first + j], 0)
                put(
                    &letters[0], &blanks[0], strand_starts[2 * i + 1] + length - 1 - j,
                    codes[first + j], 3,
                )
    return letters_array, blanks_array


cdef inline void put(
    uint8_t* letters, uint8_t* blanks, int64_t position, uint8_t code, uint8_t flip
) noexcept nogil:
    if code == BLANK:
        # Any letter would do, but a constant one would make all gaps look conserved for a while.
        code = scramble(scramble(<uint32_t>position) >> 8) >> 30
    else:
        blanks[position >> 3] &= ~(1 << (position & 7))
    letters[position >> 2] |= (code ^ flip) << 2 * (position & 3)


cdef inline uint32_t scramble(uint32_t value) noexcept nogil:
    return value * 2654435761U
