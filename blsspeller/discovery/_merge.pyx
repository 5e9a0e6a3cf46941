"""The loops over spilled words: order them by group, take medians, and see which pass."""

from libc.stdint cimport INT32_MIN, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

ctypedef fused count_t:
    uint16_t
    uint32_t

FAILS = INT32_MIN


def order_by_group(const int32_t[::1] groups, int64_t group_count):
    """A stable order of the rows, and the number of rows in each group."""
    sizes = np.bincount(groups, minlength=group_count)
    order = np.empty(groups.shape[0], np.int64)
    cdef int64_t[::1] next_place = np.cumsum(sizes) - sizes, places = order
    cdef int64_t row
    with nogil:
        for row in range(groups.shape[0]):
            places[next_place[groups[row]]] = row
            next_place[groups[row]] += 1
    return order, sizes


def fill_medians(
    const count_t[:, ::1] families,
    const uint64_t[::1] words,
    const int32_t[::1] groups,
    const int64_t[::1] populations,
    const uint8_t[::1] listed,
    const uint8_t[::1] complements,
    int32_t[:, ::1] doubled,
):
    """The doubled medians of the listed groups, of which every motif with F above 0 is here."""
    order, group_sizes = order_by_group(groups, populations.shape[0])
    cdef const int64_t[::1] rows = order, sizes = group_sizes
    cdef int64_t most = group_sizes.max(initial=0) + 1, group, row, first = 0, threshold
    cdef int32_t[:, ::1] columns = np.empty((families.shape[1], most), np.int32)
    cdef int32_t[::1] weights = np.empty(most, np.int32)
    with nogil:
        for group in range(populations.shape[0]):
            if listed[group]:
                for row in range(sizes[group]):
                    weights[row] = 2 - is_palindrome(words[rows[first + row]], &complements[0])
                    for threshold in range(families.shape[1]):
                        columns[threshold, row] = families[rows[first + row], threshold]
                for threshold in range(families.shape[1]):
                    doubled[group, threshold] = doubled_median(
                        &columns[threshold, 0], &weights[0], sizes[group], populations[group]
                    )
            first += sizes[group]


cdef inline bint is_palindrome(uint64_t word, const uint8_t* complements) noexcept nogil:
    cdef uint64_t tail = word
    while tail & 15 == 0:
        tail >>= 4
    while tail and complements[tail & 15] == word >> 60:
        tail >>= 4
        word <<= 4
    return tail == 0


cdef int32_t doubled_median(
    const int32_t* values, const int32_t* weights, int64_t size, int64_t population
) noexcept nogil:
    """The rest of the population is 0. Bisects on the value, since counting is so cheap."""
    cdef int32_t lower = 0, beyond = 1, middle, next_up
    cdef int64_t i
    for i in range(size):
        beyond = max(beyond, values[i] + 1)
    next_up = beyond
    while beyond - lower > 1:
        middle = (lower + beyond) // 2
        if weight_from(values, weights, size, middle) > population // 2:
            lower = middle
        else:
            beyond = middle
    if weight_from(values, weights, size, lower + 1) < (population + 1) // 2:
        return 2 * lower
    for i in range(size):
        next_up = min(next_up, values[i] if values[i] > lower else next_up)
    return lower + next_up


cdef inline int32_t weight_from(
    const int32_t* values, const int32_t* weights, int64_t size, int32_t least
) noexcept nogil:
    cdef int32_t total = 0
    cdef int64_t i
    for i in range(size):
        total += weights[i] & -<int32_t>(values[i] >= least)
    return total


def excesses(
    const count_t[:, ::1] families,
    const int32_t[::1] groups,
    const uint32_t[:, ::1] needed,
    const int32_t[:, ::1] doubled,
):
    """Twice the largest F less background at a passing threshold, or FAILS."""
    result = np.empty(groups.shape[0], np.int32)
    cdef int32_t[::1] out = result
    cdef int64_t row, threshold
    cdef int32_t best, here, passes
    with nogil:
        for row in range(groups.shape[0]):
            best = INT32_MIN
            for threshold in range(families.shape[1]):
                passes = -<int32_t>(families[row, threshold] >= needed[groups[row], threshold])
                here = 2 * <int32_t>families[row, threshold] - doubled[groups[row], threshold]
                best = max(best, here & passes | INT32_MIN & ~passes)
            out[row] = best
    return result
