# A short way for units of just two suffixes, which deep in the tree are most.
#
# Such a unit conserves the words that match both suffixes, all at one level. So its columns are
# one AND, and are added up by that level and by the two bases in the first place. Only when many
# are in are these sums turned into rows: M, say, takes the pairs with bases AA, CC and AC.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from blsspeller._bls cimport MAX_THRESHOLDS
from blsspeller.kernel.counts cimport SATURATED, Counts, begin_adding
from blsspeller.kernel.marking cimport (
    COLUMNS, MASK_SHIFT, NO_LEAF, PER_LEAF, ROW_BITS, ROWS_OF_BASES, Frame, Page, bases_of,
    find_marks,
)
from blsspeller.kernel.suffixes cimport UNIT_SHIFT, append_chosen, joins, whole_run
from blsspeller.kernel.vector cimport WIDTH, load, repeat, store, vector


cdef enum:
    BASE_PAIRS = 10
    PAIRS_AT_ONCE = SATURATED  # so that the sums fit in bytes


cdef struct PairSums:
    uint8_t columns[MAX_THRESHOLDS + 1][BASE_PAIRS][COLUMNS]  # by level; zero between uses
    uint8_t levels[2 * NO_LEAF][2 * NO_LEAF]  # by the two leaves
    uint8_t base_pairs[4][4]
    int top_level


cdef inline int base_pair(int one, int other) noexcept nogil:
    return max(one, other) * (max(one, other) + 1) // 2 + min(one, other)


cdef inline void prepare_pair_sums(
    PairSums* sums, const uint8_t* table, int leaf_sets
) noexcept nogil:
    cdef int one, other
    for one in range(NO_LEAF):
        for other in range(NO_LEAF):
            if 1 << one | 1 << other < leaf_sets:
                sums.levels[one][other] = table[1 << one | 1 << other]
                sums.top_level = max(sums.top_level, sums.levels[one][other])
    for one in range(4):
        for other in range(4):
            sums.base_pairs[one][other] = base_pair(one, other)


cdef inline int64_t set_pairs_apart(
    const uint64_t* suffixes, int64_t size, uint64_t* pairs, uint64_t* others
) noexcept nogil:
    """Copy each unit to one of two lists. Returns the number of suffixes in pairs."""
    cdef uint64_t* end = pairs
    cdef uint64_t joined, firsts
    cdef int64_t run
    cdef bint continues = False
    while size > 0:
        joined = joins(suffixes, size, UNIT_SHIFT)
        run = whole_run(joined, size)
        firsts = joined & ~(joined << 1 | continues) & ~(joined >> 1)
        end = append_chosen(end, suffixes, run, firsts | firsts << 1)
        others = append_chosen(others, suffixes, run, ~(firsts | firsts << 1))
        continues = not ~joined
        suffixes += run
        size -= run
    return end - pairs


cdef inline void sum_pairs(
    PairSums* sums, const Page* page, const Frame* frame, const uint64_t* suffixes, int64_t pairs
) noexcept nogil:
    """Up to PAIRS_AT_ONCE."""
    cdef uint32_t marks[2 * PAIRS_AT_ONCE + 16]
    cdef const uint8_t* masks = page.column_masks
    cdef const uint8_t* matched
    cdef const uint8_t* also_matched
    cdef uint32_t one, other
    cdef int64_t i, part, level
    cdef uint8_t* to
    find_marks(page[0], frame[0], suffixes, 2 * pairs, marks)
    for i in range(pairs):
        one, other = marks[2 * i], marks[2 * i + 1]
        level = sums.levels[(one >> MASK_SHIFT) // PER_LEAF][(other >> MASK_SHIFT) // PER_LEAF]
        to = sums.columns[level][
            sums.base_pairs[(one & ROW_BITS) // COLUMNS][(other & ROW_BITS) // COLUMNS]
        ]
        matched = masks + (one >> MASK_SHIFT) % PER_LEAF  # those of leaf 0 are 0 or 1
        also_matched = masks + (other >> MASK_SHIFT) % PER_LEAF
        for part in range(COLUMNS // WIDTH):
            store(
                to + part * WIDTH,
                load(to + part * WIDTH)
                + (load(matched + part * WIDTH) & load(also_matched + part * WIDTH)),
            )


cdef inline void add_pair_sums(Counts* counts, const PairSums* sums, int pairs) noexcept nogil:
    cdef vector earlier = begin_adding(counts, pairs)
    cdef vector reached[BASE_PAIRS]  # the pairs at this level or above
    cdef int part, threshold, i, rows = counts.page.rows, columns = counts.page.columns
    cdef uint8_t* to
    for part in range(columns // WIDTH):
        for i in range(BASE_PAIRS):
            reached[i] = repeat(0)
        for threshold in range(counts.thresholds - 1, -1, -1):
            if threshold >= sums.top_level and counts.in_small > pairs:
                continue  # nothing to add, and nothing to clear
            for i in range(BASE_PAIRS):
                reached[i] += load(&sums.columns[threshold + 1][i][part * WIDTH])
            to = &counts.small[threshold][part * WIDTH]
            if rows == ROWS_OF_BASES:
                add_pair_rows(reached, 0, 4, to, columns, earlier)
                continue
            add_pair_rows(reached, 4, 7, to, columns, earlier)
            if rows > 7:
                add_pair_rows(reached, 11, 4, to + 7 * columns, columns, earlier)


cdef inline void add_pair_rows(
    const vector* reached, int first_letter, int rows, uint8_t* to, int columns, vector earlier
) noexcept nogil:
    """With constant letters, this compiles to a few additions."""
    cdef int row, one, other, bases
    cdef vector total
    for row in range(rows):
        bases = bases_of(first_letter + row)
        total = load(to + row * columns) & earlier
        for one in range(4):
            for other in range(4):
                if other <= one and bases >> one & bases >> other & 1:
                    total += reached[base_pair(one, other)]
        store(to + row * columns, total)
