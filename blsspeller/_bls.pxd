# Scores sets of leaves. A set's level is the number of thresholds that it meets.
#
# Up to eight leaves, a set is a byte and its level is looked up in a table. With more, spans come
# from a tour of the chosen leaves, from left to right. Each leaf adds the path from itself up to
# where it forks from the leaf before, and the first adds the path to the root. What lies above the
# highest fork is then taken off:
#
#     span = sum of depths - sum of forks - highest fork
#
# Depths are rounded to 16 bits so that a vector holds many words. Each leaf can put a span off by
# one, and the few spans that close to a threshold are scored again exactly.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from blsspeller.kernel.vector cimport (
    ENTRIES, WIDTH, add_where, as_bytes, as_shorts, choice, entries_at, equal, fill_where, flags,
    having, least, least_where, load, lowest_bit, repeat, repeat_short, shorts, shorts_equal,
    signed_above, store, vector,
)


cdef enum:
    MAX_THRESHOLDS = 16
    MAX_LANES = 704  # 11 letters x 64 columns
    PLANE = 1088  # holds the lanes of a frame and its rider, and a vector more
    FAR = 0xFFFF
    SIGN = 0x8000


cdef struct Scorer:
    # A tree and a divisor.
    const uint64_t* branch_leaves
    const double* branch_lengths
    int64_t branches
    double divisor
    int leaves
    const uint16_t* shared_depths  # [leaf][leaf]: of their common ancestor; the root is at 1
    int error  # the most that a rounded span can be off
    const uint8_t* levels  # by leaf set, if the tree has up to 16 leaves and serves many families
    int32_t cuts[MAX_THRESHOLDS]  # the thresholds as rounded spans


cdef struct Scoring:
    int thresholds
    double fractions[MAX_THRESHOLDS]  # less the tolerance
    const int32_t* family_scorers
    const Scorer* scorers
    int64_t scorer_count
    # By scorer: the level of each leaf set. NULL if there are more than eight leaves.
    const uint8_t* tables
    int64_t table_size
    int leaf_sets
    # With up to four leaves, the levels are followed by each set's `increments` for each pair.
    bint has_increments
    uint8_t viable[256]  # by leaf set: whether it meets a threshold in some family
    bint any_pair_is_viable


cdef struct Tour:
    # The leaves of one unit, from left to right.
    const Scorer* scorer
    int leaf_count
    uint8_t leaves[64]
    uint16_t depths[64]
    uint16_t forks[64]  # from the leaf before
    int error
    int thresholds  # those that all the leaves together may reach
    uint16_t lows[MAX_THRESHOLDS]  # a span up to this surely fails; the sign bit is flipped


cdef class Scorers:
    cdef Scoring scoring
    cdef list arrays


cdef inline double span(
    const uint64_t* branch_leaves, const double* branch_lengths, int64_t branches, uint64_t leaves
) noexcept nogil:
    """The length of the branches that have chosen leaves on both sides."""
    cdef double totals[4]  # several, so that additions need not wait for each other
    cdef int64_t four, i
    totals[0] = totals[1] = totals[2] = totals[3] = 0
    for four in range(branches >> 2):
        for i in range(4):
            totals[i] += spanned(branch_leaves[4 * four + i], branch_lengths[4 * four + i], leaves)
    for i in range(branches & ~3, branches):
        totals[0] += spanned(branch_leaves[i], branch_lengths[i], leaves)
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef inline double spanned(uint64_t below, double length, uint64_t leaves) noexcept nogil:
    cdef uint64_t bits  # masked, since a branch here would be mispredicted
    memcpy(&bits, &length, 8)
    bits &= -<uint64_t>((leaves & below != 0) & (leaves & ~below != 0))
    memcpy(&length, &bits, 8)
    return length


cdef inline int level_of(
    const Scoring* scoring, const Scorer* scorer, uint64_t leaves
) noexcept nogil:
    cdef double score = (
        span(scorer.branch_leaves, scorer.branch_lengths, scorer.branches, leaves) / scorer.divisor
    )
    cdef int level = 0
    while level < scoring.thresholds and score > 0 and score >= scoring.fractions[level]:
        level += 1
    return level


cdef inline uint8_t increments(int level, int pair) noexcept nogil:
    """What a level adds to the counts of two thresholds, which have half a byte each."""
    return (level > 2 * pair) | (level > 2 * pair + 1) << 4


cdef inline void levels_by_table(
    const uint8_t* table, int leaf_sets, uint8_t* sets, int lanes
) noexcept nogil:
    """Turn sets into levels, in place, by ENTRIES of the table at a time."""
    cdef vector low, high, here, levels
    cdef int step, part
    for step in range(lanes // WIDTH):
        low = load(sets + step * WIDTH) & repeat(ENTRIES - 1)
        high = load(sets + step * WIDTH) ^ low
        levels = entries_at(table, low)
        for part in range(1, leaf_sets // ENTRIES):
            high -= repeat(ENTRIES)
            here = entries_at(table + ENTRIES * part, low)
            levels ^= (levels ^ here) & equal(high, repeat(0))
        store(sets + step * WIDTH, levels)


cdef inline void levels_by_wide_table(
    const uint8_t* table, const uint8_t* planes, int lanes, uint8_t* levels
) noexcept nogil:
    cdef uint16_t sets[PLANE]
    cdef int64_t lane, eight
    for lane in range(lanes):
        sets[lane] = planes[lane] | planes[PLANE + lane] << 8
    for eight in range(lanes >> 3):
        for lane in range(8):
            levels[8 * eight + lane] = table[sets[8 * eight + lane]]


cdef inline int shared_depth(const Scorer* scorer, int leaf, int other) noexcept nogil:
    return scorer.shared_depths[leaf * scorer.leaves + other]


cdef inline bint may_reach(const Scorer* scorer, int64_t rounded_span) noexcept nogil:
    return rounded_span + scorer.error + 1 >= scorer.cuts[0]


cdef inline void plan_tour(const Scoring* scoring, int64_t family, Tour* tour) noexcept nogil:
    """Fill in the rest of a tour whose leaves are set."""
    cdef const Scorer* scorer = &scoring.scorers[scoring.family_scorers[family]]
    cdef int i, whole = 0, top = FAR
    for i in range(tour.leaf_count):
        tour.depths[i] = shared_depth(scorer, tour.leaves[i], tour.leaves[i])
        tour.forks[i] = shared_depth(scorer, tour.leaves[i], tour.leaves[max(i - 1, 0)])
        whole += tour.depths[i] - tour.forks[i]
        top = min(top, tour.forks[i])
    whole += tour.depths[0] - top
    tour.scorer, tour.thresholds = scorer, 0
    tour.error = min(tour.leaf_count, scorer.error)
    for i in range(scoring.thresholds):
        tour.lows[i] = max(scorer.cuts[i] - tour.error, 0) ^ SIGN
        tour.thresholds += whole + tour.error + 1 >= scorer.cuts[i]


cdef inline void levels_by_tour(
    const Scoring* scoring, const Tour* tour, const uint8_t* planes, int lanes, uint8_t* levels
) noexcept nogil:
    """The level of each lane. Its set has leaf 8p + i if its byte in plane p has bit i."""
    # Sets are bytes and spans are twice as wide, so even and odd lanes go apart.
    cdef shorts spans[2]
    cdef shorts forks[2]  # from the last chosen leaf; 0 before the first
    cdef shorts tops[2]  # less 1, so that a fork of 0 wraps to FAR
    cdef shorts sets[2]
    cdef shorts bit, path
    cdef choice chosen
    cdef uint64_t unsure, leaves, last_leaves = 0
    cdef int step, plane, i, odd, lane, level = 0
    for step in range(lanes // WIDTH):
        for odd in range(2):
            spans[odd] = forks[odd] = repeat_short(0)
            tops[odd] = repeat_short(FAR)
        for plane in range((tour.leaf_count + 7) >> 3):
            sets[0] = as_shorts(load(planes + plane * PLANE + step * WIDTH))
            sets[1] = sets[0] >> 8
            bit = repeat_short(1)
            for i in range(8 * plane, min(8 * plane + 8, tour.leaf_count)):
                for odd in range(2):
                    chosen = having(sets[odd], bit)
                    forks[odd] = least(forks[odd], repeat_short(tour.forks[i]))
                    path = repeat_short(tour.depths[i]) - forks[odd]
                    spans[odd] = add_where(chosen, spans[odd], path)
                    tops[odd] = least_where(chosen, tops[odd], forks[odd] - 1)
                    forks[odd] = fill_where(chosen, forks[odd])
                bit += bit
        for odd in range(2):
            spans[odd] -= least(spans[odd], tops[odd])
        unsure = compare(tour, spans, levels + step * WIDTH)
        while unsure:
            lane = step * WIDTH + lowest_bit(unsure)
            unsure &= unsure - 1
            leaves = leaves_at(tour, planes + lane)
            if leaves != last_leaves:
                last_leaves, level = leaves, level_of(scoring, tour.scorer, leaves)
            levels[lane] = level


cdef inline uint64_t compare(const Tour* tour, const shorts* spans, uint8_t* levels) noexcept nogil:
    """Write the levels of a vector's even and odd spans, and flag the lanes too close to call.

    Spans come 1 too long, or as 0 for under two leaves.
    """
    cdef shorts met[2]
    cdef shorts nearest[2]
    cdef shorts low, doubt = repeat_short(2 * tour.error + 2)
    cdef int threshold, odd
    for odd in range(2):
        met[odd] = repeat_short(0)
        nearest[odd] = repeat_short(FAR)
    for threshold in range(tour.thresholds):
        low = repeat_short(tour.lows[threshold])
        for odd in range(2):
            met[odd] -= signed_above(spans[odd] ^ repeat_short(SIGN), low)
            nearest[odd] = least(nearest[odd], (spans[odd] ^ repeat_short(SIGN)) - low)
    store(levels, as_bytes(met[0] | met[1] << 8))
    for odd in range(2):
        nearest[odd] = shorts_equal(least(nearest[odd], doubt), nearest[odd])
    return flags(as_bytes(nearest[0] >> 8 | nearest[1] << 8))


cdef inline uint64_t leaves_at(const Tour* tour, const uint8_t* lane) noexcept nogil:
    cdef uint64_t leaves = 0
    cdef int i
    for i in range(tour.leaf_count):
        leaves |= <uint64_t>(lane[(i >> 3) * PLANE] >> (i & 7) & 1) << tour.leaves[i]
    return leaves
