# From a node's list of suffixes to F for all the words that it stands for.
#
# A frame is one pattern of words at a node. It leaves up to four places open, and a page gives
# the letters to try there. Each combination is a lane: one byte that in turn holds the word's leaf
# set in a unit, its level (the number of thresholds met), and its F. With three twofold places:
#
#                     the other two places: 49 columns
#     first place     NN NK NM .. WW WY YN .. YY
#     A              [ 1  1  0 ..  1  0  1 ..  0 ]   a suffix of leaf 0 with A, A, T there
#     C              [ 4  4  0 ..  0  0  4 ..  0 ]   a suffix of leaf 2 with C, T, G there
#     G, T            ...
#
# A suffix ORs its leaf's bit into the row of its first base, at the columns that its other bases
# match. ORs of these four rows are the seven rows N, K, M, R, S, W and Y: M = A | C has the set
# 5 under NN and NK, so MNN and MNK are shared by leaves 0 and 2. One table look-up turns a
# vector of sets into levels, and three more add levels to six counters, two to a byte.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from blsspeller._bls cimport MAX_LANES, MAX_THRESHOLDS, Scoring, increments, levels_by_tour
from blsspeller.kernel.suffixes cimport LEAF_SHIFT, REACH_SHIFT, UNIT_SHIFT, WINDOW, leaf_of
from blsspeller.kernel.vector cimport (
    WIDTH, at_least, equal, load, load_table, look_up, repeat, repeat_four, store, vector
)


cdef enum:
    COLUMNS = 64
    ROW_OF_BASES = 4  # the number of rows on a page whose first open place is an exact letter
    BLOCK = 15  # the units that a half-byte counter can take
    SATURATED = 255
    THRESHOLDS_AT_ONCE = 6
    REACHES = 64


cdef struct Page:
    int rows
    int columns  # 32 or 64; some are no word
    int lanes
    int open_places
    const uint8_t* column_masks  # [the bases at the other open places][COLUMNS]


cdef struct Frame:
    int32_t page
    int32_t start  # of the word, in the window
    int32_t end
    int32_t weight  # 2 if it stands for its mirror image too, 1 if it is its own
    int32_t open_offsets[4]


cdef struct Counter:
    uint8_t unit_rows[BLOCK][4][COLUMNS]  # all zero between uses
    uint8_t levels[BLOCK + 1][MAX_LANES]  # a family each
    uint8_t planes[8][MAX_LANES]  # leaf sets beyond a table, 8 leaves to a byte
    uint8_t small[MAX_THRESHOLDS + 2][MAX_LANES]  # F, or SATURATED
    uint32_t large[MAX_THRESHOLDS][MAX_LANES]  # F, if `is_large`
    # By word start, word end, and a suffix's leaf and reach: the leaf's bit four times, or 0.
    uint32_t leaf_bits[4][WINDOW + 1][8 * REACHES]
    uint8_t steps[3][16]  # from a level to the increments of two thresholds
    int thresholds
    int lanes
    int waiting  # families in `levels`
    int in_small  # families added to `small`
    int64_t family
    int64_t families
    bint is_large


cdef inline void prepare_counter(Counter* counter, int thresholds) noexcept nogil:
    cdef int start, end, leaf, reach, pair, level
    counter.thresholds = thresholds
    for start in range(4):
        for end in range(WINDOW + 1):
            for leaf in range(8):
                for reach in range(REACHES):
                    if reach >> 4 <= start and (reach & 15) + 1 >= end:
                        counter.leaf_bits[start][end][leaf * REACHES + reach] = 0x01010101U << leaf
    for pair in range(3):
        for level in range(16):
            counter.steps[pair][level] = increments(level, pair)


cdef inline uint32_t families_at(const Counter* counter, int threshold, int lane) noexcept nogil:
    return counter.large[threshold][lane] if counter.is_large else counter.small[threshold][lane]


cdef inline void count(
    Counter* counter,
    const Scoring* scoring,
    const Page* page,
    const Frame* frame,
    const uint64_t* suffixes,
    int64_t size,
    const int32_t* unit_families,
) noexcept nogil:
    """Leave F of each lane and threshold in the counter. The list may not be empty."""
    counter.lanes = page.lanes
    counter.waiting = counter.in_small = counter.families = 0
    counter.family = -1
    counter.is_large = False
    if scoring.tables == NULL:
        count_by_tour(counter, scoring, page, frame[0], suffixes, size, unit_families)
    else:
        count_by_table(counter, scoring, page[0], frame[0], suffixes, size, unit_families)
    if counter.waiting:
        add_levels(counter)
    if counter.is_large:
        carry(counter)
        saturate(counter)


cdef inline void count_by_table(
    Counter* counter,
    const Scoring* scoring,
    const Page page,
    const Frame frame,
    const uint64_t* suffixes,
    int64_t size,
    const int32_t* unit_families,
) noexcept nogil:
    """Units are marked a block at a time, so that no branch depends on where one ends."""
    cdef const uint32_t* leaf_bits = counter.leaf_bits[frame.start][frame.end]
    cdef uint32_t units[BLOCK]
    cdef uint64_t suffix, unit
    cdef int64_t i = 0, slot, filled, family, last_family
    cdef int64_t families[BLOCK]
    cdef const uint8_t* tables[BLOCK]
    cdef bint shares_family
    cdef uint8_t* levels
    while i < size:
        filled = 0
        unit = suffixes[i] >> UNIT_SHIFT
        while i < size:
            suffix = suffixes[i]
            filled += suffix >> UNIT_SHIFT != unit
            if filled == BLOCK:
                break
            unit = suffix >> UNIT_SHIFT
            units[filled] = unit
            mark(
                &counter.unit_rows[filled][0][0], &page, &frame, suffix,
                leaf_bits[(suffix >> REACH_SHIFT) & (8 * REACHES - 1)],
            )
            i += 1
        filled = min(filled + 1, <int64_t>BLOCK)
        last_family, shares_family = counter.family, False
        for slot in range(filled):
            families[slot] = family = unit_families[units[slot]]
            shares_family |= family == last_family
            last_family = family
            tables[slot] = scoring.tables + scoring.family_scorers[family] * scoring.table_size
        shares_family |= i < size and unit_families[suffixes[i] >> UNIT_SHIFT] == last_family
        if scoring.has_steps and not shares_family:
            add_sets(counter, &page, tables, filled)
            continue
        for slot in range(filled):
            levels = begin_unit(counter, families[slot])
            expand(&counter.unit_rows[slot][0][0], &page, levels)
            look_up_sets(levels, page.lanes, tables[slot], scoring.leaf_sets)
            end_unit(counter, families[slot])


cdef inline void count_by_tour(
    Counter* counter,
    const Scoring* scoring,
    const Page* page,
    const Frame frame,
    const uint64_t* suffixes,
    int64_t size,
    const int32_t* unit_families,
) noexcept nogil:
    """Each unit numbers the leaves that it has, so that its cost follows them, not the tree."""
    cdef const uint32_t* leaf_bits = counter.leaf_bits[frame.start][frame.end]
    cdef uint8_t leaves[64]
    cdef uint64_t suffix, previous
    cdef int64_t i = 0, last, plane, family
    while i < size:
        previous = suffixes[i]
        last = 0
        while i < size and (suffixes[i] ^ previous) >> UNIT_SHIFT == 0:
            suffix = suffixes[i]
            last += (suffix ^ previous) >> LEAF_SHIFT != 0
            previous = suffix
            leaves[last] = leaf_of(suffix)
            mark(
                &counter.unit_rows[last >> 3][0][0], page, &frame, suffix,
                leaf_bits[(last & 7) * REACHES + ((suffix >> REACH_SHIFT) & (REACHES - 1))],
            )
            i += 1
        for plane in range((last >> 3) + 1):
            expand(&counter.unit_rows[plane][0][0], page, counter.planes[plane])
        family = unit_families[previous >> UNIT_SHIFT]
        levels_by_tour(
            scoring, family, leaves, last + 1, &counter.planes[0][0], MAX_LANES, page.lanes,
            begin_unit(counter, family),
        )
        end_unit(counter, family)


cdef inline void mark(
    uint8_t* rows, const Page* page, const Frame* frame, uint64_t suffix, uint32_t leaf_bits
) noexcept nogil:
    cdef uint8_t* row = rows + ((suffix >> 2 * frame.open_offsets[0]) & 3) * COLUMNS
    cdef uint64_t bases = (
        (suffix >> 2 * frame.open_offsets[1]) & 3 | ((suffix >> 2 * frame.open_offsets[2]) & 3) << 2
    )
    if page.open_places == 4:
        bases |= ((suffix >> 2 * frame.open_offsets[3]) & 3) << 4
    cdef const uint8_t* matched = page.column_masks + bases * COLUMNS
    cdef vector bit = repeat_four(leaf_bits)
    cdef int part
    for part in range(COLUMNS // WIDTH):
        store(row + part * WIDTH, load(row + part * WIDTH) | load(matched + part * WIDTH) & bit)


cdef inline vector row_of(const uint8_t* bases, int row) noexcept nogil:
    """The leaf sets under a letter: ACGT, and then those of `pages.ROW_LETTERS`."""
    cdef int matched = (0x7BDEA9653CF8421ULL >> 4 * row) & 15  # the bases of each, as 4 bits
    cdef vector sets = repeat(0)
    cdef int base
    for base in range(4):
        if matched >> base & 1:
            sets |= load(bases + base * COLUMNS)
    return sets


cdef inline void expand(uint8_t* bases, const Page* page, uint8_t* sets) noexcept nogil:
    """From a unit's four rows of bases to its lanes. Clears the rows."""
    cdef int part, row, columns = page.columns, rows = page.rows
    for part in range(columns // WIDTH):
        for row in range(4 if rows == ROW_OF_BASES else 0):
            store(sets + row * columns + part * WIDTH, row_of(bases + part * WIDTH, row))
        for row in range(0 if rows == ROW_OF_BASES else 11):
            if row < rows:
                store(sets + row * columns + part * WIDTH, row_of(bases + part * WIDTH, 4 + row))
    clear(bases)


cdef inline void clear(uint8_t* bases) noexcept nogil:
    cdef int part
    for part in range(4 * COLUMNS // WIDTH):
        store(bases + part * WIDTH, repeat(0))


cdef inline void add_sets(
    Counter* counter, const Page* page, const uint8_t** tables, int64_t units
) noexcept nogil:
    """The short way, for up to four leaves and one unit a family: sets go straight to counts."""
    cdef vector earlier = begin_adding(counter, units)
    cdef int part, turn, columns = page.columns
    cdef const uint8_t* bases
    cdef uint8_t* counts
    for turn in range((counter.thresholds + THRESHOLDS_AT_ONCE - 1) // THRESHOLDS_AT_ONCE):
        for part in range(columns // WIDTH):
            bases = &counter.unit_rows[0][0][part * WIDTH]
            counts = &counter.small[turn * THRESHOLDS_AT_ONCE][part * WIDTH]
            # As many rows at once as their counters fit in registers.
            if page.rows == ROW_OF_BASES:
                add_rows(bases, 0, 4, tables, turn, units, counts, columns, earlier)
                continue
            add_rows(bases, 4, 3, tables, turn, units, counts, columns, earlier)
            if page.rows > 3:
                add_rows(bases, 7, 4, tables, turn, units, counts + 3 * columns, columns, earlier)
            if page.rows > 7:
                add_rows(bases, 11, 4, tables, turn, units, counts + 7 * columns, columns, earlier)
    for part in range(units):
        clear(&counter.unit_rows[part][0][0])


cdef inline void add_rows(
    const uint8_t* bases,
    int first_row,
    int rows,
    const uint8_t** tables,
    int turn,
    int64_t units,
    uint8_t* counts,
    int columns,
    vector earlier,
) noexcept nogil:
    cdef vector pairs[4][3]
    cdef const uint8_t* steps
    cdef int64_t unit, row, pair
    for row in range(rows):
        for pair in range(3):
            pairs[row][pair] = repeat(0)
    for unit in range(units):
        steps = tables[unit] + 16 + 48 * turn
        for row in range(rows):
            for pair in range(3):
                pairs[row][pair] += look_up(
                    load_table(steps + 16 * pair),
                    row_of(bases + unit * 4 * COLUMNS, first_row + row),
                )
    for row in range(rows):
        for pair in range(3):
            add_pair(counts + 2 * pair * MAX_LANES + row * columns, pairs[row][pair], earlier)


cdef inline void look_up_sets(
    uint8_t* sets, int lanes, const uint8_t* table, int table_size
) noexcept nogil:
    """Turn sets into levels, by 16 entries of the table at a time."""
    cdef vector low, high, levels
    cdef int step, lane, part
    for step in range(lanes // WIDTH):
        lane = step * WIDTH
        if table_size == 16:
            store(sets + lane, look_up(load_table(table), load(sets + lane)))
            continue
        low, high = load(sets + lane) & 15, load(sets + lane) & 0xF0
        levels = repeat(0)
        for part in range(table_size >> 4):
            levels |= look_up(load_table(table + 16 * part), low) & equal(high, repeat(0))
            high -= 16
        store(sets + lane, levels)


cdef inline uint8_t* begin_unit(Counter* counter, int64_t family) noexcept nogil:
    """Where the unit's levels go."""
    if counter.waiting == BLOCK and family != counter.family:
        add_levels(counter)
    return counter.levels[counter.waiting]


cdef inline void end_unit(Counter* counter, int64_t family) noexcept nogil:
    """A family with several units, in ab mode, counts once and at the best of them."""
    if family != counter.family:
        counter.family = family
        counter.waiting += 1
        return
    cdef uint8_t* best = counter.levels[counter.waiting - 1]
    cdef int lane
    for lane in range(counter.lanes):
        best[lane] = max(best[lane], best[lane + MAX_LANES])


cdef inline void add_levels(Counter* counter) noexcept nogil:
    """Add the waiting families to the counts."""
    cdef vector steps0 = load_table(counter.steps[0])
    cdef vector steps1 = load_table(counter.steps[1])
    cdef vector steps2 = load_table(counter.steps[2])
    cdef vector level, pair0, pair1, pair2, earlier
    cdef int turn, first, step, lane, slot
    cdef int waiting = counter.waiting, lanes = counter.lanes, thresholds = counter.thresholds
    earlier = begin_adding(counter, waiting)
    for turn in range((thresholds + THRESHOLDS_AT_ONCE - 1) // THRESHOLDS_AT_ONCE):
        first = turn * THRESHOLDS_AT_ONCE
        for step in range(lanes // WIDTH):
            lane = step * WIDTH
            pair0 = pair1 = pair2 = repeat(0)
            for slot in range(waiting):
                level = load(&counter.levels[slot][lane])
                if thresholds > THRESHOLDS_AT_ONCE:
                    level = (level - repeat(first)) & at_least(level, repeat(first))
                    level += equal(level, repeat(16))  # a table has no entry 16
                pair0 += look_up(steps0, level)
                pair1 += look_up(steps1, level)
                pair2 += look_up(steps2, level)
            add_pair(&counter.small[first][lane], pair0, earlier)
            add_pair(&counter.small[first + 2][lane], pair1, earlier)
            add_pair(&counter.small[first + 4][lane], pair2, earlier)
    counter.waiting = 0


cdef inline vector begin_adding(Counter* counter, int families) noexcept nogil:
    """A mask for the byte counts, which is 0 if they hold nothing yet."""
    if counter.in_small + families > SATURATED:
        carry(counter)
    cdef vector earlier = repeat(255 if counter.in_small else 0)
    counter.in_small += families
    counter.families += families
    return earlier


cdef inline void add_pair(uint8_t* counts, vector halves, vector earlier) noexcept nogil:
    store(counts, (load(counts) & earlier) + (halves & 15))
    store(counts + MAX_LANES, (load(counts + MAX_LANES) & earlier) + (halves >> 4))


cdef inline void carry(Counter* counter) noexcept nogil:
    """Move the byte counts to wide ones, before they can wrap."""
    cdef int threshold, lane, lanes = counter.lanes
    for threshold in range(counter.thresholds):
        if not counter.is_large:
            memset(counter.large[threshold], 0, lanes * sizeof(uint32_t))
        for lane in range(lanes):
            counter.large[threshold][lane] += counter.small[threshold][lane]
    counter.is_large = True
    counter.in_small = 0


cdef inline void saturate(Counter* counter) noexcept nogil:
    cdef int threshold, lane, lanes = counter.lanes
    for threshold in range(counter.thresholds):
        for lane in range(lanes):
            counter.small[threshold][lane] = min(<int32_t>counter.large[threshold][lane], SATURATED)
