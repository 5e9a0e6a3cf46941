"""Samples stretches of sequence by their hashes, so that copies can be found by sorting."""

from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint64_t

from blsspeller.motifs._arrays cimport BLANK, scrambled

import numpy as np


def sample_stretches(const uint8_t[::1] codes, int64_t start, int64_t end, int one_in):
    """The starts and strand-blind hashes of the 32-base stretches whose hash is among the lowest.

    Copies of a stretch are thus all sampled, or none is.
    """
    result = np.empty(end - start, np.int64), np.empty(end - start, np.uint64)
    cdef int64_t[::1] starts = result[0]
    cdef uint64_t[::1] hashes = result[1]
    cdef uint64_t forward = 0, reverse = 0, code, limit = UINT64_MAX // one_in
    cdef int64_t position, run = 0, count = 0
    for position in range(start, end):
        code = codes[position]
        run = 0 if code == BLANK else run + 1
        forward = forward << 2 | code & 3
        reverse = reverse >> 2 | (~code & 3) << 62
        starts[count], hashes[count] = position - 31, scrambled(min(forward, reverse) + 1)
        count += run >= 32 and hashes[count] <= limit
    return result[0][:count].copy(), result[1][:count].copy()
