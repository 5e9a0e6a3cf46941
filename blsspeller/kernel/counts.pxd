# F of each lane and threshold, in counters that widen as they fill.
#
# A family adds 0 or 1 for each threshold. One table look-up gives that for two thresholds, in the
# halves of a byte: level 3 adds 0x11 to the first pair, 0x01 to the second and 0x00 to the third.
# Half bytes take 15 families and stay in registers. They are then added to bytes, and those, in
# the few nodes with more than 255 families, to 32 bits.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from blsspeller._bls cimport MAX_LANES, MAX_THRESHOLDS, increments
from blsspeller.kernel.marking cimport ROWS_OF_BASES, UNIT_BYTES, Page, row_of
from blsspeller.kernel.vector cimport (
    WIDTH, at_least, equal, load, load_table, look_up, repeat, store, vector
)


cdef enum:
    BLOCK = 15
    SATURATED = 255
    PAIRS = 3  # of thresholds, in one turn


cdef struct Counts:
    uint8_t small[MAX_THRESHOLDS + 2][MAX_LANES]  # F, or SATURATED
    uint32_t large[MAX_THRESHOLDS][MAX_LANES]  # F, if `is_large`
    uint8_t levels[BLOCK + 1][MAX_LANES]  # of the families that wait to be added
    uint8_t level_tables[PAIRS][16]
    const Page* page
    int64_t last_family
    int64_t families
    int thresholds
    int turns
    int waiting
    int in_small
    bint is_large


cdef inline void prepare_counts(Counts* counts, int thresholds) noexcept nogil:
    cdef int pair, level
    counts.thresholds = thresholds
    counts.turns = (thresholds + 2 * PAIRS - 1) // (2 * PAIRS)
    for pair in range(PAIRS):
        for level in range(16):
            counts.level_tables[pair][level] = increments(level, pair)


cdef inline void start_counts(Counts* counts, const Page* page) noexcept nogil:
    counts.page = page
    counts.waiting = counts.in_small = counts.families = 0
    counts.last_family = -1
    counts.is_large = False


cdef inline void finish_counts(Counts* counts) noexcept nogil:
    """At least one unit must have been added."""
    if counts.waiting:
        add_levels(counts)
    if counts.is_large:
        carry(counts)
        saturate(counts)


cdef inline uint32_t families_at(const Counts* counts, int threshold, int lane) noexcept nogil:
    return counts.large[threshold][lane] if counts.is_large else counts.small[threshold][lane]


cdef inline uint8_t* begin_unit(Counts* counts, int64_t family) noexcept nogil:
    """Where the unit's levels go."""
    if counts.waiting == BLOCK and family != counts.last_family:
        add_levels(counts)
    return counts.levels[counts.waiting]


cdef inline void end_unit(Counts* counts, int64_t family) noexcept nogil:
    """A family with several units, in ab mode, counts once and at the best of them."""
    if family != counts.last_family:
        counts.last_family = family
        counts.waiting += 1
        return
    cdef uint8_t* best = counts.levels[counts.waiting - 1]
    cdef vector old, new
    cdef int step
    for step in range(counts.page.lanes // WIDTH):
        old, new = load(best + step * WIDTH), load(best + step * WIDTH + MAX_LANES)
        store(best + step * WIDTH, old ^ (old ^ new) & at_least(new, old))


cdef inline void add_levels(Counts* counts) noexcept nogil:
    """Add the families that wait."""
    cdef vector tables[PAIRS]
    cdef vector pairs[PAIRS]
    cdef vector level, earlier = begin_adding(counts, counts.waiting)
    cdef int turn, first, step, slot, pair
    cdef int waiting = counts.waiting, lanes = counts.page.lanes, turns = counts.turns
    for pair in range(PAIRS):
        tables[pair] = load_table(counts.level_tables[pair])
    for turn in range(turns):
        first = turn * 2 * PAIRS
        for step in range(lanes // WIDTH):
            for pair in range(PAIRS):
                pairs[pair] = repeat(0)
            for slot in range(waiting):
                level = load(&counts.levels[slot][step * WIDTH])
                if turns > 1:
                    level = (level - repeat(first)) & at_least(level, repeat(first))
                    level += equal(level, repeat(16))  # a table has no entry 16
                for pair in range(PAIRS):
                    pairs[pair] += look_up(tables[pair], level)
            for pair in range(PAIRS):
                add_pair(&counts.small[first + 2 * pair][step * WIDTH], pairs[pair], earlier)
    counts.waiting = 0


cdef inline void add_sets(
    Counts* counts, const uint8_t* units, const uint8_t** tables, int64_t size
) noexcept nogil:
    """The short way for a block of families of one unit and up to four leaves: no levels."""
    cdef vector earlier = begin_adding(counts, size)
    cdef int part, turn, rows = counts.page.rows, columns = counts.page.columns
    cdef const uint8_t* sets
    cdef uint8_t* to
    for turn in range(counts.turns):
        for part in range(columns // WIDTH):
            sets = units + part * WIDTH
            to = &counts.small[turn * 2 * PAIRS][part * WIDTH]
            # As many rows at once as their counters fit in registers.
            if rows == ROWS_OF_BASES:
                add_rows(sets, 0, 4, tables, turn, size, to, columns, earlier)
                continue
            add_rows(sets, 4, 3, tables, turn, size, to, columns, earlier)
            if rows > 3:
                add_rows(sets, 7, 4, tables, turn, size, to + 3 * columns, columns, earlier)
            if rows > 7:
                add_rows(sets, 11, 4, tables, turn, size, to + 7 * columns, columns, earlier)


cdef inline void add_rows(
    const uint8_t* units,
    int first_letter,
    int rows,
    const uint8_t** tables,
    int turn,
    int64_t size,
    uint8_t* to,
    int columns,
    vector earlier,
) noexcept nogil:
    cdef vector pairs[4][PAIRS]
    cdef const uint8_t* table
    cdef int64_t unit, row, pair
    for row in range(rows):
        for pair in range(PAIRS):
            pairs[row][pair] = repeat(0)
    for unit in range(size):
        table = tables[unit] + 16 * (1 + PAIRS * turn)
        for row in range(rows):
            for pair in range(PAIRS):
                pairs[row][pair] += look_up(
                    load_table(table + 16 * pair),
                    row_of(units + unit * UNIT_BYTES, first_letter + row),
                )
    for row in range(rows):
        for pair in range(PAIRS):
            add_pair(to + 2 * pair * MAX_LANES + row * columns, pairs[row][pair], earlier)


cdef inline vector begin_adding(Counts* counts, int families) noexcept nogil:
    """A mask for the byte counts, which is 0 if they hold nothing yet."""
    if counts.in_small + families > SATURATED:
        carry(counts)
    cdef vector earlier = repeat(255 if counts.in_small else 0)
    counts.in_small += families
    counts.families += families
    return earlier


cdef inline void add_pair(uint8_t* to, vector halves, vector earlier) noexcept nogil:
    store(to, (load(to) & earlier) + (halves & 15))
    store(to + MAX_LANES, (load(to + MAX_LANES) & earlier) + (halves >> 4))


cdef inline void carry(Counts* counts) noexcept nogil:
    """Move the byte counts to wide ones, before they can wrap."""
    cdef int threshold, lane, lanes = counts.page.lanes
    for threshold in range(counts.thresholds):
        if not counts.is_large:
            memset(counts.large[threshold], 0, lanes * sizeof(uint32_t))
        for lane in range(lanes):
            counts.large[threshold][lane] += counts.small[threshold][lane]
    counts.is_large = True
    counts.in_small = 0


cdef inline void saturate(Counts* counts) noexcept nogil:
    cdef int threshold, lane, lanes = counts.page.lanes
    for threshold in range(counts.thresholds):
        for lane in range(lanes):
            counts.small[threshold][lane] = min(<int32_t>counts.large[threshold][lane], SATURATED)
