# Counts the motifs that pass each of several rules, once the medians are known. No word is stored.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from blsspeller.kernel.counts cimport SATURATED, Counts, families_at
from blsspeller.kernel.marking cimport Frame
from blsspeller.kernel.vector cimport (
    WIDTH, at_least, count_bits, equal, flags, load, lowest_bit, repeat, vector
)
from blsspeller.kernel.words cimport Sheet, Stem, Vocabulary, motif_of, sheet_rows, stem_of


cdef struct Census:
    int rules
    int thresholds
    const int32_t* needed  # [group][rule][threshold]: the least F that passes
    const int32_t* rule_floors  # [rule]: no group needs less


cdef inline void fill_census_sheet(const Census* census, Sheet* sheet) noexcept nogil:
    cdef int64_t lane, limit, limits = census.rules * census.thresholds
    for lane in range(sheet.lanes):
        for limit in range(limits):
            sheet_rows(sheet)[limit * sheet.lanes + lane] = min(
                census.needed[sheet.groups[lane] * limits + limit], SATURATED
            )


cdef inline void add_to_census(
    const Census* census,
    Sheet* sheet,
    const Counts* counts,
    const Vocabulary* words,
    const Frame* frame,
    uint32_t key,
    int64_t* passed,
) noexcept nogil:
    """Add to passed[rule][threshold] the motifs that pass at that threshold or a higher one."""
    cdef int step, lane, rule, threshold, lanes = sheet.lanes, thresholds = census.thresholds
    cdef const uint8_t* needed
    cdef uint64_t counted, unclear, rest
    cdef vector passes
    cdef Stem stem
    if frame.weight == 1:
        stem = stem_of(words, frame, key)
    for step in range(lanes // WIDTH):
        lane = step * WIDTH
        counted = rest = flags(at_least(load(&counts.small[0][lane]), repeat(1)))
        while rest and frame.weight == 1:
            if not motif_of(words, frame, stem, lane + lowest_bit(rest)):
                counted &= ~(rest & -rest)
            rest &= rest - 1
        unclear = counted & flags(equal(load(&counts.small[0][lane]), repeat(SATURATED)))
        counted &= ~unclear
        while unclear:
            add_singly(census, sheet, counts, lane + lowest_bit(unclear), passed)
            unclear &= unclear - 1
        for rule in range(census.rules if counted else 0):
            if counts.families < census.rule_floors[rule]:
                continue
            passes = repeat(0)
            needed = sheet_rows(sheet) + rule * thresholds * lanes + lane
            for threshold in range(thresholds - 1, -1, -1):
                passes |= at_least(
                    load(&counts.small[threshold][lane]), load(needed + threshold * lanes)
                )
                passed[rule * thresholds + threshold] += count_bits(flags(passes) & counted)


cdef inline void add_singly(
    const Census* census, const Sheet* sheet, const Counts* counts, int lane, int64_t* passed
) noexcept nogil:
    cdef int64_t limit, limits = census.rules * census.thresholds
    cdef const int32_t* needed = census.needed + sheet.groups[lane] * limits
    cdef int rule, threshold
    cdef bint passes
    for rule in range(census.rules):
        passes = False
        for threshold in range(census.thresholds - 1, -1, -1):
            limit = rule * census.thresholds + threshold
            passes |= <int32_t>families_at(counts, threshold, lane) >= needed[limit]
            passed[limit] += passes
