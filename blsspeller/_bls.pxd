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

from blsspeller.kernel.vector cimport WIDTH, equal, load, load_table, look_up, repeat, store, vector


cdef enum:
    MAX_THRESHOLDS = 16
    MAX_LANES = 704  # 11 letters x 64 columns
    FAR = 0xFFFF


cdef struct Scorer:
    # A tree and a divisor.
    const uint64_t* branch_leaves
    const double* branch_lengths
    int64_t branches
    double divisor
    int leaves
    const uint16_t* shared_depths  # [leaf][leaf]: of their common ancestor; the root is at 1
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


cdef class Scorers:
    cdef Scoring scoring
    cdef list arrays


cdef inline double span(
    const uint64_t* branch_leaves, const double* branch_lengths, int64_t branches, uint64_t leaves
) noexcept nogil:
    """The length of the branches that have chosen leaves on both sides."""
    cdef double total = 0
    cdef uint64_t below
    cdef int64_t branch
    for branch in range(branches):
        below = leaves & branch_leaves[branch]
        total += branch_lengths[branch] * ((below != 0) & (below != leaves))
    return total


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
    """Turn sets into levels, in place, by 16 entries of the table at a time."""
    cdef vector low, high, levels
    cdef int step, part
    for step in range(lanes // WIDTH):
        low, high = load(sets + step * WIDTH) & 15, load(sets + step * WIDTH) & 0xF0
        levels = look_up(load_table(table), low)
        for part in range(1, leaf_sets >> 4):
            high -= 16
            levels ^= (levels ^ look_up(load_table(table + 16 * part), low)) & equal(high, repeat(0))
        store(sets + step * WIDTH, levels)


cdef inline int shared_depth(const Scorer* scorer, int leaf, int other) noexcept nogil:
    return scorer.shared_depths[leaf * scorer.leaves + other]


cdef inline bint may_reach(const Scorer* scorer, int64_t rounded_span) noexcept nogil:
    return rounded_span + scorer.leaves >= scorer.cuts[0]


cdef inline void levels_by_tour(
    const Scoring* scoring,
    int64_t family,
    const uint8_t* leaves,
    int leaf_count,
    const uint8_t* planes,
    int lanes,
    uint8_t* levels,
) noexcept nogil:
    """The level of each lane, whose set has leaves[8 * plane + i] if its byte there has bit i."""
    cdef const Scorer* scorer = &scoring.scorers[scoring.family_scorers[family]]
    cdef uint16_t spans[MAX_LANES]
    cdef uint16_t forks[MAX_LANES]  # from the last chosen leaf; 0 before the first
    cdef uint16_t tops[MAX_LANES]  # less 1, so that a fork of 0 wraps to FAR
    cdef uint16_t depth, branching, fork, chosen, bit
    cdef const uint8_t* sets
    cdef int i, lane
    for lane in range(lanes):
        spans[lane] = forks[lane] = 0
        tops[lane] = FAR
    for i in range(leaf_count):
        depth = shared_depth(scorer, leaves[i], leaves[i])
        branching = shared_depth(scorer, leaves[i], leaves[max(i - 1, 0)])
        sets, bit = planes + (i >> 3) * MAX_LANES, 1 << (i & 7)
        for lane in range(lanes):
            chosen = FAR if sets[lane] & bit else 0
            fork = min(forks[lane], branching)
            spans[lane] += <uint16_t>(depth - fork) & chosen
            tops[lane] = min(
                tops[lane], <uint16_t>(min(<uint16_t>(fork - 1), <uint16_t>(depth - 1)) | ~chosen)
            )
            forks[lane] = fork | chosen
    for lane in range(lanes):
        spans[lane] -= tops[lane] + 1
    if not compare_spans(scoring, scorer, spans, forks, lanes, leaf_count, levels):
        rescore(scoring, scorer, leaves, leaf_count, planes, forks, lanes, levels)


cdef inline bint compare_spans(
    const Scoring* scoring,
    const Scorer* scorer,
    const uint16_t* spans,
    uint16_t* unsure,
    int lanes,
    int error,
    uint8_t* levels,
) noexcept nogil:
    """Whether all levels are sure."""
    cdef uint16_t met[MAX_LANES]
    cdef uint16_t low, longest = 0, any_unsure = 0, doubt = 2 * error
    cdef int lane, threshold
    for lane in range(lanes):
        longest = max(longest, spans[lane])
        met[lane] = unsure[lane] = 0
    for threshold in range(scoring.thresholds):
        low = max(scorer.cuts[threshold] - error, 0)
        if low > longest:
            break
        for lane in range(lanes):
            met[lane] += spans[lane] >= low
            unsure[lane] |= <uint16_t>(spans[lane] - low) <= doubt
    for lane in range(lanes):
        levels[lane] = met[lane]
        any_unsure |= unsure[lane]
    return not any_unsure


cdef inline void rescore(
    const Scoring* scoring,
    const Scorer* scorer,
    const uint8_t* leaves,
    int leaf_count,
    const uint8_t* planes,
    const uint16_t* unsure,
    int lanes,
    uint8_t* levels,
) noexcept nogil:
    cdef uint64_t chosen, last_chosen = 0
    cdef int i, lane, level = 0
    for lane in range(lanes):
        if unsure[lane]:
            chosen = 0
            for i in range(leaf_count):
                chosen |= (
                    <uint64_t>(planes[(i >> 3) * MAX_LANES + lane] >> (i & 7) & 1) << leaves[i]
                )
            if chosen != last_chosen:
                last_chosen, level = chosen, level_of(scoring, scorer, chosen)
            levels[lane] = level
