# One pass over a node's list: mark each unit, score its leaf sets, and add it to the counts.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from blsspeller._bls cimport (
    PLANE, Scoring, Tour, levels_by_table, levels_by_tour, levels_by_wide_table, plan_tour
)
from blsspeller.kernel.counts cimport (
    BLOCK, Counts, add_sets, begin_unit, end_unit, finish_counts, prepare_counts, start_counts
)
from blsspeller.kernel.marking cimport (
    COLUMNS, MARKS_AT_ONCE, NEW_UNIT, UNIT_BYTES, Frame, Page, apply_mark, clear, expand,
    find_marks, renumbered,
)
from blsspeller.kernel.pairs cimport (
    PAIRS_AT_ONCE, PairSums, add_pair_sums, prepare_pair_sums, set_pairs_apart, sum_pairs
)
from blsspeller.kernel.suffixes cimport LEAF_SHIFT, UNIT_SHIFT, leaf_of
from blsspeller.kernel.vector cimport WIDTH, prefetch, repeat, store


cdef enum:
    LEAST_FOR_PAIRS = 24  # suffixes: fewer do not repay the setting up
    FEW_LEAVES = 7  # have fewer sets than a page has lanes
    DENSE = 10  # suffixes a family, from which most units have more than those
    MARKED = 3 * BLOCK  # the units that are marked before any is scored


cdef struct Counter:
    uint8_t units[MARKED][UNIT_BYTES]  # all zero between uses
    uint8_t planes[8][PLANE]  # the sets of more leaves, 8 to a byte, without unused lanes
    uint8_t packed_levels[PLANE]
    uint8_t every_set[1 << FEW_LEAVES]
    PairSums pair_sums
    uint64_t* pairs  # two lists, each with room for a suffix a family
    uint64_t* others
    int64_t families
    Counts* counts[2]  # of the frame and of its rider
    int frames
    const Scoring* scoring
    const int32_t* unit_families
    # In af mode on one tree, no unit needs to be told from another.
    bint units_are_alike
    const uint8_t* same_tables[BLOCK]


cdef inline void prepare_counter(Counter* counter, bint aligned) noexcept nogil:
    """Once its counts, scoring and unit_families are set."""
    cdef int i
    for i in range(2):
        prepare_counts(counter.counts[i], counter.scoring.thresholds)
    counter.units_are_alike = counter.scoring.scorer_count == 1 and not aligned
    for i in range(1 << FEW_LEAVES):
        counter.every_set[i] = i
    for i in range(BLOCK):
        counter.same_tables[i] = counter.scoring.tables
    if counter.units_are_alike and counter.scoring.tables != NULL:
        prepare_pair_sums(&counter.pair_sums, counter.scoring.tables, counter.scoring.leaf_sets)


cdef inline void count(
    Counter* counter, const Page* pages, const Frame* frame, const uint64_t* suffixes, int64_t size
) noexcept nogil:
    """Leave F of the frame and its rider in the counts. The list may not be empty."""
    cdef int64_t i, paired = 0
    counter.frames = 1 + frame.riders
    for i in range(counter.frames):
        start_counts(counter.counts[i], &pages[frame[i].page])
    if counter.scoring.scorers.levels != NULL and size > DENSE * counter.families:
        count_by_wide_table(counter, &pages[frame.page], frame, suffixes, size)
    elif counter.scoring.tables == NULL:
        count_by_tour(counter, &pages[frame.page], frame, suffixes, size)
    else:
        if counter.units_are_alike and LEAST_FOR_PAIRS <= size < counter.families:
            paired = set_pairs_apart(suffixes, size, counter.pairs, counter.others)
            suffixes, size = counter.others, size - paired
        if size:
            count_by_table(counter, &pages[frame.page], frame, suffixes, size)
        count_pairs(counter, &pages[frame.page], frame, paired // 2)
    for i in range(counter.frames):
        finish_counts(counter.counts[i])


cdef inline void count_pairs(
    Counter* counter, const Page* page, const Frame* frame, int64_t pairs
) noexcept nogil:
    cdef PairSums* sums = &counter.pair_sums
    cdef int64_t i, size, first = 0
    while first < pairs:
        size = min(pairs - first, <int64_t>PAIRS_AT_ONCE)
        sum_pairs(sums, page, frame, counter.pairs + 2 * first, size)
        for i in range(counter.frames):
            add_pair_sums(counter.counts[i], sums, size)
        memset(sums.columns[1], 0, sums.top_level * sizeof(sums.columns[1]))
        first += size


cdef inline void count_by_table(
    Counter* counter, const Page* page, const Frame* frame, const uint64_t* suffixes, int64_t size
) noexcept nogil:
    """Many units are marked in one go, so that no branch depends on where one ends."""
    cdef const uint64_t* examples[MARKED + 1]  # a suffix of each unit
    cdef uint32_t marks[MARKS_AT_ONCE]
    cdef int64_t done, run, first = 0, at = 0
    while first < size:
        run = min(size - first, <int64_t>MARKS_AT_ONCE)
        find_marks(page[0], frame[0], suffixes + first, run, marks)
        done = 0
        if first == 0:
            marks[0] &= ~NEW_UNIT
        while True:
            done += mark_units(
                counter, page, marks + done, run - done, suffixes + first + done, examples, &at
            )
            if done == run:
                break
            count_marked(counter, examples, MARKED, True)
            marks[done] &= ~NEW_UNIT
            at = 0
        first += run
    count_marked(counter, examples, at // UNIT_BYTES + 1, False)


cdef inline int64_t mark_units(
    Counter* counter,
    const Page* page,
    const uint32_t* marks,
    int64_t size,
    const uint64_t* suffixes,
    const uint64_t** examples,
    int64_t* last_unit,
) noexcept nogil:
    """Apply marks until the units are full. Returns how many. `last_unit` is a byte offset."""
    cdef const uint8_t* masks = page.column_masks
    cdef uint8_t* units = &counter.units[0][0]
    cdef uint64_t at = last_unit[0]
    cdef int64_t i = 0
    cdef uint32_t mark
    while i < size:
        mark = marks[i]
        at += mark & NEW_UNIT
        examples[at // UNIT_BYTES] = suffixes + i
        if at == MARKED * UNIT_BYTES:
            break
        apply_mark(units + at, masks, mark)
        i += 1
    last_unit[0] = at
    return i


cdef inline void count_marked(
    Counter* counter, const uint64_t** examples, int64_t marked, bint has_next
) noexcept nogil:
    cdef int64_t i, size, first = 0
    while first < marked:
        size = min(marked - first, <int64_t>BLOCK)
        for i in range(counter.frames):
            count_block(
                counter, counter.counts[i], counter.units[first], examples + first, size,
                has_next or first + size < marked,
            )
        first += size
    clear(counter.units[0], marked)


cdef inline void count_block(
    const Counter* counter,
    Counts* counts,
    const uint8_t* units,
    const uint64_t** examples,
    int64_t size,
    bint has_next,
) noexcept nogil:
    cdef const Scoring* scoring = counter.scoring
    cdef int64_t i, last_family = counts.last_family
    cdef int64_t families[BLOCK + 1]
    cdef const uint8_t* own_tables[BLOCK + 1]
    cdef const uint8_t** tables = <const uint8_t**>&counter.same_tables[0]
    cdef bint shares_family = False
    cdef int leaves
    cdef uint8_t* levels
    if not (counter.units_are_alike and scoring.has_increments):
        tables = own_tables
        for i in range(size + has_next):
            families[i] = counter.unit_families[examples[i][0] >> UNIT_SHIFT]
            tables[i] = scoring.tables + scoring.family_scorers[families[i]] * scoring.table_size
            shares_family |= families[i] == last_family
            last_family = families[i]
    if scoring.has_increments and not shares_family:
        add_sets(counts, units, tables, size)
        return
    for i in range(size):
        levels = begin_unit(counts, families[i])
        expand(units + i * UNIT_BYTES, counts.page.rows, counts.page.columns, levels)
        leaves = scoring.scorers[scoring.family_scorers[families[i]]].leaves
        levels_by_table(tables[i], 1 << leaves, levels, counts.page.lanes)
        end_unit(counts, families[i])


cdef inline void count_by_wide_table(
    Counter* counter, const Page* page, const Frame* frame, const uint64_t* suffixes, int64_t size
) noexcept nogil:
    """For 9 to 16 leaves, where units have most of them: a look-up for each lane."""
    cdef const uint8_t* masks = page.column_masks
    cdef uint32_t marks[MARKS_AT_ONCE]
    cdef int64_t i, run, first = 0
    while first < size:
        run = min(size - first, <int64_t>MARKS_AT_ONCE)
        find_marks(page[0], frame[0], suffixes + first, run, marks)
        for i in range(run):
            if marks[i] & NEW_UNIT and first + i:
                count_looked_up(counter, suffixes[first + i - 1] >> UNIT_SHIFT)
            apply_mark(counter.units[leaf_of(suffixes[first + i]) >> 3], masks, marks[i])
        first += run
    count_looked_up(counter, suffixes[size - 1] >> UNIT_SHIFT)


cdef inline void count_looked_up(Counter* counter, int64_t unit) noexcept nogil:
    cdef int lanes = fill_planes(counter, 2)
    levels_by_wide_table(
        counter.scoring.scorers.levels, counter.planes[0], lanes, counter.packed_levels
    )
    add_packed_levels(counter, counter.unit_families[unit])
    clear(counter.units[0], 2)


cdef inline void count_by_tour(
    Counter* counter, const Page* page, const Frame* frame, const uint64_t* suffixes, int64_t size
) noexcept nogil:
    """Each unit numbers the leaves that it has, so that its cost follows them, not the tree."""
    cdef const uint8_t* masks = page.column_masks
    cdef uint32_t marks[MARKS_AT_ONCE]
    cdef Tour tour
    cdef uint64_t suffix, previous = suffixes[0]
    cdef int64_t i, run, first = 0, last = 0
    while first < size:
        run = min(size - first, <int64_t>MARKS_AT_ONCE)
        find_marks(page[0], frame[0], suffixes + first, run, marks)
        for i in range(run):
            suffix = suffixes[first + i]
            prefetch(suffixes + first + i + MARKS_AT_ONCE)
            if (suffix ^ previous) >> UNIT_SHIFT:
                count_toured(counter, &tour, last + 1, previous >> UNIT_SHIFT)
                last, previous = 0, suffix
            last += (suffix ^ previous) >> LEAF_SHIFT != 0
            previous = suffix
            tour.leaves[last] = leaf_of(suffix)
            apply_mark(counter.units[last >> 3], masks, renumbered(marks[i], last & 7))
        first += run
    count_toured(counter, &tour, last + 1, previous >> UNIT_SHIFT)


cdef inline void count_toured(
    Counter* counter, Tour* tour, int leaf_count, int64_t unit
) noexcept nogil:
    cdef int64_t i, lanes, planes = (leaf_count + 7) >> 3, family = counter.unit_families[unit]
    cdef uint8_t table[1 << FEW_LEAVES]
    cdef uint8_t* levels
    cdef Counts* counts
    tour.leaf_count = leaf_count
    plan_tour(counter.scoring, family, tour)
    if leaf_count > FEW_LEAVES:
        lanes = fill_planes(counter, planes)
        levels_by_tour(counter.scoring, tour, counter.planes[0], lanes, counter.packed_levels)
        add_packed_levels(counter, family)
    else:
        levels_by_tour(counter.scoring, tour, counter.every_set, max(1 << leaf_count, WIDTH), table)
        for i in range(counter.frames):
            counts = counter.counts[i]
            levels = begin_unit(counts, family)
            expand(counter.units[0], counts.page.rows, counts.page.columns, levels)
            levels_by_table(table, 1 << leaf_count, levels, counts.page.lanes)
            end_unit(counts, family)
    clear(counter.units[0], planes)


cdef inline int fill_planes(Counter* counter, int planes) noexcept nogil:
    """With the frame's words and then its rider's. Returns their lanes, in whole vectors."""
    cdef const Page* page
    cdef int plane, i, lanes = 0
    cdef uint8_t* sets
    for plane in range(planes):
        sets, lanes = counter.planes[plane], 0
        for i in range(counter.frames):
            page = counter.counts[i].page
            expand(counter.units[plane], page.rows, page.used_columns, sets + lanes)
            lanes += page.rows * page.used_columns
        store(sets + lanes, repeat(0))
    return (lanes + WIDTH - 1) & -WIDTH


cdef inline void add_packed_levels(Counter* counter, int64_t family) noexcept nogil:
    cdef const uint8_t* packed = counter.packed_levels
    cdef uint8_t* levels
    cdef Counts* counts
    cdef int i, row
    for i in range(counter.frames):
        counts = counter.counts[i]
        levels = begin_unit(counts, family)
        for row in range(counts.page.rows):
            memcpy(levels + row * counts.page.columns, packed, COLUMNS)
            packed += counts.page.used_columns
        end_unit(counts, family)
